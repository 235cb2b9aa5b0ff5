"""Runs inside the sandbox: sets the limits, runs the parts of a program, and reports.

Each report starts with a token that the program is not told, and goes where its output does not.
So neither exiting early nor printing anything can pass for success.
"""

import ctypes
import errno
import json
import linecache
import os
import random
import resource
import struct
import sys
import types

CLONE3, CLONE_THREAD, X32_CALLS = 435, 0x10000, 0x40000000
# The kernel's name for each architecture, its number for clone, and those for fork and vfork.
SYSTEM_CALLS = {"x86_64": (0xC000003E, 56, (57, 58)), "aarch64": (0xC00000B7, 220, ())}


def forbid_processes() -> None:
    """Forbid new processes but not threads. RLIMIT_NPROC counts threads, and spares root."""
    architecture, clone, forks = SYSTEM_CALLS[os.uname().machine]
    load, equals, at_least, has_bit, give = 0x20, 0x15, 0x35, 0x45, 0x06
    allow, refuse = (give, 0, 0, 0x7FFF0000), (give, 0, 0, 0x50000 | errno.EPERM)
    absent = (give, 0, 0, 0x50000 | errno.ENOSYS)  # libc then falls back on clone
    # A seccomp filter. A step is: what to do, steps to skip if true, and if false, its operand.
    steps = [
        *[(load, 0, 0, 4), (equals, 1, 0, architecture), refuse],
        *[(load, 0, 0, 0), (at_least, 0, 1, X32_CALLS), refuse],
        *[(equals, 0, 1, CLONE3), absent],
        *[step for fork in forks for step in ((equals, 0, 1, fork), refuse)],
        *[(equals, 1, 0, clone), allow],
        *[(load, 0, 0, 16), (has_bit, 0, 1, CLONE_THREAD), allow, refuse],
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, word = ctypes.CDLL(None, use_errno=True).prctl, ctypes.c_ulong
    no_new_privileges, set_seccomp, filtering = 38, 22, word(2)
    if prctl(no_new_privileges, *map(word, (1, 0, 0, 0))) or prctl(set_seccomp, filtering, program):
        raise OSError(ctypes.get_errno(), "the kernel refused a seccomp filter")


def set_limits(cpu_s: int, memory_bytes: int, file_bytes: int) -> None:
    limits = {
        resource.RLIMIT_CPU: (cpu_s, cpu_s + 1),
        resource.RLIMIT_FSIZE: (file_bytes, file_bytes),
        resource.RLIMIT_NOFILE: (64, 64),
        resource.RLIMIT_CORE: (0, 0),
    }
    if sys.platform == "linux":  # macOS does not enforce it; there the runner watches instead
        limits[resource.RLIMIT_AS] = (memory_bytes, memory_bytes)
    for kind, limit in limits.items():
        resource.setrlimit(kind, limit)


def failure_of(parts: dict[str, str]) -> str | None:
    # Not __main__, so that a reply's own demonstration does not run.
    module = sys.modules["solution"] = types.ModuleType("solution")
    run, build = exec, compile
    for name, source in parts.items():
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        if name == "tests":  # whose own guard must not keep them from running
            module.__name__, sys.modules["__main__"] = "__main__", module
        try:
            run(build(source, name, "exec"), vars(module))
        except BaseException as error:
            return describe(error, parts)
    return None


def describe(error: BaseException, parts: dict[str, str]) -> str:
    place, frames = "", error.__traceback__
    while frames:
        if (name := frames.tb_frame.f_code.co_filename) in parts:
            line = linecache.getline(name, frames.tb_lineno).strip()[:120]
            place = f" in the {name}, at `{line}`"
        frames = frames.tb_next
    return f"{type(error).__name__}{place}: {str(error)[:200]}".removesuffix(": ")


def main() -> None:
    token = os.environ.pop("TOKEN")
    with open(sys.argv.pop(), "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
        job = json.load(file)
    os.chdir(os.environ["TMPDIR"])
    set_limits(**job["limits"])
    if sys.platform == "linux" and job["confined"]:
        forbid_processes()
    random.seed(0)  # tests that draw their cases give the same grade every time
    reports, write, leave = os.dup(1), os.write, os._exit
    output = os.open(".output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    write(reports, f"\n{token} started\n".encode())
    os.dup2(output, 1)
    os.dup2(output, 2)
    failure = failure_of(job["parts"])
    verdict = "passed" if failure is None else f"failed {' '.join(failure.split())}"
    write(reports, f"\n{token} {verdict}\n".encode(errors="replace"))
    leave(0)  # waits for no thread of the program's


if __name__ == "__main__":
    main()
