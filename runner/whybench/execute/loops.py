"""Noticing that a reply has fallen into a loop."""

import re

TAIL_CHARS = 12_000
ANCHOR_CHARS = 16
MIN_TURNS = 4
MIN_CHARS = 120  # a rule of dashes or a row of zeros is no loop


def ends_in_loop(text: str) -> bool:
    """Whether the text ends with one passage said over and over, perhaps under a rising number."""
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
