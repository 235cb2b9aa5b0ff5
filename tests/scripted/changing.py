"""Rounds on a simulated engine whose build, quant and settings change between them."""

from dataclasses import replace
from datetime import UTC, datetime

from tests.analysis.builders import FIXTURE
from tests.scripted.simulated import SimulatedEngine, executed, rig
from whybench.analysis.explain.sides import Side
from whybench.plan.schedule import plan_passes
from whybench.progress import Progress
from whybench.records import round as records
from whybench.records.settings import Settings
from whybench.store.rounds import create_round
from whybench.suites.contents import make_suite
from whybench.workflows.compare import compare_sides

BASE = FIXTURE.record.arms[0]
OLD_BUILD = BASE.engine.but(files={"llama-server": "old"}, packages=())
NEW_BUILD = OLD_BUILD.but(version="9999", files={"llama-server": "new"})
NEW_WEIGHTS = BASE.weights.but(quant="Q4_0", bits_per_weight=4.5, sha256="4" * 64)
SETTING = "settings.repeat_penalty"


class Bench:
    """`respond(body, changed, server)` is told which of engine, quant and SETTING are new."""

    def __init__(self, results, respond):
        self.results = results
        self.respond = respond
        self.follow_ups = []

    def round(self, tests, changed=(), *, orders=("fixed",), repeats=2, seed=0, **settings):
        settings |= {"repeat_penalty": 1.1} if SETTING in changed else {}
        weights = NEW_WEIGHTS if "quant" in changed else BASE.weights
        spec = records.ArmSpec(name="default", quant=weights.quant, settings=Settings(**settings))
        build = NEW_BUILD if "engine" in changed else OLD_BUILD
        design = records.Design(orders=orders, repeats=repeats, seed=seed)
        saved = self._run(
            [BASE.but(requested=spec, engine=build, weights=weights)],
            design=design,
            suites=(make_suite("s", None, tests),),
            passes=plan_passes([spec], design, len(tests)),
        )
        return Side.of(saved.load(), saved.record.arms[0])

    def explain(self, a, b, *, run=False, broken=()):
        """The arms named in `broken` will not load."""
        comparison, explanation, plan = compare_sides(a, b, self.follow_ups, Progress())
        if not (run and plan):
            return explanation
        arms = [
            arm.but(failure="It is gone.") if arm.name in broken else arm
            for arm in comparison.ablation.arms()
        ]
        self.follow_ups.append(self._run(arms, **{k: v for k, v in plan if k != "arms"}))
        return compare_sides(a, b, self.follow_ups, Progress())[1]

    def _run(self, arms, **fields):
        rigs = [self._rig(arm) for arm in arms]
        arms = tuple(each.arm for each in rigs)
        record = FIXTURE.record.but(id="r", name=None, created=datetime.now(UTC), arms=arms)
        return executed(create_round(self.results, record.but(**fields)), rigs)

    def _rig(self, arm):
        """Like a real engine, it knows its build and weights, and reads the rest off a request."""
        loaded = {"engine": arm.engine == NEW_BUILD, "quant": arm.requested.quant == "Q4_0"}

        def respond(body, server):
            state = loaded | {SETTING: body["repeat_penalty"] != 1}
            return self.respond(body, {factor for factor, new in state.items() if new}, server)

        made = rig(SimulatedEngine(respond, arm.engine), settings=arm.requested.settings)
        kept = {name: getattr(arm, name) for name in ("requested", "engine", "weights", "failure")}
        return replace(made, arm=made.arm.but(**kept))


def prompt_of(body):
    return body["messages"][-1]["content"]


def verdicts(explanation):
    return {f.subject: f.verdict for f in explanation.findings if f.topic == "cause"}
