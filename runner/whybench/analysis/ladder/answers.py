"""What one rung answered, and how that departs from the top rung's answers."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from more_itertools import map_reduce

from whybench.analysis.core.replies import is_greedy, replies_of, reply_of, shared_length
from whybench.analysis.core.scores import mean_per_test
from whybench.analysis.ladder.figures import Drift, RungDivergence
from whybench.records import Arm, Round, TestKey, Trial
from whybench.stats.estimates import Estimate


class Answers:
    def __init__(self, record: Round, arm: Arm, trials: Sequence[Trial]) -> None:
        self.arm, self.trials, self.is_greedy = arm, trials, is_greedy(arm)
        tests = self._tests = record.tests_by_key()
        self._means = mean_per_test(t for t in trials if tests[t.test_key].counts)
        replied = (t for t in trials if t.has_reply and not tests[t.test_key].measure)
        self._replies = map_reduce(replied, lambda trial: trial.test_key)
        self.logprobs: dict[TestKey, tuple[float, ...]] = {}
        for trial in trials:
            if tests[trial.test_key].measure == "likelihood" and any(trial.logprobs[:1]):
                self.logprobs.setdefault(trial.test_key, trial.logprobs[0])

    @property
    def repeats_itself(self) -> bool | None:
        """Whether every test that ran again gave the same reply. None if some never ran again."""
        runs = self._replies.values()
        if any(len(replies_of(own)) > 1 for own in runs):
            return False
        return True if runs and all(own[1:] for own in runs) else None

    def score_change(self, top: "Answers") -> Estimate | None:
        shared = [key for key in self._means if key in top._means]
        changes = [self._means[key] - top._means[key] for key in shared]
        points = [self._tests[key].points for key in shared]
        return Estimate.of_changes(changes, points) if shared else None

    def divergences(self, top: "Answers") -> tuple[int, list[RungDivergence]]:
        """The number of replies compared, each from the first run that both have."""
        pairs = list(self._like_runs(top)) if self.is_greedy and top.is_greedy else []
        return len(pairs), [
            RungDivergence(suite=ours.suite, test=ours.test, token=_first_difference(ours, theirs))
            for ours, theirs in pairs
            if reply_of(ours) != reply_of(theirs)
        ]

    def drifts(self, top: "Answers") -> Iterator[Drift]:
        for (suite, test), ours in self.logprobs.items():
            if len(theirs := top.logprobs.get((suite, test), ())) == len(ours):
                gaps = [one - other for one, other in zip(ours, theirs, strict=True)]
                drift, change = fmean(map(abs, gaps)), fmean(gaps)
                yield Drift(suite=suite, test=test, tokens=len(gaps), drift=drift, change=change)

    def _like_runs(self, top: "Answers") -> Iterator[tuple[Trial, Trial]]:
        for key, own in self._replies.items():
            theirs = {(trial.order, trial.repeat): trial for trial in top._replies.get(key, ())}
            ours = next((trial for trial in own if (trial.order, trial.repeat) in theirs), None)
            if ours and not ours.logprobs:  # an option chosen by its likelihood is no reply
                yield ours, theirs[ours.order, ours.repeat]


def _first_difference(a: Trial, b: Trial) -> int | None:
    """Of a conversation, only the last reply's tokens are kept, and those come too late."""
    if a.turns or b.turns or a.tokens == b.tokens:
        return None
    return 1 + shared_length(a.tokens, b.tokens)
