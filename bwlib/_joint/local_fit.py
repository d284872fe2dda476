"""The local log-quadratic likelihood fit in two dimensions, with an isotropic Gaussian window.

Lengths are in bandwidths from the point of the fit. `sums` holds `Σ m exp(-(u² + v²) / 2)` over the
data, for the monomials m = 1, u, v, u², uv, v².
"""

import numpy as np

from bwlib._data.arrays import Array
from bwlib._local_likelihood.formulas import MAX_MEAN, MIN_WEIGHT, compute_shrinkage_weight

#: Assigning a point to its nearest node adds this variance, in squared steps.
BINNING_VARIANCE = 1 / 12
#: Exponents are clipped here, because subnormal numbers are slow in single precision.
MIN_EXPONENT = -30.0


def compute_moment_sums(counts: Array, h: float) -> Array:
    """Compute the six sums at every node from binned `counts`, for a bandwidth of `h` steps."""
    # The window is separable, and is narrowed by the variance that binning adds.
    variance = 1 - BINNING_VARIANCE / h**2
    index = np.arange(max(counts.shape), dtype=counts.dtype)
    u = (index - index[:, None]) / (h * variance)
    window = np.exp(np.maximum(-variance / 2 * u * u, MIN_EXPONENT)) / variance**0.5
    filters = np.array([window, window * u, window * (u * u + (1 - 1 / variance))])
    row_count, column_count = counts.shape
    left = filters[:, :row_count, :row_count] @ counts
    right = filters[:, :column_count, :column_count]
    powers = (0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)
    return np.array([(left[i] @ right[j].T).ravel() for i, j in powers])


def floor_covariance(
    a: Array, b: Array, c: Array, min_variance: float
) -> tuple[Array, Array, Array]:
    """Add to the diagonal of [[a, b], [b, c]] until no eigenvalue is below `min_variance`."""
    deficit = np.maximum(min_variance - (a + c) / 2 + np.sqrt((a - c) ** 2 / 4 + b * b), 0)
    return a + deficit, b, c + deficit


def fit_log_quadratic(sums: Array, min_variance: float) -> Array:
    """Compute `S₀ exp(-mᵀV⁻¹m / 2) / (2π √det V)` from the window's mean m and covariance V.

    The result is in observations per squared bandwidth. As in one dimension, it shrinks to the
    kernel estimate where the window holds few observations. No eigenvalue of V is below
    `min_variance`.
    """
    weight = np.maximum(sums[0], MIN_WEIGHT)
    u, v, uu, uv, vv = sums[1:] / weight
    u = u.clip(-MAX_MEAN, MAX_MEAN)
    v = v.clip(-MAX_MEAN, MAX_MEAN)
    a, b, c = floor_covariance(uu - u * u, uv - u * v, vv - v * v, min_variance)

    shrinkage = compute_shrinkage_weight(weight * np.exp((u * u + v * v) / 2))
    a += shrinkage * (1 - a)
    b -= shrinkage * b
    c += shrinkage * (1 - c)
    determinant = a * c - b * b
    exponent = (shrinkage - 1) * (c * u * u - 2 * b * u * v + a * v * v) / (2 * determinant)
    return weight * np.exp(np.maximum(exponent, MIN_EXPONENT)) / (2 * np.pi * np.sqrt(determinant))
