"""An engine's history of 64 simulated builds, on which the real `bisect` runs its rounds.

Its 13 tests are marked out of 20, and three of them stall now and then. One build in three rounds
differently, which re-rolls every greedy reply, and speed drifts from one start to the next.
"""

import math
import random
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from tests.analysis.builders import FIXTURE
from tests.scripted.simulated import SimulatedEngine, SimulatedHost, executed, rig, said
from whybench.errors import WhybenchError
from whybench.execute.passes import run_passes
from whybench.plan.schedule import plan_passes
from whybench.progress import Progress
from whybench.records import round as records
from whybench.records import suite as suite_records
from whybench.records.settings import Settings
from whybench.records.telemetry import Telemetry
from whybench.store.writing import create_round
from whybench.suites.contents import make_suite
from whybench.workflows.bisect import bisect_rounds

BUILDS = [f"0.{number}" for number in range(64)]
WEIGHTS = [8, 5, 4, 2, 1]  # some of which make up any number of marks
CHECKS = [suite_records.Check(scorer="contains", target=f"<{w}>", weight=w) for w in WEIGHTS]
TESTS = [
    suite_records.Test(
        id=str(n), input=str(n), target="", scorer="checks", checks=CHECKS, points=20
    )
    for n in range(13)
]


@dataclass
class Fault:
    """What the planted build, and every later one, does."""

    stalls: float = 0  # added to the chance, in the three tests that stall
    marks: int = 0  # lost in every test
    breaks: bool = False  # one steady test, wholly
    speed: float = 1
    memory: float = 1


@dataclass
class History:
    folder: Path
    planted: int
    fault: Fault
    seed: int = 0
    churn: float = 1 / 3  # of the builds
    temperature: float = 0
    repeats_itself: bool = True
    unloadable: set = field(default_factory=set)
    trials: int = 0
    starts: int = 0
    on_trial = staticmethod(lambda: None)

    def __post_init__(self):
        self.results, self._luck = self.folder / "results", random.Random(self.seed)
        self._kernels = [0]
        for number in range(1, len(BUILDS)):
            self._kernels.append(number if self._luck.random() < self.churn else self._kernels[-1])
        self._drift = 0
        for name, build in (("a", BUILDS[0]), ("b", BUILDS[-1])):
            self._round(name, build)
        self.trials = self.starts = 0

    def bisect(self, measure=None, builds=BUILDS, progress=None, **flags):
        flags |= {"results": self.results, "lock": self.folder / "whybench.lock"}
        # Nothing is installed, and neither a child nor a round's summary is worth its time here.
        replaced = {
            "round.executor_for": self._executor,
            "resume.executor_for": self._executor,
            "round.conclude": lambda saved, *_: SimpleNamespace(round=saved.folder),
            "resume.conclude": lambda saved, *_: SimpleNamespace(round=saved.folder),
            "round.stay_awake": nullcontext,
            "bisect.Provisioner": lambda *_: None,
            "sequential.call_in_child": lambda function, *arguments: function(*arguments),
        }
        progress = progress or Progress()
        progress.agrees = True
        with ExitStack() as stack:
            for name, stand_in in replaced.items():
                stack.enter_context(mock.patch(f"whybench.workflows.{name}", stand_in))
            return bisect_rounds("a", "b", measure, ",".join(builds), flags, progress)

    def _round(self, name, build):
        settings = Settings(temperature=self.temperature)
        made = self._rig(records.ArmSpec(name="default", engine=f"mlx@{build}", settings=settings))
        design = records.Design(orders=["fixed"], repeats=3 if self.temperature else 1, seed=0)
        record = FIXTURE.record.but(
            id=name,
            name=name,
            created=datetime.now(UTC),
            design=design,
            arms=(made.arm,),
            suites=(make_suite("s", None, TESTS),),
            passes=plan_passes([made.arm.requested], design, len(TESTS)),
        )
        executed(create_round(self.results, record), [made], host=self._host())

    def _host(self):
        return SimulatedHost(lambda: Telemetry(peak_memory_bytes=self._memory))

    def _executor(self, request, host, progress):
        rigs = [self._rig(spec) for spec in request.config.arms]
        if all(made.arm.failure for made in rigs):
            raise WhybenchError(rigs[0].arm.failure, "Try another build.")
        self.starts += len(rigs)  # each arm is started once before its round
        return SimpleNamespace(
            lock=None,
            open=nullcontext,
            prepare=lambda suites: (suites, [made.arm for made in rigs]),
            save_pins=lambda: None,
            restore=lambda record: None,
            run=lambda saved, writer, limits: run_passes(
                saved.record, rigs, writer, self._host(), limits, progress
            ),
        )

    def _rig(self, spec):
        version = spec.engine.partition("@")[2]
        number, history = BUILDS.index(version), self

        class Engine(SimulatedEngine):
            @contextmanager
            def start(self, load, settings, log):
                history.starts += 1
                history._drift += history._luck.gauss(0, 0.005)
                pace = math.exp(history._drift + history._luck.gauss(0, 0.02))
                self.respond = lambda body, _: history._reply(number, settings, body, pace)
                with super().start(load, settings, log) as server:
                    yield server

        build = records.Build(engine="mlx", origin="pypi", version=version, files={"": version})
        made = rig(Engine(None, build), settings=spec.settings)
        failure = "It cannot load the model." if number in self.unloadable else None
        return replace(made, arm=made.arm.but(requested=spec, engine=build, failure=failure))

    def _reply(self, number, settings, body, pace):
        self.trials += 1
        self.on_trial()
        fault = self.fault if number >= self.planted else Fault()
        test = int(body["messages"][-1]["content"])
        cause = body["seed"] if self.temperature else settings.engine_args
        cause = cause if self.repeats_itself else self.trials
        draw = random.Random(f"{self.seed} {test} {self._kernels[number]} {cause}")
        is_shaky, wording = test < 3, draw.random()
        stalls = draw.random() < is_shaky * (0.05 + 0.075 * test + fault.stalls)
        lost = sum(draw.random() < (1.5 if is_shaky else test / 15) / 20 for _ in range(20))
        is_lost = stalls or (fault.breaks and test == 7)
        self._memory = round(1e10 * fault.memory * self._luck.gauss(1, 0.002))
        timing = records.Timing(total_s=60, decode_tokens_per_s=20 * fault.speed * pace)
        text, marks = f"{wording:.6f}", 0 if is_lost else 20 - lost - fault.marks
        for weight in WEIGHTS:
            if marks >= weight:
                text, marks = f"{text} <{weight}>", marks - weight
        return said(text, timing=timing)
