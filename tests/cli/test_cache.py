"""`whybench cache`, on a temporary cache with stand-ins for the engines and the quantiser."""

import os
import pty
from pathlib import Path

import pytest

from tests.models.samples import write_gguf
from tests.models.test_build import quantizer
from tests.scripted.lab import eventually
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.records.round import Build, Package
from whybench.store.lockfile import Lock
from whybench.system.installs import cache
from whybench.system.installs.environments import ensure_environment


def install(version):
    """Install a megabyte as conda does, by a hard link to its package."""

    def link(prefix):
        (package := cache.cache_folder("conda") / version).write_bytes(bytes(10**6))
        prefix.mkdir()
        (prefix / "llama-server").hardlink_to(package)
        return [Package(name="llama.cpp", version=version)]

    environment = ensure_environment(f"llama.cpp-{version}-cpu", [version], (), link, Progress())
    os.close(cache._in_use.pop(environment.prefix.name))  # as if this process had ended
    return environment


def entries(lab):
    return {entry["name"]: entry for entry in lab.json("cache", "list")["entries"]}


def quantising_round(lab, **script):
    write_gguf(lab.folder / "m.gguf", [("F16", 2)], "F16")
    build = lab.named_build("b", **script)
    quantizer(lab.folder / "b")
    return ["m.gguf", "--quant", "Q4_0", *build, "--order", "fixed", "--no-verify"]


def test_an_empty_cache(lab):
    assert "holds no engines" in lab.run("cache", "list").stdout
    assert "nothing to remove" in lab.run("cache", "prune").stdout


def test_an_engine_is_listed_and_freed_by_name_and_only_when_agreed(lab):
    old, new = install("1"), install("2")
    listed = entries(lab)
    assert listed["llama.cpp-1-cpu"]["size_bytes"] == pytest.approx(10**6, abs=500)
    assert listed["llama.cpp-1-cpu"]["last_used"]
    assert (listed["conda packages"]["size_bytes"], listed["conda packages"]["last_used"]) == (
        0,
        None,
    )

    assert "--yes" in lab.json("cache", "prune", expect=2)["error"]
    for unknown in ("llama.cpp-3", "", ".."):
        said = lab.json("cache", "prune", "llama.cpp-1", unknown, "--yes", expect=2)["error"]
        assert "It holds llama.cpp-1-cpu" in said
    assert entries(lab) == listed

    pruned = lab.json("cache", "prune", "llama.cpp-1", "--yes")
    assert pruned["freed_bytes"] == pytest.approx(10**6, abs=500)
    assert not old.prefix.exists()
    assert (new.prefix / "llama-server").stat().st_size == 10**6
    assert list(entries(lab)) == ["llama.cpp-2-cpu"]


@pytest.mark.parametrize(("answer", "stays"), [("y", False), ("", True)])
def test_a_terminal_is_asked(lab, answer, stays):
    environment = install("1")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    _, asked = lab.start("cache", "prune", stdin=terminal).communicate()
    os.close(keyboard)
    os.close(terminal)
    assert "llama.cpp-1-cpu" in asked
    assert "free 1 MB? [y/N]" in asked
    assert environment.prefix.exists() == stays


def test_an_engine_that_another_folders_lock_pins_is_spared(lab, tmp_path):
    pinned, other = install("1"), install("2")
    lock = Lock(tmp_path / "other" / "whybench.lock", describe_host())
    build = Build(engine="llama.cpp", origin="conda-forge", packages=pinned.packages)
    lock.hold_engine("llama.cpp", build)
    lock.save(Progress())

    assert str(lock.path) in lab.json("cache", "prune", "llama.cpp-1", "--yes", expect=2)["error"]
    assert "Kept llama.cpp-1-cpu: it is pinned by" in lab.run("cache", "prune", "--yes").stdout
    assert (pinned.prefix.exists(), other.prefix.exists()) == (True, False)

    lock.path.write_text("{")
    assert "damaged" in lab.json("cache", "prune", "--yes", expect=2)["error"]
    assert pinned.prefix.exists()


def test_a_built_model_is_spared_while_it_is_pinned_or_in_use(lab):
    flags = quantising_round(lab, replies={"Q-c": {"hang": True}})
    runner = lab.start("round", "--suite", "four.jsonl", *flags)
    try:
        eventually(lambda: any(note["prompt"] == "Q-c" for note in lab.asked()), patience_s=120)
        ((name, model),) = entries(lab).items()
        lock = lab.folder / "whybench.lock"
        assert name.endswith(" Q4_0")
        assert (model["kind"], model["pinned_by"]) == ("model", [str(lock)])
        pins = lock.read_text()
        lock.unlink()
        assert "is in use" in lab.json("cache", "prune", name, "--yes", expect=2)["error"]
    finally:
        runner.kill()
        runner.communicate()
    lock.write_text(pins)
    assert lab.json("cache", "prune", "--yes")["removed"] == []

    lock.unlink()
    (cache.cache_folder("models") / "unfinished-x").mkdir()
    assert len(lab.json("cache", "prune", "--yes")["removed"]) == 2
    assert list(Path(model["path"]).parent.iterdir()) == []
    assert (lab.folder / "m.gguf").exists()
