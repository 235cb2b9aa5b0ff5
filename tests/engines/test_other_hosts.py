"""What is installed on a Mac or for CUDA, as far as a host with neither can tell."""

import io
import runpy
import sys
import tarfile
import threading
from collections import defaultdict
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from unittest.mock import MagicMock

import pytest

from whybench.engines import MANAGED, mlx
from whybench.engines.python_engine import WORKERS
from whybench.engines.workers import serving
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.round import Host
from whybench.system.installs import python as python_installs

CUDA = Host(platform="linux-64", accelerator="cuda", os="Linux", cpu="x", cores=8, memory_bytes=1)
MAC = CUDA.but(platform="osx-arm64", accelerator="metal")


@pytest.fixture
def publish(tmp_path, monkeypatch):
    (release := tmp_path / "releases" / "b99").mkdir(parents=True)

    def publish(*targets):
        program = b"#!/bin/sh\necho 'version: 1 (abc1234)'\n"
        for target in targets:
            for prefix, member in (("", "llama-server"), ("cudart-", "libcudart.so")):
                entry = tarfile.TarInfo(f"llama-b99/{member}")
                entry.size, entry.mode = len(program), 0o755
                with tarfile.open(
                    release / f"{prefix}llama-b99-bin-{target}.tar.gz", "w:gz"
                ) as tar:
                    tar.addfile(entry, io.BytesIO(program))

    handler = partial(SimpleHTTPRequestHandler, directory=release.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("WHYBENCH_LLAMA_RELEASES", f"http://127.0.0.1:{server.server_port}")
        yield publish
        server.shutdown()


def test_a_cuda_archive_is_found_under_any_label_and_a_pin_keeps_it(publish, tmp_path, monkeypatch):
    publish("ubuntu-cuda-14.2-x64", "ubuntu-cuda-13.10-x64", "ubuntu-cuda-13.0-arm64")
    build = MANAGED["llama.cpp"].install("b99", CUDA, None, Progress()).build
    name = "llama-b99-bin-ubuntu-cuda-13.10-x64.tar.gz"
    assert [package.name for package in build.packages] == [f"cudart-{name}", name]

    publish("ubuntu-cuda-12.8-x64")
    monkeypatch.setenv("WHYBENCH_CACHE", str(tmp_path / "empty"))
    assert MANAGED["llama.cpp"].install("b99", CUDA, build, Progress()).build == build


def test_a_release_without_a_cuda_archive_is_told_how_to_compile(publish):
    publish("ubuntu-x64")
    with pytest.raises(BadInput, match=r"(?s)no archive for CUDA.*llama\.cpp@source:b99"):
        MANAGED["llama.cpp"].install("b99", CUDA, None, Progress())


@pytest.mark.parametrize(
    ("has_metal", "gpu_layers", "limits"), [(True, "all", [96]), (True, 0, []), (False, "all", [])]
)
def test_mlx_keeps_its_weights_wired_on_metal(monkeypatch, has_metal, gpu_layers, limits):
    library, set_limits, limits_at_load = MagicMock(), [], []
    for name in ("mlx", "mlx_lm", "mlx_lm.generate", "mlx_lm.models.cache", "mlx_lm.sample_utils"):
        monkeypatch.setitem(sys.modules, name, library)
    monkeypatch.setitem(sys.modules, "mlx.core", mx := library.core)
    monkeypatch.setitem(sys.modules, "serving", serving)
    mx.metal.is_available.return_value = has_metal
    mx.device_info.return_value = {"max_recommended_working_set_size": 96, "memory_size": 128}
    mx.set_wired_limit = set_limits.append
    library.load = lambda *_, **__: limits_at_load.extend(set_limits) or (MagicMock(), MagicMock())
    launch = defaultdict(lambda: None, gpu_layers=gpu_layers)
    runpy.run_path(str(WORKERS / "mlx_worker.py"))["MlxBackend"](launch)
    assert limits_at_load == set_limits == limits


def test_a_large_install_says_its_size_before_it_starts(monkeypatch):
    def uv(job, env, *arguments):
        raise BadInput("It started.", "")

    monkeypatch.setattr(python_installs, "_download_bytes", lambda *_: 722 * 10**6)
    monkeypatch.setattr(python_installs, "_uv", uv)
    with pytest.raises(BadInput, match="It started"):
        MANAGED["mlx"].install(None, CUDA, None, progress := MagicMock())
    progress.note.assert_any_call("To download for mlx-0.32.2: up to 722 MB.")


def test_mlx_gets_the_cuda_headers_only_on_cuda():
    assert mlx.requirements("0.32.2", MAC) == ["mlx-lm==0.32.2", "mlx==0.32.5"]
    assert mlx.requirements("0.32.2", CUDA)[1:] == [
        "mlx[cuda12]==0.32.5",
        "nvidia-cuda-runtime-cu12==12.9.*",
    ]


@pytest.mark.parametrize(
    ("host", "words"),
    [
        (MAC.but(os="macOS 13.6.1 (22G313)"), "needs macOS 14 or later, and this is macOS 13.6.1."),
        (MAC.but(platform="osx-64", os="macOS 15.1 (24B83)"), "Intel Mac"),
    ],
)
def test_a_mac_that_mlx_does_not_run_on_is_told_so_before_any_install(host, words):
    with pytest.raises(BadInput, match=words):
        MANAGED["mlx"].install(None, host, None, Progress())
