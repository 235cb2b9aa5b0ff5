"""Our decode speed against llama-bench's, on the same build, weights, threads and depth.

python -m benchmarks.llama_bench_agreement [--engine llama.cpp@BUILD] [--blocks N] [--threads N]

The two take turns in ABBA or BAAB blocks, and each turn is a fresh process. Ours is a whole
`whybench round`, so the cost of serving, sampling and telemetry counts against it.
"""

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import real
from whybench.analysis.stats.estimates import log_ratio
from whybench.engines import split_engine
from whybench.host import describe_host

TARGET = 0.10
PROMPT_TOKENS, REPLY_TOKENS = 64, 128
QUANT = "Q8_0"
SUITE = {
    "name": "agreement",
    "measure": "speed",
    "max_tokens": REPLY_TOKENS,
    "tests": [{"id": "short", "haystack": {"kind": "filler", "tokens": PROMPT_TOKENS}}],
}


def printed_by(command: list[str | Path], folder: Path):
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stdout + run.stderr)
    return json.loads(run.stdout)


def ours(engine: str, threads: int, folder: Path) -> tuple[dict, dict]:
    """The speeds, and what the engine says that it ran with."""
    flags = ["--engine", engine, "--quant", QUANT, "--set", f"threads={threads}"]
    flags += ["--suite", "suite.yaml", "--order", "fixed", "--no-verify", "--no-report", "--json"]
    summary = printed_by([sys.executable, "-m", "whybench", "round", real.MODEL, *flags], folder)
    return summary["speed"]["speeds"][0], summary["arms"][0]["settings"]["effective"]


def theirs(bench: Path, depth: int, effective: dict, folder: Path) -> float:
    flags = {
        "--model": real.model("gguf", QUANT).path,
        "--threads": effective["threads"],
        "--n-gpu-layers": effective["gpu_layers"],
        "--flash-attn": int(effective["flash_attention"]),
        "--n-prompt": 0,
        "--n-depth": depth,
        "--n-gen": REPLY_TOKENS,
        "--repetitions": 1,
        "--output": "json",
    }
    words = [str(word) for flag in flags.items() for word in flag]
    return printed_by([bench, *words], folder)[0]["avg_ts"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="llama.cpp")
    parser.add_argument("--blocks", type=int, default=10)
    parser.add_argument("--threads", type=int, default=describe_host().cores)
    options = parser.parse_args()
    engine, threads = real.engine(*split_engine(options.engine)), options.threads
    own, reference, lots = {}, {}, random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "suite.yaml").write_text(json.dumps(SUITE))
        warm_up, effective = ours(options.engine, threads, folder)
        bench = (engine.tools / "llama-bench", warm_up["prompt_tokens"], effective, folder)
        turns = [
            (own, lambda: ours(options.engine, threads, folder)[0]["decode_tokens_per_s"]),
            (reference, lambda: theirs(*bench)),
        ]
        for block in range(options.blocks):
            lots.shuffle(turns)
            for repeat, in_turn in enumerate([turns, turns[::-1]], start=2 * block + 1):
                for speeds, measure in in_turn:
                    speeds[repeat, "fixed"] = measure()
    estimate, blocks = log_ratio(reference, own)
    ratio, (low, high) = math.exp(estimate.value), map(math.exp, estimate.interval())
    print(f"{engine.build.label}, {QUANT}, {threads} threads, {blocks} blocks")
    for name, speeds in (("whybench", own), ("llama-bench", reference)):
        print(f"{name}: {sum(speeds.values()) / len(speeds):.1f} tokens/s")
    print(f"ratio {ratio:.3f} (95%: {low:.3f} to {high:.3f}; target: within {TARGET:.0%} of 1)")
    return int(abs(ratio - 1) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
