"""The sections that only some rounds have evidence for."""

from whybench.analysis.summary import RoundSummary
from whybench.reports.html.blocks import Section
from whybench.reports.html.studies.grid import grid_section
from whybench.reports.html.studies.ladder import ladder_section
from whybench.reports.html.studies.speed import speed_section


def study_sections(summary: RoundSummary) -> list[Section | None]:
    return [grid_section(summary), ladder_section(summary), speed_section(summary)]
