"""Plain text for the terminal: the answer first, then its evidence, then what to run next."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from whybench.analysis.agreement import SELF_JUDGED
from whybench.analysis.grid.results import Grid
from whybench.analysis.ladder import Ladder
from whybench.analysis.speed.results import SpeedStudy
from whybench.analysis.summary import BREACHED_SETTING, ArmSummary, RoundSummary
from whybench.plan.config import Plan
from whybench.records.round import FLAG_MEANINGS, Trial
from whybench.reports.sections.headline import study_sections
from whybench.reports.sections.history import history_table
from whybench.reports.terminal.findings import ALARMS, FOLDED_TOPICS, findings_lines
from whybench.reports.terminal.grading import person_lines
from whybench.reports.text import blocks_text, table
from whybench.reports.wording import (
    UNKNOWN,
    bytes_text,
    figure,
    is_only_measured,
    mark_ignored,
    outcomes_text,
    score_text,
    span_text,
    tries_text,
)
from whybench.units import as_lines, count, format_bytes, listed

MAX_GROUPS = 8
MAX_LISTED = 4  # of a round's scores, and of its models


def round_text(summary: RoundSummary) -> str:
    if not summary.arms[1:]:
        body = [as_lines(_one_arm(summary))]
    elif summary.grid and summary.grid.bands and len(summary.arms) > MAX_GROUPS:
        body = [as_lines(_group_lines(summary, most_groups=0))]  # the grid sums up its arms
    else:
        body = [_side_by_side(summary), "", as_lines(_group_lines(summary, MAX_GROUPS))]
    history = [f"\n{blocks_text([history_table(each)])}" for each in summary.history]
    body += person_lines(summary)
    return "\n".join([*_seal(summary), *body, *_studies(summary), *history, "", _status(summary)])


def _one_arm(summary: RoundSummary) -> list[str]:
    (arm,) = summary.arms
    heading = f"{arm.name}: " if arm.name != "default" else ""
    unscored = "Measurements only" if is_only_measured(arm) else "No score"
    score = unscored if arm.score is None else f"Score {arm.score:.1f}"
    speed = [f"Speed   {_speed(arm)}", f"Host    {_memory(arm)}, {_temperature(arm)}"]
    lines = [*_hidden_samplers(arm, summary), *_caveats(arm), *_interval(arm, summary)]
    lines += [*_facts(arm, summary), *speed]
    lines += _findings(arm, summary)
    return [
        mark_ignored(f"{heading}{score} ({outcomes_text(arm)})", arm.ignored),
        *(f"  {line}" for line in lines),
    ]


def _side_by_side(summary: RoundSummary) -> str:
    header = ["arm", "score", "outcomes", "tokens", "reasoning", "s/trial", "tokens/s", "memory"]
    rows = [
        [
            mark_ignored(arm.name, arm.ignored),
            figure(arm.score),
            outcomes_text(arm),
            figure(arm.completion_tokens, ",.0f"),
            figure(arm.reasoning_tokens, ",.0f"),
            figure(arm.trial_s),
            figure(arm.decode_tokens_per_s),
            bytes_text(arm.peak_memory_bytes),
        ]
        for arm in summary.arms
    ]
    if any(arm.score_on_shared_tests is not None for arm in summary.arms):
        header.insert(2, "on shared tests")
        for row, arm in zip(rows, summary.arms, strict=True):
            row.insert(2, figure(arm.score_on_shared_tests))
    return table(header, rows)


def _group_lines(summary: RoundSummary, most_groups: int) -> Iterator[str]:
    """Yield each line once, under the arms that it holds for."""
    holders: defaultdict[str, dict[str, None]] = defaultdict(dict)
    yield from dict.fromkeys(
        line for arm in summary.arms for line in _hidden_samplers(arm, summary)
    )
    for arm in summary.arms:
        for line in [*_caveats(arm), *_facts(arm, summary), *_findings(arm, summary)]:
            holders[line][arm.name] = None
    groups: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for line, names in holders.items():
        groups[tuple(names)].append(line)
    yield from groups.pop(tuple(arm.name for arm in summary.arms), [])
    yield from (
        mark_ignored(arm.name, arm.ignored)
        for arm in summary.arms
        if arm.ignored and not most_groups
    )
    for group in list(groups)[:most_groups]:
        yield f"{listed(group, most=3)}:"
        yield from (f"  {line}" for line in groups[group])
    if len(groups) > most_groups or _studies_of(summary):
        yield f"For all that holds of one arm:  whybench show {summary.id}:ARM"


def _studies_of(summary: RoundSummary) -> list[Ladder | SpeedStudy | Grid]:
    return [study for study in (summary.ladder, summary.speed, summary.grid) if study]


def _hidden_samplers(arm: ArmSummary, summary: RoundSummary) -> list[str]:
    own = (f for f in summary.findings if f.arm == arm.name and f.is_of_a_default)
    return list(dict.fromkeys(f.summary for f in own if f.verdict == "ignored"))


def _findings(arm: ArmSummary, summary: RoundSummary) -> list[str]:
    studies = _studies_of(summary)
    told = [finding for study in studies for finding in study.findings]
    own = [f for f in summary.findings if f.arm == arm.name and f not in told]
    own = [f for f in own if not (f.is_of_a_default and f.verdict == "ignored")]  # these come first
    if studies and summary.arms[1:]:  # the study is the answer, so open questions stay unsaid
        own = [f for f in own if f.verdict in ALARMS or f.topic not in FOLDED_TOPICS]
    return findings_lines(own)


def list_text(summaries: Sequence[RoundSummary]) -> str:
    rows = [
        [
            summary.id,
            summary.status,
            _scores(summary.arms),
            f"{summary.trials}/{summary.planned_trials}",
            _subjects(summary.arms),
        ]
        for summary in summaries
    ]
    return table(["round", "status", "score", "trials", "model"], rows)


def _scores(arms: Sequence[ArmSummary]) -> str:
    if len(arms) <= MAX_LISTED:
        return " / ".join(mark_ignored(score_text(arm), arm.ignored) for arm in arms)
    known = [arm.score for arm in arms if arm.score is not None]
    span = f"{min(known):.1f} to {max(known):.1f}" if known else UNKNOWN
    ignored = dict.fromkeys(name for arm in arms for name in arm.ignored)
    short = sum(bool(arm.tests_left_out) for arm in arms)
    gaps = f", {short} with tests left out" if short else ""
    return mark_ignored(f"{span} ({count(len(arms), 'arm')}{gaps})", list(ignored))


def _subjects(arms: Sequence[ArmSummary]) -> str:
    subjects = list(dict.fromkeys(map(_subject, arms)))
    return ", ".join(subjects) if len(subjects) <= MAX_LISTED else listed(subjects, most=2)


def plan_text(plan: Plan) -> str:
    ids = [test.id for suite in plan.suites for test in suite.tests]
    rows = [
        [str(p.number), p.arm, p.order, listed([ids[index] for index in p.tests], most=4)]
        for p in plan.passes
    ]
    return f"{plan.describe()}\n\n{table(['pass', 'arm', 'order', 'tests'], rows)}"


def _caveats(arm: ArmSummary) -> Iterator[str]:
    if caveat := arm.engine.reported.get("speeds"):
        yield f"Its speeds were measured {caveat}."
    if arm.failure:
        yield from f"It would not load. {arm.failure}".split("\n")  # with the end of its log
    if arm.score_bounds and arm.score is not None:
        low, high = arm.score_bounds
        left_out = count(arm.tests_left_out, "test")
        yield f"With the {left_out} left out, the score lies between {low:.1f} and {high:.1f}."
    if arm.first_failure:
        yield f"The first trial left out was {arm.first_failure}"
    if arm.retried:
        retried = count(arm.retried, "unreadable answer")
        yield f"Without second tries at {retried}, the score is {figure(arm.first_attempt_score)}."
    if arm.context_reached:
        yield f"The context ran out at {arm.context_reached:,} tokens, before the budget did."
    yield from [SELF_JUDGED] * arm.judged_itself
    if arm.looped:
        yield f"{count(arm.looped, 'reply')} fell into a loop."
    for flag, number in arm.flags.items():
        if flag not in BREACHED_SETTING:
            yield f"{FLAG_MEANINGS[flag].capitalize()} ({count(number, 'trial')})."


def _interval(arm: ArmSummary, summary: RoundSummary) -> Iterator[str]:
    # A follow-up picks its tests, and an import may be one total.
    if arm.score_interval and summary.kind != "follow-up" and arm.engine.origin != "imported":
        yield f"Range   {span_text(arm.score_interval)} on other tests like these (95% interval)"


def _facts(arm: ArmSummary, summary: RoundSummary) -> Iterator[str]:
    if len(arm.dimensions) > 1:
        parts = (f"{name} {figure(score)}" for name, score in arm.dimensions.items())
        yield f"Scores  {', '.join(parts)}"
    if tries := tries_text(arm):
        yield f"Tries   {tries}"
    suites = ", ".join(f"{name} ({count(size, 'test')})" for name, size in summary.suites.items())
    precision = f" ({arm.weights.bits_per_weight:.2f} bits per weight)" if arm.weights else ""
    yield f"Model   {_subject(arm)}{precision}"
    yield f"Engine  {arm.engine.label}{'' if arm.engine.pinned else ', unpinned'}"
    yield f"Suite   {suites}" + (f"; orders: {', '.join(arm.orders)}" if arm.orders else "")
    if arm.host and arm.host.fleet_id:
        yield f"Ran on  {arm.host.fleet_id} ({arm.host.cpu})"
    if summary.judge:
        yield f"Judge   {summary.judge}"


def _subject(arm: ArmSummary) -> str:
    return f"{arm.model} {arm.weights.quant}" if arm.weights else arm.model


def _speed(arm: ArmSummary) -> str:
    def rate(value: float | None, what: str) -> str:
        return f"{what} not measured" if value is None else f"{what} {value:,.1f} tokens/s"

    parts = [rate(arm.decode_tokens_per_s, "decode"), rate(arm.prompt_tokens_per_s, "prompt")]
    if arm.first_token_s is not None:
        parts.append(f"first token after {arm.first_token_s:.2f} s")
    return ", ".join(parts)


def _memory(arm: ArmSummary) -> str:
    if arm.peak_memory_bytes is None:
        return "memory not measured"
    return f"peak memory {format_bytes(arm.peak_memory_bytes)} ({arm.peak_memory_source})"


def _temperature(arm: ArmSummary) -> str:
    if arm.peak_temperature_c is None:
        return "temperature not measured"
    return f"up to {arm.peak_temperature_c:.0f} °C"


def _studies(summary: RoundSummary) -> list[str]:
    return [f"\n{blocks_text(study.blocks)}" for study in study_sections(summary) if study]


def _seal(summary: RoundSummary) -> list[str]:
    if not summary.altered:
        return []
    return [f"This round was altered after it was sealed: {listed(summary.altered)}.", ""]


def _status(summary: RoundSummary) -> str:
    if summary.status == "complete":
        return f"Saved in {summary.round}"
    done = f"{summary.trials} of {count(summary.planned_trials, 'trial')} run"
    text = f"The round is {summary.status}, with {done}. Saved in {summary.round}"
    ungraded = any("ungraded" in arm.outcomes for arm in summary.arms)
    runs = summary.kind in ("run", "follow-up") and not any(arm.failure for arm in summary.arms)
    was_interrupted = summary.kind == "rescored" and not summary.sealed
    if summary.status == "running" or not (runs or ungraded or was_interrupted):
        return text
    return f"{text}\nTo finish it:  whybench resume {shlex.quote(summary.round)}"


def bench_text(trials: Iterable[Trial]) -> str:
    """Return the mean rate of each row, as llama-bench itself gives it."""
    rates: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for trial in trials:
        tokens = (trial.prompt_tokens or 0) - (trial.cached_tokens or 0)
        if trial.total_s:
            overall = (tokens + (trial.completion_tokens or 0)) / trial.total_s
            rates[trial.arm, trial.test].append(trial.decode_tokens_per_s or overall)
    rows = [[*key, figure(fmean(own), ",.2f"), str(len(own))] for key, own in rates.items()]
    return table(["arm", "test", "tokens/s", "runs"], rows)
