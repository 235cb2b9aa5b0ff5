import itertools

import pytest

from tests.analysis.builders import made_up
from tests.analysis.rounds_run import Bench
from tests.scripted.simulated import said
from whybench.analysis.core.scored import scores_of
from whybench.analysis.volatility import is_volatile, volatile_findings


def every_other_time():
    replies = itertools.cycle(["ok", said("", reasoning="Hm", finish_reason="length")])
    return lambda prompt, _: next(replies) if prompt == "Q2" else "ok"


def volatile(findings):
    return {subject: found for (topic, subject), found in findings.items() if topic == "volatile"}


def test_two_runs_are_undecided_until_the_suggested_round_finds_the_test(tmp_path):
    bench = Bench(tmp_path, every_other_time(), 3)
    first = bench.run("--order fixed --repeats 2")["volatile", "2"]
    assert first.verdict == "undecided"

    findings = bench.run(first.next)
    (found,) = volatile(findings).values()
    assert (found.subject, found.verdict, found.evidence["stall_rate"]) == ("2", "found", 0.5)
    assert (found.evidence["runs"], found.evidence["this_round"]["runs"]) == (22, 20)
    assert found.evidence["variance_share"] > 0.9


def test_rounds_of_the_same_arm_are_pooled_and_others_are_not_opened(tmp_path):
    bench = Bench(tmp_path, every_other_time(), 3)
    for _ in range(5):
        findings = bench.run("--order fixed")
    assert volatile(findings)["2"].verdict == "found"
    assert volatile(findings)["2"].evidence["rounds"] == 5
    assert not volatile(bench.run("--order fixed --set top_k=5"))


def test_a_damaged_round_is_left_out(tmp_path):
    bench = Bench(tmp_path, every_other_time(), 3)
    bench.run("--order fixed")
    (bench.rounds[0].folder / "trials.jsonl").write_text("{}\n")
    assert not volatile(bench.run("--order fixed"))


def test_an_effect_of_position_is_no_volatility(tmp_path):
    bench = Bench(tmp_path, lambda _, history: "no" if history else "ok", 3)
    assert not volatile(bench.run("--order fixed,reversed --repeats 6"))


def test_equal_seeds_with_equal_replies_count_as_one_run():
    def fill(trial):
        return {"score": trial.repeat % 2, "reply": str(trial.sampler_seed)}

    record, trials = made_up(["fixed", "reversed"], fill, repeats=6, temperature=1)
    again = scores_of(record.but(id="again"), trials)
    findings = volatile_findings(record, record.arms[0], trials, [again])
    assert [finding.evidence["runs"] for finding in findings] == [6] * 3


@pytest.mark.parametrize(("runs", "is_news"), [(10, True), (100, False)])
def test_one_departure_is_news_only_among_few_runs(runs, is_news):
    record, trials = made_up(["fixed"], lambda t: {"score": int(t.repeat != 2)}, repeats=runs)
    findings = volatile_findings(record, record.arms[0], trials, [])
    assert {finding.evidence["notable"] for finding in findings} == {is_news}


def test_five_marks_of_twenty_are_a_departure_and_four_runs_are_too_few():
    assert is_volatile([0.7, 0.7, 0.7, 0.45, 0.45])
    assert not is_volatile([0.7, 0.7, 0.7, 0.5, 0.5])
    assert not is_volatile([1, 1, 0, 0])
