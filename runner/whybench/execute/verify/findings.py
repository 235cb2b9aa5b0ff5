"""Puts proofs into findings, tells the user of them, and refuses settings that are ignored."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from whybench.errors import Untrusted
from whybench.execute.verify.proof import Knob, Proof
from whybench.progress import Progress
from whybench.records.finding import Finding, ProbeEvidence
from whybench.records.round import Arm
from whybench.units import listed, spell

NEED_SAMPLING = ("top_p", "top_k", "min_p", "sampler_seed")
SHOWN_CHARACTERS = 40


def finding(arm: Arm, knob: Knob, proof: Proof) -> Finding:
    value = spell(knob.value)
    shown = value if len(value) <= SHOWN_CHARACTERS else f"{value[:SHOWN_CHARACTERS]}…"
    summary = f"{knob.name}={shown} is {proof.verdict}: {proof.reason}."
    if proof.verdict == "applied" and knob.name in NEED_SAMPLING and not arm.sent.temperature:
        summary += " At temperature 0 it changes nothing."
    evidence: ProbeEvidence = {"value": value, **proof.evidence}
    if fields := arm.spelling.get(knob.name):
        evidence["fields"] = [field for field in fields if field not in proof.dropped]
    if proof.dropped:
        evidence["dropped"] = list(proof.dropped)
    return Finding.of("knob", knob.name, proof.verdict, summary, arm=arm.name, **evidence)


def default_findings(arm: Arm, proofs: Mapping[str, Proof]) -> Iterator[Finding]:
    """Make a finding for each value that we sent unasked. Those proved alike share a sentence."""
    values = {name: spell(getattr(arm.sent, name)) for name in proofs} | {"sampling": "greedy"}
    for name, proof in proofs.items():
        alike = [f"{other}={values[other]}" for other in proofs if proofs[other] == proof]
        are = f"defaults {listed(alike, len(alike))} are" if alike[1:] else f"default {alike[0]} is"
        summary = f"The {are} {proof.verdict}: {proof.reason}."
        evidence: ProbeEvidence = {"value": values[name], "sent_by_default": True, **proof.evidence}
        yield Finding.of("knob", name, proof.verdict, summary, arm=arm.name, **evidence)


def announce(arms: Sequence[Arm], progress: Progress) -> None:
    """Tell the user each message once, however many arms it is true of."""
    messages = {}
    for arm in arms:
        for found in arm.knobs:
            dropped = found.evidence.get("dropped")
            if found.topic == "template" or (found.is_of_a_default and found.verdict == "ignored"):
                messages[found.summary] = progress.warn
            elif dropped and not arm.engine.pinned:
                kept = listed(arm.spelling.get(found.subject) or ["another spelling"])
                messages[f"The server reads {kept}, and ignores {listed(dropped)}."] = progress.note
    for message, tell in messages.items():
        tell(message)


def refuse_ignored(arms: Iterable[Arm]) -> None:
    """Refuse to run without a setting that the user gave. Our own defaults only mark the arm."""
    asked_for = (knob for arm in arms for knob in arm.knobs if not knob.is_of_a_default)
    summaries = [knob.summary for knob in asked_for if knob.verdict == "ignored"]
    if summaries:
        raise Untrusted(
            "\n".join(dict.fromkeys(summaries)),
            "Leave the setting out, or use an engine or a chat template that reads it. "
            "--allow-ignored runs the round anyway, and notes this in the results.",
        )
