import pytest

from tests.scripted.lab import eventually, is_gone
from whybench.errors import WhybenchError
from whybench.system.process import Child, run_tool


def test_grandchildren_end_with_the_block_even_if_they_ignore_sigterm(tmp_path):
    log = tmp_path / "log"
    with Child(["sh", "-c", "(trap '' TERM; exec sleep 60) & echo $!; wait"], log):
        grandchild = int(eventually(log.read_text))
        assert not is_gone(grandchild)
    eventually(lambda: is_gone(grandchild))


@pytest.mark.parametrize(
    ("command", "words"),
    [(["sh", "-c", "echo oops; exit 3"], "oops"), (["/no/such"], "cannot run")],
)
def test_a_tool_that_fails_is_quoted(command, words):
    with pytest.raises(WhybenchError, match=f"(?s)Could not try.*{words}.*Mend it"):
        run_tool(command, job="try", remedy="Mend it.")
