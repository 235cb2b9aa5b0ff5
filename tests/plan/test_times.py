import time
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybench.plan.options import check_deadline, read_deadline, read_duration


@given(st.integers(0, 99), st.integers(0, 99), st.integers(1, 99), st.sampled_from(["", " "]))
def test_a_duration_is_the_sum_of_its_parts(hours, minutes, seconds, space):
    text = space.join([f"{hours}h", f"{minutes}{space}min", f"{seconds}s"])
    assert read_duration(text) == hours * 3600 + minutes * 60 + seconds


@pytest.mark.parametrize("text", ["", "7", "0s", "-1h", "25:00", "7:60", "soon", "1h and more"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ValueError, match="like 07:00"):
        check_deadline(text)


@pytest.mark.parametrize(
    ("now", "until", "hours"),
    [
        ("2026-12-25T23:00", "07:00", 8),
        ("2026-12-25T06:30", "7:00", 0.5),
        ("2026-12-25T23:00", "1.5h", 1.5),
        ("2026-03-28T23:00", "07:00", 7),  # the clocks go forward
    ],
)
def test_a_time_of_day_is_the_next_one(now, until, hours):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        start = datetime.fromisoformat(now).astimezone()
        seconds = read_deadline(until, start).timestamp() - start.timestamp()
    time.tzset()
    assert seconds == hours * 3600
