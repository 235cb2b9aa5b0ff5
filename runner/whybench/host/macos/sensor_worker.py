"""Reads a Mac's SMC or IOReport once for each request, and sends the raw values as JSON.

Both interfaces are private and may crash, so this runs as a script in a process of its own, on the
standard library alone. It only reads. docs/methods/telemetry.md names its sources.
"""

import contextlib
import ctypes
import json
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from ctypes import byref, c_bool, c_char_p, c_int, c_int64, c_long, c_size_t, c_uint32, c_uint64
from ctypes import c_void_p as pointer
from types import SimpleNamespace
from typing import Any

# By library: each function's result, then its arguments. An undeclared pointer is cut to 32 bits.
FUNCTIONS: dict[str, dict[str, tuple[Any, ...]]] = {
    "CoreFoundation": {
        "CFStringCreateWithCString": (pointer, pointer, c_char_p, c_uint32),
        "CFStringGetCString": (c_bool, pointer, c_char_p, c_long, c_uint32),
        "CFDictionaryGetValue": (pointer, pointer, pointer),
        "CFDictionaryCreateMutableCopy": (pointer, pointer, c_long, pointer),
        "CFArrayGetCount": (c_long, pointer),
        "CFArrayGetValueAtIndex": (pointer, pointer, c_long),
        "CFDataGetLength": (c_long, pointer),
        "CFDataGetBytePtr": (pointer, pointer),
        "CFRelease": (None, pointer),
    },
    "IOKit": {
        "IOServiceMatching": (pointer, c_char_p),
        "IOServiceGetMatchingServices": (c_int, c_uint32, pointer, pointer),
        "IOIteratorNext": (c_uint32, c_uint32),
        "IORegistryEntryGetName": (c_int, c_uint32, c_char_p),
        "IORegistryEntryCreateCFProperties": (c_int, c_uint32, pointer, pointer, c_uint32),
        "IOServiceOpen": (c_int, c_uint32, c_uint32, c_uint32, pointer),
        "IOConnectCallStructMethod": (c_int, *[c_uint32] * 2, pointer, c_size_t, pointer, pointer),
    },
    "IOReport": {
        "IOReportCopyChannelsInGroup": (pointer, pointer, pointer, c_uint64, c_uint64, c_uint64),
        "IOReportCreateSubscription": (pointer, pointer, pointer, pointer, c_uint64, pointer),
        "IOReportCreateSamples": (pointer, pointer, pointer, pointer),
        "IOReportChannelGetChannelName": (pointer, pointer),
        "IOReportChannelGetUnitLabel": (pointer, pointer),
        "IOReportSimpleGetIntegerValue": (c_int64, pointer, c_int),
        "IOReportStateGetCount": (c_int, pointer),
        "IOReportStateGetNameForIndex": (pointer, pointer, c_int),
        "IOReportStateGetResidency": (c_int64, pointer, c_int),
    },
}
UTF8 = 0x08000100
NAME_BYTES = 128  # of an io_name_t
SMC_SELECTOR = 2
READ_BYTES, READ_INDEX, READ_INFO = 5, 8, 9
SMC_KEYS = ("Tp", "Te", "Tg", "PSTR", "PD0R")  # how the wanted ones start
MAX_KEYS = 20_000  # an Ultra has a tenth of this


class NotOffered(Exception):
    """This Mac does not give what was asked for. The message is the reason."""


class SmcMessage(ctypes.Structure):
    """`SMCKeyData_t`, a request or its answer. Its nested structs are spelt out, with padding."""

    _fields_ = (
        ("key", c_uint32),
        ("_version_and_limits", c_uint32 * 6),
        ("size", c_uint32),
        ("type", c_uint32),
        ("_attributes", c_uint32),
        ("result", ctypes.c_uint8),
        ("_status", ctypes.c_uint8),
        ("command", ctypes.c_uint8),
        ("index", c_uint32),
        ("data", ctypes.c_uint8 * 32),
    )


class Frameworks:
    def __init__(self, paths: dict[str, str], *libraries: str) -> None:
        self.task = c_uint32.in_dll(ctypes.CDLL(paths["System"]), "mach_task_self_").value
        self.call = SimpleNamespace()
        for library in libraries:
            loaded = ctypes.CDLL(paths[library])
            for name, (result, *arguments) in FUNCTIONS[library].items():
                setattr(self.call, name, ctypes.CFUNCTYPE(result, *arguments)((name, loaded)))

    def services(self, kind: str) -> dict[str, int]:
        """Return the registry's entries of a class, by name."""
        call, entries, name = self.call, c_uint32(), ctypes.create_string_buffer(NAME_BYTES)
        found: dict[str, int] = {}
        failed = call.IOServiceGetMatchingServices(
            0, call.IOServiceMatching(kind.encode()), byref(entries)
        )
        while not failed and entries.value and (entry := call.IOIteratorNext(entries)):
            if not call.IORegistryEntryGetName(entry, name):
                found.setdefault(name.value.decode(errors="replace"), entry)
        return found

    def string(self, text: str) -> Any:
        return self.call.CFStringCreateWithCString(None, text.encode(), UTF8)

    def text(self, string: int | None) -> str:
        buffer = ctypes.create_string_buffer(256)
        is_read = string and self.call.CFStringGetCString(string, buffer, len(buffer), UTF8)
        return buffer.value.decode().strip() if is_read else ""


class Smc:
    def __init__(self, paths: dict[str, str]) -> None:
        system = Frameworks(paths, "IOKit")
        self._call, self._connection = system.call, c_uint32()
        if not (services := system.services("AppleSMC")):
            raise NotOffered("this Mac has no SMC, as in a virtual machine")
        service = services.get("AppleSMCKeysEndpoint") or next(iter(services.values()))
        if status := self._call.IOServiceOpen(service, system.task, 0, byref(self._connection)):
            raise NotOffered(f"the SMC could not be opened (code {status & 0xFFFFFFFF:#x})")
        self._keys = list(self._float_keys())

    def read(self) -> dict[str, float]:
        values = {}
        for key in self._keys:
            with contextlib.suppress(NotOffered):
                (values[_letters(key)],) = struct.unpack("<f", self._four_bytes(key))
        return values

    def _float_keys(self) -> Iterator[int]:
        """Find the sensors. Their keys differ from chip to chip, so all keys are listed."""
        count = int.from_bytes(self._four_bytes(int.from_bytes(b"#KEY")))
        for index in range(min(count, MAX_KEYS)):
            with contextlib.suppress(NotOffered):
                key = self._ask(command=READ_INDEX, index=index).key
                if _letters(key).startswith(SMC_KEYS):
                    info = self._ask(command=READ_INFO, key=key)
                    if (_letters(info.type), info.size) == ("flt ", 4):
                        yield key

    def _four_bytes(self, key: int) -> bytes:
        return bytes(self._ask(command=READ_BYTES, key=key, size=4).data)[:4]

    def _ask(self, **fields: int) -> SmcMessage:
        request, answer = SmcMessage(**fields), SmcMessage()
        size = c_size_t(ctypes.sizeof(SmcMessage))
        status = self._call.IOConnectCallStructMethod(
            self._connection, SMC_SELECTOR, byref(request), size.value, byref(answer), byref(size)
        )
        if status := status or answer.result:
            raise NotOffered(f"the SMC refused a request (code {status & 0xFFFFFFFF:#x})")
        return answer


def _letters(code: int) -> str:
    return code.to_bytes(4).decode("latin-1")


class IoReport:
    def __init__(self, paths: dict[str, str]) -> None:
        self._system = system = Frameworks(paths, "CoreFoundation", "IOKit", "IOReport")
        self._call = system.call
        self._channels_key = system.string("IOReportChannels")
        self._energy = self._subscribe("Energy Model")
        self._gpu = self._subscribe("GPU Stats", "GPU Performance States")
        if not (self._energy or self._gpu):
            raise NotOffered("this Mac has no energy counters, as in a virtual machine")
        self._gpu_hz = self._gpu_clocks()

    def read(self) -> dict[str, Any]:
        """Return the counters, which have been growing since the Mac started."""
        call, text = self._call, self._system.text

        def energy(channel: int) -> tuple[str, int] | None:
            unit = text(call.IOReportChannelGetUnitLabel(channel))
            # The group also has histograms, which have no single value.
            is_energy = unit.endswith("J")
            return (unit, call.IOReportSimpleGetIntegerValue(channel, 0)) if is_energy else None

        def states(channel: int) -> list[tuple[str, int]]:
            name, ticks = call.IOReportStateGetNameForIndex, call.IOReportStateGetResidency
            count = call.IOReportStateGetCount(channel)
            return [(text(name(channel, each)), ticks(channel, each)) for each in range(count)]

        return {
            "energy": [(name, *each) for name, each in self._sample(self._energy, energy) if each],
            "gpu_states": dict(self._sample(self._gpu, states)).get("GPUPH", []),
            "gpu_hz": self._gpu_hz,
        }

    def _subscribe(self, group: str, subgroup: str | None = None) -> tuple[int, int] | None:
        call, string = self._call, self._system.string
        found = call.IOReportCopyChannelsInGroup(
            string(group), subgroup and string(subgroup), 0, 0, 0
        )
        if not (found and self._channels(found)):
            return None
        wanted = call.CFDictionaryCreateMutableCopy(None, 0, found)
        subscription = call.IOReportCreateSubscription(None, wanted, byref(pointer()), 0, None)
        return (subscription, wanted) if subscription else None

    def _sample(
        self, subscription: tuple[int, int] | None, read: Callable[[int], Any]
    ) -> list[tuple[str, Any]]:
        if not subscription:
            return []
        if not (sample := self._call.IOReportCreateSamples(*subscription, None)):
            raise NotOffered("IOReport gave no sample")
        name, text = self._call.IOReportChannelGetChannelName, self._system.text
        values = [(text(name(channel)), read(channel)) for channel in self._channels(sample)]
        self._call.CFRelease(sample)  # or a night's samples would fill the memory
        return values

    def _channels(self, dictionary: int) -> list[int]:
        array = self._call.CFDictionaryGetValue(dictionary, self._channels_key)
        count = self._call.CFArrayGetCount(array) if array else 0
        return [self._call.CFArrayGetValueAtIndex(array, index) for index in range(count)]

    def _gpu_clocks(self) -> list[int]:
        """Return each GPU state's clock, from the power manager's pairs of hertz and voltage."""
        call, properties = self._call, pointer()
        entry = self._system.services("AppleARMIODevice").get("pmgr")
        if not entry or call.IORegistryEntryCreateCFProperties(entry, byref(properties), None, 0):
            return []
        table = call.CFDictionaryGetValue(properties, self._system.string("voltage-states9"))
        if not table:
            return []
        data = ctypes.string_at(call.CFDataGetBytePtr(table), call.CFDataGetLength(table) // 8 * 8)
        return [hertz for hertz, _ in struct.iter_unpack("<2I", data)]


def serve(interface: str, paths: dict[str, str], parent: socket.socket) -> None:
    reader: Smc | IoReport | None = None
    while parent.recv(1):
        try:
            reader = reader or (Smc if interface == "SMC" else IoReport)(paths)
            answer: dict[str, object] = {"values": reader.read()}
        except NotOffered as refusal:
            answer = {"refused": str(refusal)}
        except (OSError, AttributeError):  # ctypes' errors for a library or function that is gone
            answer = {"refused": f"this macOS lacks the library or a function for {interface}"}
        parent.sendall(json.dumps(answer).encode() + b"\n")


if __name__ == "__main__":
    serve(sys.argv[1], json.loads(sys.argv[2]), socket.socket(fileno=int(sys.argv[3])))
