"""The `constraints` scorer: instructions that a program can check, all of which must be kept."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from inspect import signature
from typing import Self

from pydantic import (
    BaseModel,
    ConfigDict,
    JsonValue,
    NonNegativeInt,
    ValidationError,
    model_validator,
    validate_call,
)

from whybench.errors import BadTest, suggest
from whybench.records.round import Grade
from whybench.records.suite import Test
from whybench.scoring.ifeval import KINDS, Compliance, count_sentences
from whybench.scoring.scorer import NoAnswer, ScoredReply, make_grade, option_names, read_options
from whybench.units import count

_COUNTERS: dict[str, Callable[[str], int]] = {
    "word": lambda text: sum(bool(re.search(r"\w", word)) for word in text.split()),
    "sentence": count_sentences,
    "bullet": lambda text: len(re.findall(r"(?m)^[ \t]*+(?:[-*+•]|\d++[.)])[ \t]++\S", text)),
    "paragraph": lambda text: len(re.split(r"\n[ \t]*+\n\s*+", text.strip())),
}


class _Bounds(BaseModel):
    model_config = ConfigDict(extra="forbid")

    min: NonNegativeInt = 0
    max: NonNegativeInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, value: object) -> object:
        return value if isinstance(value, dict) else {"min": value, "max": value}

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.max is not None and self.max < self.min:
            raise ValueError("max is below min")
        return self

    def check(self, found: int, noun: str) -> Compliance:
        if self.max is None:
            wanted = f"at least {self.min}"
        elif self.max == self.min:
            wanted = f"exactly {self.min}"
        else:
            wanted = f"{self.min} to {self.max}" if self.min else f"at most {self.max}"
        holds = found >= self.min and (self.max is None or found <= self.max)
        return holds, f"has {count(found, noun)}, and needs {wanted}"


class ConstraintOptions(BaseModel):  # type: ignore[no-redef]  # pydantic's plugin has a kwargs too
    words: _Bounds | None = None
    sentences: _Bounds | None = None
    bullets: _Bounds | None = None
    paragraphs: _Bounds | None = None
    instruction_id_list: list[str] = []
    kwargs: list[dict[str, JsonValue] | None] = []


def constraints(test: Test, reply: ScoredReply) -> Grade:
    """Say whether the reply keeps every constraint. Each has a grade of its own too."""
    options = read_options(test, ConstraintOptions, or_warn=True)
    findings = list(_findings(options, reply.text if reply.finished else ""))
    if not findings:
        known = option_names(ConstraintOptions)
        remedy = suggest(min(test.options.keys() - known, default=""), known)
        raise BadTest("the scorer 'constraints' has no constraint in its options.", remedy)
    if not reply.finished or not reply.text.strip():
        raise NoAnswer("constraints are checked only on a finished reply")
    broken = [why for holds, why in findings if not holds]
    why = "; ".join(broken) or f"meets {count(len(findings), 'constraint')}"
    checks = tuple(make_grade(holds, None, why) for holds, why in findings)
    return make_grade(not broken, None, why).but(checks=checks)


def _findings(options: ConstraintOptions, text: str) -> Iterator[Compliance]:
    for noun, counter in _COUNTERS.items():
        if bounds := getattr(options, f"{noun}s"):
            yield bounds.check(counter(text), noun)
    kinds = options.instruction_id_list
    if len(values := options.kwargs or [{}] * len(kinds)) != len(kinds):
        raise BadTest(
            f"options.kwargs has {count(len(values), 'entry')}, for "
            f"{count(len(kinds), 'instruction')} in options.instruction_id_list.",
            "Give one for each, and {} where an instruction takes no values.",
        )
    for kind, given in zip(kinds, values, strict=True):
        holds, why = _follows(kind, given or {}, text)
        yield holds, f"{kind}: {why}"


def _follows(kind: str, values: dict[str, JsonValue], text: str) -> Compliance:
    if kind not in KINDS:
        raise BadTest(f"there is no kind of instruction {kind!r}.", suggest(kind, KINDS))
    # On the hub, every instruction has every kind's values, most of them null.
    given = {name: value for name, value in values.items() if value is not None}
    try:
        return _validating(kind)(text, **given)
    except ValidationError as error:
        first, (_, *names) = error.errors()[0], signature(KINDS[kind]).parameters
        raise BadTest(
            f"in options.kwargs, '{first['loc'][0]}' of {kind} is wrong: {first['msg']}.",
            f"That instruction takes {', '.join(names) or 'no values'}.",
        ) from None


@cache
def _validating(kind: str) -> Callable[..., Compliance]:
    return validate_call(config=ConfigDict(coerce_numbers_to_str=True))(KINDS[kind])
