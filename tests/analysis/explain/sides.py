"""Sides made up in memory."""

from tests.analysis.builders import BLANK_TRIAL, FIXTURE
from whybench.analysis.explain import assemble
from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.diagnosis import Diagnosis
from whybench.analysis.explain.gate import gate_of
from whybench.analysis.explain.results import GateRule
from whybench.analysis.explain.sides import Side
from whybench.plan.schedule import plan_passes, sampler_seed
from whybench.records import round as records
from whybench.records import suite as suite_records
from whybench.records.settings import Settings
from whybench.scoring.grader import Grader, regrade
from whybench.suites.contents import make_suite

ARM = FIXTURE.record.arms[0]
GREEDY = ARM.sent.but(max_tokens=None)


def exam(*ids, **fields):
    fields = {"target": "ok", "scorer": "exact", **fields}
    return [suite_records.Test(id=name, input=f"{name}?", **fields) for name in ids]


def arm_with(**settings):
    spec = records.ArmSpec(name="default", settings=Settings(**settings))
    return ARM.but(requested=spec, sent=GREEDY.but(**settings), effective={})


def side(name, tests, reply=lambda *_: "ok", *, arm=None, orders=("fixed",), repeats=2, **record):
    """`reply(test_id, planned_pass)` gives a text, or None for an error."""
    arm = arm or arm_with()
    design = records.Design(orders=orders, repeats=repeats, seed=0)
    suite = make_suite("s", None, tests).but(private=record.pop("private", False))
    passes = plan_passes([arm.requested], design, len(tests))
    made = FIXTURE.record.but(
        id=name, name=None, design=design, arms=(arm,), suites=(suite,), passes=passes, **record
    )
    trials = [_trial(name, arm, tests[at], each, reply) for each in passes for at in each.tests]
    return Side(made, arm, trials)


def _trial(name, arm, test, planned, reply):
    text = reply(test.id, planned)
    trial = BLANK_TRIAL.but(
        arm=arm.name,
        suite="s",
        test=test.id,
        pass_number=planned.number,
        order=planned.order,
        repeat=planned.repeat,
        sampler_seed=sampler_seed(0, name, test.id, planned.repeat),
        reply=text or "",
        stop_reason="stop",
        outcome="error" if text is None else "scored",
        score=None,
    )
    return Grader(arm.sent, arm.requested.protocol).mark_again(test, trial)


def wrong(*ids):
    return lambda test, _: "no" if test in ids else "ok"


def compared(a, b):
    return Comparison.of(a, b, regrade)


def explain(a, b):
    return assemble.explain(Diagnosis(compared(a, b)))


def gate(a, b, threshold=2, *, strict=False):
    return gate_of(Diagnosis(compared(a, b)), GateRule(threshold, strict))
