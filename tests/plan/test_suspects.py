from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analysis.builders import FIXTURE
from tests.scripted.simulated import numbered_tests
from whybench.errors import BadInput
from whybench.plan.config import make_plan, stack
from whybench.plan.options import from_flags, from_record
from whybench.plan.suspects import plan_suspect
from whybench.records.round import Design
from whybench.suites.contents import make_suite


def plan(size=6, suites="s", after=None, **flags):
    saved = [from_record(FIXTURE.record.but(design=after), None)] if after else []
    own = [make_suite(name, None, numbered_tests(size)) for name in suites]
    return make_plan(stack([*saved, from_flags(flags)]), own)


@given(st.integers(3, 14), st.integers(0, 13), st.integers(0, 99))
def test_every_repeat_puts_the_suspect_in_four_contexts(size, index, seed):
    suspect = index % size
    first = plan(size, suspect=str(suspect + 1), seed=seed, repeats=3)
    passes = plan_suspect(first.arms, first.design, first.suites)
    assert first.passes == passes[:4]
    assert [planned.number for planned in passes] == list(range(1, 13))
    assert all(len(set(p.tests)) == len(p.tests) and p.tests[-1] == suspect for p in passes)
    for start in (0, 4, 8):
        before = {p.order: p.tests[:-1] for p in passes[start : start + 4]}
        prefix, other = before["after-prefix"], before["after-other"]
        assert prefix == tuple(range(suspect) or range(size - 1, 0, -1))
        assert (before["standalone"], before["after-predecessor"]) == ((), prefix[-1:])
        assert len(other) == len(prefix)
        assert other[-1] != prefix[-1]
        assert prefix[-1] not in other or len(prefix) == size - 1


def test_arms_run_the_same_contexts():
    passes = plan(suspect="4", vary=["top_k=1,2"]).passes
    assert set(Counter((p.repeat, p.order, p.tests) for p in passes).values()) == {2}


RUN = Design(orders=("fixed",), repeats=7, seed=0)
STUDY = RUN.but(suspect="4")


@pytest.mark.parametrize(
    ("flags", "repeats", "suspect"),
    [
        ({"suspect": "4", "after": RUN, "set": ["temperature=0"]}, 100, "4"),
        ({"suspect": "4", "after": RUN, "repeats": 1}, 1, "4"),
        ({"suspect": "s/4", "suites": "st"}, 100, "s/4"),
        ({"after": STUDY}, 7, "4"),
        ({"after": STUDY, "order": "balanced"}, 1, None),
        ({"repeats": "all"}, 12, None),
    ],
)
def test_the_repeats_suit_the_study(flags, repeats, suspect):
    planned = plan(**flags)
    assert (planned.design.repeats, planned.design.suspect) == (repeats, suspect)
    assert planned.kind == ("follow-up" if suspect else "run")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"suspect": "9"}, "no test '9'"),
        ({"suspect": "1", "suites": "st"}, "several suites"),
        ({"suspect": "1", "size": 1}, "no others"),
        ({"suspect": "1", "url": "http://127.0.0.1:1"}, "cannot be restarted"),
    ],
)
def test_a_study_that_cannot_be_run_is_refused(flags, cause):
    with pytest.raises(BadInput, match=cause):
        plan(**flags)
