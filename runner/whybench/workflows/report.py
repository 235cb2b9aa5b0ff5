"""`whybench report`, and the report with which every round ends."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from whybench.analysis.core.differences import changed_values
from whybench.analysis.core.models import seem_same_model
from whybench.analysis.explain.assemble import explain
from whybench.analysis.explain.sides import Side, comparable_arm
from whybench.analysis.published import is_published
from whybench.analysis.speed.pairs import given_values
from whybench.analysis.summary import RoundSummary
from whybench.errors import BadInput
from whybench.files.saving import check_writable, write_whole
from whybench.progress import Progress
from whybench.records.round import Arm, LoadedRound
from whybench.reports.blocks import Section
from whybench.reports.html.rendering import report_html
from whybench.reports.markdown import report_markdown
from whybench.reports.report import Report, full_report
from whybench.reports.sections.change import ComparedSides
from whybench.reports.sections.published import published_section
from whybench.reports.shown import ShownArm, ShownRound, shown_round
from whybench.store.catalog import ListedRound, find_round, unless_damaged
from whybench.store.rounds import SavedRound
from whybench.workflows.compare import compare_sides, follow_ups_of
from whybench.workflows.history import earlier_runs, others_than
from whybench.workflows.show import beside_published, summarise_among

MAX_COMPARISONS = 8
MARKDOWN_SUFFIXES = (".md", ".markdown")
REPLACEABLE_SUFFIXES = (".html", ".htm", *MARKDOWN_SUFFIXES)


def write_morning_report(
    saved: SavedRound,
    loaded: LoadedRound,
    summary: RoundSummary,
    others: Sequence[ListedRound],
    progress: Progress,
) -> None:
    path = saved.folder / "report.html"
    try:
        shown = shown_round(saved, loaded, summary)
        write_whole(path, report_html(_on_one(shown, others)))
    except Exception as error:  # the round is saved, and nothing that fails here may cost it
        progress.warn(
            f"The report could not be written ({type(error).__name__}: {error}). "
            f"To try again: whybench report {saved.quoted_folder}"
        )
    else:
        progress.note(f"The report is {path}")


def write_report(
    results: Path, references: Sequence[str], out: Path | None, markdown: bool, progress: Progress
) -> Path:
    """Write the report of one round, or of the change from the first of two to the second."""
    found = [find_round(results, reference, progress) for reference in references]
    markdown = markdown or bool(out and out.suffix.lower() in MARKDOWN_SUFFIXES)
    path = _destination([saved for saved, _ in found], any(arm for _, arm in found), out, markdown)
    rounds = []
    for saved, arm in found:
        loaded, others = saved.load(), others_than(saved, results)
        summary = summarise_among(loaded, arm, others)
        rounds.append(shown_round(saved, loaded, summary, paired=len(found) > 1))
    if len(rounds) == 1:
        report = _on_one(rounds[0], others)
    else:
        report = full_report(rounds, [_compare(a, b, others) for a, b in _pairs(*rounds)])
    write_whole(path, report_markdown(report) if markdown else report_html(report))
    return path


def _destination(
    rounds: Sequence[SavedRound], of_one_arm: bool, out: Path | None, markdown: bool
) -> Path:
    """Choose the file. Only a report on the whole round replaces its morning report."""
    stem = f"report-since-{rounds[0].folder.name}" if rounds[1:] else "report"
    name = stem + "-one-arm" * of_one_arm + (".md" if markdown else ".html")
    path = (out or rounds[-1].folder).expanduser()
    if path.is_dir() or not path.suffix:
        path /= name
    if path.exists() and path.suffix.lower() not in REPLACEABLE_SUFFIXES:
        raise BadInput(
            f"{path} exists and is not a report, so it was left alone.",
            "Give --out a name ending in .html.",
        )
    check_writable(path.parent, "--out")
    return path


def _on_one(shown: ShownRound, others: Sequence[ListedRound]) -> Report:
    comparisons = []
    load = cache(lambda folder: SavedRound.open(folder).load())
    for arm in [arm for arm in shown.arms if arm.trials][:MAX_COMPARISONS]:
        if earlier := _last_comparable(arm, others, load):
            comparisons.append(_compare(earlier, _side(shown, arm), others))
    return full_report([shown], comparisons, _published_beside(shown, others))


def _published_beside(shown: ShownRound, others: Sequence[ListedRound]) -> Section | None:
    """Return the published scores on the benchmarks that this round has too."""
    sides = beside_published(
        [ListedRound.of(shown.saved), *(s for s in others if is_published(s.outline))]
    )
    ours = {cell.benchmark for cell in sides.cells if cell.round == shown.summary.id}
    sides = sides.but(
        cells=[cell for cell in sides.cells if cell.benchmark in ours],
        disagreements=[each for each in sides.disagreements if each.benchmark in ours],
    )
    marks = {
        (shown.summary.id, arm.name): [f"{name} ignored" for name in arm.ignored]
        for arm in shown.summary.arms
    }
    return published_section(sides, marks)


def _last_comparable(
    arm: ShownArm, others: Sequence[ListedRound], load: Callable[[Path], LoadedRound]
) -> Side | None:
    """Return the latest run of the same model on some of the same tests that can be read."""
    for other in earlier_runs(arm.record, arm.arm, others):
        with unless_damaged(Progress()):
            loaded = load(other.folder)
            earlier = comparable_arm(arm.arm, loaded.record)
            if earlier and (side := Side.of(loaded, earlier)).answered:
                return side
    return None


def _compare(a: Side, b: Side, others: Sequence[ListedRound]) -> ComparedSides:
    follow_ups = follow_ups_of(a.record, b.record, others)
    return ComparedSides.of(a, b, explain(compare_sides(a, b, follow_ups, Progress())))


def _side(shown: ShownRound, arm: ShownArm) -> Side:
    stopped, altered = shown.summary.status == "stopped", shown.summary.altered
    return Side(arm.record, arm.arm, arm.trials, stopped=stopped, altered=altered)


def _pairs(a: ShownRound, b: ShownRound) -> Iterator[tuple[Side, Side]]:
    """Pair arms of the same name, or else each arm of the smaller round with its closest match."""
    is_single = 1 in (len(a.arms), len(b.arms))
    pairs = [(x, y) for x in a.arms for y in b.arms if x.arm.name == y.arm.name and not is_single]
    if not pairs:
        fewer, more = sorted([a, b], key=lambda shown: len(shown.arms))
        for arm in fewer.arms:
            closest = _closest(arm.arm, more.arms)
            if is_single or (len(closest) == 1 and seem_same_model(closest[0].arm, arm.arm)):
                pairs += [(arm, other) if fewer is a else (other, arm) for other in closest]
    if not pairs:
        raise BadInput(
            f"{a.name} and {b.name} have several arms each, and it is unclear which to compare.",
            f"Pick them with ROUND:ARM, as in: whybench report {a.summary.id}:1 {b.summary.id}:1",
        )
    return ((_side(a, x), _side(b, y)) for x, y in pairs[:MAX_COMPARISONS])


def _closest(arm: Arm, others: Sequence[ShownArm]) -> list[ShownArm]:
    """Return the arms that are most like this one: in model, then in quant, then in the rest."""

    def likeness(shown: ShownArm) -> tuple[int, ...]:
        other = shown.arm
        return (
            seem_same_model(other, arm),
            (other.weights and other.weights.quant) == (arm.weights and arm.weights.quant),
            -len(changed_values(given_values(other), given_values(arm))),
            other.engine == arm.engine,
        )

    most = max(map(likeness, others))
    return [other for other in others if likeness(other) == most]
