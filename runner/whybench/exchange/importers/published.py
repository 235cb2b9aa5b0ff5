"""Scores that others have published: a small table of them, or Every Eval Ever's records."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from whybench.analysis.published import OVERALL, PUBLISHED
from whybench.errors import BadInput
from whybench.exchange.importers.draft import Draft, imported_arm, whole_benchmark
from whybench.exchange.importers.foreign import Foreign, as_number, nested, read_as
from whybench.exchange.importers.tables import NO_GRADE, ResultsTable
from whybench.progress import Progress
from whybench.units import listed

PART_POINTS = 1e-12  # the parts of an overall score are in it already


class Figure(NamedTuple):
    model: str
    benchmark: str
    source: str
    share: float
    place: str


class EeeSource(Foreign):
    source_name: str | None = None
    source_organization_name: str


class EeeMetric(Foreign):
    lower_is_better: bool = False
    metric_name: str | None = None
    min_score: float | str = 0  # a text where it is infinite
    max_score: float | str | None = None


class Result(Foreign):
    evaluation_name: str
    metric_config: EeeMetric
    score: float = nested("score_details", "score", default=...)


class EvalRecord(Foreign):
    source_metadata: EeeSource
    model: str = nested("model_info", "id", default=...)
    evaluation_results: list[Result]


def is_record(content: dict[str, object]) -> bool:
    return {"evaluation_results", "model_info"} <= content.keys()


def is_sample(content: dict[str, object]) -> bool:
    """Say whether this is one of a record's samples, whose score the record has."""
    return "answer_attribution" in content


def is_published(table: ResultsTable) -> bool:
    by_item = {"test", "input", "reply"} & table.columns
    return {"model", "suite", "score"} <= table.columns and not by_item


def record_figures(path: Path, content: object, progress: Progress) -> list[Figure]:
    record = read_as(EvalRecord, content, path)
    source = record.source_metadata.source_name or record.source_metadata.source_organization_name
    figures: dict[str, Figure] = {}
    left_out = []
    for result in record.evaluation_results:
        name, metric, score = result.evaluation_name, result.metric_config, result.score
        top = metric.max_score or 1
        is_share = metric.min_score == 0 and top in (1, 100) and 0 <= score <= float(top)
        if metric.lower_is_better or not is_share:
            left_out.append(name)
            continue
        if name in figures:
            name = f"{name} ({metric.metric_name or len(figures)})"
        share = score / float(top)
        figures[name] = Figure(record.model, name, source, share, str(path))
    if left_out:
        progress.warn(f"Left out of {path}, since they are not accuracies: {listed(left_out)}.")
    return list(figures.values())


def join_figures(records: Sequence[list[Figure]]) -> Iterator[Figure]:
    """Join a source's records. If it ran a model in several ways, further ones are numbered."""
    seen: Counter[tuple[str, str, str]] = Counter()
    for figures in filter(None, records):
        seen.update(figure[:3] for figure in figures)
        number = max(seen[figure[:3]] for figure in figures)
        yield from (
            f._replace(source=f"{f.source} #{number}") if number > 1 else f for f in figures
        )


def table_figures(table: ResultsTable, progress: Progress) -> list[Figure]:
    """Read a table's figures. Scores all within 1, with no % sign, are shares."""
    rows = [row for row in table.rows if row.get("score", "").lower() not in NO_GRADE]
    figures, in_percent = [], set()
    for row in rows:
        value, source = as_number(row["score"]), row.get("source", table.name)
        if value is None or not 0 <= value <= 100 or not {"model", "suite"} <= row.keys():
            raise BadInput(
                f"{row['place']}: a published score needs a model, a benchmark and a number from "
                "0 to 100.",
                "Correct or remove the row.",
            )
        if value > 1 or row["score"].endswith("%"):
            in_percent.add(source)
        figures.append(Figure(row["model"], row["suite"], source, value, row["place"]))
    if shares := sorted({figure.source for figure in figures} - in_percent):
        progress.note(f"The scores of {listed(shares)} are at most 1, so 1 is read as 100%.")
    return [f._replace(share=f.share / 100) if f.source in in_percent else f for f in figures]


def published_draft(name: str, figures: Sequence[Figure]) -> Draft:
    """Make a round with an arm for each model and source, and a suite for each benchmark."""
    draft = Draft(name, source=PUBLISHED)
    benchmarks = {figure.benchmark for figure in figures}
    wholes = tuple(OVERALL.sub(" (", each) for each in benchmarks if OVERALL.search(each))
    seen: dict[tuple[str, str, str], float] = {}
    for model, benchmark, source, share, place in figures:
        if (earlier := seen.get((model, benchmark, source))) is not None:
            if earlier == share:
                continue
            raise BadInput(
                f"{place}: {source} has a second score for {model} on {benchmark}.",
                "Keep one, or give the sources different names.",
            )
        seen[model, benchmark, source] = share
        label = f"{model}, {source}"
        arm = draft.arms.get(label) or imported_arm(label, model, {"tool": PUBLISHED})
        if label not in draft.arms:  # as it was written, since a source may well be an address
            told = arm.engine.reported | {"source": source}
            arm = arm.but(engine=arm.engine.but(reported=told))
        is_part = benchmark.startswith(wholes) and not OVERALL.search(benchmark)
        test = whole_benchmark(benchmark, PART_POINTS if is_part else 1)
        draft.add(arm, benchmark, test, score=share, why=f"published by {source}")
    return draft
