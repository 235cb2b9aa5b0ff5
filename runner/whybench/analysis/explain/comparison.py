"""All that two sides show by themselves, before any follow-up: above all, what differs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self
from urllib.parse import urlsplit

from whybench.analysis.core.differences import Differences, compare_setups, reported_differently
from whybench.analysis.core.duration import seconds_for
from whybench.analysis.core.factors import UNNAMED, factors_of
from whybench.analysis.explain.common_scoring import (
    Regrade,
    SharedTest,
    shared_tests,
    split,
    was_read_otherwise,
)
from whybench.analysis.explain.request_diff import compare_asking, orders_of
from whybench.analysis.explain.results import Delta, Mover
from whybench.analysis.explain.score_change import MARGIN, ScoreChange, measure_score_change
from whybench.analysis.explain.sides import Pairing, Side, TestPair, pair_tests
from whybench.analysis.fingerprint import compare_fingerprints
from whybench.plan.follow_up import Ablation, Switch, plan_ablation
from whybench.records.finding import Command, Finding
from whybench.records.round import Arm
from whybench.units import count

ORDER: Switch = ("order",)
INSIDE = ("model", "quant", "engine", "template")  # of a server
LOOPBACK = {"localhost", "127.0.0.1", "::1"}


@dataclass(frozen=True, eq=False)
class Comparison:
    a: Side
    b: Side
    pairing: Pairing
    shared: list[SharedTest]
    delta: Delta
    movers: list[Mover]
    score_change: ScoreChange | None  # None if no test has a score on both sides
    differences: Differences

    @classmethod
    def of(cls, a: Side, b: Side, regrade: Regrade) -> Self:
        pairing = pair_tests(a, b)
        shared = shared_tests(pairing.pairs, regrade)
        delta, movers = split(pairing, shared)
        found = Differences()
        if (a.record, a.arm) != (b.record, b.arm):
            moved = {mover.test for mover in movers if mover.part == "scorer"}
            reread = any(was_read_otherwise(t.pair, regrade) for t in shared if t.name in moved)
            found = find_differences(pairing, rescored=bool(moved), reread=reread)
        score_change = measure_score_change(a, b, shared) if shared else None
        return cls(a, b, pairing, shared, delta, movers, score_change, found)

    @cached_property
    def answered(self) -> list[TestPair]:
        return [pair for pair in self.pairing.pairs if pair.a.answered and pair.b.answered]

    @cached_property
    def reworded(self) -> list[SharedTest]:
        return [test for test in self.shared if not test.pair.same_replies]

    @cached_property
    def has_moved(self) -> bool:
        """Say whether the score moved enough to be worth more trials, with or without stalls."""
        if not (change := self.score_change):
            return False
        finished = sum(test.weight * test.change_without_stalls for test in self.shared)
        largest = max(abs(change.estimate.value), abs(finished))
        return largest > MARGIN or (change.real and not change.churn)

    @cached_property
    def fingerprints(self) -> list[Finding]:
        return compare_fingerprints(self.a.arm, self.b.arm)

    @property
    def probabilities_differ(self) -> bool:
        return any((f.subject, f.verdict) == ("probabilities", "found") for f in self.fingerprints)

    @property
    def unknown_factors(self) -> list[str]:
        """Return what may have changed unseen, unless two servers can be taken to be alike."""
        found = self.differences
        are_alike = _servers_look_alike(found, self.a, self.b) and not self.probabilities_differ
        return [] if found.candidates and are_alike else found.unknown

    @property
    def orders_differ(self) -> bool:
        """Say whether the orders differ in a way that may matter."""
        differ = set(orders_of(self.a)) != set(orders_of(self.b))
        return differ and "order" in self.differences.changes

    @cached_property
    def ablation(self) -> Ablation:
        a, b, candidates = self.a, self.b, self.differences.candidates
        if a.imported or b.imported:
            reason = "an imported log does not hold enough to run it again"
            return Ablation(a.arm, b.arm, (), dict.fromkeys(candidates, reason))
        return plan_ablation(a.placed, b.placed, candidates, orders_differ=self.orders_differ)

    @property
    def switches(self) -> tuple[Switch, ...]:
        by_order = self.orders_differ and "order" not in self.ablation.held
        return (*self.ablation.switches, *[ORDER] * by_order)

    @property
    def can_rebuild_a(self) -> bool:
        """Say whether a follow-up's A is the round's A. A server may have changed since."""
        return not (self.ablation.held or (self.a.arm.requested.url and self.differences.unknown))

    def named_in(self, switch: Switch) -> list[str]:
        """Return those of its factors that are known to differ."""
        # Another server counts as the engine.
        return [factor for factor in switch if factor in self.differences.changes] or ["engine"]


def find_differences(pairing: Pairing, *, rescored: bool, reread: bool) -> Differences:
    """Compare every factor of two sides.

    `rescored` says that the scoring moved a test, and `reread` that whybench's own rules did.
    """
    a, b = pairing.a, pairing.b
    found = compare_setups(a.placed, b.placed)
    if not (a.arm.is_managed and b.arm.is_managed) and not _one_server(a, b):
        untold = _untold(a.arm) | _untold(b.arm)
        if a.arm.engine.reported.get("digest", 0) == b.arm.engine.reported.get("digest"):
            untold -= {"model", "quant"}
        found.unknown += [n for n in INSIDE if n in untold and n not in found.changes]
    if reread:  # an edit of the tests' own scorers takes its place
        was, now = (f"rules {(side.record.rules_sha256 or 'unrecorded')[:12]}" for side in (a, b))
        found.add("scorer", was, now, "benchmark")
    compare_benchmark(found, pairing, rescored=rescored)
    compare_asking(found, pairing)
    return found


def _untold(arm: Arm) -> set[str]:
    told = {
        "model": arm.model not in UNNAMED,
        "quant": arm.quant,
        "engine": arm.engine.version or arm.engine.files,
        "template": arm.template_sha256,
    }
    return {factor for factor in INSIDE if not told[factor]}


def _servers_look_alike(found: Differences, a: Side, b: Side) -> bool:
    """Say whether two attached servers differ only in a port, a path or a file name.

    What neither says of itself is then taken to be the same, or no cause could ever be named.
    """
    if any(side.imported or side.arm.is_managed for side in (a, b)):
        return False
    if found.changes.keys() & INSIDE:
        return False
    urls = a.arm.requested.url, b.arm.requested.url
    hosts = {url and urlsplit(url if "://" in url else f"//{url}").hostname for url in urls}
    return len(hosts) == 1 or hosts <= LOOPBACK


def _one_server(a: Side, b: Side) -> bool:
    """Say whether both used one server: two arms of one round, or a round and its rescoring."""
    one, other = a.arm.requested, b.arm.requested
    lineages = [
        {side.record.id, *(side.record.parents if side.record.kind == "rescored" else ())}
        for side in (a, b)
    ]
    if not set.intersection(*lineages):
        return False
    if a.imported or b.imported:
        return one.name == other.name
    return (one.url, one.launch, a.arm.model) == (other.url, other.launch, b.arm.model)


def compare_benchmark(found: Differences, pairing: Pairing, *, rescored: bool) -> None:
    """Compare suite, scorer, judge and runner. `rescored` says that the scoring moved a test."""
    a, b = pairing.a, pairing.b
    old, new = (factors_of(side.record, side.arm) for side in (a, b))
    if pairing.added or pairing.removed:
        found.add("suite", _suites(a), _suites(b), "benchmark")
    if old.get("judge") and new.get("judge") and old["judge"] != new["judge"]:
        found.add("judge", old["judge"], new["judge"], "benchmark")
    edited = (pair for pair in pairing.pairs if pair.a.test != pair.b.test)
    if any(pair.a.test.scoring_sha256 != pair.b.test.scoring_sha256 for pair in edited):
        found.add("scorer", old["scorer"], new["scorer"], "benchmark")
    elif reported_differently(a.arm, b.arm, ["scorer"]):
        was, now = (side.arm.engine.reported["scorer"] for side in (a, b))
        found.add("scorer", was, now, "benchmark")
    _compare_graders(found, a, b, rescored=rescored, same_runner=old["runner"] == new["runner"])
    if old["runner"] != new["runner"]:
        was, now = (runner or "another tool" for runner in (old["runner"], new["runner"]))
        unexplained = rescored and not {"scorer", "judge"} & found.changes.keys()
        if a.imported or b.imported:
            found.add("runner", was, now)
        else:
            found.add("runner", was, now, "benchmark" if unexplained else "nothing")


def _compare_graders(
    found: Differences, a: Side, b: Side, *, rescored: bool, same_runner: bool
) -> None:
    """Add the grades that a person gave, with `grade` or by editing an export."""
    graders = _graders(a), _graders(b)
    if graders[0] != graders[1] or (rescored and any(graders)):
        was, now = (grader or "automatic grades" for grader in graders)
        now += ", graded again" * (was == now)
        if not found.blame(["scorer"], "grader", was, now):
            found.add("scorer", was, now, "benchmark")
    elif rescored and same_runner and a.imported != b.imported and "scorer" not in found.changes:
        was, now = ("the table's grades" if x.imported else "its own grades" for x in (a, b))
        found.add("scorer", was, now, "benchmark")


def _graders(side: Side) -> str | None:
    graded = sum(bool(trial.scorer_grade) for trial in side.trials)
    return f"a person's grades for {count(graded, 'trial')}" if graded else None


def _suites(side: Side) -> str:
    return ", ".join(
        f"{suite.name}{f' v{suite.version}' if suite.version else ''} "
        f"({count(len(suite.tests), 'test')})"
        for suite in side.record.suites
    )


def run_command(comparison: Comparison) -> Command:
    return Command.of("explain", comparison.a.reference, comparison.b.reference, "--run")


def rerun_command(side: Side, repeats: int) -> Command:
    passes = repeats * len(side.record.design.orders)
    seconds = seconds_for(side.trials, passes * len(side.record.tests()), passes)
    return Command.of("round", "--from", side.reference, "--repeats", repeats).taking(seconds)
