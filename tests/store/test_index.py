import os
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from tests.reports import written
from whybench.progress import Progress
from whybench.store.rounds import SavedRound
from whybench.store.writing import writing
from whybench.workflows.show import list_rounds, show_round


@pytest.fixture
def results(tmp_path):
    """Six nights, on which the first test fails in turn, and one of another suite."""
    for day in range(6):
        fill = lambda t, day=day: written.graded(t.test != "t0" or day % 2)  # noqa: E731
        written.write(tmp_path / "results", f"night-{day}", fill, day=day)
    written.write(tmp_path / "results", "other", suites=[written.suite(name="other")])
    return tmp_path / "results"


@pytest.fixture
def database(tmp_path):
    return tmp_path / "cache/index/rounds.sqlite"


def seen(results):
    shown = [show_round(results, "latest", Progress()), *list_rounds(results, Progress())]
    return [each.model_dump(mode="json") for each in shown]


def test_with_the_index_no_other_round_is_opened(results, monkeypatch):
    first, opened, real = seen(results), [], SavedRound.open
    assert first[0]["history"][0]["rounds"] == 6
    assert [f["evidence"]["rounds"] for f in first[0]["findings"] if f["topic"] == "volatile"] == [
        6
    ]
    monkeypatch.setattr(SavedRound, "open", lambda at: opened.append(at.name) or real(at))
    assert seen(results) == first
    assert opened == ["night-5"]


def test_nothing_is_written_beside_the_rounds(results):
    before = sorted(results.rglob("*"))
    seen(results)
    assert sorted(results.rglob("*")) == before


def test_a_deleted_or_damaged_index_is_made_again(results, database):
    first = seen(results)
    for harm in (database.unlink, lambda: database.write_bytes(b"not a database" * 100)):
        harm()
        assert seen(results) == first
        assert database.read_bytes().startswith(b"SQLite")


def test_a_busy_index_or_no_cache_stops_nothing(results, database, monkeypatch):
    monkeypatch.setattr("whybench.store.index.BUSY_WAIT_S", 0)
    first = seen(results)
    with closing(sqlite3.connect(database)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert seen(results) == first
    monkeypatch.setenv("WHYBENCH_CACHE", str(database))  # a file, where a folder is needed
    assert seen(results) == first


def test_an_edit_shows_though_its_size_and_time_were_kept(results):
    seen(results)
    path = results / "night-0/trials.jsonl"
    status = path.stat()
    path.write_text(path.read_text().replace('"score":0.0', '"score":1.0'))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    shown, *listed = seen(results)
    [edited] = (each for each in listed if each["id"] == "night-0")
    assert (edited["arms"][0]["score"], edited["altered"]) == (100, ["trials.jsonl"])
    assert shown["history"][0]["tests"][0]["score"] == pytest.approx(100 * 4 / 6)


def test_a_round_is_listed_as_running_only_while_it_is(results):
    def status():
        return list_rounds(results, Progress())[-1].status

    assert status() == "complete"
    with suppress(KeyboardInterrupt), writing(SavedRound.open(results / "night-5")):
        assert status() == "running"
        raise KeyboardInterrupt
    assert status() == "complete"


def test_rounds_that_are_gone_are_forgotten(results, database):
    seen(results)
    shutil.rmtree(results / "night-0")
    written.write(results, "new", day=9)
    assert len(list_rounds(results, Progress())) == 7
    with closing(sqlite3.connect(database)) as index:
        assert index.execute("SELECT count(DISTINCT folder) FROM derived").fetchone() == (7,)
