"""Checks before a round that the model's reasoning and tool calls can be read."""

from collections.abc import Sequence

from whybench.engines import Reply, Server
from whybench.errors import Untrusted
from whybench.execute.conversation import request_for
from whybench.execute.loops import ends_in_loop
from whybench.progress import Progress
from whybench.reasoning import CLOSING_TAGS, mentions_reasoning
from whybench.records import ArmSpec, Message, Suite
from whybench.settings import Protocol, Settings

# Where the prompt may have opened the reasoning unseen, only its closing tag gives it away.
BLIND_GLANCE_TOKENS = 512
QUESTION = "Is 91 a prime number?"


def can_reason(server: Server) -> bool:
    return mentions_reasoning(server.template or "")


def require_readable(
    server: Server,
    sent: Settings,
    specs: Sequence[ArmSpec],
    suites: Sequence[Suite],
    progress: Progress,
) -> Sequence[ArmSpec]:
    """Return the arms with a tool protocol that this template can take."""
    if any(test.tools for suite in suites for test in suite.tests) and _hides_tools(server, sent):
        return [_with_prompted_tools(spec, progress) for spec in specs]
    return specs


def began_in_reasoning(reply: Reply) -> bool:
    """A lone closing tag says so, and so does a long reply to a question that wants one word."""
    text = reply.content
    if reply.reasoning or any(tag in text for tag in CLOSING_TAGS):
        return False
    rambled = (reply.completion_tokens or 0) >= BLIND_GLANCE_TOKENS and not ends_in_loop(text)
    return rambled or any(tag in text for tag in CLOSING_TAGS.values())


def _hides_tools(server: Server, sent: Settings) -> bool:
    tool = {"name": "ring_bell", "description": "Rings.", "parameters": {"type": "object"}}
    asking = [Message(role="user", content=QUESTION)]
    rendered = server.render(request_for(server, Protocol(), sent, asking, [tool]))
    return bool(server.template and rendered and "ring_bell" not in rendered)


def _with_prompted_tools(spec: ArmSpec, progress: Progress) -> ArmSpec:
    """A model that never saw the tools would seem to have failed at using them."""
    cause = "The chat template does not show tools to the model"
    if spec.protocol.tools == "prompted":
        return spec
    if "tools" in spec.protocol.model_fields_set:
        raise Untrusted(
            f"{cause}, so protocol.tools=native would be ignored.",
            "Use protocol.tools=prompted, or a template that reads tools.",
        )
    progress.warn(f"{cause}, so the round runs with protocol.tools=prompted.")
    return spec.but(protocol=spec.protocol.but(tools="prompted"))
