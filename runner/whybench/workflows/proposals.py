"""Gives each round that a finding proposes its likely time, by planning it as `round` would."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from more_itertools import chunked, map_reduce

from whybench.analysis.core.duration import seconds_for, start_seconds
from whybench.analysis.core.scores import known_median
from whybench.analysis.order.sequential import likely_passes
from whybench.analysis.summary import RoundSummary
from whybench.errors import BadInput
from whybench.files.lookup import find_file
from whybench.plan.config import Plan, make_plan
from whybench.plan.options import SHAPING_KEYS, from_file, from_flags
from whybench.progress import Progress
from whybench.records.finding import Command, Finding
from whybench.records.round import LoadedRound, Trial
from whybench.records.suite import Test


def with_likely_times(summary: RoundSummary, loaded: LoadedRound) -> RoundSummary:
    """Return the summary with a time on each command, where this round's trials give one."""

    @cache
    def seconds_of(command: Command) -> float | None:
        try:
            return _seconds(_plan_of(command, loaded), loaded)
        except BadInput:  # running it will say what is wrong
            return None

    def timed(finding: Finding) -> Finding:
        return finding.proposing(finding.next and finding.next.taking(seconds_of(finding.next)))

    return summary.with_each(Finding, timed)


def _plan_of(command: Command, loaded: LoadedRound) -> Plan:
    """Plan a command that `Round.repeat_command` made, in which each flag has one value."""
    # This loads the scorers, which a round that proposes nothing does not need.
    from whybench.workflows.request import read_suites, request_to_repeat

    record, (_, *words) = loaded.record, command.arguments
    words = [
        part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])
    ]
    given = map_reduce(chunked(words, 2), lambda f: f[0][2:].replace("-", "_"), lambda f: f[-1])
    flags: dict[str, Any] = {k: v if k in SHAPING_KEYS else v[-1] for k, v in given.items()}
    arm = flags.pop("from").removeprefix(record.id).removeprefix(":") or None
    presets = [from_file(find_file(flags.pop("config"), "configs"))] if "config" in flags else []
    request = request_to_repeat(record, arm, [*presets, from_flags(flags)])
    plan = make_plan(request.config, read_suites(request, Progress()))
    if plan.design.question == "suspect":
        return plan.but(passes=likely_passes(plan, loaded))
    return plan


def _seconds(plan: Plan, loaded: LoadedRound) -> float | None:
    tests = [((suite.name, test.id), test) for suite in plan.suites for test in suite.tests]
    by_arm = map_reduce(loaded.trials, lambda trial: trial.arm)
    total = plan.starts() * start_seconds(loaded.trials)
    for arm, passes in map_reduce(plan.passes, lambda planned: planned.arm).items():
        seen = by_arm.get(arm, loaded.trials)
        by_test = map_reduce(seen, lambda trial: trial.test_key)
        usual = seconds_for(seen, 1)
        for at, runs in Counter(at for planned in passes for at in planned.tests).items():
            key, test = tests[at]
            each = seconds_for(by_test.get(key, ()), 1) or _timed_seconds(test, seen) or usual
            if each is None:
                return None
            total += runs * each
    return total


def _timed_seconds(test: Test, seen: Sequence[Trial]) -> float | None:
    """Estimate a speed test that has not run yet, from its lengths and the speeds seen."""
    if test.measure != "speed" or not (decode := known_median(t.decode_tokens_per_s for t in seen)):
        return None
    prompt_tokens = (test.haystack and test.haystack.tokens) or 0
    prompt = known_median(trial.prompt_tokens_per_s for trial in seen) or decode
    return prompt_tokens / prompt + test.max_tokens / decode
