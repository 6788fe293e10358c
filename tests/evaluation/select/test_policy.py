import numpy as np
import pytest

from runcast.evaluation.select.commons import look_alikes
from runcast.evaluation.select.policy import challenge, choose
from runcast.evaluation.select.result import Member, Scores, SelectionPolicy, scores

B = Scores(upp=40, mae=10, rmse=20, mape=8)
NEVER_OVER = Scores(100, None, None, None)


def test_scores_of_a_worked_example():
    found = scores(np.array([13.0, 24, 30, 1, 2]), np.array([10.0, 20, 30, 40, 50]))
    assert (found.upp, found.mae, found.rmse, found.mape) == pytest.approx((40, 3.5, 12.5**0.5, 25))


def test_a_model_that_never_overpredicts_has_no_errors_unless_it_is_exact():
    actual = np.array([1.0, 2])
    assert scores(actual / 2, actual) == NEVER_OVER
    assert scores(actual, actual) == Scores(0, 0, 0, 0)


@pytest.mark.parametrize(
    ("a", "policy", "a_wins", "reason"),
    [
        (Scores(39, 9, 19, 7), SelectionPolicy(), True, "every error is lower"),
        # From 40 to 20, UPP falls by 50%.
        (Scores(20, 14, 29, 11), SelectionPolicy(), True, "UPP 50% lower, RMSE 45% higher"),
        (Scores(20, 16, 20, 8), SelectionPolicy(), False, "MAE 60% higher"),
        (Scores(20, 5, 32, 4), SelectionPolicy(), False, "RMSE 60% higher"),
        (Scores(20, 10, 20, 12), SelectionPolicy(), False, "MAPE 50% higher"),
        (Scores(20, 16, 20, 8), SelectionPolicy(weight=2), True, "100% allowed"),
        (Scores(20, 14, 29, 11), SelectionPolicy(weight=0.5), False, "25% allowed"),
        (Scores(39, 99, 99, 11), SelectionPolicy(max_mape_rise=50), True, "MAPE 38% higher"),
        (Scores(0, 10, 20, 9), SelectionPolicy(max_mape_rise=10), False, "10% allowed"),
        (Scores(40, 99, 99, 7), SelectionPolicy(), True, "the same UPP"),
        (Scores(40, 1, 1, 9), SelectionPolicy(), False, "the same UPP"),
        (NEVER_OVER, SelectionPolicy(), False, "never overpredicts"),
        (Scores(10, None, None, None), SelectionPolicy(), False, "never overpredicts"),
    ],
)
def test_the_policy_on_worked_examples_whichever_came_first(a, policy, a_wins, reason):
    wins, said = challenge(B, a, policy)
    assert (wins, challenge(a, B, policy)) == (a_wins, (not a_wins, said))
    assert reason in said


@pytest.mark.parametrize("both", [B, NEVER_OVER])
def test_in_a_tie_the_older_model_stays(both):
    assert not challenge(both, both, SelectionPolicy())[0]


def member(name, upp, error, looks_like=None):
    regressor, on, *adjusted = name.split("/")
    return Member(name, regressor, on, bool(adjusted), 1.0, {}, Scores(upp, error, error, error), looks_like)


def test_three_filters_in_order_each_leave_a_trace():
    members = [
        member("linear/sd", 80, 10),
        member("linear/sd/adjusted", 40, 12),
        member("linear/sd+25", 40, 13),
        member("linear/sd+25/adjusted", 30, 26),
        member("ridge/sd", 0, 1, looks_like="linear"),
        member("tree/sd", 90, 50),
        member("tree/sd+25", 20, 15),
    ]
    winner, trace = choose(members, SelectionPolicy())
    assert winner.name == "tree/sd+25"
    assert [(step.filter, step.winner, step.loser) for step in trace] == [
        (1, "linear/sd/adjusted", "linear/sd"),
        (1, "linear/sd+25", "linear/sd+25/adjusted"),
        (2, "linear/sd/adjusted", "linear/sd+25"),
        (2, "tree/sd+25", "tree/sd"),
        (3, "tree/sd+25", "linear/sd/adjusted"),
    ]


def test_order_settles_a_circle_of_preferences():
    # b beats a and c beats b (errors up 45% for half the UPP), but a beats c (up 110% for 75% less).
    a, b, c = member("a/sd", 80, 100), member("b/sd", 40, 145), member("c/sd", 20, 210)
    assert choose([a, b, c], SelectionPolicy())[0] == c
    assert choose([c, b, a], SelectionPolicy())[0] == a


def test_a_regressor_is_dropped_only_if_it_is_like_an_earlier_one_on_every_set():
    offsets = {"linear": (0, 0), "lasso": (0.5, -0.5), "ridge": (0, 5), "tree": (0.2, 5.2)}
    actual = np.full(3, 100.0)
    predicted = {(name, on): actual + pair[on] for name, pair in offsets.items() for on in (0, 1)}
    assert look_alikes(predicted, (0, 1), actual) == {"lasso": "linear", "tree": "ridge"}
