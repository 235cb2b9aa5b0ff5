"""Whole rounds on the real engines, as a user starts them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.real import MODEL

pytestmark = pytest.mark.real
CHECKOUT = Path(__file__).parents[1]


def test_llama_cpp_gives_the_same_replies_in_all_four_orders(lab):
    summary = lab.json("round", "--limit", 3)

    (arm,) = summary["arms"]
    assert (summary["status"], summary["trials"], arm["model"]) == ("complete", 12, MODEL)
    assert summary["findings"][0]["verdict"] == "ruled-out"
    assert arm["score"] > 0
    assert len(arm["weights"]["revision"]) == 40
    assert arm["settings"]["effective"]["context"] == arm["settings"]["sent"]["context"] == 256
    for trial in lab.lines(summary):
        assert trial["cached_tokens"] == 0
        assert trial["prompt_sha256"]
        assert trial["decode_tokens_per_s"] > 0
        assert trial["telemetry"]["peak_memory_bytes"] > arm["weights"]["size_bytes"] / 2
    (pins,) = json.loads((lab.folder / "whybench.lock").read_text())["platforms"].values()
    assert len(pins["engines"]["llama.cpp"]["packages"]) > 1


def test_mlx_runs_a_round_and_renders_the_prompt_as_llama_cpp_does(lab):
    # MLX reads five tokens a second on a CPU, so the model's long system prompt is replaced.
    flags = ["--vary", "engine=mlx,llama.cpp", "--order", "fixed", "--limit", 1, "--no-verify"]
    summary = lab.json("round", *flags, "--set", "system_prompt=Help.", "--set", "context=256")

    assert [arm["weights"]["quant"] for arm in summary["arms"]] == ["8bit", "Q8_0"]
    assert [arm["score"] for arm in summary["arms"]] == [100, 100]
    assert len({trial["prompt_sha256"] for trial in lab.lines(summary)}) == 1


def test_a_wheel_runs_a_round_from_an_empty_folder(lab, tmp_path):
    def uv(*arguments):
        subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)

    uv("build", "--wheel", CHECKOUT, "--out-dir", tmp_path)
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", *tmp_path.glob("*.whl"))
    command = [tmp_path / "venv/bin/whybench", "round", "--limit", "1", "--order", "fixed"]
    command.append("--no-verify")
    assert "Score 100.0" in subprocess.run(command, capture_output=True, text=True).stdout
