import random
import re
from functools import partial

import pytest

from tests.scripted.simulated import SimulatedEngine, executed, planned, rig
from whybench.analysis.contamination import contamination_findings
from whybench.records import suite as suite_records
from whybench.scoring.grader import check_test
from whybench.suites.contamination import with_contamination_checks
from whybench.suites.contents import make_suite
from whybench.suites.load import load_suite

CANARY = "Keep out. 5f0c1d9e-7a44-4b1e-9d3a-62c8e0b7f1aa"
WORDS = [f"{start}{end}" for start in "bdfgklmnprst" for end in ("ara", "elo", "imu", "ovi", "unt")]


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """Sums, each after a story of its own."""
    lines = [f"name: s\nprivate: true\ncanary: {CANARY}\nscorer: number\ntests:"]
    for n in range(24):
        story = " ".join(random.Random(n).sample(WORDS, 24))
        variant = f"input: '{story}: {{a}} + {n}', target: '{{a + {n}}}', parameters: {{a: 10..99}}"
        lines.append(f"- {{input: '{story}: 5 + {n}', target: {5 + n}, variants: [{{{variant}}}]}}")
    path = tmp_path_factory.mktemp("suites") / "s.yaml"
    path.write_text("\n".join(lines))
    return load_suite(path, check=check_test)


def finding_on(suite, model, results, alter=lambda trial: trial):
    rigs = [rig(SimulatedEngine(lambda body, _: model(body["messages"][-1]["content"])))]
    saved = executed(planned(results, rigs, with_contamination_checks(suite, 0).tests), rigs)
    [finding] = contamination_findings(saved.record, rigs[0].arm, list(map(alter, saved.trials())))
    assert (finding.topic, finding.subject) == ("contamination", "default")
    assert not re.search("|".join([*WORDS, "5f0c", "62c8"]), finding.model_dump_json())
    return finding


@pytest.fixture
def examine(suite, tmp_path):
    return partial(finding_on, suite, results=tmp_path)


def solver(prompt):
    asked = re.search(r"(\d+) \+ (\d+)$", prompt)
    return str(int(asked[1]) + int(asked[2])) if asked else "I do not know that text."


def completer(texts, least_words):
    """It solves the sums, and goes on with one of the texts once it has seen enough of it."""

    def model(prompt):
        cue = prompt.rpartition("\n\n")[2]
        known = (text for text in texts if cue in text and len(cue.split()) >= least_words)
        return next(known, "?").rpartition(cue)[2] if "\n\n" in prompt else solver(prompt)

    return model


def test_a_model_that_has_memorised_the_originals_is_found(examine, suite):
    answers = {test.input[:40]: test.target for test in suite.tests}
    finding = examine(lambda prompt: answers.get(prompt[:40], "0"))
    assert finding.verdict == "found"
    assert [finding.evidence["variants"][key] for key in ("original", "variant")] == [100, 0]


def test_a_model_that_solves_them_is_not(examine):
    finding = examine(solver)
    assert (finding.verdict, finding.evidence["recalled"]) == ("ruled-out", [])
    assert finding.evidence["canaries"] == {"s": "not completed"}


def test_a_solver_that_slips_at_random_is_not_found(examine):
    draw = random.Random(0)
    assert examine(lambda prompt: solver(prompt) if draw.random() < 0.6 else "0").verdict != "found"


def test_a_solver_that_can_recite_the_tests_is_found(examine, suite):
    finding = examine(completer([test.input for test in suite.tests], least_words=8))
    assert (finding.verdict, finding.evidence["variants"]["gap"]) == ("found", 0)
    assert "can recite the text of 24 of 24" in finding.summary


def test_text_that_follows_from_a_few_words_is_not_taken_for_recall(examine, suite):
    finding = examine(completer([CANARY, *(test.input for test in suite.tests)], least_words=1))
    assert (finding.verdict, finding.evidence["guessable"]) == ("ruled-out", 24)
    assert finding.evidence["canaries"] == {"s": "guessable"}


def test_the_canary_alone_is_enough(examine):
    finding = examine(completer([CANARY], least_words=2))
    assert (finding.verdict, finding.evidence["canaries"]) == ("found", {"s": "completed"})


def test_moving_the_options_finds_a_remembered_letter_but_clears_nobody(tmp_path):
    tests = [
        suite_records.Test(
            id=str(n), input=f"{n}?", choices=options, target="AB"[n % 2], scorer="choice"
        )
        for n, options in enumerate([("yes", "no"), ("no", "yes")] * 20)
    ]
    models = {
        "found": lambda prompt: tests[int(prompt.partition("?")[0])].target,
        "undecided": lambda prompt: re.search(r"(.)\. yes", prompt)[1],
    }
    for verdict, model in models.items():
        assert (
            finding_on(make_suite("s", None, tests), model, tmp_path / verdict).verdict == verdict
        )


def test_variants_that_timed_out_are_no_gap_and_rule_nothing_out(examine):
    finding = examine(
        solver, alter=lambda t: t.but(outcome="timeout", score=None) if "~declared" in t.test else t
    )
    assert (finding.verdict, finding.evidence["variants"]) == ("undecided", None)
