"""Queue waits in the last half of a cluster's log, each predicted as of its job's submission."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.score import histories
from benchmarks.score.figures import Answer, Result, by_log_ratio
from benchmarks.score.product import Product, ProductError, predicted

MOST_JOBS = 60_000


def wait(path: Path, product: Product) -> Result:
    jobs = histories.read_log(path).iloc[:MOST_JOBS]
    scored = jobs.iloc[len(jobs) * 51 // 100 :]
    moment = scored.submitted.iloc[len(scored) // 2]
    told, otherwise = (_told(product, log, scored.id) for log in (jobs, _with_another_future(jobs, moment)))
    if not np.allclose(told[scored.submitted < moment], otherwise[scored.submitted < moment], rtol=1e-6):
        raise ProductError("a wait depends on what happened after its job was submitted")
    return by_log_ratio(list(map(Answer, scored.started - scored.submitted, *told.T)))


def _told(product: Product, jobs: pd.DataFrame, ids: pd.Series) -> np.ndarray:
    with product.trial() as trial:
        trial.call("import", histories.write(jobs, trial.folder / "jobs.csv"))
        rows = trial.rows_by_id("backtest", "--from", 0.5)
    return np.array([predicted(rows.get(each, {}), "wait_s") for each in ids])


def _with_another_future(jobs: pd.DataFrame, moment: float) -> pd.DataFrame:
    started = jobs.started + 3600 * (jobs.started > moment)
    runtime_s = jobs.runtime_s.where(jobs.ended <= moment, 2 * jobs.runtime_s + 60)
    return jobs.assign(started=started, runtime_s=runtime_s, ended=started + runtime_s)
