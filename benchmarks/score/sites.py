"""Cases on jobs that have requests: a whole site, one user alone, and a Nextflow trace."""

import gzip
import random
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.score import histories
from benchmarks.score.figures import Result, averaged
from benchmarks.score.product import Product

_USERS, _REGULAR, _FIRST_JOBS, _UNJUDGED = 16, 40, 200, 3
_FIELDS = {"s": "runtime_s", "memory_bytes": "peak_memory_bytes"}


def site(path: Path, unit: str, product: Product) -> Result:
    jobs = histories.read_log(path)
    return judged(jobs[len(jobs) * 51 // 100 :], replayed(product, jobs, "--from", 0.5, "--thrifty"), unit)


def personal(path: Path, product: Product) -> Result:
    regulars = [jobs[:_FIRST_JOBS] for _, jobs in histories.read_log(path).groupby("user") if len(jobs) >= _REGULAR]
    drawn = random.Random(0).sample(regulars, min(_USERS, len(regulars)))
    return averaged([judged(jobs[_UNJUDGED:], replayed(product, jobs, "--from", 0), "s") for jobs in drawn])


def trace(path: Path, product: Product) -> Result:
    """On limits, and not on asks: no peer is rounded up to Nextflow's steps."""
    with product.trial() as trial:
        (trial.folder / "trace.csv").write_bytes(gzip.decompress(path.read_bytes()))
        trial.call("import", trial.folder / "trace.csv")
        answers = pd.DataFrame(trial.rows("backtest", "--from", 0)).drop(columns="ask_memory_bytes", errors="ignore")
    return judged(histories.read_trace(path), answers, "memory_bytes")


def replayed(product: Product, jobs: pd.DataFrame, *flags: object) -> pd.DataFrame:
    with product.trial() as trial:
        trial.call("import", histories.write(jobs, trial.folder / "jobs.csv"))
        return pd.DataFrame(trial.rows("backtest", *flags))


def outcomes(jobs: pd.DataFrame, answers: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Each measured job, with `used`, `expected` and `given`. Without an answer, the last two are its request."""
    jobs = jobs.dropna(subset=[_FIELDS[unit], f"requested_{unit}"]).set_index("id")
    names = [f"{figure}_{unit}" for figure in ("expected", "limit", "ask")]
    told = answers.drop_duplicates("id", keep="last").set_index("id").loc[jobs.index].reindex(columns=names)
    request, (expected, limit, ask) = jobs[f"requested_{unit}"], (pd.to_numeric(told[name]) for name in names)
    amounts = {"used": jobs[_FIELDS[unit]], "expected": expected, "given": ask.fillna(limit)}
    return jobs.assign(
        request=request, **{name: np.fmin(each.clip(lower=1), request) for name, each in amounts.items()}
    )


def judged(jobs: pd.DataFrame, answers: pd.DataFrame, unit: str) -> Result:
    """A kill costs a rerun at the request."""
    jobs = outcomes(jobs, answers, unit)
    width = (jobs.cpus if unit == "s" else jobs.nodes.fillna(1) * jobs.runtime_s).astype(float)
    killed = jobs.used > jobs.given
    closeness = np.minimum(jobs.used, jobs.expected) / np.maximum(jobs.used, jobs.expected)
    reserved = (width * (jobs.given + killed * jobs.request)).sum() / (width * jobs.request).sum()
    return Result(100 - 100 * closeness.mean(), 100 * reserved, 100 * killed.mean())
