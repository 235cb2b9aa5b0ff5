"""Samples the host once a second, and gives each trial its own telemetry."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import NamedTuple, Self

from pydantic import JsonValue

from whybench.host.engine_usage import ProcessTree
from whybench.host.memory_guard import MemoryGuard
from whybench.host.processes import (
    SHORTEST_WINDOW_S,
    Census,
    ProcessTally,
    census_pause_s,
    take_census,
)
from whybench.host.readings import (
    Missing,
    Pids,
    Readings,
    Source,
    checked,
    explain,
    is_counter,
    keep_highest,
    split,
)
from whybench.host.sources import Coverage, Sources, coverage, open_sources
from whybench.host.telemetry import Moment, Observed, Period, Summariser, as_sample
from whybench.host.waiting import Device
from whybench.records.telemetry import RATES, Telemetry

SAMPLE_INTERVAL_S = 1.0
# How long an answer may take. Drivers and programs get less, since some are always slow. The
# kernel is slow only when the host thrashes, and the memory guard needs its readings then.
DEVICE_PATIENCE_S = 0.5
KERNEL_PATIENCE_S = 5.0
# A reading at one end of a trial stands for this long, which is one tick of the kernel's counters.
REUSE_S = 0.01
NO_ENGINE = Missing("no engine is running, or the server's process is unknown")
NO_SAMPLE = Missing("nothing had been sampled yet")


class Conditions(NamedTuple):
    temperature_c: float | None
    background_cpu_cores: float | None


class _EngineQuestion(NamedTuple):
    tree: ProcessTree
    thorough: bool
    forget_peaks: bool


class Monitor:
    """`record_sample` is called from the sampler's thread, until the `with` block ends."""

    def __init__(
        self,
        record_sample: Callable[[dict[str, JsonValue]], None],
        sources: Callable[[], AbstractContextManager[Sources]] = open_sources,
    ) -> None:
        self._record_sample = record_sample
        self._open_sources = sources
        self._stopping = threading.Event()
        self._lock = threading.Lock()  # for the trials, the tree and the lookout
        self._tree: ProcessTree | None = None
        self._trials: dict[int, Observed] = {}  # by the thread that runs each
        self._latest_span: Period | None = None  # of the sampler, if under the present engine
        self._between_trials: tuple[float, Moment] | None = None  # and when, by the wall clock

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._sources = sources = stack.enter_context(self._open_sources())
            self._panel = HostSampler(sources.found, stack)
            self._summariser = Summariser(sources, self._panel.absent)
            self._lookout = MemoryGuard(sources.limits)
            late = self._no_usage(Missing("the process table did not answer in time"))
            self._engine = stack.enter_context(Device("engine", self._probe_engine, late))
            self._census = stack.enter_context(Device("census", take_census, None))
            self._census_pause_s = 0.0
            self._sampled, _ = self._read(sampling=True)
            self._watched = self._sampled
            self._sampled_census = self._others()
            self._census_pause_s = census_pause_s(self._sampled_census)
            rates = [name for name in RATES if name in self.coverage().measured]
            self._rates: Readings = dict.fromkeys(rates, NO_SAMPLE)
            self._sampler = threading.Thread(target=self._sample_forever, daemon=True)
            self._sampler.start()
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._sampler.join(timeout=3 * DEVICE_PATIENCE_S)
        self._resources.close()

    def coverage(self, failed: Mapping[str, str] | None = None) -> Coverage:
        """Name what is measured, and what this host lacks altogether, which trials leave out."""
        return coverage(self._sources, {**self._panel.absent, **(failed or {})})

    def watch(self, pid: int | None) -> None:
        """Take this process and its descendants for the engine, from now on."""
        with self._lock:
            self._tree = None if pid is None else ProcessTree(pid, self._sources.processes)
            self._lookout = MemoryGuard(self._sources.limits)
            self._latest_span = self._between_trials = None
            self._measure_engine(thorough=True)
        self._watched, _ = self._read()

    def begin_trial(self) -> None:
        others = ProcessTally(self._others())
        start, _ = self._read_at_trial_edge()
        with self._lock:
            trial = Observed(start, self._rates, start.levels.copy(), others)
            self._trials[threading.get_ident()] = trial
            self._lookout.see_trial_begin()

    def end_trial(
        self, *, tokens: int | None = None, allocator_peak_bytes: int | None = None
    ) -> Telemetry:
        with self._lock:
            trial = self._trials.pop(threading.get_ident())
        end, peaks = self._read_at_trial_edge()
        keep_highest(trial.peaks, peaks)
        trial.others.add(self._others())
        if end is not trial.start:
            with self._lock:
                self._lookout.see_trial_end(end.levels)
        return self._summariser.telemetry(trial, end, tokens, allocator_peak_bytes)

    def danger(self) -> str | None:
        """Say why the engine must be stopped now, if it must. `watch` forgets what led to it."""
        return self._lookout.danger

    def now(self) -> Conditions:
        """Return the conditions. That takes a moment if nothing was sampled since `watch`."""
        moment, _ = self._read()
        if (span := self._latest_span) is None:
            time.sleep(SHORTEST_WINDOW_S)
            span = Period.between(moment, self._read()[0])
        readings = (self._summariser.temperature(moment.levels)[0], span.others_cpu_cores())
        return Conditions(*(None if isinstance(each, Missing) else each for each in readings))

    def _sample_forever(self) -> None:
        while not self._stopping.wait(SAMPLE_INTERVAL_S):
            sample = self.sample()
            with suppress(OSError):  # a full disk is for the round to find, at its next trial
                self._record_sample(sample)

    def sample(self) -> dict[str, JsonValue]:
        """Take one sample."""
        trials = self._trials.copy()
        moment, peaks = self._read(sampling=True)
        census, others = self._others(), ProcessTally(self._sampled_census)
        others.add(census)
        span = Period.between(self._sampled, moment)
        same_engine = self._sampled.engine is moment.engine
        load = span if same_engine else Period.between(self._watched, moment)
        rates = span.rates(moment.levels) | {"background_cpu_cores": load.background_cpu_cores()}
        with self._lock:
            self._rates = rates
            if moment.engine is self._tree:
                self._latest_span = load if load.seconds >= SHORTEST_WINDOW_S else None
                self._lookout.see_sample(moment.levels | rates)
            for thread, trial in trials.items():
                if trial is self._trials.get(thread):
                    keep_highest(trial.peaks, peaks)
                    trial.others.add(census)
        self._sampled, self._sampled_census = moment, census or self._sampled_census
        return as_sample(moment.levels | rates, span, others)

    def _read_at_trial_edge(self) -> tuple[Moment, Readings]:
        """Read the host, unless that was just done. With no trial running, peaks start anew."""
        # The wall clock runs while the host sleeps, so no reading is used across a nap.
        if (latest := self._between_trials) and 0 <= time.time() - latest[0] < REUSE_S:
            return latest[1], {}
        is_between = not self._trials
        moment, peaks = self._read(forget_peaks=is_between)
        self._between_trials = (time.time(), moment) if is_between else None
        return moment, peaks

    def _read(
        self, *, sampling: bool = False, forget_peaks: bool = False
    ) -> tuple[Moment, Readings]:
        """Read the host now, and its levels' peaks so far as they are known."""
        with self._lock:
            tree = self._tree
            engine, peaks, cpu = self._measure_engine(thorough=sampling, forget_peaks=forget_peaks)
        clocks = time.monotonic(), time.process_time()
        levels, counters = split(self._panel.read(self._pids(), sampling=sampling))
        return Moment(*clocks, tree, engine | levels, cpu | counters), peaks | levels

    def _measure_engine(
        self, *, thorough: bool = False, forget_peaks: bool = False
    ) -> tuple[Readings, Readings, Readings]:
        """Read the engine's levels, their peaks, and its counter."""
        if not self._tree:
            return self._no_usage(NO_ENGINE)
        question = _EngineQuestion(self._tree, thorough, forget_peaks)
        return self._engine.ask(question, KERNEL_PATIENCE_S)()

    def _probe_engine(self, asked: _EngineQuestion) -> tuple[Readings, Readings, Readings]:
        try:
            asked.tree.grow(thorough=asked.thorough)
            usage, names = asked.tree.measure(), self._sources.of_engine
            if asked.forget_peaks:
                asked.tree.forget_peaks()
            levels, counters = split(checked(usage.now | {"engine_cpu_s": usage.cpu_s}, names))
            return levels, checked(usage.peaks, levels), counters
        except Exception as error:  # as for any probe, it costs the readings and not the round
            return self._no_usage(explain(error))

    def _no_usage(self, why: Missing) -> tuple[Readings, Readings, Readings]:
        levels, counters = split(dict.fromkeys(self._sources.of_engine, why))
        return levels, levels, counters

    def _pids(self) -> Pids:
        return tree.pids if (tree := self._tree) else ()

    def _others(self) -> Census | None:
        return self._census.ask(self._pids(), DEVICE_PATIENCE_S, self._census_pause_s)()


class HostSampler:
    def __init__(self, sources: Sequence[Source], stack: ExitStack) -> None:
        self.absent: dict[str, str] = {}  # what a source turned out not to have, and why
        self._devices = [
            (source, stack.enter_context(Device(source.name, source.read, _late(source))))
            for source in sources
        ]
        # Waking a thread costs more than these readings, so they share one until one hangs.
        self._quick = [source for source in sources if _is_quick(source)]
        self._shared: Device[Pids, Readings | None] = Device("kernel", self._read_quick, None)
        stack.enter_context(self._shared)
        self._sharing = True
        self._slow_levels: Readings = {}

    def _read_quick(self, pids: Pids) -> Readings:
        return {name: each for source in self._quick for name, each in source.read(pids).items()}

    def read(self, pids: Pids, *, sampling: bool = False) -> Readings:
        """Read all sources. Unless `sampling`, a slow one gives only its latest levels."""
        quick = self._shared.ask(pids, KERNEL_PATIENCE_S)() if self._sharing else None
        if quick is None:
            self._sharing = False
        pending = [
            (source, device.ask(pids, _patience_s(source), source.every_s or 0))
            for source, device in self._devices
            if (quick is None if _is_quick(source) else sampling or source.every_s is None)
        ]
        readings = self._slow_levels | (quick or {})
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


def _is_quick(source: Source) -> bool:
    return not source.may_hang and source.every_s is None


def _patience_s(source: Source) -> float:
    return KERNEL_PATIENCE_S if _is_quick(source) else DEVICE_PATIENCE_S


def _late(source: Source) -> Readings:
    return dict.fromkeys(source.gives, Missing(f"{source.name} did not answer in time"))
