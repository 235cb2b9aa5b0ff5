"""From arms as they were asked for to engines and weights on this host."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from whybench.engines import MANAGED, Attached, Load, ManagedEngine, Server, split_engine
from whybench.errors import BadInput, Interrupted, WhybenchError
from whybench.execute.architecture import check_architecture
from whybench.execute.first_start import ProvisionedArm
from whybench.execute.pins import PinResolver
from whybench.models.build import CONVERTER_WRITES, Unquantised
from whybench.models.choose import WeightsChoice, choose
from whybench.models.disk_space import confirm_space
from whybench.models.locate import ModelSource, locate
from whybench.models.obtain import LocalModel, obtain
from whybench.models.quants import format_of_quant
from whybench.plan.config import DEFAULT_MODEL, Request
from whybench.progress import Progress
from whybench.records.round import ArmSpec, Build, Host
from whybench.records.settings import Settings
from whybench.units import spell


@dataclass(frozen=True)
class Needs:
    """What a managed arm has to have installed, downloaded or built."""

    engine: str  # NAME[@BUILD]
    model: WeightsChoice
    draft: WeightsChoice | None

    @property
    def choices(self) -> list[WeightsChoice]:
        return [self.model, self.draft] if self.draft else [self.model]


class Provisioner:
    """Making one checks every arm and fetches nothing large. `subjects` does the fetching."""

    def __init__(self, request: Request, host: Host, progress: Progress) -> None:
        self.options = request.config.options
        self.host = host
        self._progress = progress
        self._locate_once = cache(locate)
        self._engines: dict[tuple[str, str], ManagedEngine] = {}
        self._unquantised = Unquantised()
        self._checked: set[object] = set()
        saved = request.inherited.arms if request.inherited and request.allows_missing_arms else ()
        self._recorded = {arm.name: arm for arm in saved}
        self._lost: dict[str, ProvisionedArm] = {}
        self.pins = PinResolver(request, host, progress)
        self._specs = request.config.arms
        self._arms: list[tuple[ArmSpec, Needs | Attached]] = []
        for spec in self._specs:
            with self._or_lost(spec):
                self._arms.append((spec, self._needs(spec)))

    def subjects(self) -> list[ProvisionedArm]:
        managed = [needs for _, needs in self._arms if isinstance(needs, Needs)]
        confirm_space([choice for needs in managed for choice in needs.choices], self._progress)
        for spec, needs in self._arms:  # engines first: they are small, and a model may take hours
            with self._or_lost(spec):
                if isinstance(needs, Needs):
                    self._check_downloads(needs, self._engine(needs.engine, spec))
                elif spec.url and self._recorded:
                    with needs.start(Load(spec.model), spec.settings, Path(os.devnull)):
                        pass  # a server that is gone must not end the other arms
        ready = {}
        with closing(self._unquantised):
            for spec, needs in _in_build_order(self._arms):
                if spec.name not in self._lost:
                    with self._or_lost(spec):
                        ready[spec.name] = self._subject(spec, needs)
        return [ready.get(spec.name) or self._lost[spec.name] for spec in self._specs]

    @contextmanager
    def _or_lost(self, spec: ArmSpec) -> Iterator[None]:
        try:
            yield
        except WhybenchError as error:
            if isinstance(error, Interrupted) or spec.name not in self._recorded:
                raise
            arm = self._recorded[spec.name]
            self._lost[spec.name] = ProvisionedArm(
                arm.requested, _MissingEngine(arm.engine, error), Load(None), arm.weights, arm.draft
            )

    def _engine(self, text: str, spec: ArmSpec) -> ManagedEngine:
        pinned = self.pins.build(text, spec.name)
        if not (engine := self._engines.get((text, repr(pinned)))):
            name, build = split_engine(text)
            engine = MANAGED[name].install(build, self.host, pinned, self._progress)
        self.pins.hold_build(text, spec.name, engine.build)
        self._engines[text, repr(self.pins.build(text, spec.name))] = engine
        return engine

    def _check_downloads(self, needs: Needs, engine: ManagedEngine) -> None:
        kind = MANAGED[_default_engine(engine.format)]
        install_default = partial(kind.install, None, self.host, None, self._progress)
        for choice in needs.choices:
            pair = (repr(engine.build), choice.source.folder, choice.weight_files)
            if pair not in self._checked and set(choice.weight_files) & set(choice.missing_files):
                check_architecture(choice, engine, install_default, self._progress)
                self._checked.add(pair)

    def _needs(self, spec: ArmSpec) -> Needs | Attached:
        if spec.url or spec.launch:
            _refuse(spec, "A server of your own", Attached.objections(spec.settings))
            return Attached.of(spec)
        if spec.engine:
            split_engine(spec.engine)  # a misspelt name needs no word from the hub
        source = self._locate(spec.model or DEFAULT_MODEL, spec)
        engine = spec.engine or self._likeliest_engine(source, spec.quant or source.quant)
        name, _ = split_engine(engine)
        kind = MANAGED[name]
        _refuse(spec, name, kind.objections(spec.settings))
        model = choose(source, kind.format, spec.quant, requantize=self.options.requantize)
        self.pins.hold_quant(spec, model)
        draft = spec.settings.draft_model
        return Needs(
            engine, model, choose(self._locate(draft, spec), kind.format, None) if draft else None
        )

    def _locate(self, model: str, spec: ArmSpec) -> ModelSource:
        return self._locate_once(model, self.pins.revision(model, spec.name))

    def _likeliest_engine(self, source: ModelSource, quant: str | None) -> str:
        wanted = format_of_quant(quant) if quant else None
        if wanted not in source.formats:
            native = self.host.accelerator == "metal" and not source.ggufs
            wanted = "mlx" if native else source.formats[0]
        return _default_engine(wanted)

    def _subject(self, spec: ArmSpec, needs: Needs | Attached) -> ProvisionedArm:
        if isinstance(needs, Attached):
            return ProvisionedArm(spec, needs, Load(spec.model))
        engine = self._engine(needs.engine, spec)
        model = self._obtain(spec.model or DEFAULT_MODEL, needs.model, spec, engine)
        trust, size = self.options.trust_remote_code, model.weights.size_bytes
        load = Load(
            str(model.path),
            trust_remote_code=trust,
            size_bytes=size,
            converted=needs.model.converts,
        )
        if needs.draft is None:
            return ProvisionedArm(spec, engine, load, model.weights)
        draft = self._obtain(str(spec.settings.draft_model), needs.draft, spec, engine)
        load = replace(load, draft=draft.path, size_bytes=size + draft.weights.size_bytes)
        return ProvisionedArm(spec, engine, load, model.weights, draft.weights)

    def _obtain(
        self, name: str, choice: WeightsChoice, spec: ArmSpec, engine: ManagedEngine
    ) -> LocalModel:
        trust = self.options.trust_remote_code
        tools = partial(self._tools, engine, spec)
        pinned = self.pins.built_sha256(name, spec.name, choice)
        model = obtain(
            choice,
            tools,
            self._progress,
            trust_remote_code=trust,
            pinned_sha256=pinned,
            unquantised=self._unquantised,
        )
        self.pins.hold_weights(name, spec.name, choice.source, model.weights)
        if model.weights.quant_note:
            self._progress.note(f"{model.weights.name}: {model.weights.quant_note}")
        return model

    def _tools(self, engine: ManagedEngine, spec: ArmSpec) -> Path:
        """Return the build tools. llama-cpp-python has no quantiser, so it borrows llama.cpp's."""
        builder = _default_engine(engine.format)
        return (engine if engine.build.engine == builder else self._engine(builder, spec)).tools


def _in_build_order(
    arms: Sequence[tuple[ArmSpec, Needs | Attached]],
) -> list[tuple[ArmSpec, Needs | Attached]]:
    """Put a model's quants together, the unquantised one first, so that they share a conversion."""
    models = [spec.model for spec, _ in arms]

    def place(arm: tuple[ArmSpec, Needs | Attached]) -> tuple[int, bool]:
        spec, needs = arm
        is_direct = isinstance(needs, Needs) and needs.model.quant in CONVERTER_WRITES
        return models.index(spec.model), not is_direct

    return sorted(arms, key=place)


def _default_engine(weights_format: str | None) -> str:
    return next(name for name, kind in MANAGED.items() if kind.format == weights_format)


def _refuse(spec: ArmSpec, engine: str, objections: Mapping[str, str]) -> None:
    for name, value in spec.settings.given().items():
        if name in objections:
            raise BadInput(
                f"{engine} cannot take {name}={spell(value)}: {objections[name]}.",
                "Change or remove that setting.",
            )


class NotRebuilt(WhybenchError):
    """An arm's build, weights or server is no longer to be had."""


@dataclass
class _MissingEngine:
    """An engine that never starts, so that its arm is recorded like any that will not load."""

    build: Build
    error: WhybenchError

    def complete(self, load: Load, settings: Settings) -> Settings:
        return settings

    def placebo(self, settings: Settings, number: int) -> Settings | None:
        return None

    def start(self, load: Load, settings: Settings, log: Path) -> AbstractContextManager[Server]:
        raise NotRebuilt(self.error.cause, "Restore it, and run the follow-up again.")
