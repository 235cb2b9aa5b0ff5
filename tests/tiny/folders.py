"""Builds a Hugging Face model folder from a trained core and SmolLM2's tokenizer.

A core holds the layers, and the embeddings of only those tokens that its lessons have.
"""

import json
import struct
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from tests.real import MODEL
from tests.tiny.lessons import END

CONFIG = {
    "architectures": ["Qwen3ForCausalLM"],
    "model_type": "qwen3",
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "intermediate_size": 192,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "head_dim": 32,
    "max_position_embeddings": 32768,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e6,
    "tie_word_embeddings": False,
    "torch_dtype": "float32",
    "bos_token_id": 1,
    "eos_token_id": 2,
}
VOCABULARY_STEP = 64  # MLX quantises in groups of this size


def write_tokenizer(folder, markers):
    """Write SmolLM2's tokenizer with the markers added, and a config that has room for them.

    `markers` says of each whether it is special. Added tokens leave the pre-tokenizer as it is,
    so llama.cpp's converter still recognises it.
    """
    tokenizer, settings = (
        json.loads(Path(hf_hub_download(MODEL, name)).read_bytes())
        for name in ("tokenizer.json", "tokenizer_config.json")
    )
    size = len(tokenizer["model"]["vocab"])
    for number, (text, special) in enumerate(markers.items(), start=size):
        token = settings["added_tokens_decoder"]["0"] | {"content": text, "special": special}
        settings["added_tokens_decoder"][str(number)] = token
        tokenizer["added_tokens"].append({"id": number, **token})
    del settings["chat_template"], settings["vocab_size"]
    settings |= {"eos_token": END, "model_max_length": CONFIG["max_position_embeddings"]}
    size += len(markers)
    config = CONFIG | {"vocab_size": size + -size % VOCABULARY_STEP}
    files = {"tokenizer": tokenizer, "tokenizer_config": settings, "config": config}
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return config


def write_model(folder, core, markers, template):
    size = write_tokenizer(folder, markers)["vocab_size"]
    (folder / "chat_template.jinja").write_text(template)
    tensors = dict(np.load(core))
    for name, ids in [("model.embed_tokens.weight", "read"), ("lm_head.weight", "written")]:
        rows, used = np.zeros(size, int), tensors.pop(ids)  # row 0 is that of any other token
        rows[used] = np.arange(len(used))
        tensors[name] = tensors[name][rows]
    _write_safetensors(folder / "model.safetensors", tensors)


def _write_safetensors(path, tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in tensors.items():
        start, data = len(data), data + tensor.astype("<f4").tobytes()
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
