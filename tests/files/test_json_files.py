import pytest

from whybench.errors import BadInput
from whybench.files.json_files import read_json_values
from whybench.files.values import line_of


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "file.json").write_text(text, encoding="utf-8")
        return read_json_values(tmp_path / "file.json")

    return read


def test_numbers_and_booleans_stay_as_written(read):
    assert read('{"a": [1.10, true, null, "x\u2028y"]}') == [
        {"a": ["1.10", "true", None, "x\u2028y"]}
    ]


def test_each_value_knows_the_line_that_it_starts_on(read):
    values = read('{"a": "}\\"{",\n "b": {"c": 1}}\n\n{"a": 2}')
    assert (line_of(values, 0), line_of(values, 1)) == (1, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": 1, "a": 2}', "line 2: .* 'a' is given twice"),
        ('{"a": 1}\n\n{"a": "cut', "line 3: broken JSON"),
        ('{"a": 1\n{"a": 2}', "starts on line 1"),
        pytest.param("[" * 100_000, "nested more than", id="deep"),
    ],
)
def test_a_refusal_names_cause_and_place(read, text, message):
    with pytest.raises(BadInput, match=message):
        read(text)
