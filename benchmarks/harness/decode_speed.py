"""Whether whybench and its telemetry slow a real llama.cpp down, against the bare loop.

python -m benchmarks.harness.decode_speed [BLOCKS]

Both ask one server for the same tokens, in ABBA and BAAB blocks, and the server does the timing.
"""

import json
import math
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks.harness import bare_loop
from tests import real
from whybench.analysis.stats.estimates import Estimate
from whybench.engines import Load
from whybench.records.settings import GREEDY, Settings

QUESTION = "Tell a long story about a lighthouse."
TOKENS = 96


def by_bare_loop(server, _):
    more = {**GREEDY, "max_tokens": TOKENS, "ignore_eos": True, "cache_prompt": False}
    bare_loop.ask(server.http, "Ready?", more | {"max_tokens": 2})
    timings = bare_loop.ask(server.http, QUESTION, more)[-1]["timings"]
    return (timings["predicted_n"] - 1) / timings["predicted_ms"] * 1000


def by_whybench(server, folder):
    flags = f"--url {server.http.base_url} --suite speed.jsonl --order fixed --no-report --json"
    flags += " --no-verify"  # the probes come before the timed trial, and take ten times as long
    command = [sys.executable, "-m", "whybench", "round", *flags.split()]
    environment = os.environ | {"WHYBENCH_HOST_LOCK": str(folder / "host.lock")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return json.loads(done.stdout)["arms"][0]["decode_tokens_per_s"]


def main(blocks=10):
    engine, load = real.engine("llama.cpp"), Load(str(real.model("gguf").path))
    settings = engine.complete(load, Settings(context=512))
    dice, log_ratios = random.Random(0), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        test = {"input": QUESTION, "measure": "speed", "max_tokens": TOKENS}
        (folder / "speed.jsonl").write_text(json.dumps(test))
        with engine.start(load, settings, folder / "engine.log") as server:
            for _ in range(blocks):
                first, second = dice.sample([by_bare_loop, by_whybench], 2)
                speeds = {first: [], second: []}
                for way in (first, second, second, first):
                    speeds[way].append(math.log(way(server, folder)))
                log_ratios.append(fmean(speeds[by_whybench]) - fmean(speeds[by_bare_loop]))
    ratio = Estimate.mean_of(log_ratios)
    low, high = map(math.exp, ratio.interval())
    print(
        f"Decode speed under whybench is {math.exp(ratio.value):.1%} of the bare loop's "
        f"(95% interval {low:.1%} to {high:.1%}; {blocks} blocks, {settings.threads} threads; "
        "target: 98%)."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
