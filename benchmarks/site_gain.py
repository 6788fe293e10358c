"""What a site's published models give a user, beside that user's own store alone.

    python -m benchmarks.site_gain DIR [NAME]...

Up to 16 users join half-way through a log, and each replays their first 200 jobs from then on, alone in a store. The
site publishes once, from the other users' jobs that had ended by then. Figures are means over users, in percent.
For a log that the shipped network learned from, one is first trained without it.
"""

import io
import json
import os
import random
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import pretrain
from benchmarks.score import histories
from runcast.cli.main import execute
from runcast.models.pooled import shipped

USERS, REGULAR, FIRST_JOBS, RISKS = 16, 40, 200, (0.01, 0.05)


def runcast(*arguments: object) -> str:
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        if execute(list(map(str, arguments))):
            sys.exit(err.getvalue())
    return out.getvalue()


def figures(store: Path) -> list[float]:
    """The error, and then what is saved and killed at each risk."""
    found = json.loads(runcast("backtest", "--from", 0, "--format", "json", "--store", store))["time"]
    totals = [each["total"] for risk in RISKS for each in found if (each["policy"], each["risk"]) == ("risk", risk)]
    shares = [share for t in totals for share in (t["saved"] / t["requested"], t["killed"] / t["runs"])]
    return [100 * share for share in (1 - totals[0]["closeness"], *shares)]


def main(path: Path, folder: Path) -> None:
    jobs = histories.read_log(path)
    midnight = jobs.submitted.iloc[len(jobs) // 2] // 86400 * 86400
    later = [own[:FIRST_JOBS] for _, own in jobs[jobs.submitted >= midnight].groupby("user") if len(own) >= REGULAR]
    drawn = random.Random(0).sample(later, min(USERS, len(later) // 2))
    earlier = jobs[(jobs.ended < midnight) & ~jobs.user.isin(pd.concat(drawn).user)]
    runcast("import", histories.write(earlier, folder / "site.csv"), "--store", folder / "staff")
    runcast("publish", folder / "models", "--store", folder / "staff")
    (folder / "site.toml").write_text(f'site_models = "{folder / "models"}"')
    for number, own in enumerate(drawn):
        runcast("import", histories.write(own, folder / "own.csv"), "--store", folder / str(number))
    for name in ("alone", "site"):
        os.environ["RUNCAST_CONFIG"] = str(folder / f"{name}.toml")
        error, *means = np.mean([figures(folder / str(number)) for number in range(len(drawn))], axis=0)
        line = f"{histories.name_of(path):10} {len(drawn):2} users, {name:5}  error {error:.1f}"
        for risk, saved, killed in zip(RISKS, means[::2], means[1::2], strict=True):
            line += f"  risk {risk:.0%}: saved {saved:.1f}, killed {killed:.2f}"
        print(line, flush=True)


if __name__ == "__main__":
    data, *names = sys.argv[1:] or sys.exit(__doc__)
    for log in histories.logs_in(Path(data)):
        if (name := histories.name_of(log)) in histories.SAMPLED or name not in (names or [name]):
            continue
        network = shipped.network()
        if name not in pretrain.HELD_OUT:
            network = pretrain.trained(*pretrain.all_lessons(Path(data), {*pretrain.HELD_OUT, name}))
        with tempfile.TemporaryDirectory() as scratch, patch.object(shipped, "network", return_value=network):
            main(log, Path(scratch))
