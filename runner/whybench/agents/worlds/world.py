"""What a world is: a task, tools that read and change a state, and a verdict on that state."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from whybench.agents.tools import ToolError, tool
from whybench.rng import Rng

_BUSY = "503, the service is busy for a moment. Nothing was done."
PASSAGE_WORDS = 256


class TaskResult(NamedTuple):
    score: float
    answer: str  # what the model did or said, in brief
    why: str


class World(ABC):
    largest = 4  # size
    needs_answer = False  # whether it is graded on what is given to `finish`
    brief: str  # the task, as the user states it

    def __init__(self, seed: int, size: int) -> None:
        self.size = size
        self.over = False
        self.rng = Rng(seed)
        self._failed: set[str] = set()
        self.build()

    @abstractmethod
    def build(self) -> None:
        """Set the brief and the state. Nothing is drawn at random after this."""

    @abstractmethod
    def verdict(self) -> TaskResult: ...

    def user_says(self) -> str | None:
        """Return the user's next message, after a reply that calls no tool."""
        return None

    def fail_once(self, occasion: str, error: str = _BUSY) -> None:
        """Raise a transient failure, which a second try gets past."""
        if occasion not in self._failed:
            self._failed.add(occasion)
            raise ToolError(error)


class Errand(World):
    """A world that is graded on its state alone."""

    @tool("End the task, once all of it is done.")
    def finish(self) -> str:
        self.over = True
        return "Finished."


def look_up(name: str, things: Mapping[str, object], kind: str) -> str:
    """Return the name as the world spells it."""
    for own in things:
        if own.casefold() == name.casefold():
            return own
    raise ToolError(f"there is no {kind} '{name}'.")


def quiet_passages(size: int) -> int:
    """Return how many passages outlast a window of 2,048, 3,072 or 4,096 tokens."""
    return 1024 * (size + 1) // PASSAGE_WORDS


def passage(world: World, phrases: Sequence[Sequence[str]], facts: Sequence[str] = ()) -> str:
    """Return sentences with one phrase from each list, and the facts somewhere among them."""
    sentences: list[str] = []
    while sum(len(sentence.split()) for sentence in sentences) < PASSAGE_WORDS:
        chosen = map(world.rng.pick, phrases)
        sentences.append(" ".join(chosen).format(world.rng.between(2, 60)) + ".")
    for fact in facts:
        sentences.insert(world.rng.between(1, len(sentences) - 1), fact)
    return " ".join(sentences)
