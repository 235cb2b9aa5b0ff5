"""macOS processes and sysctls, through libSystem: psutil has no footprint."""

import ctypes
import struct
import sys

from whybench.host.engine_usage import Usage
from whybench.host.readings import Pids, Readings, Source, Unavailable

RUSAGE_INFO_V4 = 4
MAX_CHILDREN = 1024
MEMORY_PRESSURE = {1: 0, 2: 1, 4: 2}  # normal, warning, critical
THERMAL_KEY = b"com.apple.system.thermalpressurelevel"


class RusageInfo(ctypes.Structure):
    """`struct rusage_info_v4` of <sys/resource.h>. Times are in Mach ticks."""

    _fields_ = (
        ("uuid", ctypes.c_uint8 * 16),
        ("user_time", ctypes.c_uint64),
        ("system_time", ctypes.c_uint64),
        ("_wakeups_to_wired_size", ctypes.c_uint64 * 4),
        ("resident_size", ctypes.c_uint64),
        ("phys_footprint", ctypes.c_uint64),
        ("start_time", ctypes.c_uint64),
        ("exit_time", ctypes.c_uint64),
        ("child_user_time", ctypes.c_uint64),
        ("child_system_time", ctypes.c_uint64),
        ("_child_wakeups_to_serviced_energy", ctypes.c_uint64 * 21),
        ("interval_max_phys_footprint", ctypes.c_uint64),
        ("runnable_time", ctypes.c_uint64),
    )


class LibSystem:
    def __init__(self, library: ctypes.CDLL | None = None) -> None:
        self._library = library or ctypes.CDLL("/usr/lib/libSystem.B.dylib")
        self._library.mach_absolute_time.restype = ctypes.c_uint64
        timebase = (ctypes.c_uint32 * 2)()
        self._library.mach_timebase_info(timebase)
        numerator, denominator = timebase
        self._tick_s: float = numerator / denominator / 1e9

    def children(self, pid: int, *, thorough: bool) -> list[int]:
        pids = (ctypes.c_int * MAX_CHILDREN)()
        count = self._library.proc_listchildpids(pid, pids, ctypes.sizeof(pids))
        return pids[: max(0, count)]

    def usage(self, pid: int) -> Usage | None:
        info = RusageInfo()
        if self._library.proc_pid_rusage(pid, RUSAGE_INFO_V4, ctypes.byref(info)):
            return None
        ticks = info.user_time + info.system_time + info.child_user_time + info.child_system_time
        usage = Usage(
            age_s=(self._library.mach_absolute_time() - info.start_time) * self._tick_s,
            cpu_s=ticks * self._tick_s,
            memory={"rss_bytes": info.resident_size, "footprint_bytes": info.phys_footprint},
            high_water={"footprint_bytes": info.interval_max_phys_footprint},
        )
        return usage._replace(memory={}, high_water={}) if info.exit_time else usage

    def reset_high_water(self, pid: int) -> bool:
        # Exported since macOS 10.14, but private, so it may go.
        reset = getattr(self._library, "proc_reset_footprint_interval", None)
        return reset is not None and reset(pid) == 0

    def memory_pressure(self) -> Source:
        def probe(_: Pids) -> Readings:
            level = self.sysctl_number("kern.memorystatus_vm_pressure_level")
            if level not in MEMORY_PRESSURE:
                raise Unavailable(f"the kernel's memory pressure level reads {level}")
            return {"memory_pressure": MEMORY_PRESSURE[level]}

        return Source("sysctl", ("memory_pressure",), probe)

    def swap(self) -> Source:
        def probe(_: Pids) -> Readings:
            _total, _free, used = struct.unpack_from("=3Q", self._sysctl("vm.swapusage"))
            return {"swap_used_bytes": used}

        return Source("sysctl", ("swap_used_bytes",), probe)

    def thermal_pressure(self) -> Source:
        token = ctypes.c_int()
        if status := self._library.notify_register_check(THERMAL_KEY, ctypes.byref(token)):
            raise Unavailable(f"notifyd refused with code {status}")

        def probe(_: Pids) -> Readings:
            state = ctypes.c_uint64()
            if status := self._library.notify_get_state(token, ctypes.byref(state)):
                raise Unavailable(f"notifyd refused with code {status}")
            return {"thermal_pressure": state.value}

        return Source("notifyd", ("thermal_pressure",), probe, may_hang=True)

    def sysctl_text(self, name: str) -> str:
        """Read a sysctl as text. Empty if this Mac has no such key."""
        return self._sysctl(name).rstrip(b"\0").decode(errors="replace")

    def sysctl_number(self, name: str) -> int:
        """Read a sysctl as a number. 0 if this Mac has no such key."""
        return int.from_bytes(self._sysctl(name), sys.byteorder)

    def _sysctl(self, name: str) -> bytes:
        value = ctypes.create_string_buffer(256)
        size = ctypes.c_size_t(len(value))
        failed = self._library.sysctlbyname(
            name.encode(), value, ctypes.byref(size), None, ctypes.c_size_t(0)
        )
        return b"" if failed else value.raw[: size.value]
