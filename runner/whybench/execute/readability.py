"""Checks before a round that the model's reasoning and tool calls can be read."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from whybench.chat.markup_checks import write_known_answer, write_known_calls
from whybench.chat.markup_learning import TOOLS
from whybench.chat.reasoning import (
    BARE_THOUGHT,
    CLOSING_TAGS,
    KNOWN_CLOSING,
    TAG,
    mentions_reasoning,
)
from whybench.chat.toolcalls.syntax import NAME
from whybench.engines import Reply, Server
from whybench.engines.client.reading import parse_in_worker
from whybench.engines.client.server import sampler_for
from whybench.engines.llama_cpp.parser import LlamaParser
from whybench.errors import Untrusted
from whybench.execute.reply_checks import ends_in_loop
from whybench.progress import Progress
from whybench.records.round import ArmSpec
from whybench.records.settings import Settings
from whybench.records.suite import Suite

# Where the prompt may have opened the reasoning unseen, only its closing tag gives it away.
BLIND_GLANCE_TOKENS = 512

UNCLOSED = "The chat template does not mark where reasoning ends"
TOOLS_FAIL = "The chat template fails on tools or on past tool calls"
TOOLS_HIDDEN = "The chat template does not show tools to the model"
CALLS_UNKNOWN = "The chat template does not show how a tool call is written"
CALLS_UNREAD = "Neither the engine nor whybench can read this template's calls"


class Readability(NamedTuple):
    """Who can read one part of a reply, or why nobody can. With neither, it is not known."""

    parser: Literal["engine", "whybench"] | None = None
    problem: str | None = None
    caveat: str | None = None


def can_reason(server: Server) -> bool:
    return mentions_reasoning(server.template or "") or bool(server.markup.turn.reasoning)


def began_in_reasoning(reply: Reply) -> bool:
    """Guess that the prompt opened the reasoning, from a lone closing tag or a rambling reply."""
    text = reply.content
    if reply.reasoning or any(tag in text for tag in CLOSING_TAGS):
        return False
    rambled = (reply.completion_tokens or 0) >= BLIND_GLANCE_TOKENS and not ends_in_loop(text)
    return rambled or any(tag in text for tag in KNOWN_CLOSING)


def require_readable(
    server: Server,
    sent: Settings,
    specs: Sequence[ArmSpec],
    suites: Sequence[Suite],
    progress: Progress,
    *,
    pinned: bool,
    first_reply: Reply,
) -> Sequence[ArmSpec]:
    """Choose the server's parsers, and return the arms with a tool protocol that can be read."""
    reasoning = check_reasoning(server)
    if reasoning.problem and not first_reply.reasoning and sent.thinking is not False:
        raise Untrusted(
            f"{reasoning.problem}, so the model's reasoning would be graded as its answer.",
            "Set thinking=false, or set chat_template to a template that closes its reasoning.",
        )
    if warning := _unread_markup(server, first_reply):
        progress.warn(warning)
    server.parsers = {"reasoning": reasoning.parser} if reasoning.parser else {}
    tests = [test for suite in suites for test in suite.tests]
    uses_tools = any(test.tools for test in tests)
    if not uses_tools or all(spec.protocol.tools == "prompted" for spec in specs):
        return specs
    calls = check_calls(server, reasoning, pinned=pinned)
    if calls.problem:
        return [_with_prompted_tools(spec, calls.problem, progress) for spec in specs]
    if calls.parser:
        server.parsers["calls"] = calls.parser
    if calls.parser == "whybench" and reasoning.parser and sent.reasoning_budget is not None:
        server.parsers["reasoning"] = "whybench"  # so that the budget is probed on that route too
    if calls.caveat and (not calls.parser or any(test.task for test in tests)):
        progress.warn(f"{calls.caveat}. If tool tests score low, try protocol.tools=prompted.")
    return specs


def check_reasoning(server: Server) -> Readability:
    """Find who can tell this template's reasoning from its answer."""
    sampler, turn = sampler_for(server), server.markup.turn
    if not (turn.reasoning or turn.answer or sampler.reasoning):
        return Readability()
    llama, known = LlamaParser.of(server), write_known_answer(sampler, turn)
    if llama and llama.reads_answer(known):
        return Readability("engine")
    read = server.markup.read(known.text, opened=known.opened)
    if not known.is_split_into(read.reasoning, read.answer):
        return Readability(problem=UNCLOSED)
    return Readability("whybench") if llama or not server.parses_calls else Readability()


def check_calls(server: Server, reasoning: Readability, *, pinned: bool) -> Readability:
    """Find who can read this template's tool calls."""
    sampler, markup = sampler_for(server), server.markup
    prompt = sampler.prompt(tools=True)
    if not server.renders or (prompt is None and not pinned):
        return Readability()
    if prompt is None:
        return Readability(problem=TOOLS_FAIL)
    if server.template and NAME not in prompt:
        return Readability(problem=TOOLS_HIDDEN)
    llama = LlamaParser.of(server)
    if not (llama or not server.parses_calls):
        return Readability()  # its parser cannot be tried, so whybench reads what that leaves
    if not (known := write_known_calls(sampler, markup, server.template or "")):
        why = CALLS_UNKNOWN if sampler.example_call else TOOLS_FAIL
        return Readability(problem=why) if pinned else Readability(caveat=why)
    caveat = None if known.is_rendered else "The chat template hides the model's past tool calls"
    if llama:
        is_read = reasoning.parser != "whybench" and llama.reads_calls(known)
    else:
        is_read = known.are_in(parse_in_worker(server, markup.read(known.text), TOOLS))
    if is_read:
        return Readability("engine", caveat=caveat)
    if known.are_in(markup.read(known.text, TOOLS)):
        return Readability("whybench", caveat=caveat)
    return Readability(problem=CALLS_UNREAD)


def _unread_markup(server: Server, reply: Reply) -> str | None:
    """Return a warning if a reply starts with what looks like reasoning that is not split off."""
    if reply.reasoning:
        return None
    if reply.content.startswith(BARE_THOUGHT):
        return (
            "The server drops the tags around this model's reasoning, so a finished reply is "
            "graded together with its reasoning. Turn on the server's reasoning parser."
        )
    read = server.markup.read(reply.content)
    if read.closed and not read.reasoning and (tag := TAG.match(read.answer.lstrip())):
        return (
            f"The model began a reply with {tag[0]}, which whybench does not know. If that tag "
            "opens reasoning, the reasoning will be graded with the answer."
        )
    return None


def _with_prompted_tools(spec: ArmSpec, problem: str, progress: Progress) -> ArmSpec:
    """Fall back on tools in plain text, or else the model would seem to fail at using them."""
    if spec.protocol.tools == "prompted":
        return spec
    if "tools" in spec.protocol.model_fields_set:
        raise Untrusted(
            f"{problem}, so protocol.tools=native would give correct calls a score of 0.",
            "Use protocol.tools=prompted, or another template or engine.",
        )
    progress.warn(f"{problem}, so the round runs with protocol.tools=prompted.")
    return spec.but(protocol=spec.protocol.but(tools="prompted"))
