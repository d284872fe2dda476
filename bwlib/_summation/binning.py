"""B-spline binning onto a lattice (evenly spaced nodes), convolution, and interpolation.

Binning with a spline of order p and node spacing δ multiplies the Fourier transform by sinc(ωδ/2)ᵖ,
which deconvolution removes. The remaining error is aliasing of relative size (ωδ/2π)ᵖ, so raising
the order is far cheaper than adding nodes. Order 2 is linear binning.
"""

from functools import cache, lru_cache, reduce
from math import ceil, comb, factorial, log10

import numpy as np

from bwlib._data.arrays import (
    BLOCK_SIZE,
    Array,
    evaluate_polynomial,
    index_optional,
    split_into_blocks,
    view_sliding_windows,
)
from bwlib._summation.linear_binning import bin_linearly, compute_positions

# Cost model. Linear prebinning is faster from this many values, plus one per four fine bins,
# provided that the fine lattice fits in the CPU cache.
_MIN_PREBINNED_VALUES = 2000
_MAX_FINE_BINS = 2**18


@lru_cache(64)
def choose_spline_order(tol: float) -> int:
    """Return an even order that meets `tol` with four nodes per shortest wavelength."""
    return 2 * ceil(0.5 - log10(tol) / 2 - 1e-9)


def choose_subdivision_count(tol: float) -> int:
    """Return the `subdivisions` with which `bin_with_bspline` meets `tol`; 0 for no prebinning."""
    return 8 if tol >= 1e-3 else 0


@cache
def _compute_basis_matrix(order: int) -> Array:
    """Return the uniform B-spline basis: entry (j, p) multiplies uᵖ in the weight of node j."""
    degree = order - 1
    basis = np.zeros((order, order))
    for j, p in np.ndindex(order, order):
        basis[j, p] = comb(degree, p) * sum(
            (-1) ** k * comb(order, k) * (degree - j - k) ** (degree - p) for k in range(order - j)
        )
    return basis / factorial(degree)


@cache
def _compute_decimation_filter(order: int, subdivisions: int) -> Array:
    """Return the filter that turns linear binning into a spline `subdivisions` times as wide."""
    side_tap = (order - 2) / 24  # equates the variances
    correction = subdivisions * np.array([side_tap, 1 - 2 * side_tap, side_tap])
    return reduce(np.convolve, [np.ones(subdivisions) / subdivisions] * order, correction)


def bin_with_bspline(
    x: Array,
    weights: Array | None,
    origin: float,
    step: float,
    size: int,
    order: int,
    subdivisions: int = 0,
    clip: bool = False,
) -> Array:
    """Return the binned weight at each of `size` nodes, `step` apart.

    A value at `origin` is centred on node `order / 2 - 1`. Every value must lie on the lattice,
    unless `clip` moves it to the nearer end. With `subdivisions`, a large sample is prebinned
    linearly on a lattice that many times finer, which is five times faster and adds its own error.
    """
    bin_count = size - order
    if 0 < subdivisions * size < min(4 * (len(x) - _MIN_PREBINNED_VALUES), _MAX_FINE_BINS):
        last_node = bin_count * subdivisions if clip else None
        fine_size = (bin_count + 1) * subdivisions + 1
        fine = bin_linearly(x, weights, origin, step / subdivisions, fine_size, last_node)
        return decimate_to_bspline(fine, size, order, subdivisions)
    block_size = max(BLOCK_SIZE, size) // order
    if len(x) <= block_size:
        positions = compute_positions(x, origin, step, bin_count if clip else None)
        return _bin_positions(positions, weights, size, order)
    binned = np.zeros(size)
    for block in split_into_blocks(len(x), block_size):
        block_weights = index_optional(weights, block)
        binned += bin_with_bspline(x[block], block_weights, origin, step, size, order, 0, clip)
    return binned


def decimate_to_bspline(fine: Array, size: int, order: int, subdivisions: int) -> Array:
    """Convert a linear binning to that of `bin_with_bspline` with the same origin."""
    if (order, subdivisions) == (2, 1):
        return fine
    taps = _compute_decimation_filter(order, subdivisions)
    offset = (1 - order // 2) * subdivisions - len(taps) // 2
    return correlate_taps(fine, taps, offset, size, subdivisions)


@cache
def _build_node_offsets(order: int) -> Array:
    return np.arange(order)[:, None]


def _bin_positions(positions: Array, weights: Array | None, size: int, order: int) -> Array:
    bins = np.floor(positions)
    powers = np.empty((order, len(positions)))
    powers[0] = 1.0
    power = u = np.subtract(positions, bins, powers[1])
    for p in range(2, order):
        power = np.multiply(power, u, powers[p])
    node_weights = _compute_basis_matrix(order).dot(powers)
    if weights is not None:
        node_weights *= weights
    nodes = bins.astype(np.intp) + _build_node_offsets(order)
    return np.bincount(nodes.ravel(), node_weights.ravel(), size).astype(float, copy=False)


def evaluate_bspline(coefficients: Array, positions: Array, order: int) -> Array:
    """Evaluate a uniform B-spline at `positions`, in steps: the adjoint of `bin_with_bspline`."""
    bins = np.floor(positions)
    windows = view_sliding_windows(coefficients, order).T.take(bins.astype(np.intp), axis=1)
    return evaluate_polynomial(_compute_basis_matrix(order).T.dot(windows)[::-1], positions - bins)


def correlate_taps(values: Array, taps: Array, offset: int, count: int, stride: int = 1) -> Array:
    """Return `Σₘ taps[m] values[offset + j stride + m]` for j below `count`, with zero padding."""
    padded = np.zeros((count - 1) * stride + len(taps))
    used = values[max(offset, 0) : len(padded) + offset]
    padded[max(-offset, 0) :][: len(used)] = used
    windows = view_sliding_windows(padded, len(taps), stride)
    # `vecdot` calls BLAS for each window, which doubles the time of a short one.
    return np.einsum("ij,j->i", windows, taps) if len(taps) < 32 else np.vecdot(windows, taps)


@lru_cache(32)
def compute_deconvolution_factors(size: int, count: int, order: int) -> Array:
    """Return the factors that undo binning, at the first `count` frequencies of `size` nodes."""
    return np.sinc(np.arange(count) / size) ** -order
