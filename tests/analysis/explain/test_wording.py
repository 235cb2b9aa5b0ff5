"""What `explain` and `gate` say first, and what they must not claim."""

from dataclasses import replace

import pytest

from tests.analysis.builders import BLANK_TRIAL
from tests.analysis.explain.sides import arm_with, exam, explain, gate, side, wrong
from whybench.records.round import Build
from whybench.records.settings import Protocol
from whybench.reports.terminal.explain import explain_text

IDS = "abcdefghij"
TESTS = exam(*IDS)
POOR = side("a", TESTS, wrong(*IDS[:8]))
IMPORTED = arm_with().but(engine=Build(engine="unknown", origin="imported"), weights=None)
NAMES = [f"model=owner/M,quant={quant}" for quant in ("Q4_0", "Q8_0")]


def ability(explanation):
    return next(f.verdict for f in explanation.findings if f.topic == "ability")


def with_protocol(**protocol):
    arm = arm_with()
    return arm.but(requested=arm.requested.but(protocol=Protocol(**protocol)))


def test_the_answer_comes_first_then_the_sides_and_only_the_parts_that_moved():
    text = explain_text(explain(POOR, side("b", TESTS, arm=arm_with(top_k=5))))

    assert text.splitlines()[:2] == [
        "Score rose 80.0 points (20.0 → 100.0): the model got better.",
        "A is a, and B is b.",
    ]
    assert "Cause: top_k (0 → 5). Nothing else changed." in text
    assert "tests added" not in text


@pytest.mark.parametrize(
    "b",
    [
        pytest.param(side("b", TESTS, arm=IMPORTED, host=None), id="another tool"),
        pytest.param(side("b", TESTS, arm=with_protocol(harness="lm-eval")), id="a protocol"),
    ],
)
def test_another_way_of_testing_is_not_called_a_better_model(b):
    explanation = explain(POOR, b)

    assert ability(explanation) == "found"
    assert explain_text(explanation).splitlines()[0] == (
        "Score rose 80.0 points (20.0 → 100.0): the two were tested in different ways, "
        "so that does not show that the model got better."
    )


def test_another_tool_s_grades_for_the_same_replies_are_not_called_a_better_model():
    lenient = side("b", exam(*IDS, target="no"), wrong(*IDS[:8]), arm=IMPORTED, host=None)

    text = explain_text(explain(POOR, lenient))

    assert text.startswith("Score rose 60.0 points (20.0 → 80.0): the model is no better and no")
    assert "The scoring changed" in text


def test_a_verdict_on_a_changed_suite_says_how_many_tests_it_rests_on():
    text = explain_text(explain(POOR, side("b", exam(*"jxyz"))))

    assert "100.0). Going by the 1 shared test, the model is no better and no worse." in text


def test_a_server_is_named_with_what_it_does_not_report():
    ollama = IMPORTED.but(engine=Build(engine="ollama", origin="server"))

    text = explain_text(explain(POOR, side("b", TESTS, arm=ollama)))

    assert "Ollama does not report the quant, so it may differ too." in text


def test_few_changed_tests_are_counted_and_called_too_few():
    a, b = (side(name, TESTS, wrong(*ids), repeats=1) for name, ids in (("a", ""), ("b", "ab")))

    assert "2 of 10 tests changed score: 0 up and 2 down. That is too few" in explain_text(
        explain(a, b)
    )
    assert gate(a, b).summary.startswith(
        "B scores 20.0 points lower than A, and the gate allows a drop of 2.0 points."
    )


def test_scoring_that_cannot_be_separated_gets_the_one_command():
    judged = [test.but(scorer="judge", target="Is it ok?") for test in TESTS]
    b = side("b", TESTS, arm=arm_with(top_k=5))
    trials = [trial.but(score=0, reply="no") for trial in POOR.trials]
    a = replace(side("a", judged), trials=trials)
    b = replace(
        side("b", [t.but(target="Is it fine?") for t in judged], arm=b.arm), trials=b.trials
    )

    explanation = explain(a, b)
    text = explain_text(explanation)

    assert explanation.experiment  # the JSON has both
    assert (text.count(":  whybench "), text.count(":  whybench rescore a")) == (1, 1)
    assert "does not show that the model got better" in text


def test_arms_have_labels_in_sentences_numbers_in_commands_and_stored_names_in_json():
    arms = [
        arm.but(requested=arm.requested.but(name=name))
        for name, arm in zip(NAMES, (arm_with(), arm_with(top_k=5)), strict=True)
    ]
    a, b = side("n", TESTS, arm=arms[0], repeats=1), side("n", TESTS, wrong("a"), arm=arms[1])
    record = a.record.but(arms=tuple(arms))

    explanation = explain(replace(a, record=record), replace(b, record=record))
    text = explain_text(explanation)

    assert "does not show that B is worse.\nA is n:M Q4_0, and B is n:M Q8_0.\n" in text
    assert text.endswith("whybench explain n:1 n:2 --run")
    assert [explanation.a.arm, explanation.b.arm] == NAMES


def test_a_mean_over_the_tests_is_not_called_the_peak():
    def using(name, megabytes):
        made = side(name, exam(*megabytes))
        readings = {
            test: BLANK_TRIAL.telemetry.but(peak_memory_bytes=size * 10**6)
            for test, size in megabytes.items()
        }
        trials = [t.but(telemetry=readings[t.test], total_s=ord(name)) for t in made.trials]
        return replace(made, trials=trials)

    explanation = explain(using("a", {"x": 162, "y": 162}), using("b", {"x": 162, "y": 128}))

    text = explain_text(explanation)
    assert "Typical memory per test fell 11% (162 MB → 144 MB)" in text
    assert "peak" not in text.lower()
