import inspect
import re
import threading

import pynvml
import pytest

from tests.host.nvml import MIB, Card
from whybench.host import check_gpu, nvidia, waiting
from whybench.host.describe import describe_linux
from whybench.host.nvidia import find_gpus
from whybench.host.readings import Unavailable
from whybench.host.sources import linux_sources


@pytest.fixture
def h100(nvml, recordings):
    nvml.cards = [Card.recorded(recordings / "nvidia/nvidia-smi-q-h100-load.txt")]
    return nvml.cards[0]


def test_every_name_that_the_probe_uses_is_in_the_real_library():
    code = inspect.getsource(nvidia)
    used = set(re.findall(r"nvml\.((?:nvml|NVML)\w+)", code))
    assert "nvmlInit" in used
    assert used <= set(dir(pynvml))


def read(pids=()):
    return find_gpus().source().read(pids)


def test_the_recorded_h100_is_read_as_nvidia_smi_shows_it(h100):
    expected = {
        "gpu_memory_bytes": 19818 * MIB,
        "gpu_process_memory_bytes": (2566 + 15690) * MIB,
        "gpu_temperature_c": 59,
        "gpu_busy_share": 1,
        "gpu_clock_mhz": 1980,
        "gpu_power_w": 629.45,
        "gpu_thermal_throttle": 0,
        "gpu_power_cap": 0,
    }
    readings = read({11327, 11345})
    assert {name: readings[name] for name in expected} == expected
    assert {name: readings[f"{name}@{h100.uuid}"] for name in expected} == expected


def test_the_recorded_power_cap_counter_grows_without_any_throttling(nvml, recordings):
    idle, load = (
        Card.recorded(recordings / f"nvidia/nvidia-smi-q-rtx2080super-{state}.txt")
        for state in ("idle", "load")
    )
    nvml.cards = [idle]
    source = find_gpus().source()
    before = source.read()
    vars(idle).update(vars(load))
    after = source.read()
    assert after["gpu_power_cap_s"] - before["gpu_power_cap_s"] == pytest.approx(6.1, abs=0.05)
    assert after["gpu_thermal_throttle"] == after["gpu_thermal_throttle_s"] == 0


@pytest.mark.parametrize(
    ("bits", "flags"), [(0x1, (0, 0, 0)), (0x4, (0, 0, 1)), (0x20, (1, 0, 0)), (0x48, (1, 1, 0))]
)
def test_heat_is_told_from_the_other_reasons_for_a_low_clock(nvml, bits, flags):
    nvml.cards = [Card(reasons=bits)]
    names = ("gpu_thermal_throttle", "gpu_hardware_slowdown", "gpu_power_cap")
    assert tuple(map(read().get, names)) == flags


def on_the_host(root):
    (root / "proc/self/ns").mkdir(parents=True)
    (root / "proc/self/ns/pid").symlink_to("pid:[4026531836]")


@pytest.mark.parametrize("listed", [{}, {7: 0}, {7: None}])
def test_in_a_container_the_engines_share_is_unknown(nvml, tmp_path, listed):
    nvml.cards = [Card(processes={9000: 500} | listed)]
    reading = find_gpus(tmp_path).source().read({7})["gpu_process_memory_bytes"]
    assert "does not list" in reading.reason


def test_on_the_host_an_engine_that_is_in_no_list_holds_no_gpu_memory(nvml, tmp_path, write_files):
    def held(*pids):
        return find_gpus(tmp_path).source().read(pids)["gpu_process_memory_bytes"]

    on_the_host(tmp_path)
    nvml.cards = [Card(processes={8: 500, 10: None}, graphics={9: 300})]
    assert (held(7), held(8), held(9)) == (0, 500, 300)
    assert held(10) == held() == nvidia.UNLISTED
    write_files({"dev/dxg": ""})
    assert held(7) == nvidia.UNLISTED


def test_only_the_engines_cards_count_and_the_hottest_of_them_leads(nvml):
    nvml.cards = [
        Card(uuid="a", processes={7: 100}, temperature=50, milliwatts=1000),
        Card(uuid="b", processes={7: 20}, temperature=70, milliwatts=2000),
        Card(uuid="other", processes={8: 500}, temperature=90, milliwatts=4000),
    ]
    readings = read({7})
    names = ("gpu_process_memory_bytes", "gpu_temperature_c", "gpu_power_w")
    assert tuple(map(readings.get, names)) == (120, 70, 3)
    assert {key.partition("@")[2] for key in readings} == {"", "a", "b"}


def test_energy_survives_a_card_that_joins_and_is_unknown_across_a_driver_reload(nvml):
    first, second = nvml.cards = [Card(uuid="a", processes={7: 1}), Card(millijoules=10**9)]
    source = find_gpus().source()
    before = source.read({7})["gpu_energy_j"]
    first.millijoules, second.processes = 5000, {7: 1}
    assert source.read({7})["gpu_energy_j"] - before == 5
    second.millijoules = 0
    assert "restarted" in source.read({7})["gpu_energy_j"].reason


def test_an_older_driver_gives_the_same_readings(h100, nvml):
    h100.capped_ns, h100.thermal_ns, h100.reasons = 3 * 10**9, 10**9, 0x20
    expected = read()
    nvml.refuse(
        "nvmlDeviceGetTemperatureV",
        "nvmlDeviceGetFieldValues",
        "nvmlDeviceGetCurrentClocksEventReasons",
    )
    assert read() == expected


def test_a_refusal_costs_one_reading_and_lasts_only_if_the_card_cannot_do_it(h100, nvml):
    nvml.refuse("nvmlDeviceGetMemoryInfo")
    nvml.refuse("nvmlDeviceGetPowerUsage", error=pynvml.NVML_ERROR_GPU_IS_LOST)
    readings = read()
    assert readings["gpu_memory_bytes"] == ("NVML: Not Supported", True)
    assert not readings["gpu_power_w"].lasting
    assert readings["gpu_temperature_c"] == 59


@pytest.mark.parametrize(
    ("variable", "visible"),
    [
        ("", ""),
        ("-1", ""),
        ("1", "b"),
        ("2, 0", "ca"),
        ("0,9,1", "a"),
        ("GPU-12", "b"),
        ("GPU-1", ""),
        ("MIG-3", "c"),
        ("MIG-4", ""),
    ],
)
def test_cuda_visible_devices_picks_the_cards(nvml, monkeypatch, variable, visible):
    nvml.cards = [Card("a", "GPU-111"), Card("b", "GPU-122"), Card("c", "MIG-3")]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    gpus = find_gpus()
    assert (gpus.names if gpus else ()) == tuple(visible)


def pci(vendor, kind):
    folder = "sys/bus/pci/devices/0000:01:00.0"
    return {f"{folder}/vendor": f"{vendor}\n", f"{folder}/class": f"{kind}\n"}


GPU = pci("0x10de", "0x030200")


@pytest.mark.parametrize(
    ("files", "error"),
    [
        pytest.param(GPU, pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, id="no library"),
        pytest.param({}, pynvml.NVML_ERROR_DRIVER_NOT_LOADED, id="no card"),
        pytest.param(pci("0x1002", "0x030000"), pynvml.NVML_ERROR_DRIVER_NOT_LOADED, id="AMD's"),
        pytest.param(pci("0x10de", "0x060400"), pynvml.NVML_ERROR_DRIVER_NOT_LOADED, id="a bridge"),
    ],
)
def test_without_a_library_or_a_card_there_is_no_gpu(nvml, write_files, files, error):
    nvml.refuse("nvmlInit", error=error)
    assert find_gpus(write_files(files)) is None


@pytest.mark.parametrize("files", [GPU, {"dev/dxg": ""}], ids=["PCI", "WSL"])
@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("nvmlInit", pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH, "version mismatch"),
        ("nvmlInit", pynvml.NVML_ERROR_DRIVER_NOT_LOADED, "Driver Not Loaded"),
        ("nvmlDeviceGetHandleByIndex", pynvml.NVML_ERROR_GPU_IS_LOST, "GPU 0: GPU is lost"),
        ("nvmlDeviceGetHandleByIndex", pynvml.NVML_ERROR_NO_PERMISSION, "no GPU is open"),
        ("nvmlDeviceGetName", pynvml.NVML_ERROR_UNKNOWN, "Unknown Error"),
    ],
)
def test_a_broken_driver_is_not_mistaken_for_a_host_without_a_gpu(
    nvml, write_files, monkeypatch, files, call, error, words
):
    nvml.cards = [Card()]
    nvml.refuse(call, error=error)
    root = write_files(files)
    host = describe_linux("linux-64", {0}, root)
    (concern,) = check_gpu(host)
    assert host.accelerator == "cpu"
    assert re.search(f"on the CPU, because the NVIDIA driver does not work .*{words}", concern.what)
    assert linux_sources(root).reasons["gpu_power_w"] == host.gpu_fault
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert check_gpu(describe_linux("linux-64", {0}, root)) == []


def test_a_lost_card_is_named_while_the_other_is_used(nvml, write_files):
    def handle(index):
        if index:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)
        return nvml.cards[0]

    nvml.cards, nvml.nvmlDeviceGetHandleByIndex = [Card("a"), Card("b")], handle
    host = describe_linux("linux-64", {0}, write_files(GPU))
    assert host.gpus == ("a",)
    assert "has lost a card (GPU 1: GPU is lost)" in check_gpu(host)[0].what


def test_a_hung_driver_is_not_mistaken_for_a_host_without_one(nvml, monkeypatch):
    released = threading.Event()
    nvml.nvmlInit = released.wait
    monkeypatch.setattr(waiting, "LIMIT_S", 0.01)
    with pytest.raises(Unavailable, match=r"NVIDIA driver does not work .*no answer"):
        find_gpus()
    released.set()
