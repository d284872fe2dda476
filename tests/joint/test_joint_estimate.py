"""`estimate_joint_density` against known densities, quadrature and invariances."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import ndimage, signal, stats

import bwlib
from bwlib import estimate_joint_density
from bwlib.studies._joint_densities import DESIGN_TARGETS


def draw_sample(name, n):
    return DESIGN_TARGETS[name].draw_samples(n, 1)[0].T


def draw_normal(n, correlation, seed=0):
    x, noise = np.random.default_rng(seed).normal(size=(2, n))
    return x, correlation * x + np.sqrt(1 - correlation**2) * noise


def compute_divergence(fit, correlation):
    """The Kullback-Leibler divergence of `fit` from the density of `draw_normal`."""
    points = draw_normal(5000, correlation, seed=99)
    exact = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]])
    return np.mean(exact.logpdf(np.transpose(points)) - fit.logpdf(*points))


def count_regions(fit, probability):
    return ndimage.label(fit.grid(200)[2] > fit.compute_contour_levels(probability))[1]


@pytest.fixture(scope="module")
def skewed():
    x, y = draw_sample("gumbel", 1000)
    return x, y, estimate_joint_density(x, y)


@pytest.fixture(scope="module")
def zero_inflated():
    """Where x is zero, y is near 5. Elsewhere y is near x, and censored at -1."""
    rng = np.random.default_rng(0)
    x = rng.exponential(size=4000) * (rng.random(4000) > 0.3)
    y = np.where(x == 0, 5 + rng.normal(size=4000), np.maximum(x - 1 + rng.normal(size=4000), -1))
    return x, y, estimate_joint_density(x, y, bounds=((0, None), None))


@pytest.mark.parametrize(
    ("name", "bounds"),
    [("three_clusters", None), ("beta", None), ("beta", ((0, 1), (0, 1))), ("spiral", None)],
)
def test_pdf_integrates_to_one(name, bounds):
    target = DESIGN_TARGETS[name]
    fit = estimate_joint_density(*draw_sample(name, 1000), bounds=bounds)
    values = fit.pdf(target.axes[0][:, None], target.axes[1])
    assert values.min() >= 0
    assert values.sum() * target.cell_area == pytest.approx(1, abs=0.003)


@pytest.mark.parametrize("name", DESIGN_TARGETS)
def test_pdf_on_design_density_beats_best_fixed_matrix(name):
    target = DESIGN_TARGETS[name]
    samples = target.draw_samples(2000, 2)
    errors = [target.compute_ise(estimate_joint_density(*sample.T).pdf) for sample in samples]
    assert np.mean(errors) < target.compute_oracle_ise(samples).mean()


def test_pdf_broadcasts_and_handles_non_finite_points(skewed):
    fit = skewed[2]
    values = fit.pdf([[0.0], [np.nan], [np.inf], [1e300]], [0.0, 1.0])
    assert values.shape == (4, 2)
    assert values[0, 1] == pytest.approx(fit.pdf(0, 1))
    assert isinstance(fit.pdf(0, 1), float)
    assert np.isnan(values[1]).all()
    assert not values[2:].any()
    assert fit.pdf([], []).shape == (0,)
    assert np.isnan(fit.pdf(np.ma.array([0.0], mask=True), 0)).all()
    assert np.isfinite(fit.logpdf([1e6, -50], [0, 50])).all()


@pytest.mark.parametrize("step", [0, 0.5])
@pytest.mark.parametrize("factors", [(1, 1), (1e-100, 1e200), (1e300, 1e-290)])
def test_estimate_follows_swap_scaling_and_row_order(step, factors):
    x, y = draw_sample("shoulder", 600)
    if step:
        x, y = np.round(x / step) * step, np.round(y / 0.25) * 0.25
    a, b = factors
    expected = estimate_joint_density(x, y).logpdf(x, y)
    actual = estimate_joint_density(b * y[::-1], a * x[::-1]).logpdf(b * y, a * x)
    assert np.allclose(actual + np.log(a) + np.log(b), expected, atol=0.01)


def test_estimate_with_one_row_removed_changes_little(skewed):
    x, y, fit = skewed
    other = estimate_joint_density(x[1:], y[1:])
    assert np.mean(abs(other.logpdf(x, y) - fit.logpdf(x, y))) < 0.02


@pytest.mark.parametrize("correlation", [0, 0.9, -0.99999])
def test_estimate_of_normal_has_small_divergence(correlation):
    fit = estimate_joint_density(*draw_normal(2000, correlation))
    assert compute_divergence(fit, correlation) < 0.01


@pytest.mark.parametrize("outlier", [(1e12, 1e12), (1e20, 0), (2, -2)])
def test_estimate_with_outlier_keeps_the_bulk(outlier):
    x, y = np.c_[draw_normal(2000, 0.99), outlier]
    assert compute_divergence(estimate_joint_density(x, y), 0.99) < 0.01


def test_estimate_of_tight_distant_clusters_resolves_each():
    x, y = draw_normal(2000, 0.8)
    offsets = 60 * (np.arange(2000) % 2)
    fit = estimate_joint_density(x + offsets, y - offsets)
    # Missing the correlation within a cluster would cost 0.51.
    assert compute_divergence(fit, 0.8) - np.log(2) < 0.51 / 4


def test_pdf_of_points_on_a_curve_integrates_to_one():
    x = draw_normal(500, 0)[0]
    fit = estimate_joint_density(x, x * x)
    u = np.linspace(-4, 4, 600)
    edges = np.linspace(-1, 2.5, 1200) ** 3  # graded, to resolve the marginal's pole at zero
    values = fit.pdf(u[:, None], (edges[1:] + edges[:-1]) / 2) @ np.diff(edges)
    assert np.trapezoid(values, u) == pytest.approx(1, abs=0.01)


def test_pdf_of_data_concentrated_at_a_corner_integrates_to_one():
    x, y = np.exp(2 * np.array(draw_normal(150, 0.98)))
    fit = estimate_joint_density(x, y, bounds=((0, None), (0, None)))
    edges = np.geomspace(1e-6, 1e5, 900)
    midpoints = (edges[1:] + edges[:-1]) / 2
    total = np.diff(edges) @ fit.pdf(midpoints[:, None], midpoints) @ np.diff(edges)
    assert total == pytest.approx(1, abs=0.003)


def test_estimate_with_bounds_is_truncated_and_unbiased_at_boundary():
    x, y = np.random.default_rng(0).random((2, 3000))
    fit = estimate_joint_density(x, y, bounds=((0, 1), (0, None)))
    assert not fit.pdf([-1e-9, 1 + 1e-9, 0.5], [0.5, 0.5, -1e-9]).any()
    assert np.allclose(fit.pdf([0, 1, 0.5, 0], [0.5, 0.5, 0, 0]), 1, atol=0.25)
    draws = fit.sample(5000, 0)
    assert draws.min() >= 0
    assert draws[:, 0].max() <= 1


@pytest.mark.parametrize("n", [3000, 20_000])
def test_estimate_with_importance_weights_matches_target(n):
    points = 1.5 * np.array(draw_normal(n, 0))
    target = stats.multivariate_normal(cov=[[1, 0.7], [0.7, 1]]).pdf(points.T)
    weights = target / stats.norm(0, 1.5).pdf(points).prod(axis=0)
    assert compute_divergence(estimate_joint_density(*points, weights=weights), 0.7) < 0.01


def test_estimate_of_slow_autoregression_with_chain_has_lower_divergence():
    noise = np.random.default_rng(0).normal(size=(2, 4, 1000)) * np.sqrt(1 - 0.97**2)
    x, y = signal.lfilter([1], [1, -0.97], noise)
    as_chain = compute_divergence(estimate_joint_density(x, y, chain=True), 0)
    assert as_chain < 0.5 * compute_divergence(estimate_joint_density(x, y), 0)


@pytest.mark.parametrize("steps", [(0.5, 0.5), (1, 1e-12), (1, 1)])
@pytest.mark.parametrize("n", [500, 20_000])
def test_contours_of_rounded_normal_have_no_islands(steps, n):
    x, y = (np.round(t / step) * step for t, step in zip(draw_normal(n, 0.7), steps, strict=True))
    fit = estimate_joint_density(x, y)
    assert [count_regions(fit, p) for p in (0.3, 0.68, 0.95)] == [1, 1, 1]
    assert compute_divergence(fit, 0.7) < 0.06


def test_contours_of_duplicated_rows_have_no_islands():
    repeats = np.random.default_rng(1).geometric(0.25, 500)
    fit = estimate_joint_density(*np.repeat(draw_normal(500, 0.5), repeats, axis=1))
    assert [count_regions(fit, p) for p in (0.68, 0.95)] == [1, 1]
    assert compute_divergence(fit, 0.5) < 0.04


def test_contours_of_old_faithful_have_two_regions():
    table = bwlib.datasets.load("faithful272")
    assert count_regions(estimate_joint_density(table["eruptions"], table["waiting"]), 0.68) == 2


def test_estimate_with_adjust_has_monotone_roughness_and_is_continuous():
    x, y = draw_sample("three_clusters", 1000)
    scores = [
        estimate_joint_density(x, y, adjust=adjust).logpdf(x, y).mean()
        for adjust in (0.4, 1, 1.01, 3)
    ]
    assert scores[0] > scores[1] + 0.02 > scores[3] + 0.04
    assert scores[1] == pytest.approx(scores[2], abs=0.003)


@pytest.mark.parametrize("name", ["cross", "heavy_tails", "half_normal"])
def test_compute_contour_levels_enclose_the_true_probability(name):
    target = DESIGN_TARGETS[name]
    points = target.draw_samples(10_000, 1)[0].T
    coverages = []
    for sample in target.draw_samples(1000, 6):
        fit = estimate_joint_density(*sample.T)
        coverages.append((fit.pdf(*points)[:, None] > fit.compute_contour_levels()).mean(axis=0))
    assert np.allclose(np.mean(coverages, axis=0), [0.68, 0.95], atol=0.02)


def test_grid_is_indexed_by_y_then_x_and_spans_the_density(skewed):
    fit = skewed[2]
    x, y, values = fit.grid(90)
    assert values[10, 40] == pytest.approx(fit.pdf(x[40], y[10]))
    assert values.sum() * (x[1] - x[0]) * (y[1] - y[0]) == pytest.approx(1, abs=0.005)
    assert fit.grid(5, (None, (0, 2)))[1].tolist() == [0, 0.5, 1, 1.5, 2]


def test_sample_matches_quadrature_of_pdf(skewed):
    fit = skewed[2]
    edges = np.linspace(-2, 2, 5)
    midpoints = np.linspace(-2, 2, 401)[1::2]
    expected = fit.pdf(midpoints[:, None], midpoints).reshape(4, 50, 4, 50).mean(axis=(1, 3))
    counts = np.histogram2d(*fit.sample(100_000, 0).T, edges)[0]
    assert np.allclose(counts / 100_000, expected, atol=0.004)  # three standard errors
    assert np.array_equal(fit.sample(3, 1), fit.sample(3, 1))
    assert fit.sample(0).shape == (0, 2)


@pytest.mark.parametrize("axis", [0, 1])
def test_get_marginal_matches_quadrature_and_density(skewed, axis):
    *columns, fit = skewed
    marginal = fit.get_marginal(axis)
    t = np.linspace(-2, 2, 9)
    line, step = np.linspace(-12, 12, 2000, retstep=True)
    expected = fit.pdf(*(t, line[:, None])[:: -1 if axis else 1]).sum(axis=0) * step
    assert isinstance(marginal, bwlib.Estimate)
    assert np.allclose(marginal.pdf(t), expected, rtol=0.005, atol=1e-4)
    standard_error = 0.5 / np.sqrt(len(columns[axis]))  # of the empirical distribution function
    assert np.allclose(marginal.cdf(t), bwlib.density(columns[axis]).cdf(t), atol=standard_error)


@pytest.mark.parametrize("correlation", [0.6, 0.9999])
def test_get_conditional_of_normal_matches_closed_form(correlation):
    x, y = draw_normal(5000, correlation)
    fit = estimate_joint_density(x, 10 * y)
    std = np.sqrt(1 - correlation**2)
    given_x = fit.get_conditional(x=1)
    assert given_x.median() == pytest.approx(10 * correlation, abs=std)
    assert np.diff(given_x.interval(0.6827)) == pytest.approx(20 * std, rel=0.05)
    assert fit.get_conditional(y=-10).median() == pytest.approx(-correlation, abs=0.1 * std)
    t = given_x.ppf([0.1, 0.5, 0.9])
    assert np.allclose(given_x.pdf(t), fit.pdf(1, t) / fit.get_marginal(0).pdf(1), rtol=0.005)


def test_estimate_with_point_masses_keeps_their_probabilities(zero_inflated):
    x, y, fit = zero_inflated
    assert fit.get_marginal(0).masses == pytest.approx({0: np.mean(x == 0)})
    assert fit.get_marginal(1).masses == pytest.approx({-1: np.mean(y == -1)})
    assert fit.continuous_probability == pytest.approx(np.mean((x != 0) & (y != -1)))
    u, v, values = fit.grid(300)
    total = values.sum() * (u[1] - u[0]) * (v[1] - v[0])
    assert total == pytest.approx(fit.continuous_probability, abs=0.005)
    draws = fit.sample(20_000, 0)
    assert np.allclose(
        (draws == [0, -1]).mean(axis=0), [np.mean(x == 0), np.mean(y == -1)], 0, 0.01
    )
    assert draws[draws[:, 0] == 0, 1].mean() == pytest.approx(5, abs=0.1)
    assert fit.get_marginal(1).cdf(3) == pytest.approx(np.mean(y <= 3), abs=0.01)


def test_get_conditional_with_point_masses_matches_the_model(zero_inflated):
    fit = zero_inflated[2]
    assert fit.get_conditional(x=0).masses == {}
    assert fit.get_conditional(x=0).mean() == pytest.approx(5, abs=0.1)
    assert fit.get_conditional(x=0.5).masses == pytest.approx({-1: stats.norm.cdf(-0.5)}, abs=0.04)
    assert fit.get_conditional(y=6).masses[0] > 0.9


def test_get_conditional_at_point_mass_with_one_rounded_value_stays_near_it():
    x, y = draw_normal(2000, 0.5)
    x[:400] = 0.123
    y[:400] = 1
    fit = estimate_joint_density(x, np.round(2 * y) / 2)
    conditional = fit.get_conditional(x=0.123)
    assert conditional.cdf(1.5) - conditional.cdf(0.5) > 0.9


def test_marginal_of_positive_data_has_no_probability_below_zero():
    x, y = draw_sample("weibull", 300)
    assert estimate_joint_density(x, y).get_marginal(0).cdf(0) < 1e-4


def test_point_mass_of_near_ties_keeps_its_probability():
    x, y = draw_normal(500, 0)
    x[:100] = 0.3
    x[100:200] = 0.1 + 0.2
    fit = estimate_joint_density(x, y)
    assert list(fit.get_marginal(0).masses.values()) == pytest.approx([0.4])
    assert fit.continuous_probability == pytest.approx(0.6)


def test_conditional_recording_reports_its_own_point_masses(zero_inflated):
    conditional = zero_inflated[2].get_conditional(x=0.5)
    assert conditional.recording.masses == conditional.masses
    assert zero_inflated[2].get_conditional(x=0).recording.masses == {}


def test_estimate_with_mutually_exclusive_point_masses_has_no_continuous_part():
    values = np.random.default_rng(0).exponential(size=1000)
    is_first = np.arange(1000) < 400
    fit = estimate_joint_density(values * is_first, values * ~is_first)
    assert fit.continuous_probability == 0
    assert not fit.sample(500, 0).prod(axis=1).any()
    assert fit.get_conditional(x=1).masses == pytest.approx({0: 1})


def test_nan_policy_omit_drops_whole_rows(skewed):
    x, y, fit = skewed
    other = estimate_joint_density(np.r_[x, np.nan, 9], np.r_[y, 9, np.inf], nan_policy="omit")
    assert np.array_equal(other.pdf(x, y), fit.pdf(x, y))


def test_estimate_copies_its_input_and_survives_pickling():
    x, y = np.round(draw_normal(300, 0.5), 1)
    original = x.copy()
    fit = estimate_joint_density(x, y)
    assert np.array_equal(x, original)
    expected = fit.get_marginal(0).pdf(0)
    x[:] = 0
    assert pickle.loads(pickle.dumps(fit)).get_marginal(0).pdf(0) == expected


@pytest.mark.parametrize("decimals", [1, 15])
def test_estimate_of_large_sample_uses_at_most_six_times_its_memory(decimals):
    x, y = np.round(draw_normal(10**6, 0.5), decimals)
    tracemalloc.start()
    fit = estimate_joint_density(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * (x.nbytes + y.nbytes)
    assert compute_divergence(fit, 0.5) < 0.001


X, Y = draw_normal(50, 0.5)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X, Y[1:], {}, "one length"),
        (X[:4], Y[:4], {}, "at least 5 rows, got 4"),
        (X, Y, {"weights": np.r_[1e9, np.ones(49)]}, "at least 5 rows"),
        (X, np.ones(50), {}, "y must not be constant"),
        (X, 0.1 - 3 * X, {}, "x and y must not be collinear"),
        (X + 1e6, X.astype(np.float32), {}, "collinear"),
        (X, np.r_[np.nan, Y[1:]], {}, "y must be finite"),
        (X, Y, {"bounds": (0, 1)}, "bounds must have an entry for x and one for y"),
        (X, Y, {"bounds": (None, (0, 1))}, "y must not lie outside"),
        (X, Y, {"adjust": 0}, "adjust"),
        (X, Y, {"nan_policy": "propagate"}, "nan_policy"),
        (X.reshape(5, 5, 2), Y.reshape(5, 5, 2), {}, r"\(chain, draw\)"),
    ],
)
def test_estimate_joint_density_with_invalid_input_names_the_cause(x, y, options, message):
    with pytest.raises(ValueError, match=message):
        estimate_joint_density(x, y, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.get_conditional(), "exactly one"),
        (lambda fit: fit.get_conditional(x=1, y=1), "exactly one"),
        (lambda fit: fit.get_conditional(x=-1), "within the bounds"),
        (lambda fit: fit.get_conditional(y=np.nan), "finite"),
        (lambda fit: fit.get_conditional(y=[1, 2]), "one finite number"),
        (lambda fit: fit.pdf([1, 2], [1, 2, 3]), "x and y must broadcast"),
        (lambda fit: fit.plot(fill="yes"), "fill"),
        (lambda fit: fit.get_marginal(2), "axis"),
        (lambda fit: fit.compute_contour_levels([68]), "probabilities"),
        (lambda fit: fit.compute_contour_levels([]), "probabilities"),
        (lambda fit: fit.grid(10**5), "size"),
        (lambda fit: fit.grid(limits=(0, 1)), "limits"),
    ],
)
def test_joint_estimate_method_with_invalid_argument_names_it(zero_inflated, call, message):
    with pytest.raises(ValueError, match=message):
        call(zero_inflated[2])
