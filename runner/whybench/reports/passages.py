"""A trial as texts under headings: what the model was asked, what it said, and its grade."""

import json
from collections.abc import Iterator

from whybench.chat.prompts import (
    as_shown,
    by_likelihood,
    continuations_for,
    messages_for,
    targets_text,
)
from whybench.records.round import Arm, Grade, Trial
from whybench.records.suite import Message, Suite, Test

HeadedText = tuple[str, str]  # a heading and its text


def verdict_word(trial: Trial) -> str:
    if trial.outcome != "scored":
        return trial.outcome
    if trial.score is None:
        return "measured"
    return {0.0: "wrong", 1.0: "right"}.get(trial.score, "partly right")


def prompt_parts(arm: Arm, suite: Suite, test: Test) -> Iterator[HeadedText]:
    protocol = arm.requested.protocol
    if arm.is_imported:  # our own formatting was never applied to it
        yield "Prompt", "\n".join([test.input, *test.choices])
    elif test.haystack:
        kind, seed = test.haystack.kind, test.haystack.seed
        yield "Prompt", f"(A long prompt of the kind '{kind}', from seed {seed}. See round.json.)"
    elif by_likelihood(test, protocol):
        context, continuations = continuations_for(suite, test, protocol)
        yield "Prompt", context
        yield "Continuations", "\n".join(continuations)
    else:
        if system := arm.sent.system_prompt:
            yield "System", system
        *before, asked = messages_for(suite, test, protocol)
        for at, message in enumerate(before):
            kind = "Example" if at < len(before) - len(test.earlier) else "Earlier"
            yield (
                "System" if message.role == "system" else f"{kind}, {message.role}",
                message.content,
            )
        yield "Prompt", asked.content


def reply_parts(trial: Trial) -> Iterator[HeadedText]:
    """Yield the reply or, if there were several, the whole conversation with its prompts."""
    for turn in trial.turns:
        yield from turn_parts(turn, turn.role.capitalize())
    if not trial.turns:
        yield from turn_parts(trial, "Reply")


def turn_parts(said: Message | Trial, heading: str) -> Iterator[HeadedText]:
    content = said.reply if isinstance(said, Trial) else said.content
    if said.reasoning:
        yield "Reasoning", said.reasoning
    if content or not said.calls:
        yield heading, content
    for call in said.calls:
        yield "Tool call", f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})"


def answer_parts(arm: Arm, test: Test, trial: Trial) -> Iterator[HeadedText]:
    if test.notes:
        yield "Notes", test.notes
    if targets := targets_text(as_shown(test, arm.requested.protocol)):
        yield "Target", targets
    if trial.answer is not None:
        yield "Answer read", trial.answer


def reason_parts(trial: Trial) -> Iterator[HeadedText]:
    """Yield the reasons for a grade. They may quote an engine's message, with its paths."""
    reasons = [("Why", trial.why), *(("Check", why) for why in _reasons(trial))]
    if before := trial.scorer_grade:
        score = "no score" if before.score is None else f"{100 * before.score:.0f} out of 100"
        reasons.append(("Automatic grade", f"{score}: {before.why}"))
    return ((heading, why) for heading, why in reasons if why)


def _reasons(graded: Trial | Grade) -> Iterator[str]:
    """Yield the reason of each check that has none within it."""
    for check in graded.checks:
        yield from _reasons(check) if check.checks else [check.why]
