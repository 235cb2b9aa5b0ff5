"""Works out a template's markup from the turns that it renders."""

import re

from whybench.markup.reading import REASONING_NAME, Markup
from whybench.markup.samples import (
    ANSWER,
    REASONING,
    TemplateSample,
    TemplateSampler,
    after_question,
)
from whybench.reasoning import (
    ANALYSIS,
    CHANNEL,
    CLOSING_TAGS,
    FINAL_RESPONSE,
    KNOWN_CLOSING,
    Tags,
    TurnMarkup,
)
from whybench.tags import TAG, find_tags, first_tag
from whybench.toolcalls.native import KNOWN_EXAMPLES
from whybench.toolcalls.syntax import NUMBER, learn_syntax

# Granite 3 asks for these in its system prompt, and never writes them itself.
RESPONSE = Tags("<response>", "</response>")
COMMON_MARKUP = (
    *CLOSING_TAGS,
    *KNOWN_CLOSING,
    *(example for _, example in KNOWN_EXAMPLES),
    "<|constrain|>",  # gpt-oss writes it in calls, and its template does not
)


def learn_markup(sampler: TemplateSampler, template: str) -> Markup:
    """Learn from rendered turns, and from the template's text where they show nothing."""
    answer, call, shown = sampler.answer, sampler.example_call, sampler.reasoning
    reasoning = (shown and _learn_reasoning(shown)) or _named_reasoning(sampler, template)
    end = first_tag(answer.turn.partition(ANSWER)[2]) if answer else ""
    wrapper = _learn_answer(answer, reasoning, end) if answer else None
    if not wrapper and "".join(RESPONSE) in template:
        wrapper = RESPONSE
    turn = TurnMarkup(reasoning, wrapper, end)
    syntax = learn_syntax(written_calls(call, turn)) if call else None
    texts = [template, *(sample.text for sample in (answer, call, shown) if sample), *COMMON_MARKUP]
    is_spaced = bool(shown and reasoning and shown.turn.startswith(f" {reasoning.opening}"))
    return Markup(turn, syntax, tuple(sorted(set(find_tags(" ".join(texts))))), is_spaced)


def written_calls(sample: TemplateSample, turn: TurnMarkup) -> str:
    """Return a sample's calls as the model would write them, after any reasoning."""
    text = _after_reasoning(sample.turn, turn.reasoning)
    calls, last_value, rest = text.rpartition(str(NUMBER))
    is_end_of_turn = turn.end and not turn.answer
    return calls + last_value + (rest.partition(turn.end)[0] if is_end_of_turn else rest)


def _learn_reasoning(sample: TemplateSample) -> Tags | None:
    before, _, after = sample.turn.partition(REASONING)
    between = after.partition(ANSWER)[0]
    closing = first_tag(between) or (between.strip() if ANSWER in after else "")
    if not closing:
        return None
    opening = before.strip()
    if not opening:  # the prompt has opened it
        opening = telling_end(sample.header if closing in sample.prefill else sample.prompt)
    # Kimi K3 closes everything with one tag, and then names what it has closed.
    named = re.search(rf"{re.escape(closing)}(\w+)(?:{TAG.pattern})", between)
    return Tags(opening, named[0] if named and named[1] in opening else closing)


def _named_reasoning(sampler: TemplateSampler, template: str) -> Tags | None:
    """Find reasoning tags in the text of a template that leaves past reasoning out."""
    if CHANNEL in template:
        return Tags(ANALYSIS, "<|end|>")
    if FINAL_RESPONSE in template and (prompt := sampler.prompt()):
        return Tags(telling_end(after_question(prompt)), FINAL_RESPONSE)
    for opening, closing in CLOSING_TAGS.items():
        if opening in template or closing in template:
            return Tags(opening, closing)
    tags = find_tags(template)
    pairs = [Tags(tag.replace("/", "", 1), tag) for tag in tags if "/" in tag]
    for pair in (pair for pair in pairs if pair.opening in tags):
        if REASONING_NAME.search(pair.opening) or _closes_when_off(sampler, pair.closing):
            return pair
    return None


def _closes_when_off(sampler: TemplateSampler, tag: str) -> bool:
    on, off = (after_question(sampler.prompt(thinking=value) or "") for value in (True, False))
    return tag in off and tag not in on


def _learn_answer(sample: TemplateSample, reasoning: Tags | None, end: str) -> Tags | None:
    before, found, _ = sample.turn.partition(ANSWER)
    opening = _after_reasoning(before, reasoning).lstrip()
    if not (found and opening):
        return None
    return Tags(opening.rstrip() if TAG.search(opening) else opening, end)


def _after_reasoning(text: str, reasoning: Tags | None) -> str:
    """Drop a turn's reasoning, or the empty block that a template leaves in its place."""
    if reasoning and REASONING in text:
        return text.partition(REASONING)[2].partition(reasoning.closing)[2]
    if reasoning and reasoning.closing in text:
        before, _, after = text.partition(reasoning.closing)
        return after if before.strip() in ("", reasoning.opening) else text
    return text


def telling_end(header: str) -> str:
    """Return the shortest end of a header, from a tag on, that occurs in it only once."""
    header = header.strip()
    ends = (header[tag.start() :] for tag in reversed(list(TAG.finditer(header))))
    return next((end for end in ends if header.count(end) == 1), header)
