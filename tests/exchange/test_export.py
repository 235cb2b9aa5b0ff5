import csv
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import duckdb
import pytest

from tests.analysis.builders import FIXTURE
from tests.exchange.helpers import (
    DATA,
    Heard,
    contents,
    copy_of_fixture,
    imported,
    saved_as,
    scores,
)
from whybench.errors import BadInput, Untrusted
from whybench.progress import Progress
from whybench.system.installs.conda import conda_environment
from whybench.system.installs.python import python_environment
from whybench.workflows.exports import export_round

LAUNCH = "serve-it --token=opensesame --port {port}"


def export(saved, out, format=None):
    done = export_round(saved.folder.parent, str(saved.folder), format, out, Progress())
    return [Path(file) for file in done.files]


def with_trials(tmp_path, *changes, record=FIXTURE.record):
    trials = [trial.but(**change) for trial, change in zip(FIXTURE.trials(), changes, strict=False)]
    return saved_as(tmp_path / "results", record, trials)


def readable(path):
    if path.suffix == ".parquet":
        return str(duckdb.read_parquet(str(path)).fetchall())
    return path.read_text()


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_table_imports_again_with_the_same_scores(tmp_path, name):
    (path,) = export(FIXTURE, tmp_path / name)
    assert scores(imported(tmp_path / "results", path)) == scores(FIXTURE)


def test_a_cell_that_begins_like_a_formula_stays_text(tmp_path):
    replies = ["=1+1", "+1", "-5", "@SUM(A1)", "\t=1", " \n=1", 'a";=1']
    (path,) = export(with_trials(tmp_path, *({"reply": r} for r in replies)), tmp_path / "a.csv")
    with path.open(newline="") as file:
        cells = [row["reply"] for row in csv.DictReader(file)]
    assert cells == [f"'{reply}" for reply in replies[:-1]] + replies[-1:]


def test_junit_keeps_failures_errors_and_missing_trials_apart_whatever_the_reply(tmp_path):
    saved = with_trials(
        tmp_path,
        {"score": 1},
        {"score": 0, "reply": "\0\x1b]]></failure>\uffff", "why": "\x07"},
        {"score": None, "outcome": "error"},
        {"score": None, "outcome": "ungraded"},
    )
    root = ElementTree.parse(export(saved, tmp_path / "a.xml")[0]).getroot()
    assert root.find(".//failure").text == r"\x00\x1b]]></failure>\uffff"
    kinds = sorted(error.get("type") for error in root.iter("error"))
    assert kinds == ["error", "incomplete", "incomplete"]
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == [*"6131"]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xml", "out.eee"])
@pytest.mark.parametrize("private", [False, True])
def test_nothing_that_should_stay_at_home_is_exported(tmp_path, name, private):
    arms = [
        arm.but(
            model="/Users/someone/My Models/m.gguf",
            requested=arm.requested.but(launch=LAUNCH, url="http://attic:8080"),
            sent=arm.sent.but(extra_body={"auth": "opensesame"}),
        )
        for arm in FIXTURE.record.arms
    ]
    suites = tuple(suite.but(private=private) for suite in FIXTURE.record.suites)
    telemetry = FIXTURE.trials()[0].telemetry.but(top_cpu_cores={"diary": 1.0})
    why = f"{LAUNCH.format(port=80)} failed at attic:8080 with sk-{'k' * 20}"
    change = {"score": 0, "why": why, "reply": "Tokyo", "telemetry": telemetry}
    saved = with_trials(
        tmp_path, change, record=FIXTURE.record.but(arms=tuple(arms), suites=suites)
    )
    text = "".join(
        f"{p.relative_to(tmp_path)}{readable(p)}" for p in export(saved, tmp_path / name)
    )
    secrets = ["someone", "My Models", "serve-it", "opensesame", "attic", "kkkk", "diary"]
    assert [secret for secret in secrets if secret in text] == []
    assert ("Tokyo" in text, private and "Japan" in text) == (not private, False)


def test_an_altered_round_and_an_unknown_format_are_refused(tmp_path):
    saved = copy_of_fixture(tmp_path)
    with pytest.raises(BadInput, match="Add --format"):
        export(saved, tmp_path / "out.txt")
    with pytest.raises(BadInput, match="inside a finished round"):
        export(saved, saved.folder / "trials.jsonl", "csv")
    (saved.folder / "trials.jsonl").write_text("")
    with pytest.raises(Untrusted):
        export(saved, tmp_path / "out.csv")


def test_every_eval_ever_records_import_again_as_published_scores(tmp_path):
    export(FIXTURE, tmp_path / "out", "eee")
    before = contents(tmp_path / "out")
    export(FIXTURE, tmp_path / "out", "eee")
    assert contents(tmp_path / "out") == before
    again = imported(tmp_path / "results", tmp_path / "out")
    assert sorted(scores(again).values()) == sorted(scores(FIXTURE).values())


@pytest.mark.real
@pytest.mark.engineless
def test_every_eval_evers_own_validator_passes_the_export(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        if sys.version_info < (3, 12):  # which the validator needs
            newer = conda_environment("python", ["python=3.12"], Progress())
            patch.setattr(sys, "executable", str(newer.prefix / "bin/python"))
        validator = python_environment("every-eval-ever", ["every-eval-ever==0.3.0"], Progress())
    private = tuple(suite.but(private=True) for suite in FIXTURE.record.suites)
    rounds = [
        FIXTURE,
        with_trials(
            tmp_path, {"reasoning": "hm", "reply": "\0"}, {"score": None, "outcome": "error"}
        ),
        with_trials(tmp_path, {}, record=FIXTURE.record.but(id="private", suites=private)),
        *(imported(tmp_path / "results", path) for path in DATA.glob("logs/[il][nm]*/*")),
    ]
    files = {file for saved in rounds for file in export(saved, tmp_path / "out", "eee")}
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    command = [validator.prefix / "bin/python", "-I", "-m", "every_eval_ever", "validate"]
    done = subprocess.run(
        [*command, "--format", "json", "data/*/*/*/*"], cwd=tmp_path / "out", capture_output=True
    )
    reports = json.loads(done.stdout)
    assert [report for report in reports if not report["valid"]] == []
    assert len(reports) == len(files)
    assert not any(report["warnings"] for report in reports if "SmolLM2" in report["file"])


def test_a_folder_gets_a_file_named_after_the_round(tmp_path):
    name = FIXTURE.folder.name
    assert export(FIXTURE, f"{tmp_path}/new/", "xml") == [tmp_path / "new" / f"{name}.xml"]
    assert export(FIXTURE, tmp_path) == [tmp_path / f"{name}.csv"]


def test_a_dash_is_not_taken_for_the_name_of_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match="stdout"):
        export(FIXTURE, "-", "csv")


def test_all_rounds_go_to_a_file_each_or_to_one_table(tmp_path):
    results = tmp_path / "results"
    ids = [saved_as(results, FIXTURE.record, FIXTURE.trials()).record.id for _ in range(3)]
    (results / ids.pop() / "trials.jsonl").write_text("")
    heard = Heard()

    each = export_round(results, "all", None, f"{tmp_path}/each/", heard)
    assert sorted(Path(file).stem for file in each.files) == ids
    assert "Left out" in heard.text
    one = export_round(results, "all", None, tmp_path / "all.csv", heard)
    with (tmp_path / "all.csv").open(newline="") as file:
        rounds = [row["round"] for row in csv.DictReader(file)]
    assert (sorted(set(rounds)), len(rounds)) == (ids, 2 * len(FIXTURE.trials()))
    assert one.trials == each.trials == len(rounds)
