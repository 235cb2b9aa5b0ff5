"""How often the scorers agree with labelled replies.

python -m benchmarks.scorer_agreement [DATA_FOLDER] [--disagreements]
"""

import argparse
from pathlib import Path

from tests.labelled_replies import (
    DATA,
    GSM8K,
    HARD_REPLIES,
    disagreements,
    gsm8k_prose,
    gsm8k_solutions,
    hard_replies,
)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the scorers with labelled replies.")
    parser.add_argument("data", nargs="?", type=Path, default=DATA)
    parser.add_argument("--disagreements", action="store_true", help="print each one")
    arguments = parser.parse_args()
    for name in (GSM8K, HARD_REPLIES):
        if not (arguments.data / name).exists():
            parser.error(f"{arguments.data} does not hold {name}")
    for source in (gsm8k_solutions, gsm8k_prose, hard_replies):
        replies = list(source(arguments.data))
        missed = disagreements(replies)
        agreed = len(replies) - len(missed)
        print(
            f"{source.__name__}: {agreed:,} of {len(replies):,} agree ({agreed / len(replies):.2%})"
            f"; {sum(not labelled.correct for labelled in missed)} wrong counted right"
        )
        for test, reply, correct in missed if arguments.disagreements else ():
            print(f"  target {test.target}, labelled {correct}: {reply[-160:]!r}")


if __name__ == "__main__":
    main()
