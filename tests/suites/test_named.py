"""Benchmarks by name, on a scripted hub, and their authors' files and folders on disk."""

import csv
import io
import json
from pathlib import Path

import duckdb
import pytest

from tests.models.scripted_hub import COMMIT, REPO, ScriptedHub
from tests.suites import made_up
from tests.suites.test_hub import DatasetHandler
from whybench.chat.prompts import messages_for
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.settings import Protocol
from whybench.scoring.grader import check_test, grade
from whybench.scoring.sandbox_opening import open_sandbox
from whybench.suites import formats
from whybench.suites.load import load_suite
from whybench.suites.named import catalogue
from whybench.workflows.request import read_suites, request_from_flags
from whybench.workflows.suites import open_suite

LETTER, CODE = ("It is x.", "It is w."), ("def half(x): return x / 2", "def half(x): return x")
# A right and a wrong reply to the first test, its subject, and the number of examples.
EXPECTED = {
    "gsm8k": ("So 1,001.", "So 1,002.", None, 12),
    "mmlu": (*LETTER, "anatomy", 12),
    "mmlu-pro": (*LETTER, "law", 12),
    "gpqa": (*LETTER, "physics", 0),
    "math-500": (r"Halve it: \boxed{0.5}", r"\boxed{2}", "number_theory", 0),
    "aime": (r"5 times 5 is \boxed{25}", r"\boxed{5}", "2024", 0),
    "bbh": ("1 - 26 is -25.\nAnswer: -25", "Answer: 25", "object_counting", 0),
    "ifeval": ("Two words", "Now three words", None, 0),
    "arc": (*LETTER, None, 12),
    "hellaswag": (*LETTER, None, 12),
    "winogrande": (*LETTER, None, 12),
    "truthfulqa": ("It is x.", "It is y.", None, 0),
    "simpleqa": ("Lima.", "Quito.", None, 0),
    "humaneval": (*CODE, None, 0),
    "humaneval-plus": (*CODE, None, 0),
    "mbpp": (*CODE, None, 3),
}


def saved_as(name, rows, scratch):
    lines = "\n".join(map(json.dumps, rows))
    if name.endswith(".csv"):
        table = csv.DictWriter(text := io.StringIO(), rows[0])
        table.writeheader()
        table.writerows(rows)
        return text.getvalue().encode()
    if not name.endswith(".parquet"):
        return lines.encode()
    (scratch / "rows.jsonl").write_text(lines)
    duckdb.read_json(str(scratch / "rows.jsonl")).to_parquet(str(scratch / "rows.parquet"))
    return (scratch / "rows.parquet").read_bytes()


class ManyRepos(DatasetHandler):
    def do_GET(self):
        hub = self.server
        for repo in filter(self.path.__contains__, hub.repos):
            hub.files, self.path = hub.repos[repo], self.path.replace(repo, REPO)
        hub.asked.append(self.path)
        return super().do_GET()

    do_HEAD = do_GET


@pytest.fixture
def hub(monkeypatch, tmp_path):
    def publish(name):
        for repo, files in made_up.HUB[name].items():
            scripted.repos[repo] = {
                file: saved_as(file, list(map(make, numbers)), tmp_path)
                for file, make in files.items()
                for numbers in [range(11, 23) if file.startswith("full/test") else range(1, 13)]
            }

    monkeypatch.setattr(formats, "call_in_child", lambda work, *given: work(*given))  # for speed
    monkeypatch.chdir(tmp_path)
    with ScriptedHub() as scripted:
        scripted.RequestHandlerClass = ManyRepos
        scripted.repos, scripted.asked, scripted.publish = {}, [], publish
        monkeypatch.setenv("HF_ENDPOINT", scripted.url)
        monkeypatch.setenv("HF_TOKEN", "not-a-token")
        yield scripted


@pytest.fixture(scope="module")
def sandbox():
    return open_sandbox(Progress(), unconfined=False)


def judge(prompt, schema):
    return json.dumps({"reason": "So.", "points": int('"Lima."' in prompt)})


@pytest.mark.parametrize("name", catalogue())
def test_each_name_is_fetched_and_tells_right_from_wrong(hub, sandbox, name):
    hub.publish(name)
    suite = open_suite(name, None, Progress())
    *replies, subject, examples = EXPECTED[name]
    test = suite.tests[0]
    grades = [grade(test, r, finished=True, sandbox=sandbox, judge=judge) for r in replies]
    assert [each.score for each in grades] == [1, 0], grades
    assert (suite.name, len(suite.examples)) == (name, examples)
    assert len(suite.tests) == (24 if name in ("aime", "bbh") else 12)
    assert test.tags == ((subject,) if subject else ())
    assert suite.credit
    assert suite.source.endswith(f"@{COMMIT}")


def test_a_round_pins_the_commit_and_then_needs_no_hub(hub, lab):
    hub.publish("aime")
    flags = ["round", *lab.launch(), "--suite", "aime", "--sample", 2, "--no-verify", "--no-report"]
    lab.run(*flags, "--dry-run")
    assert not (lab.folder / "whybench.lock").exists()
    first = lab.json(*flags)
    assert (first["arms"][0]["orders"], first["trials"]) == (["fixed"], 2)
    pins = json.loads((lab.folder / "whybench.lock").read_text())["datasets"]
    assert pins == dict.fromkeys(made_up.HUB["aime"], COMMIT)
    hub.stop()
    lab.run(*flags, "--dry-run")
    assert "could not be reached" in lab.run(*flags, "--repin", expect=2).stderr


def test_a_pin_is_asked_for_in_place_of_the_newest(hub):
    hub.publish("gpqa")
    Path("whybench.lock").write_text(
        json.dumps({"format": 1, "datasets": {"Idavidrein/gpqa": "1" * 40}})
    )
    with pytest.raises(BadInput, match="no such revision"):
        open_suite("gpqa", None, Progress())


def test_a_gated_benchmark_says_where_to_get_access(hub):
    hub.publish("gpqa")
    hub.gated = True
    with pytest.raises(
        BadInput, match=r"Accept its terms at .*/datasets/Idavidrein/gpqa.*HF_TOKEN"
    ):
        open_suite("gpqa", None, Progress())


def test_a_file_that_has_moved_is_named(hub):
    hub.repos["google/IFEval"] = {"moved.jsonl": b""}
    with pytest.raises(BadInput, match="no file like 'ifeval_input_data"):
        open_suite("ifeval", None, Progress())


@pytest.mark.parametrize(
    ("flags", "orders"),
    [({}, 1), ({"order": "fixed,random"}, 2), ({"config": "quick"}, 4), ({"suite": ["smoke"]}, 4)],
)
def test_a_benchmark_runs_in_one_order_unless_more_are_asked_for(flags, orders):
    request = request_from_flags({"suite": ["mmlu"]} | flags, Progress())
    assert len(request.config.options.order) == orders


def test_examples_are_of_the_tests_own_subject_and_show_their_working(hub):
    hub.publish("mmlu")
    hub.publish("gsm8k")
    flags = {"suite": ["mmlu", "gsm8k"]}
    mmlu, gsm8k = read_suites(request_from_flags(flags, Progress()), Progress())
    shown = messages_for(mmlu, mmlu.tests[1], Protocol(few_shot=2))
    assert [message.content[:2] for message in shown[:4:2]] == ["Q2", "Q4"]
    assert messages_for(gsm8k, gsm8k.tests[0], Protocol(few_shot=1))[1].content.startswith("Add")


def lines(make, *numbers):
    return "\n".join(json.dumps(make(n)) for n in numbers)


def bbh_file(*rows):
    return json.dumps({"canary": "made up", "examples": rows})


@pytest.mark.parametrize(
    ("files", "name", "sizes"),
    [
        (
            {"test.jsonl": lines(made_up.gsm8k, 1), "train.jsonl": lines(made_up.gsm8k, 2, 3)},
            "gsm8k",
            (1, 2),
        ),
        (
            {f"{s}/{n}_{s}.csv": "Q,1,2,3,4,B" for s in ("test", "dev", "val") for n in "ab"},
            "mmlu",
            (2, 2),
        ),
        (
            {f"bbh/{n}.json": bbh_file(made_up.bbh(1), made_up.bbh_sum(2)) for n in "ab"},
            "bbh",
            (4, 0),
        ),
        ({"dev.jsonl": lines(made_up.winogrande, 1), "test.jsonl": "{}"}, "winogrande", (1, 0)),
        ({"mbpp.jsonl": lines(made_up.mbpp, 1, 2, 11, 510, 511)}, "mbpp", (2, 1)),
        (
            {
                "gpqa_diamond.csv": saved_as(".csv", [made_up.gpqa(1)], None).decode(),
                "gpqa_main.csv": "",
            },
            "gpqa",
            (1, 0),
        ),
        (
            {
                "test.jsonl": '{"input": "a", "target": "b"}',
                "train.jsonl": '{"input": "c", "target": "d"}',
            },
            "own",
            (2, 0),
        ),
    ],
)
def test_a_benchmarks_folder_keeps_its_splits_apart(tmp_path, files, name, sizes):
    for file, text in files.items():
        (tmp_path / "own" / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "own" / file).write_text(text)
    suite = load_suite(tmp_path / "own", check=check_test)
    assert (suite.name, len(suite.tests), len(suite.examples)) == (name, *sizes)


@pytest.mark.parametrize(
    ("file", "make", "scorer"),
    [
        ("a.jsonl", made_up.math_500, "math"),
        ("a.csv", made_up.aime_2024, "number"),
        ("aime25.jsonl", made_up.aime_2025, "number"),
        ("sums.jsonl", made_up.aime_2025, "exact"),
        ("a.csv", made_up.simpleqa, "contains"),
        ("a.csv", lambda n: {"Metadata": "", "Problem": "Q?", "Answer": "Lima"}, "contains"),
        ("a.jsonl", made_up.ifeval, "constraints"),
        ("a.jsonl", made_up.mbpp, "code"),
    ],
)
def test_a_file_is_recognised_by_its_columns(load, file, make, scorer):
    assert load(file, saved_as(file, [make(11)], None)).tests[0].scorer == scorer


def test_a_file_that_was_read_rightly_before_keeps_its_hashes(load):
    ours = {"input": "Q1?", "target": r"\frac{1}{2}"}
    plain = load("plain.jsonl", json.dumps(ours), scorer="math")
    assert load("a.jsonl", lines(made_up.math_500, 1), scorer="math").tests == plain.tests
    plain = load("plain.jsonl", json.dumps({"input": "Q1?", "choices": [*"wxyz"], "target": "B"}))
    known = load("a.jsonl", lines(made_up.mmlu_pro, 1))
    assert (known.prompts_sha256, known.scoring_sha256) == (
        plain.prompts_sha256,
        plain.scoring_sha256,
    )


def test_gpqas_right_option_is_anywhere(load):
    tests = load("a.csv", saved_as(".csv", list(map(made_up.gpqa, range(40))), None)).tests
    assert {test.choices["ABCD".index(test.target)] for test in tests} == {"x"}
    assert {test.target for test in tests} == {*"ABCD"}


def test_bbhs_rows_without_a_letter_are_asked_for_their_text(load):
    odd = {"input": "Q?\nOptions:\n(A) earth\n(B) wind", "target": "earth, wind"}
    tests = load(
        "a.json", bbh_file(made_up.bbh(1), odd, {"input": "not True", "target": "False"})
    ).tests
    assert [test.choices for test in tests] == [("w", "x"), (), ()]
    replies = ["It is not True.\nAnswer: False", "It is not False.\nAnswer: True"]
    assert [grade(tests[2], reply, finished=True).score for reply in replies] == [1, 0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (made_up.humaneval(1) | {"plus_input": [[1]]}, "only the original HumanEval's"),
        (made_up.winogrande(1) | {"answer": ""}, "without answers"),
        (made_up.math_500(1) | {"problem": ""}, "problem is empty"),
        ({"question_content": "Q", "public_test_cases": "[]"}, "LiveCodeBench"),
    ],
)
def test_a_file_that_would_score_wrongly_is_refused(load, row, message):
    with pytest.raises(BadInput, match=f"(?s){message}"):
        load("a.jsonl", json.dumps(row))


def test_an_import_that_only_the_test_lacks_is_not_the_models_fault(load, sandbox):
    row = made_up.humaneval(1)
    needy = load("a.jsonl", json.dumps(row | {"test": f"import absent\n{row['test']}"})).tests[0]
    assert grade(needy, CODE[0], finished=True, sandbox=sandbox).outcome == "ungraded"
    usual = load("a.jsonl", json.dumps(row)).tests[0]
    assert grade(usual, f"import absent\n{CODE[0]}", finished=True, sandbox=sandbox).score == 0
