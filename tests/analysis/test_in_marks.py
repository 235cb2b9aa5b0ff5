"""What a round says where tests are marked out of 20, stalls are rare and no reply repeats."""

from dataclasses import replace

import pytest

from tests.analysis.builders import made_up
from tests.analysis.marked import TRIAL_S, MarkedLab
from whybench.analysis.core.scored import scores_of
from whybench.analysis.order import order_findings
from whybench.analysis.round_findings import summarise
from whybench.analysis.volatility import volatile_findings
from whybench.progress import Progress
from whybench.reports.terminal.findings import findings_lines
from whybench.reports.terminal.round import round_text
from whybench.workflows.show import summarise_among
from whybench.workflows.suites import open_suite


def findings_on(loaded):
    findings = order_findings(loaded.record, loaded.record.arms[0], loaded.trials)
    return {(finding.topic, finding.subject): finding for finding in findings}


@pytest.mark.parametrize("greedy", [True, False])
def test_a_default_round_that_shows_nothing_proposes_nothing(greedy):
    rounds = [summarise(MarkedLab(seed, greedy=greedy).run()).findings for seed in range(20)]
    assert sum(any(finding.next for finding in findings) for findings in rounds) <= 2
    assert not any(finding.evidence.get("exact") for findings in rounds for finding in findings)


def test_a_slope_of_speed_gets_four_passes_of_short_probes_and_their_time():
    summary = summarise_among(MarkedLab(0, slowing=0.4).run(), None, [])
    (command,) = {finding.next for finding in summary.findings} - {None}
    assert str(command).endswith("--suite speed-probes --order balanced --repeats 4")
    assert round(command.seconds) in [f.evidence.get("next_seconds") for f in summary.findings]
    (arm,) = summary.arms
    each = 128 / arm.decode_tokens_per_s + 128 / arm.prompt_tokens_per_s
    assert command.seconds == pytest.approx(4 * 8 * each)
    text = round_text(summary, everything=True)  # on the first screen, its one stall comes first
    assert f"To check the effect of order on speed (about 3 min):  {command}" in text


def test_a_round_of_probes_always_says_what_it_saw_of_speed():
    probes = open_suite("speed-probes", None, Progress())
    for seed in range(5):
        findings = findings_on(MarkedLab(seed).run(probes, order=["balanced"], repeats=4))
        assert "speed" in "\n".join(findings_lines([findings["position", "speed"]]))


def test_a_stalling_ninth_test_gets_a_study_whose_time_is_that_of_its_trials():
    loaded = MarkedLab(0, ninth=lambda _: 1).run(order=["fixed"])
    times = {
        str(f.next): f.next.seconds for f in summarise_among(loaded, None, []).findings if f.next
    }
    source = f"whybench round --from {loaded.record.id}"
    assert times == {
        f"{source} --order balanced --repeats 26": 26 * 13 * TRIAL_S,
        f"{source} --suspect 9": 3 * (1 + 9 + 2 + 9) * TRIAL_S,
    }


def test_equal_scores_from_replies_that_differ_are_not_exact_and_the_margin_is_told():
    def fill(trial):
        return {"score": 1, "reply": f"ok {trial.pass_number}"}

    record, trials = made_up(["balanced"], fill, repeats=26, points=[1] * 13)
    findings = order_findings(record, record.arms[0], trials)
    on_score = [finding for finding in findings if finding.subject == "score"]
    assert {(f.verdict, f.evidence.get("exact")) for f in on_score} == {("ruled-out", None)}
    assert "an effect of order on score (beyond 20 points)" in "\n".join(findings_lines(findings))


def test_a_suspect_with_three_equal_scores_is_not_called_intrinsic():
    lab = MarkedLab(0, ninth=lambda _: 0)
    lab.losses[:] = 0
    finding = findings_on(lab.run(suspect="9", repeats=3))["position", "9"]
    assert (finding.verdict, finding.evidence["exact"], finding.next) == ("undecided", False, None)


@pytest.mark.parametrize(
    ("ninth", "answer"),
    [
        (lambda before: 0.7 if len(before) >= 8 else 0.05, "position"),
        (lambda before: 0.7 if before[-1:] == ["8"] else 0.05, "carry-over"),
        (lambda _: 0.05, "intrinsic"),
    ],
)
def test_a_suspect_is_settled_long_before_its_last_repeat(ninth, answer):
    loaded = MarkedLab(0, ninth=ninth).run(suspect="9")
    finding = findings_on(loaded)["position", "9"]
    assert (finding.evidence["answer"], finding.evidence["exact"]) == (answer, False)
    assert ("less than 25 points" in finding.summary) == (answer == "intrinsic")

    passes = loaded.record.passes
    assert max(planned.repeat for planned in passes) <= loaded.record.design.repeats / 2
    assert len({(planned.order, planned.repeat) for planned in passes}) == len(passes)
    assert (finding.evidence["runs"]["after-other"] <= 3) == (answer == "intrinsic")


def test_a_suspect_runs_no_more_repeats_than_were_asked_for():
    loaded = MarkedLab(0, ninth=lambda _: 0.5).run(suspect="9", repeats=6)
    assert max(planned.repeat for planned in loaded.record.passes) == 6


def test_rounds_with_one_seed_are_pooled_when_their_replies_differ():
    lab = MarkedLab(0, greedy=False, ninth=lambda _: 0.3)
    last, *earlier = (lab.run(order=["fixed"]) for _ in range(40))
    kin = [scores_of(each.record, each.trials) for each in earlier]
    findings = {f.subject: f for f in volatile_findings(last.record, lab.arm, last.trials, kin)}
    assert (findings["9"].verdict, findings["9"].evidence["runs"]) == ("found", 40)


def test_a_judge_that_marks_one_reply_differently_is_no_effect_of_the_order():
    findings = findings_on(MarkedLab(0, judge_noise=1.5, steady_engine=True).run()).values()
    assert {finding.evidence.get("test") for finding in findings} <= {None, "9"}


def test_a_reply_that_comes_again_by_luck_is_not_exact_where_others_never_do():
    loaded = MarkedLab(0, ninth=lambda _: 0).run(suspect="9", repeats=3)
    trials = [t.but(reasoning="", score=1) if t.test == "9" else t for t in loaded.trials]
    finding = findings_on(replace(loaded, trials=trials))["position", "9"]
    assert (finding.verdict, finding.evidence["exact"]) == ("undecided", False)


def test_a_study_that_stopped_after_two_short_equal_replies_is_undecided():
    loaded = MarkedLab(0, steady_engine=True).run(suspect="2", repeats=1)
    early = [trial for trial in loaded.trials if trial.order in ("standalone", "after-prefix")]
    assert findings_on(loaded)["position", "2"].verdict == "ruled-out"
    assert findings_on(replace(loaded, trials=early))["position", "2"].verdict == "undecided"


def test_a_follow_up_of_two_rounds_has_no_findings_on_order_or_volatility():
    loaded = MarkedLab(0, ninth=lambda _: 0.5).run(repeats=10)
    record = loaded.record.but(design=loaded.record.design.but(compares=("a:x", "b:x")))
    plain, picked = (
        {finding.topic for finding in summarise(each).findings}
        for each in (loaded, replace(loaded, record=record))
    )
    assert plain - picked == {"position", "carry-over", "volatile"}
