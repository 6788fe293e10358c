"""Tables of runs, put to a peer one task at a time."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers import libraries, published
from benchmarks.peers.question import Question

PEERS = {
    "random-forest": libraries.random_forest,
    "quantile-forest": libraries.quantile_forest,
    "lightgbm": libraries.lightgbm,
    "cubist": libraries.cubist,
    "weka-m5p": libraries.weka_m5p,
    "weka-bagged-m5p": libraries.weka_bagged_m5p,
    **{f"harp-{kind}": partial(published.harp, kind) for kind in ("linear", "tree", "svr", "nn")},
    "lotaru": published.lotaru,
    "task-mean": published.task_mean,
}


def predict(peer: str, past: pd.DataFrame, future: pd.DataFrame) -> pd.DataFrame:
    """The future's table, with the expected values and the limits added."""
    target, unit = ("runtime_s", "s") if "runtime_s" in past else ("peak_memory_bytes", "memory_bytes")
    features = [column for column in future if column not in ("task", "scale", "id")]
    answered = future.copy()
    for task, asked in future.groupby("task"):
        known = past[past.task == task]
        full_size = (known.scale == "full").to_numpy() if "scale" in known else np.zeros(len(known), bool)
        question = Question(known[features], known[target].to_numpy(float), full_size, asked[features])
        for column, values in zip(("expected", "limit"), PEERS[peer](question), strict=True):
            answered.loc[asked.index, f"{column}_{unit}"] = values
    return answered


def with_scores(runs: pd.DataFrame, machines: pd.DataFrame) -> pd.DataFrame:
    """The machine's scores in place of its name."""
    return runs.merge(machines, on="machine", how="left").drop(columns="machine")


def of_workflow(path: Path) -> pd.DataFrame:
    """The tasks of a WfFormat instance."""
    workflow = json.loads(path.read_text())["workflow"]
    sizes = {file["id"]: file["sizeInBytes"] for file in workflow["specification"]["files"]}
    inputs = {task["id"]: task["inputFiles"] for task in workflow["specification"]["tasks"]}
    return pd.DataFrame(
        {
            "id": task["id"],
            "task": task["command"]["program"],
            "input_bytes": sum(sizes[file] for file in inputs[task["id"]]),
            "input_files": len(inputs[task["id"]]),
            "runtime_s": max(task["runtimeInSeconds"], 0.001),
        }
        for task in workflow["execution"]["tasks"]
    )
