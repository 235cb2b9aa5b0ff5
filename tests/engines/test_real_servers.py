"""The engines' own servers, started as a user would start them."""

import shlex

import pytest

from tests import real, tiny
from whybench.engines import Attached, Load
from whybench.engines.launching import launch
from whybench.errors import Untrusted
from whybench.records.settings import Settings

pytestmark = pytest.mark.real


def started(engine, model, log):
    with engine.start(Load(model), Settings(), log) as server:
        server.refresh(server.ask(server.body("Hi", Settings(max_tokens=1))))
        return server


def llama_server(quant):
    program = real.engine("llama.cpp", "9222").executable
    weights = real.model("gguf", quant, tiny.reasoner()).path
    return [str(program), "--model", str(weights), "--ctx-size", "1024", "--parallel", "2"]


def test_an_attached_llama_server_is_recognised_and_its_process_found(tmp_path):
    command, log = llama_server("Q8_0"), tmp_path / "log"
    with launch(
        lambda port: [*command, "--port", str(port)], Load(None), log, ready_route="/health"
    ) as own:
        engine = Attached(str(own.http.base_url), None)
        server = started(engine, None, log)
        assert server.pid == own.child.pid

    build = engine.build
    assert (build.engine, build.commit) == (
        "llama-server",
        real.engine("llama.cpp", "9222").build.commit,
    )
    assert build.reported["bits_per_weight"] == 8.5
    assert (server.context, server.bos_token, server.renders) == (512, "<|im_start|>", True)
    assert "<|im_start|>" in server.template
    assert "/" not in build.model_dump_json()


def test_a_launched_llama_server_with_another_quant_under_the_same_name_is_refused(tmp_path):
    engine = Attached(None, shlex.join(llama_server("Q8_0")) + " --port {port}")
    started(engine, None, tmp_path / "log")
    engine.command = shlex.join(llama_server("Q4_0")) + " --port {port}"

    with pytest.raises(Untrusted, match=r"bits_per_weight was 8\.5, and is now 6\.46"):
        started(engine, None, tmp_path / "log")


def test_an_attached_mlx_lm_server_is_recognised_and_its_process_found(tmp_path):
    mlx, weights, log = real.engine("mlx"), str(tiny.reasoner()), tmp_path / "log"
    command = [mlx.tools / "python", "-m", "mlx_lm", "server", "--model", weights]
    with launch(lambda port: [*command, "--port", str(port)], Load(None), log) as own:
        engine = Attached(str(own.http.base_url), None)
        server = started(engine, weights, log)
        assert server.pid == own.child.pid

    assert engine.build.label == f"mlx_lm.server {mlx.build.version}"
    assert (server.context, server.renders) == (None, False)
