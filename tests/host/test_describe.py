import platform

import pytest

from tests.host.libsystem import StandInLibSystem
from tests.host.nvml import Card
from whybench.errors import BadInput
from whybench.host import describe_host
from whybench.host.describe import describe_linux, describe_mac
from whybench.host.macos.libsystem import LibSystem

X86 = "model name\t: Some  CPU\nflags\t\t: fpu smep sme avx2 fma avx f16c avx512f\n\nflags\t: x\n"
ARM = "Features\t: fp asimd aes asimddp sve i8mm\nCPU implementer\t: 0x41\nCPU part\t: 0xd40\n"
MAC = {
    "machdep.cpu.brand_string": "Apple M3 Ultra",
    "kern.osproductversion": "15.5",
    "kern.osversion": "24F74",
    "hw.memsize": 2**39,
    "hw.physicalcpu": 32,
    "hw.nperflevels": 2,
    "hw.perflevel0.name": "Performance",
    "hw.perflevel0.physicalcpu": 24,
    "hw.perflevel1.name": "Efficiency",
    "hw.perflevel1.physicalcpu": 8,
    "hw.optional.neon": 1,
    "hw.optional.arm.FEAT_DotProd": 1,
    "hw.optional.arm.FEAT_SME": 0,
}


def mac(sysctls, name="osx-arm64"):
    return describe_mac(name, LibSystem(StandInLibSystem(sysctls)))


def test_the_description_does_not_depend_on_whose_machine_it_is(monkeypatch):
    before = describe_host()
    real = platform.uname()
    renamed = platform.uname_result(real.system, "annas-box", *real[2:5])
    monkeypatch.setattr(platform, "uname", lambda: renamed)
    monkeypatch.setenv("USER", "anna")
    assert describe_host() == before


@pytest.mark.parametrize(
    ("cpuinfo", "cpu", "features"),
    [
        (X86, "Some CPU", ("avx", "avx2", "avx512f", "f16c", "fma")),
        (ARM, "ARM implementer 0x41, part 0xd40", ("asimd", "asimddp", "i8mm", "sve")),
    ],
    ids=["x86", "arm"],
)
def test_only_vector_extensions_are_features(write_files, cpuinfo, cpu, features):
    host = describe_linux("linux-64", {0}, write_files({"proc/cpuinfo": cpuinfo}))
    assert (host.cpu, host.cpu_features, host.accelerator) == (cpu, features, "cpu")


def test_a_visible_gpu_makes_a_cuda_host(write_files, nvml):
    nvml.cards = [Card("NVIDIA H100")]
    host = describe_linux("linux-64", {0}, write_files({"proc/cpuinfo": X86}))
    assert (host.accelerator, host.gpus, host.gpu_driver) == ("cuda", ("NVIDIA H100",), "590.48.01")


def test_apple_silicon_has_metal_and_counts_its_performance_cores():
    host = mac(MAC)
    assert (host.accelerator, host.cores, host.memory_bytes) == ("metal", 24, 2**39)
    assert (host.os, host.cpu_features) == ("macOS 15.5 (24F74)", ("asimd", "asimddp"))


def test_two_fast_tiers_both_count():
    tiers = {"hw.perflevel0.name": "Super", "hw.perflevel1.name": "Performance"}
    assert mac(MAC | tiers).cores == 32


def test_an_intel_mac_runs_on_its_cpu():
    host = mac({"hw.physicalcpu": 8, "hw.optional.avx2_0": 1}, "osx-64")
    assert (host.accelerator, host.cores, host.cpu_features) == ("cpu", 8, ("avx2",))


def test_rosetta_is_refused_with_the_remedy():
    with pytest.raises(BadInput, match=r"(?s)Rosetta.*arm64 Python"):
        mac(MAC | {"sysctl.proc_translated": 1}, "osx-64")


def test_another_system_is_refused(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    with pytest.raises(BadInput, match=r"(?s)does not run on Windows.*WSL"):
        describe_host()
