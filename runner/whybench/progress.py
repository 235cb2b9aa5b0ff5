"""How slow work speaks to whoever is waiting for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class RoundProgress:
    """How far a round has got."""

    done: int
    planned: int
    where: str  # the pass
    doing: str  # the test, or what is awaited
    tokens: int = 0  # of the reply so far
    seconds_left: float | None = None
    reply_seconds_left: float | None = None  # if this reply uses its whole budget


class Progress:
    """Says nothing and agrees to nothing. The command line overrides every method."""

    agrees = False  # to every question, as with --yes

    def note(self, message: str) -> None:
        """Tell the user something that they should know."""

    def warn(self, message: str) -> None:
        """Tell the user of something that may spoil the result."""

    def stand(self, standing: RoundProgress | None) -> None:
        """Show how far the round is, or with None that it is over. Every token calls this."""

    def confirm(self, question: str) -> bool:
        return self.agrees

    @contextmanager
    def step(self, label: str, total_bytes: int | None = None) -> Iterator[Callable[[int], None]]:
        """Show a slow step. What it yields is called with each further number of bytes done."""
        yield lambda _: None
