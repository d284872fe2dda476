"""Each algorithm for a wide sample's power spectrum, against direct sums over its pairs."""

import numpy as np
import pytest
import reference_implementations

import bwlib
from bwlib._data.sample import Sample
from bwlib._summation.pair_sums import PairSums

rng = np.random.default_rng(0)
#: A few hundred distinct values, so that the direct sums stay cheap however often they repeat.
VALUES = {
    "tails": rng.standard_cauchy(600),
    "one tail": np.exp(2 * rng.standard_normal(600)),
    "three values": np.array([0.0, 7.5, 15.0]),
    "outliers": np.r_[rng.standard_normal(600), -1e4, 1e30],
    "clusters": rng.standard_normal(600) + 1e3 * (np.arange(600) % 5),
    "offset": rng.standard_cauchy(600) + 1.7e9,
}


@pytest.mark.parametrize("tol", [1e-3, 1e-6])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("size", [1500, 40_000])
@pytest.mark.parametrize("name", VALUES)
def test_pair_sums_wide_range_match_direct_sums(name, size, is_weighted, tol):
    values = VALUES[name]
    rng = np.random.default_rng(size)
    rows = rng.integers(len(values), size=size)
    weights = rng.random(size) if is_weighted else None
    probabilities = np.bincount(rows, weights, len(values))
    probabilities = probabilities / probabilities.sum()
    sample = Sample(values[rows], weights)
    for g in (0.003, 0.05, 1.0):
        distances = np.subtract.outer(values, values).clip(-40 * g, 40 * g) / g
        for r in (0, 4):
            direct = abs(
                probabilities @ reference_implementations.phi(distances, r) @ probabilities
            )
            assert PairSums(sample, tol)(r, g) == pytest.approx(direct, rel=tol)


@pytest.mark.filterwarnings("ignore::bwlib.BandwidthWarning")
@pytest.mark.parametrize("method", ["auto", "lscv", "bcv", "isj", "sj"])
def test_bandwidth_batch_of_wide_rows_matches_loop(method):
    rows = np.random.default_rng(1).standard_cauchy((4, 300)) ** 5
    expected = [bwlib.bandwidth(row, method) for row in rows]
    assert bwlib.bandwidth(rows, method, axis=1) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("max_array_size", [2**14, 2**18], ids=["many tails", "few tails"])
def test_pair_sums_with_binned_core_match_sorted_sample(max_array_size, is_weighted, monkeypatch):
    monkeypatch.setattr("bwlib._summation.power_spectrum._MAX_ARRAY_SIZE", max_array_size)
    rng = np.random.default_rng(0)
    x = rng.permutation(np.r_[rng.standard_cauchy(50_000), rng.normal(300, 1e-3, 200)])
    sample = Sample(x, rng.random(len(x)) if is_weighted else None)
    for g in (0.01, 0.1):
        for r in (0, 4):
            expected = PairSums(sample, 1e-7)(r, g)  # this tolerance sorts the sample
            assert PairSums(sample, 1e-3)(r, g) == pytest.approx(expected, rel=2e-4)
