"""Normal mixtures of several orders, fitted to binned counts by a batched EM algorithm.

A component is stored as the coefficients of its log density in the monomials 1, u, v, u², uv, v².
"""

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter

from bwlib._data.arrays import Array
from bwlib._joint.lattice import Lattice
from bwlib._joint.local_fit import BINNING_VARIANCE, MIN_EXPONENT, floor_covariance

#: The number of components in each of the mixtures that are always fitted.
_ORDERS = np.array([2, 3, 4, 6])
_ITERATION_COUNT = 20
#: Each E step extrapolates the coefficients by this fraction of their last change.
_MOMENTUM = 0.6
#: The components start isotropic, with this variance, at peaks of a pilot with this bandwidth.
_INITIAL_VARIANCE = 0.15
_PILOT_BANDWIDTH = 0.3
#: The prior adds this many observations to a component, with this variance over the order.
_PRIOR_COUNT = 2.0
_PRIOR_VARIANCE = 0.5
#: A peak of the residuals, at this bandwidth in steps, gets a component if it has this z-score.
_PEAK_BANDWIDTH_IN_STEPS = 1.0
_MIN_PEAK_SCORE = 3.0
_MAX_PEAK_COUNT = 3


def _choose_initial_means(points: Array, pilot: Array, count: int) -> Array:
    """Choose `count` points in turn, by pilot density times squared distance from earlier ones."""
    indices = [pilot.argmax()]
    distances = np.inf
    while len(indices) < count:
        distances = np.minimum(distances, ((points - points[:, indices[-1:]]) ** 2).sum(axis=0))
        indices.append((pilot * distances).argmax())
    return points[:, indices]


def _compute_coefficients(count: Array | float, means: Array, *covariance: Array | float) -> Array:
    """Compute a row for each component of `count` observations. `covariance` is (uu, uv, vv)."""
    u, v = means
    a, b, c = covariance
    determinant = a * c - b * b
    slopes = (c * u - b * v) / determinant, (a * v - b * u) / determinant
    constant = np.log(count / (2 * np.pi * determinant**0.5)) - (slopes[0] * u + slopes[1] * v) / 2
    coefficients = np.empty((6, len(u)), np.float32)
    coefficients[:3] = constant, *slopes
    coefficients[3:] = np.reshape([-c / 2, b, -a / 2], (3, -1)) / determinant
    return coefficients.T


def _evaluate_components(coefficients: Array, monomials: Array) -> Array:
    exponents = coefficients @ monomials
    return np.exp(exponents.clip(MIN_EXPONENT, -MIN_EXPONENT, out=exponents), out=exponents)


class _MixtureFitter:
    """The EM algorithm for binned `counts`. No standard deviation falls below `min_std` steps."""

    def __init__(self, counts: Array, lattice: Lattice, min_std: float) -> None:
        u, v = (lattice.nodes - lattice.middle) * lattice.step
        self.monomials = np.array([np.ones_like(u), u, v, u * u, u * v, v * v], np.float32)
        self._observed = self.monomials.compress(counts.ravel() > 0, axis=1)
        self._weighted = np.ascontiguousarray((self._observed * counts[counts > 0]).T)
        self._cell_area = lattice.step**2
        self._min_variance = min_std**2 * self._cell_area

    def _run_m_step(self, sums: Array, prior_variances: Array) -> Array:
        """The M step: each component's coefficients, from its weighted `sums` of the monomials."""
        count = sums[0] + 1e-6
        u, v = means = sums[1:3] / count
        offset = _PRIOR_COUNT * prior_variances - BINNING_VARIANCE * self._cell_area * count
        a = (sums[3] - count * u * u + offset) / (count + _PRIOR_COUNT)
        b = (sums[4] - count * u * v) / (count + _PRIOR_COUNT)
        c = (sums[5] - count * v * v + offset) / (count + _PRIOR_COUNT)
        return _compute_coefficients(count, means, *floor_covariance(a, b, c, self._min_variance))

    def fit(self, coefficients: Array, orders: Array) -> tuple[Array, Array]:
        """Iterate mixtures of these `orders`. Return their coefficients and expected counts."""
        mixture_indices = np.arange(len(orders)).repeat(orders)
        membership = np.eye(len(orders), dtype=np.float32)[:, mixture_indices]
        prior_variances = _PRIOR_VARIANCE / orders.repeat(orders)
        previous = coefficients
        for iteration in range(_ITERATION_COUNT):
            momentum = _MOMENTUM if 1 < iteration < _ITERATION_COUNT - 2 else 0
            extrapolated = coefficients + momentum * (coefficients - previous)
            terms = _evaluate_components(extrapolated, self._observed)
            terms /= (membership @ terms)[mixture_indices]
            previous = coefficients
            coefficients = self._run_m_step(
                (terms @ self._weighted).T.astype(float), prior_variances
            )
        densities = membership @ _evaluate_components(coefficients, self.monomials)
        return coefficients, densities * self._cell_area


def _find_residual_peaks(counts: Array, expected: Array) -> tuple[Array, Array]:
    """Find the nodes at which `counts` most exceed the `expected` ones, and the excess there."""
    area = 4 * np.pi * _PEAK_BANDWIDTH_IN_STEPS**2  # the effective number of cells in a window
    observed, fitted = area * gaussian_filter(
        [counts, expected], _PEAK_BANDWIDTH_IN_STEPS, axes=(1, 2)
    )
    z_scores = 2 * (np.sqrt(observed) - np.sqrt(fitted))  # the root stabilises a Poisson variance
    peaks = np.flatnonzero((z_scores == maximum_filter(z_scores, 3)) & (z_scores > _MIN_PEAK_SCORE))
    strongest = peaks[np.argsort(-z_scores.flat[peaks])[:_MAX_PEAK_COUNT]]
    return strongest, (observed - fitted).flat[strongest]


def fit_normal_mixtures(
    counts: Array, lattice: Lattice, min_std: float, parameter_penalty: float
) -> tuple[Array, Array]:
    """Fit mixtures, and return their expected counts at the nodes and their penalties in nats.

    A mixture of k components is penalised for its 6k - 1 parameters, as in Akaike's criterion.
    """
    fitter = _MixtureFitter(counts, lattice, min_std)
    points = fitter.monomials[1:3]
    pilot = gaussian_filter(counts, _PILOT_BANDWIDTH / lattice.step) * (counts > 0)
    means = _choose_initial_means(points, pilot.ravel(), _ORDERS.max())
    means = np.hstack([means[:, :order] for order in _ORDERS])
    start = _compute_coefficients(1, means, _INITIAL_VARIANCE, 0, _INITIAL_VARIANCE)
    coefficients, expected = fitter.fit(start, _ORDERS)
    orders = _ORDERS

    # EM is slow to narrow a wide component, so the best mixture restarts with any peaks it missed.
    best = np.argmax(np.log(expected) @ counts.ravel() - 6 * parameter_penalty * orders)
    peaks, excess = _find_residual_peaks(counts, expected[best].reshape(counts.shape))
    if len(peaks):
        variance = (_PEAK_BANDWIDTH_IN_STEPS * lattice.step) ** 2
        added = _compute_coefficients(excess, points[:, peaks], variance, 0, variance)
        restart = np.vstack((np.split(coefficients, orders.cumsum())[best], added))
        orders = np.append(orders, len(restart))
        expected = np.vstack((expected, fitter.fit(restart, orders[-1:])[1]))
    return expected, parameter_penalty * (6 * orders - 1)
