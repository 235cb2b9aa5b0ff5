"""A running engine as probes use it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any

from whybench.engines import Reply, Server, Stream
from whybench.execute.conversation import separate
from whybench.execute.engine_start import with_token_limit
from whybench.execute.verify.proof import Proof, Refused, Unsettled
from whybench.records.round import Arm
from whybench.records.settings import GREEDY, Settings
from whybench.units import format_duration

TIME_LIMIT_S = 300  # for one knob
MAX_TOKENS = 128
# Open-ended, so that no next token is certain, and short, since a slow engine reads slowly too.
PROMPTS = (
    "Invent a story.",
    "Describe a strange city.",
    "Plan an unusual picnic.",
    "Write a poem on rust.",
    "Why do people dream?",
    "Imagine a new sport.",
    "Advise a young sailor.",
    "Review a made-up film.",
    "Describe an odd animal.",
    "Argue for longer winters.",
    "Make up a recipe.",
    "Write to a lost friend.",
)
ANSWER_MARK = "\0"


@dataclass(frozen=True)
class ProbeReply(Reply):
    thought: str = ""  # the reasoning, whether the server set it apart or left it in the content


@dataclass(frozen=True)
class ProbeClient:
    server: Server
    arm: Arm
    # By contrast, for all the arms that share this engine: low against high answers for both.
    settled: dict[str, Proof] = field(default_factory=dict)
    deadline: float = field(default_factory=lambda: monotonic() + TIME_LIMIT_S)

    @property
    def plain(self) -> Settings:
        """Return the arm's settings, less whatever would blur a probe."""
        quiet = {"stop": None, "max_tokens": None, "sampler_seed": None, "prompt_cache": False}
        return self.arm.sent.but(**GREEDY, **quiet)

    def sending_only(self, setting: str, fields: Sequence[str]) -> "ProbeClient":
        """Return the same engine, with this setting sent in these fields alone."""
        spelling = {**self.server.spelling, setting: tuple(fields)}
        return replace(self, server=replace(self.server, spelling=spelling))

    def render(self, settings: Settings) -> str | None:
        return self.server.render(self.server.body(PROMPTS[0], settings))

    def ask(
        self,
        prompt: str,
        settings: Settings,
        tokens: int,
        enough: Callable[[str], bool] = lambda _: False,
    ) -> ProbeReply:
        def go_on(stream: Stream) -> bool:
            unbounded = stream.characters > _most_characters(tokens)
            return not (unbounded or enough(_wording(stream)) or monotonic() > self.deadline)

        body = self.server.body(prompt, with_token_limit(settings, tokens))
        reply = self.server.ask(body, go_on)
        if reply.failure:
            raise Refused(f"a probe failed ({reply.failure.message})")
        if monotonic() > self.deadline:
            raise Unsettled(
                f"{format_duration(TIME_LIMIT_S)} of test requests gave no clear answer"
            )
        rendered = self.server.render(body) if self.server.markup.turn.reasoning else None
        thought = separate(reply, rendered, self.server, self.arm).reasoning
        return ProbeReply(**vars(reply), thought=thought.strip())

    def say(self, prompt: str, settings: Settings, tokens: int, earlier: Sequence[str] = ()) -> str:
        """Return a reply's text, up to where it parts from one of the earlier ones."""

        def parted(text: str) -> bool:
            return any(not other.startswith(text) for other in earlier)

        return _wording(self.ask(prompt, settings, tokens, parted))[: _most_characters(tokens)]


def with_value(settings: Settings, name: str, value: Any) -> Settings:
    """Return the settings with one value changed. None unsets it."""
    setting, _, key = name.partition(".")
    if key:
        entries = {**(getattr(settings, setting) or {}), key: value}
        value = {key: entry for key, entry in entries.items() if entry is not None}
    return settings.but(**{setting: value})


def _wording(reply: Reply | Stream) -> str:
    """Return a reply's text, in which the same words as reasoning and as an answer differ."""
    return reply.reasoning + (reply.content and ANSWER_MARK + reply.content)


def _most_characters(tokens: int) -> int:
    """Return where we hang up on a server that does not keep to max_tokens."""
    return 64 + 8 * tokens
