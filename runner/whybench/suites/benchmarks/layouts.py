"""The layouts of public benchmarks' files, and how each is recognised."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, TypeVar

from whybench.errors import BadInput
from whybench.records.suite import Published, Test
from whybench.suites.benchmarks import bfcl
from whybench.suites.benchmarks import rows as read
from whybench.suites.fields import plain_key, standard_key
from whybench.suites.mapping import Row, column_for
from whybench.suites.spreadsheets import Headerless

P = TypeVar("P", bound=PurePath)
_KEPT_KEYS = ("id", "dimension", "points", "max_tokens", "stop", "scorer")
_NOT_AIME = ("choices", "options", "a", "scorer", "checks", "level", "unique_id")
_MBPP_TESTS, _MBPP_EXAMPLES = range(11, 511), range(2, 5)  # by task_id, as its authors chose


@dataclass(frozen=True)
class Layout:
    name: str
    convert: Callable[[Row], Row]
    dimension: str | None
    max_tokens: int
    scorer: str
    columns: tuple[str, ...] = ()  # any of these sets of columns marks it
    subject: str = ""  # the column that names a test's subject
    subject_in_path: str = "(?!)()"  # else the pattern that finds it in the file's path
    is_plain: bool = False  # it reads as input and target too, and does if the user names a scorer
    caveat: str = ""

    @property
    def defaults(self) -> dict[str, Any]:
        return {"dimension": self.dimension, "max_tokens": self.max_tokens, "scorer": self.scorer}

    def entry(self, row: Row) -> Row:
        kept = {key: value for key, value in row.items() if standard_key(key) in _KEPT_KEYS}
        return kept | {key: value for key, value in self.convert(row).items() if key != "cells"}

    def with_origin(self, test: Test, row: Any, position: int, path: Path) -> Test:
        """Return the test with where it stands in its benchmark, and its subject as a tag."""
        subject = (self.subject and read.optional(row, self.subject)) or self.subject_of(path)
        subject = "_".join(subject.lower().split())
        cells = self.convert(row).get("cells", {})
        origin = Published(benchmark=self.name, row=position, subject=subject, cells=cells)
        tags = tuple(dict.fromkeys(filter(None, [*test.tags, subject])))
        return test.but(published=origin, tags=tags)

    def subject_of(self, path: Path) -> str:
        found = re.findall(self.subject_in_path, "/".join(path.absolute().parts[-3:]), re.I)
        return re.sub(r"^(?=\d\d$)", "20", found[-1]) if found else ""  # aime25 is of 2025


GSM8K = Layout("GSM8K", read.gsm8k, "reasoning", 1024, "number")
MMLU = Layout(
    *("MMLU", read.mmlu, "knowledge", 512, "choice"),
    subject="subject",
    subject_in_path=r"([^/]+)_(?:test|val|dev)\.[^/]+$",
)
AIME = Layout(
    *("AIME", read.maths, "reasoning", 4096, "number"),
    subject="year",
    subject_in_path=r"aime[-_ ]?((?:20)?\d\d)",
    is_plain=True,
)
BBH = Layout(
    *("BBH", read.bbh, "reasoning", 1024, "answer"),
    subject_in_path=r"(\w+)(?:/test(?:-[-\w]+)?)?\.[^/]+$",
    is_plain=True,
)
BFCL = Layout("BFCL", bfcl.convert, "agentic", 512, "tool_call", ("id input function",))
WINOGRANDE = Layout(
    "WinoGrande", read.winogrande, "reasoning", 256, "choice", ("sentence option1 option2",)
)
MBPP = Layout("MBPP", read.mbpp, "code", 1024, "code", ("task_id code test_list",))
LAYOUTS = (
    *(GSM8K, MMLU, AIME, BBH, BFCL, WINOGRANDE, MBPP),
    Layout("ARC", read.arc, "reasoning", 512, "choice", ("input answerkey",)),
    Layout("HellaSwag", read.hellaswag, "reasoning", 256, "choice", ("ctx endings",)),
    Layout(
        *("TruthfulQA", read.truthfulqa, "knowledge", 256, "choice"),
        ("input mc1_targets", "input best_answer incorrect_answers"),
    ),
    Layout("HumanEval", read.humaneval, "code", 1024, "code", ("input entry_point test",)),
    Layout(
        *("MMLU-Pro", read.mmlu_pro, None, 512, "choice"),  # as it was read before it was known
        ("input options target answer_index category",),
        subject="category",
    ),
    Layout(
        *("GPQA", read.gpqa, "knowledge", 2048, "choice"),
        ("input target incorrect_answer_1 incorrect_answer_2 incorrect_answer_3",),
        subject="High-level domain",
    ),
    Layout(
        *("MATH-500", read.maths, "reasoning", 2048, "math"),
        ("problem solution target unique_id", "problem solution target level"),
        subject="subject",
        is_plain=True,
    ),
    Layout(
        *("IFEval", read.ifeval, "instructions", 1280, "constraints"),
        ("input instruction_id_list kwargs",),
    ),
    Layout(
        *("SimpleQA", read.simpleqa, "knowledge", 256, "contains"),
        ("metadata problem target",),
        is_plain=True,
        caveat="Its authors grade with a judge, as --suite simpleqa does. Here a reply must hold "
        "the answer word for word.",
    ),
)


def recognise(rows: Sequence[object], path: Path) -> Layout | None:
    first = rows[0] if rows and isinstance(rows[0], dict) else {}
    keys = set(map(standard_key, first))
    working = first.get(read.working_key(first) or "")
    if "choices" not in keys and isinstance(working, str) and _has_working(first, working):
        return GSM8K
    if isinstance(rows, Headerless) or _is_hub_mmlu(rows):
        return MMLU
    if _is_aime(rows, path):
        return AIME
    if first.keys() == {"input", "target"} and _is_named(path, "bbh|big.?bench.?hard"):
        return BBH
    if "metadata" in keys and not _is_simpleqa(first):
        keys.remove("metadata")  # many files have such a column, and are not SimpleQA
    keys |= {"problem"} & set(map(plain_key, first))
    for layout in LAYOUTS:
        for needed in map(str.split, layout.columns):
            # A file that has a target already, and needs none, was made for us.
            if keys >= {*needed} and ("target" not in keys - {*needed} or layout is WINOGRANDE):
                return layout
    return None


def unwrap(document: object) -> list[object] | None:
    """Return the rows of one of BBH's files, which lie under a canary, or None for any other."""
    is_bbh = isinstance(document, dict) and document.keys() == {"canary", "examples"}
    rows = document["examples"] if isinstance(document, dict) and is_bbh else None
    return rows if isinstance(rows, list) else None


def split_rows(layout: Layout | None, rows: list[Any]) -> tuple[list[object], list[object]]:
    """Return the tests and the examples of a file. Only MBPP has all its splits in one."""
    if layout is not MBPP or not all(isinstance(row, dict) for row in rows):
        return rows, []

    def among(ids: range) -> list[object]:
        return [row for row in rows if (n := str(row.get("task_id"))).isdecimal() and int(n) in ids]

    examples = among(_MBPP_EXAMPLES)
    return (among(_MBPP_TESTS) or rows if examples else rows), examples


def refuse_unread(document: object, path: Path) -> None:
    first = document[0] if isinstance(document, list) and document else document
    if isinstance(first, dict) and {"question_content", "public_test_cases"} <= first.keys():
        raise BadInput(
            f"{path} is in LiveCodeBench's format, which is not read.",
            "For code, use --suite humaneval-plus or mbpp, or write tests for the scorer 'code'.",
        )


def _is_named(path: Path, name: str) -> bool:
    return bool(re.search(f"(?i)(?<![a-z])({name})(?![a-z])", "/".join(path.absolute().parts[-4:])))


def _is_simpleqa(row: Row) -> bool:
    is_as_published = set(map(plain_key, row)) == {"metadata", "problem", "answer"}
    return is_as_published or "answer_type" in str(row[column_for(row, "metadata") or ""])


def _is_aime(rows: Sequence[object], path: Path) -> bool:
    """Recognise AIME, whose many copies share only their answers: whole numbers below 1000."""
    tables = [row for row in rows if isinstance(row, dict)]
    keys = {standard_key(key): key for key in tables[0]} if tables else {}
    if not {"input", "target"} <= keys.keys() or not keys.keys().isdisjoint(_NOT_AIME):
        return False
    is_solved = {"solution", "id"} <= keys.keys() and plain_key(keys["input"]) == "problem"
    if not (is_solved or "problem_idx" in keys or _is_named(path, "aime")):
        return False
    return all(re.fullmatch(r"\d{1,3}", str(row.get(keys["target"])).strip()) for row in tables)


def _has_working(row: Row, working: str) -> bool:
    if "question" not in map(str.casefold, row):
        return False
    is_published = "####" in working or "175b_verification" in row
    return is_published and read.FINAL_NUMBER.search(working) is not None


def _is_hub_mmlu(rows: Sequence[object]) -> bool:
    """Recognise MMLU, whose answers are positions. Answers all among the options are not."""
    tests = [
        (row["answer"], row["choices"])
        for row in rows
        if isinstance(row, dict) and row.keys() == {"question", "subject", "choices", "answer"}
        if row["answer"] in ("0", "1", "2", "3") and isinstance(row["choices"], list)
        if len(row["choices"]) == 4
    ]
    return len(tests) == len(rows) and not all(answer in choices for answer, choices in tests)


def companions(path: P) -> list[P]:
    """Return where the files that go with this one would be. Most have none."""
    return [*mmlu_examples(path), bfcl.answers_path(path), *bfcl.questions_paths(path)]


def mmlu_examples(path: P) -> list[P]:
    """Return the dev split: beside the tests, or in dev/ where they are in test/ or val/."""
    name = re.sub(r"(^|_)(test|val|validation)(?=\.|-\d{5}-of-)", r"\1dev", path.name)
    return [] if name == path.name else [path.with_name(name), path.parent.parent / "dev" / name]
