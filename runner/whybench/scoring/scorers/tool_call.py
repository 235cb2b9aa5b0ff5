"""The `tool_call` scorer. Acceptable arguments follow the Berkeley leaderboard's (BFCL) checker."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel, JsonValue

from whybench.errors import BadTest
from whybench.records.round import Grade
from whybench.records.suite import Test, ToolCall
from whybench.scoring.scorer import NoAnswer, ScoredReply, make_grade, read_options
from whybench.scoring.scorers.json_value import read_target, same_json

_OPTIONAL = ""
_IGNORED_IN_TEXT = re.compile(r"[ ,./\-_*^]")
_CALL_MARKUP = r"<tool_call>|\[TOOL_CALLS\]|<function=|<\|python_tag\|>|to=functions\."


class _Acceptable(BaseModel):
    name: str
    arguments: dict[str, list[JsonValue]] = {}


class CallOptions(BaseModel):
    calls: list[_Acceptable] | None = None


class _Wanted(NamedTuple):
    name: str
    arguments: dict[str, list[JsonValue]]
    literal: bool  # from a target, which means just what it says

    def fault(self, call: ToolCall) -> str | None:
        if call.name not in (self.name, self.name.replace(".", "_")):
            return f"called {call.name[:80]}, not {self.name}"
        if not isinstance(call.arguments, dict):
            return f"the arguments of {self.name} are not a JSON object"
        return _fault(call.arguments, self.arguments, self.literal)


def tool_call(test: Test, reply: ScoredReply) -> Grade:
    """Say whether the reply makes the wanted calls and no others, in any order."""
    wanted, calls = _read_wanted(test), reply.calls
    if not calls:
        if _has_call_in_text(test, reply.text, wanted):
            raise NoAnswer("the reply writes a tool call as plain text, but makes none")
        if wanted or not reply.finished or not reply.text.strip():
            raise NoAnswer("no tool is called")
        return make_grade(True, None, "calls no tool, which is right")
    if not reply.finished:
        raise NoAnswer("its calls may not be complete")
    shown = "; ".join(f"{call.name}({json.dumps(call.arguments)})" for call in calls)
    if len(calls) != len(wanted):
        return make_grade(False, shown, f"calls made: {len(calls)}; expected: {len(wanted)}")
    fault = _find_unmatched(wanted, calls)
    return make_grade(fault is None, shown, fault or "every call is as expected")


def _read_wanted(test: Test) -> list[_Wanted]:
    if (acceptable := read_options(test, CallOptions).calls) is not None:
        wanted = [_Wanted(call.name, call.arguments, literal=False) for call in acceptable]
    else:
        target = read_target(test.target) if test.target else None
        wanted = list(map(_literally, target if isinstance(target, list) else [target]))
    offered = [str(tool.get("name")).replace(".", "_") for tool in test.tools]
    for call in wanted:
        if offered and call.name.replace(".", "_") not in offered:
            raise BadTest(
                f"a call of {call.name!r} is expected, but no such tool is offered.",
                "Add it to 'tools', or correct the name.",
            )
    return wanted


def _literally(call: JsonValue) -> _Wanted:
    match call:
        case {"name": str(name), "arguments": dict(arguments)}:
            return _Wanted(name, {key: [value] for key, value in arguments.items()}, literal=True)
    raise BadTest(
        "the scorer 'tool_call' needs to know which call is right.",
        'Give options.calls, or a target like {"name": "add", "arguments": {"a": 1}}.',
    )


def _has_call_in_text(test: Test, text: str, wanted: list[_Wanted]) -> bool:
    names = {*(str(tool.get("name")) for tool in test.tools), *(call.name for call in wanted)}
    spelt = [re.escape(name).replace(r"\.", "[._]") for name in names]
    signs = [rf"""["']name["']: ?["']{name}["']|\b{name}\(\w+ ?=""" for name in spelt]
    return bool(re.search("|".join([_CALL_MARKUP, *signs]), text))


def _find_unmatched(wanted: list[_Wanted], calls: Sequence[ToolCall]) -> str | None:
    """Say why the calls cannot be paired off with the wanted ones, by augmenting paths."""
    partner: dict[int, _Wanted] = {}

    def pair(one: _Wanted, tried: set[int]) -> bool:
        for index, call in enumerate(calls):
            if index not in tried and one.fault(call) is None:
                tried.add(index)
                if index not in partner or pair(partner[index], tried):
                    partner[index] = one
                    return True
        return False

    for one in wanted:
        if not pair(one, set()):
            spare = [call for index, call in enumerate(calls) if index not in partner]
            return one.fault(min(spare, key=lambda call: call.name != one.name))
    return None


def _fault(
    given: dict[str, JsonValue], acceptable: dict[str, list[JsonValue]], literal: bool = False
) -> str | None:
    matches = same_json if literal else _is_acceptable
    for key, value in given.items():
        if key not in acceptable:
            return f"the argument {key[:80]!r} is not expected"
        if not any(matches(value, option) for option in acceptable[key]):
            return f"the argument {key!r} is wrong: {json.dumps(value)[:80]}"
    for key, options in acceptable.items():
        if key not in given and (literal or _OPTIONAL not in options):
            return f"the argument {key!r} is missing"
    return None


def _is_acceptable(value: JsonValue, option: JsonValue) -> bool:
    if isinstance(value, str) and isinstance(option, str):
        return _standardise(value) == _standardise(option)
    if isinstance(value, list) and isinstance(option, list):
        return len(value) == len(option) and all(map(_is_acceptable, value, option))
    if isinstance(value, dict) and isinstance(option, dict):
        # An object lists its acceptable values too, key by key.
        listed: dict[str, list[JsonValue]] = {
            key: each if isinstance(each, list) else [each] for key, each in option.items()
        }
        return _fault(value, listed) is None
    return same_json(value, option) or (value == [] and option == _OPTIONAL)


def _standardise(text: str) -> str:
    if re.fullmatch(r"-\d+|-?\d+\.\d+", text):  # BFCL's checker takes "-3.5" for "35"
        return text
    return _IGNORED_IN_TEXT.sub("", text).lower().replace("'", '"')
