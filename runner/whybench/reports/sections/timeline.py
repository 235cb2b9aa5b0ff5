"""The host over the whole round, with its trials and restarts on the same clock."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean
from typing import Any, TypeGuard

from more_itertools import map_reduce

from whybench.reports import vega
from whybench.reports.blocks import Chart
from whybench.reports.shown import ShownArm, ShownRound
from whybench.units import count, format_duration, listed

MAX_POINTS = 180
MAX_STARTS = 60
LONGEST_GAP_S = 30  # a line is not drawn across a longer silence
UNPLANNED = ("engine-lost", "engine-stopped", "start-failed", "round-resumed")
Series = list[tuple[float, float]]  # time and value


@dataclass(frozen=True)
class TimelinePanel:
    what: str
    unit: str
    readings: tuple[str, ...]  # of those in a sample, the highest counts
    per: float = 1
    merge: Callable[[Sequence[float]], float] = max
    from_zero: bool = True


PANELS = (
    TimelinePanel("engine's memory", "GB", ("rss_bytes", "footprint_bytes"), 1e9),
    TimelinePanel("GPU memory", "GB", ("gpu_memory_bytes", "gpu_process_memory_bytes"), 1e9),
    TimelinePanel("host's memory", "GB", ("system_memory_used_bytes",), 1e9),
    TimelinePanel("temperature", "°C", ("gpu_temperature_c", "cpu_temperature_c"), from_zero=False),
    TimelinePanel("other programs' load", "cores", ("background_cpu_cores",), merge=fmean),
    TimelinePanel("power", "W", ("system_power_w", "gpu_power_w", "cpu_power_w"), merge=fmean),
)
SPEED = TimelinePanel("decode speed", "tokens/s", (), merge=fmean)


@dataclass(frozen=True)
class _Clock:
    start: float
    seconds: float

    @property
    def unit(self) -> tuple[str, int]:
        if self.seconds < 300:
            return "seconds", 1
        return ("minutes", 60) if self.seconds < 3 * 3600 else ("hours", 3600)

    @property
    def step_s(self) -> float:
        return self.seconds / MAX_POINTS

    def x(self, time: float) -> float:
        return round((time - self.start) / self.unit[1], 3)

    def steps(self, series: Series) -> list[Series]:
        steps = map_reduce(sorted(series), lambda point: int((point[0] - self.start) / self.step_s))
        return list(steps.values())


def timeline_chart(shown: ShownRound, title: str) -> Chart | None:
    series = _readings(shown.saved.samples())
    if not any(len(own) > 1 for own in series.values()):
        return None
    timed = [(t.started.timestamp(), t) for arm in shown.arms for t in arm.trials if t.started]
    speeds = {arm.label: own for arm in shown.arms if (own := _speeds(arm))}
    speeds = dict(list(speeds.items())[: len(vega.PENS)])
    events = shown.saved.events()
    starts, restarts = _times(events, "engine-ready"), _times(events, *UNPLANNED)
    times = [at for own in series.values() for at, _ in own] + [at for at, _ in timed]
    times += starts + restarts
    clock = _Clock(min(times), max(1, max(times) - min(times)))
    lanes = {
        "trials": [at for at, _ in timed],
        "failed": [at for at, t in timed if t.outcome in ("error", "timeout")],
        "starts": starts,
        "restarts": restarts,
    }
    lines = {panel: [own] for panel, own in series.items()}
    lines |= {SPEED: list(speeds.values())} if speeds else {}
    specs = [_spec(clock, lines, lanes, width) for width in (vega.WIDE, vega.NARROW)]
    notes = list(_notes(clock, series, lanes))
    if not shown.arms[1:]:
        return Chart(title, specs, note=" ".join(notes))
    if 0 < len(speeds) < len(shown.arms):
        notes.append(f"Speed is drawn for only {len(speeds)} of {len(shown.arms)} arms.")
    return Chart(title, specs, list(speeds), " ".join(notes))


def _speeds(arm: ShownArm) -> Series:
    rates = ((trial.started, trial.decode_tokens_per_s) for trial in arm.trials)
    return [(started.timestamp(), rate) for started, rate in rates if started and rate]


def _readings(samples: Iterable[Mapping[str, Any]]) -> dict[TimelinePanel, Series]:
    series: dict[TimelinePanel, Series] = {panel: [] for panel in PANELS}
    for sample in samples:
        if _is_number(time := sample.get("time")):
            for panel, own in series.items():
                if values := list(filter(_is_number, map(sample.get, panel.readings))):
                    own.append((time, max(values) / panel.per))
    return {panel: own for panel, own in series.items() if own}


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and math.isfinite(value)


def _times(events: Sequence[Mapping[str, Any]], *names: str) -> list[float]:
    times = []
    for event in events:
        if event.get("event") in names:
            with suppress(ValueError):
                times.append(datetime.fromisoformat(str(event.get("time"))).timestamp())
    return times


def _spec(
    clock: _Clock,
    lines: Mapping[TimelinePanel, list[Series]],
    lanes: Mapping[str, list[float]],
    width: int,
) -> vega.Spec:
    scale = {"domain": [0, clock.x(clock.start + clock.seconds)], "nice": False}
    x = vega.quantity("x", scale=scale, axis=None)

    def ticks(times: list[float]) -> list[dict[str, float]]:
        return [{"x": clock.x(step[0][0])} for step in clock.steps([(at, 0) for at in times])]

    def rules(lane: str, **style: object) -> vega.Spec:
        times = lanes[lane] if len(lanes[lane]) <= MAX_STARTS else []
        mark = {"type": "rule", **style}
        return {"data": {"values": ticks(times)}, "mark": mark, "encoding": {"x": x}}

    marks = [
        rules("starts", color="var(--faint)", strokeDash=[1, 3]),
        rules("restarts", color="var(--bad)"),
    ]
    panels = []
    for panel, own in lines.items():
        y = vega.quantity("y", scale={"zero": panel.from_zero}, axis={"tickCount": 3})
        pens = vega.PENS if panel is SPEED else [vega.PLAIN]
        line = [
            layer
            for series, pen in zip(own, pens, strict=False)
            for layer in vega.line(_points(clock, panel, series), pen, x, y, marked=not series[1:])
        ]
        title = f"{panel.what[0].upper()}{panel.what[1:]}, {panel.unit}"
        panels.append({"title": title, "width": width, "height": 64, "layer": [*marks, *line]})
    lane_names = [lane for lane, times in lanes.items() if times]
    strip = {
        "width": width,
        "height": 16 * len(lane_names),
        "data": {"values": [t | {"lane": lane} for lane in lane_names for t in ticks(lanes[lane])]},
        "mark": {"type": "tick", "color": "var(--ink)", "size": 10, "thickness": 1.5},
        "encoding": {
            "x": x | {"title": f"{clock.unit[0]} from the start", "axis": {"tickCount": 6}},
            "y": {"field": "lane", "type": "nominal", "title": None, "sort": lane_names},
        },
    }
    return {"vconcat": [*panels, strip], "spacing": 14}


def _points(clock: _Clock, panel: TimelinePanel, series: Series) -> list[dict[str, float]]:
    points: list[dict[str, float]] = []
    piece, last = 0, clock.start
    for step in clock.steps(series):
        times, values = zip(*step, strict=True)
        # Trials may be minutes apart, but samples come every second.
        piece += panel is not SPEED and times[0] - last > max(LONGEST_GAP_S, clock.step_s)
        last = times[-1]
        value = round(panel.merge(values), 3)
        points.append({"x": clock.x(fmean(times)), "y": value, "piece": piece})
    return points


def _notes(
    clock: _Clock, series: Mapping[TimelinePanel, Series], lanes: Mapping[str, list[float]]
) -> Iterator[str]:
    starts, restarts = len(lanes["starts"]), len(lanes["restarts"])
    yield f"The round took {format_duration(clock.seconds)},"
    yield f"with {count(starts, 'start')} of an engine"
    yield f"and {count(restarts, 'unplanned restart') if restarts else 'no unplanned restart'}."
    if 0 < starts <= MAX_STARTS:
        yield "Dotted lines mark starts" + (", and solid lines mark restarts." if restarts else ".")
    if clock.step_s > 2:
        step = format_duration(clock.step_s)
        yield f"Each point covers {step}. Memory and temperature are peaks; the rest are means."
    if missing := [p.what for p in PANELS if p not in series and p.what != "GPU memory"]:
        yield f"Not measured: {listed(missing)}."
