"""The few facts by which a round is found among many, without its tests and its passes."""

from whybench.records.round import ArmSpec, Design, Kind, Round, Weights, ZonedTime
from whybench.records.settings import Record


class ArmOutline(Record):
    requested: ArmSpec
    model: str
    weights: Weights | None


class SuiteOutline(Record):
    name: str
    source: str | None


class Outline(Record):
    """Each field is a round's of the same name."""

    id: str
    name: str | None
    kind: Kind
    parents: tuple[str, ...]
    created: ZonedTime
    design: Design
    is_follow_up: bool
    planned_trials: int
    arms: tuple[ArmOutline, ...]
    suites: tuple[SuiteOutline, ...]

    @classmethod
    def of(cls, record: Round) -> "Outline":
        return cls.model_validate(record, from_attributes=True)
