import json
import shutil
from types import SimpleNamespace

import pytest
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter

from tests.models.samples import CONFIG, Watcher, no_tools, write_gguf
from tests.models.scripted_hub import COMMIT, REPO
from whybench.errors import BadInput
from whybench.models.choose import choose
from whybench.models.disk_space import confirm_space
from whybench.models.hub import _bar_that_calls
from whybench.models.locate import locate
from whybench.models.obtain import obtain

GB = 10**9
SPLIT = ("Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf")
GGUFS = {
    **dict.fromkeys(SPLIT, 14 * GB),
    "m-Q4_K.gguf": GB,
    "m-Q4_K_M.gguf": GB,
    "m-Q4_K_S.gguf": GB,
    "m-Q5_K_M-imatrix.gguf": GB,
    "m-UD-Q4_K_XL.gguf": GB,
    "m-Q6_K-00001-of-00002.gguf": GB,
    "mmproj-F16.gguf": GB,
    "m.mmproj-Q8_0.gguf": GB,
    "imatrix_unsloth.gguf": GB,
    "README.md": 1,
}


def safetensors_repo(size):
    return {"config.json": json.dumps(CONFIG).encode(), "model.safetensors": size}


@pytest.fixture
def free_space(monkeypatch):
    disk = SimpleNamespace(free=1000 * GB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    return disk


def test_each_quant_picks_its_own_files(hub):
    hub.files = GGUFS
    source = locate(f"{REPO}:ud-q4_k_xl")
    assert (source.name, source.revision, source.formats) == (REPO, COMMIT, ("gguf",))
    for asked, quant, files in [
        (None, "UD-Q4_K_XL", ("m-UD-Q4_K_XL.gguf",)),
        ("q8_0", "Q8_0", SPLIT),
        ("Q4_K", "Q4_K", ("m-Q4_K.gguf",)),
        ("Q4_K_M", "Q4_K_M", ("m-Q4_K_M.gguf",)),
        ("Q5_K", "Q5_K_M", ("m-Q5_K_M-imatrix.gguf",)),
    ]:
        choice = choose(source, "gguf", asked)
        assert (choice.quant, choice.files, choice.builds) == (quant, files, False)
    assert hub.downloaded == []


def test_a_quant_that_is_not_there_lists_those_that_are(hub):
    hub.files = GGUFS
    source = locate(REPO)
    with pytest.raises(BadInput) as refusal:
        choose(source, "gguf", "Q4_K_XL")
    assert refusal.value.remedy == "It has: Q4_K, Q4_K_M, Q4_K_S, UD-Q4_K_XL, Q5_K_M, Q6_K, Q8_0."
    with pytest.raises(BadInput, match="--requantize"):
        choose(source, "gguf", "F16")  # the projector's, and not the model's
    with pytest.raises(BadInput, match="missing: m-Q6_K-00002-of-00002"):
        choose(source, "gguf", "Q6_K")


def test_a_model_that_is_both_whole_and_split_is_taken_whole(hub):
    hub.files = dict.fromkeys(["m-Q8_0.gguf", *(name.partition("/")[2] for name in SPLIT)], GB)
    assert choose(locate(REPO), "gguf", None).files == ("m-Q8_0.gguf",)


def test_two_models_of_one_quant_are_told_apart_by_file_name(hub):
    hub.files = {"small-Q8_0.gguf": GB, "large-Q8_0.gguf": GB}
    with pytest.raises(BadInput, match=f"{REPO}:large-Q8_0.gguf"):
        choose(locate(REPO), "gguf", "Q8_0")
    choice = choose(locate(f"{REPO}:small-Q8_0.gguf"), "gguf", None)
    assert choice.files == choose(locate(REPO), "gguf", choice.quant).files == ("small-Q8_0.gguf",)


def test_safetensors_come_without_second_copies_pickles_or_code(hub):
    extras = ["consolidated.safetensors", "original/model.safetensors", "pytorch_model.bin", "m.py"]
    hub.files = safetensors_repo(GB) | dict.fromkeys(["tokenizer.json", *extras], GB)
    choice = choose(locate(REPO), "mlx", None)
    assert choice.files == ("model.safetensors", "config.json", "tokenizer.json")
    assert hub.downloaded == ["config.json"]


def test_only_the_chosen_files_are_downloaded_and_only_once(hub, tmp_path, capfd):
    write_gguf(tmp_path / "Q8_0/m-Q8_0.gguf", [("Q8_0", 1), ("Q8_0", 2)], split_max_tensors=1)
    hub.files = GGUFS | {name: (tmp_path / name).read_bytes() for name in SPLIT}
    hub.lists_sizes = False
    watcher, size = Watcher(), sum(hub.size(name) for name in SPLIT)
    model = obtain(choose(locate(REPO), "gguf", None), no_tools, watcher)
    assert model.path == tmp_path / "hub/models--acme--tiny/snapshots" / COMMIT / SPLIT[0]
    assert (model.weights.revision, model.weights.parameters) == (COMMIT, 768)
    assert watcher.steps == [(f"Downloading {REPO}", size, size)]
    assert capfd.readouterr() == ("", "")

    hub.stop()
    shutil.rmtree(tmp_path / "cache")
    assert obtain(choose(locate(REPO, COMMIT), "gguf", None), no_tools, watcher) == model
    assert hub.downloaded == list(SPLIT)


def test_a_xet_download_counts_each_byte_once():
    """The scripted hub has no Xet, so this drives huggingface_hub's reporter directly."""
    counts = []
    bar = _bar_that_calls(counts.append)
    reporter = XetDownloadProgressReporter(reconstruction_desc="", log_level=0, tqdm_class=bar)
    for done in (40, 100):
        report = SimpleNamespace(
            total_bytes=100,
            total_bytes_completed=done,
            total_bytes_completion_rate=1,
            total_transfer_bytes_completed=done,
            total_transfer_bytes_completion_rate=1,
        )
        reporter.update_progress(report)
    reporter.close()
    assert sum(counts) == 100


def test_a_failed_download_keeps_its_cause(hub):
    hub.files = GGUFS
    choice = choose(locate(REPO), "gguf", None)
    hub.gated = True
    with pytest.raises(BadInput, match="is gated"):
        obtain(choice, no_tools, Watcher())


def test_what_the_hub_refuses_is_explained(hub):
    hub.files = GGUFS
    with pytest.raises(BadInput, match="no model of that name"):
        locate("acme/tinny")
    with pytest.raises(BadInput, match="--repin"):
        locate(REPO, "1" * 40)
    hub.gated = True
    with pytest.raises(BadInput, match="is gated"):
        locate(REPO)
    hub.stop()
    with pytest.raises(BadInput, match="could not be reached"):
        locate(REPO)


@pytest.mark.parametrize("lists_sizes", [True, False])
def test_more_than_20_gb_needs_consent(hub, free_space, lists_sizes):
    hub.files, hub.lists_sizes = GGUFS, lists_sizes
    source, watcher = locate(REPO), Watcher()
    confirm_space([choose(source, "gguf", "Q4_K_S")], watcher)
    assert (watcher.notes, watcher.questions) == (["To download: m-Q4_K_S.gguf: 1.0 GB."], [])
    with pytest.raises(BadInput, match=r"(?s)28\.0 GB.*--yes"):
        confirm_space([choose(source, "gguf", "Q8_0")], watcher)
    confirm_space([choose(source, "gguf", "Q8_0")], Watcher(agrees=True))


def test_an_unknown_size_is_not_taken_for_zero(hub, free_space):
    hub.files = safetensors_repo(None)
    watcher = Watcher()
    with pytest.raises(BadInput, match="unknown amount"):
        confirm_space([choose(locate(REPO), "gguf", None)], watcher)
    assert [note.endswith("size unknown.") for note in watcher.notes] == [True, True]


def test_the_disk_must_hold_one_download_each_build_and_one_intermediate(hub, free_space):
    hub.files = safetensors_repo(16 * GB)
    choices = [choose(locate(REPO), "gguf", quant) for quant in ("Q4_0", "Q4_0", "Q5_0", "Q8_0")]
    free_space.free = (16 + 5 + 6 + 9 + 16) * GB
    confirm_space(choices, Watcher(agrees=True))
    free_space.free -= GB
    with pytest.raises(BadInput, match=r"needs 52\.0 GB .* 51\.0 GB is free"):
        confirm_space(choices, Watcher(agrees=True))
