from dataclasses import replace

import pytest

from tests.analysis.explain.sides import exam, explain, side, wrong
from whybench.reports.terminal.explain import explain_text
from whybench.suites.contents import make_suite

OLD, OWN = exam("a", "b"), exam("c", "d")


def of_two_suites(name, *failing):
    made = side(name, [*OLD, *OWN], wrong(*failing))
    suites = (
        make_suite("old", None, OLD).but(date="2019"),
        make_suite("own", None, OWN).but(private=True),
    )
    trials = [t.but(suite="old" if t.test in "ab" else "own") for t in made.trials]
    return replace(made, record=made.record.but(suites=suites), trials=trials)


@pytest.mark.parametrize(("failing", "likely"), [("a", "contamination"), ("ac", "regression")])
def test_a_drop_is_read_by_the_suites_that_it_shows_on(failing, likely):
    explanation = explain(of_two_suites("x"), of_two_suites("y", *failing))

    [reading] = (f for f in explanation.findings if f.topic == "contamination")
    assert reading.evidence["likely"] == likely
    assert reading.summary in explain_text(explanation)
