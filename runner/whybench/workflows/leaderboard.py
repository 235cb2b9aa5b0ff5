"""`whybench leaderboard`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from whybench.analysis.summary import figures_of
from whybench.errors import BadInput, suggest
from whybench.files.saving import check_writable
from whybench.progress import Progress
from whybench.records.round import Round
from whybench.reports.html.rendering import GENERATOR
from whybench.reports.leaderboard.entries import BoardEntry, entries_of, names_by_hash
from whybench.reports.leaderboard.rankings import Board, boards_of
from whybench.reports.leaderboard.site import FOLDERS, Damaged, overall_pages, page_of, round_html
from whybench.reports.shown import ShownRound, shown_round
from whybench.store.rounds import ROUND_FILE, SavedRound
from whybench.workflows.show import beside_published

HEAD_BYTES = 1024
HEAVIEST = 1e6


@dataclass(frozen=True)
class Leaderboard:
    index: Path
    pages: Sequence[Path]
    boards: Sequence[Board]
    damaged: Sequence[Damaged]


def write_leaderboard(
    results: Path, out: Path | None, weighted: Sequence[str], progress: Progress
) -> Leaderboard:
    weights = dict(map(_weight, weighted))
    out = (out or results / "leaderboard").expanduser()
    index = out / "index.html"
    check_writable(out, "--out")
    if index.exists() and not _is_ours(index):
        raise BadInput(f"{index} is not whybench's.", "Choose another folder with --out.")
    entries: list[BoardEntry] = []
    damaged: list[Damaged] = []
    pages: dict[str, str] = {}
    readable, names = [], names_by_hash(_records(results))
    for saved, shown in _readable(results, damaged, progress):
        page = page_of("rounds", saved.folder.name)
        entries += (own := entries_of(shown, page, names))
        pages[page] = round_html(shown, own)
        readable.append(saved)
    if not (entries or damaged):
        raise BadInput(f"There are no rounds in {results}.", "--results DIR looks elsewhere.")
    _check_dimensions(weights, entries)
    entries.sort(key=lambda entry: entry.created)
    boards = boards_of(entries, weights)
    pages.update(overall_pages(entries, boards, beside_published(readable), damaged))
    return Leaderboard(index, _replace_pages(out, pages), boards, damaged)


def _weight(given: str) -> tuple[str, float]:
    dimension, _, number = given.rpartition("=")
    try:
        weight = float(number)
    except ValueError:
        weight = math.nan
    if not (dimension and 0 <= weight <= HEAVIEST):
        raise BadInput(
            f"--weight {given} is not DIMENSION=W, with W from 0 to {HEAVIEST:,.0f}.",
            "For example: --weight code=2",
        )
    return dimension, weight


def _check_dimensions(weights: dict[str, float], entries: Sequence[BoardEntry]) -> None:
    known = {name for entry in entries for name in entry.figures.dimensions}
    for name in weights:
        if name not in known:
            raise BadInput(f"No round has the dimension '{name}'.", suggest(name, known))
    if known and not any(weights.get(name, 1) for name in known):
        raise BadInput("Every dimension has the weight 0.", "Give at least one a weight above 0.")


def _records(results: Path) -> Iterator[Round]:
    """Yield each round's arms, without its tests. A damaged one is reported when it is read."""
    for path in results.glob(f"*/{ROUND_FILE}"):
        with suppress(BadInput, OSError):
            yield SavedRound.open(path.parent).record.but(suites=(), passes=())


def _readable(
    results: Path, damaged: list[Damaged], progress: Progress
) -> Iterator[tuple[SavedRound, ShownRound]]:
    """Yield the rounds one at a time, so that only one's trials are ever held."""
    seen = set()
    for path in sorted(results.glob(f"*/{ROUND_FILE}")):
        try:
            saved = SavedRound.open(path.parent)
            summary = figures_of(loaded := saved.load())
        except (BadInput, OSError) as error:
            cause = error.cause if isinstance(error, BadInput) else f"{error}."
            progress.warn(f"Left out: {cause}")
            damaged.append(Damaged(path.parent.name, cause.replace(f"{path.parent}/", "")))
            continue
        identity = summary.model_dump_json(exclude={"round"})
        if summary.arms and identity not in seen:  # a round that was copied twice counts once
            seen.add(identity)
            yield saved, shown_round(saved, loaded, summary)


def _replace_pages(out: Path, pages: dict[str, str]) -> list[Path]:
    """Write the pages, and remove those of rounds that are gone."""
    written = [out / str(place) for place in pages]
    for folder in FOLDERS:
        (out / folder).mkdir(parents=True, exist_ok=True)
        for stale in filter(_is_ours, {*(out / folder).glob("*.html")} - {*written}):
            stale.unlink()
    for path, html in zip(written, pages.values(), strict=True):
        path.write_text(html, encoding="utf-8")
    return written


def _is_ours(page: Path) -> bool:
    with page.open("rb") as file:
        return GENERATOR.encode() in file.read(HEAD_BYTES)
