"""The scripted server poses as the user's own llama-server, and prints what that would."""

import pytest

from tests.models.samples import write_gguf
from whybench.progress import Progress
from whybench.workflows.request import request_from_flags
from whybench.workflows.verify import verify

LOG = """system_info: n_threads = 2
load_tensors: CPU_Mapped model buffer size = 136 MiB
llama_kv_cache: K (f16): 1 MiB, V (f16): 1 MiB"""


@pytest.fixture
def run(lab):
    write_gguf(lab.folder / "m.gguf")

    def run(*knobs, settings=(), **script):
        flags = {"model": "m.gguf", "engine": f"llama.cpp@{lab.own_build(**script)}"}
        arms = verify(request_from_flags({**flags, "set": settings}, Progress()), knobs, Progress())
        return {knob.subject: knob.verdict for arm in arms for knob in arm.knobs}

    return run


def test_launch_settings_are_held_against_what_the_engine_reports(run):
    settings = ["threads=2", "context=2048", "gpu_layers=5", "kv_cache_type=q8_0"]
    settings += ["flash_attention=true", "engine_args=--mlock", "speculative=none"]
    assert run(settings=settings, print=LOG, slots=2) == {
        "threads": "applied",
        "context": "ignored",
        "gpu_layers": "ignored",
        "kv_cache_type": "ignored",
        "flash_attention": "unverified",
        "engine_args": "unverified",
        "speculative": "applied",
    }


def test_arms_share_one_start_and_a_verdict_is_kept_until_the_weights_change(lab, run):
    def starts_for_probes():
        lab.notes.unlink(missing_ok=True)
        assert run("reasoning_effort=low,high") == {"reasoning_effort": "ignored"}
        return sum(note["prompt"] == "Ready?" for note in lab.asked())

    assert [starts_for_probes(), starts_for_probes()] == [1, 0]
    write_gguf(lab.folder / "m.gguf", [("Q4_0", 1)])
    assert starts_for_probes() == 1
