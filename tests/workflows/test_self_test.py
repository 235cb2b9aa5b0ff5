import getpass
import json
import socket

import pytest
from typer import Exit

from tests.analysis.builders import made_up
from tests.tiny import reasoner, reasoning
from whybench.cli.checks import doctor_command
from whybench.errors import WhybenchError
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.workflows import self_test

PRIVATE = {
    "Ada": "/Users/Ada/Library/Caches/whybench/llama-server: not found",
    "studio-7": "no route to studio-7.local",
    "hf_abcdefghijklmnopqrstuvwxyz": "401 for hf_abcdefghijklmnopqrstuvwxyz",
    "proxy-word": "through http://me:proxy-word@10.0.0.1:3128",
    "8a6bcf31": "on GPU-8a6bcf31-0c1d-4e2f-9a3b-1234567890ab",
}


def test_every_failure_is_listed_and_the_capture_keeps_nothing_private(
    tmp_path, monkeypatch, capsys
):
    def run_round(request, progress):
        if request.config.arms[0].engine == "mlx":
            raise KeyError("device")
        raise WhybenchError("\n".join([*PRIVATE.values(), f"in {tmp_path}/cache/log"]), "Retry.")

    def open_sandbox(*_, **__):
        raise WhybenchError("No sandbox works.", "Allow it.")

    monkeypatch.setattr(self_test, "run_round", run_round)
    monkeypatch.setattr(self_test, "open_sandbox", open_sandbox)
    with pytest.raises(Exit) as ended:
        doctor_command(self_test=True, engine=["llama.cpp", "mlx"], results=tmp_path)

    (saved,) = tmp_path.glob("capture-*.json")
    text, capture = capsys.readouterr().out, saved.read_text()
    assert ended.value.exit_code == 1
    assert "The self-test failed: round on llama.cpp, round on mlx and sandbox." in text
    assert "KeyError('device') in test_self_test.py, line" in text
    assert [check["result"] for check in json.loads(capture)["self_test"]][-2:] == [
        "failed",
        "skipped",
    ]
    assert "llama-server: not found" in capture
    for private in [*PRIVATE, str(tmp_path)]:
        assert private in text
        assert private not in capture


def test_a_wrong_answer_fails_the_round_and_is_quoted():
    record, trials = made_up(["fixed"], lambda _: {"score": 0, "reply": "@@@@"})
    check = self_test.check_round("llama.cpp", record.arms[0], trials)
    assert check.result == "failed"
    assert "'@@@@'" in check.detail


@pytest.mark.parametrize(
    ("flags", "said"),
    [(["--engine", "mlx"], "Add --self-test"), (["--self-test", "--engine", "lama"], "no engine")],
)
def test_bad_flags_are_bad_input_and_save_nothing(lab, flags, said):
    assert said in lab.run("doctor", *flags, expect=2).stderr
    assert not (lab.folder / "results").exists()


@pytest.mark.real
@pytest.mark.slow
def test_the_self_test_passes_on_this_host_and_leaves_only_its_capture(lab):
    before = set(lab.folder.rglob("*"))
    checkup = lab.json("doctor", "--self-test")
    results = {check["name"]: check["result"] for check in checkup["self_test"]}
    for name in ("round on llama.cpp", "memory of llama.cpp", "sandbox", "load", "CPU time"):
        assert results[name] == "passed"
    assert (results["GPU use by llama.cpp"] == "passed") == (describe_host().accelerator != "cpu")
    capture = lab.folder / checkup["capture"]
    assert set(lab.folder.rglob("*")) - before == {capture, capture.parent}
    words = set(capture.read_text().replace('"', " ").split())
    assert not words & {getpass.getuser(), socket.gethostname()}


@pytest.mark.real
@pytest.mark.parametrize("engine", ["llama.cpp@9222", pytest.param("mlx", marks=pytest.mark.slow)])
def test_a_real_engine_passes_its_round_and_the_load(engine, monkeypatch):
    grass = reasoning.QUESTIONS["grass"]
    monkeypatch.setattr(self_test, "DEFAULT_MODEL", str(reasoner()))
    monkeypatch.setattr(self_test, "QUESTIONS", {grass.text: grass.right})
    for wait in ("IDLE_S", "LOAD_S", "SHORT_S"):
        monkeypatch.setattr(self_test, wait, 0.5)
    monkeypatch.setattr("whybench.host.monitor.SAMPLE_INTERVAL_S", 0.3)
    checks = self_test.plan_self_test([engine], Progress())(describe_host())
    passed = {check.name for check in checks if check.result == "passed"}
    assert passed >= {f"round on {engine}", f"memory of {engine}", "load", "CPU time"}, checks
