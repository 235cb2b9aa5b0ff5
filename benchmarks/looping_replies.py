"""Does reading a reply that loops take time in step with its length?

    python -m benchmarks.looping_replies

Each reader gets a loop of markup, and one four times as long. Linear work gives a ratio of 4, and
quadratic work 16. Exits with 1 if a ratio is over 8.
"""

import sys
import timeit
from functools import partial

from whybench.chat.reasoning import split_reasoning
from whybench.chat.toolcalls.native import parse_native
from whybench.chat.toolcalls.sending import parse_prompted
from whybench.records.suite import Test
from whybench.scoring.grader import grade

LENGTH, MAX_RATIO = 20_000, 8
PIECES = (
    "<think>",
    "a</think>",
    "<|channel|>a",
    "<tool_call>",
    "CALL f {",
    "answer is ",
    "\\boxed{",
    "1 (",
)


def scorer(name):
    test = Test(id="1", input="?", target="1", scorer=name, choices=("1", "2"))
    return partial(grade, test, finished=True)


READERS = {
    "reasoning": split_reasoning,
    "native calls": parse_native,
    "prompted calls": parse_prompted,
    "number": scorer("number"),
    "choice": scorer("choice"),
}


def seconds(read, length):
    texts = [piece * (length // len(piece)) for piece in PIECES]
    return min(timeit.repeat(lambda: list(map(read, texts)), number=1, repeat=3))


if __name__ == "__main__":
    ratios = {name: seconds(f, 4 * LENGTH) / seconds(f, LENGTH) for name, f in READERS.items()}
    print("\n".join(f"{name}: {ratio:.1f}" for name, ratio in ratios.items()))
    sys.exit(max(ratios.values()) > MAX_RATIO)
