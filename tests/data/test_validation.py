"""Masks, missing values and tables, which every public call validates in the same way."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from astropy.utils.masked import Masked

import bwlib

NORMAL_SAMPLE = np.random.default_rng(0).standard_normal(300)
WITH_SENTINEL = np.append(NORMAL_SAMPLE, -9999)
CALLS = {
    "bandwidth": bwlib.bandwidth,
    "bandwidth_matrix": bwlib.bandwidth_matrix,
    "kde": lambda x, **options: bwlib.kde(x, **options).pdf(0),
    "density": lambda x, **options: bwlib.density(x, **options).pdf(0),
}
parametrize_calls = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@parametrize_calls
@pytest.mark.parametrize("masked_array", [np.ma.array, Masked])
def test_call_with_masked_entry_excludes_it(call, masked_array):
    expected = call(NORMAL_SAMPLE)
    mask = WITH_SENTINEL < -100
    assert call(masked_array(WITH_SENTINEL, mask=mask)) == pytest.approx(expected)
    weights = masked_array(np.ones(len(mask)), mask=mask)
    assert call(WITH_SENTINEL, weights=weights) == pytest.approx(expected)


@parametrize_calls
def test_call_with_nan_of_zero_weight_excludes_it(call):
    weights = np.append(np.ones(300), 0)
    actual = call(np.append(NORMAL_SAMPLE, np.nan), weights=weights)
    assert actual == pytest.approx(call(NORMAL_SAMPLE))


@pytest.mark.parametrize("call", [bwlib.bandwidth, bwlib.bandwidth_matrix])
def test_bandwidth_with_propagate_returns_nan_only_for_nonzero_weight(call):
    x = np.append(NORMAL_SAMPLE, np.nan)
    actual = call(x, weights=np.append(np.ones(300), 0), nan_policy="propagate")
    assert actual == pytest.approx(call(NORMAL_SAMPLE))
    assert np.isnan(call(x, weights=np.append(np.ones(300), np.nan), nan_policy="propagate"))


@pytest.mark.parametrize("call", [bwlib.bandwidth, bwlib.bandwidth_matrix])
@pytest.mark.parametrize("table_type", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize("last_day", [date(2020, 3, 9), None])
def test_call_with_date_column_names_it(call, table_type, last_day):
    days = [date(2020, 1, 1), date(2020, 1, 5), date(2020, 2, 1), last_day]
    table = table_type({"size": [1.0, 2.0, 4.0, 9.0], "day": days})
    with pytest.raises(TypeError, match=r"'day'.*dates"):
        call(table, nan_policy="omit")
