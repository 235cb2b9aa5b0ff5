"""Every trial, as compact data for templates/trials.js. Whatever repeats is stored once."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from whybench.chat.prompts import (
    as_shown,
    by_likelihood,
    continuations_for,
    messages_for,
    targets_text,
)
from whybench.records.round import Grade, Trial
from whybench.records.suite import Message, Suite, Test
from whybench.reports.shown import ShownArm
from whybench.store.redact import anonymous, scrubbed

TEXT_BUDGET = 24_000_000  # characters in one page
SHORTEST_CUT = 200
FIELDS = (
    *("arm", "test", "pass", "order", "position", "outcome", "score"),
    *("prompt", "reply", "grade", "tokens", "seconds", "speed"),
)
PRIVATE = "This suite is private, so its prompts, replies and targets are left out."
HeadedText = tuple[str, str]  # a heading and its text


def trial_data(arms: Sequence[ShownArm], budget: int = TEXT_BUDGET) -> dict[str, Any]:
    """Pack the trials. `prompt`, `reply` and `grade` are passages: headings and texts, in turn."""
    words, texts, passages, tests = _index(), _index(), _index(), _index()

    def passage(parts: Iterable[HeadedText]) -> int:
        return passages[tuple(at for head, text in parts for at in (words[head], texts[text]))]

    rows = []
    for number, arm in enumerate(arms):
        known = {(suite.name, test.id): (suite, test) for suite, test in arm.record.tests()}
        prompts: dict[tuple[str, str], int] = {}
        for trial in arm.trials:
            if (key := trial.test_key) not in known:  # only in an altered round
                continue
            suite, test = known[key]
            if key not in prompts:
                prompts[key] = passage(_prompt(arm, suite, test))
            name = scrubbed(arm.record.test_name(key))
            is_whole = trial.turns and not suite.private
            row = (
                number,
                tests[name, scrubbed(test.dimension or suite.name)],
                trial.pass_number,
                words[trial.order],
                trial.position,
                words[_verdict(trial)],
                _round(trial.score),
                passage(()) if is_whole else prompts[key],
                passage(() if suite.private else _reply(trial)),
                passage(() if suite.private else _grade(arm, test, trial)),
                trial.completion_tokens,
                _round(trial.total_s),
                _round(trial.decode_tokens_per_s),
            )
            rows.append(row)
    longest = _longest_within(budget, [len(text) for text in texts])
    return {
        "fields": FIELDS,
        "trials": rows,
        "arms": [scrubbed(arm.label) for arm in arms],
        "tests": list(tests),
        "words": list(words),
        "passages": list(passages),
        "texts": [_cut(text, longest) for text in texts],
        "cut_at": longest,
    }


def _index() -> dict[Any, int]:
    """Make a table that gives each new key the next number."""
    return defaultdict(count().__next__)


def _round(value: float | None) -> float | None:
    return value and round(value, 3)


def _verdict(trial: Trial) -> str:
    if trial.outcome != "scored":
        return trial.outcome
    if trial.score is None:
        return "measured"
    return {0.0: "wrong", 1.0: "right"}.get(trial.score, "partly right")


def _prompt(arm: ShownArm, suite: Suite, test: Test) -> Iterator[HeadedText]:
    protocol = arm.arm.requested.protocol
    if suite.private:
        yield "Private", PRIVATE
    elif arm.record.is_imported:  # our own formatting was never applied to it
        yield "Prompt", "\n".join([test.input, *test.choices])
    elif test.haystack:
        kind, seed = test.haystack.kind, test.haystack.seed
        yield "Prompt", f"(A long prompt of the kind '{kind}', from seed {seed}. See round.json.)"
    elif by_likelihood(test, protocol):
        context, continuations = continuations_for(suite, test, protocol)
        yield "Prompt", context
        yield "Continuations", "\n".join(continuations)
    else:
        if system := arm.arm.sent.system_prompt:
            yield "System", system
        *before, asked = messages_for(suite, test, protocol)
        for at, message in enumerate(before):
            kind = "Example" if at < len(before) - len(test.earlier) else "Earlier"
            yield (
                "System" if message.role == "system" else f"{kind}, {message.role}",
                message.content,
            )
        yield "Prompt", asked.content


def _reply(trial: Trial) -> Iterator[HeadedText]:
    for turn in trial.turns:
        yield from _turn(turn, turn.role.capitalize())
    if not trial.turns:
        yield from _turn(trial, "Reply")


def _turn(said: Message | Trial, heading: str) -> Iterator[HeadedText]:
    content = said.reply if isinstance(said, Trial) else said.content
    if said.reasoning:
        yield "Reasoning", said.reasoning
    if content or not said.calls:
        yield heading, content
    for call in said.calls:
        yield "Tool call", f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})"


def _grade(arm: ShownArm, test: Test, trial: Trial) -> Iterator[HeadedText]:
    if test.notes:
        yield "Notes", test.notes
    if targets := targets_text(as_shown(test, arm.arm.requested.protocol)):
        yield "Target", targets
    if trial.answer is not None:
        yield "Answer read", trial.answer
    # These may quote an engine's or a sandbox's message, with its paths and addresses.
    for heading, why in [("Why", trial.why), *(("Check", why) for why in _reasons(trial))]:
        if why:
            yield heading, scrubbed(anonymous(why, arm.record))


def _reasons(graded: Trial | Grade) -> Iterator[str]:
    """Yield the reason of each check that has none within it."""
    for check in graded.checks:
        yield from _reasons(check) if check.checks else [check.why]


def _longest_within(budget: int, lengths: list[int]) -> int | None:
    """Return the length to which the longest texts must be cut, if any must."""
    for done, length in enumerate(sorted(lengths)):
        if length > (share := budget // (len(lengths) - done)):
            return max(share, SHORTEST_CUT)
        budget -= length
    return None


def _cut(text: str, longest: int | None) -> str:
    if longest is None or len(text) <= longest:
        return text
    half = longest // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"
