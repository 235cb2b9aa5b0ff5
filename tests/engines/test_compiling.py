"""Builds from a tag's archive: a few lines of cmake that stand in for llama.cpp, on loopback."""

import hashlib
import shutil
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from whybench.engines import MANAGED
from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.progress import Progress
from whybench.records.round import Host
from whybench.system.installs.compilation import Compilation

HOST = Host(
    platform="linux-64", accelerator="cpu", os="Linux", cpu="x", cores=8, memory_bytes=4 << 30
)
PROJECT = """
cmake_minimum_required(VERSION 3.14)
project(scripted NONE)
foreach(name server quantize bench cli)
  add_custom_target(llama-${name} COMMAND mkdir -p bin
                    COMMAND cp ${CMAKE_SOURCE_DIR}/program bin/llama-${name})
endforeach()
"""
needs_cmake = pytest.mark.skipif(
    not (shutil.which("cmake") and shutil.which("make")), reason="needs cmake and make"
)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    (tags := tmp_path / "tags").mkdir()

    def publish(project=PROJECT):
        (top := tmp_path / "llama.cpp-b1").mkdir(exist_ok=True)
        (top / "CMakeLists.txt").write_text(project)
        (top / "program").write_text("#!/bin/sh\necho 'version: 1 (abc1234)'\n")
        (top / "program").chmod(0o755)
        with tarfile.open(tags / "b1.tar.gz", "w:gz") as archive:
            archive.add(top, top.name)
        return hashlib.sha256((tags / "b1.tar.gz").read_bytes()).hexdigest()

    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tags)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("WHYBENCH_LLAMA_TAGS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("CXX", "true")
        yield publish
        server.shutdown()


def install(build, pinned=None, host=HOST, engine="llama.cpp"):
    return MANAGED[engine].install(build, host, pinned, Progress())


@needs_cmake
def test_a_tag_is_compiled_once_and_then_held_to_its_hash(publish, tmp_path, monkeypatch):
    sha256 = publish()
    engine = install("source:b1")
    build = engine.build
    assert (build.origin, build.version, build.commit) == ("source", "source:b1", "abc1234")
    assert [package.sha256 for package in build.packages] == [sha256]
    programs = {path.name for path in engine.tools.iterdir()}
    assert programs == {"llama-server", "llama-quantize", "llama-bench"}

    publish(PROJECT + "# replaced")
    assert install(None, build).build == build
    monkeypatch.setenv("WHYBENCH_CACHE", str(tmp_path / "new cache"))
    with pytest.raises(Untrusted, match="not the file that was pinned"):
        install(None, build)


@needs_cmake
def test_a_failed_compile_is_quoted_and_can_be_tried_again(publish):
    publish(PROJECT + 'message(FATAL_ERROR "planted")')
    with pytest.raises(WhybenchError, match="planted"):
        install("source:b1")
    publish()
    assert install("source:b1").executable.exists()


@pytest.mark.parametrize(
    ("build", "cause"),
    [("source:b2", "no file at"), ("source:master", "names no source"), ("source:", "names no")],
)
def test_a_tag_that_does_not_exist_is_bad_input(publish, build, cause):
    with pytest.raises(BadInput, match=cause):
        install(build)


@pytest.mark.parametrize(("engine", "build"), [("llama.cpp", "source"), ("llama-cpp-python", None)])
def test_a_missing_compiler_is_named_before_anything_is_fetched(engine, build, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(BadInput, match=r"no working C\+\+ compiler"):
        install(build, engine=engine)
    monkeypatch.setenv("CXX", "true")
    monkeypatch.setenv("CUDACXX", "false")
    with pytest.raises(BadInput, match="no nvcc"):
        install(build, host=HOST.but(accelerator="cuda"), engine=engine)


def test_a_build_is_for_the_hosts_own_hardware(monkeypatch):
    monkeypatch.delenv("CMAKE_BUILD_PARALLEL_LEVEL", raising=False)
    hosts = [HOST.but(accelerator="metal"), HOST.but(accelerator="cuda"), HOST, HOST.but(cpu="y")]
    builds = [Compilation("it", host, {}) for host in hosts]
    backends = [(b.definitions["GGML_METAL"], b.definitions["GGML_CUDA"]) for b in builds[:3]]
    assert backends == [("ON", "OFF"), ("OFF", "ON"), ("OFF", "OFF")]
    assert len({build.hardware for build in builds}) == len(hosts)
    assert builds[0].env["CMAKE_BUILD_PARALLEL_LEVEL"] == "2"  # by its memory, not its cores
