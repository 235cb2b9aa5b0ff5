import io
from types import SimpleNamespace

import pytest

from tests.scripted.lab import eventually
from whybench.errors import Untrusted
from whybench.fleet import transport
from whybench.fleet.reporting import Listener, Reporter
from whybench.progress import Progress
from whybench.store.writing import RoundWriter

FLOOD = "import sys\nfor n in range(3000): print(f'{n:999}')\nsys.stdout.flush()\nsys.stdin.read()"


def test_a_relay_holds_little_loses_nothing_and_ends_a_forgotten_order(tmp_path, monkeypatch):
    (tmp_path / "flood.py").write_text(FLOOD)
    tasks = {"key": None}
    worker = SimpleNamespace(state=SimpleNamespace(tasks=tasks))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(transport, "get_worker", lambda: worker)
    monkeypatch.setattr(transport, "MAX_HELD_BYTES", 100_000)
    running, batches = transport.Relay("key", "flood", b""), []

    eventually(lambda: batches.append(running.fetch()[0]) or sum(map(len, batches)) == 3_000_000)
    assert max(map(len, batches)) < 100_000 + transport.READ_BYTES
    assert list(map(int, b"".join(batches).split())) == list(range(3000))
    assert running.fetch() == (b"", False)
    tasks.clear()
    eventually(lambda: running.fetch()[1])


def test_reports_arrive_with_their_host_and_without_the_api_key(tmp_path, monkeypatch):
    monkeypatch.setenv("WHYBENCH_API_KEY", "a-secret-key")
    (there := tmp_path / "there").mkdir()
    reporter, events = Reporter(wire := io.BytesIO()), []
    with reporter.writing(there) as writer:
        writer.event("waited", seconds=2)
        (there / "pass-1.log").write_bytes(b"key a-secret-key\n\xff torn")
    reporter.fail(Untrusted("A pin is broken.", "Mend it."))

    listener = Listener("host-1", Progress(), RoundWriter(tmp_path, [], [], events))
    *reports, failure = wire.getvalue().splitlines()
    for line in reports:
        listener.hear(line)
    assert events[0].endswith('"event": "waited", "seconds": 2, "host": "host-1"}')
    assert (tmp_path / "pass-1.log").read_bytes() == b"key ************\n\xff torn"
    with pytest.raises(Untrusted, match="On host-1: A pin is broken"):
        listener.hear(failure)
