"""Writes known turns as a template's model would, to check that a parser reads them back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from whybench.markup.learning import written_calls
from whybench.markup.reading import Markup, ReadReply
from whybench.markup.samples import ANSWER, REASONING, TOOLS, Sampler
from whybench.records import ToolCall
from whybench.tags import TAG, first_tag
from whybench.toolcalls.native import KNOWN_EXAMPLES
from whybench.toolcalls.syntax import EXAMPLE, KEY, NAME, NEXT_KEY, NUMBER

MAX_ENDINGS = 5
# It differs from the call that the syntax was learnt from, and has values that parsers get wrong.
VARIED_CALL = ToolCall(
    name=NAME,
    arguments={KEY: "007", "flag": True, "more": {"list": [1.5, "a, b"]}, NEXT_KEY: NUMBER},
)


@dataclass(frozen=True)
class KnownCalls:
    text: str  # as the model writes them, after any reasoning
    calls: tuple[ToolCall, ...]
    after_reasoning: str | None  # the same, with what closes reasoning, if the template shows that
    is_rendered: bool = True  # False where the template only names the tag that starts a call

    def are_in(self, reply: ReadReply | None) -> bool:
        return reply is not None and reply.calls == self.calls


def reads_reasoning(sampler: Sampler, markup: Markup) -> bool:
    """Tell whether a turn's reasoning, as the template writes it, is told from its answer."""
    if not (sample := sampler.reasoning):
        return True  # the template leaves it out, so there is nothing to misread
    text, answered, _ = sample.turn.partition(ANSWER)
    opened = markup.turn.opens_reasoning(sample.header + sample.prefill)
    opened |= markup.turn.opens_reasoning(sample.header)
    read = markup.read(text + answered, () if answered else TOOLS, opened=opened)
    return read.reasoning == REASONING and read.closed and (not answered or read.answer == ANSWER)


def write_known_calls(
    sampler: Sampler, markup: Markup, template: str, is_token: Callable[[str], bool]
) -> KnownCalls | None:
    """Return calls in the template's markup, or None if nothing shows what that is."""
    for calls in ((VARIED_CALL, EXAMPLE), (VARIED_CALL,)):  # some templates take only one
        sample = sampler.calls(calls)
        if sample and sample.turn.count(str(NUMBER)) == len(calls):
            _, reasons, rest = sample.turn.partition(REASONING)
            return KnownCalls(written_calls(sample, markup.turn), calls, rest if reasons else None)
    for is_used in (template.__contains__, is_token):
        for example in KNOWN_EXAMPLES:
            if example.startswith(tag := first_tag(example)) and tag and is_used(tag):
                return KnownCalls(example, (EXAMPLE,), None, is_rendered=False)
    return None


def possible_endings(text: str) -> Iterator[str]:
    """Yield the calls, cut at each place where the model may have ended its turn."""
    tags = list(TAG.finditer(text, text.rfind(str(NUMBER))))[:MAX_ENDINGS]
    ends = [len(text), *(tag.start() for tag in reversed(tags))]
    return (text[:end].rstrip() for end in ends)
