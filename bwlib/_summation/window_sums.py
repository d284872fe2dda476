"""Exact sums of a compact kernel at target points, from cumulative moments of the sorted data."""

from functools import lru_cache
from itertools import pairwise
from math import comb

import numpy as np

from bwlib._data.arrays import (
    BLOCK_SIZE,
    Array,
    evaluate_polynomial,
    find_run_edges,
    split_into_blocks,
)
from bwlib.kernels import CompactKernel

#: From this many values per target, it is faster to accumulate only at the windows' ends.
_MIN_VALUES_PER_TARGET = 8
#: Below this tolerance, the cumulative sums need extended precision.
_MIN_DOUBLE_PRECISION_TOL = 1e-7


@lru_cache(64)
def _expand_kernel(kernel: CompactKernel, r: int, tol: float) -> tuple[list[Array], float]:
    """Return the polynomial pieces of K⁽ʳ⁾(d - v) by increasing v, and their growth rate.

    There is one piece, or two that meet at v = d. In each, entry (j, k) is the coefficient of dʲvᵏ.
    """
    powers = kernel.build_polynomial(r).powers[0]
    size = np.flatnonzero(abs(powers) > tol / 100)[-1] + 1  # truncates the cosine's series
    below, above = np.zeros((2, size, size))
    for p, coefficient in enumerate(powers[:size]):
        for k in range(p + 1):
            below[p - k, k] = coefficient * comb(p, k) * (-1) ** k
            above[p - k, k] = below[p - k, k] * (-1) ** abs(p + r)  # K⁽ʳ⁾(-u) is ±K⁽ʳ⁾(u)
    below[0, 0] += r < 0  # `powers` is then the distribution function less one
    pieces = [below] if np.array_equal(below, above) else [below, above]
    return pieces, 2 * max(abs(powers[size - 1]) ** (1 / max(size - 1, 1)), 0.3)


def _shift_targets(t: Array, distance: float) -> Array:
    """Return `t + distance` for sorted t, rounded towards t wherever round-off could matter."""
    shifted = t + distance
    if max(-t[0], t[-1]) < 1e3 * abs(distance):
        return shifted
    return np.where(abs(shifted - t) > abs(distance), np.nextafter(shifted, t), shifted)


def _split_into_segments(x: Array, width: float) -> Array:
    """Return the indices that cut the sorted x into runs of at most this `width`."""
    if x[-1] - x[0] < width:
        return np.array([0, len(x)])
    labels = np.floor(x / width)
    if max(-labels[0], labels[-1]) >= 2**53:  # rounded labels could join distant values
        labels = np.where(abs(labels) < 2**53, labels, x)
    return find_run_edges(labels)


def _accumulate_moments(
    offsets: Array, weights: Array | None, cuts: Array | None, count: int, dtype: type
) -> Array:
    """Return the cumulative sums of `weights * offsetsᵏ`, a row for each k below `count`.

    There is a column for each index in `cuts`, which by default are all from 0 to `len(offsets)`.
    """
    moments: Array = np.zeros((count, len(offsets) + 1 if cuts is None else len(cuts)), dtype)
    terms = weights
    for k, row in enumerate(moments):
        if k:
            terms = offsets if terms is None else terms * offsets
        if terms is None:
            row[1:] = 1.0 if cuts is None else cuts[1:] - cuts[:-1]
        else:
            row[1:] = terms if cuts is None else np.add.reduceat(terms, cuts[:-1])
    return moments.cumsum(axis=1, out=moments)


def compute_window_sums(
    x: Array, weights: Array | None, kernel: CompactKernel, h: float, t: Array, r: int, tol: float
) -> Array:
    """Return `Σ wᵢ K⁽ʳ⁾((t - xᵢ) / h)` for sorted x and t.

    The data are split into segments, with moments about each segment's first value. A segment is
    narrow enough for numerical stability, and wide enough that a window seldom overlaps two.
    """
    pieces, growth_rate = _expand_kernel(kernel, r, tol)
    degree = len(pieces[0]) - 1
    term_count = min(len(x), _MIN_VALUES_PER_TARGET * len(t))
    max_growth = tol * 1e16 / max(term_count, 1000)  # each term of a cumulative sum adds round-off
    width = h * max(min(max_growth ** (1 / max(degree, 1)), 1e6) / growth_rate - 1, 1)
    segment_edges = _split_into_segments(x, width)
    origins = x[segment_edges[:-1]]
    is_split = len(origins) > 1
    offsets = x - (origins.repeat(segment_edges[1:] - segment_edges[:-1]) if is_split else x[0])
    offsets /= h

    # The ends of each piece of each window, and `segment_edges`, are column indices of `moments`.
    ends = [x.searchsorted(_shift_targets(t, -h)), x.searchsorted(_shift_targets(t, h), "right")]
    if len(pieces) > 1:
        ends.insert(1, x.searchsorted(t, "right"))
    cuts = None
    if term_count < len(x):  # keep only the columns in use
        indices = np.sort(np.concatenate((segment_edges, *ends)))
        cuts = indices[find_run_edges(indices)[:-1]]
        columns = np.empty(len(x) + 1, np.intp)
        columns[cuts] = np.arange(len(cuts))
        segment_edges, *ends = (columns[indices] for indices in (segment_edges, *ends))
    dtype = float if tol > _MIN_DOUBLE_PRECISION_TOL else np.longdouble
    moments = _accumulate_moments(offsets, weights, cuts, degree + 1, dtype)

    sums = moments[0].take(ends[0]) if r < 0 else np.zeros(len(t))
    for (starts, stops), piece in zip(pairwise(ends), pieces, strict=True):
        for block in split_into_blocks(len(t), BLOCK_SIZE // 4):
            active = (starts[block] < stops[block]).nonzero()[0] + block.start
            start, stop = starts[active], stops[active]
            while len(active):  # one segment of each window per iteration
                segment = segment_edges.searchsorted(start, "right") if is_split else 1
                end = np.minimum(segment_edges[segment], stop)
                differences = moments.take(end, 1) - moments.take(start, 1)
                coefficients = piece.dot(differences.astype(float, copy=False))[::-1]
                d = (t[active] - origins[segment - 1]) / h
                sums[active] += evaluate_polynomial(coefficients, d)
                unfinished = (end < stop).nonzero()[0]
                active = active[unfinished]
                start, stop = end[unfinished], stop[unfinished]
    return sums
