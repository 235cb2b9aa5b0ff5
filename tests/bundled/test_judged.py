"""What can be checked without a capable judge: the rubrics, the gold answers and the plumbing."""

import json
import re
from datetime import datetime, timedelta

import pytest

from tests.bundled.catalogue import bundled
from tests.bundled.computed import listing, output_of
from whybench.scoring.grader import grade

TESTS = bundled("judged")


@pytest.mark.parametrize("name", TESTS)
def test_the_rubric_has_a_version_and_adds_up_to_the_points(name):
    test = TESTS[name]
    items = re.findall(r"^(\d+) points:", test.options["rubric"], re.MULTILINE)

    assert test.options["rubric_version"]
    assert sum(map(int, items)) == 20


@pytest.mark.parametrize("name", TESTS)
def test_a_judge_is_shown_enough_to_tell_the_gold_answer_from_another(name):
    test = TESTS[name]

    def judge(prompt, schema):
        assert test.options["rubric"].strip() in prompt
        reply = json.loads(re.search(r"The reply, as a JSON string:\n(.*)", prompt)[1])
        is_gold = f"full points:\n{reply}\n" in prompt
        return json.dumps({"reason": "Compared.", "points": 20 if is_gold else 3})

    replies = (test.target, "The obvious explanation is the right one.")
    assert [grade(test, r, finished=True, judge=judge).score for r in replies] == [1, 0.15]


def figures():
    p, q = 6200 + 5 * 1450, 7900 + 5 * 1180
    lost_with_p, lost_with_q = 21 * 400, 400
    ovens = [p, q, lost_with_p, lost_with_q, p + lost_with_p - q - lost_with_q]
    end = datetime(2020, 1, 1, 23, 30) + timedelta(seconds=540_000 / 25)
    months = (datetime(2020, 1, 2, 6) - end).seconds * 25 / 15_000
    return {
        "judged/judgement-ovens": [f"${dollars:,}" for dollars in ovens],
        "judged/judgement-backup": [f"{end:%H:%M}", f"in {months:g} months"],
    }


@pytest.mark.parametrize(("name", "computed"), figures().items())
def test_the_gold_answer_and_the_rubric_give_the_computed_figures(name, computed):
    for figure in computed:
        assert figure in TESTS[name].target
        assert figure in TESTS[name].options["rubric"]


@pytest.mark.parametrize(
    ("name", "fix", "output"),
    [
        ("json", ("return json.load", "stream.seek(0); return json.load"), "{'port': 80}"),
        ("key", ('decode("utf-8")', 'decode("utf-8-sig")'), "bolt 7"),
    ],
)
def test_the_program_fails_as_quoted_and_the_gold_fix_works(name, fix, output):
    test = TESTS[f"judged/misleading-{name}"]

    assert output_of(listing(test)) == re.search("`(.*?)`", test.input)[1]
    assert output_of(listing(test).replace(*fix)) == output
