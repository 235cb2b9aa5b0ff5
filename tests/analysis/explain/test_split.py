from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.analysis.explain.sides import arm_with, exam, explain, gate, side, wrong
from tests.scripted.changing import verdicts
from whybench.reports.terminal.explain import explain_text


@st.composite
def sides(draw, name):
    """With points, either scorer, failed trials, and perhaps cut short."""
    tests = [
        test.but(
            points=draw(st.sampled_from([1, 0.5, 20])),
            scorer=draw(st.sampled_from(["exact", "contains"])),
        )
        for test in exam(*draw(st.lists(st.sampled_from("abcde"), min_size=1, unique=True)))
    ]
    replies = st.sampled_from(["ok", "it is ok", "no", None])
    arm = arm_with(temperature=draw(st.sampled_from([0, 1])))
    made = side(name, tests, lambda *_: draw(replies), arm=arm, repeats=draw(st.integers(1, 3)))
    return replace(made, trials=made.trials[: len(made.trials) - draw(st.integers(0, 3))])


@settings(max_examples=50)
@given(sides("one"), sides("two"))
def test_the_four_parts_and_their_tests_sum_to_the_change_of_the_score(a, b):
    explanation = explain(a, b)
    delta = explanation.delta

    assert explain_text(explanation)
    assert gate(a, b).exit_code != 4 or delta.behaviour < -2
    if None in (explanation.a.score, explanation.b.score):
        assert delta.total is None
        return
    assert delta.total == pytest.approx(explanation.b.score - explanation.a.score, abs=1e-7)
    parts = delta.added + delta.removed + delta.scorer + delta.behaviour
    assert parts == pytest.approx(delta.total, abs=1e-7)
    assert sum(m.points for m in explanation.movers) == pytest.approx(delta.total, abs=1e-7)


@settings(max_examples=25)
@given(sides("one"))
def test_a_round_against_itself_shows_nothing(a):
    explanation = explain(a, replace(a))

    assert not any(value for _, value in explanation.delta)
    assert explanation.changed == explanation.unknown == ()
    assert {finding.topic for finding in explanation.findings} == {"ability", "fingerprint"}
    assert "found" not in {finding.verdict for finding in explanation.findings}
    assert explanation.movers == explanation.divergences == ()
    assert explanation.experiment is None


def test_each_part_is_traced_to_its_tests():
    replies = {"gone": "no", "read": "it is ok"}
    a = side("a", exam("gone", "read", "lost", "same"), lambda test, _: replies.get(test, "ok"))
    tests = [*exam("read", scorer="contains"), *exam("lost", "same", "new")]
    b = side("b", tests, lambda test, _: (replies | {"lost": "no"}).get(test, "ok"))

    explanation = explain(a, b)

    assert {m.test: (m.part, round(m.points, 1)) for m in explanation.movers} == {
        "gone": ("removed", 16.7),
        "new": ("added", 8.3),
        "read": ("scorer", 33.3),
        "lost": ("behaviour", -33.3),
    }
    assert explanation.changed == ("suite", "scorer")


def test_scoring_and_behaviour_share_a_test_in_which_both_changed():
    a = side("a", exam("x"), lambda *_: "ok")
    b = side("b", exam("x", target="no"), lambda *_: "no")

    assert not any(value for _, value in explain(a, b).delta)
    delta = explain(a, side("b", exam("x", target="no"), lambda *_: "?")).delta
    assert (delta.scorer, delta.behaviour) == (-50, -50)


def test_a_renamed_test_is_the_same_and_an_edited_one_is_not():
    (test,) = exam("x")
    a = side("a", [test])

    assert explain(a, side("b", [test.but(id="y")])).changed == ()
    assert explain(a, side("b", [test.but(input="Other?")])).behaviour is None


def judged(name, rubric, text, score):
    made = side(name, exam("x", scorer="judge", options={"rubric": rubric}), lambda *_: text)
    return replace(made, trials=[t.but(outcome="scored", score=score) for t in made.trials])


def test_a_changed_rubric_is_confounded_with_behaviour_unless_the_replies_are_the_same():
    a, b = judged("a", "kind", "Yes", 1), judged("b", "harsh", "No", 0)

    assert explain(a, judged("b", "harsh", "Yes", 0)).delta.scorer == -100
    assert verdicts(explain(a, b))["scorer"] == "confounded"
    gated = gate(a, b)
    assert (gated.exit_code, *map(str, gated.next)) == (5, "whybench rescore a --suite s")


def test_replies_are_shown_where_they_part_unless_the_suite_is_private():
    def pair(**record):
        a = side("a", exam("x"), lambda *_: "The secret is red", **record)
        return explain(a, side("b", exam("x"), lambda *_: "The secret is blue"))

    (divergence,) = pair().divergences
    assert (divergence.at, divergence.a, divergence.b) == (14, "red", "blue")
    hidden = pair(private=True)
    assert hidden.divergences[0].at == 14
    assert "secret" not in hidden.model_dump_json() + explain_text(hidden)


def test_a_test_that_failed_on_one_side_is_no_change_of_the_suite():
    a = side("a", exam("x", "y"), wrong("y"))
    explanation = explain(a, side("b", exam("x", "y"), lambda t, _: None if t == "y" else "ok"))

    assert [(m.test, m.left_out) for m in explanation.movers] == [("y", True)]
    assert (explanation.changed, explanation.delta.behaviour) == ((), 0)
