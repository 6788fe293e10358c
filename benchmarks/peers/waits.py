"""Queue waits by boosting on the queue's state: one quantile model for the median, and one for the limit."""

from pathlib import Path

import numpy as np
import pandas as pd

PEER = "wait-lightgbm"
_FITS = 6
_SETTINGS = {"n_estimators": 200, "learning_rate": 0.07, "n_jobs": 1, "verbose": -1}


def backtest(path: Path) -> pd.DataFrame:
    """For the last half of the jobs, by models that are fitted again a few times, on the jobs that had started."""
    from lightgbm import LGBMRegressor

    jobs = pd.read_csv(path, dtype={"id": str}, parse_dates=["submitted", "started", "ended"])
    for moment in ("submitted", "started", "ended"):
        jobs[moment] = (jobs[moment] - pd.Timestamp(0, tz="UTC")).dt.total_seconds().astype(int)
    jobs = jobs.assign(wait=jobs.started - jobs.submitted, place=pd.factorize(jobs.machine)[0])
    x, logs, found = _states(jobs), np.log(jobs.wait + 60), np.full((len(jobs), 2), np.nan)
    for rows in np.array_split(np.arange(len(jobs) // 2, len(jobs)), _FITS):
        known = jobs.started < jobs.submitted[rows[0]]
        for column, level in enumerate((0.5, 0.95)):
            model = LGBMRegressor(objective="quantile", alpha=level, **_SETTINGS)
            found[rows, column] = np.exp(model.fit(x[known], logs[known]).predict(x[rows])) - 60
    return pd.DataFrame(found.clip(0), jobs.id, ["expected_wait_s", "limit_wait_s"]).reset_index()


def _states(jobs: pd.DataFrame) -> np.ndarray:
    """The request and the time; and what was pending, running and lately started in four groups of jobs."""
    work, size = jobs.cpus * jobs.requested_s, np.log2(jobs.cpus) // 2
    own = [jobs.cpus, jobs.requested_s, work, jobs.place, jobs.submitted % 86400, jobs.submitted // 86400 % 7]
    keys = (np.zeros(len(jobs)), jobs.place, jobs.user, [jobs.place, size])
    return np.column_stack(
        [*own, *(pd.concat(_met(some) for _, some in jobs.groupby(key)).sort_index() for key in keys)]
    )


def _met(jobs: pd.DataFrame) -> pd.DataFrame:
    now, ones = jobs.submitted.to_numpy(), pd.Series(1, jobs.index)
    asked = pd.concat([ones, jobs.cpus, jobs.cpus * jobs.requested_s], axis=1).astype(int)
    held = pd.concat([ones, jobs.cpus, jobs.cpus * (jobs.started + jobs.requested_s)], axis=1).astype(int)
    starts, ends = jobs.started.sort_values(kind="stable"), jobs.ended.sort_values(kind="stable")

    def last_before(moments: pd.Series, rows: pd.DataFrame) -> np.ndarray:
        return np.pad(rows.to_numpy(), ((1, 0), (0, 0)))[np.searchsorted(moments, now)]

    def summed(moments: pd.Series, amounts: pd.DataFrame) -> np.ndarray:
        return last_before(moments, amounts.loc[moments.index].cumsum())

    pending, running = asked.cumsum() - asked - summed(starts, asked), summed(starts, held) - summed(ends, held)
    running[:, 2] -= running[:, 1] * now
    waits = jobs.wait[starts.index]
    few, many = (waits.rolling(count, min_periods=1) for count in (15, 200))
    lately = pd.concat([waits, few.median(), few.max(), many.median(), many.quantile(0.95), starts], axis=1)
    latest = last_before(starts, lately)
    latest[:, -1] = now - latest[:, -1]
    return pd.DataFrame(np.column_stack([pending, running, latest]), jobs.index)
