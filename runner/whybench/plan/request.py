"""What a round is asked to do: its config, and what it takes over from saved rounds."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Self

from whybench.plan.config import Config
from whybench.records import Arm, Round, Suite
from whybench.settings import Record

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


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
