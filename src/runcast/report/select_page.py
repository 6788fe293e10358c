"""The page of `select`: the winner, how it did on the test runs, and each decision that led to it."""

from collections.abc import Sequence
from pathlib import Path

from runcast.evaluation.select.result import FILTERS, Member, Selection
from runcast.report import charts, words
from runcast.report.axes import axis
from runcast.report.chart import Chart, Mark
from runcast.report.page import PagePath, write_page


def write_selection(result: Selection, path: PagePath) -> Path:
    """Write what `select` found as one HTML file."""
    roles = {
        "winner": "The winner",
        "baseline": "From full-scale runs alone",
        "auto": "auto, expected",
        "auto_limit": f"auto, limit at {words.risk(result.risk)} risk",
    }
    fits = [
        charts.against_actual(
            roles[each.role],
            f"{each.scores.upp:.1f}% of the test runs lie below the diagonal: they were underpredicted.",
            each.predicted_s,
            result.actual_s,
        )
        for each in result.tested
    ]
    return write_page(
        "select.html",
        path,
        result=result,
        roles=roles,
        tested={each.role: each for each in result.tested},
        labels={member.name: member.label for member in result.commons},
        filters=FILTERS,
        fits=fits,
        trade_off=_trade_off(result),
    )


def _trade_off(result: Selection) -> Chart:
    def places(members: Sequence[Member]) -> tuple[list[float], list[float]]:
        return [each.validation.upp for each in members], [each.validation.mape or 0 for each in members]

    scored = [member for member in result.commons if member.validation.mape is not None]
    winner = [member for member in scored if member.name == result.winner]
    marks = [
        Mark("dots", *places([each for each in scored if not each.adjusted]), legend="as trained"),
        Mark("dots", *places([each for each in scored if each.adjusted]), "hollow", "adjusted"),
        Mark("crosses", *places(winner), legend="the winner"),
    ]
    upp, mape = places(scored)
    x, y = axis("runs underpredicted (UPP)", "percent", 0, upp), axis("MAPE", "percent", mape)
    return Chart("What the policy chose from", "On the validation runs. The lower left is best.", x, y, marks)
