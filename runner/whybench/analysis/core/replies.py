"""When two replies are the same, and when an arm's replies are meant to repeat."""

import json
from collections.abc import Hashable, Iterable, Sequence

from whybench.records.round import Arm, Trial
from whybench.records.suite import Message


def reply_of(trial: Trial) -> Hashable:
    """Return all that the model did in a trial. Two replies are the same if this is equal.

    Likelihoods differ in their last digits, so the option that they chose stands in for them.
    """
    return *reply_texts(trial), trial.answer if trial.logprobs else None


def replies_of(trials: Iterable[Trial]) -> set[Hashable]:
    return set(map(reply_of, trials))


def reply_texts(trial: Trial) -> tuple[str, str]:
    """Return the model's reasoning, and its answers with their tool calls, over all its turns."""
    if not (trial.turns or trial.calls):
        return trial.reasoning, trial.reply
    last = Message(
        role="assistant", content=trial.reply, reasoning=trial.reasoning, calls=trial.calls
    )
    turns = [turn for turn in trial.turns if turn.role == "assistant"] or [last]
    answers = (
        turn.content + "".join(f"{call.name}({json.dumps(call.arguments)})" for call in turn.calls)
        for turn in turns
    )
    return "\n".join(turn.reasoning for turn in turns), "\n".join(answers)


def is_greedy(arm: Arm) -> bool:
    """Say whether the arm always takes the likeliest token. An unknown temperature is not 0."""
    return arm.sent.temperature == 0 or arm.sent.top_k == 1


def is_deterministic(arm: Arm) -> bool:
    """Say whether a rerun should give the same reply: the arm is greedy, or has a fixed seed."""
    return is_greedy(arm) or arm.sent.sampler_seed is not None


def shared_length(a: Sequence[object], b: Sequence[object]) -> int:
    """Return the length of the longest common prefix."""
    differing = (at for at, (old, new) in enumerate(zip(a, b, strict=False)) if old != new)
    return next(differing, min(len(a), len(b)))
