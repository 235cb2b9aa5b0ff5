"""BFCL's layout, in which the answers are in a file of their own."""

from pathlib import Path, PurePath
from typing import TypeVar

from whybench.errors import BadInput
from whybench.files.json_files import read_json_values
from whybench.suites.mapping import Row, cell, list_at, text_at
from whybench.suites.value_types import BadField, read_mapping

P = TypeVar("P", bound=PurePath)
_JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_TYPES = {"dict": "object", "float": "number", "tuple": "array", **{t: t for t in _JSON_TYPES}}
_ANSWERS_FOLDER = "possible_answer"


def questions_for(rows: list[object], path: Path) -> Path | None:
    """Return the file of questions, if these rows are answers alone."""
    is_answers = isinstance(rows[0], dict) and rows[0].keys() == {"id", "ground_truth"}
    return (
        next(filter(Path.is_file, questions_paths(path.absolute())), None) if is_answers else None
    )


def add_answers(rows: list[object], path: Path) -> None:
    questions = [row for row in rows if isinstance(row, dict) and "ground_truth" not in row]
    if all("irrelevance" in str(row.get("id")) for row in questions):
        answers: dict[str, object] = {str(row.get("id")): [] for row in questions}  # call nothing
    elif answers_path(path).is_file():
        found = [row for row in read_json_values(answers_path(path)) if isinstance(row, dict)]
        answers = {str(row.get("id")): row.get("ground_truth") for row in found}
    else:
        raise BadInput(
            f"{path} holds BFCL's questions, but their answers are not in {answers_path(path)}.",
            "Put the possible_answer folder beside it, as it is published.",
        )
    for row in questions:
        row["ground_truth"] = answers.get(str(row.get("id")))


def convert(row: Row) -> Row:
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


def answers_path(path: P) -> P:
    return path.parent / _ANSWERS_FOLDER / path.name


def questions_paths(path: P) -> list[P]:
    return [path.parent.parent / path.name] if path.parent.name == _ANSWERS_FOLDER else []
