"""Tiny models with random weights, in the files and tensor names that their makers publish."""

import json
import shutil

import numpy as np

from tests.real import MODEL
from whybench.models import hub
from whybench.models.locate import locate

WIDTH, HEAD, VOCABULARY, EXPERTS = 64, 64, 49_152, 4
TOKENIZER = ("tokenizer.json", "tokenizer_config.json")
COMMON = {
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "head_dim": HEAD,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-6,
    "max_position_embeddings": 4096,
    "vocab_size": VOCABULARY,
    "eos_token_id": 2,
    "tie_word_embeddings": False,
}


class Tensors(dict):
    """Each tensor is seeded by its place, so two variants of a model share what they both have."""

    def random(self, name, *shape, around=0.0):
        spread = 0.1 if len(shape) == 1 else 1 / np.sqrt(shape[-1])
        self[name] = self._generator().normal(around, spread, shape).astype(np.float32)

    def codes(self, name, *shape, low=0, high=256):
        self[name] = self._generator().integers(low, high, shape, np.uint8)

    def _generator(self):
        return np.random.default_rng(len(self))

    def ends(self, model, norm):
        self.random(f"{model}.embed_tokens.weight", VOCABULARY, WIDTH)
        self.random(f"{model}.norm.weight", WIDTH, around=norm)
        self.random("lm_head.weight", VOCABULARY, WIDTH)

    def norms(self, layer, norm):
        self.random(f"{layer}.input_layernorm.weight", WIDTH, around=norm)
        self.random(f"{layer}.post_attention_layernorm.weight", WIDTH, around=norm)

    def attention(self, layer, *, norm=None, gated=False):
        rows = {"q": (4 if gated else 2) * HEAD, "k": HEAD, "v": HEAD, "o": WIDTH}
        for part, count in rows.items():
            columns = 2 * HEAD if part == "o" else WIDTH
            self.random(f"{layer}.self_attn.{part}_proj.weight", count, columns)
            if norm is None:
                self.random(f"{layer}.self_attn.{part}_proj.bias", count)
            elif part in "qk":
                self.random(f"{layer}.self_attn.{part}_norm.weight", HEAD, around=norm)

    def linear_attention(self, layer):
        """Two key heads and four value heads of 32, so that the converter has heads to reorder."""
        for part, rows in {"qkv": 256, "z": 128, "a": 4, "b": 4}.items():
            self.random(f"{layer}.linear_attn.in_proj_{part}.weight", rows, WIDTH)
        self.random(f"{layer}.linear_attn.conv1d.weight", 256, 1, 4)
        self.random(f"{layer}.linear_attn.A_log", 4)
        self.random(f"{layer}.linear_attn.dt_bias", 4)
        self.random(f"{layer}.linear_attn.norm.weight", 32, around=1)
        self.random(f"{layer}.linear_attn.out_proj.weight", WIDTH, 128)

    def mlp(self, block):
        for part in ("gate", "up", "down"):
            self.random(f"{block}.{part}_proj.weight", WIDTH, WIDTH)


def qwen3_5(folder, *, has_mtp=True, declares_mtp=True):
    """It has a vision tower. Fine-tuning drops its MTP tensors, and may keep their key."""
    kinds = ["linear_attention"] * 3 + ["full_attention"]
    text = COMMON | {
        "model_type": "qwen3_5_text",
        "dtype": "bfloat16",
        "num_hidden_layers": 4,
        "layer_types": kinds,
        "full_attention_interval": 4,
        "attn_output_gate": True,
        "linear_conv_kernel_dim": 4,
        "linear_key_head_dim": 32,
        "linear_value_head_dim": 32,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 10_000_000,
            "partial_rotary_factor": 0.25,
            "mrope_interleaved": True,
            "mrope_section": [3, 3, 2],
        },
    }
    config = {
        "architectures": ["Qwen3_5ForConditionalGeneration"],
        "model_type": "qwen3_5",
        "tie_word_embeddings": False,
        "text_config": text | ({"mtp_num_hidden_layers": 1} if declares_mtp else {}),
        "vision_config": {"model_type": "qwen3_5", "depth": 1, "hidden_size": WIDTH},
    }
    tensors = Tensors()
    tensors.ends("model.language_model", norm=0)  # this family adds 1 to its norms' weights
    layers = {f"model.language_model.layers.{n}": kind for n, kind in enumerate(kinds)}
    for layer, kind in (layers | ({"mtp.layers.0": "full_attention"} if has_mtp else {})).items():
        tensors.norms(layer, norm=0)
        tensors.mlp(f"{layer}.mlp")
        if kind == "linear_attention":
            tensors.linear_attention(layer)
        else:
            tensors.attention(layer, norm=0, gated=True)
    if has_mtp:
        tensors.random("mtp.fc.weight", WIDTH, 2 * WIDTH)
        for name in ("norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden"):
            tensors.random(f"mtp.{name}.weight", WIDTH)
    tensors.random("model.visual.blocks.0.attn.qkv.weight", 3 * WIDTH, WIDTH)
    tensors.random("model.visual.merger.linear_fc1.weight", WIDTH, WIDTH)
    return _write(folder, config, tensors, ["model.safetensors-00001-of-00001.safetensors"])


def qwen3_moe(folder):
    config = COMMON | {
        "architectures": ["Qwen3MoeForCausalLM"],
        "model_type": "qwen3_moe",
        "torch_dtype": "bfloat16",
        "num_hidden_layers": 2,
        "num_experts": EXPERTS,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": WIDTH,
        "decoder_sparse_step": 1,
        "mlp_only_layers": [],
        "norm_topk_prob": True,
        "rope_theta": 1_000_000.0,
    }
    tensors = Tensors()
    tensors.ends("model", norm=1)
    for layer in ("model.layers.0", "model.layers.1"):
        tensors.norms(layer, norm=1)
        tensors.attention(layer, norm=1)
        tensors.random(f"{layer}.mlp.gate.weight", EXPERTS, WIDTH)
        for expert in range(EXPERTS):
            tensors.mlp(f"{layer}.mlp.experts.{expert}")
    shards = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
    return _write(folder, config, tensors, shards)


def gpt_oss(folder):
    """Its experts are MXFP4, its config names no dtype, and its shards count from 0."""
    config = COMMON | {
        "architectures": ["GptOssForCausalLM"],
        "model_type": "gpt_oss",
        "num_hidden_layers": 2,
        "layer_types": ["sliding_attention", "full_attention"],
        "sliding_window": 128,
        "attention_bias": True,
        "num_local_experts": EXPERTS,
        "num_experts_per_tok": 2,
        "experts_per_token": 2,
        "swiglu_limit": 7.0,
        "max_position_embeddings": 131_072,
        "rope_theta": 150_000,
        "rope_scaling": {
            "rope_type": "yarn",
            "factor": 32.0,
            "beta_fast": 32.0,
            "beta_slow": 1.0,
            "original_max_position_embeddings": 4096,
            "truncate": False,
        },
        "quantization_config": {
            "quant_method": "mxfp4",
            "modules_to_not_convert": ["model.layers.*.self_attn", "model.layers.*.mlp.router"],
        },
    }
    tensors = Tensors()
    tensors.ends("model", norm=1)
    for layer in ("model.layers.0", "model.layers.1"):
        tensors.norms(layer, norm=1)
        tensors.attention(layer)
        tensors.random(f"{layer}.self_attn.sinks", 2)
        tensors.random(f"{layer}.mlp.router.weight", EXPERTS, WIDTH)
        tensors.random(f"{layer}.mlp.router.bias", EXPERTS)
        for part, rows in {"down_proj": WIDTH, "gate_up_proj": 2 * WIDTH}.items():
            name, shape = f"{layer}.mlp.experts.{part}", (EXPERTS, rows, WIDTH // 32)
            tensors.random(f"{name}_bias", EXPERTS, rows)
            tensors.codes(f"{name}_blocks", *shape, 16)
            tensors.codes(f"{name}_scales", *shape, low=121, high=124)  # powers of two, near 1/32
    shards = [f"model-0000{number}-of-00001.safetensors" for number in (0, 1)]
    return _write(folder, config, tensors, shards)


def _write(folder, config, tensors, shards):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    donor = locate(MODEL)
    for name in TOKENIZER:
        if not (donor.folder / name).exists():
            hub.fetch(MODEL, donor.revision, name)
        shutil.copyfile(donor.folder / name, folder / name)
    places = {}
    for shard, names in zip(shards, np.array_split(sorted(tensors), len(shards)), strict=True):
        (folder / shard).write_bytes(_safetensors({str(name): tensors[name] for name in names}))
        places |= dict.fromkeys(map(str, names), shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return folder


def _safetensors(tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        is_packed = values.dtype == np.uint8
        stored = values if is_packed else (values.view(np.uint32) >> 16).astype(np.uint16)
        offsets = [len(data), len(data := data + stored.tobytes())]
        dtype = "U8" if is_packed else "BF16"
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data
