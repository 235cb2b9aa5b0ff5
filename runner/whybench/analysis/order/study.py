"""One arm's trials, each with what ran before it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Unpack

from more_itertools import map_reduce

from whybench.analysis.core.replies import is_deterministic, replies_of
from whybench.records.finding import Command, Evidence, Finding, Topic, Verdict
from whybench.records.round import Arm, Round, Trial

TOPICS: tuple[Topic, ...] = ("position", "carry-over")
CAUSES = {"position": "a test's position", "carry-over": "the test that ran before"}
EITHER_CAUSE = "its position or the tests that ran before it"
ALONE = -1  # the sequence of a standalone trial
MIN_ORDERS = 4  # with fewer, one harmful pair passes for an effect of position
MAX_TESTS_IN_FULL = 20  # beyond which we do not suggest twice as many passes as tests
PASSES_FOR_POSITION = 14
PASSES_FOR_SPEED = 8
PASSES_WHEN_SAMPLED = 26
MAX_PASSES = 200
ROOMY_TOKENS = 256  # a reply that hits a lower limit needs no other explanation
NOISY_SHARE = 1 / 3  # of the tests that were rerun. If so many change their reply, the engine does


@dataclass(frozen=True, slots=True)
class OrderedTrial:
    trial: Trial
    test: int  # an index into Round.tests(), as are the predecessors
    sequence: int  # equal for passes that run the same tests in the same order
    slot: int  # its place in the pass, from 1
    predecessor: int | None
    history: int  # its sequence, or ALONE if it was the first on a fresh engine

    @property
    def position(self) -> int:
        """Return the position as the engine saw it."""
        return 1 if self.sequence == ALONE else self.slot


class Study:
    def __init__(self, record: Round, arm: Arm, trials: Sequence[Trial]) -> None:
        self.record, self.arm, self.trials = record, arm, trials
        self.tests = [test for _, test in record.tests()]
        self.keys = list(record.tests_by_key())
        self.passes = {planned.number: planned for planned in record.passes}
        self.finding = partial(Finding.of, arm=arm.name)
        self.can_restart = not arm.requested.url
        self.runs = self._runs(trials)
        self.orders = len({run.sequence for run in self.runs} - {ALONE})
        self.is_repeatable = is_deterministic(arm)
        design = record.design
        self.is_full = "balanced" in design.orders and design.repeats >= 2 * len(self.tests)

    def _runs(self, trials: Sequence[Trial]) -> list[OrderedTrial]:
        """Return the trials that had the history that was planned for them."""
        indexes = {key: at for at, key in enumerate(self.keys)}
        seen: dict[tuple[int, ...], int] = {}
        sequences = {
            number: ALONE if p.order == "standalone" else seen.setdefault(p.tests, len(seen))
            for number, p in self.passes.items()
            if p.order != "unknown"
        }
        runs = []
        for trial in trials:
            if trial.unbroken and (slot := trial.position) and trial.pass_number in sequences:
                sequence, tests = sequences[trial.pass_number], self.passes[trial.pass_number].tests
                test = indexes[trial.test_key]
                if sequence != ALONE and test not in tests[slot - 1 : slot]:
                    continue  # a rescoring dropped a test that ran before it
                before = tests[slot - 2] if slot > 1 and sequence != ALONE else None
                history = ALONE if slot == 1 and self.can_restart else sequence
                runs.append(OrderedTrial(trial, test, sequence, slot, before, history))
        return runs

    @cached_property
    def is_noisy(self) -> bool:
        """Say whether reruns after the same tests have shown that its replies do not repeat."""
        replied = (run for run in self.runs if run.trial.has_reply)
        groups = map_reduce(replied, lambda run: (run.test, run.history), lambda run: run.trial)
        rerun = {test for (test, _), trials in groups.items() if trials[1:]}
        changed = {test for (test, _), trials in groups.items() if len(replies_of(trials)) > 1}
        return bool(changed) and len(changed) >= NOISY_SHARE * len(rerun)

    def name(self, test: int) -> str:
        return self.record.test_name(self.keys[test])

    def both(
        self,
        subject: str,
        verdict: Verdict,
        summary: str,
        command: Command | None = None,
        /,
        **evidence: Unpack[Evidence],
    ) -> list[Finding]:
        """Make the same finding for position and for carry-over."""
        return [self.finding(t, subject, verdict, summary, command, **evidence) for t in TOPICS]

    def again(self, *flags: object, all_arms: bool = False) -> Command | None:
        return self.record.repeat_command(None if all_arms else self.arm, *flags)

    def balanced(self, passes: int = 0, *, standalone: bool = False) -> Command | None:
        """Propose the round in at least so many balanced passes, in whole designs if short."""
        size = len(self.tests)
        if size < 3:  # two tests have only two orders
            return None
        least = PASSES_FOR_SPEED if self.is_repeatable else PASSES_WHEN_SAMPLED
        passes = min(MAX_PASSES, max(passes, least))
        if size <= MAX_TESTS_IN_FULL:
            passes = 2 * size * math.ceil(passes / (2 * size))
        else:
            passes = max(PASSES_FOR_POSITION, passes + passes % 2)
        orders = "balanced,standalone" if standalone else "balanced"
        return self.again("--order", orders, "--repeats", passes, all_arms=not standalone)

    def suspect(self, test: int, *flags: object) -> Command | None:
        name = self.name(test)
        named = [f"--suspect={name}"] if name.startswith("-") else ["--suspect", name]
        return self.again(*named, *flags) if self.can_restart else self.balanced()


def limit_hit(trial: Trial) -> int | None:
    """Return the token limit that cut a stalled reply off. An agent can stall in other ways."""
    return trial.max_tokens if (trial.outcome, trial.stop_reason) == ("stalled", "length") else None


def lacked_room(trial: Trial) -> bool:
    return (limit_hit(trial) or ROOMY_TOKENS) < ROOMY_TOKENS


def by_test(runs: Iterable[OrderedTrial]) -> dict[int, list[OrderedTrial]]:
    return dict(sorted(map_reduce(runs, lambda run: run.test).items()))
