import struct
from contextlib import suppress

import gguf
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.models.samples import weights_of, write_gguf
from whybench.errors import BadInput
from whybench.models.ggml_types import FILE_TYPES, TENSOR_TYPES
from whybench.models.gguf import read_gguf, read_header

quickly = settings(
    derandomize=True,
    max_examples=25,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
texts = st.text("ab▁é\0", min_size=1)
values = st.integers(-(2**31), 2**31 - 1) | st.booleans() | texts
arrays = st.lists(texts, min_size=1) | st.lists(st.integers(0, 9), min_size=1)
tensors = st.tuples(st.sampled_from([t.name for t in TENSOR_TYPES.values()]), st.integers(1, 3))


def test_the_type_tables_are_the_gguf_packages():
    sizes = gguf.GGML_QUANT_SIZES
    assert {int(t): (t.name, *sizes[t]) for t in gguf.GGMLQuantizationType} == TENSOR_TYPES
    labelled = [t for t in gguf.LlamaFileType if t.name != "GUESSED"]
    assert {int(t): t.name.partition("_")[2] for t in labelled} == FILE_TYPES


@quickly
@given(st.lists(values | arrays, max_size=4), st.lists(tensors, min_size=1, max_size=3))
def test_a_header_reads_as_the_gguf_package_reads_it(tmp_path, values, tensors):
    metadata = {f"key{number}": value for number, value in enumerate(values)}
    path = write_gguf(tmp_path / "m.gguf", tensors, metadata=metadata)
    header = read_header(path)
    theirs = gguf.GGUFReader(path).tensors
    expected = [(t.tensor_type.name, t.n_elements, t.n_bytes, t.name) for t in theirs]
    assert list(header.tensors) == expected
    for key, value in metadata.items():
        assert header.metadata[key] == (None if isinstance(value, list) else value)


def test_a_file_is_refused_wherever_it_is_cut(tmp_path):
    whole = write_gguf(tmp_path / "m.gguf", [("F16", 1)], metadata={"v": ["a", "bc"]}).read_bytes()
    for length in range(4, len(whole), 3):
        (tmp_path / "cut.gguf").write_bytes(whole[:length])
        with pytest.raises(BadInput, match="cut off"):
            read_header(tmp_path / "cut.gguf")


@settings(quickly, max_examples=150)
@given(st.integers(4, 240), st.binary(min_size=1, max_size=8))
def test_a_damaged_header_raises_nothing_but_bad_input(tmp_path, place, noise):
    path = write_gguf(tmp_path / "m.gguf", metadata={"v": ["a", "bc"]})
    with path.open("r+b") as file:
        file.seek(place)
        file.write(noise)
    with suppress(BadInput):
        assert read_gguf([path]).bits_per_weight >= 0


def test_a_vocabulary_of_250k_tokens_and_its_merges_are_read(tmp_path):
    strings = struct.pack("<IIQ", 9, 8, 250_000) + (struct.pack("<Q", 7) + b"a token") * 250_000
    keys = b"".join(struct.pack("<Q", 1) + key + strings for key in (b"t", b"m"))
    (tmp_path / "m.gguf").write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, 2) + keys)
    assert list(read_header(tmp_path / "m.gguf").metadata) == ["t", "m"]


def test_a_type_newer_than_our_table_is_measured_by_the_room_it_takes(tmp_path, monkeypatch):
    path = write_gguf(tmp_path / "m.gguf", [("Q4_0", 2), ("Q4_0", 4)])
    monkeypatch.delitem(TENSOR_TYPES, 2)
    assert read_gguf([path]).bits_per_weight == 4.5


def test_bits_come_from_the_tensors_when_name_and_header_disagree(tmp_path):
    path = write_gguf(tmp_path / "m-Q2_K.gguf", [("Q2_K", 9), ("Q8_0", 1)], "Q4_K_M")
    weights = weights_of(path)
    assert (weights.quant, weights.bits_per_weight) == ("Q2_K", 3.2125)
    assert "header Q4_K_M" in weights.quant_note
    assert "90% Q2_K, 10% Q8_0" in weights.quant_note


@pytest.mark.parametrize(
    ("name", "header", "main", "quant", "is_noted"),
    [
        ("m-Q4_K_M", "Q4_K_M", "Q4_K", "Q4_K_M", False),
        ("m-UD-Q4_K_XL", "Q4_K_M", "Q4_K", "UD-Q4_K_XL", False),
        ("m", "IQ3_M", "IQ3_S", "IQ3_M", False),
        ("m-Q4_K_S", "Q4_K_M", "Q4_K", "Q4_K_S", True),
        ("m-Q4_K_M", "Q4_K_M", "Q5_0", "Q4_K_M", True),
    ],
)
def test_only_a_disagreement_is_noted(tmp_path, name, header, main, quant, is_noted):
    weights = weights_of(write_gguf(tmp_path / f"{name}.gguf", [(main, 3), ("Q6_K", 1)], header))
    assert (weights.quant, weights.quant_note is not None) == (quant, is_noted)


def test_the_header_gives_architecture_context_and_sampling(tmp_path):
    sampling = {"general.sampling.temp": 0.6, "general.sampling.penalty_repeat": 1.1}
    weights = weights_of(write_gguf(tmp_path / "m.gguf", metadata=sampling, arch="qwen3"))
    assert (weights.architecture, weights.trained_context) == ("qwen3", 4096)
    assert weights.published_sampling == {"temperature": 0.6, "repeat_penalty": 1.1}
