import os
import time

import pytest

from whybench.errors import BadInput
from whybench.files.text import read_text
from whybench.system.process import ChildFailed, call_in_child


def test_the_call_runs_in_another_process():
    assert call_in_child(os.getpid) != os.getpid()


def test_our_own_errors_come_back_as_they_were_raised(tmp_path):
    with pytest.raises(BadInput, match="does not exist"):
        call_in_child(read_text, tmp_path / "missing")


@pytest.mark.parametrize(
    ("call", "cause"), [((int, "x"), "invalid literal"), ((os._exit, 9), "killed")]
)
def test_any_other_failure_is_named(call, cause):
    with pytest.raises(ChildFailed, match=cause):
        call_in_child(*call)


def test_a_call_that_hangs_is_ended():
    with pytest.raises(TimeoutError):
        call_in_child(time.sleep, 600, timeout_s=0.5)
