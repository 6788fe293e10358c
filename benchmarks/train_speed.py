"""Training beside a default random forest: python benchmarks/train_speed.py TABLE

TABLE is a CSV file of one task's runs, whose last column is the run time in seconds. Both rivals run in this
process, on one thread, with their libraries loaded. Ours reads the runs from a store and publishes the model.
"""

import sys
import tempfile
from itertools import count
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from timing import in_turns, show

import runcast


def main(path: str) -> None:
    table = pd.read_csv(path)
    table = table.rename(columns={table.columns[-1]: "runtime_s"})
    x, seeds = pd.get_dummies(table.drop(columns="runtime_s")).fillna(0).to_numpy(float), count(1)
    with tempfile.TemporaryDirectory() as scratch:
        whole, tenth = Path(scratch, "whole"), Path(scratch, "tenth")
        runcast.import_runs(table, task="job", store=whole)
        runcast.import_runs(table.sample(frac=0.1, random_state=0), task="job", store=tenth)
        runcast.train(store=tenth)
        ours, ours_on_a_tenth, forest = in_turns(
            lambda: runcast.train(seed=next(seeds), store=whole),  # a new seed, or the model would be fresh
            lambda: runcast.train(seed=next(seeds), store=tenth),
            lambda: RandomForestRegressor().fit(x, table.runtime_s),
            repeats=1,
            warm_up=False,
        )
    show(f"train on {len(table):,} runs / random forest", ours, forest, "at most 3")
    show("train on all the runs / on a tenth", ours, ours_on_a_tenth, "at most 12")


if __name__ == "__main__":
    main(*sys.argv[1:])
