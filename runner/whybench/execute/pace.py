"""How long each arm's trials take, and so whether more of them fit before the deadline."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

MARGIN = 1.25
UNTRIED_RATIO = 5  # one reasoning level can take this many times the tokens of another
GRACE_S = 60  # past the deadline, for arms to draw level


class Pace:
    def __init__(self, deadline: float | None, clock: Callable[[], float]) -> None:
        self.deadline = deadline
        self.catching_up = False
        self._clock = clock
        self._since = clock()
        self._seconds: defaultdict[str, float] = defaultdict(float)  # these two are by arm
        self._trials: Counter[str] = Counter()

    def note_trial(self, arm: str) -> None:
        """Charge the arm with all the time since the last trial, engine starts included."""
        now = self._clock()
        self._seconds[arm] += now - self._since
        self._trials[arm] += 1
        self._since = now

    def reserve(self, seconds: float) -> None:
        """Set time aside for work that comes after the trials."""
        if self.deadline:
            self.deadline -= seconds

    def seconds_for(self, trials: int) -> float:
        return trials * sum(self._seconds.values()) / max(1, self._trials.total())

    def seconds_to_deadline(self) -> float:
        return self.deadline - self._clock() if self.deadline else float("inf")

    def is_late(self) -> bool:
        return self.seconds_to_deadline() < -GRACE_S * self.catching_up

    def has_time_for(self, trials: Mapping[str, int]) -> bool:
        """Say whether so many more trials of each arm fit before the deadline."""
        untried_s = self.seconds_for(UNTRIED_RATIO)
        each_s = {arm: MARGIN * self._seconds[arm] / run for arm, run in self._trials.items()}
        needed_s = sum(count * each_s.get(arm, untried_s) for arm, count in trials.items())
        return needed_s < self.seconds_to_deadline()
