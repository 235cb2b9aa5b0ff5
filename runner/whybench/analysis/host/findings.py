"""Makes a finding of each topic's gravest sensor, and one on sleep."""

import math
from collections.abc import Callable, Sequence

from whybench.analysis.core.speed_probes import propose_probes
from whybench.analysis.host.between import judge_between
from whybench.analysis.host.sensors import (
    LOAD,
    SENSORS,
    TEMPERATURE,
    Sensor,
    SensorVerdict,
    covers,
)
from whybench.analysis.host.within import judge_within
from whybench.records.finding import Command, Evidence, Finding, Verdict
from whybench.records.round import Arm, Round, Trial
from whybench.units import count, format_duration, listed

TOPICS = {"thermal": "heat", "memory": "memory pressure", "load": "load", "power": "power"}


def host_findings(record: Round, arm: Arm, trials: Sequence[Trial]) -> list[Finding]:
    """Say whether the host's state moved the speed of one arm's trials against each other."""
    cores = host.cores if (host := record.host_of(arm)) else 0
    # A shared trial's speed follows how many others ran beside it.
    trials = [trial.but(decode_tokens_per_s=None) if trial.shared else trial for trial in trials]
    findings = [*_by_topic(lambda sensor: judge_within(sensor, trials, cores)), _sleep(trials)]
    return [f.but(arm=arm.name, next=_intervention(record, arm, f)) for f in findings]


def host_between(a: Sequence[Trial], b: Sequence[Trial]) -> list[Finding]:
    """Say whether the host's state explains a change of decode speed from A to B."""
    sleep = _sleep(a, b)
    if sleep.verdict == "found":  # but the trials that it touched have no timing
        sleep = sleep.but(verdict="ruled-out")
    return [*_by_topic(lambda sensor: judge_between(sensor, a, b)), sleep]


def _by_topic(judge: Callable[[Sensor], SensorVerdict | None]) -> list[Finding]:
    findings = []
    for topic, noun in TOPICS.items():
        own = [(s.name, read) for s in SENSORS if s.topic == topic and (read := judge(s))]
        if not own:
            findings.append(_finding(topic, "not-measured", f"{noun} was not measured."))
            continue
        name, worst = min(own, key=lambda each: each[1].rank)
        summary = f"{worst.words}."
        sensors = {name: read.verdict for name, read in own}
        evidence: Evidence = {"sensor": name, **worst.evidence, "sensors": sensors}
        if (topic, worst.verdict) == ("thermal", "ruled-out") and TEMPERATURE not in sensors:
            summary += " No temperature was read."
        if worst.verdict == "confounded":
            evidence["notable"] = True
        findings.append(_finding(topic, worst.verdict, summary).but(evidence=evidence))
    return findings


def topic_name(finding: Finding) -> str:
    """Name a host finding's topic. Heat that is ruled out comes with the sensors that did so."""
    noun, sensors = TOPICS.get(finding.subject, finding.subject), finding.evidence.get("sensors")
    if (finding.subject, finding.verdict) != ("thermal", "ruled-out") or not sensors:
        return noun
    if TEMPERATURE in sensors:
        return f"{noun} (by {listed(list(sensors))})"
    return f"{noun} (only by {listed(list(sensors))}: no temperature was read)"


def _finding(subject: str, verdict: Verdict, summary: str) -> Finding:
    summary = summary[0].upper() + summary[1:]
    return Finding.of("host", subject, verdict, summary)


def _sleep(*sides: Sequence[Trial]) -> Finding:
    trials = [trial for side in sides for trial in side]
    if naps := [t.telemetry.slept_s or 0 for t in trials if _slept(t)]:
        summary = f"the host slept for {format_duration(sum(naps))} in "
        summary += f"{count(len(naps), 'trial')}. Their timings are left out."
        evidence = {"trials": len(naps), "slept_s": sum(naps)}
        return _finding("sleep", "found", summary).but(evidence=evidence)
    if all(covers([t for t in side if t.telemetry.slept_s is not None], side) for side in sides):
        return _finding("sleep", "ruled-out", "the host stayed awake.")
    return _finding("sleep", "not-measured", "sleep was not measured.")


def _slept(trial: Trial) -> bool:
    return bool(trial.telemetry.slept_s) or "slept" in trial.flags


def _intervention(record: Round, arm: Arm, finding: Finding) -> Command | None:
    """Propose a round that holds the reading down. Only that can show it to be the cause."""
    if finding.verdict not in ("implicated", "confounded"):
        return None
    if finding.evidence.get("with") == "position" and not arm.requested.url:
        return propose_probes(record, arm, standalone=True)
    low = finding.evidence["low"]
    limits = {
        TEMPERATURE: ("--max-temperature", math.ceil(low) + 2),
        LOAD: ("--max-load", f"{low + 0.25:.2f}"),
    }
    return record.repeat_command(arm, *limits.get(finding.evidence["sensor"], ()))
