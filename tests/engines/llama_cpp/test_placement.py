"""The fitter and the list of devices are scripts that print what llama.cpp's source does."""

import pytest

from tests.engines.test_other_hosts import CUDA
from whybench.engines import Load
from whybench.engines.llama_cpp import engine as engine_module
from whybench.engines.llama_cpp.engine import LlamaCpp
from whybench.engines.llama_cpp.placement import keeps_tensors_on_cpu
from whybench.records.round import Build
from whybench.records.settings import Settings

LOAD = Load("m.gguf")
DEVICES = """Available devices:
  CUDA0: NVIDIA GeForce RTX 4090 (24080 MiB, 23690 MiB free)
  CUDA1: NVIDIA GeForce RTX 3060 (11910 MiB, 11020 MiB free)"""


def llama(server, fitter, gpus=("a",)):
    (program := server.with_name("llama-fit-params")).write_text(f"#!/bin/sh\n{fitter}")
    program.chmod(0o755)
    return LlamaCpp(
        Build(engine="llama.cpp", origin="own"), server.parent, server, CUDA.but(gpus=gpus)
    )


@pytest.mark.parametrize(
    ("flags", "on_cpu"),
    [
        ("-ot a=CUDA1,b=CPU", True),
        ("--cpu-moe", True),
        ("-ncmoe 12", True),
        ("-ncmoe 0", False),
        ("-ts 3,1 -ot a=CUDA1", False),
        ("", False),
    ],
)
def test_tensors_are_on_the_cpu_by_any_of_its_flags(flags, on_cpu):
    assert keeps_tensors_on_cpu(flags.split()) == on_cpu


@pytest.mark.parametrize(
    ("fitter", "said"),
    [
        ("echo 'failed to fit CLI arguments'; exit 1", "failed (failed to fit CLI arguments)"),
        ("exec sleep 600", "failed (it gave no answer)"),
    ],
    ids=["fails", "hangs"],
)
def test_a_fitter_that_fails_does_not_say_that_all_fits(lab, monkeypatch, fitter, said):
    engine = llama(lab.own_build(), fitter)
    with monkeypatch.context() as patch:
        if "sleep" in fitter:
            patch.setattr(engine_module, "loading_limit_s", lambda _: 0.01)
        settings = engine.complete(LOAD, Settings(context=512))
    with engine.start(LOAD, settings, lab.folder / "log") as server:
        assert (settings.gpu_layers, said in server.warnings[0]) == ("all", True)


@pytest.mark.parametrize(
    ("fitted", "settings", "flags"),
    [
        ("-ngl -1", Settings(), ("-ts", "23,11")),
        ("", Settings(gpu_layers=20, engine_args=("-cmoe",)), ("-ts", "23,11", "-cmoe")),
        ("-ngl 30 -ts 19,11", Settings(), ("-ts", "19,11")),
        ("-ngl -1", Settings(engine_args=("-sm", "none")), ("-sm", "none")),
        ("", Settings(gpu_layers=0), None),
    ],
)
def test_the_split_over_two_gpus_is_pinned_unless_it_is_given(tmp_path, fitted, settings, flags):
    (server := tmp_path / "llama-server").write_text(f"#!/bin/sh\necho '{DEVICES}'")
    server.chmod(0o755)
    engine = llama(server, f"echo '-c 512 {fitted}'", gpus=("a", "b"))
    assert engine.complete(LOAD, settings).engine_args == flags
