"""A round of format 1, graded by the rules of its day, beside one that today's rules graded."""

import json
import shutil
from dataclasses import replace

import pytest

from tests.analysis.builders import FIXTURE
from tests.analysis.explain.sides import explain
from tests.scripted.changing import verdicts
from whybench.analysis.explain.sides import Side
from whybench.scoring.grader import Grader
from whybench.scoring.rules import rules_sha256

MISREAD = "**Sum of the 2 numbers:** 17 + 25 = 42"  # it was read as 2, and stored as wrong
OLD = Side.of(FIXTURE.load(), FIXTURE.record.arms[0])


def replying(reply):
    return replace(OLD, trials=[t.but(reply=reply) if t.test == "sum" else t for t in OLD.trials])


def graded_today(side, **record):
    grader, tests = Grader(side.arm.sent, side.arm.requested.protocol), side.record.tests_by_key()
    return replace(
        side,
        record=side.record.but(id="new", rules_sha256=rules_sha256(), **record),
        trials=[grader.mark_again(tests[trial.test_key], trial) for trial in side.trials],
    )


@pytest.mark.parametrize("version", [OLD.record.whybench, "9.0"])
@pytest.mark.parametrize("reply", [MISREAD, "17 + 25 = 42"])
def test_new_rules_are_a_change_of_scorer_and_not_of_behaviour(version, reply):
    found = explain(replying(MISREAD), graded_today(replying(reply), whybench=version))

    assert (found.delta.scorer, found.delta.behaviour) == (50, 0)
    assert "scorer" in found.changed
    assert verdicts(found)["scorer"] == "found"
    assert "runner" not in verdicts(found)


def test_new_rules_that_change_no_grade_leave_a_better_reply_to_behaviour():
    found = explain(OLD, graded_today(replying("17 + 25 = 42")))
    assert (found.delta.scorer, found.delta.behaviour, found.changed) == (0, 50, ())


def test_a_rescored_round_records_its_rules(lab):
    folder = shutil.copytree(FIXTURE.folder, lab.folder / "results" / "old")
    trials = folder / "trials.jsonl"
    trials.write_text(trials.read_text().replace("17 + 25 = 32.", MISREAD))

    new = lab.json("rescore", folder, "--no-report")["round"]
    found = lab.json("explain", f"{folder}:temperature=0", f"{new}:temperature=0")

    saved = json.loads((lab.folder / new / "round.json").read_bytes())
    assert saved["rules_sha256"] == rules_sha256()
    assert [change["factor"] for change in found["changes"]] == ["scorer"]
    assert (found["delta"]["scorer"], found["delta"]["behaviour"]) == (50, 0)
