"""The scripted server poses as builds of llama-server, and the workflows are called in-process."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.models.samples import write_gguf
from tests.scripted.lab import SERVER
from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.records.settings import Settings
from whybench.reports.terminal.engines import upgrade_text
from whybench.store.lockfile import Lock
from whybench.workflows import upgrade as workflow
from whybench.workflows.engines import install_engine, list_engines
from whybench.workflows.request import request_from_flags

LOCK, LOG = Path("whybench.lock"), Path("whybench.upgrades.txt")


@pytest.fixture(autouse=True)
def small(lab, monkeypatch):
    write_gguf(lab.folder / "m.gguf")
    monkeypatch.setattr(workflow, "SETTINGS", Settings(max_tokens=8, gpu_layers=0))
    monkeypatch.setattr(workflow, "KNOBS", Settings(thinking=False, gpu_layers=0))
    monkeypatch.setattr(workflow, "ORDERS", ("fixed",))
    monkeypatch.setattr(workflow, "TESTS", 2)


@pytest.fixture
def build(lab):
    def write(name, **script):
        path = lab.write(f"{name}/script.json", json.dumps({"template": "{prompt}", **script}))
        command = shlex.join([sys.executable, "-S", str(SERVER), str(path)])
        server = lab.write(f"{name}/llama-server", f'#!/bin/sh\nexec {command} "$@"\n')
        server.chmod(0o755)
        lab.write(f"{name}/libggml.so", name)
        return f"llama.cpp@{server}"

    return write


def install(engine):
    return install_engine(engine, LOCK, Progress())


def upgrade(engine, note="because"):
    request = request_from_flags({"model": "m.gguf"}, Progress())
    return workflow.upgrade_engine(engine, note, request, Progress())


def pins():
    return Lock(LOCK, describe_host()).engines


def test_install_pins_what_is_not_pinned_and_moves_nothing(build):
    first, _ = install(one := build("one"))
    second, bare = install(two := build("two"))

    assert bare == first != second
    (listed,) = [stock for stock in list_engines(LOCK) if stock.name == "llama.cpp"]
    assert listed.pins == {"llama.cpp": first, one: first, two: second}


def test_an_upgrade_says_what_changed_logs_it_and_keeps_the_old_build(build, lab):
    old, _ = install(one := build("one", print="n_threads = 4"))
    two = build("two", print="n_threads = 8", replies={"Japan": {"content": ["Tokyo\x1b[2J"]}})
    done = upgrade(two, "for the\nnew kernels")

    assert pins() == {"llama.cpp": done.new, two: done.new, one: old}
    assert done.changes.defaults["threads"].model_dump() == {"old": 4, "new": 8}
    assert list(done.changes.replies.changed) == ["capital"]
    assert done.changes.knobs["thinking"].old == done.changes.knobs["thinking"].new == "ignored"
    for text in (LOG.read_text(), upgrade_text(done)):
        told = ("for the new kernels", "threads: 4 → 8", "1 of 2 changed", "rough guide", one)
        assert all(part in text for part in told)
        assert "\x1b" not in text
    assert not list(lab.folder.glob(".*"))


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ({"exit": 1}, WhybenchError),
        ({"replies": {"Japan": {"status": 500, "message": "boom"}}}, Untrusted),
    ],
)
def test_a_failure_leaves_the_lock_as_it_was_and_logs_nothing(build, lab, script, error):
    install(build("one"))
    before = LOCK.read_bytes()

    with pytest.raises(error, match="The lock file was not changed"):
        upgrade(build("two", **script))
    assert LOCK.read_bytes() == before
    assert not [*lab.folder.glob(".*"), *lab.folder.glob("*.txt")]


def test_the_remedy_for_a_rebuilt_binary_works_and_admits_that_nothing_was_compared(build, lab):
    other, _ = install(build("other"))
    install(own := build("my own"))
    lab.write("my own/libggml.so", "rebuilt")
    with pytest.raises(Untrusted) as refusal:
        install(own)

    suggested = shlex.split(refusal.value.remedy.partition("engine upgrade ")[2])[0]
    done = upgrade(suggested)

    assert install(own) == (done.new, other)
    assert (done.changes.replies, done.changes.defaults, done.old_kept_as) == (None, None, None)
    assert "Not run, so nothing was compared" in LOG.read_text()
    assert "libggml.so" in done.old_not_run


def test_a_pinned_build_that_is_gone_does_not_bar_the_way(build, lab):
    install(build("one"))
    shutil.rmtree(lab.folder / "one")
    done = upgrade(build("two"))

    assert "is gone" in done.old_not_run
    assert pins()["llama.cpp"] == done.new


def test_what_is_no_upgrade_is_refused_before_anything_runs(build, lab):
    install(one := build("one"))
    for engine, note, cause in [
        ("llama.cpp", "why", "Name the build"),
        ("mlx", "why", "not pinned"),
        (one, "why", "already"),
        ("lama.cpp@1", "why", "Did you mean"),
        ("llama.cpp@./nowhere", "why", "no executable"),
        (build("two"), " ", "--note"),
        (build("two"), "\x1b[2J", "--note"),
    ]:
        with pytest.raises(BadInput, match=cause):
            upgrade(engine, note)
    assert not (lab.folder / "results").exists()
