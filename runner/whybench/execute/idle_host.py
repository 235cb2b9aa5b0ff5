"""Waits before a pass until the host is cool and quiet."""

import time
from dataclasses import dataclass

from whybench.host import Monitor
from whybench.progress import Progress
from whybench.store.writing import RoundWriter
from whybench.units import format_duration

POLL_S = 1


@dataclass(frozen=True)
class IdleThresholds:
    """What a host should be like before a pass, and for how long to wait for that."""

    max_temperature_c: float | None = None
    max_load_cores: float | None = None
    max_wait_s: float = 600

    def objections(self, monitor: Monitor, progress: Progress) -> list[str]:
        if not (self.max_temperature_c or self.max_load_cores):
            return []
        now = monitor.now()
        bounds = [
            ("temperature", now.temperature_c, self.max_temperature_c, "{:.0f} °C"),
            ("background load", now.background_cpu_cores, self.max_load_cores, "{:.1f} cores"),
        ]
        objections = []
        for what, reading, most, form in bounds:
            if most and reading is None:
                progress.warn(
                    f"This host's {what} is not measured, so whybench cannot wait for it to fall."
                )
            elif most and reading is not None and reading > most:
                objections.append(f"its {what} is {form.format(reading)}")
        return objections


def wait_until_idle(
    calm: IdleThresholds, limit_s: float, monitor: Monitor, writer: RoundWriter, progress: Progress
) -> None:
    if not (objections := calm.objections(monitor, progress)):
        return
    began = time.monotonic()
    with progress.step(f"Waiting for the host: {' and '.join(objections)}"):
        while objections and time.monotonic() - began < min(limit_s, calm.max_wait_s):
            time.sleep(POLL_S)
            objections = calm.objections(monitor, progress)
    waited_s = time.monotonic() - began
    writer.event("waited", seconds=round(waited_s, 1), calm=not objections)
    if objections:
        progress.warn(
            f"Going on after a wait for the host of {format_duration(waited_s)}, though "
            f"{objections[0]}."
        )
