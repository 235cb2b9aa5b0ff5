import hashlib
import os
from pathlib import Path

import pytest

from whybench.progress import Progress
from whybench.records.round import Package
from whybench.system.installs.cache import file_sha256
from whybench.system.installs.environments import ensure_environment


def test_a_file_is_hashed_once_and_again_when_it_changes(tmp_path, monkeypatch):
    path = tmp_path / "weights"
    path.write_bytes(b"one")
    first = file_sha256(path, Progress())
    with monkeypatch.context() as unreadable:
        opener = Path.open
        unreadable.setattr(Path, "open", lambda p, *a, **k: p != path and opener(p, *a, **k))
        assert file_sha256(path, Progress()) == first == hashlib.sha256(b"one").hexdigest()

    path.write_bytes(b"two")
    os.utime(path, (1, 1))
    assert file_sha256(path, Progress()) == hashlib.sha256(b"two").hexdigest()


def test_an_environment_never_updates_itself_and_a_pin_gets_its_own():
    def ensure(installs, pinned=()):
        def install(prefix):
            prefix.mkdir()
            if installs is None:
                raise KeyboardInterrupt
            return [Package(name="engine", version=installs)]

        return ensure_environment("engine", ["engine"], pinned, install, Progress())

    with pytest.raises(KeyboardInterrupt):
        ensure(None)
    first = ensure("1")
    assert ensure("2") == ensure("2", first.packages) == first
    pinned = ensure("0", (Package(name="engine", version="0"),))
    assert pinned.prefix != first.prefix
    assert ensure("2") == first
