"""Puts a round together from another tool's results."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from pydantic import ValidationError

from whybench.analysis.published import WHOLE_BENCHMARK
from whybench.errors import BadInput
from whybench.plan.arms import MAX_ARMS
from whybench.plan.rescoring import stand_in_prompt
from whybench.records.round import Arm, ArmSpec, Build, Design, Pass, Round, Trial
from whybench.records.settings import Protocol, Settings
from whybench.records.suite import Suite, Test
from whybench.records.telemetry import Telemetry
from whybench.store.redact import scrub_all
from whybench.store.rounds import round_id
from whybench.suites.contents import make_suite, with_tests
from whybench.version import __version__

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
    originals: dict[str, Suite] = field(default_factory=dict)  # that tests came back from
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
