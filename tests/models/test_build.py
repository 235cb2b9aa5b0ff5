"""Choosing what to build, and building it with stand-ins for the tools."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tests.models.samples import Watcher, no_tools, write_4bit, write_folder, write_gguf
from whybench.errors import BadInput, WhybenchError
from whybench.execute.provision import Provisioner
from whybench.host import describe_host
from whybench.models import build
from whybench.models.build import stage
from whybench.models.choose import choose
from whybench.models.disk_space import confirm_space
from whybench.models.locate import locate
from whybench.models.obtain import is_built, obtain
from whybench.progress import Progress
from whybench.system.installs.cache import cache_folder
from whybench.workflows.request import request_from_flags


def chosen(path, format, quant, **options):
    return choose(locate(str(path)), format, quant, **options)


def quantizer(folder, then="true"):
    """A llama-quantize that notes its arguments and writes a Q4_0."""
    sample = write_gguf(folder / "sample.gguf", [("Q4_0", 2)], "Q4_0")
    program = folder / "llama-quantize"
    program.write_text(
        f'#!/bin/sh\necho "$@" > "{folder}/arguments"\n'
        f'shift $(($# - 2))\ncp "{sample}" "$1"\n{then}\n'
    )
    program.chmod(0o755)
    return lambda: folder


@pytest.mark.parametrize(
    ("format", "asked", "quant", "builds"),
    [
        ("gguf", None, "Q8_0", True),
        ("gguf", "q4_k", "Q4_K_M", True),
        ("gguf", "fp16", "F16", True),
        ("mlx", None, "8bit", True),
        ("mlx", "4-BIT", "4bit", True),
        ("mlx", "F32", "f32", True),
        ("mlx", "BF16", "bf16", False),
    ],
)
def test_what_plain_safetensors_give(tmp_path, format, asked, quant, builds):
    choice = chosen(write_folder(tmp_path / "m"), format, asked)
    assert (choice.quant, choice.builds, choice.requantizes) == (quant, builds, False)


@pytest.mark.parametrize(
    ("format", "asked", "message"),
    [("gguf", "4bit", "Q4_K_M"), ("mlx", "Q8_0", "4bit"), ("gguf", "IQ2_XS", "importance matrix")],
)
def test_what_cannot_be_built_is_refused(tmp_path, format, asked, message):
    with pytest.raises(BadInput, match=message):
        chosen(write_folder(tmp_path / "m"), format, asked)


def test_the_wrong_engine_is_told_the_right_one(tmp_path):
    with pytest.raises(BadInput, match="--engine mlx"):
        chosen(write_4bit(tmp_path / "m"), "gguf", None)


def test_quantised_weights_are_requantised_only_when_asked(tmp_path):
    awq = write_folder(tmp_path / "awq", quantization_config={"quant_method": "awq"})
    for path, format, quant in [
        (write_gguf(tmp_path / "m.gguf"), "gguf", "Q4_0"),
        (write_4bit(tmp_path / "mlx"), "mlx", "8bit"),
        (awq, "gguf", None),
        (awq, "mlx", None),
    ]:
        with pytest.raises(BadInput, match="--requantize"):
            chosen(path, format, quant)
        assert chosen(path, format, quant, requantize=True).requantizes


def test_a_gguf_is_built_from_the_finest_one_there(tmp_path):
    write_gguf(tmp_path / "m" / "m-Q8_0.gguf")
    write_gguf(tmp_path / "m" / "m-BF16.gguf", [("BF16", 2)], "BF16")
    choice = chosen(tmp_path / "m", "gguf", "Q4_0")
    assert (choice.files, choice.requantizes) == (("m-BF16.gguf",), False)


def test_quantised_tensors_under_a_float_label_are_not_requantised_unasked(tmp_path):
    path = write_gguf(tmp_path / "m-F16.gguf", [("MXFP4", 9), ("F16", 1)], "F16")
    with pytest.raises(BadInput, match="--requantize"):
        obtain(chosen(path, "gguf", "Q4_0"), no_tools, Progress())
    choice = chosen(path, "gguf", "Q4_0", requantize=True)
    model = obtain(choice, quantizer(tmp_path / "bin"), Progress())
    assert "--allow-requantize" in (tmp_path / "bin" / "arguments").read_text()
    assert "already quantised" in model.weights.quant_note


def test_a_build_is_made_once_for_the_same_content_and_again_for_other_content(tmp_path):
    path = write_gguf(tmp_path / "m.gguf", [("F16", 2)], "F16")
    tools = quantizer(tmp_path / "bin")
    model = obtain(chosen(path, "gguf", "Q4_0"), tools, Progress())
    assert (model.weights.quant, model.weights.bits_per_weight) == ("Q4_0", 4.5)
    assert model.weights.source_sha256 not in (None, model.weights.sha256)

    again, watcher = chosen(shutil.copy(path, tmp_path / "copy.gguf"), "gguf", "Q4_0"), Watcher()
    confirm_space([again], watcher)
    assert watcher.notes == []
    assert obtain(again, no_tools, watcher).path == model.path

    path.write_bytes(path.read_bytes()[:-1] + b"\1")
    assert obtain(chosen(path, "gguf", "Q4_0"), tools, Progress()).path != model.path


def test_a_failed_build_quotes_the_tool_and_leaves_nothing(tmp_path):
    choice = chosen(write_gguf(tmp_path / "m.gguf", [("F16", 2)], "F16"), "gguf", "Q4_0")
    with pytest.raises(WhybenchError, match="no space left"):
        obtain(choice, quantizer(tmp_path / "bin", "echo no space left; exit 1"), Progress())
    assert list((tmp_path / "cache" / "models").iterdir()) == []


def test_a_model_that_is_its_own_code_needs_trust(tmp_path):
    choice = chosen(write_4bit(tmp_path / "m", model_file="arch.py"), "mlx", None)
    with pytest.raises(BadInput, match="--trust-remote-code"):
        obtain(choice, no_tools, Progress())
    assert obtain(choice, no_tools, Progress(), trust_remote_code=True).path == tmp_path / "m"


@pytest.mark.parametrize("trusted", [False, True])
def test_a_converter_sees_code_only_if_it_is_trusted(tmp_path, trusted):
    folder = write_folder(tmp_path / "m", auto_map={"AutoConfig": "own.Config"})
    (folder / "own.py").touch()
    staged = stage(chosen(folder, "gguf", None), tmp_path, trust_remote_code=trusted)
    assert (staged.folder / "own.py").exists() == trusted
    assert ("auto_map" in json.loads((staged.folder / "config.json").read_text())) == trusted
    with pytest.raises(WhybenchError) as failure:
        staged.run(["false"], "convert", "Give up.")
    assert ("--trust-remote-code" in failure.value.remedy) != trusted


MXFP4 = {"quantization_config": {"quant_method": "mxfp4"}}


@pytest.mark.parametrize(
    ("format", "asked", "requantize", "expected"),
    [
        ("gguf", None, False, ("MXFP4_BF16", True, False)),
        ("gguf", "mxfp4", False, ("MXFP4_BF16", True, False)),
        ("gguf", "MXFP4_BF16", True, ("MXFP4_BF16", True, False)),
        ("mlx", None, False, ("mxfp4", False, False)),
        ("mlx", "MXFP4", True, ("mxfp4", False, False)),
        # What --requantize gave when it was the only way, so that such rounds can be repeated.
        ("gguf", None, True, ("Q8_0", True, True)),
        ("gguf", "mxfp4", True, ("MXFP4_MOE", True, True)),
        ("mlx", None, True, ("8bit", True, True)),
    ],
)
def test_what_mxfp4_safetensors_give(tmp_path, format, asked, requantize, expected):
    choice = chosen(write_folder(tmp_path / "m", **MXFP4), format, asked, requantize=requantize)
    assert (choice.quant, choice.builds, choice.requantizes) == expected


@pytest.mark.parametrize(("format", "asked"), [("gguf", "Q4_0"), ("mlx", "4bit")])
def test_a_refusal_to_requantise_offers_only_a_quant_that_runs(tmp_path, format, asked):
    folder = write_folder(tmp_path / "m", **MXFP4)
    with pytest.raises(BadInput) as refusal:
        chosen(folder, format, asked)
    assert not chosen(
        folder, format, re.search(r"--quant (\w+)", str(refusal.value))[1]
    ).requantizes

    with pytest.raises(BadInput, match="already quantised: fp8") as refusal:
        chosen(
            write_folder(tmp_path / "f", quantization_config={"quant_method": "fp8"}), format, asked
        )
    assert "--quant" not in refusal.value.remedy


def test_a_round_on_requantised_mxfp4_is_not_repeated_on_the_published_weights(lab):
    saved = Path(__file__).parents[1] / "fixtures" / "round-format-1"
    record = shutil.copytree(saved, lab.folder / "results" / "old") / "round.json"
    content = json.loads(record.read_text())
    for arm in content["arms"]:
        arm["requested"] |= {"model": "m", "quant": None, "engine": "llama.cpp"}
    record.write_text(json.dumps(content))
    write_folder(lab.folder / "m", **MXFP4)

    again = ("round", "--from", record.parent, "--dry-run")
    assert "Add --requantize" in lab.json(*again, expect=2)["error"]
    lab.run(*again, "--requantize")
    lab.run(*again, "--quant", "MXFP4_BF16")


def test_other_models_builds_keep_the_names_that_they_had_in_format_1(tmp_path):
    plain = chosen(write_folder(tmp_path / "m"), "gguf", None)
    (tmp_path / "cache" / "models" / "gguf-Q8_0-629-5d5c0ac21b633ec3").mkdir(parents=True)
    assert is_built(plain, Progress())
    assert not is_built(replace(plain, portable=True), Progress())


@pytest.mark.parametrize("quants", ["Q4_0,Q5_0,Q6_K", "Q4_0,BF16"])
def test_the_quants_of_one_model_share_one_conversion(lab, monkeypatch, quants):
    sample, calls = (
        write_gguf(lab.folder / "sample.gguf", [("BF16", 2)], "BF16"),
        lab.folder / "calls",
    )
    script = f'echo "$3" >> "{calls}"; cp "{sample}" "$5"'
    monkeypatch.setattr(build, "converter_command", lambda *_, **__: ["sh", "-c", script, "sh"])
    engine = lab.named_build("b")[1]
    quantizer(lab.folder / "b")
    for name in "mn":
        write_folder(lab.folder / name, name=name)
    flags = {"engine": engine, "vary": [f"quant={quants}", "model=m,n"]}
    request = request_from_flags(flags, Progress())

    arms = Provisioner(request, describe_host(), Progress()).subjects()

    assert calls.read_text().split() == ["bf16", "bf16"]
    assert [arm.spec for arm in arms] == list(request.config.arms)
    assert {Path(arm.load.model).parent for arm in arms} == set(cache_folder("models").iterdir())
