"""Reading a reply's token probabilities, in the same form from every engine."""

from typing import Any

from whybench.engines.client.dig import dig, dig_list
from whybench.records.fingerprint import Step
from whybench.units import whole_characters

TOP = 5  # the most that every server gives
LOWEST = -1000  # below this, a server means that it has no figure
DECIMALS = 4
MAX_TOKEN_CHARACTERS = 64
# mlx_lm.server gives tokens as its vocabulary spells them.
WHITE_SPACE = str.maketrans("Ġ▁Ċĉ", "  \n\t")


def with_probabilities(body: dict[str, Any]) -> dict[str, Any]:
    return body | {"logprobs": True, "top_logprobs": TOP}


def read_steps(answer: object) -> list[Step]:
    """Read a whole answer's tokens. One that was drafted may come without probabilities."""
    return [_step(step) for step in dig_list(answer, "choices", 0, "logprobs", "content")]


def _step(step: object) -> Step:
    tops = dig_list(step, "top_logprobs")
    logprobs: dict[str, float] = {}
    for entry in [*tops[:TOP], step] if tops else ():
        value = dig(entry, "logprob")
        if (text := _text(entry)) and type(value) in (int, float) and LOWEST < value <= 0:
            logprobs.setdefault(text, round(value, DECIMALS))
    return Step(taken=_text(step), logprobs=logprobs)


def _text(entry: object) -> str:
    """Return a token's text, or nothing for a part of a character, which many tokens share."""
    token = dig(entry, "token")
    text = whole_characters(token[:MAX_TOKEN_CHARACTERS]) if isinstance(token, str) else ""
    return "" if "\ufffd" in text else text.translate(WHITE_SPACE)
