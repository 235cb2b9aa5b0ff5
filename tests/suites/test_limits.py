import csv
import gzip
import io
import json

import pytest

from tests.reports import written
from whybench.errors import BadInput
from whybench.files import text
from whybench.store.rounds import SavedRound
from whybench.suites.formats import read_document
from whybench.suites.spreadsheets import USUAL_HEADER

FORMATS = ["jsonl", "json", "csv", "tsv"]
MARKS = 'Sort [1, 2, 3]; say "a|b", or {"c": "\\"}.\n\t\\' * 60 + "?"


def as_text(suffix, rows):
    if suffix.startswith("json"):
        return json.dumps(rows) if suffix == "json" else "\n".join(map(json.dumps, rows))
    file = io.StringIO()
    writer = csv.DictWriter(file, rows[0], delimiter="," if suffix == "csv" else "\t")
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def questions(size):
    options = {letter: f"{letter}, then" for letter in "ABCDEFGHIJKLMNOP"}
    return [{"id": f"q{n}", "input": "Which?", **options, "target": "B"} for n in range(size)]


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv"])
def test_as_many_rows_as_the_limit_are_read(tmp_path, suffix):
    rows = questions(text.MAX_ROWS)
    (path := tmp_path / f"a.{suffix}").write_text(as_text(suffix, rows))
    assert read_document(path, USUAL_HEADER) == rows


@pytest.mark.slow
def test_a_round_of_as_many_tests_as_the_limit_is_saved_and_opened(load, tmp_path):
    suite = load("a.jsonl", as_text("jsonl", questions(text.MAX_ROWS)))
    written.write(tmp_path, suites=[suite])
    loaded = SavedRound.open(tmp_path / "monday").load()
    assert loaded.record.suites == (suite,)
    assert len(loaded.trials) == text.MAX_ROWS


@pytest.mark.parametrize("suffix", FORMATS)
def test_punctuation_within_a_text_is_not_counted_as_values(load, monkeypatch, suffix):
    monkeypatch.setattr(text, "MAX_VALUES", 50)
    suite = load(f"a.{suffix}", as_text(suffix, [{"input": MARKS, "target": "b"}] * 10))
    assert [test.input for test in suite.tests] == [MARKS] * 10


@pytest.mark.parametrize("suffix", FORMATS)
def test_values_are_counted_after_any_text(load, monkeypatch, suffix):
    monkeypatch.setattr(text, "MAX_VALUES", 50)
    with pytest.raises(BadInput, match="over 50 values"):
        load(f"a.{suffix}", as_text(suffix, [{"input": MARKS, "target": "b"}] * 26))


@pytest.mark.parametrize(
    ("name", "start", "piece"),
    [
        ("a.json.gz", b"[", b"0,"),
        ("a.csv.gz", b"input,target\n", b"\r"),
        ("a.csv.gz", b'"A title\ninput;target\n', b'"";'),
    ],
)
def test_millions_of_tiny_values_are_refused_before_parsing(load, name, start, piece):
    with pytest.raises(BadInput, match="over 10,000,000 values"):
        load(name, gzip.compress(start + piece * text.MAX_VALUES, compresslevel=1))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "input,target\n" + "a,b\n" * 4 + '"broken'),
        ("a.jsonl", "0\n" * 4 + "broken"),
    ],
)
def test_too_many_rows_are_refused_before_the_rest_is_read(load, monkeypatch, name, content):
    monkeypatch.setattr("whybench.files.text.MAX_ROWS", 3)
    monkeypatch.setattr("whybench.suites.spreadsheets.MAX_ROWS", 3)
    with pytest.raises(BadInput, match="over 3 rows"):
        load(name, content)
