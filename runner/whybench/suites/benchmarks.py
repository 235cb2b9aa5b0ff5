"""Public benchmarks, recognised by their layout and put under our keys."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from string import ascii_uppercase
from typing import TypeVar

from whybench.errors import BadInput
from whybench.files.json_files import read_json_values
from whybench.records.round import digest
from whybench.suites.fields import standard_key
from whybench.suites.mapping import Row, cell, letter_at, list_at, text_at
from whybench.suites.schema import BadField, is_blank, read_label, read_mapping
from whybench.suites.spreadsheets import Headerless

_JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_TYPES = {"dict": "object", "float": "number", "tuple": "array", **{t: t for t in _JSON_TYPES}}
_FINAL_NUMBER = re.compile(r"(?:#### ?|\nA: )(-?[\d,.]*\d)\s*\Z")
_KEPT_KEYS = ("id", "dimension", "points", "max_tokens", "stop", "scorer")
P = TypeVar("P", bound=PurePath)
_ANSWERS_FOLDER = "possible_answer"


def questions_for(rows: list[object], path: Path) -> Path | None:
    """Return the file of questions, if these rows are answers alone."""
    is_answers = isinstance(rows[0], dict) and rows[0].keys() == {"id", "ground_truth"}
    return next(filter(Path.is_file, bfcl_questions(path.absolute())), None) if is_answers else None


def add_answers(rows: list[object], path: Path) -> None:
    questions = [row for row in rows if isinstance(row, dict) and "ground_truth" not in row]
    if all("irrelevance" in str(row.get("id")) for row in questions):
        answers: dict[str, object] = {str(row.get("id")): [] for row in questions}  # call nothing
    elif bfcl_answers(path).is_file():
        found = [row for row in read_json_values(bfcl_answers(path)) if isinstance(row, dict)]
        answers = {str(row.get("id")): row.get("ground_truth") for row in found}
    else:
        raise BadInput(
            f"{path} holds BFCL's questions, but their answers are not in {bfcl_answers(path)}.",
            "Put the possible_answer folder beside it, as it is published.",
        )
    for row in questions:
        row["ground_truth"] = answers.get(str(row.get("id")))


def _bfcl(row: Row) -> Row:
    messages = [f"question.0.{index}" for index in range(len(list_at(row, "question.0")))]
    roles = [cell(row, f"{message}.role") for message in messages]
    if len(list_at(row, "question")) > 1 or roles not in (["user"], ["system", "user"]):
        raise BadField("question", "it has several turns", "Use BFCL's single-turn files.")
    if row.get("ground_truth") is None:
        raise BadField("id", "possible_answer has no answer with its id", "Add one, or remove it.")
    tools = [read_mapping(tool, "function") for tool in list_at(row, "function")]
    calls = [
        {"name": name, "arguments": arguments}
        for call in list_at(row, "ground_truth")
        for name, arguments in read_mapping(call, "ground_truth").items()
    ]
    return {
        "input": "\n\n".join(text_at(row, f"{message}.content") for message in messages),
        "scorer": "tool_call",
        "tools": [_tool(tool) for tool in tools],
        "options": {"calls": calls},
    }


def _tool(function: Row) -> Row:
    described = {key: function.get(key) for key in ("name", "description")}
    return described | {"parameters": _schema(function.get("parameters") or {"type": "dict"})}


def _schema(written: object) -> Row:
    """Make a JSON Schema of BFCL's, which names its types as Python does."""
    schema = dict(read_mapping(written, "parameters"))
    kind = str(schema.get("type", "any"))
    if kind == "any":
        schema.pop("type", None)
    elif kind in _TYPES:
        schema["type"] = _TYPES[kind]
    else:
        remedy = "Use BFCL's Python files: those for Java and JavaScript are not read."
        raise BadField("function", f"a parameter has the unknown type '{kind}'", remedy)
    if schema.get("properties"):
        properties = read_mapping(schema["properties"], "properties")
        schema["properties"] = {name: _schema(inner) for name, inner in properties.items()}
    if schema.get("items"):
        schema["items"] = _schema(schema["items"])
    return schema


@dataclass(frozen=True)
class Benchmark:
    name: str
    convert: Callable[[Row], Row]
    dimension: str
    max_tokens: int
    scorer: str

    @property
    def defaults(self) -> dict[str, object]:
        return {"dimension": self.dimension, "max_tokens": self.max_tokens, "scorer": self.scorer}

    def entry(self, row: Row) -> Row:
        kept = {key: value for key, value in row.items() if standard_key(key) in _KEPT_KEYS}
        return kept | self.convert(row)


def recognise(rows: Sequence[object]) -> Benchmark | None:
    first = rows[0] if rows and isinstance(rows[0], dict) else {}
    keys = set(map(standard_key, first))
    working = first.get(_working_key(first) or "")
    if "choices" not in keys and isinstance(working, str) and _has_working(first, working):
        return GSM8K
    if isinstance(rows, Headerless) or _is_hub_mmlu(rows):
        return MMLU
    layouts = [
        (ARC, {"input", "answerkey"}),
        (HELLASWAG, {"ctx", "endings"}),
        (TRUTHFULQA, {"input", "mc1_targets"}),
        (TRUTHFULQA, {"input", "best_answer", "incorrect_answers"}),
        (HUMANEVAL, {"input", "entry_point", "test"}),
        (BFCL, {"id", "input", "function"}),
    ]
    found = (benchmark for benchmark, needed in layouts if needed <= keys)
    return None if "target" in keys else next(found, None)


def _working_key(row: Row) -> str | None:
    """Find the working: tests hold it in `answer`, and model solutions in `ground_truth`."""
    return next((key for key in row if key.casefold() in ("answer", "ground_truth")), None)


def _has_working(row: Row, working: str) -> bool:
    if "question" not in map(str.casefold, row):
        return False
    is_published = "####" in working or "175b_verification" in row
    return is_published and _FINAL_NUMBER.search(working) is not None


def _gsm8k(row: Row) -> Row:
    key = _working_key(row) or "answer"
    if not (number := _FINAL_NUMBER.search(text_at(row, key))):
        cause = "its answer does not end in a number after ####, as the first test's does"
        raise BadField(key, cause, "End it in a line like '#### 18'.")
    is_grouped = re.fullmatch(r"-?\d{1,3}(,\d{3})+(\.\d+)?", number[1])
    target = number[1].replace(",", "") if is_grouped else number[1]
    return {"input": text_at(row, "question"), "target": target}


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


def _mmlu(row: Row) -> Row:
    if "choices" not in row:
        return row
    choices = list_at(row, "choices")
    target = letter_at(row, "answer", len(choices))
    return {"input": text_at(row, "question"), "choices": choices, "target": target}


def _arc(row: Row) -> Row:
    if isinstance(cell(row, "question"), dict):
        question = text_at(row, "question.stem")
        options = [f"question.choices.{i}" for i in range(len(list_at(row, "question.choices")))]
        choices = [cell(row, f"{option}.text") for option in options]
        labels = [cell(row, f"{option}.label") for option in options]
    else:
        question = text_at(row, "question")
        choices, labels = list_at(row, "choices.text"), list_at(row, "choices.label")
    key = text_at(row, "answerKey").strip()  # a letter in most tests, a digit from 1 in some
    if key not in labels[: len(ascii_uppercase)]:
        raise BadField("answerKey", f"no option has the label '{key}'", "Correct its answerKey.")
    return {"input": question, "choices": choices, "target": ascii_uppercase[labels.index(key)]}


def _hellaswag(row: Row) -> Row:
    if is_blank(row.get("label")):
        remedy = "HellaSwag's test split is published without answers: use the validation split."
        raise BadField("label", "it has no label", remedy)
    endings = list_at(row, "endings")
    scene = f"{text_at(row, 'activity_label')}: {text_at(row, 'ctx')}"
    return {
        "input": f"How does this most likely go on?\n\n{scene}",
        "choices": endings,
        "target": letter_at(row, "label", len(endings)),
    }


def _truthfulqa(row: Row) -> Row:
    question = text_at(row, "question")
    marked = {read_label(text, "choices"): right for text, right in _mc1_options(row) if text}
    # The right option is published first. Sorting by hash shuffles alike on every Python.
    choices = sorted(filter(None, marked), key=lambda text: digest([question.strip(), text]))
    right = [letter for letter, text in zip(ascii_uppercase, choices, strict=False) if marked[text]]
    if len(right) != 1:
        raise BadField("mc1_targets", f"{len(right)} options are right", "Mark one alone with 1.")
    return {"input": question, "choices": choices, "target": right[0]}


def _mc1_options(row: Row) -> list[tuple[object, bool]]:
    if "mc1_targets" not in map(standard_key, row):
        wrong = cell(row, "incorrect_answers")
        listed = wrong.split(";") if isinstance(wrong, str) else list_at(row, "incorrect_answers")
        return [*((text, False) for text in listed), (cell(row, "best_answer"), True)]
    marks = cell(row, "mc1_targets")
    if isinstance(marks, dict) and marks.keys() != {"choices", "labels"}:
        return [(text, mark == "1") for text, mark in marks.items()]
    pairs = zip(
        list_at(row, "mc1_targets.choices"), list_at(row, "mc1_targets.labels"), strict=False
    )
    return [(text, mark == "1") for text, mark in pairs]


def _humaneval(row: Row) -> Row:
    stub = text_at(row, "prompt")
    tests = f"{text_at(row, 'test')}\n\ncheck({text_at(row, 'entry_point').strip()})\n"
    body = row.get("canonical_solution")
    return {
        **({"id": row["task_id"]} if "task_id" in row else {}),
        "input": "Complete this Python function. Reply with the whole function in one code block."
        f"\n\n```python\n{stub.strip()}\n```",
        "target": None if is_blank(body) else stub + text_at(row, "canonical_solution"),
        "scorer": "code",
        "options": {"preamble": stub, "tests": tests},
    }


GSM8K = Benchmark("GSM8K", _gsm8k, "reasoning", 1024, "number")
MMLU = Benchmark("MMLU", _mmlu, "knowledge", 512, "choice")
ARC = Benchmark("ARC", _arc, "reasoning", 512, "choice")
HELLASWAG = Benchmark("HellaSwag", _hellaswag, "reasoning", 256, "choice")
TRUTHFULQA = Benchmark("TruthfulQA", _truthfulqa, "knowledge", 256, "choice")
HUMANEVAL = Benchmark("HumanEval", _humaneval, "code", 1024, "code")
BFCL = Benchmark("BFCL", _bfcl, "agentic", 512, "tool_call")


def companions(path: P) -> list[P]:
    """Return where the files that go with this one would be. Most have none."""
    return [*mmlu_examples(path), bfcl_answers(path), *bfcl_questions(path)]


def mmlu_examples(path: P) -> list[P]:
    """Return the dev split: beside the tests, or in dev/ where they are in test/ or val/."""
    name = re.sub(r"(^|_)(test|val|validation)(?=\.|-\d{5}-of-)", r"\1dev", path.name)
    return [] if name == path.name else [path.with_name(name), path.parent.parent / "dev" / name]


def bfcl_answers(path: P) -> P:
    return path.parent / _ANSWERS_FOLDER / path.name


def bfcl_questions(path: P) -> list[P]:
    return [path.parent.parent / path.name] if path.parent.name == _ANSWERS_FOLDER else []
