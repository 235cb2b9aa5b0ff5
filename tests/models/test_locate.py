import hashlib
import subprocess
import sys

import pytest

from tests.models.samples import no_tools, weights_of, write_4bit, write_folder, write_gguf
from whybench.errors import BadInput
from whybench.models.choose import choose
from whybench.models.locate import locate
from whybench.models.obtain import obtain
from whybench.progress import Progress


def write_split(folder):
    write_gguf(folder / "m-Q8_0.gguf", [("Q8_0", 1), ("F16", 1)], split_max_tensors=1)
    return sorted(folder.iterdir())


def test_a_path_may_have_a_tilde_spaces_and_colons(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = write_gguf(tmp_path / "my models" / "a:b.gguf")
    source = locate("~/my models/a:b.gguf")
    assert (source.path, source.name, source.quant) == (path, "a:b.gguf", None)
    assert locate("~/my models:q8_0").quant == "q8_0"


def test_a_path_that_exists_wins_over_the_hub(tmp_path, monkeypatch, hub):
    hub.files = {"m-Q8_0.gguf": 1}
    monkeypatch.chdir(tmp_path)
    assert locate("acme/tiny").path is None
    folder = write_folder(tmp_path / "acme" / "tiny")
    assert locate("acme/tiny").path == folder


def test_formats(tmp_path):
    assert locate(str(write_gguf(tmp_path / "m.gguf"))).formats == ("gguf",)
    assert locate(str(write_4bit(tmp_path / "packed"))).formats == ("mlx",)
    assert locate(str(write_folder(tmp_path / "plain"))).formats == ("gguf", "mlx")


def test_a_single_gguf_is_identified_by_its_own_hash(tmp_path):
    path = write_gguf(tmp_path / "sha256-0a1b")
    weights = weights_of(path)
    assert weights.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert (weights.size_bytes, weights.source_sha256) == (path.stat().st_size, None)


def test_any_shard_names_the_whole_model(tmp_path):
    first, second = write_split(tmp_path / "m")
    model = obtain(choose(locate(str(second)), "gguf", None), no_tools, Progress())
    assert (model.path, model.weights.parameters) == (first, 512)
    assert model.weights == weights_of(first)
    second.write_bytes(second.read_bytes()[:-1] + b"\1")
    assert weights_of(first).sha256 != model.weights.sha256


def test_shards_that_link_into_a_cache_keep_their_names(tmp_path):
    shards = write_split(tmp_path / "m")
    for number, shard in enumerate(shards):
        shard.symlink_to(shard.rename(tmp_path / f"blob{number}"))
    assert locate(str(shards[1])).path == shards[0]


def test_a_missing_or_renamed_shard_is_refused(tmp_path):
    first, second = write_split(tmp_path / "m")
    second.unlink()
    with pytest.raises(BadInput, match=f"missing: {second.name}"):
        locate(str(first))
    with pytest.raises(BadInput, match="one of 2 shards"):
        locate(str(first.rename(tmp_path / "whole.gguf")))


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"arch": "clip"}, "mmproj"), ({"metadata": {"general.type": "adapter"}}, "LoRA")],
)
def test_a_gguf_that_is_no_model_is_refused(tmp_path, options, cause):
    with pytest.raises(BadInput, match=f"is a .*{cause}"):
        locate(str(write_gguf(tmp_path / "m.gguf", **options)))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"m.gguf": "<html>"}, "not a GGUF"),
        ({"m.gguf": "version https://git-lfs"}, "Git LFS pointer"),
        ({"config.json": "{}", "model.safetensors": "version https://git-lfs"}, "Git LFS pointer"),
        ({"config.json": "{", "model.safetensors": ""}, "not JSON"),
        ({"config.json": "{}", "model-00001-of-00002.safetensors": ""}, "missing: model-00002"),
        ({"model.safetensors": ""}, "no config.json"),
        ({"adapter_config.json": "{}", "adapter_model.safetensors": ""}, "LoRA adapter"),
        ({"config.json": "{}", "pytorch_model.bin": ""}, "pickles"),
        ({"mmproj-F16.gguf": "", "._m.gguf": ""}, "holds no model"),
    ],
)
def test_a_folder_without_a_usable_model_is_refused(tmp_path, files, cause):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(BadInput, match=cause):
        locate(str(tmp_path))


@pytest.mark.parametrize("model", ["", "llama", "models/m.gguf", "~nobody-0/m", "x" * 300, "a\0"])
def test_what_cannot_be_a_hub_name_is_a_missing_path(model):
    with pytest.raises(BadInput, match="no model file or folder"):
        locate(model)


def test_a_misspelt_file_gets_a_suggestion(tmp_path):
    path = write_gguf(tmp_path / "model-Q8_0.gguf")
    with pytest.raises(BadInput, match=f"Did you mean '{path}'"):
        locate(str(tmp_path / "model-Q8.gguf"))


def test_a_pinned_model_loads_with_no_hub_and_no_heavy_library(tmp_path, hub):
    hub.files = {"m-Q8_0.gguf": 1}
    source = locate("acme/tiny")
    write_gguf(source.folder / "m-Q8_0.gguf")
    hub.stop()
    script = f"""
import sys
from whybench.models.choose import choose
from whybench.models.disk_space import confirm_space
from whybench.models.locate import locate
from whybench.models.obtain import obtain
from whybench.progress import Progress
choice = choose(locate("acme/tiny", "{source.revision}"), "gguf", None)
confirm_space([choice], Progress())
obtain(choice, None, Progress())
print(sys.modules.keys() & {{"numpy", "gguf", "huggingface_hub"}})
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
