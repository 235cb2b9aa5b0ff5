"""What the score was, in the form that suits the round."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from whybench.analysis.published import is_published
from whybench.analysis.summary import ArmSummary, RoundSummary
from whybench.reports.blocks import MAX_OPEN_ROWS, Chart, Plot, Section, Statement, Table
from whybench.reports.sections.answer import answer_sentences, arms_table
from whybench.reports.sections.grid import bands_plot, grid_section
from whybench.reports.sections.ladder import ladder_section
from whybench.reports.sections.scores import (
    MAX_HEADLINE_ROWS,
    dimension_rows,
    score_plot,
    scores_plot,
    total_row,
)
from whybench.reports.sections.speed import speed_section
from whybench.reports.shown import ShownArm, ShownRound, study_statements
from whybench.reports.wording import UNKNOWN, bytes_text, figure, outcomes_text, span_text

MAX_VERDICTS = 2


@dataclass(frozen=True)
class Headline:
    figure: str = ""  # out of 100
    line: str = ""
    plot: Plot | None = None
    verdicts: Sequence[Statement] = ()  # of the study, if the round is one
    costs: Sequence[tuple[str, str]] = ()  # figures, with what each is
    advice: Sequence[str] = ()  # on which of several arms to run
    table: Table | None = None  # of their scores and costs
    chart: Chart | None = None


def headline_of(rounds: Sequence[ShownRound]) -> Headline:
    arms = [arm for shown in rounds for arm in shown.arms]
    if rounds[1:]:
        scores = " → ".join(figure(arm.figures.score) for arm in arms)
        headline = _of_scores(arms)
        return replace(headline, figure=scores) if headline.plot and not arms[2:] else headline
    (shown,) = rounds
    if is_published(shown.saved.record):
        return Headline(line="These are published scores, copied from their source.")
    headline, summary = _of_scores(arms), shown.summary
    if summary.answer and summary.answer.best:
        table = replace(arms_table(summary), folded=len(arms) > MAX_OPEN_ROWS)
        headline = Headline(advice=answer_sentences(summary), table=table)
    if grid := summary.grid:
        band = "" if grid.bands[1:] else span_text((grid.bands[0].low, grid.bands[0].high))
        headline = Headline(
            band,
            "The score depends on how the questions are put and the answers read.",
            bands_plot(summary, grid),
        )
    studies = filter(
        None, [summary.speed, None if headline.advice else summary.ladder, summary.grid]
    )
    verdicts = study_statements(summary, [each for study in studies for each in study.findings])
    return replace(headline, verdicts=[replace(v, command=None) for v in verdicts[:MAX_VERDICTS]])


def _of_scores(arms: Sequence[ShownArm]) -> Headline:
    if not (scored := [arm for arm in arms if arm.figures.score is not None]):
        counts = any(test.counts for arm in arms for _, test in arm.record.tests())
        return Headline(line="No trial was scored." if counts else "These tests give no score.")
    if len(arms) == 1:
        (arm,) = arms
        whole, parts = total_row(arm, "all tests"), dimension_rows(arm)
        rows = [whole, *parts] if 1 < len(parts) < MAX_HEADLINE_ROWS else [whole]
        line = (
            f"Trials: {outcomes_text(arm.figures)}."
            if arm.is_itemised
            else "Only totals are known, and no single test's result."
        )
        return Headline(whole.text, line, score_plot("Score", rows), costs=_costs(arm.figures))
    if len(arms) <= MAX_HEADLINE_ROWS:
        return Headline(plot=scores_plot(arms))
    scored.sort(key=lambda arm: -(arm.figures.score or 0))
    ends = scored if len(scored) <= 6 else [*scored[:3], *scored[-3:]]
    return Headline(line=f"The highest and lowest of {len(arms)} arms.", plot=scores_plot(ends))


def _costs(arm: ArmSummary) -> list[tuple[str, str]]:
    costs = [
        (figure(arm.decode_tokens_per_s, ",.1f"), "tokens/s"),
        (figure(arm.completion_tokens, ",.0f"), "tokens per reply"),
        (bytes_text(arm.peak_memory_bytes), "peak memory"),
    ]
    return [cost for cost in costs if cost[0] != UNKNOWN]


def study_sections(summary: RoundSummary) -> list[Section | None]:
    return [grid_section(summary), ladder_section(summary), speed_section(summary)]
