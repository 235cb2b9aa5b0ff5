"""Every setting, by the one name that it has on all engines. None means that it is not set."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue

T = TypeVar("T")
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]

# Greedy decoding with every sampler at its neutral value. Engines' own defaults are not neutral.
GREEDY: dict[str, float] = {
    "temperature": 0,
    "top_p": 1,
    "top_k": 0,
    "min_p": 0,
    "repeat_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
}
PENALTIES = ("repeat_penalty", "presence_penalty", "frequency_penalty")
PROMPT_SETTINGS = (
    "system_prompt",
    "reasoning_effort",
    "thinking",
    "reasoning_budget",
    "template_args",
)

# These are fixed when an engine starts. The others travel with each request.
LAUNCH_SETTINGS = (
    "chat_template",
    "context",
    "threads",
    "gpu_layers",
    "kv_cache_type",
    "flash_attention",
    "speculative",
    "concurrency",
    "engine_args",
)


class Record(BaseModel):
    """An immutable value that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def but(self, **changes: Any) -> Self:
        """Return a copy with these fields changed. The values are not validated."""
        if unknown := changes.keys() - self.__dict__.keys():
            raise TypeError(f"{type(self).__name__} has no field {', '.join(sorted(unknown))}")
        return self.model_copy(update=changes)

    def with_each(self, kind: type[T], change: Callable[[T], T]) -> Self:
        """Return a copy in which every value of this kind is changed, however deep it lies."""

        def changed(value: object) -> object:
            if isinstance(value, kind):
                return change(value)
            if isinstance(value, tuple):
                return tuple(map(changed, value))
            return value.with_each(kind, change) if isinstance(value, Record) else value

        return self.but(**{name: changed(value) for name, value in self})


class BulkRecord(Record):
    """A record that is held by the hundred thousand."""

    def model_post_init(self, _: Any) -> None:
        """Share pydantic's set of the given fields' names, which is half of a record's memory."""
        given = self.__pydantic_fields_set__
        shared = _GIVEN_FIELDS.setdefault(frozenset(given), given)
        object.__setattr__(self, "__pydantic_fields_set__", shared)  # a copy gets its own


_GIVEN_FIELDS: dict[frozenset[str], set[str]] = {}


class TextFile(Record):
    """A file's content, kept so that a round can be repeated without the file."""

    name: str
    text: str

    def __str__(self) -> str:
        return self.name


class Protocol(Record):
    """How the harness asks, and how it reads the reply. Each is a factor, under `protocol.`."""

    harness: Literal["whybench", "lm-eval"] = "whybench"  # whose prompts and scoring rules
    prompt_template: Annotated[str, Field(pattern=r"\{prompt\}")] = "{prompt}"
    few_shot: Annotated[int, Field(ge=0, le=100)] = 0
    extraction: Literal["lenient", "strict"] = "lenient"
    retries: Annotated[int, Field(ge=0, le=10)] = 0  # after an answer that cannot be read
    truncation: Literal["refuse", "head", "tail"] = "refuse"  # what is kept of too long a prompt
    tools: Literal["native", "prompted"] = "native"
    memory: Literal["truncate", "summarise", "notes"] = "truncate"
    # The rest are for tests with choices.
    scoring: Literal["generate", "likelihood"] = "generate"
    label_format: Literal["letter", "bracket", "digit", "instruction"] = "letter"
    option_order: Count = 0  # as written, or the number of a shuffle
    prompt_format: Literal["cloze", "listed"] = "cloze"  # under likelihood: are the options shown?

    def given(self) -> dict[str, Any]:
        """Return the values that are not the default."""
        return self.model_dump(exclude_defaults=True)


class Settings(Record):
    sampling: Literal["greedy", "published"] | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    top_k: Count | None = None
    min_p: Share | None = None
    sampler_seed: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    repeat_penalty: Annotated[float, Field(gt=0)] | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    max_tokens: Positive | None = None
    stop: tuple[Annotated[str, Field(min_length=1)], ...] | None = None
    system_prompt: str | None = None
    reasoning_effort: Annotated[str, Field(min_length=1)] | None = None
    thinking: bool | None = None
    reasoning_budget: Count | None = None
    prompt_cache: bool | None = None
    template_args: dict[str, JsonValue] | None = None
    extra_body: dict[str, JsonValue] | None = None

    chat_template: TextFile | None = None
    context: Positive | None = None
    threads: Positive | None = None
    gpu_layers: Count | Literal["all"] | None = None
    kv_cache_type: str | None = None
    flash_attention: bool | None = None
    speculative: str | None = None  # none, ngram, mtp, or a draft model
    concurrency: Annotated[int, Field(ge=1, le=256)] | None = None  # requests in flight
    engine_args: tuple[str, ...] | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def with_defaults(self, **defaults: Any) -> Self:
        return self.but(**defaults | self.given())

    @property
    def draft_model(self) -> str | None:
        return None if self.speculative in ("none", "ngram", "mtp") else self.speculative
