"""What macOS's own programs say of memory, the power supply and the GPU."""

import re
import shutil
import subprocess
from collections.abc import Callable

from whybench.host.readings import Missing, Readings, Source, Unavailable

Command = tuple[str, ...]
Parser = Callable[[str], Readings]
TOOL_LIMIT_S = 5
# Before PATH, which under cron lacks /usr/sbin, and may lead to GNU's programs of the same names.
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
VM_STAT = ("vm_stat",)
BATTERY = ("pmset", "-g", "batt")
POWER_MODE = ("pmset", "-g")
IOREG = ("ioreg", "-r", "-d", "1", "-w", "0", "-c", "IOAccelerator")
VM_STAT_LINES = {
    "wired_bytes": "Pages wired down",
    "compressor_bytes": "Pages occupied by compressor",
    "swap_in_bytes": "Swapins",
    "swap_out_bytes": "Swapouts",
    "compressed_bytes": "Compressions",
    "decompressed_bytes": "Decompressions",
}
IOREG_KEYS = {
    "gpu_memory_bytes": "In use system memory",
    "gpu_busy_share": "Device Utilization %",
    "gpu_resets": "recoveryCount",
}


def run(command: Command) -> str:
    words = [shutil.which(command[0], path=SYSTEM_PATH) or command[0], *command[1:]]
    try:
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, timeout=TOOL_LIMIT_S, check=True
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise Unavailable(f"{command[0]} failed ({type(error).__name__})") from None
    return done.stdout.decode(errors="replace")


def parse_vm_stat(text: str) -> Readings:
    page_bytes = _find(r"page size of (\d+)", text)
    return {
        name: _find(rf"^{line}: +(\d+)", text) * page_bytes for name, line in VM_STAT_LINES.items()
    }


def available_bytes(vm_stat: str) -> int:
    """Return what psutil calls available. Its own call can fail on macOS 27."""
    kinds = ("free", "speculative", "inactive")
    pages = sum(_find(rf"^Pages {kind}: +(\d+)", vm_stat) for kind in kinds)
    return pages * _find(r"page size of (\d+)", vm_stat)


def parse_battery(text: str) -> Readings:
    if not (supply := re.search(r"Now drawing from '(.+)'", text)):
        raise Unavailable("pmset names no power source")
    return {"on_battery": int(supply[1] != "AC Power")}


def parse_power_mode(text: str) -> Readings:
    """Read low-power mode. Macs that also have a high-power mode print `powermode`, 2 for that."""
    if not (mode := re.search(r"^ *(?:low)?powermode +(\d)", text, re.MULTILINE)):
        return {"low_power_mode": Missing("this Mac has no low-power mode", lasting=True)}
    return {"low_power_mode": int(mode[1] == "1")}


def parse_ioreg(text: str) -> Readings:
    found = {name: _find(rf'"{key}"=(\d+)', text) for name, key in IOREG_KEYS.items()}
    return {**found, "gpu_busy_share": found["gpu_busy_share"] / 100}


def tools(total_bytes: int = 0) -> list[Source]:
    def memory(text: str) -> Readings:
        used = {"system_memory_used_bytes": total_bytes - available_bytes(text)}
        return parse_vm_stat(text) | used

    def tool(command: Command, parse: Parser, *gives: str, every_s: float | None = None) -> Source:
        return Source(command[0], gives, lambda _: parse(run(command)), True, every_s)

    return [
        tool(VM_STAT, memory, *VM_STAT_LINES, "system_memory_used_bytes"),
        tool(BATTERY, parse_battery, "on_battery", every_s=10),
        tool(POWER_MODE, parse_power_mode, "low_power_mode", every_s=30),
        tool(IOREG, parse_ioreg, *IOREG_KEYS, every_s=10),
    ]


def _find(pattern: str, text: str) -> int:
    if not (found := re.search(pattern, text, re.MULTILINE)):
        raise Unavailable(f"the output has nothing like {pattern}")
    return int(found[1])
