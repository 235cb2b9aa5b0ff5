"""`whybench export`."""

from pathlib import Path

from whybench.analysis.published import is_published
from whybench.errors import BadInput, Untrusted, suggest
from whybench.exchange.exporters.eee import UNKNOWN, write_eee
from whybench.exchange.exporters.junit import write_junit
from whybench.exchange.exporters.tables import SharedRound, write_csv, write_parquet
from whybench.files.saving import check_writable, replacing
from whybench.progress import Progress
from whybench.records.settings import Record
from whybench.store.catalog import find_round
from whybench.store.rounds import ROUND_FILE
from whybench.units import listed

SUFFIXES = {"csv": ".csv", "parquet": ".parquet", "junit": ".xml", "eee": ".eee"}
ALSO_CALLED = {"xml": "junit", "junit-xml": "junit", "every-eval-ever": "eee"}
WRITERS = {"csv": write_csv, "parquet": write_parquet, "junit": write_junit}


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
    saved, only_arm = find_round(results, reference, progress)
    record = saved.record
    if altered := saved.altered():
        raise Untrusted(
            f"{record.id} was altered after it was sealed: {listed(altered)}.",
            "Restore it from a copy, since an export would not show that.",
        )
    if format == "eee" and is_published(record):
        raise BadInput(f"{record.id} holds the scores of others.", "Export it as CSV.")
    if not out or (into_folder and format != "eee"):
        path /= saved.folder.absolute().name + SUFFIXES[format]
    _check_target(path, is_folder=format == "eee")
    arms = [arm for arm in record.arms if only_arm in (None, arm.name)]
    shared = SharedRound(record, arms, saved.trials())
    if private := [suite.name for suite in record.suites if suite.private]:
        progress.note(f"Left out, as private: the prompts and replies of {listed(private)}.")
    if len(shared.trials) < record.planned_trials:
        progress.warn(f"Only {len(shared.trials):,} of {record.planned_trials:,} trials were run.")
    files = write_eee(shared, path) if format == "eee" else [_write_whole(shared, format, path)]
    if format == "eee" and any(file.parents[1].name == UNKNOWN for file in files):
        progress.warn(
            "Every Eval Ever files a record under its model's developer, and here that is unknown. "
            "Before you submit it, mend model_info and the folder's name."
        )
    if not files:
        raise BadInput(f"{record.id} has no score to export.", "Export its trials as CSV.")
    return Exported(
        round=str(saved.folder), format=format, files=map(str, files), trials=len(shared.rows)
    )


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
        raise BadInput(f"{out} would break its round's seal.", "Choose another name with --out.")
    if out.exists() and not (is_folder or out.is_file()):
        raise BadInput(f"{out} is not an ordinary file.", "Choose another name with --out.")
    check_writable(out if is_folder else out.parent, "--out")


def _write_whole(shared: SharedRound, format: str, out: Path) -> Path:
    with replacing(out) as draft:
        WRITERS[format](shared, draft)
    return out
