import gzip

import pytest

from whybench.errors import BadInput

ROWS = '{"input": "Version?", "target": 1.10}\n{"input": "Sure?", "target": "no"}\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", "tests:\n- {input: 'Version?', target: 1.10}\n- {input: 'Sure?', target: no}"),
        ("a.YML", "- {question: 'Version?', answer: 1.10}\n- {Prompt: 'Sure?', Expected: no}"),
        ("a.jsonl", ROWS),
        ("a.json", ROWS),
        ("a.txt", ROWS.replace("}", ', "source": "mine", "points": null}')),
        ("a.json", "[" + ROWS.replace("\n", ",", 1) + "]"),
        pytest.param("a.jsonl.gz", gzip.compress(ROWS.encode()), id="gzip"),
        ("a.csv", "input,target\nVersion?,1.10\nSure?,no"),
    ],
)
def test_every_format_gives_the_same_tests(load, name, content):
    suite = load(name, content)
    assert suite.name == "a"
    assert [(test.id, test.input, test.target, test.scorer) for test in suite.tests] == [
        ("1", "Version?", "1.10", "exact"),
        ("2", "Sure?", "no", "exact"),
    ]


def test_a_test_overrides_the_suite_and_the_suite_the_caller(load):
    tests = 'tests:\n- {input: a, target: 1}\n- {input: b, target: 2, scorer: regex, stop: "\\n"}'
    suite = load("a.yaml", f"version: 1.10\nscorer: number\nmax_tokens: 9\n{tests}", scorer="exact")
    assert suite.version == "1.10"
    assert [(test.scorer, test.max_tokens, test.stop) for test in suite.tests] == [
        ("number", 9, ()),
        ("regex", 9, ("\n",)),
    ]
    assert load("a.yaml", tests, scorer="contains").tests[0].scorer == "contains"


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("{input: a, taget: b}", "test '2': unknown key 'taget'.\nDid you mean 'target'"),
        ("{input: Sum 1, 2, target: b}", "comma in quotes"),
        ("{id: first, input: a, target: b}", "the test on line 2 has the same id"),
        ("{input: a}", "no target"),
        ("{input: ' ', target: b}", "no input"),
        ("{input: a, target: [[b], c]}", "it is a list"),
        ("{input: a, question: b, target: c}", "both 'input' and 'question'"),
        ("{input: a, target: b, points: 0}", "'points' cannot be '0'"),
        ("{input: a, target: b, points: nan}", "'points' cannot be 'nan'"),
        ("{input: a, target: b, max_tokens: 1.5}", "not a whole number"),
        ("{input: a, target: b, stop: ['']}", "empty stop"),
        ("{input: a, target: A, choices: [b]}", "2 to 26 options"),
        ("{id: x, input: a, target: b, scorer: numbr}", "test 'x': .*\nDid you mean 'number'"),
        ("just text", "entry 2 is no test"),
    ],
)
def test_a_bad_test_is_named_with_its_line(load, test, message):
    with pytest.raises(BadInput, match=rf"(?s)a\.yaml, line 3\b.*{message}"):
        load("a.yaml", f"tests:\n- {{id: first, input: a, target: b}}\n- {test}")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", "", "no list of tests"),
        ("a.yaml", "tests: []", "no list of tests"),
        ("a.jsonl", "\n", "no list of tests"),
        ("a.csv", "input,target\n", "no list of tests"),
        ("a.yaml", "name: a\ntest: []", "line 2: unknown key 'test'"),
        ("a.json", '[\n{"input": "a", "target": "b"},\n{"input": "a"}]', "a.json, test '2'"),
        ("a.jsonl", '{"input": "a", "target": "b", "scorrer": "c"}', "Did you mean 'scorer'"),
        ("a.jsonl", '{"input": "a", "target": "b", "context": "c"}', "unknown key 'context'"),
        ("a.jsonl", '{"input": "\\ud83d", "target": "b"}', "half of a Unicode character"),
        ("a.jsonl", '{"input": "a", "target": "b", "points": Infinity}', "cannot be 'Infinity'"),
        ("a.md", "# Tests", "what format"),
    ],
)
def test_a_bad_file_is_refused(load, name, content, message):
    with pytest.raises(BadInput, match=message):
        load(name, content)


def test_a_misspelt_scorer_is_named_although_there_is_no_target(load):
    with pytest.raises(BadInput, match="Did you mean 'json'"):
        load("a.yaml", "- {input: a, scorer: json.}")


def test_an_example_needs_a_target(load):
    with pytest.raises(BadInput, match="an example needs"):
        load("a.yaml", "examples: [{input: a, scorer: json}]\ntests: [{input: a, target: b}]")


def test_columns_that_are_not_read_are_announced(load, listener):
    load("a.csv", "input,target,task,x\na,b,sums,c", progress=listener)
    assert listener.heard == ["Not read from a.csv: 'task' and 'x'."]


def test_a_zero_byte_is_found_by_its_line(load):
    with pytest.raises(BadInput, match="line 2 holds binary data"):
        load("a.csv", "input,target\na\0,b")


def test_points_may_be_written_in_any_scripts_digits(load):
    assert load("a.csv", "input,target,points\na,b,\uff12\uff0e\uff15").tests[0].points == 2.5


def test_a_mapping_is_a_target_only_where_json_is_scored(load):
    entry = "tests: [{input: Add., target: {n: 3, unit: '7'}, scorer: %s}]"
    assert load("a.yaml", entry % "json").tests[0].target == '{"n": 3, "unit": "7"}'
    with pytest.raises(BadInput, match="it is a mapping"):
        load("a.yaml", entry % "exact")
