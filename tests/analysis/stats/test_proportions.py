import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from whybench.analysis.stats.proportions import fisher_p, newcombe

SHARES = st.integers(1, 40).flatmap(lambda runs: st.tuples(st.integers(0, runs), st.just(runs)))


@given(SHARES, SHARES)
def test_fishers_test_agrees_with_scipy(a, b):
    table = [[hits, runs - hits] for hits, runs in (a, b)]
    assert fisher_p(a, b) == pytest.approx(fisher_exact(table).pvalue)
    assert fisher_p(a, b, lower=True) == pytest.approx(fisher_exact(table, "less").pvalue)


@given(SHARES, SHARES)
def test_the_interval_holds_the_difference_and_mirrors_with_it(a, b):
    low, high = newcombe(a, b, 0.9)
    assert -1 - 1e-9 <= low <= a[0] / a[1] - b[0] / b[1] <= high <= 1 + 1e-9
    assert newcombe(b, a, 0.9) == pytest.approx((-high, -low))
