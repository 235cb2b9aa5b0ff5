"""The scripted server poses as llama-server here, so that builds and weights can be swapped."""

import hashlib
import json
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler
from socketserver import TCPServer

import pytest

from tests.models.samples import weights_of, write_gguf
from whybench.engines.llama_cpp.builds import TARGETS
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.store.lockfile import Lock

ON_THE_CPU = ["--order", "fixed", "--set", "gpu_layers=0"]


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def alter(path):
    before = sha256(path)
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    return before, sha256(path)


@pytest.fixture
def pinned(lab):
    write_gguf(lab.folder / "my model: v2.gguf")
    lab.write("my build/lib/libggml-cpu.so", "kernels")
    flags = ["my model: v2.gguf", "--engine", f"llama.cpp@{lab.own_build()}", *ON_THE_CPU]
    assert "Created whybench.lock" in lab.run("round", "--suite", "four.jsonl", *flags).stderr
    return flags


def test_the_record_identifies_what_ran_and_a_rerun_leaves_the_lock_alone(lab, pinned):
    lock = (lab.folder / "whybench.lock").read_bytes()
    (arm,) = lab.round(*pinned)["arms"]

    assert (lab.folder / "whybench.lock").read_bytes() == lock
    assert arm["weights"]["sha256"] == sha256(lab.folder / "my model: v2.gguf")
    assert arm["engine"]["commit"] == "abc1234"
    assert set(arm["engine"]["files"]) == {"llama-server", "libggml-cpu.so"}
    argv = " ".join(lab.asked()[-1]["argv"])
    assert "--parallel 1 --ctx-size 768 --n-gpu-layers 0" in argv


def test_a_swapped_library_is_refused_with_both_hashes(lab, pinned):
    hashes = alter(lab.folder / "my build/lib/libggml-cpu.so")
    for arguments in (pinned, ["--from", "latest"]):
        error = lab.round(*arguments, expect=3)["error"]
        assert all(word in error for word in ("libggml-cpu.so", *hashes))
    assert len(lab.json("list")["rounds"]) == 1


def test_other_weights_are_refused_until_they_are_repinned(lab, pinned):
    hashes = alter(lab.folder / "my model: v2.gguf")
    error = lab.round(*pinned, expect=3)["error"]
    assert all(word in error for word in ("--repin", *hashes))

    lab.round(*pinned, "--repin")
    assert hashes[1] in (lab.folder / "whybench.lock").read_text()
    assert hashes[0] in lab.json("round", "--from", "latest~1", expect=3)["error"]


def test_repinning_drops_a_models_old_quants_and_keeps_all_its_new_ones(tmp_path):
    write_gguf(model := tmp_path / "m.gguf")
    for quants, repin in [(["Q2_K"], False), (["Q4_0", "Q8_0"], True)]:
        lock = Lock(tmp_path / "whybench.lock", describe_host(), repin=repin)
        for quant in quants:
            lock.hold_weights("m", weights_of(model).but(revision="abc", quant=quant))
        lock.save(Progress())
    assert len(lock.models["m"].weights) == 2
    assert "Q2_K" not in lock.path.read_text()


@pytest.fixture
def releases(lab, monkeypatch):
    folder = lab.folder / "releases"
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with TCPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv(
            "WHYBENCH_LLAMA_RELEASES", f"http://127.0.0.1:{server.server_address[1]}"
        )
        yield folder
        server.shutdown()


def test_a_release_archive_is_pinned_by_its_hash(lab, releases, tmp_path):
    host = describe_host()
    target = TARGETS[host.platform]
    if host.accelerator == "cuda":
        target = target.replace("-", "-cuda-12.8-")
    name = f"llama-b99-bin-{target}.tar.gz"
    (releases / "b99").mkdir(parents=True)
    for archive_name, member in ((name, "llama-server"), (f"cudart-{name}", "libcudart.so")):
        with tarfile.open(releases / "b99" / archive_name, "w:gz") as archive:
            archive.add(lab.own_build(), f"llama-b99/{member}")
    write_gguf(lab.folder / "m.gguf")
    flags = ["m.gguf", "--engine", "llama.cpp@b99", *ON_THE_CPU]

    assert lab.round(*flags)["arms"][0]["engine"]["origin"] == "release"
    (pins,) = json.loads((lab.folder / "whybench.lock").read_text())["platforms"].values()
    assert list(pins["engines"]) == ["llama.cpp@b99"], "a named build never moves the default pin"

    shutil.rmtree(tmp_path / "cache")
    hashes = alter(releases / "b99" / name)
    error = lab.round(*flags, expect=3)["error"]
    assert all(value in error for value in hashes)
