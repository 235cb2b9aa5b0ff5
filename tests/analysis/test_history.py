import pytest

from tests.analysis.builders import made_up
from tests.exchange.helpers import saved_as
from whybench.analysis.core.scored import scores_of
from whybench.analysis.history import suite_histories
from whybench.progress import Progress
from whybench.records.round import LoadedRound
from whybench.reports.terminal.round import round_text
from whybench.workflows import show
from whybench.workflows.report import write_report


def ran(number, model, *scores, **changes):
    """A round of one pass. A score of 0 is a stall, and None a failure."""

    def fill(trial):
        score = scores[int(trial.test)]
        return {"score": score, "outcome": {0: "stalled", None: "error"}.get(score, "scored")}

    record, trials = made_up(["fixed"], fill)
    arms = (record.arms[0].but(model=model),)
    return LoadedRound("", record.but(id=f"r{number}", arms=arms, **changes), trials)


ROUNDS = [
    ran(1, "a-Q8_0.gguf", 1, 1, 0.9),
    ran(2, "a-Q4_0.gguf", 1, 0, 1),
    ran(3, "b", None, 1, 0.9),
    ran(4, "b", 1, 0, 1),
]
SCORES = [scores_of(each.record, each.trials) for each in ROUNDS]


def test_movement_and_stalls_are_counted_across_models():
    (history,) = suite_histories(ROUNDS[0].record, SCORES)
    assert (history.rounds, history.models, history.test_count) == (4, 2, 3)
    assert [(t.test, t.stalls, t.stall_rate, t.models_stalled) for t in history.tests] == [
        ("1", 2, 0.5, 2),
        ("2", 0, 0, 0),
    ]
    assert [t.movement_share for t in history.tests] == pytest.approx([100 / 101, 1 / 101])


def test_a_test_whose_prompt_was_edited_starts_a_new_history():
    (suite,) = ROUNDS[0].record.suites
    tests = tuple(test.but(input="!") if test.id == "1" else test for test in suite.tests)
    edited = ran(5, "b", 1, 1, 1, suites=(suite.but(tests=tests),))
    (history,) = suite_histories(edited.record, [*SCORES, scores_of(edited.record, edited.trials)])
    assert [(row.test, row.runs) for row in history.tests] == [("2", 5)]


def test_show_and_the_report_tell_it_and_leave_out_follow_ups(tmp_path, monkeypatch):
    picked = ROUNDS[0].record.design.but(compares=("r1:a", "r2:a"))
    follow_ups = ran(5, "b", 0, 0, 0, kind="follow-up"), ran(6, "b", 0, 0, 0, design=picked)
    for each in [*ROUNDS, *follow_ups]:
        saved_as(tmp_path, each.record, each.trials)
    text = round_text(show.show_round(tmp_path, "r4", Progress()), everything=True)
    assert "s over 4 saved rounds of 2 models:" in text
    assert "50% (2 of 4 runs, with 2 models)" in text
    assert "Of 3 tests, 1 causes 99% of the variation in the score." in text
    report = write_report(tmp_path, ["r4"], None, False, Progress()).read_text()
    assert "50% (2 of 4 runs, with 2 models)" in report

    monkeypatch.setattr("whybench.workflows.history.HISTORY_ROUNDS", 1)
    monkeypatch.setattr("whybench.workflows.history.MAX_HISTORY_TRIALS", 6)
    text = round_text(show.show_round(tmp_path, "r4", Progress()), everything=True)
    assert "the latest 3 saved rounds" in text
