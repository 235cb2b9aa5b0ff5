"""Whether fingerprints put known changes in their right class, on real engines.

python -m benchmarks.fingerprints [STUDY ...] [--model MODEL] [--only WORD ...]
python -m benchmarks.fingerprints --rerolls ENGINE N

Each change is a whole round of one test. Pinned arms' fingerprints are cached, so a run that was
cut short goes on quickly.
"""

import argparse
import json
import shlex
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import whybench
from tests import real
from whybench.analysis.fingerprint import compare_fingerprints
from whybench.engines import Load
from whybench.errors import WhybenchWarning
from whybench.execute.engine_start import scratch_log
from whybench.execute.first_start import ProvisionedArm
from whybench.execute.verify.fingerprints import PLACEBO_PROMPTS, take_fingerprint
from whybench.execute.verify.probe_client import ProbeClient
from whybench.records.round import Arm, ArmSpec
from whybench.records.settings import Settings
from whybench.store.rounds import SavedRound

ROPE = ["--rope-freq-base", "10000"]  # llama's first one, where these models have 100,000
Case = tuple[str, str, dict[str, Any], dict[str, Any]]  # a name, the right class, and A and B


def llama(model: str, engine: str = "llama.cpp@9222", quant: str = "Q8_0", **given: Any) -> dict:
    settings = {"context": 256, "threads": 1, "flash_attention": False} | given
    return {"model": model, "engine": engine, "quant": quant, "set": settings}


def changes(model: str) -> Iterator[Case]:
    flash = {"flash_attention": True}  # a quantised cache needs it
    for name, right, changed in [
        # An idle flag, or both would be one cached fingerprint.
        ("None", "identical", {"engine_args": ["--timeout", "601"]}),
        ("Batch size 8", "rounding", {"engine_args": ["-ub", "8"]}),
        ("Flash attention", "rounding", flash),
        ("KV cache q8_0", "rounding", flash | {"kv_cache_type": "q8_0"}),
        ("KV cache q4_0", "probabilities", flash | {"kv_cache_type": "q4_0"}),
        ("A wrong rope base", "probabilities", {"engine_args": ROPE}),
        ("Q4_0", "probabilities", {"quant": "Q4_0"}),
        ("Repeat penalty 1.1", "sampler", {"repeat_penalty": 1.1}),
    ]:
        yield name, right, llama(model), llama(model, **changed)


def engines(model: str) -> Iterator[Case]:
    for engine in ("llama.cpp@8646", "llama.cpp@source", "llama-cpp-python"):
        yield engine, "rounding", llama(model), llama(model, engine)


def mlx(model: str) -> Iterator[Case]:
    arm = {"model": model, "engine": "mlx", "set": {"context": 256}}
    yield "MLX 4 bits", "probabilities", arm | {"quant": "8bit"}, arm | {"quant": "4bit"}


def launched(model: str) -> Iterator[Case]:
    """Change what a script does, behind one and the same --launch command."""
    executable, weights = (
        real.engine("llama.cpp", "9222").executable,
        real.model("gguf", None, model),
    )
    serve = [str(executable), "-m", str(weights.path), "-c", "256", "-t", "1", "-np", "1"]
    base = {"launch": "sh serve.sh {port}", "script": serve}
    yield "Launched, batch size 8", "rounding", base, base | {"script": [*serve, "-ub", "8"]}
    yield "Launched, a wrong rope base", "probabilities", base, base | {"script": serve + ROPE}


STUDIES = {study.__name__: study for study in (changes, engines, mlx, launched)}


def rerolls(model: str, engine_name: str, placebos: int) -> None:
    """Print how many greedy replies each placebo changes, and how many are new."""
    is_mlx = engine_name == "mlx"
    engine = real.engine(engine_name, None if is_mlx else "9222")
    load = Load(str(real.model(engine.format, None, model).path))
    given = Settings(**({} if is_mlx else {"threads": 1}), context=256)
    arm = ProvisionedArm(ArmSpec(name="", settings=given), engine, load).as_arm()
    sent, seen = engine.complete(load, arm.sent), []
    print("| Placebo | Gap | Replies that differ | Unlike all before |\n|--:|--:|--:|--:|")
    for number in range(placebos + 1):
        launch = engine.placebo(sent, number) if number else sent
        with scratch_log() as log, engine.start(load, launch, log) as server:
            taken = take_fingerprint(ProbeClient(server, arm), PLACEBO_PROMPTS)
        seen.append((taken, {tuple(step.taken for step in reply) for reply in taken.replies}))
        (base, usual), (_, replies) = seen[0], seen[-1]
        new = replies.difference(*(earlier for _, earlier in seen[:-1]))
        if number:
            figures = f"{base.gap_to(taken):.3f} | {len(replies - usual)} | {len(new)}"
            print(f"| {number} | {figures} of {len(replies)} |", flush=True)


def arm_of(config: dict[str, Any], known: dict[str, Arm]) -> Arm:
    if (key := json.dumps(config)) not in known:
        config = dict(config)
        if script := config.pop("script", None):
            Path("serve.sh").write_text(f'exec {shlex.join(script)} --port "$1"\n')
        ran = whybench.run(**config, suite=["one.jsonl"], order=["fixed"], no_report=True)
        (known[key],) = SavedRound.open(Path(ran.to_dict()["round"])).record.arms
    return known[key]


def classify(a: Arm, b: Arm) -> tuple[str, str]:
    """Return the class that the findings give, and the figures behind it."""
    findings = compare_fingerprints(a, b)
    evidence = findings[1].evidence
    unclear = [
        f.subject if f.verdict == "found" else f"{f.subject} {f.verdict}"
        for f in findings
        if f.verdict != "ruled-out"
    ]
    clear = "rounding" if evidence.get("rounding") else "identical"
    gap, scale = evidence.get("gap") or 0, evidence.get("rounding_gap")
    figures = f"{gap:.3f} | {scale:.3f} | {gap / scale:.1f}" if scale else f"{gap:.3f} | | "
    return ", ".join(unclear) or clear, figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--model", default=real.MODEL)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the changes' names")
    parser.add_argument("--rerolls", nargs=2, metavar=("ENGINE", "N"), help="try N placebos")
    options = parser.parse_args()
    warnings.simplefilter("ignore", WhybenchWarning)  # they are about speed
    if options.rerolls:
        return rerolls(options.model, options.rerolls[0], int(options.rerolls[1]))
    cases = [case for name in options.studies or STUDIES for case in STUDIES[name](options.model)]
    known: dict[str, Arm] = {}
    wrong = 0
    print("| Change | Gap | Rounding | Ratio | Class |\n|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        test = {"id": "1", "input": "Hi", "target": "Hello", "max_tokens": 2}
        Path("one.jsonl").write_text(json.dumps(test))
        for name, right, a, b in cases:
            if any(word in name for word in options.only):
                given, figures = classify(arm_of(a, known), arm_of(b, known))
                wrong += given != right
                note = "" if given == right else f" (WRONG: it is {right})"
                print(f"| {name} | {figures} | {given}{note} |", flush=True)
    return sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
