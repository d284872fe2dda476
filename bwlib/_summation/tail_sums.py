"""Kernel sums term by term, with a small relative error however far into the tails."""

from collections.abc import Callable
from math import log

import numpy as np

from bwlib._data.arrays import Array, index_optional, split_into_blocks
from bwlib._data.order_statistics import count_unique_values
from bwlib._summation.point_sums import SORTED_BLOCK_SIZE, PointSums, sum_over_ranges
from bwlib.kernels import GAUSSIAN, compute_gaussian_peak


def _find_neighbours(point_sums: PointSums, t: Array, tol: float) -> tuple[Array, Array, Array]:
    """Return the lowest and highest value that can matter at each t, and the least distance / h."""
    x, weights = point_sums.sample.sorted_points
    after = x.searchsorted(t)
    adjacent = np.clip([after - 1, after], 0, len(x) - 1)
    nearest = np.choose(abs(x[adjacent] - t).argmin(axis=0), adjacent)
    min_u = abs(x[nearest] - t) / point_sums.h
    log_weights = -log(len(x)) if weights is None else np.log(weights[nearest])
    # Beyond this u, a Gaussian's terms total under `tol` times the nearest one.
    max_u = np.hypot(min_u, np.sqrt(-2 * (log(tol) + log_weights)))
    radius = point_sums.h * np.minimum(max_u, point_sums.kernel.support)
    return np.minimum(t - radius, x[nearest]), np.maximum(t + radius, x[nearest]), min_u


def _sum_between(
    point_sums: PointSums, lows: Array, highs: Array, evaluate: Callable[[Array, Array], Array]
) -> Array:
    """Return `Σ wⱼ evaluate(i, xⱼ)` over `lows[i] <= xⱼ <= highs[i]`, with ties evaluated once."""
    x, weights = point_sums.sample.sorted_points

    def sum_block(block: slice, rows: Array) -> Array:
        values, totals = count_unique_values(x[block], index_optional(weights, block))
        starts = values.searchsorted(lows[rows])
        stops = values.searchsorted(highs[rows], "right")
        return sum_over_ranges(starts, stops, lambda i, j: totals[j] * evaluate(rows[i], values[j]))

    sums = np.zeros(len(lows))
    for block in split_into_blocks(len(x), SORTED_BLOCK_SIZE):
        rows = np.flatnonzero((lows <= x[block.stop - 1]) & (highs >= x[block.start]))
        if len(rows):
            sums[rows] += sum_block(block, rows)
    return sums / len(x) if weights is None else sums


def compute_log_sums(point_sums: PointSums, t: Array, tol: float) -> Array:
    """Return `log Σ wᵢ K((t - xᵢ) / h)` at finite t, to within `tol`."""
    lows, highs, min_u = _find_neighbours(point_sums, t, tol)

    def evaluate_kernel(i: Array, x: Array) -> Array:
        u = abs(x - t[i]) / point_sums.h
        if point_sums.kernel is GAUSSIAN:  # relative to the nearest value's, to avoid underflow
            return np.exp(np.fmin((min_u[i] - u) * (min_u[i] + u) / 2, 0))
        return point_sums.kernel.pdf(u)

    log_scale = log(compute_gaussian_peak(0)) - min_u**2 / 2 if point_sums.kernel is GAUSSIAN else 0
    return np.log(_sum_between(point_sums, lows, highs, evaluate_kernel)) + log_scale


def compute_tail_probabilities(point_sums: PointSums, t: Array, signs: Array, tol: float) -> Array:
    """Return the probability below t where `signs` is 1 and above where -1, to a relative `tol`."""
    x, weights = point_sums.sample.sorted_points
    lows, highs, _ = _find_neighbours(point_sums, t, tol)

    def evaluate_kernel(i: Array, values: Array) -> Array:
        return point_sums.kernel.cdf(signs[i] * (t[i] - values) / point_sums.h)

    counts = np.where(signs > 0, x.searchsorted(lows), len(x) - x.searchsorted(highs, "right"))
    if weights is None:
        outside = counts / len(x)
    else:  # each tail is accumulated from its own end, which keeps its digits
        below, above = (weights[::sign].cumsum()[counts - 1] for sign in (1, -1))
        outside = np.where(signs > 0, below, above) * (counts > 0)
    return outside + _sum_between(point_sums, lows, highs, evaluate_kernel)
