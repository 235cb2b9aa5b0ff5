"""How closely each engine's log-probabilities match a plain transformers forward pass in float32.

python -m benchmarks.likelihood_agreement [ENGINE[@BUILD] ...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download

from tests import real
from whybench.engines import Load, split_engine
from whybench.engines.likelihood import continuation_logprobs
from whybench.models.converter import converter_command
from whybench.progress import Progress
from whybench.records.settings import Settings

TARGET = 0.05
UNQUANTISED = {"gguf": "F16", "mlx": "f32"}
CASES = [
    ("The capital of France is", [" Paris.", " Oslo, of course.", " a cheese"]),
    ("Question: 2 + 2?\nA. 3\nB. 4\nAnswer:", [" A", " B", " B. 4"]),
    ("Water freezes at ", ["zero degrees", "100 degrees"]),  # " zero" spans the boundary
    ("In Japanese, a cat is", [" 猫 🐈", " neko"]),  # tokens that end within a character
]
# Every token of each whole text, so that it knows nothing of how whybench splits them.
REFERENCE = """
import json, sys, torch
from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)
for text in json.load(sys.stdin):
    tokens = tokenizer(text, return_tensors="pt").input_ids
    with torch.no_grad():
        rows = model(tokens).logits[0, :-1].log_softmax(-1)
    print(json.dumps(rows.gather(1, tokens[0, 1:, None])[:, 0].tolist()))
"""


def reference_logprobs() -> list[list[float]]:
    revision = real.model("gguf").weights.revision
    folder = snapshot_download(
        real.MODEL, revision=revision, allow_patterns=["*.json", "*.txt", "*.safetensors"]
    )
    texts = [prefix + text for prefix, continuations in CASES for text in continuations]
    python = converter_command(Progress())[0]
    command = [python, "-I", "-c", REFERENCE, folder]
    run = subprocess.run(command, input=json.dumps(texts), capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)
    return [json.loads(line) for line in run.stdout.splitlines()]


def engine_logprobs(name: str) -> tuple[str, list[list[float]]]:
    engine = real.engine(*split_engine(name))
    quant = UNQUANTISED[engine.format]
    load = Load(str(real.model(engine.format, quant).path))
    settings = engine.complete(load, Settings(context=256))
    with (
        tempfile.TemporaryDirectory() as scratch,
        engine.start(load, settings, Path(scratch, "log")) as server,
    ):
        scored = [values for case in CASES for values in continuation_logprobs(server, *case)]
    return f"{engine.build.label}, {quant}", scored


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=["llama.cpp", "mlx"])
    names = parser.parse_args().engines
    reference, missed = reference_logprobs(), False
    for name in names:
        label, scored = engine_logprobs(name)
        gaps = [
            abs(ours - theirs)
            for values, whole in zip(scored, reference, strict=True)
            for ours, theirs in zip(values, whole[-len(values) :], strict=True)
        ]
        missed |= max(gaps) > TARGET
        print(
            f"{label}: {len(gaps)} tokens, mean gap {sum(gaps) / len(gaps):.4f}, "
            f"largest {max(gaps):.4f} (target {TARGET})"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
