"""Layers of options, stacked into the plan of a round. Later layers win."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from whybench.errors import BadInput
from whybench.plan.arms import cross, name_arms, overlay
from whybench.plan.harness import check_harness
from whybench.plan.options import JUDGE, Layer, Options, from_flags
from whybench.plan.schedule import plan_passes
from whybench.plan.suspects import plan_suspect, suspect_design
from whybench.plan.values import ArmValues
from whybench.records.round import Arm, ArmSpec, Design, Kind, Pass, Round
from whybench.records.settings import Record
from whybench.records.suite import Suite
from whybench.units import count

MAX_TRIALS = 10_000_000
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Config:
    arms: tuple[ArmSpec, ...]
    options: Options
    judge: ArmSpec | None = None


class Plan(Record):
    arms: tuple[ArmSpec, ...]
    suites: tuple[Suite, ...]
    design: Design
    passes: tuple[Pass, ...]
    kind: Kind = "run"
    parents: tuple[str, ...] = ()

    def starts(self) -> int:
        """Count the starts of an engine. Arms that differ only in their protocol share one."""
        subjects = {arm.name: arm.for_engine.model_dump_json() for arm in self.arms}
        shared = {(subjects[p.arm], p.order, p.repeat): len(p.tests) for p in self.passes}
        return sum(tests if order == "standalone" else 1 for (_, order, _), tests in shared.items())

    def describe(self) -> str:
        tests = sum(len(suite.tests) for suite in self.suites)
        trials = count(sum(len(planned.tests) for planned in self.passes), "trial")
        arms = f" over {count(len(self.arms), 'arm')}" if self.arms[1:] else ""
        if not self.passes:
            return f"Passes{arms} are added until the result is clear."
        suspect = self.design.suspect
        what = f"that end with {suspect}" if suspect else f"of {count(tests, 'test')}"
        more = f" More follow until the result is clear, up to {self.design.repeats} repeats."
        is_open = self.design.question == "suspect" and self.design.repeats > 1
        return f"{count(len(self.passes), 'pass')} {what}{arms}: {trials}.{more * is_open}"


def stack(layers: Sequence[Layer]) -> Config:
    arms: list[ArmValues] = [{}]
    options = Options()
    judge: ArmValues = {}
    for layer in layers:
        options = options.but(**_still_holding(layer, layers))
        arms = cross(arms, [[layer.common], layer.arms or [{}], *layer.axes.values()])
        # Another judge does not inherit the settings of the last.
        is_new = any(key in layer.judge for key in ("model", "url", "launch"))
        judge = overlay({} if is_new else judge, layer.judge)
    if judge.get("concurrency", 1) != 1:
        raise BadInput("A judge grades one reply at a time.", "Leave out judge.concurrency.")
    judge_spec = name_arms([judge | {"name": JUDGE}])[0] if judge else None
    return Config(name_arms(arms), options, judge_spec)


def _still_holding(layer: Layer, layers: Sequence[Layer]) -> dict[str, Any]:
    """Return a layer's options, less a saved round's repeats and suspect if the study changes."""
    asked = {key for other in layers if not other.is_saved for key in other.options}
    if layer.is_saved and ("suspect" in asked or (layer.options["suspect"] and "order" in asked)):
        return {**layer.options, "repeats": None, "suspect": None}
    return layer.options


def _design(options: Options, suites: Sequence[Suite], test_count: int) -> Design:
    repeats = 2 * test_count if options.repeats == "all" else options.repeats
    design = Design(
        orders=options.order, repeats=repeats or 1, seed=options.seed, suspect=options.suspect
    )
    return suspect_design(design, suites, repeats) if design.suspect else design


def make_plan(config: Config, suites: Sequence[Suite]) -> Plan:
    tests = sum(len(suite.tests) for suite in suites)
    design = _design(config.options, suites, tests)
    if design.orders == ("standalone",) and any(arm.url for arm in config.arms):
        raise BadInput(
            "A standalone pass restarts the engine for each test, and a server at --url cannot "
            "be restarted.",
            "Let whybench start it with --launch 'COMMAND {port}', or choose another order.",
        )
    check_harness(config.arms, suites)
    shots = max(arm.protocol.few_shot for arm in config.arms)
    for suite in suites:
        if shots and (fewest := min(len(suite.examples_for(t)) for t in suite.tests)) < shots:
            where = " for some subject" * (fewest < len(suite.examples))
            raise BadInput(
                f"protocol.few_shot is {shots}, and the suite {suite.name} has "
                f"{count(fewest, 'example')}{where}.",
                "List solved tests under 'examples:' in the suite, or ask for fewer.",
            )
    orders = 2 if design.suspect else len(design.orders)  # a suspect follows two long prefixes
    if (trials := tests * len(config.arms) * orders * design.repeats) > MAX_TRIALS:
        raise BadInput(
            f"That makes {trials:,} trials; the limit is {MAX_TRIALS:,}.",
            "Run fewer tests, arms or repeats.",
        )
    plan = Plan(arms=config.arms, suites=tuple(suites), design=design, passes=())
    if design.suspect:
        first = design.but(repeats=1) if design.question else design
        return plan.but(kind="follow-up", passes=plan_suspect(config.arms, first, suites))
    return plan.but(passes=plan_passes(config.arms, design, tests))


def options_of(flags: Mapping[str, Any]) -> Options:
    return stack([from_flags(flags)]).options


class Inherited(Record):
    """Saved arms, whose builds and weights hold for the new arms of the same names."""

    rounds: tuple[str, ...]  # their ids
    arms: tuple[Arm, ...]  # each with its host
    judge: Arm | None = None
    suites: tuple[Suite, ...] = ()

    @classmethod
    def of(cls, record: Round) -> Self:
        judge = record.judge and record.with_host(record.judge)
        arms = map(record.with_host, record.arms)
        return cls(rounds=[record.id], arms=arms, judge=judge, suites=record.suites)


@dataclass(frozen=True)
class Request:
    config: Config
    inherited: Inherited | None = None
    named: frozenset[str] = frozenset()  # the keys that the user gave, which are not inherited
    allows_missing_arms: bool = False  # one that cannot be rebuilt is recorded with the reason

    def only(self, names: Container[str]) -> Self:
        """Return the request for these of the inherited arms alone, just as they were saved."""
        assert self.inherited
        arms = tuple(arm for arm in self.inherited.arms if arm.name in names)
        config = replace(self.config, arms=tuple(arm.requested for arm in arms))
        return replace(self, config=config, inherited=self.inherited.but(arms=arms))
