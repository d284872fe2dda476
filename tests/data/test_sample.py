"""`Sample` against NumPy on the repeated rows."""

import numpy as np
import pytest

from bwlib._data.sample import Sample


def test_sample_assignment_raises():
    with pytest.raises(AttributeError, match="immutable"):
        Sample(np.arange(5.0)).n = 3


@pytest.mark.parametrize("row_count", [50, 5000, 200_000])
@pytest.mark.parametrize("decimals", [1, 12])
def test_sample_with_counts_matches_repeated_rows(row_count, decimals):
    rng = np.random.default_rng(0)
    x = rng.gamma(2, size=row_count).round(decimals)
    counts = rng.integers(1, 4, row_count)
    repeated = x.repeat(counts)
    expected_values, expected_counts = np.unique(repeated, return_counts=True)
    for sample in (Sample(repeated), Sample(x, None, counts.astype(float))):
        table = sample.tabulate()
        np.testing.assert_array_equal(table.values, expected_values)
        np.testing.assert_array_equal(table.counts, expected_counts)
        assert sample.quantile(0.3) == pytest.approx(np.quantile(repeated, 0.3), rel=1e-12)
        assert sample.sd == pytest.approx(repeated.std(ddof=1), rel=1e-12)


@pytest.mark.parametrize("decimals", [-1, 0, 2])
@pytest.mark.parametrize("offset", [-40, 0, 600_000, 6 * 10**7, 10**12])
@pytest.mark.parametrize("error", [0, 1e-12, 0.3], ids=["on grid", "near grid", "off grid"])
def test_tabulate_large_rounded_sample_matches_numpy(decimals, offset, error):
    x = np.random.default_rng(0).normal(offset, 10, 100_000).round(decimals)
    x[-2] *= 1 + 2 * error
    expected_values, expected_counts = np.unique(x, return_counts=True)
    table = Sample(x).tabulate()
    np.testing.assert_array_equal(table.values, expected_values)
    np.testing.assert_array_equal(table.counts, expected_counts)


@pytest.mark.parametrize("extreme", [-100.5, -101.5, 100.5, 101.5])
def test_tabulate_large_sample_with_extreme_between_grid_points_keeps_it(extreme):
    x = np.random.default_rng(0).normal(0, 10, 100_000).round()
    x[-2] = extreme
    np.testing.assert_array_equal(Sample(x).tabulate().values, np.unique(x))
