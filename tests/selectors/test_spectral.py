"""The default selector: against direct sums, against the true error, and on hard data."""

import numpy as np
import pandas as pd
import pytest
from reference_implementations import find_root, phi
from scipy import special

import bwlib
from bwlib import bandwidth
from bwlib._selectors.spectral import CONSTANTS
from bwlib.studies import MARRON_WAND, NormalMixture, draw, excess, ise, simulate
from bwlib.studies import _results as results
from bwlib.studies._design import generate_design_set

NORMAL = np.random.default_rng(0).standard_normal(1000)


def select_by_direct_sums(x, approximate_h, weights=None):
    """Apply the chapter's formulas by direct sums, for the fixed point near `approximate_h`."""
    probabilities = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
    n = 1 / (probabilities @ probabilities)
    differences = np.subtract.outer(x, x)
    omega, d_omega = np.linspace(0, 40 / approximate_h, 3000, retstep=True)
    omega += d_omega / 2
    y = n * abs(np.exp(1j * np.outer(omega, x)) @ probabilities) ** 2

    logs, d_log = np.linspace(np.log(0.1), np.log(18), 80, retstep=True)
    w = np.exp(logs) / approximate_h
    band = (omega / w[:, None]) ** 8 * np.exp(-4 * (omega / w[:, None]) ** 2)
    power = band @ y / band.sum(axis=1)
    close_pair_weights = np.array(
        [probabilities @ np.exp(-0.5 * (differences * centre) ** 2) @ probabilities for centre in w]
    )
    information = d_log / (np.sqrt(2 * np.pi) * close_pair_weights)
    envelopes = np.vstack([1 + (w[:, None] / w) ** p for p in (2, CONSTANTS.smooth_decay)])
    candidates = 2 / w
    kernel = np.exp(-0.5 * np.outer(candidates, omega) ** 2)
    kernel_at_bands = np.exp(-0.5 * np.outer(candidates, w) ** 2)
    cross_validation = (y * kernel**2 - 2 * (y - 1) * kernel).sum(axis=1) * d_omega

    def compute_residual(h):
        log_window = -((CONSTANTS.window_low / (w * h)) ** 4) - (w * h / CONSTANTS.window_high) ** 4
        window = np.exp(log_window)
        likelihood = -(power / envelopes + np.log(envelopes)) @ (information * window)
        prior = np.r_[log_window + np.log(CONSTANTS.jump_odds), log_window]
        noise = special.softmax(likelihood + prior) @ (power / envelopes)
        risk = cross_validation + 2 * kernel_at_bands @ ((noise - 1) * window * w) * d_log
        posterior = special.softmax(log_window - CONSTANTS.inverse_temperature * h * risk)
        return (posterior @ candidates**4 / (posterior @ candidates**-1)) ** 0.2 - h

    h = find_root(compute_residual, approximate_h / 1.2, approximate_h * 2.2)
    g = CONSTANTS.edge_pilot_factor * h
    u = np.subtract.outer(np.arange(x.min() - 8 * g, x.max() + 8 * g, g / 8), x) / g
    f, slope, curvature = (phi(u, order) @ probabilities for order in range(3))
    raised_f = f + CONSTANTS.edge_pseudocount * phi(0) / n
    edge_index = np.sum(slope**4 / raised_f**2) / np.sum(curvature**2)
    strength = np.log(CONSTANTS.large_size / n) / np.log(
        CONSTANTS.large_size / CONSTANTS.small_size
    )
    return h * np.exp(strength * (CONSTANTS.edge_intercept - CONSTANTS.edge_slope * edge_index))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "x",
    [NORMAL[:80], abs(NORMAL[:150]), np.r_[NORMAL[:100], NORMAL[100:150] / 5 + 4]],
    ids=["normal", "jump", "modes"],
)
def test_auto_matches_direct_sums(x, is_weighted):
    weights = np.linspace(1, 3, len(x)) if is_weighted else None
    h = bandwidth(x, weights=weights)
    expected = select_by_direct_sums(x, h, weights)
    assert h == pytest.approx(expected, rel=1e-3)
    assert bandwidth(x, weights=weights, tol=1e-6) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("n", [3, 10, 300, 5000, 40_000])
def test_auto_meets_tolerance_and_is_equivariant(n):
    rng = np.random.default_rng(n)
    for density in generate_design_set(9, seed=5).values():
        x = density.sample(n, rng)
        exact = bandwidth(x, tol=1e-6)
        assert bandwidth(x) == pytest.approx(exact, rel=1e-3)
        assert bandwidth(7 - 3 * np.sort(x)) == pytest.approx(3 * exact, rel=1e-3)


@pytest.mark.parametrize("tol", [0.01, 0.1])
def test_auto_on_large_sample_meets_loose_tolerance(tol):
    for density in generate_design_set(9, seed=5).values():
        x = density.sample(50_000, 0)
        assert bandwidth(x, tol=tol) == pytest.approx(bandwidth(x, tol=1e-6), rel=tol)


def test_auto_on_new_densities_beats_classical_selectors():
    runs = simulate(
        generate_design_set(18, seed=4),
        [200],
        ["auto", "isj", "sj", "lscv"],
        20,
        best=True,
        workers=1,
    )
    table = excess(runs)
    assert table.loc["auto", "excess"] < 0.85 * table["excess"].drop("auto").min()
    assert table.loc["auto", "worst"] < 2


@pytest.mark.parametrize(
    "density, n",
    [
        (MARRON_WAND["gaussian"], 10**6),
        (NormalMixture([(0.97, 0, 1), (0.03, 0.5, 1e-5)]), 10**4),
        (NormalMixture([(0.5, 0, 1), (0.3, 1e6, 1), (0.2, -1e4, 30)]), 1000),
    ],
    ids=["a million", "faint spike", "very distant clusters"],
)
def test_auto_error_on_hard_densities_is_near_minimum(density, n):
    x = density.sample(n, 0)
    curve = ise(density, x)
    h = bandwidth(x)
    assert curve(h) < 1.25 * curve(h * 2 ** np.linspace(-2, 2, 17)).min()


@pytest.mark.parametrize(
    "x, tolerance",
    [
        (NORMAL.repeat(7), 1e-3),
        (NORMAL.round(2), 0.05),
        (NORMAL.round(1), 0.05),
        (NORMAL.round(1) - np.arange(1000) / 10 + np.arange(1000) / 10, 0.05),
        (np.r_[NORMAL, np.zeros(4000)], 0.05),
        (np.r_[NORMAL, np.full(300, -9999)], 0.05),
        (np.r_[NORMAL, 1e300], 0.01),
        (np.random.default_rng(1).choice(NORMAL, 20_000), 0.15),
        (np.random.default_rng(1).choice(NORMAL.round(1), 20_000), 0.15),
    ],
    ids=[
        "duplicates",
        "cents",
        "tenths",
        "arithmetic",
        "mass",
        "sentinels",
        "outlier",
        "resampled",
        "both",
    ],
)
def test_auto_with_ties_or_outliers_matches_clean_sample(x, tolerance):
    assert bandwidth(x) == pytest.approx(bandwidth(NORMAL), rel=tolerance)


def test_auto_ignores_small_point_mass_in_any_order():
    x = np.random.default_rng(2).standard_normal(10**5)
    inflated = np.r_[x, np.zeros(150)]
    assert bandwidth(inflated) == pytest.approx(bandwidth(x), rel=0.01)
    assert bandwidth(np.sort(inflated)) == pytest.approx(bandwidth(inflated), rel=1e-3)


@pytest.mark.parametrize(
    "name, column, min_count, max_count",
    [
        ("faithful272", "eruptions", 2, 3),
        ("faithful272", "waiting", 2, 2),
        ("faithful107", "eruptions", 2, 3),  # with its ties broken, it has the third too
        ("adult", "age", 1, 18),  # undersmoothing gives a mode at each of 73 ages
        ("adult", "hours_per_week", 1, 4),
        ("adult", "capital_gain", 2, 10),
        ("adult", "capital_loss", 2, 5),
    ],
)
def test_auto_on_real_columns_has_few_modes(name, column, min_count, max_count):
    _, f = bwlib.kde(bwlib.datasets.load(name)[column]).grid(4096)
    is_peak = (f[1:-1] > f[:-2]) & (f[1:-1] >= f[2:]) & (f[1:-1] > 1e-3 * f.max())
    assert min_count <= is_peak.sum() <= max_count


@pytest.mark.parametrize("mean", [0.3, 3, 10])
@pytest.mark.parametrize("n", [1000, 10**5])
def test_auto_on_counts_exceeds_half_a_step(mean, n):
    assert 0.5 < bandwidth(np.random.default_rng(0).poisson(mean, n)) < 1


@pytest.mark.parametrize(
    "x", [[0, 1], [0, 0, 1], [0, 1e-300, 1], NORMAL[:3], NORMAL[:5], NORMAL[:10]]
)
def test_auto_on_tiny_sample_is_near_its_std(x):
    assert 0.3 < bandwidth(x) / np.std(x, ddof=1) < 1.2


def test_auto_on_tiny_sample_ignores_outlier():
    assert bandwidth(np.r_[NORMAL[:6], 1e6]) < np.ptp(NORMAL[:6])


@pytest.mark.parametrize("derivative", [-1, 1, 2])
def test_auto_for_derivative_matches_normal_optimum(derivative):
    x = np.random.default_rng(0).standard_normal(20_000)
    expected = bandwidth(x, "nrrot", derivative=derivative)
    assert bandwidth(x, derivative=derivative) == pytest.approx(expected, rel=0.1)


def test_peer_record_for_other_samples_raises(tmp_path):
    record = pd.read_csv(results.BANDWIDTHS_PATH)
    name, n = record.loc[0, ["density", "n"]]
    first_rows = draw(results.COMPARISON_DENSITIES[name], name, n, results.COMPARISON_TRIAL_COUNT)[
        :, 0
    ]
    assert record["first"][: len(first_rows)].to_numpy() == pytest.approx(first_rows, rel=0.006)
    record.loc[3, "first"] += 1
    record.to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(ValueError, match="other samples"):
        results.load_peer_bandwidths(tmp_path / "other.csv")


@pytest.mark.parametrize("offset", [0, 50])
def test_auto_ignores_fine_rounding_but_not_its_duplicates(offset):
    rng = np.random.default_rng(0)
    x = rng.normal(offset, 1, 400_000)
    single = x.astype(np.float32)
    assert bwlib.bandwidth(single) == pytest.approx(bwlib.bandwidth(x), rel=1e-3)
    doubled = rng.permutation(single.repeat(2))
    # Duplicates among rounded values are counted to about 15%, and h goes as their fifth root.
    assert bwlib.bandwidth(doubled) == pytest.approx(bwlib.bandwidth(x), rel=0.03)
