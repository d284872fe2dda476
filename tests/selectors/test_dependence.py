"""`chain=True`: serial dependence widens the bandwidth, and independence leaves it alone."""

import numpy as np
import pytest

import bwlib
from bwlib._data.sample import Sample
from bwlib._summation.autocorrelation import BatchedSeries
from bwlib.studies import HELD_OUT, MARRON_WAND, ise
from bwlib.studies._chains import draw_autoregressive_chains, draw_metropolis_chains

pytestmark = pytest.mark.filterwarnings("ignore::bwlib.BandwidthWarning")
NORMAL = MARRON_WAND["gaussian"]


@pytest.mark.parametrize("size", [2, 3, 20, 300, 3000, 50_000])
@pytest.mark.parametrize("name", ["cauchy", "exponential", "distant_pair"])
def test_bandwidth_with_chain_of_independent_rows_is_unchanged(name, size):
    rows = HELD_OUT[name].sample(8 * size, 0).reshape(8, size)
    for x, options in [(rows, {}), (rows.round(3), {"weights": np.arange(size) % 3 + 1})]:
        expected = bwlib.bandwidth(x, axis=1, **options)
        assert bwlib.bandwidth(x, axis=1, chain=True, **options).tolist() == expected.tolist()


@pytest.mark.parametrize("correlation", [0.5, 0.9])
def test_effective_size_at_large_scale_matches_that_of_mean(correlation):
    x = draw_autoregressive_chains(NORMAL, correlation, (1, 200_000))[0]
    expected = len(x) * (1 - correlation) / (1 + correlation)
    assert BatchedSeries(Sample(x)).estimate_effective_size(10.0) == pytest.approx(
        expected, rel=0.1
    )


@pytest.mark.parametrize("name", ["gaussian", "bimodal"])
@pytest.mark.parametrize("kind", ["autoregressive", "metropolis"])
def test_auto_error_on_chains_is_near_minimum(name, kind):
    density = MARRON_WAND[name]
    shape = (30, 3000)
    chains = (
        draw_autoregressive_chains(density, 0.99, shape)
        if kind == "autoregressive"
        else draw_metropolis_chains(density, 1, shape)
    )
    curves = [ise(density, x) for x in chains]
    min_error = np.mean([curve(np.geomspace(0.1, 1.5, 20)) for curve in curves], axis=0).min()
    chosen = bwlib.bandwidth(chains, axis=1, chain=True)
    assert np.mean([curve(h) for curve, h in zip(curves, chosen, strict=True)]) < 1.25 * min_error


@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
@pytest.mark.parametrize("method", bwlib.METHODS)
def test_bandwidth_on_slow_chain_is_larger_for_every_method(method, kernel):
    x = draw_autoregressive_chains(NORMAL, 0.995, (1, 10_000))[0]
    plain, chained = (bwlib.bandwidth(x, method, kernel=kernel, chain=c) for c in (False, True))
    assert 1.5 * plain < chained < 3 * bwlib.KERNELS[kernel].canonical_factor()


def test_chain_bandwidth_is_equivariant_and_reversible():
    x = draw_autoregressive_chains(NORMAL, 0.99, (1, 4000))[0]
    expected = 1e6 * bwlib.bandwidth(x, chain=True)
    assert bwlib.bandwidth(3 - 1e6 * x[::-1], chain=True) == pytest.approx(expected, rel=5e-3)


def test_effective_size_of_chain_with_repeats_discounts_them_once():
    repeat_counts = np.random.default_rng(1).geometric(0.25, 2000)
    x = np.random.default_rng(0).normal(size=2000).repeat(repeat_counts)
    assert bwlib.bandwidth(x, chain=True) == pytest.approx(bwlib.bandwidth(x), rel=0.05)


@pytest.mark.parametrize("length", [500, 20_000])
def test_chain_with_counts_matches_repeated_rows(length):
    x = draw_autoregressive_chains(NORMAL, 0.95, (1, length))[0]
    counts = np.random.default_rng(0).geometric(0.3, length)
    expected = bwlib.bandwidth(x.repeat(counts), chain=True)
    assert bwlib.bandwidth(x, counts=counts, chain=True) == pytest.approx(expected, rel=2e-3)


def test_effective_size_of_pooled_chains_ignores_their_order():
    chains = draw_autoregressive_chains(NORMAL, 0.99, (6, 500))
    starts = np.arange(500, 3000, 500)
    forward, backward = (
        BatchedSeries(Sample(rows.ravel(), chain_starts=starts)).estimate_effective_size(1.0)
        for rows in (chains, chains[::-1])
    )
    assert forward == pytest.approx(backward, rel=1e-9)
    assert forward < 100
