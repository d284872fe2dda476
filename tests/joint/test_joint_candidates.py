"""The binned candidates and the stacking solver against direct reference implementations."""

import numpy as np
import pytest
from scipy import optimize, stats

import bwlib
from bwlib._joint.candidates import CandidateFamily
from bwlib._joint.constants import CONSTANTS
from bwlib._joint.lattice import fit_lattice
from bwlib._joint.local_fit import fit_log_quadratic
from bwlib._joint.observations import Observations
from bwlib._joint.stacking import compute_stacking_weights
from bwlib._joint.transforms import NormalScores, Standardisation
from bwlib._local_likelihood.formulas import compute_shrinkage_weight
from bwlib.studies._joint_densities import DESIGN_TARGETS


def fit_directly(points, weights, target, H):
    """The local fit at `target`, with window covariance H, from a plain sum over `points`."""
    offsets = np.linalg.solve(np.linalg.cholesky(H), points - target[:, None])
    window = weights * np.exp(-(offsets**2).sum(axis=0) / 2)
    mean = offsets @ window / window.sum()
    shrinkage = compute_shrinkage_weight(window.sum() * np.exp(mean @ mean / 2))
    V = (1 - shrinkage) * np.cov(offsets, aweights=window, ddof=0) + shrinkage * np.eye(2)
    exponent = -(1 - shrinkage) * mean @ np.linalg.solve(V, mean) / 2
    return window.sum() * np.exp(exponent) / (2 * np.pi * np.linalg.det(V @ H) ** 0.5)


def build_family(points, weights, side):
    data = Observations(points, weights / weights.sum(), weights.sum(), np.zeros(2))
    transforms = [Standardisation(bwlib.density(t)._curve) for t in points]
    constants = CONSTANTS._replace(bandwidth_penalty=0)
    family = CandidateFamily(data, transforms, side, constants)
    return family, np.array([each.apply(t) for each, t in zip(transforms, points, strict=True)])


def get_window_covariance(family, index):
    root = np.linalg.inv(family.lattice.matrix) * family.bandwidths[index]
    return root @ root.T


@pytest.fixture(scope="module")
def points():
    return DESIGN_TARGETS["three_clusters"].draw_samples(400, 1)[0].T


def test_fit_log_quadratic_with_many_observations_maximises_local_likelihood(points):
    def compute_monomials(u, v):
        return np.array([np.ones_like(u), u, v, u * u, u * v, v * v])

    sums = compute_monomials(*points) @ np.exp(-(points**2).sum(axis=0) / 2)
    axis, step = np.linspace(-9, 9, 121, retstep=True)
    grid = np.reshape(np.meshgrid(axis, axis), (2, -1))
    monomials = compute_monomials(*grid)

    def compute_loss(theta):
        terms = np.exp(theta @ monomials - (grid**2).sum(axis=0) / 2) * step**2
        return terms.sum() - theta @ sums / sums[0], monomials @ terms - sums / sums[0]

    search = optimize.minimize(compute_loss, np.zeros(6), jac=True, tol=1e-10)
    total = 1e9  # so many observations that the shrinkage vanishes
    actual = fit_log_quadratic(sums[:, None] * total / sums[0], 0) / total
    assert actual == pytest.approx(np.exp(search.x[0]), rel=1e-5)


@pytest.mark.parametrize("index", [0, 2, 4])
def test_candidate_family_local_fit_matches_direct_sums(points, index):
    weights = np.random.default_rng(0).uniform(0.5, 1.5, points.shape[1])
    family, transformed = build_family(points, weights, 200)
    nodes = np.argsort(family.cell_probabilities[index])[-6000::100]
    targets = family.lattice.map_to_points(family.lattice.nodes[:, nodes])
    H = get_window_covariance(family, index)
    expected = [fit_directly(transformed, weights, target, H) for target in targets.T]
    ratios = (
        family.cell_probabilities[index, nodes]
        / family.lattice.cell_area
        / expected
        * weights.sum()
    )
    # The candidate is normalised and the direct fit is not. Binning moves points by 0.01 sd.
    assert np.allclose(ratios, ratios.mean(), rtol=0.02)
    assert ratios.mean() == pytest.approx(1, abs=0.1)


def test_candidate_family_log_likelihood_matches_refit_without_the_point(points):
    weights = np.ones(points.shape[1])
    family, transformed = build_family(points, weights, 200)
    H = get_window_covariance(family, 4)
    rows = np.arange(40)
    held_out = [
        fit_directly(transformed, weights * (np.arange(400) != row), transformed[:, row], H) / 399
        for row in rows
    ]
    in_sample = [fit_directly(transformed, weights, transformed[:, row], H) / 400 for row in rows]
    only_fourth = np.eye(len(family.cell_probabilities))[4]
    fitted = family.build_component(only_fourth, 1).logpdf(*points[:, rows])
    actual = family.compute_log_likelihoods(points[:, rows])[4] - fitted
    expected = np.log(held_out) - np.log(in_sample)
    assert expected.max() < -0.02  # so that omitting the correction would fail
    assert np.allclose(actual, expected, rtol=0.15, atol=0.01)


def test_candidate_family_mixture_of_separated_clusters_matches_their_sample_moments():
    rng = np.random.default_rng(0)
    clusters = [
        rng.multivariate_normal([-3, 0], [[1, 0.5], [0.5, 1]], 1500).T,
        rng.multivariate_normal([4, 1], [[0.5, -0.3], [-0.3, 2]], 500).T,
    ]
    points = np.hstack(clusters)
    family, _ = build_family(points, np.ones(2000), 120)
    two_components = np.eye(len(family.cell_probabilities))[len(family.bandwidths)]
    actual = np.exp(family.build_component(two_components, 1).logpdf(*points))
    expected = sum(
        each.shape[1] / 2000 * stats.multivariate_normal(each.mean(1), np.cov(each)).pdf(points.T)
        for each in clusters
    )
    assert np.mean(abs(actual / expected - 1)) < 0.02


def test_compute_stacking_weights_matches_converged_em():
    rng = np.random.default_rng(0)
    x = rng.standard_t(4, 3000)
    counts = rng.uniform(0.5, 1.5, 3000)
    likelihoods = stats.norm.pdf(x, 0, np.geomspace(0.3, 8, 8)[:, None]) + 1e-6
    expected = np.full(8, 1 / 8)
    for _ in range(3000):
        expected *= likelihoods @ (counts / (expected @ likelihoods)) / counts.sum()
    actual = compute_stacking_weights(likelihoods, counts)
    assert actual.min() > 0
    assert actual.sum() == pytest.approx(1)
    assert counts @ np.log((actual @ likelihoods) / (expected @ likelihoods)) > -0.05


def test_fit_lattice_with_outliers_matches_lattice_without_them():
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    points = np.array([x, x + 0.01 * noise])
    outliers = np.array([[1e9, 1.0], [0.0, -1.0]])  # the second is only far from the ridge
    expected = fit_lattice(points, None, 50)
    actual = fit_lattice(np.hstack((points, outliers)), None, 50)
    assert actual.shape == expected.shape
    assert np.allclose(actual.matrix, expected.matrix)


def test_lattice_interpolator_reproduces_a_quadratic(points):
    lattice = fit_lattice(points, None, 30)
    positions = lattice.map_to_positions(points)

    def evaluate(u, v):
        return 1 + u - 2 * v + u * v - 3 * v * v

    actual = lattice.build_interpolator(positions) @ evaluate(*lattice.nodes)
    assert np.allclose(actual, evaluate(*positions))


@pytest.mark.parametrize("shape", [0.2, 5])
def test_normal_scores_table_matches_exact_scores(shape):
    x = np.random.default_rng(0).gamma(shape, size=3000)
    scores = NormalScores(bwlib.density(x, bounds=(0, None))._curve, 3000)
    assert np.allclose(scores.apply(x), scores.apply_with_log_slope(x)[0], atol=0.005)


def test_normal_scores_log_slope_matches_finite_difference(points):
    scores = NormalScores(bwlib.density(points[0])._curve, 400)
    t = np.linspace(-2, 2, 9)
    z, log_slope = scores.apply_with_log_slope(t)
    difference = (scores.apply_with_log_slope(t + 1e-6)[0] - z) / 1e-6
    assert np.allclose(np.exp(log_slope), difference, rtol=1e-3)
    assert np.allclose(scores.invert(z), t, atol=1e-3)
