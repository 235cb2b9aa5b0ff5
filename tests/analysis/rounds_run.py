"""Rounds that are planned from real flags and run on the simulated engine."""

import shlex

from tests.analysis.builders import FIXTURE
from tests.scripted.simulated import SimulatedEngine, executed, numbered_tests, rig
from whybench.execute.passes import RunLimits
from whybench.plan.config import make_plan, stack
from whybench.plan.options import from_flags, from_record
from whybench.store.catalog import ListedRound
from whybench.store.writing import add_passes, create_round, writing
from whybench.suites.contents import make_suite
from whybench.workflows.sequential import choose_batch
from whybench.workflows.show import summarise_among


class Bench:
    """`respond(prompt, history)` gives the reply. The prompts are Q1, Q2, … and "ok" is right."""

    def __init__(self, results, respond, tests=6):
        self.results = results
        self.suite = make_suite("s", None, numbered_tests(tests))
        self.engine = SimulatedEngine(
            lambda body, server: respond(body["messages"][-1]["content"], server.history)
        )
        self.rounds = []

    def run(self, flags):
        """The findings of a round, by topic and subject. It takes a finding's `next` as it is."""
        words = shlex.split(str(flags).removeprefix("whybench round"))
        given = {key[2:]: value for key, value in zip(words[::2], words[1::2], strict=True)}
        given["set"] = [given["set"]] if "set" in given else []
        parents = [r.record for r in self.rounds if r.record.id == given.get("from")]
        config = stack([*(from_record(parent, None) for parent in parents), from_flags(given)])
        plan = make_plan(config, [self.suite])
        own = rig(self.engine, settings=config.arms[0].settings)
        parts = {key: getattr(plan, key) for key in ("kind", "design", "suites", "passes")}
        record = FIXTURE.record.but(id="r", arms=(own.arm,), **parts)
        saved = executed_to_the_end(create_round(self.results, record), [own])
        self.findings = summarise_among(
            saved.load(), None, [*map(ListedRound.of, self.rounds)]
        ).findings
        self.rounds.append(saved)
        return {(finding.topic, finding.subject): finding for finding in self.findings}


def executed_to_the_end(saved, rigs, host=None):
    """Run a round with all its batches. They are chosen in this process, which is quicker."""
    executed(saved, rigs, host=host)
    while saved.record.design.question and (batch := choose_batch(saved.folder, None)):
        done = {each.number: range(1, len(each.tests) + 1) for each in saved.record.passes}
        with writing(saved):
            saved = add_passes(saved, batch)
        executed(saved, rigs, RunLimits(done=done), host)
    return saved


def verdicts(findings, subject):
    return findings["position", subject].verdict, findings["carry-over", subject].verdict
