"""An engine inside the test's own process, for running the real executor thousands of times."""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.analysis.builders import FIXTURE
from whybench.engines import Load, Reply, Server
from whybench.engines.client.field_names import COMMON
from whybench.engines.placebos import with_placebo_flags
from whybench.execute.engine_start import WARM_UP, RunnableArm
from whybench.execute.passes import RunLimits, run_passes
from whybench.host import Conditions
from whybench.plan.schedule import plan_passes
from whybench.progress import Progress
from whybench.records import round as records
from whybench.records import suite as suite_records
from whybench.records.telemetry import Telemetry
from whybench.store.writing import create_round, writing
from whybench.suites.contents import make_suite


@dataclass
class SimulatedServer(Server):
    respond: Callable = None
    engine_args: tuple = ()  # which a placebo adds to
    history: list = field(default_factory=list)  # the prompts of tests since this start

    def is_alive(self):
        return True

    def ask(self, body, watcher=None):
        self.requests += 1
        prompt = body["messages"][-1]["content"]
        if prompt == WARM_UP:
            return said("Yes.")
        reply = self.respond(body, self)
        self.history.append(prompt)
        return said(reply) if isinstance(reply, str) else reply


@dataclass
class SimulatedEngine:
    """`respond(body, server)` gives a reply's text, or a whole Reply."""

    respond: Callable
    build: records.Build = FIXTURE.record.arms[0].engine
    starts: int = 0

    def complete(self, load, settings):
        return settings

    def placebo(self, settings, number):
        return with_placebo_flags(settings, number)

    @contextmanager
    def start(self, load, settings, log):
        self.starts += 1
        own = {"respond": self.respond, "engine_args": settings.engine_args or ()}
        yield SimulatedServer(None, "m", COMMON, requests=0, renders=False, **own)


@dataclass
class SimulatedHost:
    """Stands in for the Monitor."""

    telemetry: Callable = Telemetry
    now: Callable = lambda: Conditions(None, None)
    danger: Callable = lambda: None

    def watch(self, pid):
        pass

    def begin_trial(self):
        pass

    def end_trial(self, **_):
        return self.telemetry()


def said(text, **fields):
    return Reply(content=text, **{"finish_reason": "stop", "completion_tokens": 1, **fields})


def rig(engine, name="default", **requested):
    spec = records.ArmSpec(name=name, **requested)
    arm = FIXTURE.record.arms[0]
    sent = spec.settings.with_defaults(**arm.sent.but(temperature=0).given())
    arm = arm.but(requested=spec, sent=sent, template_sha256=None, spelling=COMMON)
    return RunnableArm(arm, engine, Load("m"))


def numbered_tests(count):
    return [
        suite_records.Test(id=str(number), input=f"Q{number}", target="ok", scorer="exact")
        for number in range(1, count + 1)
    ]


def planned(results, rigs, tests, orders=("fixed",), repeats=1, seed=0, examples=()):
    design = records.Design(orders=orders, repeats=repeats, seed=seed)
    record = FIXTURE.record.but(
        id="simulated",
        name=None,
        created=datetime.now(UTC),
        design=design,
        arms=tuple(each.arm for each in rigs),
        suites=(make_suite("s", None, tests, examples),),
        passes=plan_passes([each.arm.requested for each in rigs], design, len(tests)),
    )
    return create_round(results, record)


def executed(saved, rigs, shift=None, host=None, progress=None):
    with writing(saved) as writer:
        finished = run_passes(
            saved.record,
            rigs,
            writer,
            host or SimulatedHost(),
            shift or RunLimits(),
            progress or Progress(),
        )
        writer.event("round-ended" if finished else "round-stopped")
    return saved


class Listener(Progress):
    def __init__(self):
        self.warnings = []

    def warn(self, message):
        self.warnings.append(message)
