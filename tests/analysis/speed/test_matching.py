import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analysis.builders import FIXTURE
from tests.analysis.speed.rounds import SERVER, arm
from tests.models.samples import affine_layer, weights_of, write_folder
from whybench.analysis.speed.matching import mismatch

REAL_CONFIGS = Path(__file__).parents[4] / "shared" / "data" / "mlx-configs"


def reweighed(subject, **changes):
    return subject.but(weights=subject.weights.but(**changes))


def test_the_two_8_bit_builds_of_one_source_match():
    assert mismatch(arm(bits=8.51), arm("b", "8bit", 8.5)) is None


@pytest.mark.parametrize(
    ("quant", "bits", "advice"),
    [
        ("Q4_K_M", 6.17, "Q8_0 against 8bit"),  # a small model, whose other GGUFs are unusual too
        ("Q4_K_M", 4.9, "IQ4_XS against 4bit"),
        ("Q6_K", 6.56, "Q6_K against 6bit"),
    ],
)
def test_unmatched_bits_are_refused_with_the_quants_that_would_match(quant, bits, advice):
    why = mismatch(arm("a", quant, bits), arm("b", "4bit", 4.5))
    assert f"{quant} has {bits:.2f} bits per weight, 4bit has 4.50" in why
    assert f"{advice} would match" in why


@given(st.floats(2, 16), st.floats(2, 16))
def test_bits_match_within_5_percent_whichever_arm_comes_first(ours, theirs):
    a, b = arm(bits=ours), arm("b", "4bit", theirs)
    assert (mismatch(a, b) is None) == (mismatch(b, a) is None)
    if abs((gap := max(ours, theirs) / min(ours, theirs)) - 1.05) > 1e-9:
        assert (mismatch(a, b) is None) == (gap < 1.05)


@pytest.mark.skipif(not REAL_CONFIGS.is_dir(), reason="needs ../shared/data/mlx-configs")
@pytest.mark.parametrize(
    ("model", "rows_at_4_bits", "matches"),
    [
        ("Qwen3-0.6B", 100, True),
        ("Qwen3.6-35B-A3B", 100, False),
        ("Qwen3.6-35B-A3B", 4000, True),
        ("gemma-4-26b-a4b-it", 100, False),
        ("gemma-4-26b-a4b-it", 4000, True),
    ],
)
def test_a_published_4bit_is_judged_by_its_tensors(tmp_path, model, rows_at_4_bits, matches):
    config = json.loads((REAL_CONFIGS / f"mlx-community_{model}-4bit.config.json").read_text())
    tensors = affine_layer("experts", 4, rows_at_4_bits)
    for layer, entry in config["quantization"].items():
        if isinstance(entry, dict):
            tensors |= affine_layer(layer, entry["bits"], 1)
    weights = weights_of(write_folder(tmp_path / "m", tensors, **config), "mlx", "4bit")
    gguf = reweighed(arm("a", "Q4_0", 4.5), source_sha256=weights.sha256)
    why = mismatch(gguf, arm("b", "4bit").but(weights=weights))
    assert why is None if matches else "mixed-4/8bit has" in why


def test_a_name_does_not_make_two_sets_of_weights_one_model():
    ours = reweighed(arm(), source_sha256=None, revision=None)
    assert "Nothing shows" in mismatch(ours, reweighed(ours, sha256="other"))
    assert "m and n are the same model" in mismatch(arm(), arm(model="n"))
    assert mismatch(ours, ours) is None


def test_quants_published_in_one_commit_are_one_model_if_their_sizes_agree():
    ours = reweighed(arm(), source_sha256=None)
    assert mismatch(ours, reweighed(ours, sha256="other")) is None
    assert mismatch(ours, reweighed(ours, sha256="other", parameters=7))


@pytest.mark.parametrize(
    ("gguf", "mlx", "matches"),
    [
        ("f16", "model", True),
        ("bf16", "model", True),
        ("q8_0", "q8_0", True),
        ("q8_0", "model", False),
        ("f32", "model", False),
        ("f16/q8_0", "model", False),
    ],
)
def test_the_kv_caches_must_take_the_same_bytes(gguf, mlx, matches):
    assert (mismatch(arm(kv=gguf), arm("b", "8bit", kv=mlx)) is None) == matches


def test_a_model_in_float32_keeps_its_cache_in_float32():
    assert "f16 and f32" in mismatch(arm("a", "F32", 32), arm("b", "f32", 32))


def test_what_is_unknown_is_not_matched():
    silent = arm().but(effective={})
    assert "unknown and unknown" in mismatch(silent, silent)
    assert "unknown which weights and quant ollama" in mismatch(
        arm(engine=SERVER), arm(engine=SERVER)
    )


def test_speculation_must_be_the_same_however_it_was_switched_on():
    by_flag = arm().but(effective={"kv_cache_type": "f16", "speculative.types": "draft-mtp"})
    drafted = arm().but(draft=arm(model="tiny").weights)
    assert "none against mtp" in mismatch(arm(speculative="none"), arm(speculative="mtp"))
    assert "none against draft-mtp" in mismatch(arm(), by_flag)
    assert "draft model tiny" in mismatch(arm(), drafted)
    assert mismatch(drafted, drafted.but(draft=arm("b", "8bit", model="tiny").weights)) is None
    assert mismatch(arm(), arm(speculative="none")) is None


def test_arms_of_rounds_on_different_hosts_are_not_matched():
    here = FIXTURE.record
    rebooted = here.but(host=here.host.but(memory_bytes=here.host.memory_bytes - 4096))
    elsewhere = here.but(host=here.host.but(cpu="Apple M3"))
    assert mismatch(here.with_host(arm()), rebooted.with_host(arm())) is None
    assert "different hosts" in mismatch(here.with_host(arm()), elsewhere.with_host(arm()))
