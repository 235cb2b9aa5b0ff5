"""All of a host's sources, read together, each at a pace that it can bear."""

from collections.abc import Sequence
from contextlib import ExitStack

from whybench.host.device import Device
from whybench.host.readings import Missing, Pids, Readings, Source, is_counter


class HostSampler:
    def __init__(self, sources: Sequence[Source], stack: ExitStack) -> None:
        self.absent: dict[str, str] = {}  # what a source turned out not to have, and why
        self._inline = [each for each in sources if not each.may_hang and each.every_s is None]
        self._devices = [
            (source, stack.enter_context(Device(source.name, source.read, _late(source))))
            for source in sources
            if source not in self._inline
        ]
        self._slow_levels: Readings = {}

    def read(self, pids: Pids, patience_s: float, *, sampling: bool = False) -> Readings:
        """Unless `sampling`, a slow source gives its latest levels, and no counters."""
        pending = [
            (source, device.ask(pids, patience_s, source.every_s or 0))
            for source, device in self._devices
            if sampling or source.every_s is None
        ]
        readings = self._slow_levels.copy()
        for source in self._inline:
            readings |= source.read(pids)
        for source, collect in pending:
            readings |= (answer := collect())
            if source.every_s is not None:
                levels = {name: each for name, each in answer.items() if not is_counter(name)}
                self._slow_levels = self._slow_levels | levels
        for name in [name for name, each in readings.items() if isinstance(each, Missing)]:
            if isinstance(missing := readings[name], Missing) and missing.lasting:
                self.absent[name] = missing.reason
            if name in self.absent:
                del readings[name]
        return readings


def _late(source: Source) -> Readings:
    return dict.fromkeys(source.gives, Missing(f"{source.name} did not answer in time"))
