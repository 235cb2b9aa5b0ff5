"""A planted cause is named, and every command that a finding offers leads there."""

import itertools
import random

import pytest

from tests.analysis.rounds_run import Bench, verdicts
from tests.scripted.simulated import said
from whybench.reports.terminal.findings import brief_lines, findings_lines, needs_attention

STALL = said("", reasoning="Hm", finish_reason="length")
FOUND, CLEARED = "found", "ruled-out"


def stalling_if(condition):
    return lambda prompt, history: STALL if prompt == "Q5" and condition(history) else "ok"


CAUSES = {
    "intrinsic": (stalling_if(lambda _: True), (CLEARED, CLEARED)),
    "position": (stalling_if(lambda history: len(history) >= 3), (FOUND, CLEARED)),
    "predecessor": (stalling_if(lambda history: history[-1:] == ["Q4"]), (CLEARED, FOUND)),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_one_order_is_confounded_and_both_of_its_commands_settle_it(tmp_path, cause):
    respond, expected = CAUSES[cause]
    bench = Bench(tmp_path, respond)
    first = bench.run("--order fixed --repeats 2")
    assert {*verdicts(first, "score"), *verdicts(first, "5")} == {"confounded"}

    assert verdicts(bench.run(first["position", "score"].next), "score") == expected
    study = bench.run(first["position", "5"].next)
    assert verdicts(study, "5") == expected
    assert study["carry-over", "5"].evidence["after"] == ("4" if cause == "predecessor" else None)
    assert bench.rounds[-1].record.kind == "follow-up"


@pytest.mark.parametrize("cause", ["position", "predecessor"])
@pytest.mark.parametrize("flags", ["--order fixed,reversed --repeats 2", "--repeats 1"])
def test_few_orders_never_name_a_cause_for_a_score(tmp_path, cause, flags):
    respond, expected = CAUSES[cause]
    bench = Bench(tmp_path, respond)
    first = bench.run(flags)
    assert {*verdicts(first, "score"), *verdicts(first, "5")} == {"confounded"}
    assert verdicts(bench.run(first["position", "score"].next), "5") == expected


@pytest.mark.parametrize("cause", ["position", "predecessor"])
def test_the_full_design_says_what_decides_a_reply(tmp_path, cause):
    respond, expected = CAUSES[cause]
    findings = Bench(tmp_path, respond).run("--order balanced --repeats all")
    assert verdicts(findings, "reply") == verdicts(findings, "5") == expected


@pytest.mark.parametrize("culprit", ["Q1", "Q2", "Q3"])
def test_carry_over_from_further_back_does_not_pass_for_position(tmp_path, culprit):
    findings = Bench(tmp_path, stalling_if(lambda history: culprit in history), 7).run(
        "--suspect 5"
    )
    assert verdicts(findings, "5") == (CLEARED, FOUND)
    assert culprit[1:] in findings["carry-over", "5"].evidence["after"]


@pytest.mark.parametrize(
    ("is_struck", "expected"),
    [
        (lambda _: False, (CLEARED, CLEARED)),
        (lambda history: history[-1:] == ["Q2"], (CLEARED, FOUND)),
        (lambda history: len(history) > 1, (FOUND, CLEARED)),
    ],
)
def test_a_sampled_suspect_is_judged_by_its_pass_rates(tmp_path, is_struck, expected):
    draw = random.Random(0)

    def respond(_, history):
        return "ok" if draw.random() < (0.3 if is_struck(history) else 0.9) else "no"

    findings = Bench(tmp_path, respond, 5).run("--suspect 3 --set temperature=1")
    assert verdicts(findings, "3") == expected


@pytest.mark.parametrize(("tokens", "repeats"), [(1, 3), (500, 1)])
def test_a_suspect_whose_reply_never_changes_is_settled_at_once(tmp_path, tokens, repeats):
    bench = Bench(tmp_path, lambda *_: said("ok", completion_tokens=tokens))
    evidence = bench.run("--suspect 5 --repeats 40")["position", "5"].evidence
    assert (evidence["answer"], evidence["exact"]) == ("intrinsic", True)
    assert set(evidence["runs"].values()) == {repeats}


def test_one_order_proposes_more_only_if_the_scores_fall_along_it(tmp_path):
    def proposed(respond):
        findings = Bench(tmp_path, respond, 13).run("--order fixed")
        return {subject for (_, subject), finding in findings.items() if finding.next}

    assert proposed(lambda prompt, _: "no" if prompt in ("Q3", "Q9") else "ok") == set()
    assert proposed(lambda _, history: "no" if history[7:] else "ok") == {"score"}


def test_a_reply_that_differs_only_in_the_random_order_is_settled_too(tmp_path):
    def respond(prompt, history):
        steps = {abs(int(a[1]) - int(b[1])) for a, b in itertools.pairwise([*history, prompt])}
        return "ok" if steps <= {1} else "ok "

    bench = Bench(tmp_path, respond)
    first = bench.run("--repeats 1")["position", "reply"]
    assert first.verdict == "undecided"
    assert bench.run(first.next)["position", "reply"].verdict == FOUND


def test_sampled_replies_are_compared_once_their_seed_is_pinned(tmp_path):
    bench = Bench(tmp_path, lambda *_: "ok")
    first = bench.run("--order balanced --repeats 4 --set temperature=1")["position", "reply"]
    assert (first.verdict, first.next) == ("undecided", None)
    pinned = bench.run("--from r --order fixed,reversed --set sampler_seed=1")
    assert pinned["position", "reply"].verdict == CLEARED


def test_a_quiet_round_reads_as_a_few_lines(tmp_path):
    bench = Bench(tmp_path, lambda *_: "ok")
    bench.run("--repeats 1")
    assert findings_lines(bench.findings) == [
        "The test order changed no reply (6 tests, 4 orders).",
        "Ruled out: an effect of order on score.",
        "Not measured: an effect of order on speed and memory; "
        "heat, memory pressure, load, power and sleep.",
    ]


def test_a_cause_that_strikes_many_tests_is_told_first_and_briefly(tmp_path):
    bench = Bench(tmp_path, lambda _, history: "no" if history[2:] else "ok")
    bench.run("--order balanced --repeats all")
    lines = brief_lines(filter(needs_attention, bench.findings))
    assert lines[1].startswith("The score of 6 tests depends on a test's position")
    assert "More tests that the order may affect: 4, 5 and 6." in lines


def test_each_command_is_given_once(tmp_path):
    bench = Bench(tmp_path, CAUSES["intrinsic"][0])
    bench.run("--order fixed")
    commands = [line.split(":  ")[1] for line in findings_lines(bench.findings) if ":  " in line]
    assert sorted(commands) == sorted({str(f.next) for f in bench.findings if f.next})
