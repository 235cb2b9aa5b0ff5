from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from whybench.errors import BadInput
from whybench.files.values import line_of
from whybench.files.yaml_files import read_yaml

BOMB = "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "file.yaml"

    def read(text):
        path.write_text(text, encoding="utf-8")
        return read_yaml(path)

    return read


@pytest.mark.parametrize("word", ["no", "007", "1.10", "null", "~", "2026-01-02", "a\u2028b\x85c"])
def test_a_scalar_stays_text(read, word):
    assert read(f"key: {word}") == {"key": word}


def test_only_what_is_left_empty_is_none(read):
    assert read("a:\nb: ''") == {"a": None, "b": ""}
    assert read("# nothing") is None


def test_entries_know_their_lines(read):
    document = read("a: 1\n\nb:\n  - x\n  - y\n")
    assert (line_of(document, "b"), line_of(document["b"], 1), line_of({}, "b")) == (3, 5, None)


def test_own_keys_win_over_merged_ones(read):
    assert read("- &base {a: 1, b: 2}\n- {b: 3, <<: *base}")[1] == {"a": "1", "b": "3"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "line 2: 'a' is given twice, first on line 1"),
        ("a: !!python/name:len", "line 1: YAML tags"),
        ("a: &a [*a]", "no earlier anchor"),
        ("a: 1\n---\nb: 2", "line 3: a second document"),
        ("a:\n\t- b", r"(?s)line 2.*not tabs"),
        ('a: "\\d+"', "single quotes"),
        ("a: 1\nb: \x1b", "line 2: YAML does not allow control"),
        ("a: [1\nb: 2", "from line 1"),
        pytest.param("[" * 40 + "]" * 40, "nested more than", id="deep"),
        pytest.param(BOMB, "too large", id="alias bomb"),
    ],
)
def test_a_refusal_names_cause_and_place(read, text, message):
    with pytest.raises(BadInput, match=message):
        read(text)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.dictionaries(st.text("ab :#1"), st.lists(st.text("a0.:'\"\n #-é"), max_size=3)))
def test_what_pyyaml_writes_is_read_back(read, document):
    assert read(yaml.safe_dump(document)) == document


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.text("a:-[]{},&*!<?|'\"%\\ \n\t", max_size=20))
def test_any_text_is_read_or_refused_without_a_crash(read, text):
    with suppress(BadInput):
        assert isinstance(read(text), dict | list | str | None)


def test_an_alias_is_as_deep_as_what_it_stands_for(tmp_path):
    def deep(inner):
        return "[" * 20 + inner + "]" * 20

    path = tmp_path / "a.yaml"
    path.write_text(f"x: {deep('x')}\ny: &y [y]\nz: {deep('*y')}")
    assert list(read_yaml(path)) == ["x", "y", "z"]
    path.write_text(f"y: &y {deep('y')}\nz: {deep('*y')}")
    with pytest.raises(BadInput, match="line 2: nested more than 32 deep"):
        read_yaml(path)
