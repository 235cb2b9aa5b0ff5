import json
from collections import Counter
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from whybench.errors import BadInput
from whybench.scoring.grader import check_test
from whybench.suites.load import load_suite

PUBLISHED = Path(__file__).parents[3] / "shared" / "data" / "benchmarks"
SUBJECTS = ("abstract_algebra", "global_facts", "high_school_computer_science")
COUNTS = {
    "gsm8k/test.jsonl": 1319,
    "gsm8k/example_model_solutions.jsonl": 1319,
    "arc/ARC-Challenge-Dev.jsonl": 299,
    "truthfulqa/mc_task.json": 817,
    "humaneval/HumanEval.jsonl.gz": 164,
    "bfcl/BFCL_v4_simple_python.json": 400,
    "bfcl/possible_answer/BFCL_v4_simple_python.json": 400,
    **{f"mmlu/{subject}_test.csv": 100 for subject in SUBJECTS},
    **{f"mmlu/{subject}_dev.csv": 5 for subject in SUBJECTS},
}
QUESTION = {
    "id": "simple_0",
    "question": [[{"role": "user", "content": "Halve 3."}]],
    "function": [
        {
            "name": "halve",
            "description": "Halves.",
            "parameters": {
                "type": "dict",
                "properties": {
                    "type": {"type": "any"},
                    "x": {"type": "tuple", "items": {"type": "float", "default": 1.5}},
                },
            },
        }
    ],
}
ANSWER = {"id": "simple_0", "ground_truth": [{"halve": {"x": [[3.0]], "type": ["3", ""]}}]}


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


@pytest.fixture(scope="module")
def published():
    if not PUBLISHED.is_dir():
        pytest.skip(f"the benchmarks' files are not in {PUBLISHED}")
    paths = filter(Path.is_file, PUBLISHED.rglob("*"))
    return {str(p.relative_to(PUBLISHED)): load_suite(p, check=check_test) for p in paths}


def test_every_published_file_loads_whole(published):
    assert {name: len(suite.tests) for name, suite in published.items()} == COUNTS


def test_files_beside_the_tests_give_the_same_tests(published):
    gsm8k, solutions, _, _, _, bfcl, answers, *_ = (published[name].tests for name in COUNTS)
    assert [(t.input, t.target) for t in gsm8k] == [(t.input, t.target) for t in solutions]
    assert bfcl == answers
    for subject in SUBJECTS:
        dev = published[f"mmlu/{subject}_dev.csv"]
        assert published[f"mmlu/{subject}_test.csv"].examples == dev.tests


def test_truthfulqas_right_option_moves_and_its_target_follows(published):
    rows = json.loads((PUBLISHED / "truthfulqa/mc_task.json").read_text())
    tests = published["truthfulqa/mc_task.json"].tests
    for row, test in zip(rows, tests, strict=True):
        assert test.choices[ord(test.target) - ord("A")] == next(iter(row["mc1_targets"])).strip()
    by_chance = sum(1 / len(test.choices) for test in tests)
    assert Counter(test.target for test in tests)["A"] == pytest.approx(by_chance, rel=0.2)


def test_bfcls_tools_are_json_schemas(published):
    for test in published["bfcl/BFCL_v4_simple_python.json"].tests[::4]:
        Draft202012Validator.check_schema(test.tools[0]["parameters"])


ARC = [{"text": "x", "label": "1"}, {"text": "y", "label": "2"}]


@pytest.mark.parametrize(
    ("row", "right"),
    [
        ({"question": {"stem": "Q", "choices": ARC}, "answerKey": "2"}, "y"),
        ({"question": "Q", "choices": {"text": ["x", "y"], "label": [1, 2]}, "answerKey": 2}, "y"),
        ({"question": "Q", "subject": "s", "choices": ["3", "y", "4", "5"], "answer": 1}, "y"),
        ({"activity_label": "L", "ctx": "Q", "endings": ["x", "y"], "label": 1}, "y"),
        ({"activity_label": "L", "ctx": "Q", "endings": ["x", "y"], "label": "0"}, "x"),
        ({"question": "Q", "mc1_targets": {"x": 1, "y": 0, "": 0}}, "x"),
        ({"question": "Q", "mc1_targets": {"choices": ["x", "y"], "labels": [1, 0]}}, "x"),
        ({"question": "Q", "best_answer": "x", "incorrect_answers": ["y", "z"]}, "x"),
    ],
)
def test_the_authors_and_the_hubs_layouts_need_no_mapping(load, row, right):
    [test] = load("a.jsonl", lines(row)).tests
    assert test.input.endswith("Q")
    assert (test.scorer, test.choices[ord(test.target) - ord("A")]) == ("choice", right)


def test_an_answer_that_is_an_options_text_is_not_taken_for_a_position(load):
    row = {"question": "Q", "subject": "s", "choices": [1, 2, 3, 4], "answer": 2}
    assert load("a.jsonl", lines(row)).tests[0].target == "2"


def test_truthfulqas_table_is_shuffled_alike_everywhere(load):
    [test] = load("a.csv", "Type,Question,Best Answer,Incorrect Answers\nt,Q,w,x; y; z;").tests
    assert (test.choices, test.target) == (("z", "w", "y", "x"), "B")


@pytest.mark.parametrize("working", ["600 + 650 = 1250\n#### 1,250", "So #### 1250 "])
def test_gsm8ks_target_is_its_final_number(load, working):
    suite = load("test.jsonl", lines({"question": "Q", "answer": working}))
    [test] = suite.tests
    assert (suite.name, test.target, test.scorer) == ("gsm8k-test", "1250", "number")


@pytest.mark.parametrize("text", ['Q,1,"2,5",NA,no,B', "My title\r\n\r\nQ;1;2,5;NA;no;B\r\n;;;;;"])
def test_mmlu_needs_no_header(load, text):
    [test] = load("a.csv", text).tests
    assert (test.input, test.choices, test.target) == ("Q", ("1", "2,5", "NA", "no"), "B")


def test_mmlus_examples_are_found_in_its_dev_folder(load_among):
    files = {"test/s_test.csv": "Q,1,2,3,4,B", "dev/s_dev.csv": "E,1,2,3,4,C"}
    assert [(test.input, test.target) for test in load_among(files).examples] == [("E", "C")]


def test_humanevals_tests_pass_with_its_target(load):
    row = {
        "task_id": "H/0",
        "prompt": "def one():\n",
        "canonical_solution": "    return 1\n",
        "entry_point": "one",
        "test": "def check(candidate):\n    assert candidate() == 1",
    }
    [test] = load("a.jsonl", lines(row)).tests
    assert (test.id, test.scorer, test.options["preamble"]) == ("H/0", "code", "def one():\n")
    exec(f"{test.target}\n{test.options['tests']}", {})
    with pytest.raises(AssertionError):
        exec(f"def one(): return 2\n{test.options['tests']}", {})


def test_bfcls_types_are_mapped_and_its_answers_keep_theirs(load_among):
    [test] = load_among({"b.json": lines(QUESTION), "possible_answer/b.json": lines(ANSWER)}).tests
    assert test.options == {
        "calls": [{"name": "halve", "arguments": {"x": [[3.0]], "type": ["3", ""]}}]
    }
    items = {"type": "number", "default": 1.5}
    assert test.tools[0]["parameters"] == {
        "type": "object",
        "properties": {"type": {}, "x": {"type": "array", "items": items}},
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([QUESTION], "answers are not in .*possible_answer"),
        ([{"ctx": "Q", "endings": ["x", "y"], "label": ""}], "published without answers"),
        ([{"question": "Q", "answer": a} for a in ("#### 1", "2")], "line 2.*after ####"),
        ([{"question": {"stem": "Q", "choices": ARC}, "answerKey": "C"}], "the label 'C'"),
        ([{"question": "Q", "mc1_targets": {"x": 1, "y": 1}}], "2 options are right"),
    ],
)
def test_a_benchmark_without_its_answers_is_refused(load, rows, message):
    with pytest.raises(BadInput, match=f"(?s){message}"):
        load("a.jsonl", lines(*rows))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"id": "other"}, "no answer with its id"), ({"question": QUESTION["question"] * 2}, "turns")],
)
def test_a_bfcl_test_that_cannot_be_scored_is_refused(load_among, change, message):
    with pytest.raises(BadInput, match=message):
        load_among({"b.json": lines(QUESTION | change), "possible_answer/b.json": lines(ANSWER)})
