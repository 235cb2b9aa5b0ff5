"""The order effect of a prompt cache, and its absence on an isolated engine.

The effect is one of rounding, so it needs a model whose next words are often close. With random
weights they are, and the test takes a fraction of the time that a pretrained model needs.
"""

import json

import pytest

from tests import real
from tests.models import architectures
from tests.tiny.rounds import on_both_engines

pytestmark = pytest.mark.real
PROMPTS = [
    "Describe the sea at night.",
    "Explain how bread is made.",
    "Write a story about a robot.",
    "Write a story about a lighthouse.",
]
OPENINGS = ["The sea at night looked like", "The old robot opened its eyes and"]


def llama_cpp_case(_):
    """It rounds differently when it reads a prompt in other batches."""
    return PROMPTS, ["--set", "max_tokens=40"]


def mlx_case(lab):
    """Its CPU backend rounds alike in any batch, but it reads a fresh prompt before it quantises
    the cache. So the effect needs a quantised cache, and a first test that finds nothing in it.
    """
    bare = lab.write("bare.jinja", "{{ messages[-1].content }}")
    flags = ["--set", "max_tokens=8", "--set", "kv_cache_type=q4_0"]
    return OPENINGS, [*flags, "--set", f"chat_template={bare}"]


@on_both_engines
def test_the_prompt_cache_makes_replies_depend_on_order_and_the_default_does_not(lab, engine):
    prompts, flags = {"llama.cpp": llama_cpp_case, "mlx": mlx_case}[engine](lab)
    lab.write("open.jsonl", "\n".join(json.dumps({"input": p, "target": "x"}) for p in prompts))
    flags += [architectures.qwen3_moe(lab.folder / "random"), *real.quickly(engine)]
    flags += ["--suite", "open.jsonl", "--order", "fixed,reversed"]
    flags += ["--set", "context=256", "--no-verify", "--no-report"]

    cached, *_ = lab.json("round", *flags, "--repeats", 2, "--set", "prompt_cache=true")["findings"]
    assert (cached["subject"], cached["verdict"]) == ("reply", "found")
    assert cached["evidence"]["candidate"] == "settings.prompt_cache"

    isolated, *_ = lab.json("round", *flags)["findings"]
    assert (isolated["subject"], isolated["verdict"]) == ("reply", "ruled-out")
