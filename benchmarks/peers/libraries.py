"""General-purpose learners: the real libraries. Each is imported when used, so that one can run without the others."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers.question import Answer, Question

_MARGIN = 1.25  # slurmise's default, for a peer that gives only a point
_WEKA_JAR = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
_M5P = "weka.classifiers.trees.M5P"


def random_forest(question: Question) -> Answer:
    from sklearn.ensemble import RandomForestRegressor

    x, asked = question.matrices()
    return _with_margin(np.exp(RandomForestRegressor(200, random_state=0).fit(x, np.log(question.y)).predict(asked)))


def quantile_forest(question: Question) -> Answer:
    from quantile_forest import RandomForestQuantileRegressor

    x, asked = question.matrices()
    forest = RandomForestQuantileRegressor(200, min_samples_leaf=3, max_samples_leaf=None, random_state=0)
    expected, limit = np.exp(forest.fit(x, np.log(question.y)).predict(asked, quantiles=[0.5, 0.95])).T
    return expected, limit


def lightgbm(question: Question) -> Answer:
    from lightgbm import LGBMRegressor

    x, asked = question.matrices()
    settings = {"n_estimators": 400, "learning_rate": 0.05, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
    models = LGBMRegressor(**settings), LGBMRegressor(objective="quantile", alpha=0.95, **settings)
    expected, limit = (np.exp(model.fit(x, np.log(question.y)).predict(asked)) for model in models)
    return expected, limit


def cubist(question: Question) -> Answer:
    from cubist import Cubist

    x, asked = (pd.DataFrame(matrix).add_prefix("c") for matrix in question.matrices())
    return _with_margin(Cubist(n_committees=10, random_state=0).fit(x, question.y).predict(asked))


def weka_m5p(question: Question) -> Answer:
    return _weka(question, _M5P)


def weka_bagged_m5p(question: Question) -> Answer:
    return _weka(question, "weka.classifiers.meta.Bagging", "-W", _M5P)


def _weka(question: Question, classifier: str, *options: str) -> Answer:
    x, asked = question.matrices()
    with tempfile.TemporaryDirectory() as folder:
        past = _write_arff(Path(folder, "past.arff"), np.c_[x, question.y])
        future = _write_arff(Path(folder, "future.arff"), np.c_[asked, np.zeros(len(asked))])
        line = ["java", "-Xmx8g", "-cp", _WEKA_JAR, classifier, "-t", past, "-T", future, "-p", "0", *options]
        printed = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    rows = map(str.split, printed.splitlines())
    return _with_margin(np.array([float(row[2]) for row in rows if row and row[0].isdigit()]))


def _write_arff(path: Path, table: np.ndarray) -> Path:
    attributes = "".join(f"@attribute c{column} numeric\n" for column in range(table.shape[1]))
    np.savetxt(path, table, delimiter=",", header=f"@relation runs\n{attributes}@data", comments="", fmt="%.12g")
    return path


def _with_margin(expected: np.ndarray) -> Answer:
    return expected, expected * _MARGIN
