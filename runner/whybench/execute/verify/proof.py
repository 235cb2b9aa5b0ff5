"""The setting that a probe is asked about, and the proof that it answers with."""

from dataclasses import dataclass
from typing import Any, Unpack

from whybench.records.finding import ProbeEvidence, SettingVerdict
from whybench.records.settings import Record


@dataclass(frozen=True)
class Knob:
    name: str  # a setting, or one entry of a pass-through setting: `template_args.NAME`
    value: Any
    rivals: tuple[Any, ...] = ()  # its other values in the round, on the same engine and model

    @property
    def setting(self) -> str:
        return self.name.partition(".")[0]


class Proof(Record):
    verdict: SettingVerdict
    reason: str  # a clause, to follow "temperature=1 is applied: "
    evidence: ProbeEvidence = {}
    dropped: tuple[str, ...] = ()  # request fields that do nothing, where another one works

    def noting(self, **evidence: Unpack[ProbeEvidence]) -> "Proof":
        return self.but(evidence=self.evidence | evidence)


class Unsettled(Exception):
    """A probe could not finish. That says nothing of the knob."""


class Refused(Unsettled):
    """The server would not answer a probe."""


def applied(reason: str, method: str, /, **evidence: Unpack[ProbeEvidence]) -> Proof:
    return Proof(verdict="applied", reason=reason, evidence={"method": method, **evidence})


def ignored(reason: str, method: str, /, **evidence: Unpack[ProbeEvidence]) -> Proof:
    return Proof(verdict="ignored", reason=reason, evidence={"method": method, **evidence})


def unverified(reason: str, **evidence: Unpack[ProbeEvidence]) -> Proof:
    return Proof(verdict="unverified", reason=reason, evidence=evidence)
