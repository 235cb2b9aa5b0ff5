import json
import shutil
from pathlib import Path

import pytest

from whybench.errors import BadInput, WhybenchWarning
from whybench.progress import Progress
from whybench.workflows.show import list_rounds, show_round

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_from_repeats_a_round_without_its_files_and_changes_only_what_is_said(lab, serve):
    server = serve()
    flags = ["--url", server.url, "--order", "random", "--seed", 7, "--set", "extra_body.tag=x"]
    first = lab.round(*flags, "--name", "monday", "--no-verify")
    before = [note["body"] for note in server.asked]
    (lab.folder / "four.jsonl").unlink()

    server.asked.clear()
    assert lab.json("round", "--from", "monday", "--no-verify")["arms"][0]["score"] == 100
    assert [note["body"] for note in server.asked] == before

    server.asked.clear()
    changed = lab.json(
        "round", "--from", first["round"], "--set", "extra_body.tag=y", "--no-verify"
    )
    assert [note["body"] for note in server.asked] == [body | {"tag": "y"} for body in before]
    record = json.loads((lab.folder / changed["round"] / "round.json").read_text())
    assert record["parents"] == [first["id"]]
    assert [entry["name"] for entry in lab.json("list")["rounds"]] == ["monday", None, None]
    assert lab.json("show", "latest~2") == first


def test_a_command_in_a_round_from_elsewhere_is_confirmed_first(lab, tmp_path):
    lab.round(*lab.launch(), "--order", "fixed")
    shutil.rmtree(tmp_path / "cache")
    lab.notes.unlink()

    assert "server.py" in lab.json("round", "--from", "latest", expect=2)["error"]
    assert lab.asked() == []
    assert lab.json("round", "--from", "latest", "--yes")["status"] == "complete"


def test_an_api_key_is_sent_and_never_stored(lab, serve, monkeypatch):
    url = serve(key="s3cret").url
    assert "WHYBENCH_API_KEY" in lab.round("--url", url, expect=2)["error"]
    monkeypatch.setenv("WHYBENCH_API_KEY", "s3cret")
    lab.round("--url", url)
    assert not any("s3cret" in p.read_text() for p in lab.folder.rglob("*") if p.is_file())


def test_a_dry_run_prints_the_plan_and_asks_nothing(lab):
    printed = lab.run("round", "--suite", "four.jsonl", *lab.launch(), "--dry-run").stdout
    assert "4 passes of 4 tests: 16 trials." in printed
    assert "d, c, b and a" in printed
    assert lab.asked() == []
    assert not (lab.folder / "results").exists()


@pytest.fixture
def results(tmp_path):
    shutil.copytree(FIXTURES / "round-format-1", tmp_path / "kept: here" / "copied")
    return tmp_path / "kept: here"


def test_a_round_of_format_1_opens_whole(results):
    summary = show_round(results, "latest", Progress())
    assert (summary.status, summary.trials, len(summary.arms)) == ("complete", 8, 2)
    assert summary.arms[0].weights.bits_per_weight == pytest.approx(8.51, abs=0.01)
    assert summary.arms[0].engine.version == "9222"


@pytest.mark.parametrize("reference", ["fixture", "fix", "2026-12", "copied", "{results}/copied"])
def test_the_ways_to_name_a_round_and_an_arm(results, reference):
    reference = reference.format(results=results)
    assert len(show_round(results, reference, Progress()).arms) == 2
    (arm,) = show_round(results, f"{reference}:temperature=0", Progress()).arms
    assert arm.name == "temperature=0"


def test_a_prefix_of_two_rounds_is_refused(results):
    shutil.copytree(results / "copied", results / "again")
    with pytest.raises(BadInput, match="matches 2 rounds"):
        show_round(results, "2026", Progress())


def test_a_torn_last_line_is_left_out_and_a_damaged_one_is_named(results):
    trials = results / "copied" / "trials.jsonl"
    trials.write_bytes(trials.read_bytes()[:-40])
    summary = show_round(results, "latest", Progress())
    assert (summary.status, summary.trials) == ("partial", 7)

    trials.write_bytes(trials.read_bytes() + b"\n")
    with pytest.warns(WhybenchWarning, match="damaged at line 8"):
        assert show_round(results, "latest", Progress()).trials == 7


def test_a_newer_format_is_refused_and_hides_no_other_round(results):
    (results / "newer").mkdir()
    (results / "newer" / "round.json").write_text('{"format": 99}')
    with pytest.raises(BadInput, match="Update whybench"):
        show_round(results, "newer", Progress())
    assert len(list_rounds(results, Progress())) == 1
