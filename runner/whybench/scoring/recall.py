"""The `recall` scorer: how much of a text the reply gives back word for word."""

from whybench.errors import BadTarget
from whybench.records import Grade, Test
from whybench.scoring.scorer import NoAnswer, ScoredReply
from whybench.wordruns import trigrams, words_of


def recall(test: Test, reply: ScoredReply) -> Grade:
    """The share of the target's runs of three words in the reply. A shorter target is one run."""
    if not (words := words_of(test.target)):
        raise BadTarget("the scorer 'recall' needs words to look for.", "Give them as the target.")
    if not reply.text.strip():
        raise NoAnswer("nothing was recalled")
    if "".join(words) in "".join(words_of(reply.text)):  # even if it began within a word
        share = 1.0
    else:
        runs = set(trigrams(test.target))
        share = len(runs.intersection(trigrams(reply.text))) / max(1, len(runs))
    return Grade(outcome="scored", score=share, answer=None, why=f"recalls {share:.0%} of the text")
