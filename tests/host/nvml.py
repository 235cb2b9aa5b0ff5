"""A stand-in for pynvml, whose cards can be read from recordings of `nvidia-smi -q`."""

import re
from dataclasses import dataclass, field
from types import SimpleNamespace

import pynvml

MIB = 2**20
REASON_BITS = {
    "Idle": 0x1,
    "SW Power Cap": 0x4,
    "HW Slowdown": 0x8,
    "SW Thermal Slowdown": 0x20,
    "HW Thermal Slowdown": 0x40,
}


@dataclass
class Card:
    name: str = "card"
    uuid: str = "GPU-0"
    used: int = 0
    free: int = 0
    temperature: int = 40
    busy_percent: int = 0
    clock_mhz: int = 0
    milliwatts: int = 0
    millijoules: int = 0
    reasons: int = 0
    capped_ns: int = 0
    thermal_ns: int = 0
    processes: dict[int, int | None] = field(default_factory=dict)
    graphics: dict[int, int | None] = field(default_factory=dict)

    @classmethod
    def recorded(cls, file):
        text = file.read_text()

        def values(key, unit=""):
            return re.findall(rf"^ +{key} +: (.+?) ?{unit}$", text, re.MULTILINE)

        processes = zip(values("Process ID"), values("Used GPU Memory", "MiB"), strict=True)
        return cls(
            name=values("Product Name")[0],
            uuid=values("GPU UUID")[0],
            used=int(values("Used", "MiB")[0]) * MIB,
            free=int(values("Free", "MiB")[0]) * MIB,
            temperature=int(values("GPU Current Temp", "C")[0]),
            busy_percent=int(values("GPU", "%")[0]),
            clock_mhz=int(values("SM", "MHz")[0]),
            milliwatts=round(float(values("(?:Average|Instantaneous) Power Draw", "W")[0]) * 1000),
            reasons=sum(bit for key, bit in REASON_BITS.items() if "Active" in values(key)),
            capped_ns=int(values("SW Power Capping", "us")[0]) * 1000,
            thermal_ns=int(values("SW Thermal Slowdown", "us")[0]) * 1000,
            processes={int(pid): int(used) * MIB for pid, used in processes},
        )


class StandInNvml:
    """Its constants and errors are the real library's."""

    def __getattr__(self, name):
        if not name.startswith(("NVML", "nvmlMemory_")):
            raise AttributeError(name)
        return getattr(pynvml, name)

    def __init__(self):
        self.cards = []

    def refuse(self, *calls, error=pynvml.NVML_ERROR_NOT_SUPPORTED):
        def not_supported(*_, **__):
            raise pynvml.NVMLError(error)

        for call in calls:
            assert hasattr(self, call)
            setattr(self, call, not_supported)

    def nvmlInit(self):
        pass

    def nvmlSystemGetDriverVersion(self):
        return "590.48.01"

    def nvmlDeviceGetCount(self):
        return len(self.cards)

    def nvmlDeviceGetHandleByIndex(self, index):
        return self.cards[index]

    def nvmlDeviceGetHandleByUUID(self, uuid):
        for card in self.cards:
            if card.uuid == uuid:
                return card
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)

    def nvmlDeviceGetName(self, card):
        return card.name

    def nvmlDeviceGetUUID(self, card):
        return card.uuid

    def nvmlDeviceGetMemoryInfo(self, card, version=None):
        return SimpleNamespace(used=card.used, free=card.free)

    def nvmlDeviceGetTemperature(self, card, sensor):
        return card.temperature

    nvmlDeviceGetTemperatureV = nvmlDeviceGetTemperature

    def nvmlDeviceGetComputeRunningProcesses(self, card):
        return [
            SimpleNamespace(pid=pid, usedGpuMemory=used) for pid, used in card.processes.items()
        ]

    def nvmlDeviceGetGraphicsRunningProcesses(self, card):
        return [SimpleNamespace(pid=pid, usedGpuMemory=used) for pid, used in card.graphics.items()]

    def nvmlDeviceGetMPSComputeRunningProcesses(self, card):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    def nvmlDeviceGetUtilizationRates(self, card):
        return pynvml.c_nvmlUtilization_t(gpu=card.busy_percent)

    def nvmlDeviceGetClockInfo(self, card, clock):
        return {pynvml.NVML_CLOCK_SM: card.clock_mhz}[clock]

    def nvmlDeviceGetPowerUsage(self, card):
        return card.milliwatts

    def nvmlDeviceGetTotalEnergyConsumption(self, card):
        return card.millijoules

    def nvmlDeviceGetCurrentClocksEventReasons(self, card):
        return card.reasons

    nvmlDeviceGetCurrentClocksThrottleReasons = nvmlDeviceGetCurrentClocksEventReasons

    def nvmlDeviceGetFieldValues(self, card, fields):
        answers = [pynvml.c_nvmlFieldValue_t() for _ in fields]
        for answer, number in zip(answers, fields, strict=True):
            answer.value.ullVal = {74: card.capped_ns, 269: card.thermal_ns}[number]
        return answers

    def nvmlDeviceGetViolationStatus(self, card, policy):
        return pynvml.c_nvmlViolationTime_t(violationTime=[card.capped_ns, card.thermal_ns][policy])
