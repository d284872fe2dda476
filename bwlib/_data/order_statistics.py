"""Extremes, subsamples, quantiles and unique values, avoiding a full sort of a large sample."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from bwlib._data.arrays import BLOCK_SIZE, Array, find_run_edges, index_optional, split_into_blocks

#: Samples up to this size are fully sorted. A larger one's subsample has half as many values.
MAX_SMALL_SAMPLE_SIZE = 2048
#: The number of values compared or sorted at a time, which fits the level-2 cache.
_SCAN_BLOCK_SIZE = 4 * BLOCK_SIZE
#: The pivots of a quantile lie this many standard errors on either side of its estimate.
_PIVOT_STANDARD_ERRORS = 3
#: Cumulative weights that differ by less than this are the same rank.
_RANK_TOLERANCE = 1e-9
_INVERSE_GOLDEN_RATIO = (5**0.5 - 1) / 2


@lru_cache(8)
def _build_stratified_fractions(size: int) -> Array:
    """Return a point in each of `size` strata of [0, 1). The offsets are aperiodic."""
    strata = np.arange(size)
    return (strata + strata * _INVERSE_GOLDEN_RATIO % 1 * 0.999) / size


def choose_stratified_rows(row_count: int, size: int) -> Array:
    """Return `size` row indices below `row_count`, one from each stratum."""
    return (_build_stratified_fractions(size) * row_count).astype(np.intp)


@lru_cache(4)
def choose_random_rows(row_count: int) -> Array:
    """Return 32 √n fixed random indices: 26 tied pairs on average, if 5% of rows are duplicated."""
    size = min(int(32 * row_count**0.5), row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, size, replace=False, shuffle=False))


def draw_subsample(
    x: Array, counts: Array | None = None, size: int = MAX_SMALL_SAMPLE_SIZE // 2
) -> Array:
    """Return, sorted, all observations of a small sample, or a stratified `size` of a large one."""
    if counts is not None:
        total = counts.sum()
        is_small = total <= MAX_SMALL_SAMPLE_SIZE
        ranks = np.arange(total) if is_small else _build_stratified_fractions(size) * total
        rows = np.zeros(len(ranks), np.intp)
        count_below = 0.0
        for block in split_into_blocks(len(x), _SCAN_BLOCK_SIZE):
            cumulative_counts = counts[block].cumsum() + count_below
            rows += cumulative_counts.searchsorted(ranks, side="right")
            count_below = cumulative_counts[-1]
        x = x[rows]
    elif len(x) > MAX_SMALL_SAMPLE_SIZE:
        x = x[choose_stratified_rows(len(x), size)]
    values = x.astype(float)
    values.sort()
    return values


def find_extremes(x: Array) -> tuple[float, float]:
    """Return the minimum and maximum of `x`, which are NaN if it holds a NaN."""
    if len(x) <= BLOCK_SIZE:  # `min` has four times the overhead of `argmin`
        return np.float64(x.item(x.argmin())), np.float64(x.item(x.argmax()))
    # The second pass over a block reads it from the cache.
    blocks = [x[block] for block in split_into_blocks(len(x), 2 * BLOCK_SIZE)]
    return find_extremes(np.array([(block.min(), block.max()) for block in blocks]).ravel())


def sort_with_weights(x: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """Return `x` sorted, and `weights` in the same order."""
    if weights is None:
        return np.sort(x), None
    order = x.argsort()
    return x[order], weights[order]


def select_outside_limits(
    x: Array, weights: Array | None, low: float, high: float
) -> tuple[Array, Array | None]:
    """Return the sorted values of `x` below `low` or above `high`, and their weights."""
    blocks = split_into_blocks(len(x), _SCAN_BLOCK_SIZE)
    rows = np.concatenate(
        [np.flatnonzero((x[block] < low) | (x[block] > high)) + block.start for block in blocks]
    )
    return sort_with_weights(x[rows], index_optional(weights, rows))


def interpolate_order_statistic(sorted_values: Array, rank: float) -> Array:
    """Return the value at a fractional, zero-based `rank` along the sorted first axis."""
    index = int(rank)
    value = sorted_values[index]
    return value + (rank - index) * (sorted_values[index + 1] - value) if rank > index else value


def select_order_statistic(x: Array, counts: Array | None, rank: float) -> float:
    """Return the value at a fractional `rank` of unsorted `x`, with possibly fractional `counts`.

    That is the mean of the quantile function from `rank` to `rank + 1`, which for integer counts is
    R's quantile of type 7.
    """
    if counts is None:
        upper = np.partition(x, int(rank))[int(rank) :]
        return upper[0] + rank % 1 * (upper[1:].min() - upper[0]) if rank % 1 else upper[0]
    order = x.argsort()
    cumulative = counts[order].cumsum()
    first, last = cumulative.searchsorted((rank + _RANK_TOLERANCE, rank + 1 - _RANK_TOLERANCE))
    values = x[order[first : last + 1]]
    gaps = values[1:] - values[:-1]
    return values[0] + gaps @ (rank + 1 - cumulative[first : first + len(gaps)])


def select_with_pivots(
    x: Array,
    get_counts: Callable[[Array | slice], Array | None],
    rank: float,
    total_count: float,
    pivot_sample: Array,
) -> float:
    """Select an order statistic among the values between two pivots (Floyd and Rivest 1975).

    The pivots come from the sorted `pivot_sample`. `get_counts(rows)` gives those rows' counts.
    """
    centre = (rank + 0.5) / total_count * len(pivot_sample)
    margin = _PIVOT_STANDARD_ERRORS * len(pivot_sample) ** 0.5 / 2
    low, high = pivot_sample.take((int(centre - margin), int(centre + margin)), mode="clip")
    inner_rank = rank
    inner_blocks = []
    for block in split_into_blocks(len(x), _SCAN_BLOCK_SIZE):
        is_below = x[block] < low
        counts = get_counts(block)
        inner_rank -= np.count_nonzero(is_below) if counts is None else (counts * is_below).sum()
        inner_blocks.append(np.flatnonzero(is_below ^ (x[block] <= high)) + block.start)
    inner_rows = np.concatenate(inner_blocks)
    inner_counts = get_counts(inner_rows)
    inner_total = len(inner_rows) if inner_counts is None else inner_counts.sum()
    if not 0 <= inner_rank <= inner_total - 1:  # the pivots missed the rank
        return select_order_statistic(x, get_counts(slice(None)), rank)
    return low if low == high else select_order_statistic(x[inner_rows], inner_counts, inner_rank)


def count_unique_values(sorted_values: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """Return the unique values among `sorted_values`, and the count or total weight of each."""
    edges = find_run_edges(sorted_values)
    starts = edges[:-1]
    if weights is None:
        return sorted_values[starts], np.subtract(edges[1:], starts, dtype=float)
    return sorted_values[starts], np.add.reduceat(weights, starts)
