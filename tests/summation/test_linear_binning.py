"""Linear binning, against each value's two weights added directly."""

import numpy as np
import pytest

from bwlib._summation.linear_binning import bin_linearly

SIZE = 64


def bin_directly(positions, weights):
    bins, fractions = np.divmod(positions, 1)
    bins = bins.astype(int)
    lower = np.bincount(bins, weights * (1 - fractions), SIZE)
    return lower + np.bincount(bins + 1, weights * fractions, SIZE)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("origin", [0, -7.5, 1.7e9])
@pytest.mark.parametrize("max_packed_values", [1000, 2**21])
def test_bin_linearly_with_outside_rows_omits_and_lists_them(
    max_packed_values, origin, is_weighted, monkeypatch
):
    monkeypatch.setattr("bwlib._summation.linear_binning._MAX_PACKED_VALUES", max_packed_values)
    rng = np.random.default_rng(0)
    outliers = [-0.01, 31.5, 2**22, 2**31, -(2**31), 1e300, -1e300]
    x = origin + np.r_[15 + 5 * rng.standard_cauchy(5000), 0, outliers]
    weights = rng.random(len(x)) if is_weighted else np.ones(len(x))
    positions = (x - origin) / 0.5
    is_inside = (positions >= 0) & (positions < SIZE - 1)
    outside_rows = []
    with np.errstate(invalid="ignore"):
        actual = bin_linearly(
            x, weights if is_weighted else None, origin, 0.5, SIZE, None, outside_rows
        )
    np.testing.assert_array_equal(np.concatenate(outside_rows), np.flatnonzero(~is_inside))
    # A packed sum of 200 positions near 2²³ has a round-off error of about 2e-7 for each.
    expected = bin_directly(positions[is_inside], weights[is_inside])
    np.testing.assert_allclose(actual, expected, atol=1e-4)
