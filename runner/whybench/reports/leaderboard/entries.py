"""One arm of one round, with no more than the leaderboard needs of it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from whybench.analysis.core.scores import marked_tests, mean_per_test
from whybench.analysis.published import is_published
from whybench.analysis.summary import ArmSummary, RoundSummary
from whybench.records.digest import digest
from whybench.records.round import Arm, Round
from whybench.reports.sections.provenance import engine_text, suite_text
from whybench.reports.sections.settings import value_text
from whybench.reports.shown import ShownArm, ShownRound, model_name
from whybench.units import count, listed

ItemKey = tuple[str, int]  # a suite's hash, and a test's place in it


@dataclass(frozen=True, slots=True)
class ScoredTest:
    dimension: str
    points: float
    score: float  # the mean over its trials
    is_marked: bool


@dataclass(frozen=True, eq=False)
class BoardEntry:
    round: RoundSummary
    page: str  # of its round
    number: int  # of the arm in its round, from 1
    arm: Arm  # with its host, and under the name that its weights have on the whole board
    figures: ArmSummary
    items: dict[ItemKey, ScoredTest]
    is_itemised: bool
    is_a_result: bool  # and not a follow-up, a study of one test, or someone else's figure
    suites: str  # their names and versions
    suite_names: tuple[str, ...]
    test_count: int
    prompts: str  # a hash of what the model saw
    scoring: str  # and of how it was graded

    @property
    def created(self) -> datetime:
        return self.round.created.astimezone(UTC)

    @property
    def model(self) -> str:
        return model_name(self.arm)

    @property
    def quant(self) -> str:
        return self.arm.quant or ""

    @cached_property
    def settings(self) -> str:
        asked = self.figures.settings.requested.items()
        return ", ".join(f"{name}={value_text(name, value)}" for name, value in asked)

    @cached_property
    def protocol(self) -> str:
        given = self.arm.requested.protocol.given().items()
        return ", ".join(f"{name}={value_text(name, value)}" for name, value in given)

    @cached_property
    def setup(self) -> str:
        """Identify what a row stands for. An engine's upgrade goes into its history."""
        weights, asked = self.arm.weights, self.figures.settings.requested
        # Arms of another tool's log may differ in what it did not record.
        unrecorded = self.arm.name if self.is_imported else None
        model = (weights.source_sha256 or weights.sha256) if weights else self.arm.model
        # One file can be several of an Ollama's models, each with its own template and options.
        modelfile = self.arm.engine.reported.get("digest") if weights else None
        return digest([model, self.quant, self.arm.engine.engine, asked, unrecorded, modelfile])

    @property
    def details(self) -> list[str]:
        """Return what tells it from other rows of its model and quant."""
        unrecorded = self.figures.label if self.is_imported and self.round.arms[1:] else ""
        return list(filter(None, [engine_text(self.arm.engine), self.settings or unrecorded]))

    @property
    def history(self) -> str:
        """Identify the history that it is a step of or, if it is in none, the entry itself."""
        line = [self.setup, self.protocol, self.suite_names]
        return digest(line if self.is_a_run else [self.page, self.number])[:8]

    @property
    def is_a_run(self) -> bool:
        return self.is_a_result and self.round.kind == "run"

    @property
    def is_imported(self) -> bool:
        return self.round.kind == "imported" or self.arm.is_imported

    @property
    def is_sound(self) -> bool:
        """Say whether it ran all its tests, under a known protocol, and was not altered."""
        status, figures = self.round.status, self.figures
        if self.is_imported or self.round.altered or self.arm.failure:
            return False
        return status == "complete" or (status == "stopped" and not figures.tests_left_out)

    @cached_property
    def marks(self) -> list[str]:
        return list(self._marks())

    def _marks(self) -> Iterator[str]:
        figures = self.figures
        if self.round.altered:
            yield "altered"
        if self.round.status != "complete":
            yield self.round.status
        if self.round.graded_by_person:
            yield "graded by a person"
        if figures.ignored:
            yield f"{listed(figures.ignored)} ignored"
        if any(k.verdict == "unverified" and not k.is_of_a_default for k in self.arm.knobs):
            yield "unverified"
        if self.is_imported:
            yield "imported"
        elif not self.arm.engine.pinned:
            yield "unpinned"
        if self.arm.failure:
            yield "would not load"
        elif figures.tests_left_out:
            yield f"{count(figures.tests_left_out, 'test')} left out"


def names_by_hash(records: Iterable[Round]) -> dict[str, str]:
    """Choose one name for each file of weights: its name on the hub, else its earliest on disk."""
    arms = [arm for r in sorted(records, key=lambda r: r.created.timestamp()) for arm in r.arms]
    arms.sort(key=lambda arm: (not (arm.weights and arm.weights.revision), not arm.is_managed))
    return {arm.weights.sha256: arm.model for arm in reversed(arms) if arm.weights}


def entries_of(shown: ShownRound, page: str, names: Mapping[str, str]) -> list[BoardEntry]:
    record = shown.saved.record
    suites = sorted(record.suites, key=lambda suite: suite.prompts_sha256)
    aside = record.is_follow_up or is_published(record)
    return [
        BoardEntry(
            round=shown.summary,
            page=page,
            number=number,
            arm=_rename_model(record.with_host(arm.arm), names),
            figures=arm.figures if arm.is_itemised else arm.figures.but(score_interval=None),
            items=_items(arm),
            is_itemised=arm.is_itemised,
            is_a_result=not aside,
            suites=listed(sorted(map(suite_text, suites))) if suites else "no tests",
            suite_names=tuple(sorted(suite.name for suite in suites)),
            test_count=sum(test.counts for _, test in record.tests()),
            prompts=digest([suite.prompts_sha256 for suite in suites]),
            scoring=digest([[s.scoring_sha256 for s in suites], arm.figures.factors.get("judge")]),
        )
        for number, arm in enumerate(shown.arms, 1)
    ]


def _rename_model(arm: Arm, names: Mapping[str, str]) -> Arm:
    return arm.but(model=names.get(arm.weights.sha256, arm.model)) if arm.weights else arm


def _items(arm: ShownArm) -> dict[ItemKey, ScoredTest]:
    means, marked = mean_per_test(arm.counted), marked_tests(arm.record, arm.counted)
    # Suites with one hash have the same tests in the same order, whatever their ids.
    return {
        (suite.prompts_sha256, at): ScoredTest(
            test.dimension or suite.name, test.points, mean, (suite.name, test.id) in marked
        )
        for suite in arm.record.suites
        for at, test in enumerate(suite.tests)
        if test.counts and (mean := means.get((suite.name, test.id))) is not None
    }
