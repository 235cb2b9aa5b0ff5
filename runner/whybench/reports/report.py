"""A report on one round, or on a pair: its answers first, and then their evidence."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC

from whybench.reports.blocks import Section, section
from whybench.reports.sections.answer import cost_chart
from whybench.reports.sections.change import ChangeAnswer, ComparedSides, change_of, change_section
from whybench.reports.sections.headline import Headline, headline_of, study_sections
from whybench.reports.sections.history import history_table
from whybench.reports.sections.provenance import (
    engine_text,
    host_text,
    provenance_section,
    suite_text,
)
from whybench.reports.sections.scores import scores_section
from whybench.reports.sections.settings import settings_section
from whybench.reports.sections.tests import heat_map, position_charts
from whybench.reports.sections.timeline import timeline_chart
from whybench.reports.sections.trust import Trust, trust_of
from whybench.reports.shown import ShownArm, ShownRound, model_name, statements_on, subject_of
from whybench.reports.wording import mark_ignored
from whybench.units import count, listed


@dataclass(frozen=True)
class Report:
    title: str
    dateline: str
    facts: Sequence[str]
    headline: Headline
    trust: Trust
    change: ChangeAnswer | None
    sections: Sequence[Section]
    colophon: Sequence[str]
    arms: Sequence[ShownArm]


def full_report(
    rounds: Sequence[ShownRound],
    comparisons: Sequence[ComparedSides],
    published: Section | None = None,
) -> Report:
    arms, headline = [arm for shown in rounds for arm in shown.arms], headline_of(rounds)
    if headline.advice:
        headline = replace(headline, chart=cost_chart(rounds[0].summary))
    nights = {shown.saved.folder: shown for shown in rounds}.values()
    watched = [arm for arm in arms if not arm.record.is_imported]
    sections = [
        *(each for shown in nights for each in study_sections(shown.summary)),
        scores_section(arms, with_totals=bool(headline.advice)),
        change_section(comparisons),
        published,
        section(
            "tests",
            "Tests",
            heat_map(arms),
            statements_on(arms, "volatile", "contamination"),
            *map(history_table, rounds[-1].summary.history),
        ),
        section(
            "order",
            "Order",
            *position_charts(watched),
            statements_on(watched, "position", "carry-over"),
        ),
        section(
            "host",
            "The host",
            *(timeline_chart(shown, f"During {shown.name}") for shown in nights),
            statements_on(watched, "host"),
        ),
        settings_section(arms),
        provenance_section(arms),
    ]
    return Report(
        title=_title(arms),
        dateline=" against ".join(_distinct(map(_dateline, rounds))),
        facts=_facts(arms),
        headline=headline,
        trust=trust_of(rounds),
        change=change_of(comparisons, len(rounds[-1].arms)),
        sections=list(filter(None, sections)),
        colophon=_distinct(line for shown in rounds for line in _colophon(shown)),
        arms=arms,
    )


def _title(arms: Sequence[ShownArm]) -> str:
    if arms[1:]:
        return listed(_distinct(model_name(arm.arm) for arm in arms), most=3)
    return mark_ignored(subject_of(arms[0].arm), arms[0].figures.ignored)


def _dateline(shown: ShownRound) -> str:
    created = shown.summary.created.astimezone(UTC)
    when = f"{created.day} {created:%B %Y, %H:%M} UTC"
    return f"round {shown.summary.name} of {when}" if shown.summary.name else when


def _facts(arms: Sequence[ShownArm]) -> list[str]:
    hosts = (arm.record.host_of(arm.arm) for arm in arms)
    facts = [
        [
            suite_text(suite) + f" ({count(len(suite.tests), 'test')})" * arm.is_itemised
            for arm in arms
            for suite in arm.record.suites
        ],
        [engine_text(arm.arm.engine) for arm in arms],
        [host_text(host) for host in hosts if host],
    ]
    return [listed(_distinct(each), most=3) for each in facts if each]


def _colophon(shown: ShownRound) -> Iterator[str]:
    record = shown.saved.record
    parents = f", from {listed(record.parents)}" if record.parents else ""
    yield f"Round {record.id} ({record.kind}{parents})."
    # So that whoever gathers training data can leave this page out.
    yield from (suite.canary for suite in record.suites if suite.canary and not suite.private)


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
