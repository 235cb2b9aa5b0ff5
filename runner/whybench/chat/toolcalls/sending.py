"""Sends tools and past calls: as an OpenAI request has them, or by a protocol in plain text."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, Literal

from whybench.chat.toolcalls.arguments import MAX_CALLS, Tool, json_at, read_arguments
from whybench.records.suite import Message, ToolCall

Sent = dict[str, Any]
_MAX_NAME = 64
_INSTRUCTIONS = """\
You can use these tools. Each has a name, a purpose, and a JSON Schema for its arguments.

{tools}

To use a tool, write a line with CALL, its name, and its arguments as a JSON object:

CALL tool_name {{"argument": "value"}}

Then stop. The next message gives you the RESULT; never write one yourself."""
# Markdown round the line, colons and brackets are forgiven. Prose that starts with CALL is not.
_CALL = re.compile(
    r"^[ \t>*`-]*+CALL[*:]*+[ \t]++[*`]*+(?P<name>[^\s{(*`:]++)[*`:]*+[ \t]*+\(?"
    r"(?:\s*+(?=\{)|\)?[ \t\r*`]*+$)",
    re.MULTILINE,
)
_CALL_END = re.compile(r"[ \t)*`]*+")
_RESULT = re.compile(r"^RESULT\b", re.MULTILINE)
_EMPTY_FENCE = re.compile(r"^```\w*+\s*+```$", re.MULTILINE)


def as_sent(
    messages: Sequence[Message], tools: Sequence[Tool], style: Literal["native", "prompted"]
) -> tuple[list[Sent], list[Sent]]:
    """Return the request's messages and tools. Reasoning is never sent back."""
    if tools and style == "native":
        names = _legal_names(tools)
        return list(_native(messages, names)), [_declare_tool(tool, names) for tool in tools]
    if tools or any(message.calls or message.role == "tool" for message in messages):
        return _write_prompted(messages, tools), []
    return [{"role": message.role, "content": message.content} for message in messages], []


def with_own_names(calls: Sequence[ToolCall], tools: Sequence[Tool]) -> tuple[ToolCall, ...]:
    """Return the calls under the names that the test gave its tools."""
    own = {legal: name for name, legal in _legal_names(tools).items()}
    return tuple(call.but(name=own.get(call.name, call.name)) for call in calls)


def _legal(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_MAX_NAME] or "_"


def _legal_names(tools: Sequence[Tool]) -> dict[str, str]:
    """Return a distinct name for each tool. One that is legal already keeps it."""
    given = [str(tool["name"]) for tool in tools]
    names = {name: name for name in given if _legal(name) == name}
    for name in given:
        suffix = count(2)
        legal = _legal(name)
        while name not in names and legal in names.values():
            legal = f"{_legal(name)[: _MAX_NAME - 6]}_{next(suffix)}"
        names.setdefault(name, legal)
    return names


def _declare_tool(tool: Tool, names: dict[str, str]) -> Sent:
    function = {
        "name": names[str(tool["name"])],
        "description": tool.get("description", ""),
        "parameters": tool.get("parameters") or {"type": "object", "properties": {}},
    }
    return {"type": "function", "function": function}


def _native(messages: Sequence[Message], names: dict[str, str]) -> Iterator[Sent]:
    ids = (f"call{number:05}" for number in count(1))  # Mistral's wants nine letters and digits
    unanswered: list[Sent] = []
    for message in messages:
        sent: Sent = {"role": message.role, "content": message.content}
        if message.calls:
            unanswered = [_native_call(call, next(ids), names) for call in message.calls]
            sent["tool_calls"] = list(unanswered)
        elif message.role == "tool" and unanswered:
            call = unanswered.pop(0)
            sent |= {"tool_call_id": call["id"], "name": call["function"]["name"]}
        yield sent


def _native_call(call: ToolCall, call_id: str, names: dict[str, str]) -> Sent:
    # Servers parse past arguments for the template, and refuse a request where that fails.
    given = call.arguments if isinstance(call.arguments, dict) else {"unreadable": call.arguments}
    function = {
        "name": names.get(call.name) or _legal(call.name),
        "arguments": json.dumps(given, ensure_ascii=False),
    }
    return {"id": call_id, "type": "function", "function": function}


def _write_prompted(messages: Sequence[Message], tools: Sequence[Tool]) -> list[Sent]:
    turns = [("system", message.content) for message in messages if message.role == "system"]
    if tools:
        turns.append(("system", describe_tools(tools)))
    unanswered: list[ToolCall] = []
    for message in messages:
        if message.role == "tool":
            name = unanswered.pop(0).name if unanswered else ""
            turns.append(("user", f"RESULT {name}\n{message.content}"))
        elif message.role != "system":
            unanswered = list(message.calls)
            lines = [message.content, *map(write_call, message.calls)]
            turns.append((message.role, "\n".join(filter(None, lines))))
    sent: list[Sent] = []
    for role, content in turns:  # many templates insist that roles alternate
        if sent and sent[-1]["role"] == role:
            sent[-1]["content"] += f"\n\n{content}"
        else:
            sent.append({"role": role, "content": content})
    return sent


def describe_tools(tools: Sequence[Tool]) -> str:
    entries = (
        f"{tool['name']}: {tool.get('description', '')}\n"
        + json.dumps(tool.get("parameters", {}), ensure_ascii=False)
        for tool in tools
    )
    return _INSTRUCTIONS.format(tools="\n\n".join(entries))


def write_call(call: ToolCall) -> str:
    given = call.arguments
    arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return f"CALL {call.name} {arguments}"


def parse_prompted(answer: str) -> tuple[str, tuple[ToolCall, ...]]:
    """Return the answer without its calls, and those calls that precede any invented result."""
    rest: list[str] = []
    calls: list[ToolCall] = []
    position = 0
    while len(calls) < MAX_CALLS and (line := _CALL.search(answer, position)):
        if calls and _RESULT.search(answer, position, line.start()):
            break
        rest.append(answer[position : line.start()])
        if found := json_at(answer, line.end()):
            raw, end = found
        else:
            raw = answer[line.end() :].partition("\n")[0]
            end = line.end() + len(raw)
        calls.append(ToolCall(name=line["name"], arguments=read_arguments(raw)))
        closing = _CALL_END.match(answer, end)
        position = closing.end() if closing else end
    if not calls:
        return answer, ()
    return _EMPTY_FENCE.sub("", "".join(rest) + answer[position:]).strip(), tuple(calls)
