"""The size of `runcast report` for a very large store, and its cost against that of `runcast backtest`.

    python benchmarks/report_size.py [--runs 1000000] [--tasks 5000]

The store is synthetic: a site whose tasks differ widely in how often they run, with time and memory measured, and
some runs killed. The report's time includes a backtest and the training of the history model.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import RUNCAST, in_turns, process, show

from runcast.run import Run
from runcast.store.database import open_store

MOST_BYTES = 5e6


def synthetic_runs(count: int, tasks: int) -> Iterator[Run]:
    random = np.random.default_rng(0)
    often = 1 / np.arange(10, tasks + 10)
    usual = np.exp(random.uniform([5, 19], [10, 24], (tasks, 2))).tolist()
    generosity = random.uniform(1.5, 12, tasks).tolist()
    for number in range(0, count, 10_000):
        size = min(10_000, count - number)
        drawn = zip(
            random.choice(tasks, size, p=often / often.sum()).tolist(),
            random.lognormal(0, 0.3, (size, 2)).tolist(),
            strict=True,
        )
        for offset, (task, (slower, larger)) in enumerate(drawn):
            seconds, memory = usual[task]
            request = 600.0 * round(seconds * generosity[task] / 600 + 1)
            start, runtime = 1.7e9 + 30 * (number + offset), min(seconds * slower, request)
            yield Run(
                task="job-" + "".join(chr(ord("g") + int(digit)) for digit in str(task)),
                id=str(number + offset),
                source="sacct",
                user=f"user{task % 400}",
                machine=f"partition{offset % 6}",
                state="timeout" if runtime == request else "completed",
                cpus=float(2 ** (task % 7)),
                nodes=1.0,
                requested_s=request,
                requested_memory_bytes=float(round(6 * memory)),
                submitted=start,
                started=start,
                ended=start + runtime,
                runtime_s=runtime,
                peak_memory_bytes=memory * larger,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--tasks", type=int, default=5000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store, page, peaks = Path(scratch, "store"), Path(scratch, "report.html"), []
        with open_store(store, write=True) as opened:
            opened.add(synthetic_runs(options.runs, options.tasks))
            print(f"{options.runs:,} runs of {len(opened.tasks()):,} tasks", flush=True)
        times = in_turns(
            lambda: peaks.append(process(*RUNCAST, "report", "-o", page, "--store", store)),
            lambda: peaks.append(process(*RUNCAST, "backtest", "--store", store)),
            repeats=1,
            warm_up=False,
        )
        show("report / backtest", *times, "at most 3")
        print(f"peak memory: {peaks[0] / 1024**3:.2f} GB, against the backtest's {peaks[1] / 1024**3:.2f} GB")
        print(f"size: {page.stat().st_size / 1e6:.2f} MB (target: under {MOST_BYTES / 1e6:g})")
        sys.exit(page.stat().st_size >= MOST_BYTES)


if __name__ == "__main__":
    main()
