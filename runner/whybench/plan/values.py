"""Turning the text of a flag or a config into the value of a factor."""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from whybench.errors import BadInput, suggest
from whybench.files.text import read_text
from whybench.files.values import Quoted, line_of, place
from whybench.records.settings import Protocol, Record, Settings, TextFile
from whybench.units import UNSET

SPEC_KEYS = ("model", "quant", "engine", "url", "launch")  # the names in an ArmSpec
PASS_THROUGH = ("template_args", "extra_body")
PROTOCOL_KEYS = tuple(f"protocol.{name}" for name in Protocol.model_fields)

# Other tools' names, which are too unlike ours for a spelling suggestion to find.
KNOWN_ELSEWHERE = {
    "seed": "sampler_seed",
    "temp": "temperature",
    "effort": "reasoning_effort",
    "num_ctx": "context",
    "n_ctx": "context",
    "ctx": "context",
    "ngl": "gpu_layers",
    "num_predict": "max_tokens",
    "chat_template_kwargs": "template_args",
}

ArmValues = dict[str, Any]  # by key: one of SPEC_KEYS, a setting, or a dotted key


@dataclass(frozen=True)
class Origin:
    """Where a value was written: for errors, and as the base of relative paths."""

    place: str
    file: Path | None = None

    def at(self, mapping: object, key: str) -> "Origin":
        """Narrow a file's origin to the line of this key."""
        return Origin(place(self.file, line_of(mapping, key)), self.file) if self.file else self

    def refuse(self, cause: str, remedy: str) -> BadInput:
        return BadInput(f"{self.place}: {cause}", remedy)

    def path(self, text: str) -> Path:
        folder = self.file.parent if self.file else Path()
        return folder / os.path.expanduser(text)  # noqa: PTH111 (pathlib raises on ~nobody)

    def anchored(self, name: str, exists: Callable[[Path], bool] = os.path.exists) -> str:
        """Make a path that exists absolute, so that it holds from any folder."""
        path = self.path(name)
        return str(path.absolute()) if exists(path) else str(name)


def read_choice(key: str, raw: object, origin: Origin) -> ArmValues:
    key = key.strip().removeprefix("settings.")
    name, _, inner = key.partition(".")
    if name in PASS_THROUGH:
        if inner:
            return {key: None if _is_unset(raw) else _infer_types(raw)}
        if isinstance(fields := _infer_types(raw), dict):
            return {f"{name}.{field}": value for field, value in fields.items()}
        raise origin.refuse(f"{name} must be a mapping.", f"Write {name}.NAME=VALUE, or JSON.")
    if name == "protocol" and isinstance(raw, Mapping):
        choices = (read_choice(f"{name}.{field}", raw[field], origin) for field in raw)
        return {key: value for choice in choices for key, value in choice.items()}
    if key not in (*SPEC_KEYS, *Settings.model_fields, *PROTOCOL_KEYS):
        meant = f"protocol.{key}" if key in Protocol.model_fields else KNOWN_ELSEWHERE.get(key, key)
        known = PROTOCOL_KEYS if meant.startswith("protocol") else Settings.model_fields
        raise origin.refuse(f"there is no setting '{key}'.", suggest(meant, known))
    if raw is None or raw == "":
        raise origin.refuse(f"{key} has no value.", f"Give one, or '{UNSET}' to leave it unset.")
    if _is_unset(raw) and key != "model":
        return {key: None}
    if key in SPEC_KEYS:
        return {key: _read_name(key, raw, origin)}
    kind: type[Record] = Protocol if inner else Settings
    field = inner or key
    try:
        valid = kind.model_validate({field: _parse_setting(field, raw, origin)})
        return {key: getattr(valid, field)}
    except ValidationError as error:
        wanted = "; or ".join(dict.fromkeys(problem["msg"] for problem in error.errors()))
        raise origin.refuse(f"{key} cannot be {raw!r}.", f"{wanted}.") from None


def split_assignment(text: str, origin: Origin) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise origin.refuse("this is not KEY=VALUE.", "Write it like temperature=0.7.")
    return key, value


def split_list(raw: object) -> list[object]:
    """Return a list, `A,B`, or for values that hold commas, a JSON list."""
    if isinstance(raw, str):
        parsed = _from_json(raw)
        if not isinstance(parsed, list):
            in_brackets = re.fullmatch(r"\[([^][]*,[^][]*)\]", raw)  # a shell took its quotes away
            return [part.strip() for part in (in_brackets[1] if in_brackets else raw).split(",")]
        return [Quoted(item) if isinstance(item, str) else json.dumps(item) for item in parsed]
    return list(raw) if isinstance(raw, list) else [raw]


def _is_unset(raw: object) -> bool:
    return raw == UNSET and not isinstance(raw, Quoted)


def _read_name(key: str, raw: object, origin: Origin) -> str:
    if not isinstance(raw, str):
        raise origin.refuse(f"{key} takes one value.", "To compare several, list them under vary.")
    return origin.anchored(raw) if key == "model" else str(raw)


def _parse_setting(key: str, raw: object, origin: Origin) -> object:
    if not isinstance(raw, str):
        return raw
    match key:
        case "chat_template":
            path = origin.path(raw)
            return TextFile(name=path.name, text=read_text(path))
        case "speculative":
            return {"off": "none", "false": "none"}.get(raw) or origin.anchored(raw)
        case "stop":
            listed = _from_json(raw)
            if listed == raw and not isinstance(raw, Quoted) and re.fullmatch(r"\[.+,.+\]", raw):
                raise origin.refuse(
                    "stop looks like a list, but its texts are not in quotes.",
                    """Write it like 'stop=["END", "Q:"]', with the single quotes.""",
                )
            return listed if isinstance(listed, list) else [raw.replace("\\n", "\n")]
        case "prompt_template":
            return raw.replace("\\n", "\n")
        case "engine_args" if raw.lstrip().startswith("["):
            return _bracketed_arguments(raw.strip(), origin)
        case "engine_args":
            try:
                return shlex.split(raw)
            except ValueError as error:
                raise origin.refuse(f"engine_args: {error}.", "Close the quote.") from None
    return str(raw)


def _bracketed_arguments(text: str, origin: Origin) -> list[str]:
    """Read ["--flag", 1], or [--flag,1] as a shell leaves it after taking the quotes away."""
    items = _from_json(text)
    if isinstance(items, list):
        return [item if isinstance(item, str) else json.dumps(item) for item in items]
    lexer = shlex.shlex(text[1:-1], posix=True)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = ", \t\n", True, ""
    with suppress(ValueError):
        if text.endswith("]"):
            return list(lexer)
    raise origin.refuse(
        "engine_args has a bracket or a quote that is not closed.",
        "Write it like engine_args='--rope-freq-base 1000'.",
    )


def _infer_types(raw: object) -> object:
    """Give pass-through values, which have no schema, the type that they look like."""
    if isinstance(raw, Mapping):
        return {str(key): _infer_types(value) for key, value in raw.items()}
    if isinstance(raw, list):
        return [_infer_types(item) for item in raw]
    if isinstance(raw, Quoted):
        return str(raw)
    if isinstance(raw, str):
        return _from_json(raw.lower() if raw.lower() in ("true", "false") else raw)
    return raw


def _from_json(text: str) -> object:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
