import hashlib
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.models.samples import affine_layer, weights_of, write_4bit, write_folder
from whybench.errors import BadInput
from whybench.models.config import read_config
from whybench.models.locate import locate
from whybench.models.safetensors import read_entries

REAL_CONFIGS = Path(__file__).parents[3] / "shared" / "data" / "mlx-configs"
KEYS = ["bits", "mode", "quantization", "quantization_config", "text_config", "dtype", "shape"]
jsons = st.recursive(
    st.none() | st.integers(-1, 9) | st.sampled_from(["affine", "BF16"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=5,
)


@pytest.mark.parametrize("bits", [3, 4, 6])
def test_scales_and_biases_count_as_bits_but_not_as_weights(tmp_path, bits):
    folder = write_folder(tmp_path / "m", affine_layer("a", bits, 4), quantization={"bits": bits})
    weights = weights_of(folder, "mlx")
    assert (weights.quant, weights.quant_note) == (f"{bits}bit", None)
    assert (weights.parameters, weights.bits_per_weight) == (256, bits + 0.5)


def test_a_layer_of_its_own_width_makes_a_mix(tmp_path):
    tensors = affine_layer("a", 4, 3) | affine_layer("lm_head", 8, 1)
    folder = write_folder(tmp_path / "m", tensors, quantization={"bits": 4, "lm_head": {"bits": 8}})
    weights = weights_of(folder, "mlx", "4bit")
    assert (weights.quant, weights.bits_per_weight) == ("mixed-4/8bit", 5.5)
    assert "75% 4bit, 25% 8bit" in weights.quant_note


def test_mxfp4_is_not_called_4bit(tmp_path):
    experts = {"a.weight": ("U32", 1, 8), "a.scales": ("U8", 1, 2)}
    table = {"bits": 4, "mode": "mxfp4"}
    weights = weights_of(write_folder(tmp_path / "m", experts, quantization=table), "mlx")
    assert (weights.quant, weights.bits_per_weight) == ("mxfp4", 4.25)
    tensors, table = experts | affine_layer("b", 8, 1), table | {"b": {"bits": 8}}
    weights = weights_of(write_folder(tmp_path / "mix", tensors, quantization=table), "mlx")
    assert (weights.quant, weights.bits_per_weight) == ("mixed-mxfp4/8bit", 6.375)


@pytest.mark.parametrize(
    ("name", "label", "context"),
    [
        ("Qwen3-0.6B-4bit", "4bit", 40960),
        ("Qwen3.6-35B-A3B-4bit", "mixed-4/8bit", 262144),
        ("gemma-4-26b-a4b-it-4bit", "mixed-4/8bit", 262144),
    ],
)
def test_published_configs(name, label, context):
    path = REAL_CONFIGS / f"mlx-community_{name}.config.json"
    if not path.exists():
        pytest.skip("the sample configs are not beside this checkout")
    config = read_config(path)
    assert (config.mlx_quantization.label, config.trained_context) == (label, context)


def test_a_generation_config_is_hashed_apart_from_the_weights(tmp_path):
    folder = write_4bit(tmp_path / "m")
    before = weights_of(folder, "mlx")
    text = b'{"repetition_penalty": 1.15, "top_k": 20, "top_p": null, "do_sample": true}'
    (folder / "generation_config.json").write_bytes(text)
    after = weights_of(folder, "mlx")
    assert after.published_sampling == {"repeat_penalty": 1.15, "top_k": 20}
    assert after.generation_config_sha256 == hashlib.sha256(text).hexdigest()
    assert after.sha256 == before.sha256
    (folder / "tokenizer.json").write_text('{"other": 1}')
    assert weights_of(folder, "mlx").sha256 != before.sha256


@pytest.mark.parametrize("length", [0, 5, 40, -1])
def test_a_cut_off_file_is_refused(tmp_path, length):
    file = write_folder(tmp_path / "m") / "model.safetensors"
    file.write_bytes(file.read_bytes()[:length])
    with pytest.raises(BadInput, match="cut off"):
        locate(str(file.parent))


@settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(jsons)
def test_odd_json_raises_nothing_but_bad_input(tmp_path, content):
    text = json.dumps(content).encode()
    (tmp_path / "config.json").write_bytes(text)
    (tmp_path / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text)
    with suppress(BadInput):
        read_config(tmp_path / "config.json")
    with suppress(BadInput):
        read_entries(tmp_path / "model.safetensors")


@pytest.mark.parametrize(
    "idle",
    [
        "model.visual.blocks.0.attn.qkv.weight",
        "vision_tower.encoder.layers.0.mlp.fc1.weight",
        "model.embed_audio.embedding_projection.weight",
        "multi_modal_projector.linear_1.weight",
        "mtp.layers.0.mlp.up_proj.weight",
        "model.layers.2.eh_proj.weight",
    ],
)
def test_only_the_language_model_counts_among_the_parameters(tmp_path, idle):
    tensors = {"model.layers.1.mlp.up_proj.weight": ("BF16", 4, 64), idle: ("BF16", 8, 64)}
    folder = write_folder(tmp_path / "m", tensors, num_hidden_layers=2, num_nextn_predict_layers=1)
    assert weights_of(folder, "mlx", "bf16").parameters == 256
