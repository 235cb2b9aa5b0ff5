import random

import pytest

from tests.analysis.builders import BLANK_TRIAL, FIXTURE
from tests.reports.written import suite
from whybench.analysis.answer import answer_of

MEMORY, TIME = "peak_memory_bytes", "trial_s"


def answer(scores, **costs):
    """`scores` has each arm's, test by test. None is a test without a result."""
    record = FIXTURE.record.but(suites=(suite(max(map(len, scores.values()))),))
    by_arm = {
        arm: [BLANK_TRIAL.but(suite="s", test=f"t{at}", score=s) for at, s in enumerate(own)]
        for arm, own in scores.items()
    }
    by_cost = {cost: dict(zip(scores, own, strict=True)) for cost, own in costs.items()}
    return answer_of(record, by_arm, by_cost)


def right(number, of=13):
    return [1] * number + [0] * (of - number)


def marks(draw, ease):
    return 0 if draw.random() < 0.1 else round(20 * draw.betavariate(8 * ease, 2)) / 20


@pytest.mark.parametrize("grade", [marks, lambda draw, ease: float(draw.random() < ease)])
def test_of_equal_arms_one_is_rarely_called_better_than_any_other(grade):
    draw, told = random.Random(1), []
    for arms, tests in [(2, 12), (2, 40), (4, 12), (8, 20)] * 150:
        eases = [draw.uniform(0.2, 0.9) for _ in range(tests)]
        found = answer({str(arm): [grade(draw, ease) for ease in eases] for arm in range(arms)})
        told.append(found.lead_is_real or any(each.is_worse for each in found.standings))
    assert sum(told) / len(told) < 0.07  # 5%, and twice the error of so few rounds


def test_a_clear_lead_is_real_whatever_it_costs():
    found = answer({"small": right(2), "large": right(12)}, peak_memory_bytes=[1, 9])
    assert (found.best, found.lead_is_real, found.recommended) == ("large", True, "large")


def test_a_lead_that_would_do_for_two_arms_is_not_enough_for_the_best_of_six():
    assert answer({"a": right(11), "b": right(5)}).lead_is_real
    assert not answer({"a": right(11), **dict.fromkeys("bcdef", right(5))}).lead_is_real


def test_the_advice_is_the_cheapest_arm_that_came_close_and_was_not_shown_to_be_worse():
    scores = {"tiny": right(0, 25), "mid": right(24, 25), "large": right(25, 25)}
    found = answer(scores, peak_memory_bytes=[1, 5, 9], trial_s=[1, 3, 2])
    assert (found.lead_is_real, found.recommended, found.saves) == (False, "mid", MEMORY)
    assert [each.is_worse for each in found.standings] == [False, False, True]
    assert found.smaller == "tiny"


def test_an_arm_far_behind_is_not_recommended_just_because_few_tests_prove_nothing():
    scores = {"tiny": right(4), "mid": right(6), "large": right(8)}
    found = answer(scores, peak_memory_bytes=[1, 5, 9])
    assert not any(each.is_worse for each in found.standings)
    assert (found.recommended, found.smaller) == ("large", "mid")
    assert answer(scores, peak_memory_bytes=[1, 5, None]).smaller is None


@pytest.mark.parametrize(
    ("memory", "seconds", "advice"),
    [
        ([100, 97], [10, 5], ("b", TIME)),
        ([100, 97], [10, 9.7], ("a", None)),
        ([100, None], [10, 20], ("a", None)),
        ([None, None], [None, None], ("a", None)),
    ],
)
def test_a_small_or_unknown_saving_decides_nothing(memory, seconds, advice):
    found = answer(
        {"a": right(19, 25), "b": right(18, 25)}, peak_memory_bytes=memory, trial_s=seconds
    )
    assert (found.recommended, found.saves) == advice


def test_an_arm_does_not_win_or_get_recommended_by_missing_the_hard_tests():
    scores = {"short": [*right(7, 8), *[None] * 5], "whole": right(8)}
    found = answer(scores, peak_memory_bytes=[1, 9])
    assert (found.best, found.recommended, found.tests) == ("whole", "whole", 8)


def test_an_arm_that_failed_early_does_not_cost_the_others_their_tests():
    found = answer({"a": right(12), "b": right(2), "broken": [1, *[None] * 12]})
    assert (found.lead_is_real, found.tests, found.not_compared) == (True, 13, ("broken",))


@pytest.mark.parametrize("other", [[None, None], [None, 1]])
def test_arms_without_a_test_in_common_have_no_best(other):
    assert answer({"a": [1, None], "b": other}).best is None
