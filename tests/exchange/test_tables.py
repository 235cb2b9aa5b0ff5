import pytest

from tests.exchange.helpers import Heard, imported, scores, write
from whybench.errors import BadInput
from whybench.exchange.importers.detect import read_files
from whybench.progress import Progress
from whybench.reports.sections.published import published_section
from whybench.reports.text import blocks_text
from whybench.store.catalog import ListedRound
from whybench.workflows.show import beside_published


@pytest.fixture
def table(tmp_path):
    def read(text, name="t.csv", progress=None):
        return imported(tmp_path / "results", write(tmp_path / name, text), progress=progress)

    return read


def test_each_model_under_each_configuration_is_an_arm(table):
    saved = table("Model;Item;Config;Is correct\na;1;x;yes\na;1;y;0,5\nb;1;x;FALSE\nb;1;x;50%")
    assert scores(saved) == {"a, x": 100, "a, y": 50, "b, x": 25}
    arms = [(arm.model, arm.engine.reported["configuration"]) for arm in saved.record.arms]
    assert arms == [("a", "x"), ("a", "y"), ("b", "x")]


def test_benchmarks_whose_items_are_only_numbered_alike_stay_apart(table):
    saved = table("model,benchmark,id,score\na,gsm,1,1\na,arc,1,0")
    assert [suite.name for suite in saved.record.suites] == ["gsm", "arc"]


@pytest.mark.parametrize(
    ("first", "second", "arms", "suites"),
    [
        ("m,q1", "n,q1", ["m", "n"], ["table"]),
        ("m,q1", "m,q1", ["a", "b"], ["table"]),
        ("m,1", "m,1", ["default"], ["a", "b"]),
    ],
)
def test_files_given_together_are_models_configurations_or_suites(
    tmp_path, first, second, arms, suites
):
    rows = {"a.csv": first, "b.csv": second}
    paths = [write(tmp_path / name, f"model,id,score\n{row},1") for name, row in rows.items()]
    (draft,) = read_files(paths, Progress())
    assert (list(draft.arms), list(draft.tests)) == (arms, suites)


def test_an_empty_score_is_not_a_zero(table):
    saved = table([{"id": 1, "score": 1}, {"id": 2, "score": None}], "t.jsonl")
    assert scores(saved) == {"default": 100}
    assert saved.trials()[1].outcome == "ungraded"


def test_replies_without_scores_are_graded_and_the_user_is_told_how(table):
    heard = Heard()
    saved = table("question,answer,response\nA?,x,<think>y</think>x\nB?,y,z", progress=heard)
    assert scores(saved) == {"default": 50}
    assert "graded by 'exact'" in heard.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,score\n1,1\n2,7", "line 3: the score is '7'"),
        ("id,score\n1,1\n,0", "line 3: the item is missing"),
        ("id,prompt,score\n1,A,1\n1,B,0", "line 3: item '1' has a different prompt"),
        ("name,colour\na,b", "no header"),
        ("id,score\n", "no results"),
        ("", "no results"),
        ("model,benchmark,score\na,b,1200", "line 2: a published score needs"),
        ("model,benchmark,score\na,b,10\na,b,20", "line 3: t has a second score"),
    ],
)
def test_a_bad_table_is_refused_with_the_place(table, text, words):
    with pytest.raises(BadInput, match=words):
        table(text)


def test_a_folder_may_hold_other_files(tmp_path):
    write(tmp_path / "config.json", {"size": 3})
    write(tmp_path / "deep/t.csv", "id,score\n1,1")
    heard = Heard()
    assert len(read_files([tmp_path], heard)) == 1
    assert "config.json" in heard.text
    with pytest.raises(BadInput, match="no results"):
        read_files([tmp_path / "config.json"], Progress())


def test_published_scores_stand_beside_others_and_opposite_orders_are_marked(table):
    published = table(
        "model,benchmark,score,source\n"
        "Org/Alpha-7B,GSM-8K,80,vendor\nBeta,GSM-8K,70,vendor\nGamma,GSM-8K,0.5,vendor\n"
        "alpha 7b,gsm8k,0.75,index\nGamma,gsm8k,0.1,index"
    )
    own = table("model,suite,id,score\nalpha-7b-Q4_K_M.gguf,gsm8k,1,0\nbeta,gsm8k,1,1", "own.csv")
    sides = beside_published([ListedRound.of(own), ListedRound.of(published)])
    alpha = {cell.source: cell.score for cell in sides.cells if cell.model == "Org/Alpha-7B"}
    assert alpha == {"vendor": 80, "index": 75, "table": 0}
    (found,) = sides.disagreements
    assert (found.models, found.leads) == (("Org/Alpha-7B", "Beta"), {"vendor": 10, "table": -100})
    lines = blocks_text(published_section(sides, {}).blocks).splitlines()
    marked = [line.split()[1] for line in lines if " †  " in line]
    assert marked == ["Beta", "Org/Alpha-7B"]
