"""Rounds and arms as a page shows them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from whybench.analysis.published import WHOLE_BENCHMARK
from whybench.analysis.summary import ArmSummary, RoundSummary, on_common_tests
from whybench.findings import Command, Finding
from whybench.records import Arm, LoadedRound, Round, Trial
from whybench.reports.wording import mark_ignored
from whybench.store.redact import anonymous
from whybench.store.rounds import SavedRound


@dataclass(frozen=True)
class ShownArm:
    name: str
    record: Round
    arm: Arm
    figures: ArmSummary
    trials: Sequence[Trial]
    counted: Sequence[Trial]  # in a stopped round, only those on tests that every arm reached
    findings: Sequence[Finding]

    @property
    def is_itemised(self) -> bool:
        """An imported total stands as one test, and so gives no interval."""
        return all(test.scorer != WHOLE_BENCHMARK for _, test in self.record.tests())

    @property
    def label(self) -> str:
        """The only name under which an arm is shown, so that its mark cannot be lost."""
        return mark_ignored(self.name, self.figures.ignored)


@dataclass(frozen=True)
class ShownRound:
    saved: SavedRound
    summary: RoundSummary
    arms: Sequence[ShownArm]

    @property
    def name(self) -> str:
        return self.summary.name or self.summary.id


def shown_round(
    saved: SavedRound, loaded: LoadedRound, summary: RoundSummary, *, paired: bool = False
) -> ShownRound:
    record, trials = saved.record, loaded.trials
    counted = on_common_tests(trials) if summary.status == "stopped" else trials
    summary = summary.with_each(Finding, lambda finding: redact_finding(finding, record))
    by_name = {arm.name: arm for arm in record.arms}
    arms = [
        ShownArm(
            name=_name(record, by_name[figures.name], paired),
            record=record,
            arm=by_name[figures.name],
            figures=figures,
            trials=[trial for trial in trials if trial.arm == figures.name],
            counted=[trial for trial in counted if trial.arm == figures.name],
            findings=[finding for finding in summary.findings if finding.arm == figures.name],
        )
        for figures in summary.arms
    ]
    return ShownRound(saved, summary, arms)


def _name(record: Round, arm: Arm, paired: bool) -> str:
    own = [arm.name] if record.arms[1:] else []
    return ": ".join([record.name or record.id, *own] if paired else own) or subject_of(arm)


def model_name(arm: Arm) -> str:
    """Without its owner, or the folders of a server's path."""
    return re.split(r"[/\\]", arm.model.rstrip("/"))[-1]


def subject_of(arm: Arm) -> str:
    return f"{model_name(arm)} {arm.weights.quant}" if arm.weights else model_name(arm)


def redact_finding(finding: Finding, *records: Round) -> Finding:
    """Return a finding without the rounds' launch commands and host names."""
    words = finding.next and (anonymous(word, *records) for word in finding.next.arguments)
    summary = anonymous(finding.summary, *records)
    return finding.but(summary=summary, next=words and Command.of(*words))
