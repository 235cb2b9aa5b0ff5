"""`bisect` over 64 simulated builds, through the real planner, passes and saved rounds."""

import time
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.scripted.history import BUILDS, Fault, History
from whybench.analysis.bisect.bracket import pick_middle
from whybench.errors import BadInput, Interrupted
from whybench.progress import Progress
from whybench.store.catalog import listed_rounds

BREAK = Fault(breaks=True)


def bracket(result):
    return result.verdict, result.last_good, result.first_bad


@pytest.mark.parametrize(
    ("measure", "fault", "churn", "shown"),
    [
        ("replies", BREAK, 0, '"content": "7"'),
        ("score", BREAK, 1, "Got      0% of the marks"),
        ("speed", Fault(speed=0.5), 1, "tokens/s of decoding"),
        ("memory", Fault(memory=2), 1, "Expected 10.0 GB"),
    ],
)
def test_the_planted_build_is_found_among_64(tmp_path, measure, fault, churn, shown):
    result = History(tmp_path, 41, fault, churn=churn).bisect(measure)

    assert bracket(result) == ("found", "mlx@0.40", "mlx@0.41")
    assert len(result.steps) == 7
    assert shown in result.repro


def test_a_build_that_only_rerolls_replies_is_blamed_for_them_and_not_for_the_score(tmp_path):
    history = History(tmp_path, 41, Fault(), churn=1)

    score, replies = history.bisect(), history.bisect("replies")

    assert (score.measure, *bracket(score)) == ("score", "undecided", None, None)
    assert "no build is blamed" in score.summary
    assert replies.first_bad == "mlx@0.1"


def test_replies_that_never_repeat_are_blamed_on_no_build(tmp_path):
    result = History(tmp_path, 41, Fault(), repeats_itself=False).bisect("replies")
    assert bracket(result) == ("undecided", None, None)


def test_a_speed_that_differed_only_between_the_rounds_is_blamed_on_no_build(tmp_path):
    history = History(tmp_path, 41, Fault(speed=0.7))
    history.fault = Fault()

    assert bracket(history.bisect("speed")) == ("undecided", None, None)
    passes = listed_rounds(history.results, Progress())[-1].load().record.passes
    assert [planned.arm for planned in passes[:4]] == ["0.0", "0.63", "0.63", "0.0"]


def test_nothing_runs_if_the_measure_did_not_change(tmp_path):
    history = History(tmp_path, 41, Fault(memory=2), churn=0)
    with pytest.raises(BadInput, match=r"do not differ in replies.\nThey differ in .*memory"):
        history.bisect("replies")
    assert history.starts == 0


@pytest.mark.parametrize("measure", ["memory", "speed"])  # alone in its step, and with neighbours
def test_builds_that_cannot_load_are_skipped_and_tried_again_later(tmp_path, measure):
    history = History(tmp_path, 3, Fault(speed=0.5, memory=2), unloadable={1, 3})
    few = [*BUILDS[:6], BUILDS[-1]]

    result = history.bisect(measure, few)

    assert bracket(result) == ("among", "mlx@0.2", "mlx@0.4")
    assert result.candidates == ("mlx@0.3", "mlx@0.4")
    skipped = {(s.build, s.why, s.trials) for s in result.steps if s.verdict == "skipped"}
    assert ("0.3", "It cannot load the model.", 0) in skipped

    history.unloadable = set()
    assert bracket(history.bisect(measure, few)) == ("found", "mlx@0.2", "mlx@0.3")


@pytest.mark.parametrize(("measure", "at"), [("replies", 8), ("score", 50)])
def test_an_interrupted_bisection_goes_on_and_runs_no_trial_twice(tmp_path, measure, at):
    history = History(tmp_path, 2, BREAK, churn=0)
    few = [*BUILDS[:4], BUILDS[-1]]
    history.on_trial = mock.Mock(side_effect=[*[None] * (at - 1), KeyboardInterrupt, *[None] * 999])
    with pytest.raises(Interrupted, match="run the same command again"):
        history.bisect(measure, few)

    result = history.bisect(measure, few)

    assert result.first_bad == "mlx@0.2"
    assert history.trials == sum(step.trials for step in result.steps) + 1
    starts = history.starts
    assert (history.bisect(measure, few), history.starts) == (result, starts)


def test_it_stops_at_the_deadline_with_what_it_knows(tmp_path):
    history, now = History(tmp_path, 41, BREAK, churn=0), time.time()

    with mock.patch("whybench.workflows.bisect.time") as clock:
        clock.time = lambda: now + 500 * history.trials
        result = history.bisect("replies", until="1h")

    assert bracket(result) == ("stopped", None, None)
    assert result.candidates == tuple(f"mlx@{build}" for build in BUILDS[32:48])
    assert history.bisect("replies").first_bad == "mlx@0.41"


def test_it_gives_its_likely_time_first(tmp_path):
    progress = Progress()
    progress.note = mock.Mock()
    history = History(tmp_path, 41, BREAK, churn=0)
    history.bisect("replies", BUILDS[::-1], progress)  # newest first, as `git log` lists them

    opening = progress.note.call_args_list[0].args[0]
    assert "from 0.0 to 0.63, with 62 builds between them: 7 steps, about 12 min" in opening
    assert history.trials == 12  # of a minute each


@given(st.integers(1, 63), st.sets(st.integers(1, 62), max_size=7))
def test_halving_ends_at_the_nearest_builds_that_load(planted, broken):
    low, high, skipped = 0, 63, set()
    while build := pick_middle(BUILDS[low : high + 1], skipped):
        if (at := BUILDS.index(build)) in broken:
            skipped.add(build)
        else:
            low, high = (low, at) if at >= planted else (at, high)
    assert low < planted <= high
    assert set(range(low + 1, high)) <= broken
