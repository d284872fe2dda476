"""Shared array operations, against their definitions."""

import numpy as np
import pytest

from bwlib._data.arrays import find_nearest


@pytest.mark.parametrize("size", [1, 2, 50])
def test_find_nearest_any_size_matches_smallest_distance(size):
    rng = np.random.default_rng(size)
    values = np.sort(rng.normal(size=size))
    x = np.r_[3 * rng.normal(size=200), values]
    expected = abs(np.subtract.outer(x, values)).argmin(axis=1)
    np.testing.assert_array_equal(find_nearest(values, x), expected)
