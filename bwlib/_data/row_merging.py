"""Replace a large sample by fewer rows that give the same kernel sums, to within a tolerance."""

from math import isqrt, sqrt

import numpy as np

from bwlib._data.arrays import Array
from bwlib._data.order_statistics import sort_with_weights
from bwlib._data.sample import Columns, Sample


def _choose_merged_runs(x: Array, weights: Array | None, tol: float) -> Array | None:
    """Cut the sorted `x` into runs to merge, or return None if over half of the rows would remain.

    `auto` resolves no interval that holds under 1 / √n of the weight, so the narrowest such
    interval bounds the bandwidth. A run spans at most √tol of it, so merging the run changes a
    kernel sum by about tol / 12 at most.
    """
    size = len(x)
    p = (np.arange(isqrt(size)) + 0.5) / isqrt(size)
    quantiles = x[(p * size).astype(int) if weights is None else weights.cumsum().searchsorted(p)]
    gaps = np.diff(quantiles)
    densest = gaps.argmin()
    step = gaps[densest] * sqrt(tol)
    cuts = x.searchsorted(quantiles[densest] + step * np.arange(-size // 8, size // 8))
    is_edge = np.ones(size + 1, bool)
    is_edge[cuts[0] : cuts[-1]] = False
    is_edge[cuts] = True
    return np.flatnonzero(is_edge) if 2 * np.count_nonzero(is_edge) < size else None


def merge_close_rows(sample: Sample, tol: float) -> Columns:
    """Return sorted rows from which `auto` selects the bandwidth of `sample`, to within `tol`.

    Each run of close rows is replaced by its mean. If too few are close, as around a pole, the
    rows stay, and any counts become part of their weights, which saves a column.
    """
    x, weights = sample.x, sample.weights
    if not sample.is_sorted:
        x, weights = sort_with_weights(x, weights)
    edges = _choose_merged_runs(x, weights, tol)
    if edges is None:
        return x, weights, None
    starts = edges[:-1]
    counts = np.diff(edges).astype(float)
    totals = counts if weights is None else np.add.reduceat(weights, starts)
    means = np.add.reduceat(x if weights is None else x * weights, starts) / totals
    means.clip(x[starts], x[edges[1:] - 1], out=means)  # round-off error must not unsort them
    return means, None if weights is None else totals / counts, counts
