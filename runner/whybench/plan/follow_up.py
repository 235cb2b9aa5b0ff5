"""The round that separates causes: A, B, and the setups between them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from whybench.plan.schedule import numbered_after, plan_passes
from whybench.records.round import Arm, Build, Pass, Round, Stage
from whybench.records.settings import LAUNCH_SETTINGS

Switch = tuple[str, ...]  # factors that can only be switched together
Setup = frozenset[Switch]  # the switches that stand as in B; the others stand as in A

AS_IN_A: Setup = frozenset()
MACHINERY = ("engine", "model", "quant")
BEYOND_REACH = {
    "host": "a follow-up runs on one host",
    "runner": "a follow-up runs on one version of whybench",
    "template": "it came with the model or the server, and was not saved",
    "order": "the suite itself was rearranged",
}


@dataclass(frozen=True)
class Ablation:
    a: Arm
    b: Arm
    switches: tuple[Switch, ...]
    held: dict[str, str]  # the factors that cannot be switched, and why

    def setups(self) -> dict[Setup, str]:
        """Return each with the name of its arm: those of the table, and the rest of the chain."""
        named = self.table()
        for at, setup in enumerate(self.chain()):
            named.setdefault(setup, "+".join(["A", *chain.from_iterable(self.switches[:at])]))
        return named

    def table(self) -> dict[Setup, str]:
        """Return A and B, and each with one switch turned: all setups, up to three switches."""
        everything = frozenset(self.switches)
        named = {frozenset[Switch](): "A"}
        named.setdefault(everything, "B")
        for switch in self.switches:
            named.setdefault(frozenset([switch]), f"A+{'+'.join(switch)}")
        for switch in self.switches:
            named.setdefault(everything - {switch}, f"B-{'-'.join(switch)}")
        return named

    def chain(self) -> list[Setup]:
        """Return the setups on the way from A to B, one switch at a time."""
        return [frozenset(self.switches[:at]) for at in range(len(self.switches) + 1)]

    def arms(self) -> list[Arm]:
        """Return the arms as records which carry the builds and weights that they are to run on."""
        return [self._arm(name, setup) for setup, name in self.setups().items()]

    def _arm(self, name: str, setup: Setup) -> Arm:
        reverted = {factor for switch in self.switches if switch not in setup for factor in switch}

        def source(factor: str) -> Arm:
            return self.a if factor in reverted else self.b

        spec = self.b.requested.but(name=name)
        for factor in reverted:
            group, _, key = factor.partition(".")
            if key:
                value = getattr(getattr(self.a.requested, group), key)
                spec = spec.but(**{group: getattr(spec, group).but(**{key: value})})
        runs = source("engine")
        switched = {factor for switch in self.switches for factor in switch}
        models = source("model" if "model" in switched else "quant")
        quants = source("quant" if "quant" in switched else "model")
        model, quant = models.requested.model, models.requested.quant
        if models is not quants and quants.weights and quants.is_managed:
            model, quant = model and model.partition(":")[0], quants.weights.quant
        spec = spec.but(
            model=model,
            quant=quant,
            engine=_engine_text(runs.engine) if runs.is_managed else None,
            url=runs.requested.url,
            launch=runs.requested.launch,
        )
        draft = source("settings.speculative").draft
        return models.but(requested=spec, engine=runs.engine, host=runs.host, draft=draft)


def plan_ablation(a: Arm, b: Arm, factors: Collection[str], *, orders_differ: bool) -> Ablation:
    """Decide which factors to switch. The order is none: every arm runs both sides' orders."""
    factors = [factor for factor in factors if factor != "order" or not orders_differ]
    tied = _tied_factors(a, b, factors)
    held = {
        factor: reason
        for factor in factors
        if factor not in tied and (reason := _obstacle(factor, a, b))
    }
    free = [(factor,) for factor in factors if factor not in tied and factor not in held]
    return Ablation(a, b, tuple([tied, *free] if tied else free), held)


def _tied_factors(a: Arm, b: Arm, factors: Collection[str]) -> Switch:
    if (a.requested.url, a.requested.launch) != (b.requested.url, b.requested.launch):
        # Another server brings its own weights, template and launch settings.
        launch = [f"settings.{name}" for name in LAUNCH_SETTINGS]
        given = {f"settings.{name}" for arm in (a, b) for name in arm.requested.settings.given()}
        inside = [f for f in ("template", *launch) if f in factors or f in given]
        return (*MACHINERY, *inside)
    if not (a.weights and b.weights and a.is_managed and b.is_managed):
        return ("model", "quant") if {"model", "quant"} <= set(factors) else ()  # one name for both
    if a.weights.format != b.weights.format:
        return tuple(factor for factor in MACHINERY if factor in factors)
    one_file = not all(w.revision or w.source_sha256 for w in (a.weights, b.weights))
    return ("model", "quant") if one_file and {"model", "quant"} <= set(factors) else ()


def _obstacle(factor: str, a: Arm, b: Arm) -> str | None:
    group, _, key = factor.partition(".")
    if key:
        old, new = (getattr(getattr(arm.requested, group), key, None) for arm in (a, b))
        return "neither round set it, so it cannot be set back" if old == new else None
    if factor in MACHINERY and not a.is_managed:
        asked_for = factor != "engine" and a.requested.model != b.requested.model
        return None if asked_for else "it changed inside the server, which whybench does not pin"
    return BEYOND_REACH.get(factor)


def _engine_text(build: Build) -> str:
    """Name a build by its version, since a bare name stands for whatever the lock now says."""
    return "@".join(filter(None, [build.engine, build.path or build.version]))


def plan_sweep(
    record: Round, stage: Stage, arms: Collection[str], tests: Sequence[int], repeats: int
) -> list[Pass]:
    """Plan more repeats of these tests, with the arms interleaved."""
    done = _last_repeat(record)
    orders = record.design.orders[: 1 if stage == "speed" else None]
    design = record.design.but(repeats=done + repeats, orders=orders)
    specs = [arm.requested for arm in record.arms if arm.name in arms and not arm.failure]
    passes = [
        planned.but(stage=stage, tests=tuple(tests[at] for at in planned.tests))
        for planned in plan_passes(specs, design, len(tests))
        if planned.repeat > done
    ]
    return numbered_after(record, passes)


def draws_of(record: Round, picked: Sequence[int]) -> dict[int, list[int]]:
    """Spread the picked tests over fresh repeats, since a pass holds a test only once."""
    done, times, draws = _last_repeat(record), Counter[int](), defaultdict(list)
    for test in picked:
        times[test] += 1
        draws[done + times[test]].append(test)
    return draws


def plan_draws(
    record: Round, arms: Sequence[str], draws: Mapping[int, Sequence[int]]
) -> list[Pass]:
    """Plan these tests, given by repeat, one arm after the other, since a model loads slowly."""
    last = record.passes[-1].arm if record.passes else None
    blank = Pass(number=0, arm="", order="picked", repeat=0, tests=(), stage="search")
    passes = [
        blank.but(arm=arm, repeat=repeat, tests=tuple(tests), restarts=False)
        for arm in sorted(arms, key=lambda arm: arm != last)  # its weights are still in memory
        for repeat, tests in draws.items()
    ]
    return numbered_after(record, passes)


def with_placebos(record: Round, passes: Sequence[Pass]) -> list[Pass]:
    """Give each repeat a placebo of its own, so that greedy replies are drawn anew."""
    able = {arm.name for arm in record.arms if arm.has_placebo}
    return [each.but(placebo=each.repeat) if each.arm in able else each for each in passes]


def _last_repeat(record: Round) -> int:
    return max((planned.repeat for planned in record.passes), default=0)
