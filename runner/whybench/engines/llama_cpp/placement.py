"""The flags that say where llama.cpp puts a model's tensors, beyond its count of layers."""

import re
from collections.abc import Sequence
from itertools import pairwise

# With any of these, the split over GPUs is given, or is not over the devices that are listed.
SPLIT_FLAGS = frozenset({"-ts", "--tensor-split", "-sm", "--split-mode", "-dev", "--device"})
FREE_MIB = re.compile(r"^ +CUDA\d+: .*\(\d+ MiB, (\d+) MiB free\)", re.MULTILINE)


def keeps_tensors_on_cpu(flags: Sequence[str]) -> bool:
    """Say whether tensors of offloaded layers stay on the CPU, which the log does not show."""
    return any(
        flag in ("-cmoe", "--cpu-moe")
        or (flag in ("-ncmoe", "--n-cpu-moe") and value != "0")
        or (flag in ("-ot", "--override-tensor") and "=CPU" in value)
        for flag, value in pairwise([*flags, ""])
    )


def split_flags(devices: str) -> tuple[str, ...]:
    """Return flags that split a model as llama.cpp would now, from its `--list-devices`.

    Shares are whole GiB of free memory, so that an idle host gives the same ones every night.
    """
    shares = [round(int(free) / 1024) for free in FREE_MIB.findall(devices)]
    return ("-ts", ",".join(map(str, shares))) if len(shares) > 1 and any(shares) else ()
