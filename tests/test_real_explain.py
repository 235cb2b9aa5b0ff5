"""A score that fell while two things changed, explained and then followed up on real engines."""

import pytest

from tests.tiny.rounds import QUIZ, on_both_engines, run_round, verdicts

pytestmark = pytest.mark.real


@on_both_engines
def test_the_follow_up_names_the_effort_and_clears_an_idle_setting(lab, engine):
    run_round(lab, engine, QUIZ, "--no-verify", reasoning_effort="medium")
    run_round(lab, engine, QUIZ, "--no-verify", reasoning_effort="low", top_k=5)  # idle when greedy

    before, after = lab.json("explain"), lab.json("explain", "--run")

    changed = ["settings.reasoning_effort", "settings.top_k"]
    assert sorted(before["changed"]) == changed
    assert [verdicts(before, "cause")[factor] for factor in changed] == ["confounded", "confounded"]
    assert [verdicts(after, "cause")[factor] for factor in changed] == ["found", "ruled-out"]
