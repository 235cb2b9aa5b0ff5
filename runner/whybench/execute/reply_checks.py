"""What every reply is checked for, since a server can change after it has passed its probes."""

import math
import re
from typing import Any

from whybench.engines import Failure, Reply
from whybench.errors import Untrusted
from whybench.records.finding import Evidence, Finding
from whybench.records.round import Arm, Flag
from whybench.records.suite import Message

SPECIAL_TOKENS = 2  # by which two honest counts of one text can differ
MIN_WORDS = 200  # below this, no server needs to cut
TOKENS_A_WORD = 0.9  # tokenizers split at spaces, so the true figure is above 1
USUAL_TOKENS_A_WORD = 1.2  # for a count that sits right on a context's size
CHARS_A_TOKEN = 16  # four times the usual
TAIL_CHARS = 12_000
ANCHOR_CHARS = 16
MIN_TURNS = 4
MIN_CHARS = 120  # a rule of dashes or a row of zeros is no loop


def signature_of(reply: Reply) -> dict[str, str]:
    named = {"model": reply.model, "build": reply.fingerprint}
    return {what: name for what, name in named.items() if name}


def with_model_check(arm: Arm) -> Arm:
    """Mark the arm if another model answered. Some servers use whichever one is loaded."""
    answering = arm.signature.get("model", arm.model)
    asked, told = (
        re.sub(r".*/|\.gguf$|:latest$", "", name.lower()) for name in (arm.model, answering)
    )
    if asked in told or told in asked:
        return arm
    summary = f"The server was asked for the model {arm.model}, and {answering} answered."
    evidence: Evidence = {"value": arm.model, "answered": answering}
    finding = Finding.of("knob", "model", "ignored", summary, arm=arm.name, **evidence)
    return arm.but(knobs=(*arm.knobs, finding))


def check_signature(arm: Arm, reply: Reply) -> None:
    for what, name in signature_of(reply).items():
        if arm.signature.get(what, name) != name:
            raise Untrusted(
                f"Another {what} is answering: it was '{arm.signature[what]}', and is now "
                f"'{name}'.",
                "Load the original model in the server again, and no other.",
            )


def too_long(tokens: int | None, context: int | None) -> Failure | None:
    """Return an overflow if the prompt does not fit, since some servers would cut it silently."""
    if tokens and context and tokens >= context:
        message = f"the prompt has {tokens:,} tokens, and the context holds {context:,}"
        return Failure("overflow", message)
    return None


def cut_short(
    body: dict[str, Any], tokens: int | None, context: int | None, reply: Reply
) -> Failure | None:
    """Say if the server read less than it was sent. `tokens` is its own count if it gave one."""
    if reply.failure or not reply.prompt_tokens:
        return None
    read = reply.prompt_tokens
    if (reply.cached_tokens or 0) > read:  # this server counts the two apart
        read += reply.cached_tokens or 0
    # Ollama's /v1 cuts a prompt to the context's size, and LM Studio may answer it with nothing.
    if not tokens and context and read >= context:
        return Failure("overflow", f"the prompt filled the context of {context:,} tokens")
    if tokens:
        is_cut, sent = read < tokens - SPECIAL_TOKENS, f"{tokens:,} tokens"
    else:
        words = [word for turn in body["messages"] for word in (turn["content"] or "").split()]
        limit = context or 2 ** round(math.log2(read))
        rate = USUAL_TOKENS_A_WORD if abs(read - limit) <= SPECIAL_TOKENS else TOKENS_A_WORD
        fewest = max(len(words) * rate, sum(map(len, words)) / CHARS_A_TOKEN)
        is_cut = MIN_WORDS < fewest > read
        sent = f"{len(words):,} words"
    message = f"the server read {read:,} tokens of a prompt of {sent}, so it cut the prompt"
    return Failure("overflow", message) if is_cut else None


def flags_of(arm: Arm, reply: Reply, message: Message, budget: int) -> set[Flag]:
    flags: set[Flag] = set()
    if arm.sent.thinking is False and message.reasoning.strip():
        flags.add("reasoned")
    if reply.finish_reason == "cancelled" or (reply.completion_tokens or 0) > budget + 1:
        flags.add("over-cap")
    return flags


def ends_in_loop(text: str) -> bool:
    """Say if the text ends with one passage said over and over, perhaps under a rising number."""
    tail = re.sub(r"(?m)^(\W*)\d+(?=[.)] )", r"\1#", text[-TAIL_CHARS:])
    anchor, end = tail[-ANCHOR_CHARS:], len(tail) - 1
    # Each earlier place of the last few characters suggests a period.
    while (start := tail.rfind(anchor, 0, end)) >= 0:
        period = len(tail) - len(anchor) - start
        span = max(MIN_TURNS * period, MIN_CHARS)
        if span > len(tail):
            break
        if tail[-span:-period] == tail[period - span :]:
            return True
        end = start + len(anchor) - 1
    return False
