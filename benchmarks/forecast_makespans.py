"""Forecast makespans beside recorded ones, for folders that hold WfFormat instances in past/ and next/.

Usage: python benchmarks/forecast_makespans.py FOLDER...
"""

import json
import sys
import tempfile
from pathlib import Path

from runcast.api.forecasting import forecast
from runcast.api.importing import import_runs

RISK = 0.05

print("| instance | tasks | cores | computing alone | forecast | limit | recorded |", "|---" * 7 + "|", sep="\n")
for folder in map(Path, sys.argv[1:]):
    with tempfile.TemporaryDirectory() as store:
        import_runs(folder / "past", store=store)
        for path in sorted(folder.glob("next/*.json")):
            whole = forecast(path, risk=RISK, store=store)
            alone = forecast(path, cores=whole.cores, risk=RISK, store=store)
            recorded = json.loads(path.read_text())["workflow"]["execution"]["makespanInSeconds"]
            times = (alone.makespan_s.expected, whole.makespan_s.expected, whole.makespan_s.limit, recorded)
            cells = (path.stem, len(whole.tasks), whole.cores, *(f"{seconds:,.0f} s" for seconds in times))
            print("|", " | ".join(map(str, cells)), "|", flush=True)
