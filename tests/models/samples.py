"""Tiny models, and a Progress that remembers."""

import json
import math
from contextlib import contextmanager

import gguf
import numpy as np

from whybench.models.choose import choose
from whybench.models.locate import locate
from whybench.models.obtain import obtain
from whybench.progress import Progress

CONFIG = {"model_type": "llama", "torch_dtype": "bfloat16", "max_position_embeddings": 4096}
DTYPE_BYTES = {"BF16": 2, "U32": 4, "U8": 1}


class Watcher(Progress):
    def __init__(self, agrees=False):
        self.agrees = agrees
        self.notes, self.questions, self.steps = [], [], []

    def note(self, message):
        self.notes.append(message)

    def confirm(self, question):
        self.questions.append(question)
        return self.agrees

    @contextmanager
    def step(self, label, total_bytes=None):
        done = []
        yield done.append
        self.steps.append((label, total_bytes, sum(done)))


def no_tools():
    raise AssertionError("nothing should be built")


def weights_of(model, format="gguf", quant=None):
    return obtain(choose(locate(str(model)), format, quant), no_tools, Progress()).weights


def write_gguf(path, tensors=(("Q8_0", 1),), file_type="Q8_0", metadata=(), **options):
    """Written by llama.cpp's own library. A tensor is a type and a number of 256-weight rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, options.pop("arch", "llama"), **options)
    writer.add_context_length(4096)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{file_type}"])
    for key, value in dict(metadata).items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for number, (name, rows) in enumerate(tensors):
        kind = gguf.GGMLQuantizationType[name]
        shape = gguf.quant_shape_to_byte_shape((rows, 256), kind)
        writer.add_tensor(f"t{number}", np.zeros(shape, np.uint8), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def safetensors_bytes(tensors):
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, (dtype, *shape) in tensors.items():
        start, end = end, end + DTYPE_BYTES[dtype] * math.prod(shape)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(end)


def affine_layer(name, bits, rows):
    """`rows` rows of 64 weights, packed as MLX does."""
    return {
        f"{name}.weight": ("U32", rows, 2 * bits),
        f"{name}.scales": ("BF16", rows, 1),
        f"{name}.biases": ("BF16", rows, 1),
    }


def write_folder(folder, tensors=None, **config):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    (folder / "tokenizer.json").write_text("{}")
    content = safetensors_bytes(tensors or {"a.weight": ("BF16", 4, 64)})
    (folder / "model.safetensors").write_bytes(content)
    return folder


def write_4bit(folder, **config):
    quantization = {"bits": 4, "group_size": 64}
    return write_folder(folder, affine_layer("a", 4, 4), quantization=quantization, **config)
