"""Local-likelihood fits with a Gaussian window (Hjort and Jones 1996; Loader 1996).

Lengths are in bandwidths, measured from the point of the fit. `moments` holds the local moments
`Sᵣ = Σ uʳ exp(-u² / 2)` of the data for r = 0, 1, 2, as arrays that broadcast together. A fit
returns observations per bandwidth.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import asinh, log, pi

import numpy as np
from scipy.special import log_ndtr

from bwlib._data.arrays import Array
from bwlib._local_likelihood.constants import CONSTANTS, LocalLikelihoodConstants

#: A smaller weight, variance or distance to a boundary is lost in the error of the moments.
MIN_WEIGHT = 1e-9
_MIN_VARIANCE = 0.005
_MIN_BOUNDARY_DISTANCE = 0.04
#: The moments are truncated, so no window has a larger mean.
MAX_MEAN = 6.0
#: A smaller exponent could give subnormal numbers, which are slow.
MIN_EXPONENT = -50
#: A boundary has no effect on a window whose mean is half this far from it.
_MAX_SUPPORT_LENGTH = 16.0
#: The number of entries in the table of a truncated normal distribution, on each side.
_TABLE_SIZE = 400
_MAX_TABLE_ARGUMENT = asinh(2 / _MIN_BOUNDARY_DISTANCE)

Moments = Array | Sequence[Array]


def _compute_weight_and_mean(moments: Moments) -> tuple[Array, Array]:
    """Return the total weight S₀ of the data in the window, and their mean S₁ / S₀."""
    weight = np.maximum(moments[0], MIN_WEIGHT)
    return weight, (moments[1] / weight).clip(-MAX_MEAN, MAX_MEAN)


def compute_shrinkage_weight(
    count: Array, constants: LocalLikelihoodConstants = CONSTANTS
) -> Array:
    """Compute the weight of the plain kernel estimate in a window with `count` observations."""
    return 1 / (1 + (count / constants.shrinkage_count) ** constants.shrinkage_exponent)


def fit_log_quadratic(moments: Moments, constants: LocalLikelihoodConstants = CONSTANTS) -> Array:
    """Return `S₀ exp(-m² / 2v) / √(2πv)`, for the mean m and variance v in the window.

    It is exact for a normal density at any bandwidth. Where the window holds few observations it
    shrinks to the plain kernel estimate, in such a way that an isolated point keeps its mass.
    """
    weight, mean = _compute_weight_and_mean(moments)
    squared_mean = mean * mean
    variance = np.maximum(moments[2] / weight - squared_mean, _MIN_VARIANCE)
    squared_mean *= 0.5
    count = weight * np.exp(squared_mean)  # the weight of a window centred on the mean
    shrinkage = compute_shrinkage_weight(count, constants)
    variance += shrinkage * (1 - variance)
    exponent = np.maximum((shrinkage - 1) * squared_mean / variance, MIN_EXPONENT)
    return weight * np.exp(exponent) / np.sqrt(2 * pi * variance)


@lru_cache(64)
def _tabulate_truncated_normals(lengths: tuple[float, ...]) -> tuple[Array, Array, Array]:
    """Tabulate `exp(-(u - θ)² / 2)`, truncated to intervals of these `lengths`, against its mean.

    Return the intervals' centres, which lie side by side, the increasing means, and for each mean
    `s + i (s² / 2 + log Z)`, where s = θ - mean and Z is the integral. One complex interpolation
    is faster than two real ones.
    """
    radii = np.array(lengths)[:, None] / 2
    centres = 2 * _MAX_SUPPORT_LENGTH * np.arange(len(lengths))[:, None]
    # θ runs from the centre to beyond the upper end, where the mean is about 1 / (θ - radius) away.
    excess = np.sinh(np.linspace(np.arcsinh(-radii[:, 0]), _MAX_TABLE_ARGUMENT, _TABLE_SIZE).T)
    high = -excess
    low = high - 2 * radii
    log_integrals = log_ndtr(high) + np.log1p(-np.exp(log_ndtr(low) - log_ndtr(high)))
    log_integrals += log(2 * pi) / 2
    shifts = np.exp(-high * high / 2 - log_integrals) - np.exp(-low * low / 2 - log_integrals)
    means = radii + excess - shifts
    values = shifts + 1j * (shifts * shifts / 2 + log_integrals)
    # The lower half is the mirror image.
    means = centres + np.hstack((-means[:, :0:-1], means))
    return centres, means.ravel(), np.hstack((-values[:, :0:-1].conj(), values)).ravel()


def fit_log_linear(moments: Moments, low: Array, high: Array) -> Array:
    """Fit `exp(a + θu)` to data that can only lie between `low` and `high`.

    The window times that curve is a normal density about θ, truncated at the boundaries, so θ is
    where the truncated normal has the window's mean. This is exact for an exponential density.
    The fit is zero more than one bandwidth beyond a boundary. `low` and `high` are matrices, and
    `high - low` is constant along each row.
    """
    weight, mean = _compute_weight_and_mean(moments)
    lengths = np.fmin(high[:, :1] - low[:, :1], _MAX_SUPPORT_LENGTH).astype(np.float32)
    centres, means, values = _tabulate_truncated_normals(tuple(lengths.ravel().tolist()))
    radii = lengths / 2
    positions = (mean - low).clip(_MIN_BOUNDARY_DISTANCE, radii) + centres
    positions -= (high - mean).clip(_MIN_BOUNDARY_DISTANCE, radii)
    terms = np.interp(positions, means, values)
    is_near = (low < 1) & (high > -1)
    return weight * np.exp(mean * (-0.5 * mean - terms.real) - terms.imag) * is_near
