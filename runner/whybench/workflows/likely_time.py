"""Says how long a long plan is likely to take, and what would be cheaper, before it starts."""

import math
from collections import Counter
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from pathlib import Path
from statistics import fmean, median

from more_itertools import map_reduce

from whybench.chat.prompts import by_likelihood, messages_for
from whybench.plan.config import Config, Plan, make_plan
from whybench.progress import Progress
from whybench.records.round import ArmSpec
from whybench.records.settings import Record
from whybench.records.suite import Suite, Test
from whybench.store.catalog import ListedRound, listed_rounds, unless_damaged
from whybench.store.index import TRIAL_FILES, Index, open_index
from whybench.store.rounds import SavedRound
from whybench.suites.contents import sample_tests
from whybench.units import count, format_duration

LONG_S = 1800
SAMPLE_SIZES = (1000, 500, 200, 100)  # the largest that fits is proposed
MAX_TRIALS_READ, MAX_TESTS_SIZED = 2000, 50
CHARS_A_TOKEN, START_S, SHARE_OF_BUDGET = 4, 10, 0.25


class SeenSpeeds(Record):
    """What an earlier round saw of an arm. The defaults are those of a large model at home."""

    decode: float = 30
    prompt: float = 300
    trial_s: dict[str, float] = {}  # by suite, under the same settings
    round: str | None = None


class _RoundSpeeds(Record):
    by_arm: dict[str, SeenSpeeds]


def tell_likely_time(plan: Plan, config: Config, progress: Progress) -> None:
    if plan.design.suspect or not plan.passes:  # it goes on until it is settled
        return
    speeds = _speeds(plan, config.options.results)
    if (seconds := _seconds(plan, speeds)) < LONG_S:
        return
    seen = {each.round for each in speeds.values()}
    basis = (
        f"at a guess of {SeenSpeeds().decode:g} tokens/s, since no round here has timed this model"
        if None in seen
        else f"at the speeds of {max(filter(None, seen))}"
    )
    lines = [f"{plan.describe()} That may take {format_duration(seconds)}, {basis}."]
    if cheaper := _cheaper(plan, config, speeds):
        lines.append(cheaper)
    progress.note("\n".join(lines))


def _cheaper(plan: Plan, config: Config, speeds: dict[str, SeenSpeeds]) -> str | None:
    """Propose one pass, and then the largest sample that is not long."""
    design, options = plan.design, config.options
    measures = {test.measure for suite in plan.suites for test in suite.tests}
    if "balanced" in design.orders or "speed" in measures:  # a study needs its passes
        return None
    flags = ["--order fixed"] * (design.orders != ("fixed",)) + ["--repeats 1"] * (
        design.repeats > 1
    )
    lean = replace(config, options=options.but(order=("fixed",), repeats=1))
    smaller, sample, cost = make_plan(lean, plan.suites), [], ""
    largest = max(len(suite.tests) for suite in plan.suites)
    for size in SAMPLE_SIZES:
        if size < largest and _seconds(smaller, speeds) >= LONG_S:
            smaller = make_plan(lean, [sample_tests(s, size, options.seed) for s in plan.suites])
            sample = [f"--sample {size}"]
            error = 98 * math.sqrt((1 - size / largest) / size)  # 95%, at its widest
            cost = f", and its score is within {error:.0f} points of the whole suite's (95%)"
    if not flags + sample:
        return None
    taken = format_duration(_seconds(smaller, speeds))
    trials = count(sum(len(planned.tests) for planned in smaller.passes), "trial")
    return f"Cheaper: {' '.join(flags + sample)} runs {trials} in about {taken}{cost}."


def _seconds(plan: Plan, speeds: dict[str, SeenSpeeds]) -> float:
    total = float(plan.starts() * START_S)
    names = [suite.name for suite in plan.suites for _ in suite.tests]
    for arm in plan.arms:
        own = speeds[arm.name]
        runs = Counter(names[at] for p in plan.passes if p.arm == arm.name for at in p.tests)
        for suite in plan.suites:
            some = suite.tests[:: math.ceil(len(suite.tests) / MAX_TESTS_SIZED)]
            each = own.trial_s.get(suite.name, 0) / (arm.settings.concurrency or 1)
            total += runs[suite.name] * (each or fmean(_guess(suite, t, arm, own) for t in some))
    return total


def _guess(suite: Suite, test: Test, arm: ArmSpec, speeds: SeenSpeeds) -> float:
    shown = sum(len(message.content) for message in messages_for(suite, test, arm.protocol))
    read = (test.haystack and test.haystack.tokens) or shown / CHARS_A_TOKEN
    if by_likelihood(test, arm.protocol):
        written = sum(map(len, test.choices)) / CHARS_A_TOKEN
    elif test.measure == "speed":
        written = test.max_tokens
    else:
        written = (arm.settings.max_tokens or test.max_tokens) * SHARE_OF_BUDGET
    return read / speeds.prompt + written / speeds.decode


def _speeds(plan: Plan, results: Path) -> dict[str, SeenSpeeds]:
    newest_first = listed_rounds(results, Progress())[::-1]
    with open_index() as index:
        return {
            arm.name: next(filter(None, (_seen(index, r, arm) for r in newest_first)), SeenSpeeds())
            for arm in plan.arms
        }


def _seen(index: Index, listed: ListedRound, spec: ArmSpec) -> SeenSpeeds | None:
    """Return the speeds of a round's arm that ran the same model in the same way, if one did."""
    subject = ("model", "quant", "url", "launch")
    alike = [
        arm.requested
        for arm in listed.outline.arms
        if all(getattr(arm.requested, k) == getattr(spec, k) for k in subject)
    ]
    same = [arm for arm in alike if (arm.settings, arm.protocol) == (spec.settings, spec.protocol)]
    if alike:
        with unless_damaged(Progress()):
            speeds = index.get(listed.folder, _RoundSpeeds, _read_speeds, TRIAL_FILES)
            if seen := speeds.by_arm.get((same or alike)[0].name):
                return seen if same else seen.but(trial_s={})
    return None


def _read_speeds(saved: SavedRound) -> _RoundSpeeds:
    ours = {arm.name for arm in saved.record.arms if not arm.is_imported}
    lines = islice(saved.trial_lines(), MAX_TRIALS_READ)
    timed = map_reduce(
        (t for t in lines if t.arm in ours and t.has_reply and t.total_s),
        lambda t: t.arm,
        lambda t: (t.suite, t.total_s or 0, t.decode_tokens_per_s, t.prompt_tokens_per_s),
    )
    guess = SeenSpeeds()
    return _RoundSpeeds(
        by_arm={
            name: SeenSpeeds(
                decode=median([rate for _, _, rate, _ in rows if rate] or [guess.decode]),
                prompt=median([rate for _, _, _, rate in rows if rate] or [guess.prompt]),
                trial_s=map_reduce(rows, itemgetter(0), itemgetter(1), fmean),
                round=saved.record.id,
            )
            for name, rows in timed.items()
        }
    )
