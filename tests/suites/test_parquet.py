import duckdb
import pytest

from whybench.errors import BadInput


@pytest.fixture
def parquet(tmp_path):
    def parquet(query):
        duckdb.sql(query).write_parquet(str(tmp_path / "made.parquet"), compression="zstd")
        return (tmp_path / "made.parquet").read_bytes()

    return parquet


def test_values_are_read_as_they_were_stored_whatever_the_name(load, parquet):
    content = parquet("""
        SELECT '007' AS id, 'Zoë\u2028?' AS question, 1.10::DECIMAL(3, 2) AS answer,
               ['NA', '1.10'] AS choices, 0.1::FLOAT AS points, NULL AS max_tokens,
               now() AS "it's ""when"" ", '\\xff'::BLOB AS image
    """)
    [test] = load("a[1]*.data", content).tests
    assert (test.id, test.input, test.target) == ("007", "Zoë\u2028?", "1.10")
    assert (test.choices, test.points) == (("NA", "1.10"), 0.1)


def test_a_bad_row_of_a_nested_layout_is_named(load, parquet):
    content = parquet("""
        SELECT 'Q' AS question, {'text': ['x', 'y'], 'label': ['A', 'B']} AS choices,
               unnest(['B', 'C']) AS answerKey
    """)
    with pytest.raises(BadInput, match=r"a\.parquet, row 2, .*no option has the label 'C'"):
        load("a.parquet", content)


def test_a_cut_off_file_is_refused(load, parquet):
    with pytest.raises(BadInput, match=r"cannot be read as Parquet: .*'a\.parquet'"):
        load("a.parquet", parquet("SELECT 1 AS input")[:-9])


@pytest.mark.parametrize(("rows", "message"), [(101, "101 rows"), (100, "50,000 bytes")])
def test_a_small_file_that_unpacks_beyond_the_limits_is_refused(
    load, parquet, monkeypatch, rows, message
):
    monkeypatch.setattr("whybench.suites.formats.MAX_ROWS", 100)
    monkeypatch.setattr("whybench.suites.formats.MAX_BYTES", 50_000)
    with pytest.raises(BadInput, match=message):
        load("a.parquet", parquet(f"SELECT repeat('a', 1000) AS input FROM range({rows})"))
