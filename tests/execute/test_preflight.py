"""A GPU host is pretended here, and the scripted server prints what llama-server would."""

import pytest

from tests.models.samples import write_gguf
from tests.scripted.simulated import Listener
from whybench.errors import Untrusted
from whybench.execute.first_start import QUESTION
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.workflows.request import request_from_flags
from whybench.workflows.round import run_round

ON_THE_CPU = "load_tensors: CPU_Mapped model buffer size = 136 MiB"
ON_THE_GPU = "offloaded {}/31 layers to GPU\nload_tensors: CUDA0 model buffer size = 136 MiB"


@pytest.fixture
def run_on_gpu_host(lab, monkeypatch):
    write_gguf(lab.folder / "m.gguf")

    def run(printed, *settings, progress=None, gpus=()):
        host = describe_host().but(accelerator="cuda", gpus=gpus, cpu_features=("avx2",))
        monkeypatch.setattr("whybench.workflows.round.describe_host", lambda: host)
        flags = {"model": "m.gguf", "engine": f"llama.cpp@{lab.own_build(print=printed)}"}
        flags |= {"suite": ["four.jsonl"], "order": "fixed,reversed", "set": settings}
        return run_round(request_from_flags(flags, Progress()), progress or Progress())

    return run


@pytest.mark.parametrize("printed", [ON_THE_CPU, "nothing of use"])
def test_the_cpu_is_refused_unless_it_was_asked_for(lab, run_on_gpu_host, printed):
    with pytest.raises(Untrusted, match="gpu_layers=0"):
        run_on_gpu_host(printed)
    assert not (lab.folder / "results").exists()
    assert run_on_gpu_host(ON_THE_CPU, "gpu_layers=0").status == "complete"


def test_what_fits_is_asked_once_and_experts_on_the_cpu_are_no_full_offload(lab, run_on_gpu_host):
    fitted = r'-c 512 -ngl 31 -ot "blk\.3\.ffn_down.*=CUDA1,blk\.4\.ffn_(up|down)_exps=CPU"'
    lab.write("my build/bin/llama-fit-params", f"#!/bin/sh\ncat <<'.'\n{fitted}\n.").chmod(0o755)
    printed = ON_THE_GPU.format(31) + "\nsystem_info: n_threads = 2 | CPU : SSE3 = 1 |"
    (arm,) = run_on_gpu_host(printed, progress=(heard := Listener())).arms

    argv = lab.asked()[-1]["argv"]
    assert "--n-gpu-layers 31" in " ".join(argv)
    assert argv[-2:] == ["-ot", fitted.split('"')[1]]
    assert arm.settings.effective["tensors_on_cpu"] is True
    assert any("stays on the CPU" in warning for warning in heard.warnings)
    assert any("does not use this CPU's AVX2" in warning for warning in heard.warnings)


@pytest.mark.parametrize(("settings", "starts"), [((), 2), (("context=512",), 1)])
def test_the_start_that_settles_is_left_out_if_it_is_the_same_as_the_first(
    lab, run_on_gpu_host, settings, starts
):
    (arm,) = run_on_gpu_host(ON_THE_GPU.format(31), *settings).arms

    assert len({note["pid"] for note in lab.asked() if note["prompt"] == QUESTION}) == starts
    assert arm.settings.sent["gpu_layers"] == "all"


def test_an_offload_that_changes_during_the_round_stops_it(lab, run_on_gpu_host):
    class Meddler(Progress):
        def stand(self, standing):
            if standing and standing.done:
                lab.server_command(template="{prompt}", print=ON_THE_GPU.format(12))

    with pytest.raises(Untrusted, match="gpu_layers was 31, and is now 12"):
        run_on_gpu_host(ON_THE_GPU.format(31), progress=Meddler())
    assert lab.tests_by_process() == ["abcd"]


def test_tools_that_the_template_hides_are_prompted_unless_native_was_asked_for(lab, serve):
    url = serve(template="{prompt}", props={"chat_template": "{{ messages }}"}).url
    flags = ["round", "--url", url, "--suite", "agentic", "--limit", 1, "--order", "fixed"]

    assert lab.json(*flags, "--no-report")["arms"][0]["factors"]["protocol.tools"] == "prompted"
    refusal = lab.json(*flags, "--set", "protocol.tools=native", expect=3)["error"]
    assert "does not show tools to the model" in refusal
