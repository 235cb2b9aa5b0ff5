"""Reads a conversation, as people and as Inspect and OpenAI's tools write one."""

from itertools import takewhile
from typing import Any

from whybench.errors import suggest
from whybench.records.suite import Message
from whybench.suites.value_types import BadField, is_blank, read_cell, read_prose

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_EXAMPLE_ROLES = {"example_user": "user", "example_assistant": "assistant"}  # OpenAI's evals
_HOW = 'Write each message like {"role": "user", "content": "Hello"}.'


def read_conversation(written: object, key: str, *, is_from_evals: bool) -> list[Message]:
    if not isinstance(items := read_cell(written, key), list) or not items:
        raise BadField(key, f"'{key}' is not a list of messages", _HOW)
    messages = [_message(item, number, key) for number, item in enumerate(items, start=1)]
    # OpenAI's evals may ask in a system message, and most chat templates need a user's.
    if is_from_evals and messages[-1].role == "system":
        messages[-1] = messages[-1].but(role="user")
    return messages


def with_conversation(fields: dict[str, Any], messages: list[Message], key: str) -> dict[str, Any]:
    """Part the messages into the system prompt, the earlier turns, the input and any target."""
    opening = [m.content for m in takewhile(lambda message: message.role == "system", messages)]
    said, found = messages[len(opening) :], dict[str, Any]()
    if opening:
        found["system"] = "\n\n".join(opening)
    if said and said[-1].role == "assistant":
        found["target"] = said.pop().content.rstrip()
    if twice := next((name for name in found if name in fields), None):
        what = "a system message" if twice == "system" else "a last message from the assistant"
        raise BadField(key, f"both '{twice}' and {what} give the {twice}", "Remove one.")
    if not said or said[-1].role != "user" or is_blank(said[-1].content):
        remedy = "End it with a message from the user, for the model to answer."
        raise BadField(key, f"the conversation in '{key}' asks nothing", remedy)
    return fields | found | {"input": said[-1].content, "earlier": tuple(said[:-1])}


def _message(item: object, number: int, key: str) -> Message:
    where = f"message {number} of '{key}'"
    if not isinstance(item, dict) or not isinstance(item.get("role"), str):
        raise BadField(key, f"{where} has no role", _HOW)
    role = item["role"].strip().lower()
    if role in ("tool", "function") or item.get("tool_calls") or item.get("function_call"):
        remedy = "Write it as text, or use a 'task'."
        raise BadField(key, f"{where} is a tool's call or result, which is not read", remedy)
    if role not in _ROLES:
        raise BadField(key, f"{where} has the unknown role '{role}'", suggest(role, _ROLES))
    if (content := item.get("content")) is None:
        raise BadField(key, f"{where} has no content", _HOW)
    if isinstance(content, list):
        content = "\n".join(_text_of(part, where, key) for part in content)
    role = _EXAMPLE_ROLES.get(str(item.get("name")), _ROLES[role])
    return Message(role=role, content=read_prose(content, "content"))


def _text_of(part: object, where: str, key: str) -> str:
    if not isinstance(part, dict):
        return read_prose(part, "content")
    if "text" not in part:
        cause = f"{where} has a part that is not text, but {part.get('type', 'of no type')}"
        raise BadField(key, cause, "Remove it: only text is sent.")
    return read_prose(part["text"], "text")
