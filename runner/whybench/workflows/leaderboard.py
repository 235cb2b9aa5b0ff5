"""Writes the leaderboard, as a site or as one Markdown file."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from more_itertools import map_reduce

from whybench.analysis.round_findings import summarise
from whybench.analysis.summary import figures_of
from whybench.errors import BadInput, suggest
from whybench.files.saving import check_writable, write_whole
from whybench.progress import Progress
from whybench.reports.html.rendering import GENERATOR
from whybench.reports.leaderboard.entries import BoardEntry, entries_of, names_by_hash
from whybench.reports.leaderboard.markdown import OPENING, leaderboard_markdown
from whybench.reports.leaderboard.privacy import PrivateSuites
from whybench.reports.leaderboard.rankings import Board, boards_of
from whybench.reports.leaderboard.site import (
    FOLDERS,
    Damaged,
    Standings,
    overall_pages,
    page_of,
    round_html,
)
from whybench.reports.shown import ShownRound, shown_round
from whybench.store.catalog import ListedRound
from whybench.store.rounds import ROUND_FILE, SavedRound
from whybench.units import listed
from whybench.workflows.report import MARKDOWN_SUFFIXES
from whybench.workflows.show import beside_published

HEAD_BYTES = 1024
HEAVIEST = 1e6
OTHER_FILES = (".html", ".htm", ".json", ".csv", ".txt", ".pdf")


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
    index = _index_for((out or results / "leaderboard").expanduser())
    damaged: list[Damaged] = []
    opened = list(_open_all(results, damaged, progress))
    names = names_by_hash(saved.record for saved in opened)
    entries: list[BoardEntry] = []
    readable = []
    for shown in _readable(opened, damaged, progress):
        entries += entries_of(shown, page_of("rounds", shown.saved.folder.name), names)
        readable.append(shown.saved)
    if not (entries or damaged):
        raise BadInput(
            f"There are no rounds in {results}.", "To read another folder, use --results DIR."
        )
    _check_dimensions(weights, entries)
    entries.sort(key=lambda entry: entry.created)
    standings = Standings(
        entries,
        boards_of(entries, weights),
        beside_published([*map(ListedRound.of, readable)]),
        damaged,
    )
    if index.suffix.lower() in MARKDOWN_SUFFIXES:
        write_whole(index, leaderboard_markdown(standings))
        return Leaderboard(index, [index], standings.boards, damaged)
    private = PrivateSuites(saved.record for saved in opened)
    pages = chain(_round_pages(readable, entries, private), overall_pages(standings))
    written = _replace_pages(index.parent, pages)
    _say_what_is_shown(readable, private, progress)
    return Leaderboard(index, written, standings.boards, damaged)


def _index_for(out: Path) -> Path:
    """Return the Markdown file or the site's first page, if it is safe to write."""
    suffix = out.suffix.lower()
    if suffix in MARKDOWN_SUFFIXES and out.is_dir():
        raise BadInput(
            f"{out} is a folder, so a Markdown file cannot be written there.",
            "Remove the folder, or give --out another name.",
        )
    if suffix in OTHER_FILES and not out.is_dir():
        raise BadInput(
            f"The leaderboard cannot be written as one {suffix} file.",
            "Give --out a folder for the site, or a name ending in .md.",
        )
    index = out if suffix in MARKDOWN_SUFFIXES else out / "index.html"
    check_writable(index.parent, "--out")
    if index.exists() and not _is_ours(index):
        raise BadInput(
            f"{index} exists, and is not whybench's leaderboard.",
            "Move it, or choose another place with --out.",
        )
    return index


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


@contextmanager
def _skipping_damage(folder: Path, damaged: list[Damaged], progress: Progress) -> Iterator[None]:
    try:
        yield
    except (BadInput, OSError) as error:
        cause = error.cause if isinstance(error, BadInput) else f"{error}."
        progress.warn(f"A round is left out: {cause}")
        damaged.append(Damaged(folder.name, cause.replace(f"{folder}/", "")))


def _open_all(results: Path, damaged: list[Damaged], progress: Progress) -> Iterator[SavedRound]:
    for path in sorted(results.glob(f"*/{ROUND_FILE}")):
        with _skipping_damage(path.parent, damaged, progress):
            yield SavedRound.open(path.parent)


def _readable(
    rounds: Sequence[SavedRound], damaged: list[Damaged], progress: Progress
) -> Iterator[ShownRound]:
    """Yield the rounds one at a time, so that only one's trials are ever held."""
    seen = set()
    for saved in rounds:
        with _skipping_damage(saved.folder, damaged, progress):
            summary = figures_of(loaded := saved.load())
            identity = summary.model_dump_json(exclude={"round"})
            if summary.arms and identity not in seen:  # a round that was copied twice counts once
                seen.add(identity)
                yield shown_round(saved, loaded, summary)


def _round_pages(
    rounds: Sequence[SavedRound], entries: Sequence[BoardEntry], private: PrivateSuites
) -> Iterator[tuple[str, str]]:
    """Yield each round's place and page. It is read again, since a page holds every reply."""
    by_page = map_reduce(entries, lambda entry: entry.page)
    for each in rounds:
        saved = replace(each, record=private.marked_in(each.record))
        loaded, page = saved.load(), page_of("rounds", saved.folder.name)
        yield page, round_html(shown_round(saved, loaded, summarise(loaded)), by_page[page])


def _say_what_is_shown(
    rounds: Sequence[SavedRound], private: PrivateSuites, progress: Progress
) -> None:
    suites = (suite for saved in rounds for suite in saved.record.suites)
    names = map_reduce(suites, private.cover, lambda suite: suite.name, set)
    if shown := names.get(False):
        progress.note(
            f"The site shows the prompts, replies and expected answers of "
            f"{listed(sorted(shown), most=6)}. To hide a suite from all rounds' pages, add "
            f"'private: true' to its file and run a round of it."
        )
    if hidden := names.get(True):
        progress.note(f"Left out, as private: the prompts and replies of {listed(sorted(hidden))}.")


def _replace_pages(out: Path, pages: Iterable[tuple[str, str]]) -> list[Path]:
    """Write the pages, and remove those of rounds that are gone."""
    for folder in FOLDERS:
        (out / folder).mkdir(parents=True, exist_ok=True)
    written = []
    for place, html in pages:
        written.append(out / str(place))
        written[-1].write_text(html, encoding="utf-8")
    present = {page for folder in FOLDERS for page in (out / folder).glob("*.html")}
    for stale in filter(_is_ours, present - {*written}):
        stale.unlink()
    return written


def _is_ours(page: Path) -> bool:
    if not page.is_file():
        return False
    with page.open("rb") as file:
        head = file.read(HEAD_BYTES)
    return GENERATOR.encode() in head or head.startswith(OPENING.encode())
