"""What each factor did to the score, by a follow-up that switched them one at a time."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import Self, cast

from whybench.analysis.core.replies import replies_of
from whybench.analysis.explain.causes import cause, factor_names, with_values
from whybench.analysis.explain.common_scoring import SharedTest, tidy
from whybench.analysis.explain.comparison import ORDER, Comparison, run_command
from whybench.analysis.explain.request_diff import orders_of
from whybench.analysis.explain.score_change import MARGIN, ScoreChange, in_points, runs_of
from whybench.analysis.explain.sides import Side, SideTest
from whybench.analysis.stats.changes import contrast, level_of
from whybench.analysis.stats.estimates import ALPHA, Estimate
from whybench.plan.follow_up import Setup, Switch
from whybench.records.finding import Command, Evidence, Finding, Verdict
from whybench.records.round import LoadedRound
from whybench.units import count, listed

AS_IN_A: Setup = frozenset()


@dataclass(frozen=True)
class FollowUpTable:
    id: str
    repeats: int
    switches: tuple[Switch, ...]
    tests: list[SharedTest]
    cells: dict[Setup, Side]
    failures: dict[Setup, str]  # why a cell is missing

    @classmethod
    def of(cls, comparison: Comparison, loaded: LoadedRound) -> Self | None:
        """Read a follow-up. None if it is unfinished, since a test yet to run clears nothing."""
        record, trials = loaded.record, loaded.trials
        arms = {arm.name: arm for arm in record.arms}
        if len(trials) < sum(len(p.tests) for p in record.passes if not arms[p.arm].failure):
            return None
        keys = {(suite.name, test.id) for suite, test in record.tests()}
        tests = [test for test in comparison.shared if test.pair.b.key in keys]
        orders: dict[Setup, Sequence[str]] = {AS_IN_A: record.design.orders}
        if ORDER in comparison.switches:
            orders = {AS_IN_A: orders_of(comparison.a), frozenset([ORDER]): orders_of(comparison.b)}
        cells, failures = {}, {}
        for (setup, name), order in product(comparison.ablation.setups().items(), orders):
            own = [trial for trial in trials if trial.arm == name and trial.order in orders[order]]
            scored = {trial.test_key for trial in own if trial.score is not None}
            if arms[name].failure or any(test.pair.b.key not in scored for test in tests):
                unscored = f"the arm {name} left some tests without a score."
                failures[setup | order] = arms[name].failure or unscored
            else:
                cells[setup | order] = Side(record, arms[name], own)
        return cls(record.id, record.design.repeats, comparison.switches, tests, cells, failures)

    @property
    def as_in_b(self) -> Setup:
        return frozenset(self.switches)

    @property
    def exact(self) -> bool:
        return all(cell.exact for cell in self.cells.values())

    def steps(self, switch: Switch) -> dict[str, tuple[Setup, Setup]]:
        """Return the cells on either side of switching it `in` to A, and `out` of B."""
        steps = {
            "in": (AS_IN_A, frozenset([switch])),
            "out": (self.as_in_b - {switch}, self.as_in_b),
        }
        return {way: step for way, step in steps.items() if self.cells.keys() >= {*step}}

    def obstacle(self, switch: Switch) -> str:
        """Say why it has no steps: a cell failed that differs from a sound one in it alone."""
        near = (why for setup, why in self.failures.items() if setup ^ {switch} in self.cells)
        return next(near, next(iter(self.failures.values())))

    def echoes(self, setup: Setup, entries: Sequence[SideTest]) -> bool:
        """Say whether a cell gave the replies that these entries, one for each test, have."""
        cell = self.cells.get(setup)
        return cell is not None and all(
            replies_of(cell.answered[test.pair.b.key]) == replies_of(entry.answered)
            for test, entry in zip(self.tests, entries, strict=True)
        )

    def effect(
        self, switch: Switch, levels: Mapping[Setup, Estimate], *, interaction: bool = False
    ) -> Estimate:
        """Return the mean of its steps, or the second step minus the first."""
        steps = self.steps(switch)
        factors: defaultdict[Setup, float] = defaultdict(float)
        for way, (before, after) in steps.items():
            factor = (-1 if way == "in" else 1) if interaction else 1 / len(steps)
            factors[after] += factor
            factors[before] -= factor
        return contrast([(factor, levels[setup]) for setup, factor in factors.items()])


@dataclass(frozen=True)
class _Role:
    """The part that one switch played."""

    verdict: Verdict
    interacts: bool
    did: str
    evidence: Evidence


class _AblationScores:
    """The follow-up's scores, on the scale of all the shared tests."""

    def __init__(self, rerun: FollowUpTable, score_change: ScoreChange) -> None:
        self.rerun = rerun
        self.by_wording = rerun.exact and not score_change.moved
        # Half of the change is what each of two factors shows if they only act together.
        self.margin = max(MARGIN, abs(score_change.estimate.value) / 3)
        self._means: dict[Setup, dict[SharedTest, float]] = {}
        self.levels: dict[Setup, Estimate] = {}
        for setup, cell in rerun.cells.items():
            runs = {
                test: runs_of(test, cell, [t for t in own if t.score is not None])
                for test in rerun.tests
                if (own := cell.answered[test.pair.b.key])
            }
            self._means[setup] = {test: tidy(fmean(own.values())) for test, own in runs.items()}
            level = level_of(list(runs.values()), [test.weight for test in runs])
            self.levels[setup] = Estimate(level.value, 0) if rerun.exact else level

    def moved(self, before: Setup, after: Setup) -> dict[str, float]:
        old, new = self._means[before], self._means[after]
        return {test.name: tidy(new[test] - old[test]) for test in old if new[test] != old[test]}

    def reworded(self, before: Setup, after: Setup) -> list[str]:
        old, new = (self.rerun.cells[setup].answered for setup in (before, after))
        keys = {test.name: test.pair.b.key for test in self.rerun.tests}
        return [name for name, key in keys.items() if replies_of(old[key]) != replies_of(new[key])]

    def change(self, before: Setup, after: Setup) -> Estimate:
        return contrast([(1, self.levels[after]), (-1, self.levels[before])])

    @property
    def reproduces(self) -> bool:
        """Say whether fresh A and B differ, or one of them could not be run."""
        ends = AS_IN_A, self.rerun.as_in_b
        if not self.levels.keys() >= {*ends}:
            return True
        if self.rerun.exact:
            return bool(self.reworded(*ends) if self.by_wording else self.moved(*ends))
        return self.change(*ends).p < ALPHA

    def role(self, switch: Switch) -> _Role:
        steps = self.rerun.steps(switch)
        effect = self.rerun.effect(switch, self.levels)
        points = {way: tidy(100 * self.change(*step).value) for way, step in steps.items()}
        evidence: Evidence = {"points": tidy(100 * effect.value), **cast(Evidence, points)}
        judge: Callable[..., _Role] = self._exact_role if self.rerun.exact else self._noisy_role
        return judge(switch, effect, points, evidence | {"exact": self.rerun.exact})

    def _exact_role(
        self, switch: Switch, _: Estimate, points: dict[str, float], evidence: Evidence
    ) -> _Role:
        steps = self.rerun.steps(switch).values()
        moves = [self.moved(*step) for step in steps]
        moved = list(dict.fromkeys(test for move in moves for test in move))
        reworded = list(dict.fromkeys(test for step in steps for test in self.reworded(*step)))
        evidence |= {"tests": moved, "replies_changed": reworded}
        ran = count(len(self.rerun.tests), "test")
        if moved:
            interacts = moves[0] != moves[-1]
            return _Role(
                "found",
                interacts,
                f"{_by(points, interacts)}, in {count(len(moved), 'test')}: {listed(moved)}",
                evidence,
            )
        if not reworded:
            return _Role("ruled-out", False, f"changed no reply in the {ran} run again", evidence)
        did = f"changed the reply to {len(reworded)} of the {ran} run again, and no score"
        return _Role("found" if self.by_wording else "ruled-out", False, did, evidence)

    def _noisy_role(
        self,
        switch: Switch,
        effect: Estimate,
        points: dict[str, float],
        evidence: Evidence,
    ) -> _Role:
        alpha = ALPHA / len(self.rerun.switches)
        verdict = effect.verdict(self.margin, alpha if self.reproduces else 0)
        joint = self.rerun.effect(switch, self.levels, interaction=True)
        others = (s for s in self.rerun.switches if s != switch and self.rerun.steps(s))
        has_partner = any(self.rerun.effect(other, self.levels).p < alpha for other in others)
        interacts = verdict == "found" and has_partner and len(points) == 2 and joint.p < alpha
        low, high = in_points(effect.interval())
        did = (
            f"{_by(points, interacts)} (95% interval of its mean effect {low:+.1f} to {high:+.1f})"
        )
        evidence |= {"interval": [low, high], "margin": tidy(100 * self.margin)}
        return _Role(verdict, interacts, did, evidence)


def _by(points: Mapping[str, float], interacts: bool) -> str:
    if interacts:
        return (
            f"moved the score by {points['in']:+.1f} points alone, and by {points['out']:+.1f} "
            "together with the other changes"
        )
    return f"moved the score by {fmean(points.values()):+.1f} points"


def attribute(
    comparison: Comparison, score_change: ScoreChange, rerun: FollowUpTable
) -> list[Finding]:
    table = _AblationScores(rerun, score_change)
    roles = {switch: table.role(switch) for switch in rerun.switches if rerun.steps(switch)}
    held = comparison.ablation.held | {
        factor: rerun.obstacle(switch)
        for switch in rerun.switches
        if switch not in roles
        for factor in comparison.named_in(switch)
    }
    explained = any(role.verdict == "found" for role in roles.values())
    in_part = len(rerun.tests) < len(comparison.shared)
    again = run_command(comparison)
    findings = []
    for switch, role in roles.items():
        # A change that came back has a cause, and one that did not may need the other tests.
        if (
            role.verdict == "ruled-out"
            and not (explained or held)
            and (table.reproduces or in_part)
        ):
            role = _Role("undecided", False, role.did, role.evidence)
        findings += _findings(comparison, switch, role, again, rerun.id)
    findings += [cannot_switch(comparison, factor, why) for factor, why in held.items()]
    if table.reproduces:
        if score_change.real or explained:
            findings.append(cause("noise", "ruled-out", "run-to-run noise is ruled out."))
    elif not held:
        gone = not score_change.exact and all(
            role.verdict == "ruled-out" for role in roles.values()
        )
        summary = "not reproduced: run again side by side, A and B do not differ"
        summary += "." if rerun.exact else " by more than noise."
        findings.insert(
            0, cause("noise", "found" if gone else "undecided", summary, reproduced=False)
        )
    return sorted(findings, key=lambda finding: finding.verdict == "ruled-out")


def _findings(
    comparison: Comparison, switch: Switch, role: _Role, again: Command, follow_up: str
) -> list[Finding]:
    factors, verdict = comparison.named_in(switch), role.verdict
    what = with_values(comparison.differences, factors)
    if set(switch) & set(comparison.differences.unknown):
        what += ", with whatever its server had loaded,"
    heading = {"found": "cause", "ruled-out": "cleared", "undecided": "undecided"}[verdict]
    summary = f"{'interaction' if role.interacts else heading}: {what} {role.did}."
    if verdict == "found" and factors[1:]:
        verdict = "confounded"
        summary = f"confounded: {factor_names(factors)} cannot be switched apart, and {role.did}."
    evidence = role.evidence.copy()
    evidence |= {"interaction": role.interacts, "follow_up": follow_up}
    next_step = again if verdict == "undecided" else None
    return [cause(factor, verdict, summary, next_step, **evidence) for factor in factors]


def cannot_switch(comparison: Comparison, factor: str, reason: str) -> Finding:
    what = with_values(comparison.differences, [factor])
    summary = f"confounded: {what} cannot be rebuilt: {reason.rstrip('.')}."
    return cause(factor, "confounded", summary, reason=reason)
