"""Fitting prompts and contexts to each other."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from whybench.chat.lm_eval import budget_for
from whybench.records.round import Arm
from whybench.records.suite import Test

CONTEXT_STEP = 256  # llama.cpp rounds up to this
TASK_WINDOW = 8192  # for a task that names none
# A long-context test fills no more than this unless `context` is set, since a model's whole
# window can take more memory than its weights.
HAYSTACK_WINDOW = 32_768
UNKNOWN_WINDOW = 4096  # what most servers load a model with
RETRY_TOKENS = 64  # for the request to try again, and the template around it


def prompt_room(context: int, budget: int) -> int:
    """Return the room for a prompt. A reply's budget gives way at half of the context."""
    return context - min(budget, context // 2) - 1


def task_window(test: Test, context: int | None, budget: int) -> int:
    wanted = (test.task and test.task.window) or TASK_WINDOW
    return min(wanted, prompt_room(context, budget)) if context else wanted


def context_needed(arm: Arm, tests: Sequence[Test], longest_prompt: int) -> int:
    retries = arm.requested.protocol.retries
    windows = [task_window(test, None, 0) for test in tests if test.task]
    answers = max(arm.sent.max_tokens or test.max_tokens for test in tests)
    # No token is shorter than a byte, which bounds a turn, and a target whose likelihood is wanted.
    later = max(
        sum(arm.budget(test) + len(turn.input.encode()) + RETRY_TOKENS for turn in test.turns)
        for test in tests
    )
    needed = max([longest_prompt + max(later, retries * (answers + RETRY_TOKENS)), *windows])
    needed += max(
        len(t.target.encode()) if t.measure == "likelihood" else budget_for(arm, t) for t in tests
    )
    return math.ceil((needed + 1) / CONTEXT_STEP) * CONTEXT_STEP


def haystack_window(arm: Arm) -> int | None:
    """Return the tokens for a prompt and its answer. None if the server does not say."""
    asked = arm.requested.settings.context
    loaded = (
        arm.weights.trained_context
        if arm.weights and arm.is_managed
        else arm.effective.get("context")
    )
    if not isinstance(limit := asked or loaded, int):
        return None
    window = prompt_room(limit, arm.reasoning_tokens)
    return window if asked else min(window, HAYSTACK_WINDOW)


def longest(requests: Iterable[tuple[int, Callable[[], int]]]) -> int:
    """Return the most tokens in any request, given a bound on each and a slow way to count them."""
    most = 0
    for bound, count in sorted(requests, key=lambda request: -request[0]):
        if bound <= most:
            break
        most = max(most, count())
    return most


def shorten_prompt(
    test: Test, keep: Literal["head", "tail"], room: int, size: Callable[[Test], int]
) -> Test:
    """Return the test with as much of its input as fits."""

    def keeping(characters: int) -> Test:
        start = 0 if keep == "head" else len(test.input) - characters
        return test.but(input=test.input[start : start + characters])

    if size(test) <= room:
        return test
    fits, overflows = 0, len(test.input)
    while overflows - fits > 1:
        middle = (fits + overflows) // 2
        fits, overflows = (middle, overflows) if size(keeping(middle)) <= room else (fits, middle)
    return keeping(fits) if fits else test  # with nothing left of it, it is an overflow
