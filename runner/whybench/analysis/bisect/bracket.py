"""Where a bisection stands, by its saved steps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from whybench.analysis.bisect.steps import BisectStep, builds_of, judge
from whybench.analysis.bisect.study import BisectStudy
from whybench.records.round import LoadedRound

MANY_SKIPPED = 8


@dataclass
class Bracket:
    study: BisectStudy
    builds: Sequence[str]  # from the last known to be good, to the first known to be bad
    steps: list[BisectStep] = field(default_factory=list)
    proofs: list[LoadedRound] = field(default_factory=list)  # that said good or bad, ends first

    @property
    def unfinished(self) -> BisectStep | None:
        return next((step for step in self.steps[-1:] if step.verdict == "unfinished"), None)

    def next_build(self, skipped: Collection[str]) -> str | None:
        if self.unfinished:
            return self.unfinished.build
        return pick_middle(self.builds, skipped) if self.proofs else self.builds[-1]

    def builds_to_try(self, build: str) -> list[str]:
        """Return the builds of the step about this one. Noisy figures need both its neighbours."""
        if not self.proofs:
            return self.study.ends
        return [build] if self.study.is_exact else [self.builds[0], build, self.builds[-1]]

    def take(self, step: LoadedRound, saved: Sequence[LoadedRound]) -> None:
        """Narrow the bracket by a step, unless its builds are no longer in question."""
        build = builds_of(step)[len(step.record.arms) // 2]
        is_open = build in self.builds[1:-1] or not self.proofs
        if not (is_open and builds_of(step) == self.builds_to_try(build)):
            return
        result = judge(self.study, step, (*self.proofs, step)[0], saved)
        self.note(result)
        if result.verdict in ("good", "bad"):
            at = self.builds.index(build)
            self.builds = self.builds[at:] if result.verdict == "good" else self.builds[: at + 1]
            self.proofs.append(step)

    def note(self, step: BisectStep) -> None:
        self.steps = [*(other for other in self.steps if other.build != step.build), step]


def pick_middle(builds: Sequence[str], skipped: Collection[str]) -> str | None:
    """Halve the longest stretch that has not been tried. The first and last builds have been.

    Many skipped builds are probably one broken stretch, so only its edges are then looked for.
    """
    tried = [0, *(at for at, name in enumerate(builds) if name in skipped), len(builds) - 1]
    gaps = list(pairwise(tried))
    gaps = [gaps[0], gaps[-1]] if len(gaps) > MANY_SKIPPED else gaps
    low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
    return builds[(low + high) // 2] if high - low > 1 else None
