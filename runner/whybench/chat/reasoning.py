"""Splits a model's reasoning from its answer. Reasoning is never graded."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

# Read in any reply, since many templates and most servers do not show their reasoning tags.
CLOSING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",  # EXAONE Deep
    "[THINK]": "[/THINK]",  # Magistral
    "<seed:think>": "</seed:think>",  # Seed-OSS
    "<|channel>thought": "<channel|>",  # Gemma 4
    "◁think▷": "◁/think▷",  # Kimi
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command A
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThinker
    "<|inner_prefix|>": "<|inner_suffix|>",  # Apertus
}
FINAL_RESPONSE = "[BEGIN FINAL RESPONSE]"  # Apriel's replies start as reasoning, with no tag
KNOWN_CLOSING = (*CLOSING_TAGS.values(), FINAL_RESPONSE)
_END_TOKEN = re.compile(
    r"<\|(?:im_end|endoftext|end_of_text|eot_id|eom_id|eot|end|return|call|user"
    r"|END_OF_TURN_TOKEN|END_RESPONSE|end_of_solution)\|>|\[END FINAL RESPONSE\]"
    r"|<end_of_turn>|<turn\|>|<seed:eos>|<eos>|<\uff5cend▁of▁sentence\uff5c>"
)
_ANSWER_START = re.compile(r"<\|(?:START_RESPONSE|begin_of_solution)\|>")
_SPECIAL_TOKEN = re.compile(r"<[|\uff5c][^<>\s]++>|<[^<>\s|]++\|>")  # as no answer's own XML looks
MAX_HEADER_CHARS = 100  # between the end of the reasoning and the tag that opens the answer
# gpt-oss writes messages, each on a channel. Only `final` is meant for the user.
CHANNEL = "<|channel|>"
ANALYSIS = f"{CHANNEL}analysis<|message|>"
_CHANNEL_HEADER = re.compile(r"<\|channel\|>(?:(\w*+)[^\n]{0,200}?<\|message\|>)?")
_MESSAGE_END = re.compile(r"<\|(?:end|start|return|call)\|>")
# What is left of the markup where a server drops special tokens.
BARE_THOUGHT = "thought\n"
_BARE_MARKUP = (  # by a part of the whole opening tag: how a reply starts, and how its answer does
    ("analysis", re.compile(r"analysis(?=[^\W_]|.*assistantfinal)", re.DOTALL), "assistantfinal"),
    ("to=self", re.compile(r" ?to=self"), "assistant to=user"),  # Muse
    ("thought", re.compile(BARE_THOUGHT), None),  # Gemma 4
)
TAG = re.compile(r"<[^<>\s]{1,48}>|\[/?[A-Z][A-Z_ ]{2,30}\]|◁/?\w+▷")


class Tags(NamedTuple):
    opening: str
    closing: str


class Split(NamedTuple):
    reasoning: str
    answer: str
    closed: bool  # False while still inside reasoning


@dataclass(frozen=True)
class TurnMarkup:
    """How one chat template marks the reasoning, the answer and the end of a turn."""

    reasoning: Tags | None = None
    answer: Tags | None = None
    end: str = ""

    @cached_property
    def closing_tags(self) -> dict[str, str]:
        """Map each tag that opens reasoning to the one that closes it."""
        return CLOSING_TAGS | dict([self.reasoning] if self.reasoning else [])

    @cached_property
    def lone_closing_tags(self) -> tuple[str, ...]:
        """Return the tags that show, even on their own, that all before them was reasoning.

        Where answers have tags too, the one that closes reasoning may end any message.
        """
        own = self.reasoning.closing if self.reasoning else ""
        is_telling = TAG.match(own) and not self.answer and own != self.end
        return (*KNOWN_CLOSING, own) if is_telling else KNOWN_CLOSING

    @cached_property
    def reasoning_tag(self) -> re.Pattern[str]:
        """Match any opening or closing tag. One in backticks is being talked about, not used."""
        tags = {*self.closing_tags, *self.closing_tags.values(), *KNOWN_CLOSING}
        literals = map(re.escape, sorted(tags, key=len, reverse=True))
        return re.compile("|".join(f"(?<!`){tag}|{tag}(?!`)" for tag in literals))

    def opens_reasoning(self, rendered_prompt: str) -> bool:
        """Tell whether the reply will start inside reasoning."""
        return rendered_prompt.rstrip().endswith((*self.closing_tags, ANALYSIS))


UNKNOWN_MARKUP = TurnMarkup()


def split_reasoning(
    text: str, markup: TurnMarkup = UNKNOWN_MARKUP, *, opened: bool = False, cut_off: bool = False
) -> Split:
    """Split a reply. `opened` says that the rendered prompt ended inside reasoning."""
    if CHANNEL in text:
        return _split_channels(text)
    if opened or markup.reasoning_tag.search(text):
        split = _split_tags(text, markup, opened)
        return split._replace(answer=_unwrap(split.answer, markup).strip())
    return _split_bare(text, markup, cut_off) or Split("", _unwrap(text, markup), closed=True)


def mentions_reasoning(chat_template: str) -> bool:
    """Tell whether a chat template belongs to a model that reasons."""
    switches = ("enable_thinking", "reasoning_effort", "reasoning_content", "thinking_budget")
    signs = (*CLOSING_TAGS, *KNOWN_CLOSING, CHANNEL, *switches)
    return any(sign in chat_template for sign in signs)


def _split_tags(text: str, markup: TurnMarkup, opened: bool) -> Split:
    thoughts: list[str] = []
    answer: list[str] = []
    inside, awaited, position = opened, None, 0
    for found in markup.reasoning_tag.finditer(text):
        tag = found[0]
        if awaited not in (None, tag):
            continue
        before, position = text[position : found.start()], found.end()
        if inside:
            thoughts.append(before)
        elif tag in markup.lone_closing_tags:
            thoughts += [*answer, before]
            answer = []
        else:
            answer.append(before)
        awaited = markup.closing_tags.get(tag)
        inside = awaited is not None
    (thoughts if inside else answer).append(text[position:])
    return Split(_join(thoughts), "".join(answer), not inside)


def _split_bare(text: str, markup: TurnMarkup, cut_off: bool) -> Split | None:
    """Split a reply that has lost its special tokens. An answer may start with the same words."""
    for sign, header, final in _BARE_MARKUP:
        if not (found := header.match(text)):
            continue
        rest = text[found.end() :]
        if final and final in rest:
            reasoning, _, answer = rest.rpartition(final)
            return Split(reasoning.strip(), _drop_end_tokens(answer).strip(), closed=True)
        if cut_off and (not markup.reasoning or sign in markup.reasoning.opening):
            return Split(rest.strip(), "", closed=False)
    return None


def _split_channels(text: str) -> Split:
    preamble, *parts = _CHANNEL_HEADER.split(text)
    thoughts = [_MESSAGE_END.split(preamble, maxsplit=1)[0]]
    answer: list[str] = []
    for channel, rest in zip(parts[::2], parts[1::2], strict=True):
        message = _MESSAGE_END.split(rest, maxsplit=1)[0]
        (answer if channel == "final" else thoughts).append(message)
    return Split(_join(thoughts), _drop_end_tokens(_join(answer)), closed=bool(answer))


def _join(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, blocks)))


def _unwrap(answer: str, markup: TurnMarkup) -> str:
    """Take the template's own tags from around an answer."""
    if markup.answer:
        header, opening, rest = answer.partition(markup.answer.opening)
        is_header = len(header) < MAX_HEADER_CHARS and _SPECIAL_TOKEN.search(header)
        if opening and (is_header or not header.strip()):
            answer = rest.rsplit(markup.answer.closing, 1)[0] if markup.answer.closing else rest
    if _SPECIAL_TOKEN.fullmatch(markup.end):
        answer = answer.partition(markup.end)[0]
    elif markup.end and not markup.end.startswith("</") and answer.rstrip().endswith(markup.end):
        answer = answer.rstrip().removesuffix(markup.end)
    return _drop_end_tokens(answer)


def _drop_end_tokens(answer: str) -> str:
    """Drop an end token and what follows it, which is a model running on past its turn."""
    answer = _ANSWER_START.sub("", _END_TOKEN.split(answer, maxsplit=1)[0])
    if answer.rstrip().endswith("</s>") and "<s>" not in answer:  # else it is HTML
        return answer.rstrip().removesuffix("</s>")
    return answer


def first_tag(text: str) -> str:
    """Return the first tag in the text, or "" if it has none."""
    return found[0] if (found := TAG.search(text)) else ""
