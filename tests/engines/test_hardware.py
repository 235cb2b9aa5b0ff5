import pytest

from whybench.engines import unused_hardware
from whybench.records.round import Arm, ArmSpec, Build, Host
from whybench.records.settings import Settings

X86 = Host(
    platform="linux-64",
    accelerator="cpu",
    os="Linux",
    cpu="x",
    cores=2,
    cpu_features=("avx", "avx2", "avx512f", "fma", "sse4_2"),
    memory_bytes=1,
)
CUDA = X86.but(accelerator="cuda", gpus=("RTX 4090",))
ARM = X86.but(platform="linux-aarch64", cpu_features=("asimd", "asimddp", "i8mm"))


def arm(origin="conda-forge", settings=None, **effective):
    return Arm(
        requested=ArmSpec(name="a", settings=settings or Settings()),
        model="m",
        weights=None,
        engine=Build(engine="llama.cpp", origin=origin),
        template_sha256=None,
        sent=Settings(),
        spelling={},
        effective=effective,
        reasoning_tokens=0,
    )


def test_an_sse3_build_is_told_what_it_leaves_unused_and_how_to_get_it():
    (warning,) = unused_hardware(arm(cpu_features="sse3 llamafile", device="cpu"), X86)
    assert "AVX, AVX2, FMA and AVX512" in warning
    assert "--engine llama.cpp@source" in warning


def test_a_build_from_source_is_not_sent_to_build_from_source():
    (warning,) = unused_hardware(arm("source", cpu_features="neon dotprod"), ARM)
    assert "MATMUL_INT8" in warning
    assert "@source" not in warning


def test_an_idle_gpu_is_named():
    (warning,) = unused_hardware(arm("own", device="cpu"), CUDA)
    assert "RTX 4090" in warning


def test_instructions_matter_while_any_layer_is_on_the_cpu():
    assert unused_hardware(arm(cpu_features="sse3", device="CUDA0", gpu_layers=9, layers=31), CUDA)


@pytest.mark.parametrize(
    ("quiet", "host"),
    [
        (arm(cpu_features="sse3 avx avx2 fma avx512", device="cpu"), X86),
        (arm(cpu_features="neon dotprod matmul_int8"), ARM),
        (arm(cpu_features="sse3", device="CUDA0", gpu_layers=31, layers=31), CUDA),
        (arm(settings=Settings(gpu_layers=0), device="cpu"), CUDA),
        (arm("server"), CUDA),
    ],
    ids=["native", "native-arm", "all-on-gpu", "cpu-by-choice", "unknown"],
)
def test_nothing_is_said_without_cause(quiet, host):
    assert unused_hardware(quiet, host) == []


@pytest.mark.parametrize(("version", "warnings"), [("9222", 1), ("9596", 0), ("10003", 0)])
def test_a_metal_build_from_before_the_current_sdk_is_warned_of(version, warnings):
    build = Build(engine="llama.cpp", origin="conda-forge", version=version, variant="metal")
    mac = X86.but(platform="osx-arm64", accelerator="metal", gpus=("Apple M5",))
    found = unused_hardware(arm(device="MTL0", gpu_layers=31, layers=31).but(engine=build), mac)
    assert ["BF16" in warning for warning in found] == [True] * warnings
