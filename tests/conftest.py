import contextlib

import pytest
from hypothesis import settings

from tests.scripted.lab import Lab
from tests.scripted.server import ScriptedServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_cache(request, tmp_path, monkeypatch):
    """Real engines and models are shared with the ordinary cache. Nothing else touches it."""
    monkeypatch.setenv("WHYBENCH_HOST_LOCK", str(tmp_path / "host.lock"))
    if request.node.get_closest_marker("real") is None:
        monkeypatch.setenv("WHYBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("WHYBENCH_CONDA_CHANNEL", (tmp_path / "channel").as_uri())


@pytest.fixture
def lab(tmp_path, monkeypatch):
    folder = tmp_path / "lab"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return Lab(folder)


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda **script: stack.enter_context(ScriptedServer(script))
