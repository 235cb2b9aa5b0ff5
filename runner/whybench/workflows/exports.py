"""`whybench export`."""

from collections.abc import Sequence
from pathlib import Path

from whybench.analysis.published import is_published
from whybench.errors import BadInput, Untrusted, suggest
from whybench.exchange.exporters.eee import UNKNOWN, write_eee
from whybench.exchange.exporters.junit import write_junit
from whybench.exchange.exporters.tables import SharedRound, write_csv, write_parquet
from whybench.files.saving import check_writable, replacing
from whybench.progress import Progress
from whybench.records.settings import Record
from whybench.store.catalog import find_round, listed_rounds, open_rounds
from whybench.store.rounds import ROUND_FILE, SavedRound
from whybench.units import listed

SUFFIXES = {"csv": ".csv", "parquet": ".parquet", "junit": ".xml", "eee": ".eee"}
ALSO_CALLED = {"xml": "junit", "junit-xml": "junit", "every-eval-ever": "eee"}
TABLE_WRITERS = {"csv": write_csv, "parquet": write_parquet}


class Exported(Record):
    round: str  # the folder
    format: str
    files: tuple[str, ...]
    trials: int


def export_round(
    results: Path, reference: str, format: str | None, out: str | Path | None, progress: Progress
) -> Exported:
    if str(out) == "-":
        raise BadInput("An export is not written to stdout.", "Name a file with --out.")
    path = Path(out or ".").expanduser()
    into_folder = path.is_dir() or str(out).endswith("/")
    format = _format(format, path, into_folder=into_folder)
    if reference == "all":
        source, rounds = results, _all_exportable(results, format, progress)
    else:
        saved, only_arm = find_round(results, reference, progress)
        source, rounds = saved.folder, {saved.folder: _shared(saved, only_arm, format, progress)}
    by_target: dict[Path, list[SharedRound]] = {}
    for folder, shared in rounds.items():
        is_own = not out or (into_folder and format != "eee")
        target = path / (folder.absolute().name + SUFFIXES[format]) if is_own else path
        _check_target(target, is_folder=format == "eee")
        by_target.setdefault(target, []).append(shared)
    files = [file for target, own in by_target.items() for file in _write(own, format, target)]
    if format == "eee" and any(file.parents[1].name == UNKNOWN for file in files):
        progress.warn(
            "Every Eval Ever files a record under its model's developer, which is not known here. "
            "Before you submit it, correct model_info and the folder's name."
        )
    if not files:
        raise BadInput(f"{source} has no score to export.", "Export its trials as CSV.")
    trials = sum(len(shared.rows) for shared in rounds.values())
    return Exported(round=str(source), format=format, files=map(str, files), trials=trials)


def _all_exportable(results: Path, format: str, progress: Progress) -> dict[Path, SharedRound]:
    rounds = {}
    for saved in open_rounds(listed_rounds(results, progress)):
        try:
            rounds[saved.folder] = _shared(saved, None, format, progress)
        except (BadInput, Untrusted) as error:
            progress.warn(f"Left out: {error.cause}")
    if not rounds:
        raise BadInput(f"{results} has no round to export.", "Name another with --results.")
    return rounds


def _shared(
    saved: SavedRound, only_arm: str | None, format: str, progress: Progress
) -> SharedRound:
    record = saved.record
    if altered := saved.altered():
        raise Untrusted(
            f"{record.id} was altered after it finished: {listed(altered)}.",
            "Restore it from a copy, since an export would not show that.",
        )
    if format == "eee" and is_published(record):
        raise BadInput(f"{record.id} holds scores that others published.", "Export it as CSV.")
    arms = [arm for arm in record.arms if only_arm in (None, arm.name)]
    shared = SharedRound(record, arms, saved.trials())
    if private := [suite.name for suite in record.suites if suite.private]:
        progress.note(f"The prompts and replies of {listed(private)} are private, and left out.")
    if (run := len(shared.trials)) < record.planned_trials:
        progress.warn(f"Only {run:,} of {record.planned_trials:,} trials of {record.id} were run.")
    return shared


def _format(named: str | None, out: Path, *, into_folder: bool) -> str:
    if named:
        if (format := ALSO_CALLED.get(named.lower(), named.lower())) not in SUFFIXES:
            raise BadInput(f"There is no format '{named}'.", suggest(named, SUFFIXES))
        return format
    for format, suffix in SUFFIXES.items():
        if out.suffix.lower() == suffix:
            return format
    if into_folder:
        return "csv"
    raise BadInput(
        f"The name {out} does not say which format is meant.",
        f"Add --format, with one of: {', '.join(SUFFIXES)}.",
    )


def _check_target(out: Path, *, is_folder: bool) -> None:
    if out.suffix in (".json", ".jsonl") and (out.parent / ROUND_FILE).exists():
        raise BadInput(
            f"{out} is inside a finished round, which would then count as altered.",
            "Choose another name with --out.",
        )
    if out.exists() and not (is_folder or out.is_file()):
        raise BadInput(f"{out} is not an ordinary file.", "Choose another name with --out.")
    check_writable(out if is_folder else out.parent, "--out")


def _write(rounds: Sequence[SharedRound], format: str, out: Path) -> list[Path]:
    if format == "eee":
        return [file for shared in rounds for file in write_eee(shared, out)]
    if format == "junit" and rounds[1:]:
        raise BadInput("A JUnit file holds one round.", "Name a folder: --format junit --out DIR/")
    with replacing(out) as draft:
        if format == "junit":
            write_junit(rounds[0], draft)
        else:
            TABLE_WRITERS[format]((row for shared in rounds for row in shared.rows), draft)
    return [out]
