import json

import pytest
from typer import Exit

from tests.analysis.builders import made_up
from whybench.cli.checks import doctor_command
from whybench.errors import WhybenchError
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
