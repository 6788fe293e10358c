"""Published predictors of a task's run time, rebuilt from their descriptions, and the plainest baseline."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers.question import Answer, Question

_LEAST_CORRELATION = 0.75
_NORMAL_95 = 1.645


def harp(kind: str, question: Question) -> Answer:
    """Vallabhajosyula and Ramnath: standardise, PCA, upsample full-size runs, and adjust by the under-prediction."""
    from sklearn import decomposition, linear_model, neural_network, pipeline, preprocessing, svm, tree

    (x, asked), y, full = question.matrices(), question.y, question.full_size
    if not x.std(0).any():
        return np.full(len(asked), y.mean()), np.full(len(asked), y.max())

    def fitted(rows: np.ndarray) -> Any:
        small, large = rows[~full[rows]], rows[full[rows]]
        rows = np.r_[small, np.resize(large, len(small))] if len(large) else small
        regressor = {
            "linear": linear_model.LinearRegression(),
            "tree": tree.DecisionTreeRegressor(random_state=0),
            "svr": svm.SVR(),
            "nn": neural_network.MLPRegressor(random_state=0, max_iter=300),
        }[kind]
        steps = preprocessing.StandardScaler(), decomposition.PCA(0.9999), regressor
        return pipeline.make_pipeline(*steps).fit(x[rows], y[rows])

    everything = np.arange(len(y))
    held_out = everything[full][::3] if full.any() else everything[::4]
    guess = fitted(np.setdiff1d(everything, held_out)).predict(x[held_out])
    under = (1 - guess / y[held_out])[guess < y[held_out]]
    expected = fitted(everything).predict(asked)
    return expected, expected * (1 + (under.mean() if len(under) else 0))


def lotaru(question: Question) -> Answer:
    """Bader et al.: a Bayesian line in the input's size where they correlate, else the median; scaled by machine."""
    from sklearn.linear_model import BayesianRidge

    past, y, future = question.past, question.y, question.future
    name = "input_bytes" if "input_bytes" in past else past.corrwith(pd.Series(y, past.index)).idxmax()
    size, asked = (table[[name]].to_numpy() / max(past[name].max(), 1) for table in (past, future))
    if np.corrcoef(size[:, 0], y)[0, 1] >= _LEAST_CORRELATION:
        expected, spread = BayesianRidge().fit(size, y).predict(asked, return_std=True)
    else:
        expected, spread = np.full(len(future), np.median(y)), y.std()
    factor = 1
    if "cpu_score" in past:
        factor = sum(0.5 * past[score].iloc[0] / future[score].to_numpy() for score in ("cpu_score", "io_score"))
    return expected * factor, (expected + _NORMAL_95 * spread) * factor


def task_mean(question: Question) -> Answer:
    count = len(question.future)
    return np.full(count, question.y.mean()), np.full(count, np.quantile(question.y, 0.95))
