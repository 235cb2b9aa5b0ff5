"""Conversations, files, folders and tags, and the warnings about them."""

import json
from pathlib import Path

import pytest

from whybench.chat.prompts import by_likelihood, continuations_for, messages_for
from whybench.errors import BadInput
from whybench.records.settings import Protocol
from whybench.scoring.grader import check_test
from whybench.suites.contents import changes, with_tags
from whybench.suites.load import load_suite
from whybench.workflows import suites as workflow

LAB = Path(__file__).with_name("lab")


def said(*turns):
    return [dict(zip(("role", "content"), turn.split(": "), strict=True)) for turn in turns]


def asked(suite, **protocol):
    messages = messages_for(suite, suite.tests[0], Protocol(**protocol))
    return [f"{message.role}: {message.content}" for message in messages]


def hashes(suite):
    return suite.prompts_sha256, suite.scoring_sha256


@pytest.mark.parametrize(
    ("row", "messages", "targets"),
    [
        ({"messages": said("user: Q", "assistant: A")}, ["user: Q"], ("A",)),
        (
            {"input": said("system: S", "user: Q"), "ideal": ["A", "B"]},
            ["system: S", "user: Q"],
            ("A", "B"),
        ),
        ({"input": said("system: Q"), "ideal": "A"}, ["user: Q"], ("A",)),
        (
            {
                "input": [
                    {"role": "user", "content": [{"type": "text", "text": "Q"}], "source": "input"}
                ],
                "target": ["A"],
            },
            ["user: Q"],
            ("A",),
        ),
        (
            {
                "input": [
                    {"role": "system", "name": "example_user", "content": "E"},
                    *said("assistant: F", "user: Q"),
                ],
                "ideal": "A",
            },
            ["user: E", "assistant: F", "user: Q"],
            ("A",),
        ),
        (
            {"system_prompt": "S", "question": "Q", "answer": [1.10, "B"]},
            ["system: S", "user: Q"],
            ("1.1", "B"),
        ),
    ],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_chat_messages_load_as_other_tools_write_them(load, name, row, messages, targets):
    suite = load(name, json.dumps(row))
    assert (asked(suite), suite.tests[0].targets) == (messages, targets)


def test_a_table_may_give_each_row_its_input_in_another_way(load_among, listener):
    chat = json.dumps(said("user: R")).replace('"', '""')
    files = {"a.csv": f'input_file,messages,ideal\np.md,,A\n,"{chat}",B', "p.md": "Q\r\n"}
    suite = load_among(files, progress=listener)
    assert ([test.input for test in suite.tests], listener.heard) == (["Q", "R"], [])


def test_a_table_has_the_new_keys_too(load):
    (test,) = load("a.csv", "system,input,targets,tags,notes\nS,Q,A|B,x; y,N\n").tests
    assert (test.system, test.targets, test.tags, test.notes) == ("S", ("A", "B"), ("x", "y"), "N")


@pytest.mark.parametrize(
    ("test", "problem"),
    [
        ("{input: [{role: usr, content: Q}], target: A}", "Did you mean 'user'"),
        ("{input: [{role: assistant, content: A}]}", "asks nothing"),
        ("{input: [{role: user, content: Q}, {role: assistant, content: B}], target: A}", "both"),
        ("{input: [{role: user, content: [{type: image}]}], target: A}", "not text, but image"),
        ("{input: [{role: tool, content: T}], target: A}", "a tool's call or result"),
        ("{input: Q, input_file: a.yaml, target: A}", "both 'input_file' and 'input'"),
        ("{input_file: absent.md, target: A}", "there is no file"),
        ("{input: Q, turns: [More]}", "none of its turns is scored"),
        ("{input: Q, turns: [{input: R, scorer: number, target: x}]}", "turn 2: .*not a number"),
        ("{input: Q, turns: [{target: A}]}", "in 'turns', it has no input"),
        ("{input: Q, target: [1, x], scorer: number}", "'x' is not a number"),
        ("{input: Q, target: []}", "is empty"),
        ("{input: Q, target: 1, scorer: number, options: {tolerance: -1}}", "options.tolerance"),
        (
            "{input: Q, turns: [{input: R, target: B}], variants: [{input: V, target: C}]}",
            "later turns",
        ),
    ],
)
def test_what_cannot_be_asked_or_scored_is_refused(load, test, problem):
    with pytest.raises(BadInput, match=f"(?s)line 1, test '1': .*{problem}"):
        load("a.yaml", f"- {test}")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.yaml", "prompts: ['{{q}}']\nproviders: [echo]\ntests: [{vars: {q: Q}}]"),
        ("p.csv", "question,__expected\nQ,icontains: a\n"),
    ],
)
def test_promptfoo_is_named(load, name, content):
    with pytest.raises(BadInput, match="promptfoo's format"):
        load(name, content)


def test_columns_that_were_passed_over_still_change_no_hash(load, load_among):
    plain = load("a.jsonl", '{"input": "Q", "target": "A"}')
    own = {"ideal": "B", "messages": 3, "turns": 2, "input_file": "x", "tags": {"a": 1}, "note": ""}
    assert hashes(load("a.jsonl", json.dumps({"input": "Q", "target": "A", **own}))) == hashes(
        plain
    )
    files = {"a.yaml": "data: a.csv\nfields: {input: q}", "a.csv": "q,target,system\nQ,A,linux"}
    assert hashes(load_among(files)) == hashes(plain)


@pytest.mark.parametrize(
    ("old", "new", "moved"),
    [
        ("ferry line", "bus line", (True, False)),
        ("Noted.", "Fine.", (True, False)),
        ("Thank you.", "Thanks.", (True, False)),
        ("shop is closed", "shop is open", (True, False)),
        ("1.33", "1.34", (False, True)),
        ("Bjørgvin", "Oslo", (False, True)),
        ("deck + 1", "deck", (False, True)),
        ("sums", "maths", (False, False)),
        ("two turns before", "earlier", (False, False)),
        ("decks.py", "other.py", (False, False)),
    ],
)
def test_each_change_moves_the_hash_that_it_should(tmp_path, old, new, moved):
    for path in filter(Path.is_file, LAB.rglob("*.*[!c]")):
        copy = tmp_path / str(path.relative_to(LAB)).replace(old, new)
        copy.parent.mkdir(exist_ok=True)
        copy.write_text(path.read_text().replace(old, new))
    before, after = (load_suite(folder, check=check_test) for folder in (LAB, tmp_path))
    assert tuple(a != b for a, b in zip(hashes(before), hashes(after), strict=True)) == moved
    assert bool(changes(before, after)) == any(moved)


def test_the_system_prompt_leads_the_examples_and_a_likelihood(load):
    test = {
        "input": said("user: P", "assistant: O", "user: Q"),
        "choices": ["x", "y"],
        "target": "A",
    }
    example = {"input": "E", "choices": ["v", "w"], "target": "B"}
    suite = load("a.json", json.dumps({"system": "S", "tests": [test], "examples": [example]}))
    roles = [message.partition(":")[0] for message in asked(suite, few_shot=1)]
    assert roles == ["system", "user", "assistant", "user", "assistant", "user"]
    text, _ = continuations_for(suite, suite.tests[0], Protocol(few_shot=1))
    assert text == "S\n\nQuestion: E\nAnswer: w\n\nQuestion: P\nAnswer: O\n\nQuestion: Q\nAnswer:"


def test_turns_are_generated_under_any_protocol(load):
    turns = "[{input: 'Sure?', target: A}]"
    (test,) = load("a.yaml", f"- {{input: Q, choices: [x, y], target: A, turns: {turns}}}").tests
    assert (test.scorers, by_likelihood(test, Protocol(scoring="likelihood"))) == (
        {"choice"},
        False,
    )


def test_a_folder_joins_its_files_but_not_those_that_they_name(load_among, tmp_path):
    files = {
        "b.yaml": "private: true\ndata: a.csv\nfields: {input: q}",
        "a.csv": "q,target\nQ,A\nR,B",
        "c/one.yml": "{input_file: ../p.json, target: A}",
        "p.json": "{not a suite",
        "_draft.yaml": "broken: [",
    }
    load_among(files)
    suite = load_suite(tmp_path, check=check_test)
    assert ([test.id for test in suite.tests], suite.private) == (["b-1", "b-2", "c-one"], True)
    (tmp_path / "d.yaml").write_text("{id: b-1, input: Q, target: A}")
    with pytest.raises(BadInput, match=r"b\.yaml and .*d\.yaml have a test 'b-1'"):
        load_suite(tmp_path, check=check_test)


def test_tags_pick_tests():
    suite = load_suite(LAB, check=check_test)
    assert [len(with_tags([suite], [tag])[0].tests) for tag in ("sums", "desk")] == [1, 5]
    with pytest.raises(BadInput, match="Did you mean 'sums'"):
        with_tags([suite], ["sum"])


@pytest.mark.parametrize(
    ("tests", "warning"),
    [
        (
            "{input: Q, target: 1, scorer: number, options: {tolerence: 1}}",
            "Did you mean 'tolerance'",
        ),
        (
            "{input: Q, target: yes, options: {negate: true}}",
            "'negate' is for 'contains' and 'regex'",
        ),
        (
            "{input: Q, choices: [x, y], target: x}, {input: R, choices: [x, y], target: A}",
            "Every target is A",
        ),
        ('{input: Q, target: \'["New York", "NYC"]\'}', "'targets'"),
        ("{input: Q, target: 144}", "Use 'number'"),
        (r"{input: Q, target: '\frac{1}{6}'}", "Use 'math'"),
        ("{input: Q, target: A, scorer: contains}", "finds in most replies"),
        ("{input: Q, target: one two, scorer: constraints, options: {words: 1}}", "has 2 words"),
        (
            "{input: Q, target: x, scorer: python, options: {source: 'check = lambda *_: False'}}",
            "its own 'python' check",
        ),
        (
            "{input: Q, target: 'a = 1', scorer: code, options: {tests: assert a == 2}}",
            "assert a == 2",
        ),
    ],
)
def test_checking_warns_of_what_would_spoil_a_score(tmp_path, check, tests, warning):
    (tmp_path / "a.yaml").write_text(f"[{tests}]")
    (heard,) = check(tmp_path / "a.yaml")
    assert warning in heard


def test_a_sound_suite_draws_no_warning(check):
    assert check(LAB) == []


@pytest.fixture
def check(listener, monkeypatch):
    """These checkers are our own, so they need no walls."""
    sandbox = workflow.open_sandbox(type(listener)(), unconfined=True)
    monkeypatch.setattr(workflow, "open_sandbox", lambda *_, **__: sandbox)

    def check(path):
        workflow.check_suite(str(path), None, listener)
        return listener.heard

    return check
