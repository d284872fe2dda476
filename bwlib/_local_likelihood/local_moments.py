"""The Gaussian-weighted moments of the data near a point, for many bandwidths in one pass."""

from math import ceil

import numpy as np
from scipy.linalg import convolution_matrix
from scipy.special import eval_hermitenorm

from bwlib._data.arrays import Array, view_sliding_windows

#: The lattice step and the kernel's truncation radius, in bandwidths. They leave errors near 1e-4.
_STEP = 1 / 3
_TRUNCATION_RADIUS = 5.3
_SPLINE_ORDER = 4
_RADIUS_IN_NODES = ceil(_TRUNCATION_RADIUS / _STEP)
#: Points this many nodes apart do not interact.
_MAX_GAP_IN_NODES = _RADIUS_IN_NODES + _SPLINE_ORDER
_BLOCK_LENGTH = 32


def _build_filters() -> Array:
    """Sample `uʳ exp(-u² / 2)` for r = 0, 1, 2, deconvolved for binning and interpolation.

    Each filter is a Toeplitz matrix that gives one block of nodes: five times faster than
    `np.correlate`.
    """
    variance = 1 - _SPLINE_ORDER * _STEP**2 / 6
    kurtosis_term = _SPLINE_ORDER * _STEP**4 / 60 / 24 / variance**2
    u = np.arange(-_RADIUS_IN_NODES, _RADIUS_IN_NODES + 1) * (_STEP / variance**0.5)
    order = np.arange(3)[:, None]
    hermite = eval_hermitenorm(order, u) + kurtosis_term * eval_hermitenorm(order + 4, u)
    filters = hermite * np.exp(-u * u / 2) / variance ** ((order + 1) / 2)
    filters[2] += filters[0]  # u² = He₂(u) + He₀(u)
    return np.array([convolution_matrix(taps, _BLOCK_LENGTH) for taps in filters], np.float32)


_FILTERS = _build_filters()
#: Row k is the cubic B-spline's weight on the kth of four nodes, in increasing powers of u.
_BASIS = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]], np.float32) / 6
_TAP_OFFSETS = np.arange(_SPLINE_ORDER)[:, None]


def compute_local_moments(gaps: Array, counts: Array) -> Array:
    """Compute `Σⱼ countⱼ uʳ exp(-u² / 2)`, `u = xⱼ - xᵢ`, at every point xᵢ, for r = 0, 1, 2.

    Each row of `gaps` and `counts` is a sample. The gaps are `xᵢ - xᵢ₋₁` in bandwidths, and the
    first one is infinite. The result has shape `(3, *gaps.shape)`. It is in single precision, which
    exceeds the accuracy of the lattice.
    """
    # The rows share one lattice. Shortening the gaps that no kernel spans keeps it small.
    rows = np.minimum(gaps * (1 / _STEP), _MAX_GAP_IN_NODES).cumsum().reshape(gaps.shape)
    # With the middle of each row on a node, mirrored data have mirrored errors.
    rows += ((rows[:, :1] + rows[:, -1:]) * -0.5) % 1
    positions = rows.ravel()
    nodes = np.floor(positions)
    indices = nodes.astype(np.intp) + _TAP_OFFSETS

    # The same spline weights bin the counts and interpolate the filtered lattice.
    powers = np.empty((_SPLINE_ORDER, gaps.size), np.float32)
    powers[0] = 1
    powers[1] = positions - nodes
    np.multiply(powers[1], powers[1], out=powers[2])
    np.multiply(powers[1], powers[2], out=powers[3])
    weights = _BASIS @ powers
    size = _BLOCK_LENGTH * ceil((nodes[-1] + 1 + _SPLINE_ORDER) / _BLOCK_LENGTH)
    lattice = np.zeros(size + 2 * _RADIUS_IN_NODES, np.float32)
    np.add.at(lattice[_RADIUS_IN_NODES:], indices.ravel(), (weights * counts.ravel()).ravel())
    blocks = view_sliding_windows(lattice, _FILTERS.shape[1], _BLOCK_LENGTH).copy()
    filtered = (blocks @ _FILTERS).reshape(3, -1)
    taps = filtered.take(indices, axis=1, mode="wrap")  # the fastest mode
    return np.einsum("rki,ki->ri", taps, weights).reshape(3, *gaps.shape)
