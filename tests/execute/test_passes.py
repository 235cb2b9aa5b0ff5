"""The real executor on a simulated engine and host, with a clock that the engine moves."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scripted.simulated import (
    Listener,
    SimulatedEngine,
    SimulatedHost,
    executed,
    numbered_tests,
    planned,
    rig,
    said,
)
from whybench.analysis.round_findings import summarise
from whybench.engines import Failure, Reply
from whybench.errors import WhybenchError
from whybench.execute.idle_host import IdleThresholds
from whybench.execute.passes import RunLimits
from whybench.host import Conditions
from whybench.records.round import Timing
from whybench.records.settings import Protocol, Settings
from whybench.records.telemetry import Telemetry

HOUR = 3600


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr("whybench.execute.supervisor.PAUSES_S", [0])


def run_until(results, trial_seconds, tests, deadline, progress=None):
    now = [1.0]

    def taking(seconds):
        def respond(*_):
            now[0] += seconds
            return "ok"

        return SimulatedEngine(respond)

    rigs = [
        rig(taking(seconds), f"arm-{at}", settings=Settings(top_k=at))
        for at, seconds in enumerate(trial_seconds)
    ]
    saved = planned(results, rigs, numbered_tests(tests), ("fixed", "reversed"))
    executed(saved, rigs, RunLimits(deadline=deadline, clock=lambda: now[0]), progress=progress)
    covered = [sorted(t.test for t in saved.trials() if t.arm == each.arm.name) for each in rigs]
    return saved, covered, now[0]


@settings(max_examples=25)
@given(st.lists(st.integers(60, 300), min_size=1, max_size=3), st.integers(2, 8))
def test_all_arms_cover_the_same_tests_by_the_deadline(trial_seconds, hours):
    with tempfile.TemporaryDirectory() as results:
        saved, covered, ended = run_until(Path(results), trial_seconds, 300, hours * HOUR)
        assert summarise(saved.load()).status == "stopped"
    assert all(tests == covered[0] for tests in covered)
    assert 0.8 * hours * HOUR < ended <= hours * HOUR


def test_a_plan_that_will_not_fit_is_announced_and_one_that_fits_runs_unbroken(tmp_path):
    saved, _, _ = run_until(tmp_path, [60, 300], 10, 8 * HOUR, calm := Listener())
    assert all(trial.unbroken for trial in saved.trials())
    assert (summarise(saved.load()).status, calm.warnings) == ("complete", [])

    run_until(tmp_path, [60, 300], 500, 8 * HOUR, worried := Listener())
    assert "will not finish by --until" in worried.warnings[0]


def test_a_stopped_round_scores_only_the_tests_that_every_arm_has(tmp_path):
    saved, covered, _ = run_until(tmp_path, [60, 60], 100, HOUR)
    lines = (saved.folder / "trials.jsonl").read_bytes().splitlines(keepends=True)
    (saved.folder / "trials.jsonl").write_bytes(b"".join(lines[:-1]))
    assert [arm.outcomes for arm in summarise(saved.load()).arms] == [
        {"scored": len(covered[0]) - 1}
    ] * 2


def test_a_hang_restarts_the_engine_and_the_trial_is_tried_again(tmp_path):
    def hangs_once(body, server):
        hung = engine.starts == 1 and server.history
        return Reply(failure=Failure("timeout", "silent")) if hung else "ok"

    rigs = [rig(engine := SimulatedEngine(hangs_once))]
    saved = executed(planned(tmp_path, rigs, numbered_tests(3)), rigs)

    assert [(t.score, t.unbroken) for t in saved.trials()] == [(1, True), (1, False), (1, False)]
    assert [e["test"] for e in saved.events() if e["event"] == "trial-retried"] == ["2"]


def test_an_arm_that_stops_loading_costs_only_itself_and_is_given_up(tmp_path):
    class Broken(SimulatedEngine):
        def start(self, *_):
            self.starts += 1
            raise WhybenchError("No memory.", "")

    rigs = [rig(broken := Broken(None), "a", quant="x"), rig(SimulatedEngine(lambda *_: "ok"), "b")]
    summary = summarise(
        executed(planned(tmp_path, rigs, numbered_tests(2), repeats=5), rigs).load()
    )

    assert [arm.outcomes for arm in summary.arms] == [{}, {"scored": 10}]
    assert (summary.status, broken.starts) == ("partial", 6)


def test_an_engine_that_endangers_the_host_is_stopped_and_not_tried_for_ever(tmp_path):
    def greedy(body, server):
        return Reply(failure=Failure("error", server.reason_to_halt()))

    rigs = [rig(engine := SimulatedEngine(greedy))]
    host = SimulatedHost(danger=lambda: "swap is growing")
    saved = executed(planned(tmp_path, rigs, numbered_tests(9)), rigs, host=host)

    assert [(t.outcome, "swap is growing" in t.why) for t in saved.trials()] == [
        ("error", True)
    ] * 2
    assert engine.starts == 2


def test_a_trial_that_the_host_slept_through_keeps_its_answer_and_loses_its_timing(tmp_path):
    naps = iter([0, 3588])
    timing = Timing(total_s=12, decode_tokens_per_s=30)
    rigs = [rig(SimulatedEngine(lambda *_: said("ok", timing=timing)))]
    host = SimulatedHost(telemetry=lambda: Telemetry(slept_s=next(naps)))
    awake, asleep = executed(planned(tmp_path, rigs, numbered_tests(2)), rigs, host=host).trials()

    assert (awake.decode_tokens_per_s, awake.flags) == (30, ())
    assert (asleep.score, asleep.flags) == (1, ("slept",))
    assert asleep.decode_tokens_per_s is asleep.total_s is None


@pytest.mark.parametrize(("limit_s", "calm"), [(60, True), (0.001, False)])
def test_a_pass_waits_for_the_host_to_cool_up_to_a_limit(tmp_path, monkeypatch, limit_s, calm):
    monkeypatch.setattr("whybench.execute.idle_host.POLL_S", 0.002)
    temperatures = iter([90, 80, 70, 60])
    rigs = [rig(SimulatedEngine(lambda *_: "ok"))]
    host = SimulatedHost(now=lambda: Conditions(next(temperatures), None))
    shift, heard = RunLimits(calm=IdleThresholds(65, 1, limit_s)), Listener()
    saved = executed(planned(tmp_path, rigs, numbered_tests(1)), rigs, shift, host, heard)

    waited, _, ready, _ = saved.events()
    assert (waited["calm"], ready["event"]) == (calm, "engine-ready")
    assert "background load is not measured" in heard.warnings[0]


@pytest.mark.parametrize(("cache", "starts"), [(False, 2), (True, 4)])
def test_arms_that_differ_only_in_protocol_share_a_start_of_an_isolated_engine(
    tmp_path, cache, starts
):
    engine = SimulatedEngine(lambda *_: "ok")
    shared = Settings(prompt_cache=cache)
    rigs = [rig(engine, str(n), settings=shared, protocol=Protocol(retries=n)) for n in (0, 1)]
    executed(planned(tmp_path, rigs, numbered_tests(2), ("fixed", "reversed")), rigs)
    assert engine.starts == starts


def test_arms_that_lost_different_tests_are_also_scored_on_those_that_they_share(tmp_path):
    def hard_last(body, _):
        return "no" if body["messages"][0]["content"] == "Q2" else "ok"

    def fails_last(body, server):
        return "ok" if hard_last(body, server) == "ok" else Reply(failure=Failure("error", "gone"))

    rigs = [rig(SimulatedEngine(hard_last), "a", quant="x"), rig(SimulatedEngine(fails_last), "b")]
    arms = summarise(executed(planned(tmp_path, rigs, numbered_tests(2)), rigs).load()).arms
    assert [(arm.score, arm.score_on_shared_tests) for arm in arms] == [(50, 100), (100, 100)]
