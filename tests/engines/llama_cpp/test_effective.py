import pytest

from whybench.engines.llama_cpp.effective import read_log

FITTING = "load_tensors: CPU model buffer size = 0.00 MiB\nllama_context: flash_attn    = auto\n"


def test_the_last_statement_counts_and_the_draft_model_does_not():
    log = FITTING + (
        "system_info: n_threads = 8 (n_threads_batch = 8) / 16 | CUDA : USE_GRAPHS = 1 | "
        "CPU : SSE3 = 1 | AVX2 = 1 | AVX512 = 0 |\n"
        "load_tensors: offloaded 20/33 layers to GPU\n"
        "load_tensors:   CPU_Mapped model buffer size = 281.81 MiB\n"
        "load_tensors:        CUDA0 model buffer size = 4403.49 MiB\n"
        "llama_kv_cache: size = 8 MiB (512 cells), K (q8_0): 3 MiB, V (f16): 5 MiB\n"
        "sched_reserve: Flash Attention was auto, set to disabled\n"
        "srv load_model: loading draft model 'small.gguf'\n"
        "load_tensors: offloaded 0/12 layers to GPU\n"
    )
    assert read_log(log) == {
        "threads": 8,
        "cpu_features": "sse3 avx2",
        "device": "CUDA0",
        "gpu_layers": 20,
        "layers": 33,
        "kv_cache_type": "q8_0/f16",
        "flash_attention": False,
    }


@pytest.mark.parametrize("buffer", ["CPU_Mapped", "CPU_REPACK", "CUDA_Host"])
def test_layers_said_to_be_offloaded_to_no_gpu_are_on_the_cpu(buffer):
    facts = read_log(f"offloaded 31/31 layers to GPU\nload_tensors: {buffer} model buffer size = 9")
    assert (facts["device"], facts["gpu_layers"]) == ("cpu", 0)


def test_what_the_log_does_not_say_is_unknown():
    assert read_log("llama_context: flash_attn    = auto\nmodel loaded") == {}


@pytest.mark.parametrize(
    ("line", "is_on"),
    [
        ("Flash Attention enabled", True),
        ("Flash Attention not supported, set to disabled", False),
        ("Flash Attention was auto, set to enabled", True),
    ],
)
@pytest.mark.parametrize("other", ["enabled", "not supported, set to disabled"])
def test_an_operation_with_a_like_name_is_not_taken_for_flash_attention(line, is_on, other):
    log = (
        f"{FITTING}resolve_fused_ops: {line}\n"
        "layer 0 is assigned to device MTL0 but Flash Attention over K/V rows is assigned to "
        "device CUDA1 (usually due to missing support)\n"
        f"resolve_fused_ops: Flash Attention over K/V rows {other}\n"
    )
    assert read_log(log)["flash_attention"] is is_on
