"""The ways in which models write a tool call, each learnt from one example of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import JsonValue

from whybench.chat.reasoning import TAG
from whybench.chat.toolcalls.arguments import (
    MAX_CALLS,
    Tool,
    json_at,
    json_of,
    literal_at,
    read_arguments,
)
from whybench.chat.toolcalls.sending import as_sent
from whybench.records.suite import ToolCall

# An example is this call, in some markup. Its words are ones that no template has of its own.
NAME, KEY, TEXT, NEXT_KEY, NUMBER = "wb_tool", "wb_key", "wb_text", "wb_number", 90417
EXAMPLE = ToolCall(name=NAME, arguments={KEY: TEXT, NEXT_KEY: NUMBER})

_NAME = r"(?P<name>[\w.-]{1,200}+)"
MAX_HEADER_CHARS = 400  # of a call's name, and the tags before its arguments
_NAME_KEYS = ("name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args")
_BROKEN = re.compile(r'\{\s*+"name"\s*+:\s*+"([^"\\\n]{1,200})"(?:\s*+,\s*+"arguments"\s*+:)?')
# With no tag before it, only its keys tell a call from an answer in JSON.
_UNTAGGED = r'\A\s*+(?=\{(?:\s*+"type": ?"function",)?\s*+"name": ?"[^"]*+",\s*+"%s")'
_NAMED = re.compile(rf"{_NAME}(?:[^\w\s{{(][^{{(\n]{{0,120}}+)?\s*+(?:```\w*+\s*+)?")
_NEXT_IN_LIST = re.compile(r"\s*+,\s*+(?=[\w.-]++\()")
_CDATA = re.compile(r"<!\[CDATA\[(.*)\]\]>", re.DOTALL)
_SPACE = re.compile(r"\s*+")


class Found(NamedTuple):
    calls: list[ToolCall]
    end: int


@dataclass(frozen=True)
class CallSyntax:
    """One way to write a call."""

    start: re.Pattern[str]  # what stands just before a call's name, or before its JSON
    frame: str  # a pattern for any piece of the markup around a call

    def read(self, text: str, at: int, tools: Sequence[Tool]) -> Found | None:
        """Read the calls that follow a match of `start`."""
        raise NotImplementedError

    def _read_broken(self, name: str, text: str, at: int) -> Found:
        """Keep arguments that cannot be read as their raw text."""
        following = re.compile(f"(?={TAG.pattern})(?:{self.frame}|</s>)").search(text, at)
        end = following.start() if following else len(text)
        return Found([ToolCall(name=name, arguments=text[at:end].strip())], end)


@dataclass(frozen=True)
class JsonCalls(CallSyntax):
    """`{"name": "add", "arguments": {"a": 2}}`: one, several in a row, or a list of them."""

    keyed_by_name: bool = False  # as in `{"add": {"a": 2}}`

    def read(self, text: str, at: int, tools: Sequence[Tool]) -> Found | None:
        calls: list[ToolCall] = []
        end = at
        while len(calls) < MAX_CALLS and (found := json_at(text, _skip_space(text, end))):
            entries = found[0] if isinstance(found[0], list) else [found[0]]
            more = [call for entry in entries[:MAX_CALLS] if (call := self._as_call(entry))]
            if not more or len(more) < len(entries):
                break
            calls, end = calls + more, found[1]
        if calls:
            return Found(calls, end)
        broken = _BROKEN.match(text, at)
        return self._read_broken(broken[1], text, broken.end()) if broken else None

    def _as_call(self, entry: Any) -> ToolCall | None:
        if not isinstance(entry, dict):
            return None
        name = next((entry[key] for key in _NAME_KEYS if key in entry), None)
        arguments = next((entry[key] for key in _ARGUMENT_KEYS if key in entry), None)
        if self.keyed_by_name and len(entry) == 1:
            ((name, arguments),) = entry.items()
        is_call = isinstance(name, str)
        return ToolCall(name=str(name), arguments=read_arguments(arguments)) if is_call else None


@dataclass(frozen=True)
class NamedCalls(CallSyntax):
    """`add[ARGS]{"a": 2}`, `add{a:2}` or `add(a=2)`: a name, and then all the arguments."""

    is_json: bool = True

    def read(self, text: str, at: int, tools: Sequence[Tool]) -> Found | None:
        following = self.start.search(text, at, at + MAX_HEADER_CHARS)
        limit = following.start() if following else len(text)
        if not (named := _NAMED.match(text, at, limit)):
            return None
        if not text.startswith(("{", "("), named.end()):
            has_none = named.end() == limit and named[0].rstrip().endswith("[ARGS]")
            return Found([ToolCall(name=named["name"], arguments={})], limit) if has_none else None
        calls: list[ToolCall] = []
        while named and len(calls) < MAX_CALLS:
            found = (json_at if self.is_json else literal_at)(text, named.end())
            if not found:
                broken = self._read_broken(named["name"], text, named.end())
                return Found(calls + broken.calls, broken.end)
            calls.append(ToolCall(name=named["name"], arguments=read_arguments(found[0])))
            end = found[1]
            comma = _NEXT_IN_LIST.match(text, end)
            named = comma and _NAMED.match(text, comma.end())
        return Found(calls, end)


@dataclass(frozen=True)
class TaggedCalls(CallSyntax):
    """`<function=add><parameter=a>2</parameter>`: a name, and then each argument in tags."""

    header: re.Pattern[str]  # the name, and what closes it
    argument: re.Pattern[str]  # up to its value
    value_end: re.Pattern[str]
    is_padded: bool  # whether a value stands on lines of its own

    def read(self, text: str, at: int, tools: Sequence[Tool]) -> Found | None:
        if not (header := self.header.match(text, at)):
            return None
        name, end = header["name"], header.end()
        schemas, arguments = _parameter_schemas(name, tools), {}
        while (argument := self.argument.match(text, end)) and (
            closing := self.value_end.search(text, argument.end())
        ):
            written, end = text[argument.end() : closing.start()], closing.end()
            if self.is_padded:
                written = written.removeprefix("\n").removesuffix("\n")
            arguments[argument["key"]] = _read_value(written, schemas.get(argument["key"]))
        if not re.compile(self.frame).match(text, _skip_space(text, end)):  # cut off, or broken
            return Found([ToolCall(name=name, arguments=text[header.end() :].strip())], len(text))
        return Found([ToolCall(name=name, arguments=arguments)], end)


def learn_syntax(example: str) -> CallSyntax | None:
    """Work out a syntax from the call EXAMPLE as a model would write it."""
    key_at, number_at = example.find(KEY), example.find(str(NUMBER))
    name_at = example.rfind(NAME, 0, max(0, key_at))
    if not 0 <= name_at < key_at < example.find(TEXT) < example.find(NEXT_KEY) < number_at:
        return None
    lead, gap = example[:name_at], example[name_at + len(NAME) : key_at]
    trail = example[number_at + len(str(NUMBER)) :]
    opener = _from_last_tag(lead)
    frame = _frame_pattern(lead, trail)
    if json_start := re.search(r"(\[\s*)?\{", opener):
        tag = opener[: json_start.start()].strip()
        arguments_key = next((key for key in _ARGUMENT_KEYS if key in gap), "arguments")
        start = _loose(tag) if tag else _UNTAGGED % arguments_key
        return JsonCalls(re.compile(start), frame, keyed_by_name=gap.startswith('":'))
    if not opener.strip():
        return None
    start = _loose(opener)
    if opening := re.search(r'[{(]\s*("?)$', gap):
        return NamedCalls(re.compile(start), frame, is_json=bool(opening[1]))
    return _learn_tagged(example, gap, re.compile(start), frame)


def _learn_tagged(example: str, gap: str, start: re.Pattern[str], frame: str) -> CallSyntax | None:
    before_key = _from_last_tag(gap)
    before_text, after_text = example.partition(KEY)[2].split(TEXT)[:2]
    between_arguments, _, rest = after_text.partition(NEXT_KEY)
    before_number, _, trail = rest.partition(str(NUMBER))
    closer = between_arguments.removesuffix(before_key).strip()
    if not (before_key.strip() and closer):
        return None
    next_piece = rf"\s*+(?:{re.escape(before_key)}|{frame}|\Z)"
    after_name = re.sub(r"\d+", "0", gap.removesuffix(before_key))  # the call's number, if any
    header = _NAME + _loose(after_name).replace("0", r"\d++") + f"(?={next_piece})"
    key = r'(?P<key>[^<>"\n]{1,200}?)'
    argument = rf"\s*+{re.escape(before_key)}{key}{_value_opener(before_text, before_number)}"
    # A model that forgets to close a value goes on to the next one, or closes the call.
    call_closers = [tag for tag in TAG.findall(trail.replace(closer, "", 1)) if tag not in closer]
    unclosed = "|".join(map(re.escape, [before_key, *call_closers[:2]]))
    value_end = f"{re.escape(closer)}(?={next_piece})|(?={unclosed})"
    is_padded = before_text.endswith("\n")
    return TaggedCalls(
        start, frame, re.compile(header), re.compile(argument), re.compile(value_end), is_padded
    )


def _value_opener(before_text: str, before_number: str) -> str:
    """Return a pattern for what stands between a key and its value, which may name a type."""
    pattern = _loose(before_text.replace("><", "> <")).removesuffix(r"\s*+")
    for word in set(re.findall(r"\w+", before_text)) - set(re.findall(r"\w+", before_number)):
        pattern = pattern.replace(word, r"\w++")
    return pattern


def _from_last_tag(text: str) -> str:
    """Return the text from its last tag on. That tag may be unfinished, as `<function=` is."""
    return text[max([0, text.rfind("<"), *(tag.start() for tag in TAG.finditer(text))]) :]


def _loose(literal: str) -> str:
    """Return a pattern for this text, whatever white space stands in it or after it."""
    return "".join(rf"{re.escape(word)}\s*+" for word in literal.split()) or r"\s*+"


def _frame_pattern(lead: str, trail: str) -> str:
    """Return a pattern for any one piece of the markup before a call or after it."""
    pieces = {re.escape(sign) for sign in re.findall(r"```|\]", TAG.split(trail)[0])}
    pieces |= {
        re.escape(word).replace(NAME, r"[\w.-]++") for word in re.findall(rf"\w+={NAME}", lead)
    }
    for text in (lead, trail):
        for tag, label in zip(TAG.findall(text), TAG.split(text)[1:], strict=True):
            is_labelled = re.match(r"\w", label) and not text.endswith(tag + label)
            pieces.add(re.escape(tag) + r"[^<\n]{0,100}+" * bool(is_labelled))
    return "|".join(sorted(pieces, reverse=True)) or "(?!)"


def _skip_space(text: str, at: int) -> int:
    return space.end() if (space := _SPACE.match(text, at)) else at


def _parameter_schemas(name: str, tools: Sequence[Tool]) -> dict[str, Any]:
    for declared in as_sent((), tools, "native")[1]:
        if declared["function"]["name"] == name:
            return dict(declared["function"]["parameters"].get("properties") or {})
    return {}


def _read_value(written: str, schema: object) -> JsonValue:
    """Read a value from between tags. There 7 and "7" look alike, so the schema decides."""
    text = cdata[1] if (cdata := _CDATA.fullmatch(written)) else written
    if isinstance(schema, dict) and schema.get("type") in ("string", ["string", "null"]):
        return text
    value: JsonValue = text
    if as_json := json_of(text):
        value = as_json[0]
    elif (literal := literal_at(text, 0)) and not text[literal[1] :].strip():
        value = literal[0]
    return value
