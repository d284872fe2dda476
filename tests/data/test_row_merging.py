"""Merging the close rows of a large sample leaves its moments and its bandwidth unchanged."""

import numpy as np
import pytest

import bwlib
from bwlib._data import domain
from bwlib._data.row_merging import merge_close_rows
from bwlib._data.sample import Sample

SIZE = 300_000
NORMAL = np.random.default_rng(0).standard_normal(SIZE)
WEIGHTS = np.random.default_rng(1).random(SIZE) ** 3
CASES = {
    "period": (NORMAL, {"period": 3}),
    "bound": (abs(NORMAL), {"bounds": (0, None)}),
    "weights": (abs(NORMAL), {"bounds": (0, None), "weights": WEIGHTS}),
    "narrow peak": (np.where(WEIGHTS < 1e-6, 1 + NORMAL / 1e3, abs(NORMAL)), {"bounds": (0, None)}),
}


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_merge_close_rows_of_normal_sample_keeps_count_and_mean(weights):
    x, importance, counts = merge_close_rows(Sample(NORMAL, weights), 1e-3)
    assert len(x) < SIZE / 4
    assert (np.diff(x) >= 0).all()
    assert counts.sum() == SIZE
    mean = np.average(x, weights=counts if weights is None else counts * importance)
    assert mean == pytest.approx(np.average(NORMAL, weights=weights), abs=1e-12)


@pytest.mark.parametrize("name", CASES)
def test_auto_with_merged_rows_matches_unmerged_rows(name, monkeypatch):
    x, options = CASES[name]
    actual = bwlib.bandwidth(x, **options)
    monkeypatch.setattr(domain, "_MIN_MERGED_SIZE", SIZE + 1)
    assert actual == pytest.approx(bwlib.bandwidth(x, **options), rel=1e-3)
