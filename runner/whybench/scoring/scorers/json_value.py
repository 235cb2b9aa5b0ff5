"""The `json` scorer: the reply's JSON meets a schema, equals the target, or both."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NoReturn

from pydantic import BaseModel, Field, JsonValue

from whybench.errors import BadTest
from whybench.records.round import Grade
from whybench.records.suite import Test
from whybench.scoring.scorer import (
    NoAnswer,
    ScoredReply,
    fenced_blocks,
    make_grade,
    read_options,
)
from whybench.scoring.time_limit import run_limited
from whybench.units import whole_characters

VALIDATION_LIMIT_S = 5.0
MAX_DEPTH = 64
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[][{}]')
_OPENING = re.compile(r"[\[{]")


class JsonOptions(BaseModel):
    json_schema: dict[str, JsonValue] | None = Field(default=None, alias="schema")


def json_value(test: Test, reply: ScoredReply) -> Grade:
    """Say if the one JSON value in the reply meets the schema and equals the target where given."""
    schema = read_options(test, JsonOptions).json_schema
    if schema is None and not test.target:
        raise BadTest(
            "the scorer 'json' has nothing to check.", "Give options.schema, a target, or both."
        )
    if schema is not None:
        _check_schema(json.dumps(schema))
    target = read_target(test.target) if test.target else None
    value = _answer(reply)
    shown = whole_characters(json.dumps(value, ensure_ascii=False))
    if schema is not None and (breach := _breach(schema, value)):
        return make_grade(False, shown, f"breaks the schema at {breach}")
    if not test.target:
        return make_grade(True, shown, "meets the schema")
    right = same_json(value, target)
    why = "equals the target" if right else _first_difference(value, target, "$")
    return make_grade(right, shown, whole_characters(why))


def _first_difference(value: JsonValue, target: JsonValue, path: str) -> str:
    inner: list[tuple[JsonValue, JsonValue, str]] = []
    if isinstance(value, dict) and isinstance(target, dict):
        if odd := sorted(value.keys() ^ target.keys()):
            return f"{path}.{odd[0][:80]} is {'missing' if odd[0] in target else 'not expected'}"
        inner = [(value[key], target[key], f"{path}.{key}") for key in target]
    elif isinstance(value, list) and isinstance(target, list) and len(value) == len(target):
        inner = [(item, target[at], f"{path}[{at}]") for at, item in enumerate(value)]
    if unlike := next((part for part in inner if not same_json(*part[:2])), None):
        return _first_difference(*unlike)
    given, wanted = (json.dumps(side, ensure_ascii=False)[:80] for side in (value, target))
    return f"{path} is {given}, not {wanted}"


def read_target(target: str) -> JsonValue:
    try:
        return _parse(target)
    except ValueError as error:
        raise BadTest(
            f"the target {target[:80]!r} is not JSON: {error}.",
            "Put double quotes around keys and text, and no comma after the last item.",
        ) from None


def same_json(left: JsonValue, right: JsonValue) -> bool:
    """Compare as == does, except that true is not 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    return left == right and isinstance(left, bool) == isinstance(right, bool)


@lru_cache(maxsize=64)  # the tests of a suite tend to share one
def _check_schema(text: str) -> None:
    from jsonschema import Draft202012Validator, SchemaError, validators

    schema = json.loads(text)
    kind = Draft202012Validator
    try:
        if isinstance(schema.get("$schema"), str):
            kind = validators.validator_for(schema, default=kind)  # type: ignore[assignment]
        kind.check_schema(schema)
    except SchemaError as error:
        raise BadTest(
            f"options.schema is not a valid schema: at {error.json_path}, {error.message[:200]}.",
            "Correct it there.",
        ) from None
    if remote := re.search(r'"\$(?:ref|dynamicRef)": "([^#"][^"]*)"', text):
        raise BadTest(
            f"options.schema refers to {remote[1][:80]!r}, and whybench never fetches a schema.",
            "Copy that schema into '$defs', and refer to it as '#/$defs/NAME'.",
        )


def _breach(schema: JsonValue, value: JsonValue) -> Any:
    slow = f"the schema took over {VALIDATION_LIMIT_S:g} s; simplify it"
    return run_limited("schema_breach", schema, value, limit_s=VALIDATION_LIMIT_S, too_slow=slow)


def _answer(reply: ScoredReply) -> JsonValue:
    if not reply.finished:
        raise NoAnswer("only a finished reply is read as JSON")
    text = reply.text.strip()
    values = _readable([text])
    if not values:
        blocks = [block.text for block in fenced_blocks(text) if block.language in ("", "json")]
        values = _readable(blocks if blocks or reply.strict else list(_find_bracketed(text)))
    # Prose has brackets of its own, such as the [1] of a footnote.
    values = [value for value in values if isinstance(value, dict)] or values
    if not values:
        raise NoAnswer("it holds no valid JSON" + " alone or in a fence" * reply.strict)
    if not all(same_json(values[0], value) for value in values):
        raise NoAnswer(f"it holds {len(values)} JSON values that differ")
    return values[0]


def _readable(texts: list[str]) -> list[JsonValue]:
    values = []
    for text in texts:
        with suppress(ValueError):
            values.append(_parse(text))
    return values


def _find_bracketed(text: str) -> Iterator[str]:
    """Find the outermost brackets only: a sound part of a broken value is no answer."""
    position = 0
    while opening := _OPENING.search(text, position):
        ends = (end for depth, end in _depths(text, opening.start()) if not depth)
        position = next(ends, len(text))
        yield text[opening.start() : position]


def _depths(text: str, start: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the depth of nesting, and the position, after each bracket or string."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        yield depth, token.end()


def _parse(text: str) -> JsonValue:
    if any(depth > MAX_DEPTH for depth, _ in _depths(text)):
        raise ValueError(f"it is nested over {MAX_DEPTH} levels deep")
    value: JsonValue = json.loads(text, object_pairs_hook=_object, parse_constant=_refuse)
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return members


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
