"""Which build and which weights a name stands for: by the lock file, or by a repeated round."""

from collections.abc import Sequence

from whybench.errors import BadInput
from whybench.models.choose import WeightsChoice
from whybench.models.locate import ModelSource
from whybench.plan.config import DEFAULT_MODEL, Request
from whybench.progress import Progress
from whybench.records.round import Arm, ArmSpec, Build, Host, Weights
from whybench.store.lockfile import (
    Lock,
    check_same_build,
    check_same_weights,
    quant_variant,
    weights_variant,
)
from whybench.units import listed


class PinResolver:
    """A repeated round keeps its own build and weights, even where the lock has since moved."""

    def __init__(self, request: Request, host: Host, progress: Progress) -> None:
        options = request.config.options
        self.lock = Lock(options.lock, host, repin=options.repin)
        self._repin = options.repin
        self._with_builds: list[Arm] = []
        self._with_weights: Sequence[Arm] = ()
        if (inherited := request.inherited) is None:
            return
        native = [arm for arm in inherited.arms if _is_alike(arm.host, host)]
        if len(native) < len(inherited.arms):
            rounds = listed(inherited.rounds)
            progress.warn(f"{rounds} ran on another kind of host, so the engine's build differs.")
        if "engine" not in request.named:
            self._with_builds = native
        if "model" not in request.named and not options.repin:
            self._with_weights = inherited.arms

    def build(self, engine: str, arm: str) -> Build | None:
        return self._inherited_build(engine, arm) or self.lock.engines.get(engine)

    def hold_build(self, engine: str, arm: str, build: Build) -> None:
        if not (inherited := self._inherited_build(engine, arm)):
            return self.lock.hold_engine(engine, build)
        return check_same_build(
            inherited,
            build,
            f"{engine} is not the build that the saved round ran on",
            f"Restore its files, or to run on today's build, add --engine {engine}.",
        )

    def revision(self, model: str, arm: str) -> str | None:
        for weights in self._inherited_weights(model, arm):
            return weights.revision
        pin = self.lock.models.get(model.partition(":")[0])
        return pin.revision if pin and not self._repin else None

    def hold_quant(self, spec: ArmSpec, choice: WeightsChoice) -> None:
        """Refuse to repeat a round on MXFP4 weights as published, if it ran on requantised ones."""
        config = choice.source.config
        if not (config and config.is_mxfp4) or choice.requantizes:
            return
        asked = (spec.model, spec.quant, choice.format)
        for arm in _namesake_or_all(self._with_weights, spec.name):
            then = arm.weights
            is_repeated = then and (arm.requested.model, arm.requested.quant, then.format) == asked
            if then and is_repeated and then.quant != choice.quant:
                raise BadInput(
                    f"The saved round ran on {then.quant}, which --requantize built from "
                    f"{choice.source.name}.",
                    f"Add --requantize, or for the published weights, --quant {choice.quant}.",
                )

    def built_sha256(self, model: str, arm: str, choice: WeightsChoice) -> str | None:
        """Return the hash that these weights had when whybench built them before, if it did."""
        variant = quant_variant(choice.format, choice.quant)
        if inherited := self._inherited_weights(model, arm):
            return next((w.sha256 for w in inherited if weights_variant(w) == variant), None)
        pin = None if self._repin else self.lock.models.get(self._name_in_lock(choice.source))
        return pin.weights.get(variant) if pin else None

    def hold_weights(self, model: str, arm: str, source: ModelSource, found: Weights) -> None:
        inherited = self._inherited_weights(model, arm)
        for weights in inherited:
            if weights_variant(weights) == weights_variant(found):
                check_same_weights(
                    weights.sha256,
                    found,
                    f"{model} does not have the weights that the saved round ran on",
                    "Restore its files, or to run on these, add --repin.",
                )
        if not inherited:
            self.lock.hold_weights(self._name_in_lock(source), found)

    def _inherited_build(self, engine: str, name: str) -> Build | None:
        builds = (
            arm.engine
            for arm in _namesake_or_all(self._with_builds, name)
            if engine == (arm.requested.engine or arm.engine.engine)
        )
        return next(builds, None)

    def _inherited_weights(self, model: str, name: str) -> list[Weights]:
        return [
            weights
            for arm in _namesake_or_all(self._with_weights, name)
            for asked, weights in [
                (arm.requested.model or DEFAULT_MODEL, arm.weights),
                (arm.requested.settings.draft_model, arm.draft),
            ]
            if weights and asked == model
        ]

    def _name_in_lock(self, source: ModelSource) -> str:
        """Name a model in the lock. A path below it is relative, so the two can move together."""
        if source.path is None:
            return source.name
        home = self.lock.path.resolve().parent
        below = source.path.is_relative_to(home)
        return f"./{source.path.relative_to(home)}" if below else str(source.path)


def _namesake_or_all(arms: Sequence[Arm], name: str) -> Sequence[Arm]:
    """Return the arm of this name, else all. A follow-up's arms may pin one name differently."""
    return [arm for arm in arms if arm.name == name] or arms


def _is_alike(then: Host | None, now: Host) -> bool:
    return then is not None and (then.platform, then.accelerator) == (now.platform, now.accelerator)
