"""`FrequencyTable` against sums over each run."""

import numpy as np
import pytest

from bwlib._data.frequency_table import FrequencyTable


@pytest.mark.parametrize("merged_fraction", [0, 0.1, 0.7, 1])
def test_merge_neighbours_any_runs_keeps_totals_and_middle_values(merged_fraction):
    rng = np.random.default_rng(0)
    table = FrequencyTable(np.arange(100.0), rng.integers(1, 9, 100) * 1.0, *rng.random((2, 100)))
    is_merged = rng.random(99) < merged_fraction
    runs = np.append(0, np.cumsum(~is_merged))
    merged = table.merge_neighbours(is_merged)
    for name in ("counts", "total_weights", "total_squared_weights"):
        assert getattr(merged, name) == pytest.approx(np.bincount(runs, getattr(table, name)))
    middles = np.bincount(runs, table.values) // np.bincount(runs)
    np.testing.assert_array_equal(merged.values, middles)
