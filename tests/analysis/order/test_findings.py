import math
import random
from itertools import product
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.analysis.builders import made_up
from whybench.analysis.order import order_findings
from whybench.records.round import Order
from whybench.records.telemetry import Telemetry

BOTH = ["fixed", "reversed"]


def finding(topic, subject, orders, fill, prompt_cache=False, **design):
    record, trials = made_up(orders, fill, **design)
    arm = record.arms[0].but(sent=record.arms[0].sent.but(prompt_cache=prompt_cache))
    findings = order_findings(record, arm, trials)
    return next(found for found in findings if (found.topic, found.subject) == (topic, subject))


def verdict(orders, fill, **design):
    return finding("position", "reply", orders, fill, **design).verdict


def reply_by(field):
    return lambda trial: {"reply": str(getattr(trial, field))}


@pytest.mark.parametrize(
    ("orders", "field", "design", "expected"),
    [
        (BOTH, "test", {}, "ruled-out"),
        (["fixed"], "test", {"repeats": 3}, "confounded"),
        (BOTH, "position", {}, "undecided"),
        (BOTH, "position", {"repeats": 2}, "found"),
        (BOTH, "pass_number", {"repeats": 2}, "undecided"),
        (["random"], "position", {"repeats": 2, "points": [1] * 9}, "undecided"),
        (BOTH, "sampler_seed", {"repeats": 2, "temperature": 1}, "ruled-out"),
    ],
)
def test_the_verdict_on_replies(orders, field, design, expected):
    assert verdict(orders, reply_by(field), **design) == expected


def test_reasoning_that_differs_is_a_different_reply():
    assert verdict(BOTH, lambda trial: {"reasoning": trial.order}, repeats=2) == "found"


def test_failed_trials_rule_nothing_out():
    assert verdict(BOTH, lambda _: {"outcome": "error", "reply": ""}) == "confounded"


def test_a_trial_after_a_restart_does_not_pass_for_its_position():
    assert verdict(BOTH, lambda trial: {"unbroken": trial.order == "fixed"}) == "confounded"


def test_the_cache_is_named_where_a_cached_prompt_got_another_reply():
    def fill(trial):
        is_cold = trial.repeat == 1
        return {"reply": "X" if is_cold else "Y", "cached_tokens": 0 if is_cold else 899}

    found = finding("position", "reply", ["fixed"], fill, repeats=3, points=[1], prompt_cache=True)
    assert "prompt cache may be changing replies" in found.summary
    assert "0 to 899" in found.summary
    assert str(found.next).endswith("--set prompt_cache=false")


@pytest.mark.parametrize("design", [{"repeats": 5, "points": [1]}, {"points": [1] * 5}])
def test_one_prompt_that_slows_down_is_drift(design):
    def fill(trial):
        return {"decode_tokens_per_s": [30, 27, 24, 23, 23][trial.repeat + trial.position - 2]}

    found = finding("position", "speed", ["fixed"], fill, **design)
    assert (found.verdict, round(found.evidence["drift"], 2)) == ("found", -0.23)
    assert "-23%" in found.summary
    assert "cool" in found.summary
    assert "all arms in one round" in found.summary


def test_slowing_over_the_round_is_told_though_no_pass_shows_it():
    found = finding("position", "speed", ["balanced"], timed(lambda t: t.pass_number), repeats=12)

    assert found.evidence["drift"] == pytest.approx(18 / 29 - 1, abs=0.05)
    assert found.evidence["notable"]


def timed(slowing):
    noise = random.Random(0)
    return lambda trial: {"decode_tokens_per_s": (30 - slowing(trial)) * noise.gauss(1, 0.02)}


def in_the_engine(trial):
    return 0 if trial.order == "standalone" else trial.position


@pytest.mark.parametrize(
    ("orders", "slowing", "expected", "source"),
    [
        (["balanced"], lambda _: 0, "ruled-out", None),
        (BOTH, in_the_engine, "confounded", None),
        (["balanced"], in_the_engine, "found", None),
        (["balanced", "standalone"], in_the_engine, "found", "engine state"),
        (["balanced", "standalone"], lambda trial: trial.position, "found", "machine drift"),
    ],
)
def test_the_verdict_on_speed(orders, slowing, expected, source):
    found = finding("position", "speed", orders, timed(slowing), repeats=12, points=[1] * 6)
    assert (found.verdict, found.evidence.get("source")) == (expected, source)
    if expected == "found":
        assert ("balanced,standalone" in str(found.next)) == (source is None)


def test_a_test_that_slows_its_successor_is_named():
    tests = {}

    def slowing(trial):
        tests[trial.pass_number, trial.position] = trial.test
        return 5 * (tests.get((trial.pass_number, trial.position - 1)) == "2")

    found = finding("carry-over", "speed", ["balanced"], timed(slowing), repeats=12, points=[1] * 6)
    assert (found.verdict, found.evidence["after"]) == ("found", "2")


@pytest.mark.parametrize(("step_bytes", "expected"), [(10**6, "ruled-out"), (10**7, "found")])
def test_memory_may_creep_but_not_leak(step_bytes, expected):
    def fill(trial):
        return {"telemetry": Telemetry(peak_memory_bytes=2 * 10**8 + step_bytes * trial.position)}

    found = finding("position", "memory", ["balanced"], fill, repeats=4, points=[1] * 6)
    assert found.verdict == expected


@settings(max_examples=40, deadline=None)
@given(
    orders=st.lists(st.sampled_from(get_args(Order)), min_size=1, max_size=3, unique=True),
    repeats=st.integers(1, 4),
    tests=st.integers(2, 5),
    temperature=st.sampled_from([0, 1]),
    seed=st.integers(),
)
def test_any_ragged_round_gets_each_finding_once(orders, repeats, tests, temperature, seed):
    draw = random.Random(seed)

    def fill(_):
        return {
            "score": draw.choice([None, 0, 1, 1, 1, 0.5]),
            "reply": draw.choice("aaab"),
            "decode_tokens_per_s": draw.choice([None, 10, 30]),
            "unbroken": draw.random() < 0.9,
        }

    design = {"repeats": repeats, "points": [1] * tests, "temperature": temperature}
    record, trials = made_up(orders, fill, **design)
    findings = order_findings(record, record.arms[0], trials[: draw.randint(0, 2 * len(trials))])
    keys = [(found.topic, found.subject) for found in findings]
    assert len(keys) == len(set(keys))
    assert {*product(["position", "carry-over"], ["reply", "score", "speed", "memory"])} <= {*keys}


def test_an_imported_round_is_confounded_and_offers_no_command():
    record, trials = made_up(BOTH, lambda _: {"order": "unknown", "position": None})
    passes = tuple(planned.but(order="unknown") for planned in record.passes)
    arm = record.arms[0].but(engine=record.arms[0].engine.but(origin="imported"))
    findings = order_findings(record.but(arms=(arm,), passes=passes), arm, trials)
    assert {(found.verdict, found.next) for found in findings} == {("confounded", None)}


def test_a_large_effect_that_may_be_noise_asks_for_few_more_passes():
    def slowing(trial):
        steepness = (0.02, 0.3, 0.05, 0.4)[trial.pass_number - 1]
        return {"decode_tokens_per_s": 100 * math.exp(-steepness * trial.position)}

    found = finding("position", "speed", ["balanced"], slowing, repeats=4, points=[1] * 6)

    assert found.verdict == "undecided"
    assert found.evidence["passes_needed"] < 50


def test_a_test_that_harms_the_next_ones_score_is_named_although_replies_are_sampled():
    tests = {}

    def harmed(trial):
        tests[trial.pass_number, trial.position] = trial.test
        is_harmed = tests.get((trial.pass_number, trial.position - 1)) == "2"
        return {"score": float(not is_harmed), "reply": str(is_harmed)}

    design = {"repeats": 12, "points": [1] * 6, "temperature": 1}
    found = finding("carry-over", "score", ["balanced"], harmed, **design)

    assert (found.verdict, found.evidence["after"]) == ("found", "2")


def stalling(**fields):
    stall = {"outcome": "stalled", "score": 0, "stop_reason": "length", **fields}
    return lambda trial: stall if trial.test == "1" else {}


@pytest.mark.parametrize(
    ("fields", "said", "flags"),
    [
        ({"max_tokens": 24}, "hit the 24-token limit. Try --set max_tokens=256.", "max_tokens=256"),
        ({"max_tokens": 4096}, "4,096-token limit. Try --set max_tokens=8192. It", "--suspect 1"),
        ({"max_tokens": 24, "looped": True}, "limit. It was repeating itself.", "--suspect 1"),
        ({"max_tokens": 24, "stop_reason": "stop"}, "Test 1 did not finish.", "--suspect 1"),
    ],
)
def test_a_stall_names_the_limit_that_it_hit_and_what_to_try(fields, said, flags):
    found = finding("position", "1", ["fixed"], stalling(**fields))

    assert said in found.summary
    assert str(found.next).endswith(flags)


def test_a_low_limit_is_no_reason_to_study_the_order():
    on_score = [finding("position", "score", ["fixed"], stalling(max_tokens=n)) for n in (24, 4096)]

    assert [found.next is not None for found in on_score] == [False, True]


@pytest.mark.parametrize("orders", [["fixed"], BOTH, ["fixed", "standalone"]])
def test_nothing_is_said_of_the_order_of_one_test(orders):
    record, trials = made_up(orders, lambda _: {}, points=[1], repeats=2)

    assert order_findings(record, record.arms[0], trials) == []
