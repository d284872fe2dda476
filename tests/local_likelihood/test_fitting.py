"""`fit_local_likelihood` against known densities and invariances."""

import numpy as np
import pytest
from numpy.random import default_rng
from scipy import stats

import bwlib
from bwlib._coarsening import Coarsening
from bwlib._coarsening.rounding import Rounding
from bwlib._data.sample import Sample
from bwlib._local_likelihood import fit_local_likelihood
from bwlib.studies import Density, ise
from bwlib.studies._curves import compute_curve_ise, count_modes
from bwlib.studies._design import generate_design_set
from bwlib.studies.densities import build_gauss_legendre_rule

pytestmark = pytest.mark.filterwarnings("error")

UNBOUNDED = (-np.inf, np.inf)
POSITIVE = (0.0, np.inf)
NORMAL = default_rng(0).normal(size=1000)
BIMODAL = np.r_[NORMAL[:600], 4 + NORMAL[600:] / 3]


def fit_curve(x, bounds=UNBOUNDED, rounding=None, weights=None, counts=None, **options):
    """Fit `x` with the given coarsening, so that the detector plays no part."""
    sample = Sample(np.asarray(x, float), weights, counts)
    return fit_local_likelihood(Coarsening(sample, {}, rounding or Rounding()), bounds, **options)


def build_rounding(step):
    return Rounding(step, widths=np.array([step], float))


def integrate(function, knots):
    nodes, weights = build_gauss_legendre_rule(knots[:-1], knots[1:])
    return weights.ravel() @ function(nodes.ravel())


def compute_l1_distance(curve, pdf):
    """Integrate the absolute difference, which is 2 for densities with disjoint supports."""
    return integrate(lambda t: abs(curve.pdf(t) - pdf(t)), curve.knots)


def test_fit_with_direct_moments_matches_binned_moments(monkeypatch):
    def sum_directly(gaps, counts):
        x = gaps.clip(max=20).cumsum(axis=1)
        u = x[:, None] - x[..., None]
        terms = counts[:, None] * np.exp(-u * u / 2)
        return np.array([(terms * u**r).sum(axis=-1) for r in range(3)])

    actual = fit_curve(BIMODAL)
    monkeypatch.setattr("bwlib._local_likelihood.candidates.compute_local_moments", sum_directly)
    assert 0 < compute_l1_distance(fit_curve(BIMODAL), actual.pdf) < 1e-3


EXTREME_SAMPLES = {
    "two": ([0, 1], UNBOUNDED),
    "three": ([0, 1, 5], UNBOUNDED),
    "five": (NORMAL[:5], UNBOUNDED),
    "two on their bounds": ([0, 1], (0.0, 1.0)),
    "outliers": (np.r_[NORMAL, 1e6, -1e30], UNBOUNDED),
    "clusters": (NORMAL + 1e6 * (np.arange(1000) % 2), UNBOUNDED),
    "cauchy": (default_rng(0).standard_cauchy(1000), UNBOUNDED),
    "log-normal": (np.exp(8 * NORMAL), POSITIVE),
    "two poles": (default_rng(0).beta(0.05, 0.05, 1000), (0.0, 1.0)),
    "mostly zeros": (np.r_[np.zeros(800), NORMAL[:200]], UNBOUNDED),
    "tiny": (NORMAL * 1e-150, UNBOUNDED),
    "huge": (NORMAL * 1e150, UNBOUNDED),
}


@pytest.mark.parametrize("name", EXTREME_SAMPLES)
def test_fit_of_extreme_sample_integrates_to_one(name):
    x, bounds = EXTREME_SAMPLES[name]
    curve = fit_curve(x, bounds)
    t = curve.knots
    F = curve.cdf(t)
    assert (np.diff(t) > 0).all()
    assert F[[0, -1]] == pytest.approx([0, 1], abs=1e-6)
    for stop in (len(t) // 2, len(t)):
        assert integrate(curve.pdf, t[:stop]) == pytest.approx(F[stop - 1], abs=1e-4)
    far = np.array([-1e9, 1e9]) * np.ptp(x)
    assert np.isfinite(curve.logpdf(np.r_[x, far.clip(*bounds)])).all()
    assert (curve.bandwidth(t) > 0).all()


def test_fit_with_unresolvable_input_raises():
    with pytest.raises(ValueError, match="last digits"):
        fit_curve(1 + np.arange(5) * 2.3e-16)
    with pytest.raises(ValueError, match="adjust must be at least"):
        fit_curve(NORMAL, adjust=1e-3)


@pytest.mark.parametrize(("shift", "scale"), [(0, -1), (1e6, 1), (3, 1e-6), (0, -1e9)])
@pytest.mark.parametrize("x", [BIMODAL, abs(NORMAL), np.exp(3 * NORMAL), NORMAL[:5]])
def test_fit_under_affine_map_is_equivariant(x, shift, scale):
    transformed = fit_curve(shift + scale * x)
    assert (
        compute_l1_distance(fit_curve(x), lambda t: abs(scale) * transformed.pdf(shift + scale * t))
        < 1e-4
    )


@pytest.mark.parametrize("rounding", [None, build_rounding(0.1)])
def test_fit_with_counts_matches_repeated_rows(rounding):
    values, counts = np.unique(BIMODAL.round(1), return_counts=True)
    counted = fit_curve(values, rounding=rounding, counts=counts)
    assert compute_l1_distance(counted, fit_curve(BIMODAL.round(1), rounding=rounding).pdf) < 1e-9


def test_fit_with_duplicates_or_equal_weights_is_unchanged():
    curve = fit_curve(BIMODAL)
    assert compute_l1_distance(curve, fit_curve(BIMODAL.repeat(3)).pdf) < 1e-6
    assert compute_l1_distance(curve, fit_curve(BIMODAL, weights=np.full(1000, 7.0)).pdf) < 1e-9


def test_fit_with_importance_weights_matches_target():
    x = 3 * default_rng(4).normal(size=4000)
    curve = fit_curve(x, weights=stats.norm.pdf(x, 1) / stats.norm.pdf(x, 0, 3))
    assert compute_l1_distance(curve, stats.norm(1).pdf) < 0.06


def test_fit_with_one_value_moved_changes_little():
    """One observation in 200 moves. A histogram would jump by 0.01, however short the move."""
    for t in np.linspace(-4, 7, 45):
        curve, perturbed, transformed = (
            fit_curve(np.r_[BIMODAL[::5], t + offset]) for offset in (0, 1e-3, 0.2)
        )
        assert compute_l1_distance(curve, perturbed.pdf) < 0.003
        assert (
            compute_l1_distance(curve, transformed.pdf) < 0.04
        )  # it also affects the choice of bandwidth


@pytest.mark.parametrize(("bounds", "t"), [(POSITIVE, 0.0), (UNBOUNDED, 0.005)])
def test_fit_of_exponential_is_unbiased_at_boundary(bounds, t):
    """An estimated boundary is tapered, so its height is taken a few observations inside."""
    samples = default_rng(5).exponential(size=(20, 1000))
    heights = [fit_curve(x, bounds).pdf(np.array([t])) for x in samples]
    assert np.mean(heights) == pytest.approx(1, abs=0.03)  # reflection gives 0.85
    assert np.std(heights) < 0.08


@pytest.mark.parametrize("truth", [stats.uniform(), stats.expon(), stats.norm(), stats.t(3)])
def test_bounds_without_given_bounds_match_true_support(truth):
    estimated_bounds = np.array([fit_curve(x).bounds for x in truth.rvs((20, 500), random_state=6)])
    is_correct = np.isclose(estimated_bounds, truth.support(), atol=0.02)
    assert is_correct.mean(axis=0).min() >= 0.9


def test_fit_beyond_given_bound_is_zero():
    curve, t = fit_curve(abs(NORMAL), POSITIVE), np.array([-1.0, -1e-12])
    assert curve.bounds[0] == 0
    assert not curve.pdf(t).any()
    assert not curve.cdf(t).any()


def test_fit_at_bound_can_vanish_or_have_pole():
    vanishing = fit_curve(default_rng(7).gamma(3, size=5000), POSITIVE)
    assert vanishing.pdf(np.zeros(1)) < 0.05 * stats.gamma(3).pdf(2)
    t = np.geomspace(1e-3, 1, 7)
    pole = fit_curve(default_rng(7).gamma(0.5, size=5000), POSITIVE)
    assert pole.pdf(t) == pytest.approx(stats.gamma(0.5).pdf(t), rel=0.15)


@pytest.mark.parametrize("x", [NORMAL + 20, default_rng(8).uniform(1, 2, 500)])
def test_fit_with_distant_bound_matches_unbounded_fit(x):
    # The bound moves the cells a little. The error of either curve is about 0.03.
    assert compute_l1_distance(fit_curve(x), fit_curve(x, POSITIVE).pdf) < 0.003


@pytest.mark.parametrize("truth", [stats.lognorm(3), stats.pareto(1), stats.cauchy()])
def test_fit_of_heavy_tail_has_small_divergence(truth):
    x, new = truth.rvs((2, 5000), random_state=9)
    curve = fit_curve(x)
    assert compute_l1_distance(curve, truth.pdf) < 0.06
    assert np.mean(truth.logpdf(new) - curve.logpdf(new)) < 0.01


def test_fit_with_outlier_or_distant_cluster_keeps_bulk():
    alone = fit_curve(NORMAL)
    assert compute_l1_distance(alone, fit_curve(np.r_[NORMAL, 1e12]).pdf) < 0.02
    pair = fit_curve(np.r_[NORMAL, NORMAL + 1e9])
    assert compute_l1_distance(alone, lambda t: 2 * pair.pdf(t)) < 0.02


def test_bandwidth_at_narrow_peak_is_small():
    curve = fit_curve(np.r_[NORMAL[:700], NORMAL[700:] / 50])
    at_spike, beside = curve.bandwidth(np.array([0.0, 1.5]))
    assert at_spike < beside / 5


def test_fit_on_new_random_densities_beats_best_fixed_bandwidth():
    rng, ratios = default_rng(10), []
    for density in generate_design_set(18, seed=1).values():
        x = density.sample(2000, rng)
        best = ise(density, x)(np.geomspace(0.002, 1, 60) / density.roughness()).min()
        ratios.append(compute_curve_ise(density, fit_curve(x).pdf) / best)
    assert stats.gmean(ratios) < 0.85


@pytest.mark.parametrize("n", [300, 100_000])
def test_fit_of_rounded_or_heaped_sample_is_unimodal(n):
    rng = default_rng(11)
    ages = rng.gamma(6, 6, n)
    is_heaped = rng.random(n) < 0.4
    heaped = np.where(is_heaped, 5 * (ages / 5).round(), ages.round())
    grid = np.arange(200.0)
    curves = [
        fit_curve(ages.round(), rounding=build_rounding(1)),
        fit_curve(rng.poisson(3, n), rounding=build_rounding(1)),
        fit_curve(heaped, rounding=Rounding(1, 5, grid, np.where(grid % 5, 1.0, 5.0))),
    ]
    assert [count_modes(curve.pdf(curve.knots)) for curve in curves] == [1, 1, 1]


@pytest.mark.parametrize("truth", [stats.expon(1), stats.uniform(1, 3)])
def test_fit_of_rounded_sample_keeps_jump_at_boundary(truth):
    x = (np.floor(4 * truth.rvs(10_000, random_state=0)) + 0.5) / 4
    outside, inside = fit_curve(x, rounding=build_rounding(0.25)).pdf(np.array([0.99, 1.01]))
    assert inside == pytest.approx(truth.pdf(1.01), rel=0.1)
    assert outside < inside / 100


def test_bandwidth_with_adjust_is_multiplied():
    t = np.linspace(-2, 4.5, 400)
    undersmoothed, default, oversmoothed = (
        fit_curve(BIMODAL, adjust=adjust) for adjust in (0.1, 1, 8)
    )
    assert undersmoothed.bandwidth(t) == pytest.approx(0.1 * default.bandwidth(t), rel=0.05)
    assert oversmoothed.bandwidth(t) == pytest.approx(8 * default.bandwidth(t), rel=0.05)
    assert count_modes(undersmoothed.pdf(t)) > count_modes(default.pdf(t)) == 2
    assert oversmoothed.pdf(t).max() < 0.7 * default.pdf(t).max()


@pytest.mark.parametrize("concentration", [1e-6, 2, 1e4])
def test_fit_with_period_is_smooth_and_rotation_equivariant(concentration):
    period = 2 * np.pi
    x = default_rng(12).vonmises(0.3 / (1 + concentration), concentration, 1000) % period
    curve, rotated = (bwlib.density(x + angle, period=period)._curve for angle in (0, 2.5))
    assert curve.cdf(np.array([0, period])).tolist() == [0, 1]
    assert integrate(curve.pdf, curve.knots) == pytest.approx(1, abs=1e-6)
    step = 1e-6 * curve.bandwidth(np.zeros(1))[0]
    before, end, start, after = curve.logpdf(np.array([period - step, period, 0, step]))
    assert end == pytest.approx(start, abs=1e-10)
    assert end - before == pytest.approx(after - start, abs=1e-9)
    assert compute_l1_distance(curve, lambda t: rotated.pdf((t + 2.5) % period)) < 1e-3
    assert (
        compute_l1_distance(curve, stats.vonmises(concentration, 0.3 / (1 + concentration)).pdf)
        < 0.1
    )


def test_fit_of_uniform_rounded_periodic_sample_is_flat():
    hours = np.arange(24.0).repeat(100)
    curve = fit_curve(hours, period=24, rounding=build_rounding(1))
    assert curve.pdf(np.linspace(0, 24, 97)) == pytest.approx(1 / 24, rel=0.01)


def test_density_of_exact_sample_matches_fit():
    t = np.linspace(-3, 5, 9)
    assert bwlib.density(BIMODAL).pdf(t) == pytest.approx(fit_curve(BIMODAL).pdf(t), rel=1e-6)
    assert (
        compute_curve_ise(
            Density(stats.expon()), bwlib.density(default_rng(13).exponential(size=1000)).pdf
        )
        < 3e-3
    )
