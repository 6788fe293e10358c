"""From answers to the three figures of a case."""

import math
from dataclasses import astuple, dataclass
from statistics import fmean, median
from typing import NamedTuple

RISK = 0.05


class Answer(NamedTuple):
    actual: float
    expected: float
    limit: float


@dataclass(frozen=True)
class Result:
    """All in percent, and lower is better, except that `missed` should be near the risk."""

    error: float
    limit: float
    missed: float


def by_relative_absolute_error(answers: list[Answer]) -> Result:
    mean = fmean(answer.actual for answer in answers)
    return _judged(answers, _absolute_error(answers) / sum(abs(answer.actual - mean) for answer in answers))


def by_median_error(answers: list[Answer]) -> Result:
    return _judged(answers, median(abs(actual - expected) / actual for actual, expected, _ in answers))


def by_share_of_total(answers: list[Answer]) -> Result:
    return _judged(answers, _absolute_error(answers) / sum(answer.actual for answer in answers))


def by_log_ratio(answers: list[Answer]) -> Result:
    """A minute is added to both, since a wait may be zero."""
    return _judged(answers, fmean(abs(math.log((expected + 60) / (actual + 60))) for actual, expected, _ in answers))


def averaged(results: list[Result]) -> Result:
    return Result(*map(fmean, zip(*map(astuple, results), strict=True)))


def _absolute_error(answers: list[Answer]) -> float:
    return sum(abs(actual - expected) for actual, expected, _ in answers)


def _judged(answers: list[Answer], error: float) -> Result:
    pinball = sum(max((1 - RISK) * (actual - limit), RISK * (limit - actual)) for actual, _, limit in answers)
    missed = fmean(actual > limit for actual, _, limit in answers)
    return Result(100 * error, 100 * pinball / sum(answer.actual for answer in answers), 100 * missed)
