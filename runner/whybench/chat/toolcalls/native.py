"""Takes tool calls out of a model's raw text, in the markup that its family was trained on."""

import json
import re
from collections.abc import Sequence
from functools import cache

from whybench.chat.reasoning import CHANNEL, UNKNOWN_MARKUP, TurnMarkup
from whybench.chat.toolcalls.arguments import MAX_CALLS, Tool, read_arguments
from whybench.chat.toolcalls.syntax import (
    EXAMPLE,
    KEY,
    NAME,
    NEXT_KEY,
    NUMBER,
    TEXT,
    CallSyntax,
    Found,
    learn_syntax,
)
from whybench.records.suite import ToolCall

_ARGUMENTS = json.dumps(EXAMPLE.arguments)
_OBJECT = f'{{"name": "{NAME}", "arguments": {_ARGUMENTS}}}'
_LLAMA_OBJECT = _OBJECT.replace("arguments", "parameters")
_PYTHON = f'[{NAME}({KEY}="{TEXT}", {NEXT_KEY}={NUMBER})]'
_PARAMETERS = "".join(
    f"<parameter={key}>\n{value}\n</parameter>" for key, value in [(KEY, TEXT), (NEXT_KEY, NUMBER)]
)
# Read beside the template's own markup, since some models depart from their template. Some
# templates never write a call: the first of each pair is what gives those away.
KNOWN_EXAMPLES = (
    ("<function=", f"<tool_call><function={NAME}>{_PARAMETERS}</function></tool_call>"),  # Qwen3.5
    ("<tool_call>", f"<tool_call>{_OBJECT}</tool_call>"),  # Hermes, Qwen
    ("<|tool_call|>", f"<|tool_call|>[{_OBJECT}]"),  # Granite 3
    ("List of tools: ", f"<|tool_call_start|>{_PYTHON}<|tool_call_end|>"),  # LFM2
    ("[AVAILABLE_TOOLS]", f"[TOOL_CALLS][{_OBJECT}]"),  # Mistral
    (None, f"[TOOL_CALLS]{NAME}[ARGS]{_ARGUMENTS}"),
    ("<|python_tag|>", f"<|python_tag|>{_LLAMA_OBJECT}<|eom_id|>"),  # Llama 3
    (None, _LLAMA_OBJECT),
    (None, f"<tool_call>{NAME}{_ARGUMENTS}</tool_call>"),
    (None, f"<function={NAME}>{_ARGUMENTS}</function>"),
)
MAX_FRAME_CHARS = 500

# gpt-oss names the recipient in a message's header, before the channel or after it.
_HARMONY = re.compile(
    r"(?:(?:<\|start\|>assistant|\A) ?(?:<\|channel\|>\w++ )?|<\|channel\|>\w++ )"
    r"to=functions\.(?P<name>[\w.-]++)[^\n{]{0,100}?<\|message\|>"
    r"(?P<arguments>.*?)(?:<\|(?:call|end|return)\|>|\Z)",
    re.DOTALL,
)
# The same, where an engine drops special tokens.
_BARE_HARMONY = re.compile(
    r"(?:assistant|\A)(?:commentary)? to=functions\.(?P<name>[\w.-]{1,200}?)"
    r"(?:commentary)? ?(?:json)?(?P<arguments>\{.*)",
    re.DOTALL,
)


def parse_native(
    text: str,
    tools: Sequence[Tool] = (),
    syntax: CallSyntax | None = None,
    markup: TurnMarkup = UNKNOWN_MARKUP,
    *,
    opened: bool = False,
) -> tuple[str, tuple[ToolCall, ...]]:
    """Return the text without its calls, and the calls. Reasoning stays in the text.

    `syntax` and `markup` are the chat template's own. `opened` says that the rendered prompt
    ended inside reasoning.
    """
    if CHANNEL in text:
        return _parse_harmony(text, _HARMONY, "<|channel|>final<|message|><|end|>")
    if text.startswith(("analysis", "commentary to=", " to=functions.")):
        final = "assistantfinal" if text.startswith("analysis") else ""
        if (bare := _parse_harmony(text, _BARE_HARMONY, final))[1]:
            return bare
    syntaxes = [syntax, *_known_syntaxes()] if syntax else _known_syntaxes()
    return _parse_outside_reasoning(text, tools, syntaxes, markup, opened)


@cache
def _known_syntaxes() -> list[CallSyntax]:
    return [syntax for _, example in KNOWN_EXAMPLES if (syntax := learn_syntax(example))]


def _parse_harmony(
    text: str, form: re.Pattern[str], empty_answer: str
) -> tuple[str, tuple[ToolCall, ...]]:
    """Read gpt-oss's calls. An empty answer takes a call's place, to show that reasoning ended."""
    found = list(form.finditer(text))[:MAX_CALLS]
    if not found:
        return text, ()
    calls = (ToolCall(name=c["name"], arguments=read_arguments(c["arguments"])) for c in found)
    return text[: found[0].start()] + empty_answer, tuple(calls)


def _parse_outside_reasoning(
    text: str,
    tools: Sequence[Tool],
    syntaxes: Sequence[CallSyntax],
    markup: TurnMarkup,
    opened: bool,
) -> tuple[str, tuple[ToolCall, ...]]:
    starts = "|".join(syntax.start.pattern for syntax in syntaxes)
    marks = re.compile(f"(?P<reasoning>{markup.reasoning_tag.pattern})|(?<!`)(?:{starts})")
    rest: list[str] = []
    calls: list[ToolCall] = []
    thinking, copied, prose_from, tries = opened, 0, 0, 0
    for mark in marks.finditer(text):
        if mark.start() < copied:
            continue
        if tag := mark["reasoning"]:
            if not thinking and tag in markup.lone_closing_tags:  # all before it was reasoning
                rest, calls, copied = [], [], 0
            thinking, prose_from = tag in markup.closing_tags, mark.end()
        elif not thinking and tries < MAX_CALLS:
            tries += 1
            if read := _read_calls(text, mark.start(), tools, syntaxes):
                syntax, found = read
                earliest = max(copied, prose_from, mark.start() - MAX_FRAME_CHARS)
                begin, end = _widen(text, earliest, mark.start(), found.end, syntax)
                rest.append(text[copied:begin])
                calls += found.calls
                copied = end
    return (("".join(rest) + text[copied:]).strip() if calls else text), tuple(calls)


def _read_calls(
    text: str, at: int, tools: Sequence[Tool], syntaxes: Sequence[CallSyntax]
) -> tuple[CallSyntax, Found] | None:
    for syntax in syntaxes:
        start = syntax.start.match(text, at)
        if found := start and syntax.read(text, start.end(), tools):
            return syntax, found
    return None


def _widen(text: str, earliest: int, begin: int, end: int, syntax: CallSyntax) -> tuple[int, int]:
    """Widen a call's place in the text to take in the markup around it, but not the next call."""
    before = re.compile(rf"(?:(?:{syntax.frame})\s*+)*+\Z").search(text, earliest, begin)
    after = re.compile(rf"(?:\s*+(?!{syntax.start.pattern})(?:{syntax.frame}))*+").match(text, end)
    return before.start() if before else begin, after.end() if after else end
