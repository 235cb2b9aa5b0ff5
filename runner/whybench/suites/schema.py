"""The keys that a suite and its tests may have, as pydantic's models."""

import re
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from whybench.errors import suggest
from whybench.records.suite import Haystack, Task
from whybench.suites.value_types import (
    BadField,
    ChoiceList,
    Invalid,
    Keyword,
    Label,
    OptionValues,
    PositiveCount,
    Prose,
    RealNumber,
    Seed,
    Stops,
    Tags,
    Target,
    Targets,
    Weight,
    YesOrNo,
    as_fraction,
    as_list,
    as_mapping,
    is_blank,
    is_numeric,
    read_label,
    read_mapping,
)

MEASURES = ("speed", "likelihood")
MAX_VARIANTS = 10
MAX_PARAMETERS = 20
MAX_VALUE = 200  # characters, of a variant's parameter
_RANGE = re.compile(r"(-?\d{1,15}) ?\.\. ?(-?\d{1,15})")


def _turns(value: object) -> list[object]:
    return [{"input": turn} if isinstance(turn, str) else turn for turn in as_list(value)]


def _tools(value: object) -> list[object]:
    """Unwrap tools that were copied from a request, as {type: function, function: …}."""
    return [
        tool["function"] if isinstance(tool, dict) and tool.keys() == {"type", "function"} else tool
        for tool in as_list(value)
    ]


def _pools(value: object) -> dict[str, str | tuple[str, ...]]:
    if len(written := read_mapping(value, "variants")) > MAX_PARAMETERS:
        raise Invalid(f"there are over {MAX_PARAMETERS} parameters", "Remove some.")
    return {str(name): _pool(pool, str(name)) for name, pool in written.items()}


def _pool(pool: object, name: str) -> str | tuple[str, ...]:
    if not (name.isascii() and name.isidentifier()):
        raise Invalid(f"'{name}' cannot name a parameter", "Use letters, digits and _.")
    if isinstance(pool, str) and (ends := _RANGE.fullmatch(pool)) and int(ends[1]) <= int(ends[2]):
        return str(pool)
    values = tuple(read_label(item, name) for item in pool) if isinstance(pool, list) else ()
    if not values or not all(0 < len(item) <= MAX_VALUE for item in values):
        cause = f"'{name}' is neither a range nor a list of values of up to {MAX_VALUE} characters"
        raise Invalid(cause, "Write it like 3..9, [2.5, 4] or [Ana, Ben].")
    if not is_numeric(values) and any(as_fraction(item) is not None for item in values):
        raise Invalid(f"'{name}' mixes numbers and words", "Give only one kind.")
    return values


class Fields(BaseModel):
    """A mapping in a suite. An empty value sets nothing, and an unknown key is an error."""

    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_and_filled(cls, value: object) -> dict[str, object]:
        known = cls.model_fields
        for name in (mapping := as_mapping(value)):
            if name not in known:
                raise Invalid(f"unknown key '{name}' in '{{key}}'", suggest(name, known))
        # A stop is often a line break.
        return {k: v for k, v in mapping.items() if not is_blank(v) or (k == "stop" and v)}

    def given(self) -> dict[str, Any]:
        names = self.model_fields_set
        return {name: value for name, value in vars(self).items() if name in names}


class CheckFields(Fields):
    scorer: Keyword
    target: Target = ""
    weight: Weight = 1
    options: OptionValues = {}


class TurnFields(Fields):
    """What may be said of any turn of a test, the first one too."""

    input: Prose = ""
    input_file: Label = ""
    target: Target = ""
    scorer: Keyword = ""
    options: OptionValues = {}
    checks: Annotated[tuple[CheckFields, ...], BeforeValidator(as_list)] = ()


class ToolFields(Fields):
    name: Label
    description: Prose = ""
    parameters: OptionValues = {"type": "object", "properties": {}}


class HaystackFields(Fields):
    kind: Keyword
    seed: Seed = 0
    share: Annotated[RealNumber, Field(gt=0, le=1)] = 1
    tokens: PositiveCount | None = None
    depth: Annotated[RealNumber, Field(ge=0, le=1)] = 0.5


class TaskFields(Fields):
    world: Keyword
    seed: Seed = 0
    size: PositiveCount = 1
    max_steps: PositiveCount = 20
    window: PositiveCount | None = None


class Variant(Fields):
    """Another way to ask a test. What it leaves out is the test's own."""

    input: Prose
    target: Label | None = None
    choices: ChoiceList = ()
    # Each is a range, or its values.
    parameters: Annotated[dict[str, str | tuple[str, ...]], BeforeValidator(_pools)] = {}
    where: Label = "1"  # what the parameters must satisfy


class TestFields(TurnFields):
    """What a suite may say of a test."""

    id: Label = ""
    system: Prose = ""
    targets: Targets = []
    turns: Annotated[tuple[TurnFields, ...], BeforeValidator(_turns), Field(max_length=100)] = ()
    tags: Tags = ()
    notes: Label = ""
    choices: ChoiceList = ()
    dimension: Label = ""
    points: Weight = 1
    max_tokens: PositiveCount = 1
    stop: Stops = ()
    tools: Annotated[tuple[ToolFields, ...], BeforeValidator(_tools)] = ()
    haystack: HaystackFields | None = None
    task: TaskFields | None = None
    measure: Keyword = ""
    variants: Annotated[tuple[Variant, ...], BeforeValidator(as_list)] = ()
    retired: YesOrNo = False

    def given(self) -> dict[str, Any]:
        """Return the fields that were set, as a `Test` holds them."""
        fields = super().given()
        if targets := fields.pop("targets", None):
            if "target" in fields:
                raise BadField("targets", "it has both 'target' and 'targets'", "Remove one.")
            fields["target"] = targets
        if self.measure and self.measure not in MEASURES:
            cause = f"there is no measure '{self.measure}'"
            raise BadField("measure", cause, suggest(self.measure, MEASURES))
        if len({tool.name for tool in self.tools}) < len(self.tools):
            raise BadField("tools", "two tools have the same name", "Rename or remove one.")
        if len(self.variants) > MAX_VARIANTS:
            raise BadField("variants", f"it has over {MAX_VARIANTS} variants", "Remove some.")
        if self.haystack and {"share", "tokens"} <= self.haystack.model_fields_set:
            raise BadField("haystack", "'haystack' has both 'share' and 'tokens'", "Remove one.")
        built = {
            "tools": tuple(tool.model_dump() for tool in self.tools),
            "haystack": self.haystack and Haystack(**{"seed": 0, **self.haystack.given()}),
            "task": self.task and Task(**self.task.given()),
            "variants": [v.model_dump(mode="json", exclude_defaults=True) for v in self.variants],
        }
        return {name: built.get(name, value) for name, value in fields.items()}


class Provenance(Fields):
    source: Label = ""
    date: Label = ""
    private: YesOrNo = False
    canary: Annotated[Label, Field(min_length=12, max_length=500)] = ""
