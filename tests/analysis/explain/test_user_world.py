"""The cases in which verdicts misled on a model like the user's."""

from dataclasses import replace

import pytest

from tests.analysis.explain.sides import arm_with, exam, explain, gate, side
from tests.scripted.changing import NEW_BUILD, NEW_WEIGHTS, SETTING, ability, named, verdicts
from tests.scripted.marked_model import LOSSES, Harm, MarkedModel
from whybench.reports.terminal.explain import explain_text

MANY = exam(*"abcdefghijklm", scorer="contains")
UPGRADED = arm_with().but(engine=NEW_BUILD)
BROAD, STALLS = LOSSES["5 points, broad"], LOSSES["15 points, by stalls"]


def greedy(name, wrong, *, arm=None, reworded=""):
    def reply(test, _):
        return ("no" if test in wrong else "ok") + f", says {name}" * (test in reworded)

    return side(name, MANY, reply, arm=arm)


def test_a_reroll_has_a_cause_but_is_no_loss_and_fails_only_the_strict_gate():
    a, b = greedy("a", "ab"), greedy("b", "bcd", arm=UPGRADED, reworded="efgh")

    explanation = explain(a, b)

    assert (named(explanation), ability(explanation).verdict) == ({"engine"}, "undecided")
    assert explain_text(explanation).splitlines()[0].endswith("not show that the model got worse.")
    assert "Cause of the different replies: the engine" in explain_text(explanation)
    assert [gate(a, b, strict=strict).verdict for strict in (False, True)] == ["undecided", "fail"]
    assert str(gate(a, b).next[0]) == "whybench gate a b --threshold 2 --run"


def test_a_break_with_the_other_replies_unchanged_fails():
    a, b = greedy("a", ""), greedy("b", "cd", arm=UPGRADED)

    assert (ability(explain(a, b)).verdict, gate(a, b).verdict) == ("found", "fail")


def test_a_one_sided_fall_fails_although_every_reply_was_rerolled():
    a, b = greedy("a", ""), greedy("b", "abcdefgh", arm=UPGRADED, reworded="abcdefghijklm")

    assert (ability(explain(a, b)).verdict, gate(a, b).verdict) == ("found", "fail")


def test_an_engine_that_only_rerolls_is_not_named_beside_a_harmful_quant(tmp_path):
    model = MarkedModel(1, "greedy", {"engine": 1}, {"quant": STALLS})
    bench, a, b = model.compare(tmp_path, {"engine", "quant"})

    after = bench.explain(a, b, run=True)

    assert (named(after), ability(after).verdict) == ({"quant"}, "found")
    assert bench.gate(a, b).verdict == "fail"
    [follow_up] = bench.follow_ups.values()
    assert all(p.placebo for p in follow_up.record.passes if p.stage == "search")


def test_a_noisy_judge_is_noise_and_no_exact_evidence(tmp_path):
    bench, a, b = MarkedModel(1, "greedy", judge_noise=1.5).compare(tmp_path / "rerun", ())
    rerun = bench.explain(a, b)
    model = MarkedModel(1, "greedy", {"engine": 0.3}, judge_noise=1.5)
    bench, a, b = model.compare(tmp_path / "upgrade", {"engine"})

    assert verdicts(rerun) == {"noise": "found"}
    assert 3 < rerun.findings[0].evidence["judge_noise"] < 10
    assert not bench.explain(a, b).behaviour.exact


def test_an_unrecorded_loss_is_not_called_noise(tmp_path):
    bench, a, b = MarkedModel(2, unrecorded=Harm(stalls=0.375)).compare(tmp_path, ())

    [noise] = (f for f in bench.explain(a, b).findings if f.topic == "cause")

    assert (noise.verdict, noise.next.arguments[:2]) == ("undecided", ("round", "--from"))
    assert noise.next.seconds > 3600


def test_speed_gets_its_cause_from_arms_that_run_in_turns(tmp_path):
    model = MarkedModel(1, "greedy", speeds={"quant": 1.4})
    bench, a, b = model.compare(tmp_path, {"quant", SETTING})

    before, after = bench.explain(a, b), bench.explain(a, b, run=True)

    assert set(before.measures[0].causes.values()) == {"confounded"}
    assert [f for f, verdict in after.measures[0].causes.items() if verdict == "found"] == ["quant"]
    assert (after.experiment, bench.trials) == (None, 16)


def test_two_changes_that_cancel_are_both_named(tmp_path):
    model = MarkedModel(1, harms={"quant": Harm(broad=2), "-engine": Harm(broad=2)})
    bench, a, b = model.compare(tmp_path, {"engine", "quant"})

    after = bench.explain(a, b, run=True)

    assert named(after) == {"engine", "quant"}
    assert ability(after).verdict != "found"


def measured(made, **readings):
    """Each reading is a function of the test's position."""
    trials = [
        trial.but(**{name: read(at) for name, read in readings.items()})
        for at, trial in enumerate(made.trials)
    ]
    return replace(made, trials=trials)


def test_one_pass_a_side_is_paired_by_test_and_stalls_are_named():
    a = measured(side("a", MANY, repeats=1), completion_tokens=lambda at: 100 + 90 * at)
    b = side("b", MANY, lambda test, _: "no" if test in "ab" else "ok", arm=UPGRADED, repeats=1)
    b = measured(
        b,
        completion_tokens=lambda at: 450 + 400 * at,
        outcome=lambda at: "stalled" if at < 2 else "scored",
    )

    explanation = explain(a, b)

    [tokens] = (measure for measure in explanation.measures if measure.name == "tokens")
    assert (tokens.verdict, tokens.causes) == ("found", {"engine": "found"})
    assert ability(explanation).evidence["stall_points"] == pytest.approx(-200 / 13)
    assert "Running out of tokens accounts for -15.4 points" in explain_text(explanation)


def test_two_engines_at_other_bit_depths_are_confounded_in_speed():
    mlx = arm_with().but(engine=NEW_BUILD.but(engine="mlx"), weights=NEW_WEIGHTS)
    a = measured(side("a", MANY, repeats=1), decode_tokens_per_s=lambda at: 40 + at % 3)
    b = side("b", MANY, arm=mlx, repeats=1)
    b = measured(b, decode_tokens_per_s=lambda at: 43 + at % 2, total_s=lambda _: 2)

    [speed] = (finding for finding in explain(a, b).findings if finding.topic == "speed")

    assert speed.verdict == "confounded"
    assert "bits" in speed.summary


def test_nothing_is_proposed_where_nothing_was_seen(tmp_path):
    bench, a, b = MarkedModel(3, "greedy").compare(tmp_path, {"engine", SETTING})

    explanation = bench.explain(a, b)

    assert explanation.experiment is None
    assert not any(finding.next for finding in explanation.findings)


def test_a_follow_up_that_was_stopped_claims_nothing_and_goes_on_with_its_evidence(tmp_path):
    model = MarkedModel(4, harms={"quant": BROAD})
    bench, a, b = model.compare(tmp_path, {"quant", SETTING})

    stopped = bench.explain(a, b, run=True, batches=1)
    finished = bench.explain(a, b, run=True)

    assert (named(stopped), named(finished)) == (set(), {"quant"})
    assert stopped.experiment.command.seconds > 0
    assert stopped.follow_up == finished.follow_up


def test_a_search_loads_each_arm_once_a_batch(tmp_path):
    bench, a, b = MarkedModel(4, harms={"quant": STALLS}).compare(tmp_path, {"quant", SETTING})

    bench.explain(a, b, run=True, batches=1)

    assert (bench.trials, bench.starts) == (18, 3)


def test_the_gate_runs_only_its_two_sides_until_it_is_decided(tmp_path):
    bench, a, b = MarkedModel(5, harms={"quant": BROAD}).compare(tmp_path, {"quant", SETTING})

    verdicts = bench.gate(a, b).verdict, bench.gate(a, b, run=True).verdict

    [follow_up] = bench.follow_ups.values()
    assert verdicts == ("undecided", "fail")
    assert [arm.name for arm in follow_up.record.arms] == ["A", "B"]
    assert bench.trials < 150


def test_a_follow_up_that_lacks_a_test_answered_since_is_begun_anew(tmp_path):
    bench, a, b = MarkedModel(4, harms={"quant": BROAD}).compare(tmp_path, {"quant", SETTING})
    unfinished = replace(b, trials=[trial for trial in b.trials if trial.test != "2"])
    bench.explain(a, unfinished, run=True, batches=1)

    assert named(bench.explain(a, b, run=True)) == {"quant"}
    assert len(bench.follow_ups) == 2


def test_a_follow_up_goes_on_without_an_arm_that_will_not_load(tmp_path):
    bench, a, b = MarkedModel(4, harms={"quant": STALLS}).compare(tmp_path, {"quant", SETTING})

    bench.explain(a, b, run=True, broken=[f"A+{SETTING}"], batches=1)
    after = bench.explain(a, b, run=True)

    assert (named(after), len(bench.follow_ups)) == ({"quant"}, 1)
    assert not any(finding.next for finding in after.findings)


def test_a_gates_follow_up_does_not_hide_what_explain_found(tmp_path):
    bench, a, b = MarkedModel(5, harms={"quant": BROAD}).compare(tmp_path, {"quant"})
    before = bench.explain(a, b, run=True, batches=1)

    bench.gate(a, b, run=True)

    assert len(bench.follow_ups) == 2
    assert bench.explain(a, b).follow_up == before.follow_up
