import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, fisher_exact

from whybench.analysis.stats.proportions import binomial_tail, fisher_p

SHARES = st.integers(1, 40).flatmap(lambda runs: st.tuples(st.integers(0, runs), st.just(runs)))


@given(SHARES, SHARES)
def test_fishers_test_agrees_with_scipy(a, b):
    table = [[hits, runs - hits] for hits, runs in (a, b)]
    assert fisher_p(a, b) == pytest.approx(fisher_exact(table).pvalue)


@given(SHARES, st.floats(0.01, 0.99), st.sampled_from([1, 200]))
def test_the_binomial_tail_agrees_with_scipy(share, rate, times):
    hits, runs = (times * each for each in share)
    assert binomial_tail(hits, runs, rate) == pytest.approx(binom.sf(hits - 1, runs, rate))
