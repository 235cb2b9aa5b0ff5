"""One flat row for each trial, as CSV or Parquet. Every export is made from these rows."""

import csv
import json
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from whybench.chat.prompts import targets_text, transcript
from whybench.errors import WhybenchError
from whybench.plan.rescoring import has_prompt
from whybench.records.round import Arm, Round, Trial
from whybench.store.redact import scrubber_for, shared_arm_names

ExportRow = dict[str, Any]
# Spreadsheets skip leading blanks, and some take the full-width signs too.
FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def _type_by_column(**names: str) -> dict[str, str]:
    return {name: kind for kind, listed in names.items() for name in listed.split()}


# Only what is listed here is exported. The types are Parquet's.
_PLACE = _type_by_column(
    VARCHAR="round arm model quant engine suite test dimension", DOUBLE="points"
)
_FROM_TRIAL = _type_by_column(
    VARCHAR="order outcome stop_reason",
    BIGINT="""repeat position requests_since_start sampler_seed prompt_tokens cached_tokens
        completion_tokens reasoning_tokens""",
    DOUBLE="score total_s first_token_s prompt_tokens_per_s decode_tokens_per_s",
)
_FROM_TELEMETRY = _type_by_column(
    BIGINT="peak_rss_bytes peak_memory_bytes", DOUBLE="temperature_c energy_j background_cpu_cores"
)
_TEXTS = _type_by_column(VARCHAR="prompt choices target reply reasoning answer why")
_OTHERS = _type_by_column(BOOLEAN="counts private", BIGINT="pass", VARCHAR="started")
COLUMNS = _PLACE | _OTHERS | _FROM_TRIAL | _FROM_TELEMETRY | _TEXTS


@dataclass(frozen=True)
class SharedRound:
    record: Round
    arms: list[Arm]  # those to export
    trials: list[Trial]

    @cached_property
    def names(self) -> dict[str, str]:
        return shared_arm_names(self.record)

    @cached_property
    def rows(self) -> list[ExportRow]:
        scrub = lru_cache(maxsize=1 << 16)(scrubber_for(self.record))
        tests = {(suite.name, test.id): (suite, test) for suite, test in self.record.tests()}
        arms = {arm.name: arm for arm in self.arms}
        rows = []
        for trial in self.trials:
            if trial.arm not in arms or trial.test_key not in tests:
                continue
            arm, (suite, test) = arms[trial.arm], tests[trial.test_key]
            texts = {
                "prompt": transcript(test, test.input) if has_prompt(test) else None,
                "choices": "\n".join(test.choices),
                "target": targets_text(test),
                **{name: getattr(trial, name) for name in ("reply", "reasoning", "answer", "why")},
            }
            if test.turns and trial.has_reply and trial.stop_reason != "unparsed":
                replies = enumerate(trial.turns[-1 - 2 * len(test.turns) :: 2], start=1)
                texts["reply"] = "\n\n".join(f"turn {at}: {said.content}" for at, said in replies)
            words = {
                "round": self.record.id,
                "model": arm.model,
                "quant": arm.quant,
                "engine": arm.engine.label,
                "suite": suite.name,
                "test": test.id,
                "dimension": test.dimension,
                **({} if suite.private else texts),
            }
            rows.append(
                dict.fromkeys(COLUMNS)
                | {name: scrub(text) for name, text in words.items() if text}
                | {name: getattr(trial, name) for name in _FROM_TRIAL}
                | {name: getattr(trial.telemetry, name) for name in _FROM_TELEMETRY}
                | {"arm": self.names[arm.name], "pass": trial.pass_number, "points": test.points}
                | {"counts": test.counts, "private": suite.private}
                | {"started": trial.started and trial.started.isoformat()}
            )
        return rows

    def rows_of(self, arm: Arm) -> list[ExportRow]:
        """Return the rows that count towards an arm's score."""
        name = self.names[arm.name]
        return [row for row in self.rows if row["arm"] == name and row["counts"]]


def write_csv(rows: Iterable[ExportRow], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        # Every text is quoted, or a semicolon in it would start a new cell in some countries.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(COLUMNS)
        writer.writerows(map(as_text_cell, row.values()) for row in rows)


def as_text_cell(cell: object) -> object:
    """Keep a spreadsheet from running a text as a formula."""
    if not isinstance(cell, str):
        return cell
    text = cell.replace("\0", "\ufffd")
    return f"'{text}" if FORMULA.match(text) else text


def write_parquet(rows: Iterable[ExportRow], path: Path) -> None:
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        lines, longest = Path(folder, "rows.jsonl"), 1 << 24
        with lines.open("wb") as file:
            for row in rows:
                line = json.dumps(row, ensure_ascii=False).encode(errors="replace") + b"\n"
                longest = max(longest, file.write(line))
        try:
            with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
                database.read_json(
                    str(lines),
                    columns=COLUMNS,
                    format="newline_delimited",
                    maximum_object_size=longest,
                ).write_parquet(str(path.absolute()), compression="zstd")
        except duckdb.Error as error:
            raise WhybenchError(
                f"The Parquet file could not be written: {error}", "Check the disk's free space."
            ) from None
