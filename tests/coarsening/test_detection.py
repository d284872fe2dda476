"""`auto` on coarsened data: its accuracy, its stability and its memory."""

import tracemalloc
import warnings
from itertools import product

import numpy as np
import pytest
from numpy.random import default_rng
from scipy import stats
from scipy.special import expit

import bwlib
from bwlib import bandwidth
from bwlib._coarsening import MIN_BANDWIDTH_PER_STEP, detect_coarsening
from bwlib._coarsening.constants import DetectorConstants
from bwlib._data.sample import Sample
from bwlib.studies import excess
from bwlib.studies._coarsening_schemes import (
    DENSITIES,
    DESIGN_SCHEMES,
    CoarsenedSample,
    round_to,
    simulate_coarsening,
)

NORMAL = default_rng(0).normal(size=100_000)
EXPONENTIAL = default_rng(0).exponential(size=100_000)
ZERO_INFLATED = EXPONENTIAL[:3000] * (default_rng(1).random(3000) > 0.4)
ADULT = bwlib.datasets.load("adult")
AGE = np.asarray(ADULT["age"], float)


def replace_rows(x, rows, values):
    result = x.copy()
    result[rows] = values
    return result


def draw_coarsened(scheme, density="skewed_bimodal", n=3000):
    return CoarsenedSample(DENSITIES[density], DESIGN_SCHEMES[scheme], n, default_rng(0)).x


def build_equivalent_pairs():
    """Return coarsened samples, each with a simpler one that should have the same bandwidth."""
    halves = NORMAL[:10_000].reshape(2, -1).round(1)
    offsets = default_rng(1).uniform(0, 1e4, NORMAL.size).round(1)
    costs = default_rng(1).uniform(1, 100, 1000)
    gains = np.where(default_rng(2).random(1000) < 0.7, 0, 3 + NORMAL[:1000])
    uneven_grid = np.array([1, 2, 5, 10, 20, 50])
    return {
        "off the grid": (replace_rows(NORMAL, slice(1000, None), NORMAL[1000:].round(1)), NORMAL),
        "half years": (replace_rows(AGE, slice(100), AGE[:100] + 0.5), AGE),
        "imputed": (replace_rows(AGE, slice(None, None, 33), AGE.mean()), AGE),
        "centred": ((halves - halves.mean(1, keepdims=True)).ravel(), NORMAL[:10_000]),
        "round-off error": ((offsets + NORMAL).round(1) - offsets, NORMAL),
        "jitter": (NORMAL[:1000].round(1) + 1e-6 * NORMAL[-1000:], NORMAL[:1000]),
        "mass with round-off error": ((costs * 1.1 + gains) / 1.1 - costs, gains[gains != 0] / 1.1),
        "uneven grid": (
            uneven_grid.repeat([11, 6, 3, 2, 4, 4]),
            uneven_grid.repeat([11, 5, 4, 2, 4, 4]),
        ),
    }


EQUIVALENT_PAIRS = build_equivalent_pairs()


def test_detector_has_at_most_thirty_tuned_constants():
    assert len(DetectorConstants._fields) <= 30


@pytest.mark.parametrize("name", EQUIVALENT_PAIRS)
def test_auto_on_coarsened_sample_matches_simpler_sample(name):
    x, simpler = EQUIVALENT_PAIRS[name]
    assert bandwidth(x) == pytest.approx(bandwidth(simpler), rel=0.05)
    assert bwlib.kde(x).h == pytest.approx(bandwidth(x))


def test_auto_on_adult_columns_is_near_their_steps():
    assert 0.67 < bandwidth(AGE) < 0.9
    assert 2.5 < bandwidth(ADULT["hours_per_week"]) < 7.5  # its heaps are 5 apart


@pytest.mark.parametrize("x, shift", [(EXPONENTIAL.round(1), 1e-3), (ZERO_INFLATED, 1e-9)])
def test_auto_with_slightly_shifted_bound_is_unchanged(x, shift):
    h = bandwidth(x, bounds=(0, None))
    assert bandwidth(x, bounds=(-shift, None)) == pytest.approx(h, rel=0.05)
    assert 0.5 < h / bandwidth(EXPONENTIAL[: len(x)], bounds=(0, None)) < 2


@pytest.mark.parametrize(
    "x, bounds",
    [
        (default_rng(0).normal(0.5, 0.4, 3000).clip(0.1, 0.9), (0.1, 0.9)),
        ([0, 0.05, 0.1], (0, 0.1)),
    ],
)
def test_auto_in_single_precision_at_bounds_matches_double(x, bounds):
    expected = bandwidth(x, bounds=bounds)
    assert bandwidth(np.float32(x), bounds=bounds) == pytest.approx(expected, rel=1e-3)


def test_auto_with_narrow_peak_ignores_row_order():
    x = replace_rows(NORMAL, slice(1000), 0.5 + 1e-6 * NORMAL[:1000])
    actual = [bandwidth(default_rng(seed).permutation(x)) for seed in range(4)]
    assert actual == pytest.approx([bandwidth(x)] * 4, rel=1e-3)


@pytest.mark.parametrize("n", [300, 3000])
@pytest.mark.parametrize("scheme", DESIGN_SCHEMES)
def test_auto_ignores_order_units_and_precision(scheme, n):
    x = draw_coarsened(scheme, n=n)
    h = bandwidth(x)
    assert bandwidth(default_rng(2).permutation(x)) == pytest.approx(h, rel=1e-3)
    assert bandwidth(7 - 3 * x) == pytest.approx(3 * h, rel=0.02)
    assert bandwidth(x.astype("f4")) == pytest.approx(h, rel=0.15)


def test_auto_with_few_rows_moved_is_stable():
    changes = []
    for scheme, density, n in product(DESIGN_SCHEMES, DENSITIES, (300, 3000)):
        x = draw_coarsened(scheme, density, n)
        rows = default_rng(1).choice(n, n // 100, replace=False)
        moved = replace_rows(x, rows, x[rows] + default_rng(3).normal(0, 0.01, len(rows)))
        changes.append(abs(bandwidth(moved) / bandwidth(x) - 1))
    assert np.mean(np.array(changes) > 0.15) < 0.02
    assert max(changes) < 0.3


def test_auto_on_six_values_with_one_row_moved_is_stable():
    values = np.array([0.008, 0.02, 0.04, 0.07, 0.16, 0.4])
    before = bandwidth(values.repeat([5, 7, 5, 2, 4, 7]))
    assert 0.7 < bandwidth(values.repeat([5, 7, 5, 2, 3, 8])) / before < 1.4


@pytest.mark.parametrize(
    "scheme", ["rounded finely", "heaps", "resampled", "point mass", "brackets"]
)
def test_auto_with_counts_or_near_equal_weights_matches_repeated_rows(scheme):
    x = draw_coarsened(scheme)
    values, counts = np.unique(x, return_counts=True)
    weights = default_rng(1).uniform(1, 1.1, len(x))
    assert bandwidth(values, counts=counts) == pytest.approx(bandwidth(x), rel=1e-3)
    assert bandwidth(x, weights=weights) == pytest.approx(bandwidth(x), rel=0.05)


def test_auto_error_on_coarsened_samples_is_near_minimum():
    runs = simulate_coarsening({"auto": bandwidth}, DESIGN_SCHEMES, [1000], 3)
    assert excess(runs).loc["auto", "excess"] < 0.25
    assert excess(runs, "scheme")["excess"].max() < 0.7
    # This peak is narrower than the step. Its best h, a third of a step, would give spurious modes.
    is_resolved = runs["density"] != "kurtotic_unimodal, rounded coarsely"
    assert excess(runs[is_resolved]).loc["auto", "worst"] < 4


@pytest.mark.parametrize("n", [1000, 30_000])
def test_auto_with_peak_on_coarse_grid_finds_no_mass_and_selects_minimum(n):
    fit = bwlib.kde(draw_coarsened("rounded coarsely", "kurtotic_unimodal", n))
    assert not fit.recording.masses
    assert fit.h == pytest.approx(MIN_BANDWIDTH_PER_STEP * fit.recording.step)


def test_density_with_irregular_heaps_agrees_with_their_rows():
    x = np.asarray(ADULT["capital_loss"])
    t = np.unique(x)[:-1] + 0.5
    gaps = bwlib.density(x).cdf(t) - stats.ecdf(x).cdf.evaluate(t)
    assert abs(gaps).max() < 1.36 / np.sqrt(len(x))  # the 95% Kolmogorov-Smirnov limit


def test_coarsened_sample_ise_matches_direct_integral():
    density = DENSITIES["gamma"]
    sample = CoarsenedSample(density, round_to(0.3), 200, default_rng(0))
    t = np.linspace(-10, 40, 20_001)
    for h in (0.15, 0.5):
        difference = stats.norm.pdf(t[:, None], sample.x, h).mean(axis=1) - density.pdf(t)
        expected = pytest.approx(np.trapezoid(difference**2, t), rel=0.02)
        assert sample.compute_kde_ise(h) == expected
        assert sample.compute_curve_ise(bwlib.kde(sample.x, h).pdf) == expected


@pytest.mark.parametrize("n", [10, 30, 100, 10_000])
def test_auto_on_few_integers_is_about_one_step(n):
    rng = default_rng(n)
    for x in rng.poisson(1, n), rng.binomial(6, 0.4, n), rng.integers(1, 6, n), np.arange(n) < 3:
        assert 0.5 < bandwidth(x) < 1.3


def test_auto_on_rounded_directions_matches_exact():
    angles = np.degrees(default_rng(0).vonmises(0, 1, (2000, 20)))
    ratios = bandwidth(angles.round(-1), period=360) / bandwidth(angles, period=360)
    assert np.quantile(abs(ratios - 1), 0.8) < 0.05  # a noisy sample may resemble duplicates


def test_detect_coarsening_on_extreme_tables_gives_valid_result():
    rng = default_rng(0)
    for _ in range(300):
        values = rng.standard_cauchy(rng.integers(2, 30)) * 10.0 ** rng.choice([-200, 0, 0, 200])
        values[-1] *= rng.choice([1, 1e-30, 1e60])
        x = values.repeat(rng.geometric(10 ** rng.uniform(-3, 0, len(values))))
        coarsening = detect_coarsening(
            Sample(x, rng.random(len(x)) if rng.random() < 0.3 else None)
        )
        assert coarsening.continuous_sample.low < coarsening.continuous_sample.high
        assert 1 < coarsening.effective_size < len(x) + 1e-6
        assert sum(coarsening.point_masses.values()) < 1
        assert np.isfinite(coarsening.get_interval_widths(x)).all()
        assert 0 < bandwidth(x) < 2 * np.ptp(x)


LARGE_SAMPLES = {
    "resampled": lambda n: default_rng(1).choice(default_rng(0).normal(size=n), n),
    "zero-inflated": lambda n: (
        default_rng(0).exponential(size=n) * (default_rng(1).random(n) > 0.4)
    ),
    "few zeros": lambda n: default_rng(0).normal(size=n) * (default_rng(1).random(n) > 0.002),
    "scores": lambda n: expit(default_rng(0).normal(0, 20, n)),
    "squared": lambda n: default_rng(0).normal(size=n) ** 2,
    "bounded": lambda n: default_rng(1).random(n),
}


@pytest.mark.filterwarnings("ignore::bwlib.BandwidthWarning")
@pytest.mark.parametrize("method", ["auto", "sj", "lscv"])
@pytest.mark.parametrize("name", LARGE_SAMPLES)
def test_bandwidth_peak_memory_is_under_six_inputs(name, method):
    x = LARGE_SAMPLES[name](10**6)
    tracemalloc.start()
    try:
        bandwidth(x, method, bounds=(0, 1) if name == "bounded" else None)
        assert tracemalloc.get_traced_memory()[1] < 6 * x.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "x, method, has_spurious_modes",
    [
        (default_rng(0).poisson(3, 5000), "silverman", True),
        (default_rng(0).random(200) < 0.3, "silverman", True),
        (ZERO_INFLATED, "silverman", True),
        (ADULT["hours_per_week"], "dpi", True),
        (np.repeat([0, 1, 2], [6, 3, 1]), "nrrot", False),
        (np.repeat([-1, 0, 1], [2, 6, 2]), "nrrot", False),
        (np.r_[np.zeros(8), NORMAL[:12]], "nrrot", False),
        (default_rng(0).poisson(30, 500), "nrrot", False),
    ],
)
def test_spurious_mode_warning_agrees_with_estimate(x, method, has_spurious_modes):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = bwlib.kde(x, method)
    assert any("spurious mode" in str(warning.message) for warning in caught) == has_spurious_modes
    f = fit.grid(8192)[1]
    is_mode = (f[1:-1] > f[:-2]) & (f[1:-1] >= f[2:]) & (f[1:-1] > 0.01 * f.max())
    left, peak, right = fit.pdf(
        stats.mode(np.asarray(x, float)).mode + fit.h * np.array([-3, 0, 3])
    )
    is_narrow = max(left, right) < peak / 3 and np.std(x) > 3 * fit.h
    assert (is_mode.sum() > 1 or is_narrow) == has_spurious_modes
