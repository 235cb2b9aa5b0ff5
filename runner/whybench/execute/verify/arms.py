"""Every setting that the user gave, and on someone else's server our defaults, put to a probe."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from whybench.execute.engine_start import RunnableArm
from whybench.execute.verify import limits, reasoning, samplers, template
from whybench.execute.verify.cache import ProofCache, Resident, engine_identity
from whybench.execute.verify.findings import announce, default_findings, finding
from whybench.execute.verify.fingerprints import Fingerprinter
from whybench.execute.verify.probe_client import ProbeClient
from whybench.execute.verify.proof import Knob, Proof, Unsettled, applied, ignored, unverified
from whybench.execute.verify.samplers import CUTOFFS, DEFAULTS, Defaults, prove_defaults
from whybench.plan.values import PASS_THROUGH
from whybench.progress import Progress
from whybench.records.finding import Finding
from whybench.records.round import Arm, Host
from whybench.records.settings import GREEDY, PROMPT_SETTINGS, Record, Settings
from whybench.units import count, listed, spell

VerdictListener = Callable[[Arm, Finding], None]  # hears each verdict as it is reached
Probe = Callable[[ProbeClient, Knob], Proof]
# Probed at values of our own, so that one verdict holds for all of the user's.
AT_ANY_VALUE: dict[str, Probe] = {
    "temperature": samplers.temperature,
    "top_p": samplers.cutoff,
    "top_k": samplers.cutoff,
    "min_p": samplers.cutoff,
    "sampler_seed": samplers.seed,
    "repeat_penalty": samplers.penalty,
    "presence_penalty": samplers.penalty,
    "frequency_penalty": samplers.penalty,
    "max_tokens": limits.max_tokens,
    "stop": limits.stop,
}
AT_ITS_VALUE: dict[str, Probe] = {
    "reasoning_effort": reasoning.effort,
    "thinking": reasoning.thinking,
    "reasoning_budget": reasoning.budget,
    "system_prompt": template.system_prompt,
    "chat_template": template.chat_template,
    "template_args": template.passed_through,
    "extra_body": template.passed_through,
    "prompt_cache": limits.prompt_cache,
    "speculative": limits.speculative,
}
REPORTED = ("context", "threads", "gpu_layers", "kv_cache_type", "flash_attention", "engine_args")
CONTEXT_ROUNDING = 256  # llama.cpp rounds a context up by less than this


class Habits(Record):
    findings: tuple[Finding, ...]


def verify_arms(
    runnables: Sequence[RunnableArm],
    log: Path,
    progress: Progress,
    *,
    probe: bool = True,
    fingerprint_on: Host | None = None,
    listen: VerdictListener = lambda *_: None,
) -> list[RunnableArm]:
    """Return the arms with their findings, the spelling that works, and any fingerprints."""
    memory, verified = ProofCache(), []
    with Resident(log) as resident:
        prints = probe and fingerprint_on and Fingerprinter(resident, progress, fingerprint_on)
        for runnable in runnables:
            knobs = _knobs(runnable.arm, [other.arm for other in runnables])
            if probe:
                arm = Examination(runnable, resident, memory, progress, listen).of(knobs)
            else:
                arm, skipped = runnable.arm, unverified("the probes were skipped")
                ours = default_findings(arm, dict.fromkeys(_defaults(arm), skipped))
                arm = arm.but(knobs=(*(finding(arm, knob, skipped) for knob in knobs), *ours))
            examined = replace(runnable, arm=arm)
            verified.append(prints.with_fingerprint(examined) if prints else examined)
        if prints:  # placebos come last, since each takes the place of an engine that arms share
            verified = [prints.with_rounding(r) if r.arm.has_placebo else r for r in verified]
    announce([runnable.arm for runnable in verified], progress)
    return verified


@dataclass
class Examination:
    """Of one arm. Its engine is started only if some answer is not known already."""

    runnable: RunnableArm
    resident: Resident
    memory: ProofCache
    progress: Progress
    listen: VerdictListener

    def of(self, knobs: Sequence[Knob]) -> Arm:
        arm, findings = self.runnable.arm, []
        for found in self._findings(knobs):
            self.listen(arm, found)
            findings.append(found)
        dropped = {field for found in findings for field in found.evidence.get("dropped", ())}
        spelling = {
            setting: tuple(field for field in fields if field not in dropped)
            for setting, fields in arm.spelling.items()
        }
        return arm.but(knobs=tuple(findings), spelling=spelling)

    def _findings(self, knobs: Sequence[Knob]) -> Iterator[Finding]:
        arm = self.runnable.arm
        yield from (finding(arm, knob, self._prove(knob)) for knob in knobs)
        yield from default_findings(arm, self._prove_defaults())
        own = self.memory.recall(Habits, arm, self._prompt_settings(), self._habits)
        yield from (habit.but(arm=arm.name) for habit in own.findings)

    def _prove_defaults(self) -> dict[str, Proof]:
        arm = self.runnable.arm
        if not (names := _defaults(arm)):
            return {}
        found = self.memory.recall(Defaults, arm, "defaults", self._probe_defaults).proofs
        proofs = {name: proof for name, proof in found.items() if name in (*names, "sampling")}
        if arm.sent.temperature:  # only now do the cutoffs matter, and greedy replies hide them
            for name in (name for name in names if name in CUTOFFS):
                proof = self._prove(Knob(name, GREEDY[name]))
                dropped = unverified("the server drops it, so it may use a value of its own")
                proofs[name] = dropped if proof.verdict == "ignored" else proof
        return proofs

    def _probe_defaults(self) -> Defaults:
        with self.progress.step("Checking that the default settings take effect"):
            try:
                return prove_defaults(self.resident.client(self.runnable))
            except Unsettled as why:
                return Defaults(proofs=dict.fromkeys(DEFAULTS, unverified(str(why))))

    def _habits(self) -> Habits:
        with self.progress.step("Reading the chat template"):
            return Habits(findings=tuple(template.habits(self.resident.client(self.runnable))))

    def _prompt_settings(self) -> dict[str, Any]:
        return self.runnable.arm.sent.model_dump(mode="json", include=set(PROMPT_SETTINGS))

    def _prove(self, knob: Knob) -> Proof:
        arm = self.runnable.arm
        if knob.name in REPORTED:
            return as_reported(arm, knob)
        if knob.name == "concurrency":
            return _enough_slots(arm)
        if knob.name == "sampling":
            return self._prove_sampling()
        question: list[object] = [knob.name, bool(arm.reasoning_tokens)]
        if knob.name not in AT_ANY_VALUE:
            question += [spell(knob.value), [*map(spell, knob.rivals)], self._prompt_settings()]
        return self.memory.recall(Proof, arm, question, lambda: self._probe(knob))

    def _probe(self, knob: Knob) -> Proof:
        with self.progress.step(f"Checking that {knob.name} takes effect"):
            client = self.resident.client(self.runnable)
            try:
                return (AT_ANY_VALUE | AT_ITS_VALUE)[knob.setting](client, knob)
            except Unsettled as why:
                return unverified(str(why))

    def _prove_sampling(self) -> Proof:
        """Prove `sampling`, which stands for a temperature and any values that are not neutral."""
        sent = self.runnable.arm.sent.given()
        names = [name for name in GREEDY if name == "temperature" or sent[name] != GREEDY[name]]
        parts = {name: self._prove(Knob(name, sent[name])) for name in names}
        whole = applied(f"probes showed the effect of {listed(names, len(names))}", "behaviour")
        for verdict in ("unverified", "ignored"):
            for name, part in parts.items():
                if part.verdict == verdict:
                    whole = part.but(reason=f"for {name}, {part.reason}")
        dropped = tuple(field for part in parts.values() for field in part.dropped)
        verdicts = {name: part.verdict for name, part in parts.items()}
        return whole.but(dropped=dropped).noting(parts=verdicts)


def _defaults(arm: Arm) -> list[str]:
    """Name the values that we send unasked, unless the engine is one of ours and so known."""
    if arm.engine.pinned:
        return []
    asked = arm.requested.settings
    by_makers = GREEDY if asked.sampling == "published" else ()
    unasked = (name for name in DEFAULTS if getattr(asked, name) is None)
    return [n for n in unasked if n not in by_makers or getattr(arm.sent, n) == GREEDY[n]]


def _values(settings: Settings) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in settings.given().items():
        entries = value.items() if name in PASS_THROUGH else ()
        values |= {f"{name}.{key}": entry for key, entry in entries} if entries else {name: value}
    return values


def _knobs(arm: Arm, arms: Sequence[Arm]) -> list[Knob]:
    own = engine_identity(arm)
    peers = [_values(other.requested.settings) for other in arms if engine_identity(other) == own]
    knobs = []
    for name, value in _values(arm.requested.settings).items():
        rivals = {spell(peer[name]): peer[name] for peer in peers if peer.get(name, value) != value}
        knobs.append(Knob(name, value, tuple(rivals.values())))
    return knobs


def as_reported(arm: Arm, knob: Knob) -> Proof:
    if knob.name == "engine_args":
        return unverified("the engine started with them, but whybench cannot tell what they do")
    reported, layers = arm.effective.get(knob.name), arm.effective.get("layers")
    if reported is None:
        return unverified("the engine does not report it")
    agrees = reported == knob.value
    if knob.name == "context" and isinstance(reported, int):
        agrees = 0 <= reported - knob.value < CONTEXT_ROUNDING
    elif knob.name == "gpu_layers" and isinstance(layers, int):
        agrees = reported == (layers if knob.value == "all" else min(knob.value, layers))
    reason = f"the engine reports {spell(reported)}"
    return (applied if agrees else ignored)(reason, "engine report", reported=reported)


def _enough_slots(arm: Arm) -> Proof:
    if not isinstance(slots := arm.effective.get("slots"), int):
        return unverified("the server does not report its slots, so it may queue the requests")
    reason = f"the engine works on {count(slots, 'request')} at a time"
    return (applied if slots >= arm.concurrency else ignored)(
        reason, "engine report", reported=slots
    )
