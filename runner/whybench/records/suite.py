"""A suite and its tests, as immutable values."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import JsonValue

from whybench.records.digest import digest
from whybench.records.settings import BulkRecord, Record

UNSCORED = "none"  # the scorer of a turn that only leads on to the next

TestKey = tuple[str, str]  # a suite's name and a test's id


class Check(Record):
    """One of several weighted ways in which a reply is scored."""

    scorer: str
    target: str = ""
    weight: float = 1
    options: dict[str, JsonValue] = {}
    other_targets: tuple[str, ...] = ()


class Turn(Record):
    """What the user says after the model's reply, and how the reply to that is scored."""

    input: str
    scorer: str = UNSCORED
    target: str = ""
    other_targets: tuple[str, ...] = ()
    options: dict[str, JsonValue] = {}
    checks: tuple[Check, ...] = ()


class Haystack(Record):
    """A long prompt, generated from a seed once the size of the model's window is known."""

    kind: str
    seed: int
    share: float = 1  # of the window that the prompt fills
    tokens: int | None = None  # its length, in place of a share
    depth: float = 0.5  # where the evidence lies, from 0 (the start) to 1


class Task(Record):
    """Work over many turns, with the tools of a simulated world."""

    world: str
    seed: int = 0
    size: int = 1  # what grows with it is the world's own affair
    max_steps: int = 20
    window: int | None = None  # the tokens that the conversation may hold, if fewer than fit


class ToolCall(Record):
    name: str
    arguments: JsonValue  # an object, or the raw text where that was not JSON


class Message(Record):
    """One turn of a conversation. Tool messages answer the calls before them, in order."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    window: int = 1  # counts up each time that a long conversation is cut back
    cut_off: bool = False  # a reply within a test's turns that ran out of tokens


class Published(Record):
    """Where a test stands in a public benchmark, and what more its row says."""

    benchmark: str  # the name of its layout
    row: int  # from 0, in its file
    subject: str = ""
    cells: dict[str, str] = {}


class Test(BulkRecord):
    """One prompt and how its reply is scored."""

    id: str
    input: str
    target: str
    scorer: str
    choices: tuple[str, ...] = ()
    dimension: str | None = None
    points: float = 1
    max_tokens: int = 512  # for the answer; a reasoning model gets more on top
    stop: tuple[str, ...] = ()  # applied to the answer alone, never to the reasoning
    options: dict[str, JsonValue] = {}  # for its scorer, such as a judge's rubric
    checks: tuple[Check, ...] = ()  # if any, they stand in for scorer, target and options
    tools: tuple[dict[str, JsonValue], ...] = ()  # each with name, description and parameters
    haystack: Haystack | None = None
    task: Task | None = None
    # In place of a score: the speed of exactly max_tokens, the target's likelihood after the
    # input, or how much of the target the model recalls.
    measure: Literal["speed", "likelihood", "recall"] | None = None
    variants: tuple[dict[str, JsonValue], ...] = ()  # other ways to ask it, as they were declared
    variant_of: str | None = None  # the id of the test that it asks in another way
    system: str = ""
    earlier: tuple[Message, ...] = ()  # the conversation before the input
    turns: tuple[Turn, ...] = ()  # what follows the first reply
    other_targets: tuple[str, ...] = ()  # each as right as the target
    tags: tuple[str, ...] = ()
    notes: str = ""
    published: Published | None = None

    @property
    def counts(self) -> bool:
        """Say whether it counts towards the score."""
        return not (self.measure or self.variant_of)

    @property
    def targets(self) -> tuple[str, ...]:
        return self.target, *self.other_targets

    @property
    def scorers(self) -> set[str]:
        if not (self.turns or self.checks):
            return {self.scorer} - {UNSCORED}
        return {part.scorer for turn in self.by_turn() for part in turn.by_check()} - {UNSCORED}

    @property
    def opening(self) -> list[Message]:
        """Return the messages that come before the input."""
        system = [Message(role="system", content=self.system)] if self.system else []
        return [*system, *self.earlier]

    @property
    def texts(self) -> tuple[str, ...]:
        """Return all that is said to the model, in order."""
        before = (message.content for message in self.opening)
        return *before, self.input, *(turn.input for turn in self.turns)

    def by_turn(self) -> list["Test"]:
        """Return the test once for each reply that it asks for, as if that were the only one."""
        first = self.but(turns=()) if self.turns else self
        return [first, *(first.but(**dict(turn)) for turn in self.turns)]

    def by_check(self) -> list["Test"]:
        """Return the test once for each of its checks, as if that were its only scorer."""
        own = (check.model_dump(exclude={"weight"}) for check in self.checks)
        return [self.but(**check, checks=()) for check in own] or [self]

    @property
    def shown_sha256(self) -> str:
        """Hash what the model sees."""
        keys = ("input", "choices", "max_tokens", "tools", "haystack", "task", "measure")
        return self._hash_of((*keys, "system", "earlier"), of_turns=("input",))

    @property
    def scoring_sha256(self) -> str:
        """Hash how its reply is scored."""
        keys = ("scorer", "target", "other_targets", "options", "checks")
        return self._hash_of((*keys, "points", "stop"), of_turns=keys)

    def _hash_of(self, keys: Sequence[str], of_turns: Sequence[str]) -> str:
        hashed: dict[str, Any] = dict.fromkeys(keys, True) | {"turns": {"__all__": set(of_turns)}}
        # Without defaults, so that a key added by a later version changes no hash.
        return digest(self.model_dump(mode="json", include=hashed, exclude_defaults=True))


class Suite(Record):
    name: str
    version: str | None
    tests: tuple[Test, ...]
    prompts_sha256: str  # what the model sees
    scoring_sha256: str  # how its replies are scored
    examples: tuple[Test, ...] = ()  # solved, for few-shot prompts
    source: str | None = None  # where it comes from, such as a hub dataset and its commit
    date: str | None = None  # since when its tests have existed
    private: bool = False  # its text never leaves the round's own files
    canary: str | None = None
    credit: str | None = None  # the authors of a public benchmark

    def examples_for(self, test: Test) -> Sequence[Test]:
        """Return the examples of the test's own subject, if its benchmark has any, and else all."""
        if not (subject := test.published and test.published.subject):
            return self.examples
        own = [one for one in self.examples if one.published and one.published.subject == subject]
        return own or self.examples
