"""A Mac's temperatures, power and GPU clock, from the raw values of the SMC and IOReport."""

import json
import os
import re
import socket
import sys
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from whybench.host.readings import Missing, Pids, Reading, Readings, Source, Unavailable
from whybench.system.process import Child

WORKER = Path(__file__).with_name("sensor_worker.py")
LIBRARIES = {
    "System": "/usr/lib/libSystem.B.dylib",
    "CoreFoundation": "/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation",
    "IOKit": "/System/Library/Frameworks/IOKit.framework/IOKit",
    "IOReport": "/usr/lib/libIOReport.dylib",
}
INTERFACES = ("SMC", "IOReport")
ANSWER_LIMIT_S = 10.0  # the first answer lists some 2,000 keys
FIRST_RESTART_DELAY_S, LONGEST_RESTART_DELAY_S = 1.0, 60.0

TEMPERATURE_KEYS = {"cpu_temperature_c": ("Tp", "Te"), "gpu_temperature_c": ("Tg",)}
# A sleeping core's sensor reads under 9 °C, or on an M4 exactly 40.
LOWEST_C, HIGHEST_C, PLACEHOLDER_C = 15, 150, 40.0
POWER_KEYS = ("PSTR", "PD0R")  # the first reads 0 on some desktops; the second counts charging
HIGHEST_W = 2000
SMC_GIVES = (*TEMPERATURE_KEYS, "system_power_w")

# Only the totals: the group also counts each core and cluster. An Ultra has a channel a die.
CHANNELS = {"cpu": r"(DIE_\d+_)?CPU Energy", "ram": r"DRAM[\d_]*", "gpu": r"GPU Energy"}
JOULES = {"mJ": 1e-3, "uJ": 1e-6, "nJ": 1e-9}
GPU_WINDOW_S = 0.5
BATCHED_WINDOW_S = 5.0  # the CPU's and memory's counters grow in steps, up to 2.2 s apart
FROZEN_ON_MACOS = "27"  # there they stand still, and at times catch up all at once
IDLE_STATES = ("OFF", "IDLE", "DOWN")
IOREPORT_GIVES = (
    *(f"{part}_{reading}" for part in CHANNELS for reading in ("power_w", "energy_j")),
    "gpu_clock_mhz",
)
TOO_EARLY = Missing("IOReport has not been read for long enough")


class Worker:
    """The child process that reads one interface. If it dies or hangs, another is started."""

    def __init__(self, interface: str) -> None:
        self._interface = interface
        self._running = ExitStack()
        self._socket: socket.socket | None = None
        self._failure = ""
        self._restart_delay_s = FIRST_RESTART_DELAY_S
        self._restart_at = 0.0
        self._lock = threading.Lock()  # a probe must not restart it while it is being stopped

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop("the round is over", float("inf"))

    def ask(self) -> Any:
        """Return the interface's raw values."""
        channel = self._connect()
        try:
            channel.sendall(b"?")
            with channel.makefile("rb") as lines:
                answer = json.loads(lines.readline())
        except (OSError, ValueError) as error:
            how = "hung" if isinstance(error, TimeoutError) else "crashed"
            self._stop(f"the process that reads {self._interface} {how}", self._restart_delay_s)
            self._restart_delay_s = min(2 * self._restart_delay_s, LONGEST_RESTART_DELAY_S)
            raise Unavailable(self._failure) from None
        if "refused" in answer:
            raise Unavailable(answer["refused"])
        return answer["values"]

    def _connect(self) -> socket.socket:
        with self._lock:
            if self._socket:
                return self._socket
            if time.monotonic() < self._restart_at:
                raise Unavailable(self._failure)
            ours, theirs = socket.socketpair()
            self._running.enter_context(ours).settimeout(ANSWER_LIMIT_S)
            with theirs:
                arguments = [self._interface, json.dumps(LIBRARIES), str(theirs.fileno())]
                command = [sys.executable, "-I", "-S", str(WORKER), *arguments]
                child = Child(command, Path(os.devnull), pass_fds=[theirs.fileno()])
            self._running.enter_context(child)
            self._socket = ours
            return ours

    def _stop(self, why: str, for_s: float) -> None:
        with self._lock:
            self._failure, self._socket = why, None
            self._restart_at = max(self._restart_at, time.monotonic() + for_s)
            self._running.close()


def smc(worker: Worker) -> Source:
    first = worker.ask()
    # Chosen once, so that a series does not switch between two meters.
    power_key = next((key for key in POWER_KEYS if 0 < first.get(key, 0) < HIGHEST_W), None)

    def probe(_: Pids) -> Readings:
        values = worker.ask()
        readings: Readings = {}
        for name, starts in TEMPERATURE_KEYS.items():
            own = [value for key, value in values.items() if key.startswith(starts)]
            awake = [each for each in own if LOWEST_C <= each <= HIGHEST_C]
            if awake := [each for each in awake if each != PLACEHOLDER_C]:
                readings[name] = round(fmean(awake), 2)
            elif any(key.startswith(starts) for key in first):
                readings[name] = Missing("its sensors gave no temperature, as when it is idle")
            else:
                readings[name] = Missing("the SMC has no such sensor that is known", lasting=True)
        watts = values.get(power_key, 0)
        unknown = Missing("the SMC gives no figure for the whole Mac", lasting=not power_key)
        return readings | {"system_power_w": round(watts, 2) if 0 < watts < HIGHEST_W else unknown}

    # An Ultra has a hundred sensors, each a call of its own: too slow for the ends of a trial.
    return Source("SMC", SMC_GIVES, probe, may_hang=True, every_s=0.5)


def ioreport(worker: Worker, macos_version: str) -> Source:
    is_frozen = macos_version.partition(".")[0] == FROZEN_ON_MACOS
    meters = [_EnergyCounter(part, is_frozen) for part in CHANNELS]
    clock = _GpuClock()

    def probe(_: Pids) -> Readings:
        values, now = worker.ask(), time.monotonic()
        readings: Readings = {"gpu_clock_mhz": clock.read(values["gpu_states"], values["gpu_hz"])}
        for meter in meters:
            joules, watts = meter.read(values["energy"], now)
            readings |= {f"{meter.part}_energy_j": joules, f"{meter.part}_power_w": watts}
        return readings

    probe(())
    return Source("IOReport", IOREPORT_GIVES, probe, may_hang=True, resolution_s=BATCHED_WINDOW_S)


class _EnergyCounter:
    def __init__(self, part: str, is_frozen: bool) -> None:
        self.part = part
        self._never_rests = part != "gpu"  # so a counter that stands still is broken
        self._window_s = BATCHED_WINDOW_S if self._never_rests else GPU_WINDOW_S
        self._past: deque[tuple[float, float]] = deque()
        self._broken: Missing | None = None
        if is_frozen and self._never_rests:
            self._broken = Missing(f"macOS {FROZEN_ON_MACOS} freezes this counter", lasting=True)

    def read(self, channels: list[tuple[str, str, int]], now: float) -> tuple[Reading, Reading]:
        """Return the joules so far, and the mean power over the last window."""
        if self._broken:
            return self._broken, self._broken
        own = [each for each in channels if re.fullmatch(CHANNELS[self.part], each[0])]
        # A channel with no value reads as the lowest 64-bit number.
        if not own or any(unit not in JOULES or value < 0 for _, unit, value in own):
            unknown = Missing("IOReport gives no such counter", lasting=not self._past)
            return unknown, unknown
        joules = sum(value * JOULES[unit] for _, unit, value in own)
        self._past.append((now, joules))
        while len(self._past) > 1 and now - self._past[1][0] >= self._window_s:
            self._past.popleft()
        then, before = self._past[0]
        is_full = now - then >= self._window_s
        if joules == before and self._never_rests:
            if not is_full:
                return joules, TOO_EARLY
            # For good, since what it catches up later would count for the wrong trial.
            self._broken = Missing("this counter of IOReport stopped", lasting=True)
            return self._broken, self._broken
        if joules < before:
            self._past.clear()
            self._past.append((now, joules))
            return joules, Missing("its counter went back")
        if now - then < GPU_WINDOW_S:
            return joules, TOO_EARLY
        return joules, round((joules - before) / (now - then), 2)


class _GpuClock:
    def __init__(self) -> None:
        self._ticks: list[int] = []

    def read(self, states: list[tuple[str, int]], table_hz: list[int]) -> Reading:
        """Return the mean clock while the GPU worked since the last reading, or 0 if it did not."""
        clocks_hz = table_hz[1:]  # the first is that of the state "OFF"
        if not (states and clocks_hz):
            return Missing("the GPU's states or their clocks are unknown", lasting=not self._ticks)
        before = self._ticks
        self._ticks = [ticks for name, ticks in states if name not in IDLE_STATES]
        if len(before) != len(self._ticks):
            return TOO_EARLY
        spent = [new - old for old, new in zip(before, self._ticks, strict=True)]
        if not any(spent):
            return 0
        mhz = sum(t * hz for t, hz in zip(spent, clocks_hz, strict=False)) / (sum(spent) or 1) / 1e6
        if min(spent) < 0 or any(spent[len(clocks_hz) :]) or not 100 <= mhz <= 5000:
            return Missing("the GPU's states do not fit its table of clocks")
        return round(mhz)


def raw_values() -> dict[str, str]:
    """Return one answer of each interface as JSON, for a capture. They hold no name or serial."""
    answers = {}
    for interface in INTERFACES:
        with Worker(interface) as worker, suppress(Unavailable):
            answers[interface] = json.dumps(worker.ask())
    return answers
