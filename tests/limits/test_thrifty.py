import numpy as np
import pytest

from runcast.limits.correction import record_of
from runcast.limits.distribution import SCORES, Distribution
from runcast.limits.thrifty import price_of_a_kill, thrifty_limits


def site(count, seed):
    """Jobs with known distributions, of very different widths, and what they took."""
    random = np.random.default_rng(seed)
    middle, deviation = random.uniform(4, 8, count), random.uniform(0.3, 2, count)
    request, width = np.exp(middle + random.uniform(1, 5, count)), 2.0 ** random.integers(10, size=count)
    outcome = np.exp(middle + deviation * random.normal(size=count))
    return Distribution(middle[:, None] + deviation[:, None] * SCORES), outcome, request, width


def price_for(risk, count=4000):
    return price_of_a_kill(record_of(np.arange(count), *site(count, 0)), risk)


@pytest.mark.parametrize(("risk", "cap"), [(0.01, 0.1), (0.05, 0.5)])
def test_kills_are_near_the_risk_and_less_is_reserved_than_under_plain_limits(risk, cap):
    distribution, outcome, request, width = site(20_000, 1)
    limits = thrifty_limits(distribution, request, width, risk, price_for(risk))
    outcome = np.minimum(outcome, request)

    def reserved(limits):
        return (width * (limits + request * (outcome > limits))).sum()

    assert 0.6 * risk < (outcome > limits).mean() < 1.2 * risk
    assert (limits <= request).all()
    assert distribution.risk_of(limits)[limits < request].max() <= cap + 1e-9
    assert reserved(limits) < 0.9 * reserved(np.minimum(distribution.limit(risk), request))


def test_without_a_record_no_job_runs_more_than_the_risk():
    distribution, _, request, width = site(500, 1)
    assert price_for(0.05, count=100) is None
    limits = thrifty_limits(distribution, request, width, 0.05, None)
    assert 0.03 < distribution.risk_of(limits)[limits < request].max() <= 0.05


def test_where_every_cut_has_been_killing_its_job_few_are_cut():
    distribution, _, request, width = site(1000, 0)
    price = price_of_a_kill(record_of(np.arange(1000), distribution, request, request, width), 0.05)
    assert (thrifty_limits(distribution, request, width, 0.05, price) < request).mean() <= 0.05


def test_a_job_without_a_request_gets_the_plain_limit():
    limits = thrifty_limits(Distribution(SCORES[None]), np.array([np.nan]), np.ones(1), 0.05, 0.0)
    assert np.log(limits) == pytest.approx([1.645], abs=0.001)
