import pytest

from tests.analysis.explain.sides import arm_with, exam, gate, side, wrong
from tests.analysis.explain.test_causes import MANY, sampled
from whybench.records.finding import Finding

GOOD = side("a", MANY)
IGNORED = Finding(topic="knob", subject="top_k", arm="default", verdict="ignored", summary="No.")


def failing(test_id, otherwise=lambda *_: "ok"):
    return lambda test, planned: None if test == test_id else otherwise(test, planned)


@pytest.mark.parametrize(
    ("b", "exit_code"),
    [
        pytest.param(side("b", MANY, repeats=1), 0, id="the same replies"),
        pytest.param(side("b", MANY, wrong("c")), 4, id="one exact flip"),
        pytest.param(side("b", MANY, wrong("c"), repeats=1), 5, id="one flip in one pass"),
        pytest.param(side("b", [*MANY, *exam("z")], wrong("z")), 0, id="a hard new test"),
        pytest.param(side("b", exam(*"abc", target="no")), 0, id="other targets"),
        pytest.param(side("b", exam("z")), 5, id="nothing shared"),
        pytest.param(side("b", MANY, failing("c")), 3, id="a missing test that matters"),
        pytest.param(side("b", MANY, failing("c", wrong("d"))), 4, id="one that does not"),
        pytest.param(side("b", MANY, lambda *_: None), 3, id="no score at all"),
        pytest.param(side("b", MANY, arm=arm_with().but(knobs=(IGNORED,))), 3, id="ignored knob"),
    ],
)
def test_the_exit_code_follows_from_behaviour_alone(b, exit_code):
    assert gate(GOOD, b).exit_code == exit_code


def test_a_fall_within_the_threshold_passes():
    assert gate(GOOD, side("b", MANY, wrong("c")), threshold=7.7).verdict == "pass"


def test_sampled_rounds_fail_only_beyond_their_noise():
    a = sampled("a", lambda _: 0.8)
    unsure = gate(a, sampled("b", lambda _: 0.78))

    assert gate(a, sampled("b", lambda _: 0.4)).verdict == "fail"
    assert gate(a, sampled("b", lambda _: 1)).verdict == "pass"
    assert unsure.verdict == "undecided"
    assert str(unsure.next[0]) == f"whybench round --from a --repeats {unsure.repeats_needed}"
