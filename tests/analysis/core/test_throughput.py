from datetime import timedelta

import pytest

from tests.analysis.builders import BLANK_TRIAL
from tests.reports.written import EVENING
from whybench.analysis.core.throughput import throughput_of


def ran(start, seconds, tokens=10, outcome="scored"):
    started = EVENING + timedelta(seconds=start)
    changes = {"total_s": seconds, "completion_tokens": tokens, "outcome": outcome}
    return BLANK_TRIAL.but(started=started, **changes)


def test_overlaps_count_once_and_pauses_not_at_all():
    total = throughput_of([ran(0, 4), ran(1, 1), ran(3, 3), ran(100, 2)])
    assert (total.trials_per_s, total.tokens_per_s) == pytest.approx((4 / 8, 40 / 8))


def test_unknown_tokens_stay_unknown_and_failures_take_time_for_nothing():
    total = throughput_of([ran(0, 1, None), ran(1, 3, outcome="timeout")])
    assert (total.trials_per_s, total.tokens_per_s) == (pytest.approx(1 / 4), None)
    assert throughput_of([ran(0, None)]) is None
