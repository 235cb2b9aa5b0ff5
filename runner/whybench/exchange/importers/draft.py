"""Reads another tool's values, loosely and within limits, and puts a round together from them."""

import json
import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from pydantic import AliasPath, BaseModel, ConfigDict, Field, ValidationError, model_validator

from whybench.analysis.published import WHOLE_BENCHMARK
from whybench.errors import BadInput
from whybench.files.values import infer_types, line_of, place
from whybench.plan.arms import MAX_ARMS
from whybench.plan.rescoring import stand_in_prompt
from whybench.progress import Progress
from whybench.records.round import Arm, ArmSpec, Build, Design, Pass, Round, Trial
from whybench.records.settings import Protocol, Settings
from whybench.records.suite import Suite, Test
from whybench.records.telemetry import Telemetry
from whybench.store.redact import scrub_all
from whybench.store.rounds import round_id
from whybench.suites.contents import make_suite, with_tests
from whybench.units import whole_characters
from whybench.version import __version__

GRADE_WORDS = {
    **dict.fromkeys(("c", "true", "yes", "pass", "passed", "correct", "right"), 1.0),
    **dict.fromkeys(("i", "n", "false", "no", "fail", "failed", "incorrect", "wrong"), 0.0),
    "p": 0.5,  # Inspect's "partial"
}
ROUNDING = 1e-4
UNKNOWN = "unknown"
MAX_TRIALS = 500_000
_UNRECORDED: dict[str, Any] = {
    **{name: None for name, spec in Trial.model_fields.items() if spec.is_required()},
    "order": UNKNOWN,
    "reply": "",
    "reasoning": "",
    "looped": False,
    "telemetry": Telemetry(),
}


class Foreign(BaseModel):
    """The keys that we read. Tools add others, and write null for what they lack."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, content: object) -> object:
        if isinstance(content, dict):
            return {key: value for key, value in content.items() if value is not None}
        return content


F = TypeVar("F", bound=Foreign)


def nested(*keys: str, default: object = None) -> Any:
    """Declare a field of a `Foreign` by the keys that lead to it. With `...` it is required."""
    return Field(default, validation_alias=AliasPath(*keys))


def plain(value: object) -> Any:
    """Return the value with its numbers typed, and its text fit to be saved."""
    return json.loads(whole_characters(json.dumps(infer_types(value), ensure_ascii=False)))


def read_as(kind: type[F], content: object, where: Path | str) -> F:
    try:
        if isinstance(content, bytes):
            return kind.model_validate_json(content)
        return kind.model_validate(plain(content))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise BadInput(
            f"{where} is not in its tool's format ({key or 'the content'}: {first['msg']}).",
            "Check that the file is whole and unedited.",
        ) from None


def read_each(kind: type[F], rows: list[object], path: Path) -> list[F]:
    return [read_as(kind, row, place(path, line_of(rows, at))) for at, row in enumerate(rows)]


def as_share(value: object) -> float | None:
    """Read a grade from 0 to 1. None if it is not one."""
    if isinstance(value, str):
        text = value.strip().lower()
        if text in GRADE_WORDS:
            return GRADE_WORDS[text]
        value = as_number(text)
        if value is not None and text.endswith("%"):
            value /= 100
    return float(value) if isinstance(value, int | float) and 0 <= value <= 1 else None


def as_number(text: str) -> float | None:
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def check_against(stated: object, ours: float, what: str, progress: Progress) -> None:
    if isinstance(stated, int | float) and abs(stated - ours) > ROUNDING:
        progress.warn(
            f"The log gives {stated:.4g} for {what}, but the mean of its samples is {ours:.4g}, "
            "which is what counts here. Samples are missing, or its metric is not a mean."
        )


@dataclass
class Draft:
    name: str
    created: datetime | None = None
    source: str | None = None  # the tool that its suites come from
    arms: dict[str, Arm] = field(default_factory=dict)
    tests: dict[str, dict[str, Test]] = field(default_factory=dict)  # by suite, then id
    versions: dict[str, str] = field(default_factory=dict)  # by suite
    trials: list[Trial] = field(default_factory=list)
    exported_from: str | None = None  # a round's id, if the rows are an export of ours
    originals: dict[str, Suite] = field(
        default_factory=dict
    )  # the suites that tests came back from
    _repeats: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    _passes: dict[tuple[str, int], int] = field(default_factory=dict)

    def add(self, arm: Arm, suite: str, test: Test, **recorded: Any) -> None:
        """Add one trial. A test that the arm already has goes into its next pass."""
        self.arms.setdefault(arm.name, arm)
        self.tests.setdefault(suite, {}).setdefault(test.id, test)
        if len(self.arms) > MAX_ARMS or len(self.trials) >= MAX_TRIALS:
            raise BadInput(
                f"{self.name} is too large: the limits are {MAX_ARMS:,} arms and "
                f"{MAX_TRIALS:,} trials.",
                "Split it.",
            )
        self._repeats[arm.name, suite, test.id] += 1
        repeat = self._repeats[arm.name, suite, test.id]
        number = self._passes.setdefault((arm.name, repeat), len(self._passes) + 1)
        keys = {"arm": arm.name, "pass_number": number, "suite": suite, "test": test.id}
        outcome = "ungraded" if recorded.get("score") is None else "scored"
        defaults = {**_UNRECORDED, **keys, "repeat": repeat, "outcome": outcome}
        self.trials.append(Trial(**defaults | recorded))

    def record(self) -> Round:
        suites = tuple(
            with_tests(self.originals[name].but(name=name), tests.values())
            if name in self.originals  # and so a private one stays private
            else make_suite(name, self.versions.get(name), [*tests.values()], source=self.source)
            for name, tests in self.tests.items()
        )
        keys = ((suite.name, test.id) for suite in suites for test in suite.tests)
        index = {key: at for at, key in enumerate(keys)}
        held: dict[int, list[int]] = {number: [] for number in self._passes.values()}
        for trial in self.trials:
            held[trial.pass_number].append(index[trial.test_key])
        created = (self.created or datetime.now()).astimezone()
        return Round(
            id=round_id(created, self.name),
            name=self.name,
            kind="imported",
            created=created,
            whybench=__version__,
            host=None,
            design=Design(orders=(), repeats=max(self._repeats.values()), seed=0),
            arms=tuple(self.arms.values()),
            suites=suites,
            passes=tuple(
                Pass(number=number, arm=arm, order="unknown", repeat=repeat, tests=held[number])
                for (arm, repeat), number in self._passes.items()
            ),
        )


def imported_arm(
    name: str,
    model: str | None,
    reported: dict[str, Any],
    settings: dict[str, Any] | None = None,
    protocol: Protocol | None = None,
    **build: str | None,
) -> Arm:
    """Make an arm. A setting that we have no word or value for is kept as reported."""
    known: dict[str, Any] = {}
    for key, value in (settings or {}).items():
        try:
            known |= Settings.model_validate({key: value}).given()
        except ValidationError:
            reported = reported | {key: value}
    if model and model.startswith(("/", ".", "~")):
        model = PurePosixPath(model).name
    told = {key: value for key, value in reported.items() if value not in (None, "", {}, [])}
    engine = {"engine": UNKNOWN} | {key: value for key, value in build.items() if value}
    sent = Settings(**known)
    return Arm(
        requested=ArmSpec(name=name, model=model, settings=sent, protocol=protocol or Protocol()),
        model=model or UNKNOWN,
        weights=None,
        engine=Build.model_validate({**engine, "origin": "imported", "reported": scrub_all(told)}),
        template_sha256=None,
        sent=sent,
        spelling={},
        effective={},
        reasoning_tokens=0,
    )


def whole_benchmark(benchmark: str, points: float = 1) -> Test:
    """Stand for all of a benchmark's tests, where only their score is known."""
    prompt = stand_in_prompt(benchmark, "all")
    return Test(id="all", input=prompt, target="", scorer=WHOLE_BENCHMARK, points=points)
