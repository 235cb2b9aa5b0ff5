from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from whybench.records import suite as suite_records
from whybench.suites.contents import make_suite, sample_tests


def suite_of(sizes):
    tests = [
        suite_records.Test(id=f"{tag}-{n}", input="Q", target="a", scorer="exact", tags=[str(tag)])
        for tag, size in enumerate(sizes)
        for n in range(size)
    ]
    return make_suite("s", None, tests)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 30), min_size=1, max_size=4), st.integers(1, 60), st.integers(0, 9))
def test_a_sample_has_each_subjects_share_and_lies_within_a_larger_one(sizes, size, seed):
    suite = suite_of(sizes)
    drawn, size = sample_tests(suite, size, seed).tests, min(size, sum(sizes))
    assert len(drawn) == size
    assert [test for test in sample_tests(suite, size + 5, seed).tests if test in drawn] == [*drawn]
    counts = Counter(test.tags[0] for test in drawn)
    for tag, own in enumerate(sizes):
        assert abs(counts[str(tag)] - size * own / sum(sizes)) < 2


def test_every_test_is_as_likely_to_be_drawn():
    suite = suite_of([2, 8])
    drawn = Counter(test.id for seed in range(300) for test in sample_tests(suite, 5, seed).tests)
    assert len(drawn) == 10
    assert all(120 < times < 180 for times in drawn.values())
