"""Screen a sample for ties, and merge values that differ only by round-off error or jitter."""

from math import sqrt

import numpy as np

from bwlib._coarsening.constants import DetectorConstants
from bwlib._coarsening.grid import compute_differences
from bwlib._data.arrays import BLOCK_SIZE, Array
from bwlib._data.frequency_table import FrequencyTable
from bwlib._data.sample import Sample

#: The gap limits that are tried for jitter, as fractions of a wide gap.
_JITTER_GAP_RATIOS = 10.0 ** np.arange(-6, 0)
#: Round-off error leaves gaps below this fraction of a wide gap: the precision of float32.
_ROUND_OFF_GAP_RATIO = 1e-7
#: A cluster of many values is round-off error only within this fraction of the data's magnitude.
_MAX_ROUND_OFF_SPAN = 1e-10
#: The local mean gap is taken over this fraction of the values.
_LOCAL_FRACTION = 1 / 8
#: Off-grid values lie within this many steps of a grid value: a half, with round-off error.
_MAX_OFF_GRID_DISTANCE = 0.501
#: Below this size, a sample with a visible tie is cheaper to sort than to screen.
_MIN_SCREENED_SIZE = 10**5


def _has_near_ties(x: Array, constants: DetectorConstants) -> bool:
    """Test whether the sorted `x` has several times the tiny gaps that chance would give."""
    window = int(len(x) * _LOCAL_FRACTION)
    if window < 2:
        return False
    spans = x[window:] - x[:-window]
    lag = constants.family_size
    runs = x[lag:] - x[:-lag]
    if runs[runs.argmin()] <= constants.round_off_span_ratio**2 * spans[spans.argmax()]:
        return True  # one cluster, whose gaps are not tiny beside each other
    gaps = x[window + 1 : -window] - x[window : -window - 1]
    local_spans = np.minimum(spans[: len(gaps)], spans[window + 1 :])
    tiny_count = np.count_nonzero(gaps * (window / constants.tiny_gap_ratio) < local_spans)
    return bool(tiny_count > 3 * constants.tiny_gap_ratio * len(gaps) + constants.family_size)


def may_have_ties(sample: Sample, constants: DetectorConstants) -> bool:
    """Test whether exact or near ties may matter, without sorting a large sample.

    Ties from very fine rounding, such as to single precision, do not. They are half as many as the
    pairs that lie one step apart.
    """
    if sample.is_small:
        return sample.has_visible_ties or _has_near_ties(sample.subsample, constants)
    is_cheap_to_sort = sample.counts is not None or len(sample.values) < _MIN_SCREENED_SIZE
    if sample.has_visible_ties and (is_cheap_to_sort or sample.has_few_unique_values):
        return True
    x = sample.random_subsample
    if _has_near_ties(x, constants):
        return True
    gaps = compute_differences(x)
    tie_count = np.count_nonzero(gaps == 0)
    if not tie_count:
        return False
    single = x.astype(np.float32)
    steps = gaps[gaps > 0].min()
    if (single == x).all():
        steps = np.maximum(steps, abs(np.spacing(single[1:])))
    expected_count = (np.count_nonzero(gaps < 1.5 * steps) - tie_count) / 2
    return bool(tie_count > expected_count + 3 * sqrt(1.5 * expected_count + 1))  # z > 3


def _find_clusters(
    values: Array, max_gap: float, is_jitter: bool, constants: DetectorConstants
) -> tuple[Array, Array]:
    """Find the runs of gaps below `max_gap` that are one value, with jitter or round-off error.

    Returns a mask of the gaps inside such clusters, and the number of gaps in each.
    """
    is_close = compute_differences(values) < max_gap
    if not np.count_nonzero(is_close):
        return is_close, np.zeros(0)
    first, last = np.flatnonzero(np.diff(is_close, prepend=False, append=False)).reshape(-1, 2).T
    trimmed_count = (constants.max_off_grid_fraction / 2 * (last - first) + 0.5).astype(int)
    below = values.take(first - 1 - trimmed_count, mode="clip")
    above = values.take(last + 1 + trimmed_count, mode="clip")
    gap_below = np.where(first > 0, values[first] - below, np.inf)
    gap_above = np.where(last < len(is_close), above - values[last], np.inf)
    spans = values[last - trimmed_count] - values[first + trimmed_count]
    span_ratio = constants.jitter_span_ratio if is_jitter else constants.round_off_span_ratio
    max_spans = span_ratio * np.minimum(gap_below, gap_above)
    if not is_jitter:
        # Round-off error is small beside the value itself, unless cancellation left it about zero.
        is_about_zero = (values[first] < 0) & (values[last] > 0)
        own_limits = span_ratio * np.maximum(abs(values[first]), max_spans)
        max_spans = np.where(is_about_zero, max_spans, np.minimum(max_spans, own_limits))
        magnitudes = np.maximum(abs(values[first]), np.minimum(gap_below, gap_above))
        double_limits = _MAX_ROUND_OFF_SPAN * np.maximum(magnitudes, max_gap / _ROUND_OFF_GAP_RATIO)
        has_many_values = last - first >= constants.family_size
        np.minimum(max_spans, double_limits, out=max_spans, where=has_many_values)
    is_cluster = spans < max_spans
    # Values that spread over many orders of magnitude, as small p-values do, are not one value.
    quarter = (last - first) // 4
    is_cluster &= (
        values[last - quarter] - values[first + quarter] >= constants.tiny_gap_ratio * spans
    )
    is_close[is_close] = is_cluster.repeat(last - first)
    return is_close, (last - first)[is_cluster]


def merge_near_ties(table: FrequencyTable, constants: DetectorConstants) -> FrequencyTable:
    """Merge values that differ by round-off error, as 0.1 + 0.2 and 0.3 do, or by slight jitter."""
    thinned = table.values[:: len(table.values) // BLOCK_SIZE + 1]
    if len(thinned) <= constants.family_size:
        return table
    gaps = compute_differences(thinned)
    gaps.sort()
    wide_gap = gaps.item(-constants.family_size)  # wider ones may lead to outliers
    if len(thinned) == len(table.values) and gaps[0] >= constants.tiny_gap_ratio * wide_gap:
        return table  # no gap is tiny, as on most grids
    max_gap = _ROUND_OFF_GAP_RATIO * wide_gap
    is_merged, sizes = _find_clusters(table.values, max_gap, False, constants)
    if _has_near_ties(thinned, constants):
        # One cluster may be a narrow peak of the density. Jitter makes many.
        min_total = constants.min_jittered_fraction * len(is_merged) + sqrt(len(is_merged))
        for ratio in _JITTER_GAP_RATIOS:
            is_jitter, jitter_sizes = _find_clusters(
                table.values, ratio * wide_gap, True, constants
            )
            family_total = sqrt(constants.family_size * (jitter_sizes @ jitter_sizes))
            if jitter_sizes.sum() > max(min_total, sizes.sum(), family_total):
                is_merged = is_jitter
                sizes = jitter_sizes
    return table.merge_neighbours(is_merged)


def merge_off_grid_values(table: FrequencyTable, constants: DetectorConstants) -> FrequencyTable:
    """If most rows lie on a grid, merge into each grid value the few rows within half a step."""
    values = table.values
    counts = table.counts
    frequent = (counts >= constants.min_filled_count).nonzero()[0]
    # Rare values beyond the frequent ones are the tails of the grid.
    if len(frequent) <= constants.family_size or frequent[-1] - frequent[0] < len(frequent):
        return table
    grid_counts = counts[frequent]
    if 2 * np.add.reduce(grid_counts) < np.add.reduce(counts):
        return table
    padded = np.concatenate(([0], grid_counts, [0]))
    max_fraction = constants.max_off_grid_fraction
    frequent = frequent[grid_counts > max_fraction * np.minimum(padded[:-2], padded[2:])]
    grid = values[frequent]
    gaps = compute_differences(grid)
    padded = np.concatenate((gaps[1:2], gaps, gaps[-2:-1]))
    steps = np.maximum(np.minimum(padded[:-1], padded[1:]), np.sort(gaps)[len(gaps) // 4])
    # A value at a midpoint goes to the more frequent side, whatever its round-off error.
    grid_counts = counts[frequent]
    shifts = (_MAX_OFF_GRID_DISTANCE - 0.5) * np.sign(compute_differences(grid_counts))
    cells = (grid[1:] - gaps * (0.5 + shifts)).searchsorted(values)
    distances = abs(values - grid[cells])
    rare = ((distances > 0) & (distances < _MAX_OFF_GRID_DISTANCE * steps[cells])).nonzero()[0]
    if not len(rare):
        return table
    cells = cells[rare]
    max_totals = max_fraction * grid_counts
    max_totals += constants.confidence_z_score * np.sqrt(max_totals)
    is_absorbed = (np.bincount(cells, counts[rare], len(grid)) <= max_totals)[cells]
    moved = values.copy()
    moved[rare[is_absorbed]] = grid[cells[is_absorbed]]
    return table._replace(values=moved).merge_neighbours(moved[1:] == moved[:-1])
