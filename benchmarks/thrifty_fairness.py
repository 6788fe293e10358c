"""How thrifty kills at 5% fall on users: of those with 50 jobs or more, how many lose over three times the risk.

python -m benchmarks.thrifty_fairness LOG...
"""

import sys
from pathlib import Path

from benchmarks.score import histories, sites
from benchmarks.score.figures import RISK
from benchmarks.score.product import Product

for path in map(Path, sys.argv[1:]):
    log = histories.read_log(path)
    answers = sites.replayed(Product([sys.executable, "-m", "runcast"], []), log, "--from", 0.7, "--thrifty")
    jobs = sites.outcomes(log[len(log) * 71 // 100 :], answers, "s")
    users = (jobs.used > jobs.given).groupby(jobs.user).agg(["mean", "size"]).query("size >= 50")["mean"]
    print(
        f"{histories.name_of(path)}: {(users > 3 * RISK).sum()} of {len(users)} users; the worst lost {users.max():.0%}"
    )
