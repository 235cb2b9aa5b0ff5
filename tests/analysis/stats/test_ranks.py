import numpy as np

from whybench.analysis.stats.estimates import rank_intervals


def drawn(rates, items, seed=0):
    return (np.random.default_rng(seed).random((len(rates), items)) < np.c_[rates]).astype(float)


def test_models_far_apart_have_one_rank_each_and_close_ones_share_theirs():
    assert rank_intervals(drawn([0.2, 0.9, 0.5, 0.5], 400)) == [(4, 4), (1, 1), (2, 3), (2, 3)]


def test_three_items_rank_nobody():
    assert rank_intervals([[1, 1, 1], [0, 0, 0]]) == [(1, 2), (1, 2)]


def test_two_marks_of_twenty_in_every_test_separate_two_models():
    scores = [[1, 0.95] * 6, [0.9, 0.85] * 6]
    assert rank_intervals(scores, marked=1) == [(1, 1), (2, 2)]
    assert rank_intervals(scores) == [(1, 2), (1, 2)]


def test_a_missing_score_is_not_a_wrong_answer():
    scores = np.ones((3, 200))
    scores[1, 100:] = scores[2] = np.nan
    assert rank_intervals(scores) == [(1, 3)] * 3


def test_points_decide_who_is_ahead():
    scores = [[1] * 100 + [0] * 100, [0] * 100 + [1] * 100]
    assert rank_intervals(scores) == [(1, 2), (1, 2)]
    assert rank_intervals(scores, [1] * 100 + [5] * 100) == [(2, 2), (1, 1)]


def test_one_model_is_first_and_none_have_no_ranks():
    assert rank_intervals([[0.5]]) == [(1, 1)]
    assert rank_intervals([]) == []


def test_the_intervals_cover_the_true_ranks_together():
    rates = np.linspace(0.7, 0.6, 5)
    covered = [
        all(best <= rank <= worst for rank, (best, worst) in enumerate(found, start=1))
        for found in (rank_intervals(drawn(rates, 100, seed)) for seed in range(100))
    ]
    assert np.mean(covered) >= 0.95
