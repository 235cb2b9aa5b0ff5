import pytest

from tests.scripted.lab import is_gone
from whybench.engines import Load, launching
from whybench.errors import Untrusted


def test_an_older_server_on_the_port_is_not_taken_for_our_child(serve, tmp_path, monkeypatch):
    squatter = serve()
    monkeypatch.setattr(launching, "free_port", lambda: squatter.server_address[1])

    with (
        pytest.raises(Untrusted, match="did not start"),
        launching.launch(lambda _: ["sleep", "60"], Load(None), tmp_path / "log"),
    ):
        pass
    assert squatter.asked == []


def test_an_engine_that_endangers_the_host_while_it_loads_is_stopped(tmp_path):
    pids = []
    load = Load(None, on_process=pids.append, reason_to_halt=lambda: "swap is growing")
    with (
        pytest.raises(launching.StartFailed, match="swap is growing"),
        launching.launch(lambda _: ["sleep", "60"], load, tmp_path / "log"),
    ):
        pass
    assert is_gone(*pids)


def failed_start(script, tmp_path):
    with (
        pytest.raises(launching.StartFailed) as failure,
        launching.launch(lambda _: ["sh", "-c", script], Load(None), tmp_path / "log"),
    ):
        pass
    return failure.value


def test_a_failed_start_quotes_the_first_error_however_much_follows(tmp_path):
    failure = failed_start("echo '0.00.1 E init: no such device'; seq 100; exit 1", tmp_path)
    assert "init: no such device" in failure.cause
    assert "memory" not in str(failure)


@pytest.mark.parametrize(
    ("script", "is_certain"),
    [
        ("echo 'error loading model: unable to allocate CUDA0 buffer'; seq 100; exit 1", True),
        ("echo 'RuntimeError: [METAL] Command buffer failed: Insufficient Memory'; exit 1", True),
        ("kill -KILL $$", False),
    ],
)
def test_memory_is_blamed_on_evidence(script, is_certain, tmp_path):
    failure = failed_start(script, tmp_path)
    assert "Free some memory" in failure.remedy
    assert failure.lacks_memory is is_certain
