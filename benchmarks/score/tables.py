"""Cases on one task's published table: random splits, and small runs predicting full-size ones."""

import csv
import random
import re
from collections import defaultdict
from pathlib import Path

from benchmarks.score.figures import Answer, Result, averaged, by_median_error, by_relative_absolute_error
from benchmarks.score.product import Product, Row

SPLITS = 3
# The tables don't mark their full-size runs. Gray-Scott's and the classifiers' are their authors'.
FULL_SIZE = {
    "gray_scott": {"exe_L": "128", "exe_steps": "1000"},
    "trimmomatic": {"data_rr_count": "200000"},
    "dnn": {"data_rr_count": "10000"},
}
KNOWN_ONLY_AFTERWARDS = re.compile(r"max_bytes_|max_(read|write)_bw|epochs_times_|overlapping_jobs|handler")


def seventy_thirty(path: Path, target: str, product: Product) -> Result:
    rows = _plain_table(path, target)
    cut = len(rows) * 7 // 10
    orders = (_shuffled(rows, seed) for seed in range(SPLITS))
    return averaged([by_relative_absolute_error(_ask(product, order[:cut], order[cut:], target)) for order in orders])


def scale_up(path: Path, full_runs: int, product: Product) -> Result:
    marks = FULL_SIZE[path.stem].items()
    rows = [row | {"scale": "full" if marks <= row.items() else "down"} for row in _plain_table(path, "runtime_s")]
    small, full = ([row for row in rows if row["scale"] == scale] for scale in ("down", "full"))
    orders = (_shuffled(full, seed) for seed in range(SPLITS if full_runs else 1))
    return averaged(
        [by_median_error(_ask(product, small + order[:full_runs], order[full_runs:], "runtime_s")) for order in orders]
    )


def more_nodes(path: Path, product: Product) -> Result:
    """The smaller half of each task's node counts, and at least three, predicts up to eight times as many."""
    rows, counts = read_csv(path), defaultdict(set)
    for row in rows:
        counts[row["task"]].add(int(row["nodes"]))
    edges = {task: sorted(seen)[: max(len(seen) // 2, 3)][-1] for task, seen in counts.items()}
    steps = [int(row["nodes"]) / edges[row["task"]] for row in rows]
    past, future = (
        [row for row, step in zip(rows, steps, strict=True) if low < step <= high] for low, high in ((0, 1), (1, 8))
    )
    return by_median_error(_ask(product, past, future, "runtime_s"))


def read_csv(path: Path) -> list[Row]:
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def _plain_table(path: Path, target: str) -> list[Row]:
    """A published table's time is its last column, and its memory the first.

    Exact repeats are dropped, or a split would put the answers among the training rows.
    """
    rows = read_csv(path)
    source = list(rows[0])[-1 if target == "runtime_s" else 0]
    features = [name for name in rows[0] if name != source and not KNOWN_ONLY_AFTERWARDS.match(name)]
    table = [
        {"task": "job", **{name: row[name] for name in features}, target: row[source]}
        for row in rows
        if row[source] and float(row[source]) > 0
    ]
    return list({tuple(row.values()): row for row in table}.values())


def _shuffled(rows: list[Row], seed: int) -> list[Row]:
    return random.Random(seed).sample(rows, len(rows))


def _ask(product: Product, past: list[Row], future: list[Row], target: str) -> list[Answer]:
    with product.trial() as trial:
        return trial.learn_and_predict(past, future, target)
