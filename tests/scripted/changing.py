"""Rounds on a simulated engine whose build, quant and settings change between them."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import count, islice

from tests.analysis.builders import FIXTURE
from tests.scripted.simulated import SimulatedEngine, SimulatedHost, rig
from whybench.analysis.explain.assemble import explain
from whybench.analysis.explain.gate import gate_of, next_gate_run
from whybench.analysis.explain.next_run import next_run
from whybench.analysis.explain.results import GateRule
from whybench.analysis.explain.sides import Side
from whybench.execute.passes import RunLimits, run_passes
from whybench.plan.schedule import plan_passes
from whybench.progress import Progress
from whybench.records import round as records
from whybench.records.settings import Settings
from whybench.store.writing import add_passes, create_round, writing
from whybench.suites.contents import make_suite
from whybench.workflows.compare import compare_sides, follow_up_batch

BASE = FIXTURE.record.arms[0]
OLD_BUILD = BASE.engine.but(files={"llama-server": "old"}, packages=())
NEW_BUILD = OLD_BUILD.but(version="9999", files={"llama-server": "new"})
NEW_WEIGHTS = BASE.weights.but(quant="Q4_0", bits_per_weight=4.5, sha256="4" * 64)
NEW_VALUES = {"repeat_penalty": 1.1, "presence_penalty": 0.5}
SETTING, OTHER_SETTING = (f"settings.{name}" for name in NEW_VALUES)
JUDGE = BASE.but(requested=records.ArmSpec(name="judge", url="http://localhost:1"))


class Bench:
    """`respond(body, changed, server)` is told which of engine, quant and SETTINGS are new.

    `judge(reply)` grades the tests that need one.
    """

    def __init__(self, results, respond, judge=None):
        self.results = results
        self.respond = respond
        self.judge = judge
        self.follow_ups = {}
        self.engines = []

    def round(self, tests, changed=(), *, orders=("fixed",), repeats=2, seed=0, **settings):
        settings |= {key: new for key, new in NEW_VALUES.items() if f"settings.{key}" in changed}
        weights = NEW_WEIGHTS if "quant" in changed else BASE.weights
        spec = records.ArmSpec(name="default", quant=weights.quant, settings=Settings(**settings))
        build = NEW_BUILD if "engine" in changed else OLD_BUILD
        design = records.Design(orders=orders, repeats=repeats, seed=seed)
        record = FIXTURE.record.but(
            arms=(BASE.but(requested=spec, engine=build, weights=weights),),
            design=design,
            suites=(make_suite("s", None, tests),),
            passes=(),
            judge=JUDGE if self.judge else None,
        )
        saved = self._run(self._create(record), plan_passes([spec], design, len(tests)))
        self.engines.clear()
        return Side.of(saved.load(), saved.record.arms[0])

    def diagnose(self, a, b):
        return compare_sides(a, b, self.follow_ups.values(), Progress())

    def explain(self, a, b, *, run=False, broken=(), batches=None):
        """The arms named in `broken` will not load. It is stopped after so many `batches`."""
        if run:
            self._follow_up(next_run(self.diagnose(a, b), insist=True), broken, batches)
        return explain(self.diagnose(a, b))

    def gate(self, a, b, *, run=False, threshold=2, strict=False):
        rule = GateRule(threshold, strict)
        if run:
            self._follow_up(next_gate_run(self.diagnose(a, b), rule, None))
        return gate_of(self.diagnose(a, b), rule)

    @property
    def trials(self):
        """Of all follow-ups."""
        return sum(saved.record.planned_trials for saved in self.follow_ups.values())

    @property
    def starts(self):
        return sum(engine.starts for engine in self.engines)

    def _follow_up(self, run, broken=(), batches=None):
        if not run:
            return
        record, batch = run.follow_up.record, run.passes
        arms = [
            arm.but(failure="It is gone.") if arm.name in broken else arm for arm in record.arms
        ]
        saved = self._create(record.but(arms=arms)) if run.is_new else self.follow_ups[record.id]
        for _ in islice(count(), batches):
            saved = self.follow_ups[saved.record.id] = self._run(saved, batch)
            if not (batch := follow_up_batch(replace(run.follow_up, loaded=saved.load()), None)):
                break

    def _create(self, record):
        arms = tuple(self._rig(arm).arm for arm in record.arms)
        record = record.but(id="r", name=None, created=datetime.now(UTC), arms=arms)
        return create_round(self.results, record)

    def _run(self, saved, batch):
        rigs = [self._rig(arm) for arm in saved.record.arms]
        with writing(saved) as writer:
            saved = add_passes(saved, batch)
            only_new = saved.record.but(passes=batch)
            run_passes(only_new, rigs, writer, SimulatedHost(), RunLimits(), Progress())
            for trial in list(saved.trials_left("ungraded")) if self.judge else ():
                score = self.judge(trial.reply) if trial.reply else 0
                writer.trial(trial.but(outcome="scored" if trial.reply else "stalled", score=score))
        return saved

    def _rig(self, arm):
        """Like a real engine, it knows its build and weights, and reads the rest off a request."""
        loaded = {"engine": arm.engine == NEW_BUILD, "quant": arm.requested.quant == "Q4_0"}

        def respond(body, server):
            state = loaded | {f"settings.{k}": body.get(k) == new for k, new in NEW_VALUES.items()}
            return self.respond(body, {factor for factor, new in state.items() if new}, server)

        self.engines.append(SimulatedEngine(respond, arm.engine))
        made = rig(self.engines[-1], settings=arm.requested.settings)
        kept = {name: getattr(arm, name) for name in ("requested", "engine", "weights", "failure")}
        return replace(made, arm=made.arm.but(**kept))


def prompt_of(body):
    return body["messages"][-1]["content"]


def verdicts(explanation):
    return {f.subject: f.verdict for f in explanation.findings if f.topic == "cause"}


def ability(explanation):
    [finding] = (finding for finding in explanation.findings if finding.topic == "ability")
    return finding


def named(explanation):
    return {factor for factor, verdict in verdicts(explanation).items() if verdict == "found"}
