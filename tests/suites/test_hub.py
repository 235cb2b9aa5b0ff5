import pytest

from tests.models.scripted_hub import COMMIT, REPO, Handler, ScriptedHub
from whybench.errors import BadInput
from whybench.scoring.grader import check_test
from whybench.suites.load import load_suite

ROWS = b'{"input": "a", "target": "b"}'


class DatasetHandler(Handler):
    """The hub serves datasets as it does models, under other paths."""

    def do_GET(self):
        if "/datasets/" not in self.path:
            return self.reply(404, **{"X-Error-Code": "RepoNotFound"})
        path = self.path.replace("/api/datasets/", "/api/models/").removeprefix("/datasets")
        self.path = path.replace("/revision/main", f"/revision/{COMMIT}")
        return super().do_GET()

    do_HEAD = do_GET


@pytest.fixture
def hub(monkeypatch):
    with ScriptedHub() as scripted:
        scripted.RequestHandlerClass = DatasetHandler
        scripted.files = {"main/test.jsonl": ROWS, "README.md": b"Hello"}
        monkeypatch.setenv("HF_ENDPOINT", scripted.url)
        monkeypatch.setenv("HF_TOKEN", "not-a-token")
        yield scripted


def load(name, **options):
    return load_suite(f"hf:{name}", check=check_test, **options)


def test_a_branch_is_resolved_to_a_commit_which_then_needs_no_hub(hub, listener):
    suite = load(f"{REPO}/main/test.jsonl", progress=listener)
    assert (suite.name, suite.source) == ("tiny-main-test", f"hf:{REPO}/main/test.jsonl@{COMMIT}")
    assert listener.heard == [f"'main' of {REPO} can change. To pin it, write {suite.source}"]
    hub.stop()
    assert load(f"{REPO}/main/test.jsonl@{COMMIT}") == suite
    with pytest.raises(BadInput, match="could not be reached"):
        load(f"{REPO}/main/test.jsonl@main")


def test_a_suite_points_at_the_hub_and_gets_the_examples_too(hub, load_among):
    hub.files |= {"s_test.csv": b"Q,1,2,3,4,B", "s_dev.csv": b"E,1,2,3,4,C"}
    suite = load_among({"mine.yaml": f"data: hf:{REPO}/s_test.csv@{COMMIT}"})
    assert (suite.name, suite.source) == ("mine", f"hf:{REPO}/s_test.csv@{COMMIT}")
    assert [test.input for test in suite.tests + suite.examples] == ["Q", "E"]
    assert hub.downloaded == ["s_dev.csv", "s_test.csv"]


def test_one_part_of_a_split_is_not_passed_off_as_the_whole(hub, listener):
    hub.files["test-00000-of-00002.jsonl"] = ROWS
    load(f"{REPO}/test-00000-of-00002.jsonl@{COMMIT}", progress=listener)
    assert listener.heard == ["test-00000-of-00002.jsonl is one of 2 parts. Only it was read."]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (REPO, "data files after the dataset: main/test.jsonl, huge.csv and s.yaml"),
        (f"{REPO}/main/test.jsonl@v9", "has no such revision"),
        (f"{REPO}/../test.jsonl", "does not name a file"),
        (f"{REPO}/huge.csv", "too large"),
        (f"{REPO}/s.yaml", "may not read the files of this machine"),
        ("acme/other/a.csv", "acme/other, and the hub offers no dataset"),
    ],
)
def test_a_bad_reference_is_refused_with_its_cause(hub, name, message):
    hub.files |= {"huge.csv": 10**9, "s.yaml": b"data: ~/private.csv"}
    with pytest.raises(BadInput, match=message):
        load(name)


def test_a_gated_dataset_says_how_to_get_in(hub):
    hub.gated = True
    with pytest.raises(BadInput, match="Accept its terms"):
        load(f"{REPO}/main/test.jsonl")
