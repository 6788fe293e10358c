"""How the time of `runcast forecast` grows with the workflow: 100,000 synthetic tasks against 10,000.

Usage: python benchmarks/forecast_speed.py
"""

import json
import random
import tempfile
from pathlib import Path

from timing import RUNCAST, in_turns, process, show

STAGES = {"trim": 2.0, "align": 30.0, "sort": 5.0, "call": 12.0}  # seconds for each MB of input
MERGED_AT_ONCE = 25


def write_instance(path: Path, count: int, seed: int, *, executed: bool) -> Path:
    """Chains of four steps, merged in groups. Unless it was executed, only the raw inputs have a size."""
    draw = random.Random(seed)
    tasks, records, files = [], [], []

    def add(program: str, parents: list[str], inputs: list[str], megabytes: float, rate: float) -> str:
        name = f"{program}_{len(tasks)}"
        tasks.append({"id": name, "name": name, "parents": parents, "inputFiles": inputs, "outputFiles": [name]})
        seconds = rate * megabytes * draw.lognormvariate(0, 0.2) * executed
        records.append({"id": name, "runtimeInSeconds": seconds, "command": {"program": program}})
        files.append({"id": name, "sizeInBytes": round(megabytes * 0.8e6) * executed})
        return name

    ends: dict[str, float] = {}
    while len(tasks) < count:
        megabytes, parents = draw.uniform(1, 50), []
        files.append({"id": (raw := f"raw_{len(tasks)}"), "sizeInBytes": round(megabytes * 1e6)})
        for program, rate in STAGES.items():
            parents = [add(program, parents, parents or [raw], megabytes, rate)]
            megabytes *= 0.8
        ends[parents[0]] = megabytes
        if len(ends) == MERGED_AT_ONCE:
            add("merge", list(ends), list(ends), sum(ends.values()), 0.5)
            ends = {}
    workflow = {"specification": {"tasks": tasks, "files": files}, "execution": {"tasks": records}}
    path.write_text(json.dumps({"schemaVersion": "1.5", "workflow": workflow}))
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        runcast = (*RUNCAST, "--store", folder / "store")
        past = [write_instance(folder / f"past{seed}.json", 202, seed, executed=True) for seed in range(3)]
        process(*runcast, "import", *past)
        small, large = (write_instance(folder / f"{count}.json", count, 9, executed=False) for count in (10**4, 10**5))
        peaks = {}

        def forecast(path: Path) -> None:
            peaks[path] = process(*runcast, "forecast", path, "--cores", 512)

        forecast(small)  # trains, and compiles the scheduler
        times = in_turns(lambda: forecast(large), lambda: forecast(small), repeats=1, warm_up=False)
    show("forecast of 100,000 tasks / 10,000", *times, "at most 12")
    print(f"peak memory: {peaks[large] / 2**20:.0f} MB and {peaks[small] / 2**20:.0f} MB")


if __name__ == "__main__":
    main()
