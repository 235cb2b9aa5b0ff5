"""Plain text for the terminal: the answer first, then its evidence, then what to run next."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from more_itertools import map_reduce

from whybench.analysis.grid.results import Grid
from whybench.analysis.ladder import Ladder
from whybench.analysis.speed.results import SpeedStudy
from whybench.analysis.summary import ArmSummary, RoundSummary
from whybench.plan.config import Plan
from whybench.records.arm_labels import arm_labels
from whybench.records.finding import Finding
from whybench.records.round import Trial
from whybench.reports.sections.answer import answer_sentences, arms_table
from whybench.reports.sections.headline import study_sections
from whybench.reports.sections.history import history_table
from whybench.reports.terminal.attention import (
    attention_lines,
    caveats,
    failure_lines,
    next_line,
    resume_line,
)
from whybench.reports.terminal.findings import findings_lines
from whybench.reports.terminal.grading import person_lines
from whybench.reports.text import blocks_text, table
from whybench.reports.wording import (
    UNKNOWN,
    arm_label,
    figure,
    is_only_measured,
    mark_ignored,
    outcomes_text,
    score_text,
    span_text,
    throughput_lines,
    tries_text,
    with_short_commands,
    zero_lines,
)
from whybench.units import as_lines, count, format_bytes, listed

MAX_ARMS = 8  # of a grid that get a row each
MAX_LISTED = 4  # of a round's scores, and of its models


def round_text(summary: RoundSummary, *, everything: bool = False) -> str:
    """Give a round's answer, what needs action and one next command, or else all that is known."""
    summary = with_short_commands(summary)
    studies = _studies(summary, everything)
    told = [f for study in studies for f in study.findings]
    of_studies = [f for study in _studies(summary, True) for f in study.findings]
    own = [finding for finding in summary.findings if finding not in of_studies]
    if everything:
        details = [
            as_lines(_every_arm(summary, own)),
            *(blocks_text([history_table(each)]) for each in summary.history),
        ]
    else:
        details = [as_lines(attention_lines(summary, own, told))]
    command = resume_line(summary) if everything else next_line(summary, [*told, *own])
    shown = summary.but(ladder=summary.ladder if summary.ladder in studies else None)
    if not everything:  # a study's own commands would compete with the one at the end
        shown = shown.with_each(Finding, lambda finding: finding.but(next=None))
    parts = [
        _seal(summary),
        as_lines(answer_sentences(summary)),
        _side_by_side(summary, everything) if summary.arms[1:] else as_lines(_one_arm(summary)),
        as_lines(throughput_lines(summary.arms)),
        "\n".join(person_lines(summary)).strip("\n"),
        *(blocks_text(each.blocks) for each in study_sections(shown) if each),
        *details,
        as_lines(filter(None, [_status(summary), command])),
    ]
    return "\n\n".join(filter(None, parts))


def _studies(summary: RoundSummary, everything: bool) -> list[Ladder | SpeedStudy | Grid]:
    """Return the studies to print. A ladder of scores alone would only repeat the answer."""
    ladder = summary.ladder
    if ladder and summary.answer and not (everything or any(r.passages for r in ladder.rungs)):
        ladder = None
    return [study for study in (ladder, summary.speed, summary.grid) if study]


def _one_arm(summary: RoundSummary) -> list[str]:
    (arm,) = summary.arms
    heading = f"{arm.label}: " if arm.name != "default" else ""
    unscored = "Measurements only" if is_only_measured(arm) else "No score"
    score = unscored if arm.score is None else f"Score {arm.score:.1f}"
    lines = [*_interval(arm, summary), *_facts(arm, summary)]
    lines += [f"Speed   {_speed(arm)}", f"Host    {_memory(arm)}, {_temperature(arm)}"]
    return [
        mark_ignored(f"{heading}{score} ({outcomes_text(arm)})", arm.ignored),
        *(f"  {line}" for line in lines),
    ]


def _side_by_side(summary: RoundSummary, everything: bool) -> str:
    """Set the arms in a table, above the facts that they share."""
    facts = as_lines(_shared_facts(summary))
    if summary.grid and summary.grid.bands and summary.arms[MAX_ARMS:] and not everything:
        return facts  # the grid sums up its arms
    arms = arms_table(summary)
    header, rows = list(arms.header), [list(row) for row in arms.rows]
    if everything:
        header.append("Replies")
        rows = [[*row, outcomes_text(arm)] for row, arm in zip(rows, summary.arms, strict=True)]
    return f"{table(header, rows)}\n\n{facts}"


def _shared_facts(summary: RoundSummary) -> list[str]:
    first, *others = (list(_facts(arm, summary)) for arm in summary.arms)
    return [line for line in first if all(line in own for own in others)]


def _every_arm(summary: RoundSummary, findings: Sequence[Finding]) -> Iterator[str]:
    """Yield each line once, under the arms that it holds for."""
    holders: defaultdict[str, dict[str, None]] = defaultdict(dict)
    shared, by_arm = _shared_facts(summary), map_reduce(findings, lambda finding: finding.arm)
    for arm in summary.arms:
        facts = [line for line in _facts(arm, summary) if line not in shared]
        problems = [*failure_lines(arm), *caveats(arm), *zero_lines([arm])]
        for line in [*facts, *problems, *findings_lines(by_arm.get(arm.name, []))]:
            holders[line][arm_label(arm)] = None
    groups = map_reduce(holders, lambda line: tuple(holders[line]))
    yield from groups.pop(tuple(map(arm_label, summary.arms)), [])
    for group, lines in groups.items():
        yield f"{listed(group, most=len(group))}:"
        yield from (f"  {line}" for line in lines)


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
    labels = arm_labels(tuple(arm.name for arm in plan.arms))
    rows = [
        [str(p.number), labels[p.arm], p.order, listed([ids[index] for index in p.tests], most=4)]
        for p in plan.passes
    ]
    return f"{plan.describe()}\n\n{table(['pass', 'arm', 'order', 'tests'], rows)}"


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
    yield f"Engine  {arm.engine.label}{'' if arm.engine.pinned else ' (exact build unknown)'}"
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
    if arm.completion_tokens is not None:
        parts.append(f"{count(round(arm.completion_tokens), 'token')} per reply")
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


def _seal(summary: RoundSummary) -> str | None:
    if not summary.altered:
        return None
    return f"Do not trust this round: {listed(summary.altered)} changed after it ended."


def _status(summary: RoundSummary) -> str:
    if summary.status == "complete":
        return f"Saved in {summary.round}"
    done = f"{summary.trials} of {count(summary.planned_trials, 'trial')} run"
    return f"The round is {summary.status}, with {done}. Saved in {summary.round}"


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
