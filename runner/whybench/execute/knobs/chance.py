"""How far chance alone can go. Together, these two tests raise under 3% of false alarms."""

import math
import statistics
from collections.abc import Sequence

# The tally is judged after each of up to 12 triples. At this level for each look, a knob that
# does nothing passes one of them 2.3% of the time, and four triples out of four are enough.
LOOK_LEVEL = 0.013
MAX_LOOKS = 12
LENGTH_PROBES = 12
T_BOUND = 3.106  # Student's t with 11 degrees of freedom, one-sided at 0.005


def binomial_tail(hits: int, tries: int) -> float:
    """The chance that one given reply of three is the odd one at least this often."""
    ways = sum(math.comb(tries, k) << (tries - k) for k in range(hits, tries + 1))
    return ways / math.pow(3, tries)


def is_decisive(hits: int, misses: int) -> bool:
    return hits + misses <= MAX_LOOKS and binomial_tail(hits, hits + misses) <= LOOK_LEVEL


def is_hopeless(misses: int) -> bool:
    return not is_decisive(MAX_LOOKS - misses, misses)


def is_positive(differences: Sequence[float]) -> bool:
    """Whether the mean of LENGTH_PROBES differences is above zero."""
    error = statistics.stdev(differences) / math.sqrt(len(differences))
    return statistics.fmean(differences) > T_BOUND * error
