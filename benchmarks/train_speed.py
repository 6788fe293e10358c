"""Training beside a default random forest: python benchmarks/train_speed.py TABLE

TABLE is a CSV file of one task's runs, whose last column is the run time in seconds. Both rivals run in this
process, on one thread, with their libraries loaded. Ours reads the runs from a store and publishes the model.
Then a wide synthetic table stands beside a narrow one. Times are CPU times.
"""

import sys
import tempfile
from itertools import count
from pathlib import Path
from time import process_time

import numpy as np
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
            clock=process_time,
        )
    show(f"train on {len(table):,} runs / random forest", ours, forest, "at most 1.5")
    show("train on all the runs / on a tenth", ours, ours_on_a_tenth, "at most 12")


def wide_and_narrow() -> None:
    """Two of the features matter."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.lognormal(0, 1, (300, 500))).add_prefix("feature_")
    table.insert(0, "runtime_s", (10 + 50 * table.feature_0 * table.feature_1) * random.lognormal(0, 0.1, 300))
    with tempfile.TemporaryDirectory() as wide, tempfile.TemporaryDirectory() as narrow:
        runcast.import_runs(table, task="job", store=wide)
        runcast.import_runs(table.iloc[:, :51], task="job", store=narrow)
        trainings = (lambda store=store: runcast.train(store=store) for store in (wide, narrow))
        on_wide, on_narrow = in_turns(*trainings, repeats=1, warm_up=False, clock=process_time)
    show("train on 300 runs with 500 features / with 50", on_wide, on_narrow, "at most 10")


if __name__ == "__main__":
    main(*sys.argv[1:])
    wide_and_narrow()
