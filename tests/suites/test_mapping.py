import pytest

from whybench.errors import BadInput

ROWS = "Reviews\nuid,Text,stars,w,x,context,task\nr1,Hi {stars},007,no,NA,Shop,tone\n"


def suite(load_among, heading, rows=ROWS, name="rows.csv", **options):
    files = {"in/s.yaml": f"data: {name}\n{heading}", f"in/{name}": rows}
    return load_among(files, **options)


def test_fields_name_the_columns_and_the_rest_are_announced(load_among, listener):
    loaded = suite(load_among, "fields: {id: uid, input: text, target: stars}", progress=listener)
    [test] = loaded.tests
    assert (loaded.name, test.id, test.input, test.target) == ("s", "r1", "Hi {stars}", "007")
    assert listener.heard == ["Not read from rows.csv: 'w', 'x', 'context' and 'task'."]


def test_a_template_is_filled_once_and_other_braces_stay(load_among):
    template = r'{context}: {Text} {"a": {"b": 1}} \boxed{} {{n}} {w!r} {% x %}'
    [test] = suite(load_among, f"fields: {{target: stars}}\ntemplate: '{template}'").tests
    assert test.input == r'Shop: Hi {stars} {"a": {"b": 1}} \boxed{} {n} {w!r} {% x %}'


def test_paths_reach_into_rows_and_a_position_becomes_a_letter(load_among):
    row = '{"q": {"parts": ["Which?"]}, "one": 1, "two": 0, "three": null, "answer": 1}'
    fields = "fields: {input: q.parts.0, choices: [one, two, three], target_index: answer}"
    [test] = suite(load_among, fields, row, "rows.jsonl").tests
    assert (test.input, test.choices, test.target) == ("Which?", ("1", "0"), "B")


def test_a_column_with_one_of_our_names_is_read_unless_mapped_to_nothing(load_among):
    rows = "q,answer,points\nHi,b,5"
    assert suite(load_among, "fields: {input: q}", rows).tests[0].points == 5
    assert suite(load_among, "fields: {input: q, points: }", rows).tests[0].points == 1


def test_a_benchmark_takes_a_template_defaults_and_a_file_of_examples(load_among):
    loaded = load_among(
        {
            "s.yaml": "data: a.jsonl\nexamples: b.jsonl\nmax_tokens: 9\ntemplate: '{input} Think.'",
            "a.jsonl": '{"question": "Q?", "answer": "#### 2"}',
            "b.jsonl": '{"question": "E?", "answer": "#### 3"}',
        }
    )
    assert [
        (t.input, t.target, t.scorer, t.max_tokens) for t in loaded.tests + loaded.examples
    ] == [
        ("Q? Think.", "2", "number", 9),
        ("E? Think.", "3", "number", 9),
    ]


@pytest.mark.parametrize(
    ("heading", "message"),
    [
        ("fields: {text: input}", "s.yaml, line 2: unknown key 'text'.*whybench's key first"),
        ("fields: {input: txt, target: stars}", "no header with the columns 'txt' and 'stars'"),
        ("fields: {input: text.real, target: stars}", "rows.csv, line 3.*leads nowhere"),
        ("fields: {target: w, target_index: x}", "second time"),
        (
            "fields: {input: text, choices: [w, x], target_index: w}",
            "'no', not a number",
        ),
        ("template: '{{ text }}'", "the same prompt"),
        ("template: '{w} {{ text }}'", "single braces"),
        ("template: '{w}'\nfields: {input: text}", "leaves out the mapped input"),
        ("tests: [{input: a, target: b}]", "both 'tests' and 'data'"),
        ("fields: {input: text, target: w}\nexamples: none.csv", "line 3: there is no file"),
    ],
)
def test_a_mapping_that_could_be_misread_is_refused(load_among, heading, message):
    with pytest.raises(BadInput, match=f"(?s){message}"):
        suite(load_among, heading)


def test_a_suite_cannot_point_at_a_suite(load_among):
    with pytest.raises(BadInput, match="no list of rows"):
        load_among({"s.yaml": "data: s.yaml"})


def test_a_template_cannot_multiply_a_file_without_limit(load_among, monkeypatch):
    monkeypatch.setattr("whybench.suites.mapping.MAX_BYTES", 100)
    with pytest.raises(BadInput, match="over the limit"):
        suite(load_among, f"fields: {{target: w}}\ntemplate: '{'{text}' * 10}'")
