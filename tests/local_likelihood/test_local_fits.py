"""The steps of the local-likelihood fit against direct reference implementations."""

from itertools import pairwise, product

import numpy as np
import pytest
from numpy.random import default_rng
from scipy import optimize, stats

from bwlib._coarsening import Coarsening
from bwlib._coarsening.rounding import Rounding
from bwlib._data.sample import Sample
from bwlib._local_likelihood import CONSTANTS
from bwlib._local_likelihood.bins import bin_observations, build_bin_edges, compute_quantiles
from bwlib._local_likelihood.candidates import fit_candidates, transform_bins
from bwlib._local_likelihood.formulas import fit_log_linear, fit_log_quadratic
from bwlib._local_likelihood.local_moments import compute_local_moments
from bwlib._local_likelihood.model_averaging import compute_state_posterior
from bwlib._local_likelihood.observations import Observations, collect_observations
from bwlib._local_likelihood.support import estimate_support
from bwlib._local_likelihood.tails import Tail
from bwlib.studies.densities import build_gauss_legendre_rule

pytestmark = pytest.mark.filterwarnings("error")

UNBOUNDED = (-np.inf, np.inf)
NORMAL = default_rng(0).normal(size=1000)
BIMODAL = np.r_[NORMAL[:600], 4 + NORMAL[600:] / 3]
EXACT = Coarsening(Sample(BIMODAL), {})


def compute_direct_moments(u, counts=1.0):
    return np.array([(counts * u**r * np.exp(-u * u / 2)).sum(axis=-1) for r in range(3)])


def maximise_local_likelihood(u, degree, low=-12.0, high=12.0):
    """Compute the local-likelihood estimate at u = 0 by numerical optimisation."""
    edges = np.linspace(low, high, 40)
    nodes, weights = (part.ravel() for part in build_gauss_legendre_rule(edges[:-1], edges[1:]))

    def compute_loss(theta):
        expected = weights @ np.exp(np.polyval(theta, nodes) - nodes**2 / 2)
        return expected - np.exp(-u * u / 2) @ np.polyval(theta, u) / len(u)

    result = optimize.minimize(compute_loss, np.zeros(degree + 1), method="Powell", tol=1e-12)
    return len(u) * np.exp(result.x[-1])


def test_compute_local_moments_in_groups_matches_direct_sums():
    rng = default_rng(1)
    x = np.sort(rng.standard_cauchy((3, 60))) * [[0.1], [3], [1e6]]
    counts = rng.random((3, 60))
    expected = compute_direct_moments(x[:, None] - x[..., None], counts[:, None])
    errors = abs(compute_local_moments(np.diff(x, prepend=-np.inf), counts) - expected).max(axis=0)
    assert errors / expected[0] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("t", [-1.0, 0.5, 4.0])
def test_fit_log_quadratic_maximises_local_likelihood(t):
    u = (BIMODAL - t) / 0.8
    actual = fit_log_quadratic(compute_direct_moments(u))
    # The shrinkage for few observations leaves a relative difference near 1e-3.
    assert actual == pytest.approx(maximise_local_likelihood(u, 2), rel=3e-3)


@pytest.mark.parametrize(("t", "h"), [*product([0.0, 0.3, 2.0], [0.2, 1.0, 4.0])])
def test_fit_log_linear_maximises_truncated_likelihood(t, h):
    u = (stats.truncexpon(2).rvs(500, random_state=2) - t) / h
    low, high = np.array([-t, 2 - t]) / h
    actual = fit_log_linear(compute_direct_moments(u), np.array([[low]]), np.array([[high]])).item()
    assert actual == pytest.approx(maximise_local_likelihood(u, 1, low, high), rel=2e-3)


def test_compute_state_posterior_matches_sum_over_paths():
    rng = default_rng(3)
    log_likelihood = 2 * rng.normal(size=(5, 3))
    factor = rng.random((4, 3))
    expected = np.zeros((5, 3))
    for path in product(range(3), repeat=5):
        steps = [(j == k) + factor[s, j] * factor[s, k] for s, (j, k) in enumerate(pairwise(path))]
        expected[range(5), path] += np.exp(log_likelihood[range(5), path].sum()) * np.prod(steps)
    actual = compute_state_posterior(log_likelihood, factor)
    assert actual == pytest.approx(expected / expected[0].sum())


def test_fit_candidates_on_bins_matches_fits_to_raw_data():
    observations = collect_observations(EXACT)
    quantiles = compute_quantiles(observations, UNBOUNDED)
    edges = build_bin_edges(quantiles, -15.0, 15.0)
    bins = bin_observations(observations, edges, EXACT, CONSTANTS)
    support = estimate_support(quantiles, UNBOUNDED, 0.0, CONSTANTS)
    grid = [2.0, 0.7, 0.4]
    transformed = transform_bins(bins, support, CONSTANTS)
    candidates = fit_candidates([grid, [], [], [], []], bins, transformed, support, CONSTANTS)
    for index, h in enumerate(grid):
        moments = compute_direct_moments((BIMODAL - bins.means[:, None]) / h)
        intensities = candidates.expected_counts[index] / bins.widths
        # Moving observations to their bins' means costs under 1% of the peak.
        tolerance = intensities.max() / 100
        assert intensities == pytest.approx(fit_log_quadratic(moments) / h, abs=tolerance)
        moments[0] -= bins.counts > 0
        assert candidates.left_out_expected_counts[index] / bins.widths == pytest.approx(
            fit_log_quadratic(moments) / h, abs=tolerance
        )


def test_bin_observations_with_isolated_interval_splits_it_by_overlap():
    counts = np.array([4.0, 3.0])
    steps = np.array([0.5, 0.0])
    observations = Observations(np.array([0.25, 2.5]), counts, np.array([0, 4, 7]), counts, steps)
    bins = bin_observations(observations, np.array([0.0, 0.125, 3.0, 4.0]), EXACT, CONSTANTS)
    assert bins.counts == pytest.approx([1, 6, 0])
    assert bins.means == pytest.approx([0.0625, (3 * 0.3125 + 3 * 2.5) / 6, 3.5])


def test_bin_observations_of_rounded_normal_removes_variance_of_rounding():
    step = 0.5
    x = step * np.arange(-12, 13)
    counts = np.ceil(1e8 * (stats.norm.cdf(x + step / 2) - stats.norm.cdf(x - step / 2)))
    coarsening = Coarsening(Sample(x, counts=counts), {}, Rounding(step, widths=np.array([step])))
    edges = np.linspace(-7, 7, 701)
    bins = bin_observations(collect_observations(coarsening), edges, coarsening, CONSTANTS)
    # A uniform spread would give 1 + step² / 6 = 1.042.
    assert np.average(bins.means**2, weights=bins.counts) == pytest.approx(1, abs=0.003)


@pytest.mark.parametrize("shape", [0.0, 0.3, 2.0])
def test_tail_matches_generalised_pareto(shape):
    tail = Tail(3.0, shape)
    distances = tail.compute_knot_distances()
    expected = stats.genpareto(shape, scale=3).logsf(distances)
    assert tail.compute_log_survival(distances) == pytest.approx(expected, abs=1e-12)
    assert expected[-1] < np.log(1e-6)
