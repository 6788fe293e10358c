"""What a site's asks save and kill, in percent, over the last 30% of a log, at several risks.

python -m benchmarks.savings LOG...
"""

import json
import sys
from pathlib import Path

from benchmarks.score import histories
from benchmarks.score.product import Product

for path in map(Path, sys.argv[1:]):
    with Product([sys.executable, "-m", "runcast"], []).trial() as trial:
        trial.call("import", histories.write(histories.read_log(path), trial.folder / "jobs.csv"))
        found = [each for each in json.loads(trial.call("backtest", "--format", "json"))["time"] if each["risk"]]
    line = f"{histories.name_of(path):12}"
    for each in found:
        saved, killed = (
            each["total"]["saved"] / each["total"]["requested"],
            each["total"]["killed"] / each["total"]["runs"],
        )
        line += f"  {each['policy']} {each['risk']:.0%}: saved {100 * saved:.1f}, killed {100 * killed:.1f}"
    print(line, flush=True)
