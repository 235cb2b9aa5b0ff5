"""The round that separates causes: A, B, and each of them with one factor switched."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from whybench.plan.config import Plan
from whybench.plan.schedule import plan_passes
from whybench.records.round import Arm, Build, Design, Suite
from whybench.records.settings import LAUNCH_SETTINGS

Switch = tuple[str, ...]  # factors that can only be switched together
Setup = frozenset[Switch]  # the switches that stand as in B; the others stand as in A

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
        """Give each with the name of its arm: at most 2k + 2, which is all of them up to k = 3."""
        everything = frozenset(self.switches)
        named = {frozenset[Switch](): "A"}
        named.setdefault(everything, "B")
        for switch in self.switches:
            named.setdefault(frozenset([switch]), f"A+{'+'.join(switch)}")
        for switch in self.switches:
            named.setdefault(everything - {switch}, f"B-{'-'.join(switch)}")
        return named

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
        return "nobody asked for it, so it cannot be asked back" if old == new else None
    if factor in MACHINERY and not a.is_managed:
        asked_for = factor != "engine" and a.requested.model != b.requested.model
        return None if asked_for else "it changed inside the server, which whybench does not pin"
    return BEYOND_REACH.get(factor)


def _engine_text(build: Build) -> str:
    """Name a build by its version, since a bare name stands for whatever the lock now says."""
    return "@".join(filter(None, [build.engine, build.path or build.version]))


def plan_follow_up(
    board: Ablation, suites: Sequence[Suite], design: Design, parents: Sequence[str]
) -> Plan:
    arms = [arm.requested for arm in board.arms()]
    return Plan(
        arms=arms,
        suites=suites,
        design=design,
        passes=plan_passes(arms, design, sum(len(suite.tests) for suite in suites)),
        kind="follow-up",
        parents=tuple(dict.fromkeys(parents)),
    )
