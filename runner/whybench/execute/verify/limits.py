"""Settings whose effect is plain in a single reply, or in the engine's counts for it."""

import re

from whybench.execute.verify.probe_client import PROMPTS, ProbeClient
from whybench.execute.verify.proof import Knob, Proof, applied, ignored, unverified
from whybench.records.finding import ProbeEvidence

CAPS = (3, 9)
STOP_TOKENS = 16
STOP_CUTS = 2  # one could be a reply that happened to end there
STOP_PROBES = 6
DRAFT_TOKENS = 48
# Drafts from n-grams need a long stretch that has been seen before.
ECHO = "Repeat this text:\n" + "The cat sat on the mat and the dog lay by the door. " * 6
CACHED = "Which of these is the odd one out: a pear, a plum, a fig, a lime, a brick or a date?"


def max_tokens(client: ProbeClient, _: Knob) -> Proof:
    for prompt in PROMPTS[:3]:
        replies = [client.ask(prompt, client.plain, cap) for cap in CAPS]
        for cap, reply in zip(CAPS, replies, strict=True):
            # A word is at least a token, whatever the server's own count says.
            tokens = max(len(reply.text.split()), reply.completion_tokens or 0)
            if tokens > cap + 1:  # some count the token that ends the reply
                reason = f"a reply capped at {cap} tokens had at least {tokens}"
                return ignored(reason, "behaviour", cap=cap, tokens=tokens)
        short, long = replies
        if short.finish_reason == long.finish_reason == "length" and short.text != long.text:
            reason = f"replies were cut at caps of {CAPS[0]} and {CAPS[1]} tokens"
            return applied(reason, "behaviour", caps=list(CAPS))
    return unverified("no reply was long enough to be cut")


def stop(client: ProbeClient, _: Knob) -> Proof:
    if client.arm.reasoning_tokens:
        return applied(
            "whybench applies it to the answer itself, so that it cannot cut the reasoning short",
            "client",
        )
    cuts: list[str] = []
    for prompt in PROMPTS[:STOP_PROBES]:
        whole = client.ask(prompt, client.plain, STOP_TOKENS).text
        if not (word := _new_word(whole)):
            continue
        text = client.ask(prompt, client.plain.but(stop=(word,)), STOP_TOKENS).text
        if text.partition(word)[2].strip():
            return ignored(f"a reply ran on past the stop string '{word}'", "behaviour", stop=word)
        if text.removesuffix(word).strip() == whole.partition(word)[0].strip():
            cuts.append(word)
        if len(cuts) == STOP_CUTS:
            return applied(f"{STOP_CUTS} replies ended at a stop string", "behaviour", stops=cuts)
    return unverified("no reply contained the stop string")


def _new_word(text: str) -> str | None:
    """Return the first appearance of a word, with others before and after it."""
    words = list(re.finditer(r"\w+", text))[1:-1]
    return next((word[0] for word in words if text.find(word[0]) == word.start()), None)


def prompt_cache(client: ProbeClient, knob: Knob) -> Proof:
    settings = client.plain.but(prompt_cache=knob.value)
    client.ask(CACHED, settings, 1)
    cached = client.ask(CACHED, settings, 1).cached_tokens
    if cached is None and client.server.empties_cache and not knob.value:
        return applied("whybench empties the server's cache before each test", "client")
    if cached is None:
        return unverified("the server does not count cached tokens")
    reason = f"{cached or 'no'} tokens of a repeated prompt came from the cache"
    if not cached and not client.arm.engine.pinned and knob.value:
        return unverified(f"{reason}, but the server may cache only longer prompts")
    verdict = applied if bool(cached) == knob.value else ignored
    return verdict(reason, "engine counts", cached_tokens=cached)


def speculative(client: ProbeClient, knob: Knob) -> Proof:
    reply = client.ask(ECHO, client.plain, DRAFT_TOKENS)
    counts: ProbeEvidence = {
        "drafted_tokens": reply.drafted_tokens,
        "accepted_tokens": reply.accepted_tokens,
    }
    drafted = reply.drafted_tokens or reply.accepted_tokens
    reason = f"the engine drafted {drafted or 'no'} tokens of a predictable reply"
    if not drafted and knob.value == "ngram":
        return unverified(f"{reason}, which may have repeated too little", **counts)
    verdict = applied if bool(drafted) == (knob.value != "none") else ignored
    return verdict(reason, "engine counts", **counts)
