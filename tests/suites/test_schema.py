import pytest

from whybench.errors import BadInput
from whybench.records.suite import Check, Haystack, Task
from whybench.suites.contents import first_tests
from whybench.suites.load import load_suite
from whybench.workflows.suites import open_suite


@pytest.fixture
def read(tmp_path):
    """Loads a suite without asking the scorers about it."""

    def read(content, name="a.yaml"):
        (tmp_path / name).write_text(content)
        return load_suite(tmp_path / name, check=lambda _: None)

    return read


def test_bare_options_get_their_types_and_quoted_ones_stay_text(read):
    options = "{n: 2, x: 0.5, on: true, q: '2', id: 007, word: no, s: {type: [null], const: null}}"
    [test] = read(f"- {{input: a, scorer: json, options: {options}}}").tests
    assert test.target == ""
    assert test.options == {
        "n": 2,
        "x": 0.5,
        "on": True,
        "q": "2",
        "id": "007",
        "word": "no",
        "s": {"type": ["null"], "const": None},
    }


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"input": "a", "target": "b", "options": {"n": 2, "q": "2", "on": [true]}}'),
        ("a.csv", 'input,target,options\na,b,"{""n"": 2, ""q"": ""2"", ""on"": [true]}"'),
    ],
)
def test_json_keeps_its_types_in_a_file_or_a_cell(read, name, content):
    assert read(content, name).tests[0].options == {"n": 2, "q": "2", "on": [True]}


@pytest.mark.parametrize("options", ["[x, y]", "{A: x, B: y}"])
def test_listed_or_lettered_options_are_choices(read, options):
    [test] = read(f"- {{input: a, target: A, options: {options}}}").tests
    assert (test.choices, test.options) == (("x", "y"), {})


def test_a_suites_options_are_for_its_scorer_alone(read):
    judged, counted, both = read("""
scorer: judge
options: {rubric: Be fair, scale: 20}
tests:
- {input: a, options: {scale: 5}}
- {input: b, target: 1, scorer: number}
- {input: c, checks: [{scorer: judge}, {scorer: contains, target: 1.10, weight: 2}]}
""").tests
    assert (judged.options, counted.options) == ({"rubric": "Be fair", "scale": 5}, {})
    assert (both.scorer, both.options) == ("checks", {})
    assert both.checks == (
        Check(scorer="judge", options={"rubric": "Be fair", "scale": 20}),
        Check(scorer="contains", target="1.10", weight=2),
    )


def test_generated_tests_need_no_input_or_target(read):
    long, agentic = read(
        "- haystack: {kind: needle, seed: 3, share: 0.5, depth: 0}\n- task: {world: shop, size: 4}"
    ).tests
    assert long.haystack == Haystack(kind="needle", seed=3, share=0.5, depth=0)
    assert (agentic.task, agentic.scorer) == (Task(world="shop", size=4), "task")


def test_a_test_may_measure_something_in_place_of_a_score(load):
    tests = """
    - {input: a}
    - {haystack: {kind: needle, tokens: 512}}
    - {input: a, target: b, measure: likelihood}"""
    short, long, weighed = load("a.yaml", f"measure: speed\ntests: {tests}").tests
    assert [test.measure for test in (short, long, weighed)] == ["speed", "speed", "likelihood"]
    assert long.haystack == Haystack(kind="needle", seed=0, tokens=512)


def test_a_data_file_may_have_a_measure_of_its_own(read):
    assert read("input,target,measure\na,b,kg", "a.csv").tests[0].measure is None


@pytest.mark.parametrize("tool", ["{name: f}", "{type: function, function: {name: f}}"])
def test_a_tool_needs_only_a_name(read, tool):
    [test] = read(f"- {{input: a, scorer: tool_call, tools: [{tool}]}}").tests
    assert test.tools == (
        {"name": "f", "description": "", "parameters": {"type": "object", "properties": {}}},
    )


def test_examples_are_part_of_what_the_model_sees_and_outlast_a_limit(read):
    text = "examples: [{input: a, target: b}]\ntests: [{input: c, target: d}]"
    suite = read(text)
    assert [example.target for example in first_tests(suite, 1).examples] == ["b"]
    assert read(text.replace("target: b", "target: x")).prompts_sha256 != suite.prompts_sha256


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("checks: [{scorer: exact, weight: 0}]", "'weight' cannot be '0'"),
        ("checks: [{scorer: exact, wieght: 2}]", "Did you mean 'weight'"),
        ("checks: [{target: b}]", "'scorer' is missing in 'checks'"),
        ("checks: [{scorer: exact}], scorer: number", "both 'checks' and a scorer"),
        ("checks: {scorer: exact}", "expected a list"),
        ("tools: [{name: f}, {name: f}]", "same name"),
        ("haystack: {kind: needle, share: 0}", "'share' cannot be '0'"),
        ("haystack: {kind: needle, share: 50}", "'share' cannot be '50'"),
        ("haystack: {kind: needle, depth: -0.1}", "'depth' cannot be '-0.1'"),
        ("haystack: {kind: needle, depth: 1.5}", "'depth' cannot be '1.5'"),
        ("haystack: {kind: needle, share: 1, tokens: 9}", "both 'share' and 'tokens'"),
        ("measure: sped", "no measure 'sped'"),
        ("measure: speed, scorer: number", "measures speed in place of a score"),
        ("task: {world: shop, max_steps: 0}", "'max_steps' cannot be '0'"),
        ("options: '{\"a\": '", "in 'options', line 1: broken JSON"),
    ],
)
def test_a_bad_structure_is_named_with_its_line(read, keys, message):
    with pytest.raises(BadInput, match=rf"(?s)line 1, test '1'.*{message}"):
        read(f"- {{input: a, target: b, {keys}}}")


@pytest.mark.parametrize("test", ["haystack: {kind: nope, share: 0.5}", "task: {world: nope}"])
def test_an_unknown_generator_is_refused_when_the_suite_is_opened(lab, listener, test):
    lab.write("a.yaml", f"tests:\n- {test}")
    with pytest.raises(BadInput, match=r"line 2, .*'nope'"):
        open_suite("a.yaml", None, listener)


def test_only_a_target_whose_likelihood_is_measured_keeps_its_leading_space(read):
    tests = '- {input: a, target: " b ", measure: likelihood}\n- {input: a, target: " b "}'
    assert [test.target for test in read(tests).tests] == [" b", "b"]
