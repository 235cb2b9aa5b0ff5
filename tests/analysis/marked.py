"""Rounds in a lab like the user's: marks out of 20, rare stalls, and replies that never repeat.

The planner and the analyses are the real ones. The trials are made up in memory, which is quick.
"""

import numpy as np

MARKS, TESTS = 20, 13
STEADY_LOSS, VOLATILE_LOSS, STALL_RATES = (0, 0.8), 1.5, (0.05, 0.2)
VOLATILE_SHARE = 3 / 13
# The mean score over all tests like these.
TRUE_SCORE = 100 * (
    (1 - VOLATILE_SHARE) * (1 - np.mean(STEADY_LOSS) / MARKS)
    + VOLATILE_SHARE * (1 - VOLATILE_LOSS / MARKS) * (1 - np.mean(STALL_RATES))
)
SPEED_NOISE, AUTOCORRELATION, PASS_DRIFT = 0.05, 0.5, 0.04
TRIAL_S = 300


def draw_tests(draw, is_volatile):
    """Each test's mean loss in marks, and its rate of stalls."""
    shape = np.shape(is_volatile)
    losses = np.where(is_volatile, VOLATILE_LOSS, draw.uniform(*STEADY_LOSS, shape))
    return losses, np.where(is_volatile, draw.uniform(*STALL_RATES, shape), 0)


def draw_means(draw, losses, stall_rates, runs):
    """Each test's mean score over so many runs."""
    shape = (runs, *losses.shape)
    return ((1 - draw.poisson(losses, shape) / MARKS) * (draw.random(shape) >= stall_rates)).mean(0)
