"""A run as a row of the database, and back."""

import json
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from runcast.run import FIELDS, Run

COLUMNS = ", ".join(FIELDS)
_SCALARS = FIELDS[:-2]
_scalars_of = attrgetter(*_SCALARS)
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def to_row(run: Run) -> tuple[Any, ...]:
    features = _encode(dict(run.features)) if run.features else None
    return (*_scalars_of(run), features, _encode(dict(run.observed)) if run.observed else None)


def from_row(row: Sequence[Any]) -> Run:
    return Run(
        **dict(zip(_SCALARS, row, strict=False)),
        features=json.loads(row[-2]) if row[-2] else {},
        observed=json.loads(row[-1]) if row[-1] else {},
    )


def to_record(run: Run) -> dict[str, Any]:
    """For JSON."""
    scalars = dict(zip(_SCALARS, _scalars_of(run), strict=True))
    return scalars | {"features": dict(run.features), "observed": dict(run.observed)}
