"""Pins of real engines' builds, moved and broken as a user would."""

import json
import shutil

import pytest

from tests import real, tiny
from whybench.progress import Progress
from whybench.system.installs.cache import file_sha256

pytestmark = pytest.mark.real


@pytest.mark.parametrize(
    ("engine", "old", "new"), [("llama.cpp", "8646", "9222"), ("mlx", "0.32.1", "0.32.2")]
)
def test_an_upgrade_is_logged_and_leaves_the_old_build_usable(lab, engine, old, new):
    lab.run("engine", "install", f"{engine}@{old}")
    note = "Trying a newer build"
    done = lab.json("engine", "upgrade", f"{engine}@{new}", tiny.reasoner(), "--note", note)

    log = (lab.folder / "whybench.upgrades.txt").read_text()
    assert all(part in log for part in (old, new, note, "Applied on both"))
    changes = done["changes"]
    assert changes["replies"]["compared"] == 6
    for knob in ("temperature", "thinking"):
        assert changes["knobs"][knob] == {"old": "applied", "new": "applied"}
    assert min(changes["decode_tokens_per_s"].values()) > 0
    (pins,) = json.loads((lab.folder / "whybench.lock").read_text())["platforms"].values()
    assert pins["engines"][engine]["version"] == new
    assert lab.json("engine", "install", done["old_kept_as"])["build"] == done["old"]


def test_a_library_of_another_build_under_a_pinned_one_is_refused(lab, tmp_path, monkeypatch):
    weights = real.model("gguf", source=tiny.reasoner()).path
    donor, shared = (real.engine("llama.cpp", build).tools.parent for build in ("8646", "9222"))
    copy = tmp_path / "cache/environments" / shared.name
    shutil.copytree(shared, copy, symlinks=True)
    monkeypatch.setenv("WHYBENCH_CACHE", str(tmp_path / "cache"))
    lab.run("engine", "install", "llama.cpp@9222")

    library = next(copy.glob("lib/libggml-base.*")).resolve()
    assert library.is_relative_to(copy.resolve())
    pinned = file_sha256(library, Progress())
    shutil.copyfile(next(donor.glob("lib/libggml-base.*")), library)
    error = lab.json("round", weights, expect=3)["error"]

    assert all(part in error for part in (library.name, pinned, file_sha256(library, Progress())))
    assert not (lab.folder / "results").exists()
