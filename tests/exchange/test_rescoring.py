"""Imported rounds under our scorers."""

import pytest

from tests.exchange.helpers import Heard, imported, scores, write
from tests.exchange.test_lm_eval import run, sample
from whybench.errors import BadInput
from whybench.store.catalog import find_round
from whybench.workflows.rescore import rescore_round


def rescored(saved, progress=None, **flags):
    results, progress = saved.folder.parent, progress or Heard()
    flags |= {"results": results, "no_report": True}
    return find_round(results, rescore_round(saved.record.id, flags, progress).id, progress)[0]


@pytest.fixture
def table(tmp_path):
    return lambda text: imported(tmp_path / "results", write(tmp_path / "t.csv", text))


def test_another_tools_grade_is_replaced_only_when_a_scorer_is_named(table):
    saved, heard = table("id,target,reply,score\na,4,It is 4.,0\nb,5,no idea,0\nc,6,,1"), Heard()
    with pytest.raises(BadInput, match="no whybench scorer"):
        rescored(saved)
    trials = rescored(saved, heard, scorer="number").trials()
    assert [(t.score, t.outcome) for t in trials] == [(1, "scored"), (0, "unparsed"), (1, "scored")]
    assert "grade stays for 1 test" in heard.text
    assert trials[0].stop_reason is None


@pytest.mark.parametrize(
    ("text", "scorer", "words"),
    [
        ("id,score\na,1", "exact", "no replies"),
        ("id,reply,score\na,x,1", "exact", "no target"),
        ("id,target,reply,score\na,x,x,1", "numbr", "Did you mean 'number'"),
    ],
)
def test_what_cannot_be_graded_is_refused(table, text, scorer, words):
    with pytest.raises(BadInput, match=words):
        rescored(table(text), scorer=scorer)


def test_a_prompt_is_matched_by_its_last_question_and_not_by_its_number(table, tmp_path):
    saved = table(
        "id,prompt,reply,score\n1,Q: Two and two? A: 4 Q: Three and two? A:,5,0\n2,Hi,4,0"
    )
    tests = [{"input": "Two and two?", "target": "4"}, {"input": "Three and two?", "target": "5"}]
    trials = rescored(saved, suite=[str(write(tmp_path / "s.jsonl", tests))]).trials()
    assert [(trial.test, trial.score) for trial in trials] == [("1", 1)]


def test_replies_without_prompts_are_matched_by_id(table, tmp_path):
    suite = write(tmp_path / "s.csv", "id,input,target\nb,B?,y\na,A?,x")
    saved = rescored(table("id,reply\na,x\nb,x"), suite=[str(suite)])
    assert [trial.score for trial in saved.trials()] == [1, 0]


def test_the_arms_of_several_filters_become_one(tmp_path):
    rows = [sample(doc, filter, em=0) for filter in ("a", "b") for doc in range(2)]
    saved = imported(tmp_path / "results", run(tmp_path, {"t": {}}, {"t": rows}))
    again = rescored(saved, scorer="number")
    assert (scores(again), len(again.trials()), again.record.planned_trials) == (
        {"default": 100},
        2,
        2,
    )
