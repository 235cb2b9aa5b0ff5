"""Writes what a bug report needs to show a bisection's change without whybench."""

import json
import shlex
import tempfile
from pathlib import Path
from statistics import fmean

from more_itertools import map_reduce
from pydantic import JsonValue

from whybench.analysis.bisect.bracket import Bracket
from whybench.analysis.bisect.steps import readings
from whybench.analysis.bisect.study import change_of, shared_text, value_of
from whybench.analysis.core.replies import reply_texts
from whybench.chat.prompts import by_likelihood, messages_for
from whybench.chat.toolcalls.sending import as_sent
from whybench.engines import Load
from whybench.engines.client.field_names import request_body
from whybench.engines.llama_cpp.builds import NAME, SERVER
from whybench.engines.llama_cpp.engine import LlamaCpp
from whybench.execute.trial import settings_for
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.records.round import Arm, Trial
from whybench.records.suite import Suite, Test
from whybench.reports.wording import excerpt
from whybench.store.redact import scrub, scrub_all
from whybench.units import count, format_bytes

MAX_REQUEST_CHARS = 2000
EXCERPT_CHARS, CHARS_BEFORE_DIVERGENCE = 120, 60


def repro_of(bracket: Bracket) -> tuple[str, JsonValue]:
    """Return the text and its request, for the test that differs most across the bracket."""
    study, measure, record = bracket.study, bracket.study.measure, bracket.proofs[-1].record
    arms = {arm.name: arm for step in bracket.proofs for arm in step.record.arms}
    good, bad = arms[bracket.builds[0]], arms[bracket.builds[-1]]
    runs = {(t.arm, t.test_key, t.repeat): t for t in readings(study, bracket.proofs)}
    pairs = [
        (runs[good.name, key, repeat], trial)
        for (build, key, repeat), trial in runs.items()
        if build == bad.name and (good.name, key, repeat) in runs
    ]

    def size(pair: tuple[Trial, Trial]) -> float:
        return study.direction * change_of(*pair, measure)

    by_test = map_reduce(pairs, lambda pair: pair[0].test_key)
    pairs = max(by_test.values(), key=lambda own: sum(map(size, own)))
    old, new = max(pairs, key=size)
    suite, test = next((s, t) for s, t in record.tests() if (s.name, t.id) == new.test_key)
    request = _request(suite, test, bad, new)
    if len(asked := json.dumps(request, ensure_ascii=False)) > MAX_REQUEST_CHARS:
        asked = "@request.json"
    placebo = {p.repeat: p.placebo for step in bracket.proofs for p in step.record.passes}
    assert bad.weights
    assert record.host
    lines = {
        "Good": scrub(f"{good.engine.label}, {good.engine.origin} build"),
        "Bad": scrub(f"{bad.engine.label}, {bad.engine.origin} build"),
        "Host": ", ".join([record.host.os, record.host.cpu, *record.host.gpus]),
        "Model": f"{scrub(bad.weights.name)}, {bad.weights.quant}, SHA-256 {bad.weights.sha256}",
        "Start": _command_line(bad, placebo[new.repeat]),
        "Ask": f"curl localhost:8080/v1/chat/completions --json {shlex.quote(asked)}"
        + "  # the key `request` of --json" * asked.startswith("@")
        if request
        else f"The test {test.id}, which is private or is not one chat request",
    }
    start = max(0, len(shared_text(old, new)) - CHARS_BEFORE_DIVERGENCE)
    for side, (label, trial) in enumerate([("Expected", old), ("Got", new)]):
        mean = fmean(value_of(pair[side], measure) or 0 for pair in pairs)
        figures = {
            "score": f"{mean:.0%} of the marks over {count(len(pairs), 'run')}",
            "speed": f"{mean:,.1f} tokens/s of decoding over {count(len(pairs), 'run')}",
            "memory": f"{format_bytes(mean)} of memory at the peak",
        }
        text = scrub(excerpt("".join(reply_texts(trial)), start, EXCERPT_CHARS))
        reply = json.dumps(text, ensure_ascii=False) * (not (test.measure or suite.private))
        lines[label] = ", such as ".join(filter(None, [figures.get(measure), reply]))
    return "\n".join(f"{label:<9}{text}" for label, text in lines.items() if text), request


def _request(suite: Suite, test: Test, arm: Arm, trial: Trial) -> JsonValue:
    protocol = arm.requested.protocol
    is_chat = protocol.harness == "whybench" and not by_likelihood(test, protocol)
    if suite.private or test.task or test.turns or not is_chat:
        return None
    turns, tools = as_sent(messages_for(suite, test, protocol), test.tools, protocol.tools)
    body = request_body(turns, settings_for(arm, test, trial.sampler_seed), arm.spelling)
    body |= {"tools": tools} if tools else {}
    return scrub_all(body)


def _command_line(arm: Arm, placebo: int) -> str:
    if arm.engine.engine != NAME:
        return ""
    engine = LlamaCpp.install(None, describe_host(), arm.engine, Progress())
    sent = (engine.placebo(arm.sent, placebo) if placebo else None) or arm.sent
    load = Load("model.gguf", Path("draft.gguf") if arm.draft else None)
    with tempfile.TemporaryDirectory() as folder:
        return scrub(shlex.join([SERVER, *engine.flags(load, sent, Path(folder))]))
