"""Today's architectures, from their makers' safetensors to a round on each real engine."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from tests import real
from tests.models import architectures
from whybench.engines import Load
from whybench.engines.likelihood import continuation_logprobs
from whybench.models.choose import choose
from whybench.models.locate import locate
from whybench.models.obtain import obtain
from whybench.progress import Progress
from whybench.records.settings import Settings

pytestmark = pytest.mark.real

WRITERS = {
    "qwen3.5": architectures.qwen3_5,
    "qwen3.5-tuned": partial(architectures.qwen3_5, has_mtp=False),
    "qwen3.5-tuned-no-key": partial(architectures.qwen3_5, has_mtp=False, declares_mtp=False),
    "qwen3-moe": architectures.qwen3_moe,
    "gpt-oss": architectures.gpt_oss,
}
# The shapes add up to these, with no vision tower, no MTP layer, and two weights to an MXFP4 byte.
PARAMETERS = {"qwen3.5": 6_477_112, "qwen3-moe": 6_440_000, "gpt-oss": 6_441_932}
OLD_LLAMA = "llama.cpp@9222"  # older than the converter, and without its merged tensors
QUICK = ("--limit", "2", "--order", "fixed", "--no-verify", "--set", "max_tokens=2")
QUICK += ("--set", "context=512")  # which saves each arm a start
TEXT = "The river rose in the night, and by morning the lower fields were under water."


def write(name, lab):
    return WRITERS[name](lab.folder / name)


def arms(summary, lab):
    return json.loads((lab.folder / summary["round"] / "round.json").read_text())["arms"]


@pytest.mark.parametrize("name", ["qwen3.5", "qwen3.5-tuned", "qwen3-moe", "gpt-oss"])
def test_the_published_folder_runs_a_round_on_both_engines(name, lab):
    summary = lab.round(write(name, lab), "--vary", f"engine={OLD_LLAMA},mlx", *QUICK)

    assert summary["status"] == "complete"
    trials = lab.lines(summary)
    assert len({trial["arm"] for trial in trials}) == 2
    assert [trial["completion_tokens"] for trial in trials] == [2] * 4
    weights = [arm["weights"] for arm in arms(summary, lab)]
    quants = ["MXFP4_BF16", "mxfp4"] if name == "gpt-oss" else ["Q8_0", "8bit"]
    assert [one["quant"] for one in weights] == quants
    assert {one["parameters"] for one in weights} == {PARAMETERS[name.removesuffix("-tuned")]}
    assert not any("already quantised" in (one["quant_note"] or "") for one in weights)


@pytest.mark.compiled
@pytest.mark.parametrize("name", ["qwen3.5", "qwen3.5-tuned", "qwen3-moe", "gpt-oss"])
def test_the_same_gguf_runs_on_an_old_build_and_on_the_newest_source(name, lab):
    summary = lab.round(write(name, lab), "--vary", f"engine={OLD_LLAMA},llama.cpp@source", *QUICK)

    assert [trial["completion_tokens"] for trial in lab.lines(summary)] == [2] * 4
    old, new = arms(summary, lab)
    assert old["weights"]["sha256"] == new["weights"]["sha256"]
    for fact in ("context", "threads", "device", "gpu_layers", "kv_cache_type", "flash_attention"):
        assert old["effective"][fact] == new["effective"][fact]


def logprobs(engine, model, log):
    load = Load(str(model.path))
    with engine.start(load, engine.complete(load, Settings(context=256)), log) as server:
        return np.array(continuation_logprobs(server, "Notes:", [f" {TEXT}"])[0])


@pytest.mark.parametrize(("name", "quant"), [("qwen3.5-tuned-no-key", "f32"), ("gpt-oss", None)])
def test_the_gguf_computes_what_mlx_computes(name, quant, lab, tmp_path):
    source = locate(str(write(name, lab)))
    gguf = obtain(choose(source, "gguf", quant), None, Progress())
    mlx = obtain(choose(source, "mlx", quant), lambda: real.engine("mlx").tools, Progress())

    ours = logprobs(real.engine("llama.cpp", "9222"), gguf, tmp_path / "log")
    theirs = logprobs(real.engine("mlx"), mlx, tmp_path / "log")

    assert theirs.std() > 0.5, "so that wrong weights would be far off"
    assert np.abs(ours - theirs).mean() < 0.05


def test_weights_pinned_in_the_converters_own_layout_are_built_again_to_the_same_hash(lab):
    folder = write("qwen3.5", lab)
    choice = choose(locate(str(folder)), "gguf", None)
    portable = obtain(choice, None, Progress()).weights.sha256
    merged = obtain(replace(choice, portable=False), None, Progress())
    assert merged.weights.sha256 != portable
    lab.run("engine", "install", OLD_LLAMA)
    lock = json.loads((lab.folder / "whybench.lock").read_text())
    (pins,) = lock["platforms"].values()
    pins["models"]["./qwen3.5"] = {
        "revision": None,
        "weights": {"gguf Q8_0": merged.weights.sha256},
    }
    lab.write("whybench.lock", json.dumps(lock))
    shutil.rmtree(merged.path.parent)

    # The pin holds, or this would be exit 3. This build cannot load it, and is told one that can.
    error = lab.round(folder, *QUICK, expect=2)["error"]
    assert "missing tensor 'blk.0.ssm_beta.weight'" in error
    assert "llama.cpp@source compiles" in error
    assert "memory" not in error
    assert lab.round(folder, *QUICK, "--repin")["status"] == "complete"


def test_a_quantised_cache_on_mlx_with_sliding_windows_is_refused_with_the_reason(lab):
    flags = ("--engine", "mlx", "--set", "kv_cache_type=q8_0", *QUICK)
    error = lab.round(write("gpt-oss", lab), *flags, expect=2)["error"]
    assert "kv_cache_type" in error
    assert "sliding windows" in error
    assert "NotImplementedError" not in error


def test_mtp_drafting_without_mtp_layers_is_refused(lab):
    flags = ("--engine", OLD_LLAMA, "--set", "speculative=mtp", *QUICK)
    assert "has none" in lab.round(write("qwen3.5-tuned", lab), *flags, expect=2)["error"]


def test_a_template_that_the_build_cannot_parse_is_named_as_the_cause(lab):
    template = lab.write("bad.jinja", "{% loop messages %}")
    flags = ("--engine", OLD_LLAMA, "--set", f"chat_template={template}", *QUICK)
    error = lab.round(write("qwen3-moe", lab), *flags, expect=2)["error"]
    assert "cannot parse the given chat template" in error
    assert "memory" not in error
