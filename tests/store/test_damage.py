"""Rounds that a crash, a disk or an editor has harmed, and rescorings that were cut short."""

import json
import shutil

import pytest

from tests.scripted.changing import Bench
from tests.scripted.simulated import numbered_tests
from whybench.analysis.explain.results import GateRule
from whybench.errors import BadInput, Interrupted, WhybenchWarning
from whybench.progress import Progress
from whybench.scoring.grader import Grader
from whybench.store.catalog import find_round, listed_rounds, open_rounds
from whybench.store.rounds import round_id
from whybench.store.writing import create_round
from whybench.workflows.explain import gate_rounds
from whybench.workflows.exports import export_round
from whybench.workflows.rescore import rescore_round
from whybench.workflows.resume import resume_round
from whybench.workflows.show import list_rounds, show_round

HARMS = {
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:500]),
    "emptied": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(5000)),
    "deleted": lambda path: path.unlink(),
    "of a later format": lambda path: path.write_text('{"format": 99}'),
}


@pytest.fixture
def nights(tmp_path):
    """Three equal rounds, all called night."""
    bench, results = Bench(tmp_path / "made", lambda *_: "ok"), tmp_path / "results"
    bench.round(numbered_tests(4))
    (made,) = open_rounds(listed_rounds(bench.results, Progress()))
    for day in (1, 2, 3):
        created = made.record.created.replace(year=2025, day=day).astimezone()
        record = made.record.but(id=round_id(created, "night"), name="night", created=created)
        shutil.copy(made.folder / "trials.jsonl", create_round(results, record).folder)
    return list(open_rounds(listed_rounds(results, Progress())))


def gate(results, a="latest~1", b="latest"):
    return gate_rounds(a, b, GateRule(2), {"results": results}, Progress()).gate.verdict


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("name", ["latest", "night"])
def test_a_gate_never_takes_an_older_round_for_a_damaged_one(nights, harm, name):
    HARMS[harm](nights[2].folder / "round.json")
    with pytest.raises(BadInput, match=nights[2].record.id):
        gate(nights[0].folder.parent, nights[0].record.id, name)


@pytest.mark.parametrize("harm", HARMS)
def test_an_old_damaged_round_keeps_its_place_and_stops_no_later_gate(nights, harm):
    results = nights[0].folder.parent
    HARMS[harm](nights[0].folder / "round.json")
    assert gate(results) == "pass"
    with pytest.raises(BadInput, match=nights[0].record.id):
        find_round(results, "latest~2", Progress())


@pytest.mark.parametrize("change", [(b'{"', b"{"), (b'"test":"2"', b'"test":"x"')])
def test_a_damaged_line_is_warned_of_and_costs_only_its_trial(nights, tmp_path, change):
    results, path = nights[2].folder.parent, nights[2].folder / "trials.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([lines[0], lines[1].replace(*change, 1), *lines[2:]]))

    with pytest.warns(WhybenchWarning, match="damaged at line 2"):  # noqa: PT031
        assert show_round(results, "latest", Progress()).trials == 7
        assert export_round(results, "latest", "csv", tmp_path, Progress()).trials == 7
        assert gate(results) == "untrusted"


@pytest.mark.parametrize(("created", "listed"), [("2025-06-01T12:00:00", 3), ("0001-01-01", 2)])
def test_an_odd_time_in_one_round_does_not_end_the_list(nights, created, listed):
    path = nights[1].folder / "round.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"created": created}))
    assert len(list_rounds(path.parents[1], Progress())) == listed


@pytest.mark.parametrize("elsewhere", [False, True])
def test_resume_finishes_an_interrupted_rescoring(nights, tmp_path, monkeypatch, elsewhere):
    results = tmp_path / "other" if elsewhere else nights[0].folder.parent
    flags, mark_again, marked = {"results": results, "no_report": True}, Grader.mark_again, []

    def interrupted_once(*arguments):
        marked.append(arguments)
        if len(marked) == 3:
            raise KeyboardInterrupt
        return mark_again(*arguments)

    monkeypatch.setattr(Grader, "mark_again", interrupted_once)
    with pytest.raises(Interrupted) as raised:
        rescore_round(str(nights[2].folder), flags, Progress())
    summary = resume_round(raised.value.remedy.split()[-1], flags, Progress())

    assert (summary.kind, summary.status, summary.sealed) == ("rescored", "complete", True)
    assert (summary.trials, len(marked)) == (8, 9)
