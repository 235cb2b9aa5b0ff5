"""Published scores beside ours."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from whybench.analysis.published import OURS, SideBySide, SourceDisagreement
from whybench.reports.blocks import Section, Statement, Table, section
from whybench.reports.shown import at_most_a_page
from whybench.reports.wording import UNKNOWN, signed_text
from whybench.units import count

MAX_ROWS = 100
MARK = "†"


def published_section(
    sides: SideBySide, marks: Mapping[tuple[str, str], Sequence[str]]
) -> Section | None:
    """Tabulate published scores. `marks` must be shown with our own, by round and arm."""
    rows: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for cell in sides.cells:
        tests = f" ({count(cell.tests, 'test')})" if cell.tests else ""
        own = marks.get((cell.round, cell.arm)) if cell.source == OURS else None
        text = f"{cell.score:.1f}{tests}" + (f" [{', '.join(own)}]" if own else "")
        rows[cell.benchmark, cell.model][cell.source] = text
    if not rows:
        return None
    contested = {(each.benchmark, model) for each in sides.disagreements for model in each.models}
    chosen = sorted(rows, key=lambda key: (key not in contested, -len(rows[key])))[:MAX_ROWS]
    sources = [source for source in sides.sources if any(source in rows[key] for key in chosen)]
    body = [
        [
            f"{': '.join(key)} {MARK * (key in contested)}",
            *(rows[key].get(source, UNKNOWN) for source in sources),
        ]
        for key in sorted(chosen)
    ]
    notes = ["Each source has its own prompts, scorers and quants, so nothing here is ranked."]
    if contested:
        notes.append(f"{MARK} marks where sources disagree on which model is better.")
    if len(rows) > len(chosen):
        notes.append(f"Of {len(rows):,} rows, the {len(chosen)} with the most sources are shown.")
    return section(
        "published",
        "Published scores",
        Table("By source", ["Benchmark and model", *sources], body, " ".join(notes), numeric=True),
        at_most_a_page([_disagreement(each) for each in sides.disagreements]),
    )


def _disagreement(found: SourceDisagreement) -> Statement:
    leads = (
        f"{signed_text(lead)} in {source}" + " (within noise)" * (source in found.within_noise)
        for source, lead in found.leads.items()
    )
    text = f"{' minus '.join(found.models)}: {', '.join(leads)}."
    return Statement(text, "warn", found.benchmark)
