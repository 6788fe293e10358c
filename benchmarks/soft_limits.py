"""The mean wait with soft limits, over that with requests alone, in a simulated queue of the last 30% of each log.

python -m benchmarks.soft_limits LOG...

After the slash is the same for jobs of a quarter of the machine or more, and in brackets the range over the starts.
"""

import json
import sys
from pathlib import Path
from statistics import median

from benchmarks.score import histories
from benchmarks.score.product import Product

POLICIES = {"soft_pending": "23.11 to 25.05.3", "soft": "from 25.05.4", "risk": "lowered at 1%"}


def schedules(path: Path) -> dict[str, dict]:
    with Product([sys.executable, "-m", "runcast"], []).trial() as trial:
        trial.call("import", histories.write(histories.read_log(path), trial.folder / "jobs.csv"))
        queue = json.loads(trial.call("backtest", "--queue", "--risk", "0.01", "--format", "json"))["queue"]
    return {each["policy"]: each for each in queue["schedules"]}


ratios: dict[str, list[tuple[float, float | None]]] = {policy: [] for policy in POLICIES}
for path in map(Path, sys.argv[1:]):
    if histories.name_of(path) in histories.SAMPLED:
        continue
    found = schedules(path)
    base, line = found["request"], f"{histories.name_of(path):12}"
    for policy, label in POLICIES.items():
        mean = found[policy]["mean_wait_s"] / base["mean_wait_s"]
        wide = base["wide_mean_wait_s"] and found[policy]["wide_mean_wait_s"] / base["wide_mean_wait_s"]
        starts = [
            ours / theirs for ours, theirs in zip(found[policy]["mean_waits_s"], base["mean_waits_s"], strict=True)
        ]
        line += f"  {label}: {mean:.2f} ({min(starts):.2f} to {max(starts):.2f}) / {f'{wide:.2f}' if wide else '-'}"
        ratios[policy].append((mean, wide))
    print(line, flush=True)
for policy, label in POLICIES.items():
    means, wides = zip(*ratios[policy], strict=True)
    print(f"median, {label}: {median(means):.2f} / {median(filter(None, wides)):.2f}")
