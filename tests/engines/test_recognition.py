import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scripted import impostors
from tests.scripted.impostors import Impostor
from whybench.engines import Attached, Load, Reply
from whybench.engines.launching import free_port
from whybench.engines.recognition import Enquiry, recognise
from whybench.engines.server_process import find_process
from whybench.errors import BadInput, Untrusted
from whybench.records.round import Build
from whybench.records.settings import Settings


@pytest.fixture
def pose():
    with ExitStack() as stack:
        yield lambda script: stack.enter_context(Impostor(script))


def started(engine):
    """One start, as the executor makes it."""
    with engine.start(Load(None), Settings(), None) as server:
        server.refresh(server.ask(server.body("Ready?", Settings())))
        return server


def identified(posing):
    engine = Attached(posing.url, None)
    server = started(engine)
    assert not engine.build.pinned
    return engine.build, server


def test_llama_server_gives_its_build_its_precision_and_one_slots_context(pose):
    build, server = identified(pose(impostors.llama_server()))

    assert build.label == "llama-server 9222 (3c585b3)"
    assert (build.reported["file"], build.reported["bits_per_weight"]) == ("m-Q8_0.gguf", 8.51)
    assert (server.context, server.template, server.bos_token) == (2048, "{{ messages }}", "<s>")
    assert server.renders
    assert not any(word in build.model_dump_json() for word in ("someone", "random"))


def test_the_build_number_of_a_shallow_clone_is_not_taken_for_a_version(pose):
    build, _ = identified(pose(impostors.llama_server("b1-3c585b3")))
    assert (build.version, build.commit) == (None, "3c585b3")


def test_a_router_is_asked_about_the_chosen_model(pose):
    script = impostors.llama_server()
    script["routes"] |= {"/props?model=m": script["props"], "/props": {"role": "router"}}
    assert identified(pose(script))[1].context == 2048


def test_ollamas_context_is_the_loaded_one_and_unknown_until_it_has_loaded(pose):
    engine = Attached(pose(impostors.ollama()).url, None)
    with engine.start(Load("m"), Settings(), None) as unasked:
        assert unasked.context is None
    server = started(engine)

    assert (engine.build.label, server.context) == ("Ollama 0.12.6", 4096)
    assert (server.template, server.renders) == ("{{ .Prompt }}", False)
    assert engine.build.reported == {
        "digest": "a" * 64,
        "format": "gguf",
        "quant": "Q4_K_M",
        "architecture": "llama",
        "parameters": 8_000_000_000,
        "size_bytes": 4_000_000_000,
        "trained_context": 131_072,
        "api": "native",
    }


@pytest.mark.parametrize("rest_api", [0, 1])
def test_lm_studio_is_known_by_either_api_although_it_answers_every_route(pose, rest_api):
    build, server = identified(pose(impostors.lm_studio(rest_api)))

    assert (build.label, server.context, server.renders) == ("LM Studio", 8192, False)
    told = {"format": "mlx", "quant": "4bit", "runtime": "mlx-llm", "runtime_version": "1.3.0"}
    assert told.items() <= build.reported.items()


def test_vllm_gives_its_version_and_is_not_sent_llama_servers_routes(pose):
    build, server = identified(pose(impostors.vllm()))

    assert (build.label, server.context, server.bos_token) == ("vLLM 0.11.0", 16_384, "<s>")
    assert build.reported == {"weights": "m-awq", "fingerprint": "vllm-0.11.0-a3b21f94"}
    assert not server.renders


def test_a_vllm_adapter_has_the_context_of_the_model_under_it(pose):
    script = impostors.vllm()
    adapter = {"id": "tuned", "owned_by": "vllm", "root": "/srv/tuned", "parent": "m"}
    script["routes"]["/v1/models"]["data"].append(adapter | {"max_model_len": None})
    engine = Attached(pose(script).url, None)

    with engine.start(Load("tuned"), Settings(), None) as server:
        server.refresh(Reply())

    assert (server.context, engine.build.reported["base_model"]) == (16_384, "m")


def test_lm_studios_other_loaded_models_are_warned_of(pose):
    script = impostors.lm_studio()
    assert identified(pose(script))[1].warnings == []

    other = {"key": "large", "loaded_instances": [{"id": "large"}]}
    script["loaded"]["/api/v1/models"]["models"].append(other)
    (warning,) = identified(pose(script))[1].warnings
    assert "other models loaded: large." in warning


def test_only_an_ollama_takes_threads_with_its_requests(pose):
    engine = Attached(pose(impostors.vllm()).url, None)
    with pytest.raises(BadInput, match="cannot take threads=2"), ExitStack() as stack:
        stack.enter_context(engine.start(Load(None), Settings(threads=2), None))


def test_mlx_lm_is_known_by_its_fingerprint_alone(pose):
    build, server = identified(pose(impostors.mlx_lm()))
    assert (build.label, build.reported["mlx"]) == ("mlx_lm.server 0.32.2", "0.32.5")
    assert server.context is None


def test_any_other_server_stays_a_server(pose):
    build, server = identified(pose({"replies": impostors.stamped("fp_44709d6fcb")}))
    assert (build.label, build.reported) == ("server", {"fingerprint": "fp_44709d6fcb"})
    assert (server.effective, server.template) == ({}, None)


@pytest.mark.parametrize(
    ("first", "later", "values"),
    [
        (impostors.ollama(), impostors.ollama(version="0.13.0"), ["0.12.6", "0.13.0"]),
        (impostors.ollama(), impostors.ollama(digest="b" * 64), ["a" * 64, "b" * 64]),
        (impostors.llama_server(), impostors.llama_server(size=99), ["143025408", "now 99"]),
        (impostors.llama_server(), impostors.vllm(), ["was llama-server", "now vLLM"]),
        ({"models": ["small"]}, {"models": ["large"]}, ["small", "large"]),
    ],
)
def test_another_build_or_model_at_a_later_start_is_refused(pose, first, later, values):
    posing = pose(first)
    engine = Attached(posing.url, None)
    started(engine)
    started(engine)
    posing.script = later

    with pytest.raises(Untrusted) as refusal:
        started(engine)
    assert all(value in refusal.value.cause for value in values)


def test_a_fingerprint_that_one_reply_lacks_is_no_change(pose):
    posing = pose(impostors.vllm())
    engine = Attached(posing.url, None)
    started(engine)
    del posing.script["replies"]
    started(engine)
    assert "fingerprint" in engine.build.reported


KEYS = (
    "data models id name key owned_by meta size n_params build_info version details root "
    "model_path loaded_instances compatibility_type quantization default_generation_settings n_ctx"
)
ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | st.sampled_from(["m", "vllm", "llamacpp", "/a/b"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5)
    ),
    max_leaves=8,
)


@settings(max_examples=50)
@given(st.sampled_from(["vllm", "llamacpp", None]), ANY_JSON, ANY_JSON)
def test_whatever_a_server_answers_the_build_can_be_stored(owner, value, answer):
    model = dict.fromkeys(KEYS.split(), value) | {"id": "m", "name": "m", "owned_by": owner}
    listing = model | {"data": [model], "models": [model]}
    enquiry = Enquiry(None, "m", Reply())
    enquiry.ask = lambda route, body=None: listing if route.endswith("s") else answer

    build = recognise(enquiry).build
    assert Build.model_validate_json(build.model_dump_json()) == build


LISTEN = "import socket,sys; s=socket.create_server(('127.0.0.1',{})); print(flush=True); input()"


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdin=-1, stdout=-1) as process:
        process.stdout.readline()
        yield process
        process.communicate(b"\n")


def named(tmp_path, name, program=sys.executable):
    (link := tmp_path / name).symlink_to(program)
    return link


def process_at(port, engine="server", host="127.0.0.1", **reported):
    build = Build(engine=engine, origin="server", reported=reported)
    return find_process(httpx.URL(f"http://{host}:{port}"), build)


def test_only_a_local_servers_process_is_found(pose):
    posing = pose({})
    port = posing.server_address[1]

    assert identified(posing)[1].pid == os.getpid()
    assert process_at(port, host="gpu-box.invalid") is None
    assert process_at(port, "Ollama", remote_host="elsewhere") is None
    assert process_at(free_port()) is None


def test_a_known_process_spares_the_search_only_while_it_listens(pose, monkeypatch):
    address, build = httpx.URL(pose({}).url), Build(engine="server", origin="server")
    assert find_process(address, build, known=os.getppid()) == os.getpid()
    monkeypatch.setattr(psutil, "process_iter", list)
    assert find_process(address, build, known=os.getpid()) == os.getpid()


@pytest.mark.skipif(sys.platform != "linux", reason="names a process by a link to its program")
class TestFamilies:
    def test_a_tunnels_memory_is_not_the_models(self, tmp_path):
        port = free_port()
        with running(named(tmp_path, "ssh"), "-S", "-c", LISTEN.format(port)):
            assert process_at(port) is None

    def test_lm_studio_is_measured_from_the_top_of_its_family(self, tmp_path):
        port = free_port()
        helper = [sys.executable, "-S", "-c", LISTEN.format(port)]
        with running(named(tmp_path, "lm-studio", "/bin/sh"), "-c", '"$@"; :', "-", *helper) as app:
            assert process_at(port, "LM Studio") == app.pid
            assert process_at(port) == psutil.Process(app.pid).children()[0].pid

    def test_an_ollama_whose_socket_is_hidden_is_found_by_name(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "serve").write_text("echo; read line")
        with running(named(tmp_path, "ollama", "/bin/sh"), "serve") as service:
            monkeypatch.setattr(psutil, "process_iter", lambda: [psutil.Process(service.pid)])
            assert process_at(free_port(), "Ollama") == service.pid
            assert process_at(free_port()) is None
