import random
from dataclasses import replace

import pytest

from tests.analysis.explain.sides import arm_with, exam, explain, side, wrong
from tests.scripted.changing import (
    NEW_WEIGHTS,
    SETTING,
    Bench,
    named,
    prompt_of,
    verdicts,
)
from tests.scripted.simulated import numbered_tests, said
from whybench.store.catalog import listed_rounds
from whybench.workflows.history import earlier_runs

TESTS = numbered_tests(4)
MANY = exam(*"abcdefghijklm")
SAMPLED = arm_with(temperature=1)


def harmed_by(*factors):
    def respond(body, changed, _):
        return "no" if prompt_of(body) == "Q2" and changed >= {*factors} else "ok"

    return respond


def followed_up(tmp_path, respond, changed, broken=(), **design):
    bench = Bench(tmp_path, respond)
    a, b = bench.round(TESTS, **design), bench.round(TESTS, changed, **design)
    return bench.explain(a, b), bench.explain(a, b, run=True, broken=broken)


def test_one_flip_among_many_tests_is_found_where_the_evidence_is_exact():
    explanation = explain(side("a", MANY), side("b", MANY, wrong("c"), arm=arm_with(top_k=5)))

    assert verdicts(explanation) == {"settings.top_k": "found", "noise": "ruled-out"}
    assert (explanation.behaviour.pattern, explanation.experiment) == ("localised", None)


def test_the_follow_up_names_one_of_three_on_the_test_that_moved(tmp_path):
    before, after = followed_up(tmp_path, harmed_by("quant"), {"engine", "quant", SETTING})

    assert list(verdicts(before).values()) == ["confounded"] * 3 + ["ruled-out"]
    assert (len(before.experiment.arms), before.experiment.tests) == (8, 1)
    assert named(after) == {"quant"}
    assert (after.findings[0].evidence["points"], after.experiment) == (-25, None)


def test_factors_that_harm_only_together_are_an_interaction(tmp_path):
    _, after = followed_up(tmp_path, harmed_by("engine", SETTING), {"engine", "quant", SETTING})

    found = {f.subject: f.evidence for f in after.findings if f.subject in named(after)}
    assert found.keys() == {"engine", SETTING}
    assert all((e["interaction"], e["in"], e["out"]) == (True, 0, -25) for e in found.values())


def test_single_passes_become_exact_once_the_follow_up_repeats_them(tmp_path):
    before, after = followed_up(tmp_path, harmed_by("engine"), {"engine"}, repeats=1)

    assert (verdicts(before)["engine"], before.behaviour.exact) == ("undecided", False)
    assert (verdicts(after)["engine"], after.behaviour.exact) == ("found", True)


def test_a_factor_that_cannot_be_rebuilt_stays_confounded(tmp_path):
    _, after = followed_up(tmp_path, harmed_by("engine"), {"engine", "quant"}, ["A", "A+engine"])

    assert verdicts(after) == {"quant": "confounded", "engine": "found", "noise": "ruled-out"}
    assert "separately: It is gone." in after.findings[1].summary


def test_the_follow_up_tells_the_order_from_the_engine(tmp_path):
    bench = Bench(
        tmp_path, lambda _body, _changed, server: "no" if "Q4" in server.history else "ok"
    )
    a, b = bench.round(TESTS), bench.round(TESTS, {"engine"}, orders=("reversed",))

    after = bench.explain(a, b, run=True)

    assert verdicts(after) == {"order": "found", "engine": "ruled-out", "noise": "ruled-out"}


def sampled(name, rate, arm=SAMPLED, repeats=10):
    draw = random.Random(name)

    def reply(test, _):
        return "ok" if draw.random() < rate(test) else "no"

    return side(name, MANY, reply, arm=arm, repeats=repeats)


@pytest.mark.parametrize(
    ("old", "new", "pattern"),
    [
        (lambda _: 0.8, lambda _: 0.8, "noise"),
        (lambda _: 0.8, lambda _: 0.4, "broad-drift"),
        (lambda _: 1, lambda test: test != "c", "localised"),
        (
            lambda test: 0.6 if test == "c" else 1,
            lambda test: 0.3 if test == "c" else 1,
            "volatile",
        ),
    ],
)
def test_a_sampled_change_is_noise_one_test_or_drift(old, new, pattern):
    assert explain(sampled("a", old), sampled("b", new)).behaviour.pattern == pattern


def test_repeats_with_one_sampler_seed_count_once():
    fixed = arm_with(temperature=1, sampler_seed=1)
    a = side("a", MANY, arm=fixed, repeats=20)
    b = side("b", MANY, wrong("c"), arm=arm_with(temperature=1, sampler_seed=2), repeats=20)

    assert verdicts(explain(a, b))["settings.sampler_seed"] == "undecided"


def timed(name, speed, **arm):
    made = side(name, MANY, arm=arm_with().but(**arm), repeats=4)
    trials = [
        t.but(decode_tokens_per_s=speed + t.repeat / 10, total_s=1 / speed) for t in made.trials
    ]
    return replace(made, trials=trials)


def test_speed_between_rounds_has_no_cause_until_the_arms_have_run_in_turns():
    explanation = explain(timed("a", 40), timed("b", 60, weights=NEW_WEIGHTS))
    speed = explanation.measures[0]

    assert (speed.verdict, round(speed.change, 1)) == ("confounded", 0.5)
    assert speed.causes == {"quant": "confounded", "noise": "confounded"}
    assert explanation.experiment.tests == 2


def test_a_comparable_round_is_earlier_shares_tests_and_is_no_follow_up(tmp_path):
    bench = Bench(tmp_path, harmed_by("quant"))
    first, second = bench.round(TESTS), bench.round(TESTS, {"engine", "quant"})
    bench.explain(first, second, run=True)
    bench.round(exam("other"))
    bench.round(TESTS)
    rounds = listed_rounds(tmp_path, None)
    newest = rounds[-1].load().record

    comparable = [old.outline.id for old in earlier_runs(newest, newest.arms[0], rounds)]
    assert comparable == [second.record.id, first.record.id]
    assert not list(earlier_runs(first.record, first.arm, rounds))


def test_a_change_of_length_in_tests_that_were_not_run_again_clears_no_factor(tmp_path):
    def respond(body, changed, _):
        longer = "quant" in changed and prompt_of(body) == "Q3"
        return said(harmed_by("quant")(body, changed, _), completion_tokens=90 if longer else 9)

    _, after = followed_up(tmp_path, respond, {"engine", "quant"})
    (length,) = [measure for measure in after.measures if "length" in measure.summary]
    assert length.causes == {"engine": "confounded", "quant": "confounded"}
