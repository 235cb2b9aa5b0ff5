"""How much more gets done with eight requests in flight, against a server that takes 1 s a reply.

python -m benchmarks.concurrency
"""

import json
import os
import tempfile
import time
from pathlib import Path

from tests.scripted.lab import Lab
from tests.scripted.server import ScriptedServer

TESTS = 160

if __name__ == "__main__":
    slow = {"replies": {"Say ok": {"content": ["ok"], "pause": 1}}}
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(slow) as server:
        os.environ["WHYBENCH_HOST_LOCK"] = f"{folder}/host.lock"
        lab = Lab(Path(folder))
        rows = (json.dumps({"input": f"Say ok, {n}.", "target": "ok"}) for n in range(TESTS))
        lab.write("tests.jsonl", "\n".join(rows))
        flags = ["--url", server.url, "--suite", "tests.jsonl", "--order", "fixed", "--no-report"]
        rates, seconds = {}, {}
        for size in (1, 8):
            began = time.perf_counter()
            printed, _ = lab.start(
                "round", *flags, f"--set=concurrency={size}", "--json"
            ).communicate()
            seconds[size] = time.perf_counter() - began
            rates[size] = json.loads(printed)["arms"][0]["throughput"]["trials_per_s"]
            print(f"{size} in flight: {rates[size]:.2f} trials/s, and {seconds[size]:.1f} s in all")
    print(f"The throughput is {rates[8] / rates[1]:.2f} times that of one request at a time,")
    print(f"and the whole command {seconds[1] / seconds[8]:.2f} times as fast.")
