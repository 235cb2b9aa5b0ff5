from datetime import date

import pytest

from whybench.analysis.explain.drops import SuiteChange, read_drops
from whybench.analysis.stats.estimates import Estimate
from whybench.suites.contents import make_suite

FELL, HELD, VAGUE = Estimate(-0.2, 0.03), Estimate(0, 0.03), Estimate(0, 0.3)
OLD, NEW, PRIVATE = {"date": "2021"}, {"date": "2026-06"}, {"date": "2021", "private": True}


def reading(*suites):
    changes = [
        SuiteChange(make_suite(f"s{at}", None, []).but(**facts), change)
        for at, (facts, change) in enumerate(suites)
    ]
    return read_drops(changes, "a vs b", date(2026, 12, 25))


@pytest.mark.parametrize(
    ("suites", "verdict", "likely"),
    [
        ([(OLD, FELL), (PRIVATE, FELL)], "undecided", "regression"),
        ([({}, FELL), ({}, FELL), (NEW, HELD)], "undecided", "regression"),
        ([(OLD, FELL), (OLD, FELL), (PRIVATE, HELD)], "undecided", "contamination"),
        ([(OLD, Estimate(-0.1, 0)), (NEW, Estimate(0, 0))], "undecided", "contamination"),
        ([(OLD, FELL), (OLD, FELL)], "confounded", None),
        ([(OLD, FELL), (PRIVATE, VAGUE)], "confounded", None),
        ([(OLD, FELL), ({}, HELD)], "confounded", None),
        ([(NEW | {"source": "x"}, FELL), (NEW | {"source": "x"}, FELL)], "undecided", None),
    ],
)
def test_a_drop_is_read_by_where_it_shows(suites, verdict, likely):
    finding = reading(*suites)
    assert (finding.verdict, finding.evidence["likely"]) == (verdict, likely)
    assert "not proof" in finding.summary


@pytest.mark.parametrize("suites", [[], [(OLD, FELL)], [(OLD, HELD), (NEW, Estimate(0.3, 0.01))]])
def test_without_a_drop_among_several_suites_there_is_nothing_to_read(suites):
    assert reading(*suites) is None
