"""`whybench import`."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from whybench.analysis.published import SideBySide, is_published
from whybench.analysis.summary import RoundSummary
from whybench.exchange.exporters.tables import SharedRound
from whybench.exchange.importers import llama_bench
from whybench.exchange.importers.detect import read_files
from whybench.exchange.importers.draft import Draft
from whybench.exchange.importers.own_export import restore
from whybench.files.saving import check_writable
from whybench.plan.options import Options
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.reports.sections.published import published_section
from whybench.reports.terminal.round import bench_text, round_text
from whybench.reports.text import blocks_text
from whybench.store.catalog import ListedRound, listed_rounds, open_rounds
from whybench.store.rounds import SavedRound
from whybench.store.seal import is_sealed
from whybench.store.writing import create_round, writing
from whybench.workflows.round import conclude
from whybench.workflows.show import beside_published


@dataclass(frozen=True)
class Imported:
    rounds: list[tuple[SavedRound, RoundSummary]]
    sides: SideBySide | None  # if published scores bear on any of them

    def as_json(self) -> dict[str, object]:
        """Return the last round as `show` has it, and all of them if there are several."""
        summaries = [summary.model_dump(mode="json") for _, summary in self.rounds]
        several = {"rounds": summaries} if summaries[1:] else {}
        sides = {"side_by_side": self.sides.model_dump(mode="json")} if self.sides else {}
        return {**summaries[-1], **several, **sides}

    def as_text(self) -> str:
        texts = [_text(*each) for each in self.rounds]
        if section := self.sides and published_section(self.sides, {}):
            texts.append(blocks_text(section.blocks))
        return "\n\n".join(texts)


def import_files(paths: Sequence[Path], options: Options, progress: Progress) -> Imported:
    """Import files as rounds. Nothing is written until every file has been read."""
    check_writable(options.results, "--results")
    drafts = read_files([path.expanduser() for path in paths], progress)
    there = listed_rounds(options.results, Progress())
    by_id = {listed.outline.id: listed for listed in there}
    earlier = [listed for listed in there if listed.outline.kind == "imported"]
    rounds = []
    for draft in drafts:
        if listed := by_id.get(draft.exported_from or ""):
            source = listed.load()
            restore(draft, SharedRound(source.record, list(source.record.arms), [*source.trials]))
        if options.name:
            draft.name = f"{options.name}-{draft.name}" if drafts[1:] else options.name
        saved = _save(draft, options.results, earlier, progress)
        rounds.append((saved, conclude(saved, options, progress)))
    sides = beside_published(listed_rounds(options.results, Progress()))
    ids = {saved.record.id for saved, _ in rounds}
    bears = any(is_published(s.record) for s, _ in rounds) or ids & {c.round for c in sides.cells}
    return Imported(rounds, sides if bears else None)


def _save(
    draft: Draft, results: Path, earlier: Sequence[ListedRound], progress: Progress
) -> SavedRound:
    record = draft.record()
    whole = record.model_dump_json(exclude={"id", "created", "whybench"})
    trials = [digest(trial.model_dump_json()) for trial in draft.trials]
    sha256 = digest([whole, draft.created and draft.created.isoformat(), *trials])
    for saved in open_rounds(
        s for s in earlier if s.outline.planned_trials == record.planned_trials
    ):
        same = any(event.get("sha256") == sha256 for event in saved.events())
        if same and is_sealed(saved.folder) and not saved.altered():
            progress.note(f"{draft.name} was imported before, as {saved.record.id}.")
            return saved
    saved = create_round(results, record)
    try:
        with writing(saved) as writer:
            for trial in draft.trials:
                writer.trial(trial)
            writer.event("round-imported", sha256=sha256)
    except BaseException:  # half an import could not be resumed, and the files are still there
        shutil.rmtree(saved.folder, ignore_errors=True)
        raise
    return saved


def _text(saved: SavedRound, summary: RoundSummary) -> str:
    if is_published(saved.record):
        return f"Published scores are saved in {summary.round}"
    if saved.record.suites[0].source == llama_bench.TOOL:
        caveat = f"These are llama-bench's speeds: {llama_bench.CAVEAT}."
        return f"{bench_text(saved.trials())}\n\n{caveat}\nSaved in {summary.round}"
    text = round_text(summary)
    if any("ungraded" in arm.outcomes for arm in summary.arms):
        text += f"\nTo grade the replies:  whybench rescore {saved.record.id} --scorer NAME"
    return text
