"""The short round that looks into a change of speed with the position in a pass."""

from whybench.records.finding import Command
from whybench.records.round import Arm, Round

PROBE_SUITE = "speed-probes"
PASSES_AT_A_TIME = 4


def is_probe_round(record: Round) -> bool:
    return [suite.name for suite in record.suites] == [PROBE_SUITE]


def propose_probes(record: Round, arm: Arm, *, standalone: bool = False) -> Command | None:
    """Propose four balanced passes of probes, or four more than a round of them had."""
    passes = PASSES_AT_A_TIME + record.design.repeats * is_probe_round(record)
    orders = "balanced,standalone" if standalone else "balanced"
    no_examples = ["--set", "protocol.few_shot=0"] if arm.requested.protocol.few_shot else []
    flags = ["--suite", PROBE_SUITE, "--order", orders, "--repeats", passes, *no_examples]
    return record.repeat_command(arm, *flags)
