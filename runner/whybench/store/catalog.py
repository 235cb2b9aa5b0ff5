"""Finding saved rounds by the names that users give them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.round import LoadedRound
from whybench.store.rounds import ROUND_FILE, SavedRound

LATEST = re.compile(r"latest(?:~(\d+))?")


def all_rounds(results: Path, progress: Progress) -> list[SavedRound]:
    """Open all rounds, oldest first. One damaged round does not hide the others."""
    rounds = []
    for path in results.glob(f"*/{ROUND_FILE}"):
        try:
            rounds.append(SavedRound.open(path.parent))
        except BadInput as error:
            progress.warn(f"Left out: {error.cause}")
    return sorted(rounds, key=lambda saved: saved.record.created)


def load_readable(rounds: Iterable[SavedRound], progress: Progress) -> Iterator[LoadedRound]:
    """Load one round at a time, and leave out those that are damaged."""
    for saved in rounds:
        try:
            yield saved.load()
        except (BadInput, OSError) as error:
            progress.warn(f"Left out: {error.cause if isinstance(error, BadInput) else error}")


def find_round(results: Path, reference: str, progress: Progress) -> tuple[SavedRound, str | None]:
    """Return the round that `ROUND` or `ROUND:ARM` names, and the arm if one is named."""
    # Folders and arms' names may both hold colons, so every split is tried.
    splits = [(reference, None)] + [
        (reference[: colon.start()], reference[colon.end() :])
        for colon in re.finditer(":", reference)
    ]
    for name, arm in splits:
        if saved := _find_by_name(results, name, progress):
            arms = [candidate.name for candidate in saved.record.arms]
            if arm is not None and arm not in arms:
                raise BadInput(
                    f"Round {saved.record.id} has no arm '{arm}'.", f"It has: {'; '.join(arms)}."
                )
            return saved, arm
    raise BadInput(
        f"There is no round '{reference}' in {results}.",
        "`whybench list` names the saved rounds, and --results DIR looks in another folder.",
    )


def find_whole_round(results: Path, reference: str, progress: Progress) -> SavedRound:
    saved, arm = find_round(results, reference, progress)
    if arm:
        raise BadInput("This command takes a whole round.", f"Leave out ':{arm}'.")
    return saved


def _find_by_name(results: Path, name: str, progress: Progress) -> SavedRound | None:
    if not name:
        return None
    for folder in (Path(name).expanduser(), results / name):
        if (folder / ROUND_FILE).is_file():
            return SavedRound.open(folder)
    newest_first = all_rounds(results, progress)[::-1]
    if latest := LATEST.fullmatch(name):
        runs = [saved for saved in newest_first if saved.record.kind == "run"]
        return next(iter(runs[int(latest[1] or 0) :]), None)
    for saved in newest_first:
        if name in (saved.record.name, saved.record.id):
            return saved
    matches = [
        saved
        for saved in newest_first
        if saved.record.id.startswith(name) or (saved.record.name or "").startswith(name)
    ]
    if len(matches) > 1:
        shown = ", ".join(saved.record.id for saved in matches[:5])
        raise BadInput(f"'{name}' begins {len(matches)} rounds: {shown}.", "Give more of the id.")
    return next(iter(matches), None)
