"""The learners by name. Each is imported only when it is asked for."""

import importlib
from typing import TYPE_CHECKING

from runcast.errors import InputError, suggestion

if TYPE_CHECKING:  # `--help` reads the names, and should not wait for numpy
    from runcast.models.learner import Learner

_HOMES = {
    "auto": ("auto.fit", "fit_auto"),
    "m5p": ("m5p.fit", "fit_m5p"),
    "bagged-m5p": ("m5p.fit", "fit_bagged_m5p"),
    "knn": ("knn", "fit_knn"),
    "ann": ("ann", "fit_ann"),
    "svr": ("svr", "fit_svr"),
    "linear": ("tuned", "fit_linear"),
    "lasso": ("tuned", "fit_lasso"),
    "ridge": ("tuned", "fit_ridge"),
    "tree": ("tuned", "fit_tree"),
}
NAMES = tuple(_HOMES)


def learner(name: str) -> "Learner":
    """The learner with one of `NAMES`."""
    if name not in _HOMES:
        raise InputError(f'there is no model "{name}".{suggestion(name, NAMES)}')
    module, function = _HOMES[name]
    found: Learner = getattr(importlib.import_module(f"runcast.models.{module}"), function)
    return found
