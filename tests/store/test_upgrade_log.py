import pytest

from whybench.errors import BadInput, Untrusted
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.records.round import Build
from whybench.store.lockfile import Lock, log_beside, logging_upgrade


def test_an_entry_is_taken_back_if_the_pin_could_not_move(tmp_path):
    log = log_beside(tmp_path / "lab.lock")
    for entry in ("first", "second"):
        with logging_upgrade(log, entry):
            assert entry in log.read_text()
    with pytest.raises(OSError, match="full"), logging_upgrade(log, "third"):
        raise OSError("full")
    assert log.read_text() == "first\n\n\nsecond\n"


def test_a_log_that_cannot_be_written_is_refused_at_once(tmp_path):
    (tmp_path / "lab.upgrades.txt").mkdir()
    with pytest.raises(BadInput, match="cannot be written"):
        log_beside(tmp_path / "lab.lock")


def test_a_pin_that_another_whybench_moved_meanwhile_is_kept(tmp_path):
    path, host = tmp_path / "lab.lock", describe_host()
    slow, quick = Lock(path, host), Lock(path, host)
    for lock, version in ((slow, "1"), (quick, "2")):
        lock.engines["mlx"] = Build(engine="mlx", origin="pypi", version=version)
    quick.save(Progress())

    with pytest.raises(Untrusted, match="meanwhile"):
        slow.save(Progress())
    assert Lock(path, host).engines["mlx"].version == "2"
