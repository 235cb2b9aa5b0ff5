"""What `doctor` and `verify` print."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from more_itertools import map_reduce

from whybench.host.doctor import Checkup
from whybench.records.finding import Finding
from whybench.records.round import Arm
from whybench.records.telemetry import COUNTERS, LEVELS, RATES
from whybench.units import as_lines, count, format_bytes, listed

WIDTH = 100
TOPICS = LEVELS | COUNTERS | RATES
NOTHING = "There is no setting to check. Name one with --knob NAME=A,B."


def checkup_text(checkup: Checkup) -> str:
    parts: list[Iterable[str]] = [
        _concerns(checkup),
        _host(checkup),
        _group_readings("Measured, by source:", checkup.measured),
        _group_readings("Not measured, by reason:", checkup.unavailable),
    ]
    if checkup.self_test:
        parts.append(_self_test(checkup))
    if checkup.capture:
        parts.append([f"Raw probe output is in {checkup.capture}. Read it before you send it."])
    return "\n\n".join(map("\n".join, parts))


def _concerns(checkup: Checkup) -> Iterator[str]:
    if not checkup.concerns:
        yield "Nothing was found that would spoil a round."
        return
    yield f"{count(len(checkup.concerns), 'thing')} would spoil a round:"
    for concern in checkup.concerns:
        yield f"  {concern.what}"
        yield textwrap.indent(concern.remedy, "    ")


def _host(checkup: Checkup) -> Iterator[str]:
    host = checkup.host
    hardware = [host.cpu, count(host.cores, "core"), format_bytes(host.memory_bytes), *host.gpus]
    yield f"{', '.join(dict.fromkeys(hardware))}; {host.os}."
    if checkup.model_bytes:
        yield f"The model's weights take about {format_bytes(checkup.model_bytes)}."
    else:
        yield "No model's size is known, so whether one fits in memory was not checked."
    if checkup.keeps_awake_with:
        yield f"Rounds keep this host awake with {checkup.keeps_awake_with}."
    else:
        yield "Rounds cannot keep this host awake. If it ever sleeps, turn that off for the night."
    seen = {TOPICS.get(name) for name in checkup.measured}
    if blind := sorted(set(TOPICS.values()) - seen):
        yield f"With no {listed(blind)} readings, a round cannot check their effect on speed."


def _self_test(checkup: Checkup) -> Iterator[str]:
    checks = checkup.self_test or []
    yield "Self-test:"
    width = max(len(check.name) for check in checks)
    for check in checks:
        result = "FAILED" if check.result == "failed" else check.result.replace("-", " ")
        first, *more = check.detail.strip().splitlines() or [""]
        yield f"  {result:<12}  {check.name:<{width}}  {first}"
        yield from (f"    {line}" for line in more)
    failed = [check.name for check in checkup.failed]
    verdict = f"The self-test failed: {listed(failed)}." if failed else "The self-test passed."
    if unmeasured := [check.name for check in checks if check.result == "not-measured"]:
        verdict += f" It could not measure {listed(unmeasured)}."
    yield verdict


def _group_readings(heading: str, readings: Mapping[str, str]) -> Iterator[str]:
    yield heading
    for why, names in map_reduce(readings, readings.get).items():
        text = f"{why}: {', '.join(names)}"
        yield from textwrap.wrap(text, WIDTH, initial_indent="  ", subsequent_indent="      ")


class KnobPrinter:
    """Prints each verdict once, under its model and engine, as soon as it is reached."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._said: dict[str, set[str]] = {}
        self._under: str | None = None

    def __call__(self, arm: Arm, finding: Finding) -> None:
        said = self._said.setdefault(_heading(arm), set())
        if finding.summary not in said:
            said.add(finding.summary)
            self._print(_heading(arm), _lines(finding))

    def finish(self, arms: Sequence[Arm]) -> None:
        for heading in dict.fromkeys(map(_heading, arms)):
            if heading not in self._said:
                self._print(heading, [NOTHING])

    def _print(self, heading: str, lines: Iterable[str]) -> None:
        opening = [] if heading == self._under else [""] * bool(self._under) + [heading]
        self._under = heading
        self._write(as_lines([*opening, *(f"  {line}" for line in lines)]))


def _heading(arm: Arm) -> str:
    quant = f" {arm.weights.quant}" if arm.weights else ""
    return f"{arm.model}{quant} on {arm.engine.label}{'' if arm.engine.pinned else ', unpinned'}"


def _lines(finding: Finding) -> Iterator[str]:
    yield finding.summary
    yield from (f"    {line}" for line in finding.evidence.get("lines", []))
    fields, dropped = finding.evidence.get("fields"), finding.evidence.get("dropped")
    if fields and dropped:
        yield f"    The server reads {listed(fields)}, and ignores {listed(dropped)}."
