"""What is known of an arm's settings: its probes, overruled by what its replies showed."""

from collections.abc import Sequence

from whybench.findings import Finding
from whybench.records import FLAG_MEANINGS, Arm, Flag, Trial
from whybench.units import count

BREACHED_SETTING: dict[Flag, str] = {"reasoned": "thinking", "over-cap": "max_tokens"}


def knob_findings(arm: Arm, trials: Sequence[Trial]) -> list[Finding]:
    breaches = {}
    for flag, setting in BREACHED_SETTING.items():
        if flagged := sum(flag in trial.flags for trial in trials):
            breaches[setting] = Finding(
                topic="knob",
                subject=setting,
                arm=arm.name,
                verdict="ignored",
                summary=f"{setting} is ignored: in {flagged} of {count(len(trials), 'trial')}, "
                f"{FLAG_MEANINGS[flag]}.",
                evidence={"trials": flagged},
            )
    return [*(knob for knob in arm.knobs if knob.subject not in breaches), *breaches.values()]
