import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whybench.models.ggml_types import FILE_TYPES
from whybench.models.quants import default_label, format_of_quant, label_in_name


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["Qwen3.5-27B", "QwQ-32B", "gemma-4_it", "m-bf16-merged", "Q8_0/x"]),
    st.sampled_from("-._"),
    st.sampled_from([*FILE_TYPES.values(), "UD-Q4_K_XL", "Q6_K_L", "Q4_K", "Q4_0_4_8"]),
    st.sampled_from(["", "-00001-of-00002", "_imat"]),
    st.sampled_from([str.lower, str.upper, str]),
)
def test_a_label_is_read_whole_from_any_name(model, separator, label, tail, case):
    assert label_in_name(case(f"{model}{separator}{label}{tail}.gguf")) == label


def test_a_models_own_name_is_no_label():
    assert label_in_name("Seq2_Seq-QwQ-F160M.gguf") is None


@pytest.mark.parametrize(
    ("labels", "default"),
    [
        ("BF16 Q4_K_M Q8_0 UD-Q8_K_XL", "Q8_0"),
        ("F16 Q4_K_M Q6_K Q6_K_L", "Q6_K"),
        ("IQ4_XS Q4_0 Q4_K_M Q4_K_S UD-Q4_K_XL", "Q4_K_M"),
        ("F32 F16 Q2_K", "F16"),
    ],
)
def test_the_default_quant(labels, default):
    assert default_label(labels.split()) == default


def test_a_quant_implies_its_format_unless_both_have_it():
    formats = [format_of_quant(quant) for quant in ("4-Bit", "iq4_xs", "bf16")]
    assert formats == ["mlx", "gguf", None]
