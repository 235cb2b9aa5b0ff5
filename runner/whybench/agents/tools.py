"""Turns methods into tools, and a model's calls into their results or into helpful errors."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import ConfigDict, JsonValue, TypeAdapter, ValidationError

from whybench.errors import suggest
from whybench.records.suite import ToolCall

Method = TypeVar("Method", bound=Callable[..., str])

_JSON_TYPES = {str: "string", int: "integer"}
# 7 for "7" and "7" for 7 are forgiven: some families' markup cannot tell them apart.
_FORGIVING = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)
_READERS: dict[type, TypeAdapter[Any]] = {
    kind: TypeAdapter(kind, config=_FORGIVING) for kind in _JSON_TYPES
}


class ToolError(Exception):
    """A call failed. The message is for the model."""


def tool(description: str) -> Callable[[Method], Method]:
    """Offer a method to the model. Its parameters are all required, and each is a str or an int."""

    def mark(method: Method) -> Method:
        vars(method)["description"] = description
        return method

    return mark


class Toolbox:
    """The tools of some objects."""

    def __init__(self, *owners: object) -> None:
        self._methods = {
            name: getattr(owner, name)
            for owner in owners
            for name, _ in inspect.getmembers(type(owner), lambda it: hasattr(it, "description"))
        }
        self.declared = tuple(map(_declaration, self._methods.values()))

    def answer(self, call: ToolCall) -> str:
        try:
            if call.name not in self._methods:
                raise ToolError(
                    f"no tool is named '{call.name}'. {suggest(call.name, self._methods)}"
                )
            method = self._methods[call.name]
            return str(method(**_arguments(call, _parameters(method))))
        except ToolError as error:
            return f"Error: {error}"


def _parameters(method: Callable[..., str]) -> dict[str, type]:
    return {name: it.annotation for name, it in inspect.signature(method).parameters.items()}


def _declaration(method: Any) -> dict[str, JsonValue]:
    properties: dict[str, JsonValue] = {
        name: {"type": _JSON_TYPES[kind]} for name, kind in _parameters(method).items()
    }
    return {
        "name": method.__name__,
        "description": method.description,
        "parameters": {"type": "object", "properties": properties, "required": [*properties]},
    }


def _arguments(call: ToolCall, parameters: dict[str, type]) -> dict[str, object]:
    listed = ", ".join(f"{name} ({_JSON_TYPES[kind]})" for name, kind in parameters.items())
    usage = f"{call.name} takes {listed or 'no arguments'}."
    if not isinstance(call.arguments, dict):
        raise ToolError(f"the arguments are not a JSON object. {usage}")
    if unknown := [name for name in call.arguments if name not in parameters]:
        raise ToolError(f"there is no argument '{unknown[0]}'. {usage}")
    read = {}
    for name, kind in parameters.items():
        if name not in call.arguments:
            raise ToolError(f"'{name}' is missing. {usage}")
        try:
            read[name] = _READERS[kind].validate_python(call.arguments[name])
        except ValidationError:
            raise ToolError(f"'{name}' has the wrong type. {usage}") from None
    return read
