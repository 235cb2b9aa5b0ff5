"""The real hub, converter, llama-quantize and mlx-lm, in the ordinary cache."""

import filecmp
import json
import shutil

import pytest

from tests import tiny
from tests.real import model, tools
from whybench.errors import WhybenchError
from whybench.models.build import GGUF_NAME, Builder
from whybench.models.choose import choose
from whybench.models.locate import locate
from whybench.progress import Progress

pytestmark = [pytest.mark.real, pytest.mark.engineless]


@pytest.mark.parametrize(
    ("format", "quant", "bits"),
    [("gguf", "Q8_0", 8.51), ("gguf", "Q4_K_M", 6.17), ("mlx", "4bit", 4.50)],
)
def test_true_bits_per_weight(format, quant, bits):
    weights = model(format, quant).weights
    assert (weights.quant, round(weights.bits_per_weight, 2)) == (quant, bits)
    assert (weights.parameters, weights.trained_context) == (134_515_008, 8192)
    assert (weights.quant_note is not None) == (quant == "Q4_K_M")


def built_afresh(folder, scratch, *, trusted=False):
    scratch.mkdir()
    choice = choose(locate(str(folder)), "gguf", "Q8_0")
    return Builder(choice, lambda: tools("gguf"), Progress(), trusted).build(scratch) / GGUF_NAME


@pytest.fixture
def local_copy(tmp_path):
    return shutil.copytree(tiny.reasoner(), tmp_path / "Another-Name-7B")


def test_neither_the_folders_name_nor_its_card_changes_a_build(local_copy, tmp_path):
    (local_copy / "README.md").write_text("---\nlicense: mit\n---\n")
    result = built_afresh(local_copy, tmp_path / "scratch")
    assert filecmp.cmp(result, model("gguf", source=tiny.reasoner()).path, shallow=False)


def test_code_that_the_converter_would_trust_runs_only_when_asked(local_copy, tmp_path):
    (local_copy / "own.py").write_text("raise SystemExit('the code ran')")
    # For this class of tokenizer, the converter passes trust_remote_code=True.
    own = {"tokenizer_class": "HybridDNATokenizer", "auto_map": {"AutoTokenizer": ["own.T"] * 2}}
    (local_copy / "tokenizer_config.json").write_text(json.dumps(own))
    with pytest.raises(WhybenchError, match="--trust-remote-code") as refusal:
        built_afresh(local_copy, tmp_path / "untrusted")
    assert "the code ran" not in refusal.value.cause
    with pytest.raises(WhybenchError, match="the code ran"):
        built_afresh(local_copy, tmp_path / "trusted", trusted=True)
