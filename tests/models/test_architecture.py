"""A model's architecture is checked against the engine before its weights are downloaded."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import real, tiny
from tests.models.samples import write_folder, write_gguf
from tests.models.scripted_hub import REPO
from whybench.models.choose import choose
from whybench.models.converter import gguf_architecture
from whybench.models.gguf import architecture_in
from whybench.models.locate import locate
from whybench.progress import Progress

GGUF = "m-Q8_0.gguf"


@pytest.fixture(autouse=True)
def own_downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))


def publish_gguf(hub, tmp_path, architecture):
    path = write_gguf(tmp_path / GGUF, [("Q8_0", 1000)], arch=architecture)
    hub.files[GGUF] = path.read_bytes()


def publish_safetensors(hub, tmp_path, **config):
    folder = write_folder(tmp_path / "published", **config)
    hub.files |= {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_a_published_gguf_tells_its_architecture_in_its_first_bytes(hub, tmp_path, serves_ranges):
    publish_gguf(hub, tmp_path, "next")
    hub.serves_ranges = serves_ranges
    choice = choose(locate(REPO), "gguf", None)
    assert gguf_architecture(choice, Progress()) == "next"
    assert choice.missing_files == [GGUF]


def test_a_hub_that_does_not_give_them_leaves_it_unknown(hub):
    hub.files[GGUF] = 10**9
    choice = choose(locate(REPO), "gguf", None)
    assert gguf_architecture(choice, Progress()) is None
    hub.stop()
    assert gguf_architecture(choice, Progress()) is None


def test_a_damaged_or_short_start_never_raises_or_gives_half_a_name(tmp_path):
    start = write_gguf(tmp_path / GGUF, arch="next").read_bytes()[:100]
    assert {architecture_in(start[:end]) for end in range(len(start))} == {None, "next"}

    @given(st.integers(0, 99), st.binary(min_size=1, max_size=8))
    def never_raises(at, noise):
        found = architecture_in(start[:at] + noise + start[at + len(noise) :])
        assert found is None or isinstance(found, str)

    never_raises()


@pytest.mark.real
@pytest.mark.parametrize("engine", ["llama.cpp", "mlx"])
def test_a_known_architecture_is_downloaded_and_runs(hub, lab, engine):
    hub.files |= {path.name: path.read_bytes() for path in tiny.reasoner().iterdir()}
    flags = (*real.quickly(engine), "--limit", "1", "--order", "fixed", "--no-verify", "--json")
    flags += ("--set", "context=512")
    done = lab.run("round", REPO, "--no-report", "--set", "max_tokens=2", *flags)
    assert done.stderr.index("Checking that") < done.stderr.index(f"Downloading {REPO}")
    assert "model.safetensors" in hub.downloaded


@pytest.mark.real
def test_an_old_build_is_refused_before_the_download_and_told_one_that_works(hub, lab, tmp_path):
    publish_gguf(hub, tmp_path, "hunyuan_vl")  # which came between 8646 and 9222
    newest = lab.json("engine", "list")["engines"][0]["default"]
    error = lab.round(REPO, "--engine", "llama.cpp@8646", expect=2)["error"]
    assert "too old for the model architecture 'hunyuan_vl'" in error
    assert f"knows it. Use --engine llama.cpp@{newest}" in error
    assert hub.downloaded == []


@pytest.mark.real
def test_a_build_that_does_not_know_the_architecture_either_is_not_advised(hub, lab, tmp_path):
    publish_gguf(hub, tmp_path, "next")
    error = lab.round(REPO, "--engine", "llama.cpp@8646", expect=2)["error"]
    assert "does not know it either" in error
    assert not re.search(r"@b?\d", error)
    assert hub.downloaded == []


@pytest.mark.real
@pytest.mark.parametrize(
    ("engine", "config", "words"),
    [
        ("mlx", {"model_type": "next"}, "too old for the architecture 'next'"),
        ("llama.cpp@9222", {"architectures": ["NextForCausalLM"]}, "converter does not know"),
        (
            "llama.cpp@9222",
            {"architectures": ["MellumForCausalLM"]},
            "too old for the model architecture .mellum.",
        ),
    ],
)
def test_safetensors_are_refused_by_their_config(hub, lab, tmp_path, engine, config, words):
    publish_safetensors(hub, tmp_path, **config)
    error = lab.round(REPO, "--engine", engine, expect=2)["error"]
    assert re.search(words, error)
    assert hub.downloaded == ["config.json"]
