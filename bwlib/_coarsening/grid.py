"""The even grid on which sorted unique values lie, and the values and gaps that depart from it."""

from math import ceil

import numpy as np

from bwlib._coarsening.constants import DetectorConstants
from bwlib._data.arrays import BLOCK_SIZE, Array, find_nearest

#: Gaps that would be equal but for round-off error differ by less than this fraction.
EXACT_GAP_TOLERANCE = 2e-3
#: A break spans at least three steps, since one point of a grid is often empty by chance.
_MIN_BREAK_RATIO = 2.5
#: The largest number of shifted copies of a grid that are recognised.
_MAX_GROUP_COUNT = 8
#: The other terms of a progression are sought among this many values on each side.
_MAX_LAG = 6
_LAGS = np.r_[-_MAX_LAG:0, 1 : _MAX_LAG + 1][:, None]
#: Only this many frequent values are tested for progressions.
_MAX_PAIRED_COUNT = 1024
#: A progression is exact to this fraction of a gap, which a smoothly varying grid seldom is.
_PROGRESSION_TOLERANCE = 1e-4
#: The offsets from a gap's index to those of the gaps beside it, after padding.
_ADJACENT_GAP_OFFSETS = np.array([[0], [2]])


def compute_differences(array: Array) -> Array:
    """Return `np.diff(array)`, without the overhead that dominates it on a short 1-D array."""
    return array[1:] - array[:-1]


def accumulate_counts(counts: Array) -> Array:
    """Return the number of rows before each value, and then the total."""
    cumulative = np.zeros(len(counts) + 1)
    np.add.accumulate(counts, out=cumulative[1:])
    return cumulative


def compute_adjacent_maxima(array: Array) -> Array:
    """Return the larger of the two entries beside each of `array`, with zero beyond its ends."""
    padded = np.concatenate(([0], array, [0]))
    return np.maximum(padded[:-2], padded[2:])


def find_modal_gap(
    gaps: Array, weights: Array, min_count: int, constants: DetectorConstants
) -> float:
    """Return the gap with which most `weights` agree, or 0 if too few of them or of `gaps` do."""
    if len(gaps) < min_count:
        return 0.0
    order = gaps.argsort()
    ordered = gaps[order]
    cumulative = accumulate_counts(weights[order])
    stops = ordered.searchsorted(ordered * (1 + 2 * constants.gap_tolerance), "right")
    agreeing = cumulative[stops] - cumulative[:-1]
    agreeing *= stops >= np.arange(min_count, min_count + len(gaps))
    first = agreeing.argmax()
    if agreeing[first] < constants.min_modal_gap_fraction * cumulative[-1]:
        return 0.0
    return ordered.item((first + stops[first]) // 2)


def find_even_step(values: Array, constants: DetectorConstants) -> float:
    """Return the smallest gap that many of the sorted `values` share, or 0."""
    gaps = compute_differences(values[:BLOCK_SIZE])
    gaps.sort()
    min_count = min(constants.family_size + 1, max(len(gaps) - 1, 2))
    lag = max(min_count, ceil(constants.min_modal_gap_fraction * len(gaps))) - 1
    shared = (gaps[lag:] <= gaps[:-lag] * (1 + 2 * constants.gap_tolerance)).nonzero()[0]
    return gaps.item(shared[0] + lag // 2) if len(shared) else 0.0


def find_repeated_span(values: Array, counts: Array, constants: DetectorConstants) -> float:
    """Return the step of several shifted copies of one grid, or 0 if the `values` are not such.

    Centring rounded values by group gives them. Their gaps are unequal, and repeat with each step.
    """
    index = counts.argmax()
    frequent = values[counts > constants.max_off_grid_fraction * counts[index]]
    start = max(frequent.searchsorted(values[index]) - 2 * _MAX_GROUP_COUNT, 0)
    gaps = compute_differences(frequent[start : start + 4 * _MAX_GROUP_COUNT + 1]).tolist()
    middle = len(gaps) // 2
    for group_count in range(1, middle // 2 + 1):
        # Nearly equal gaps are one grid with jitter. A longer repetition must be exact.
        tolerance = EXACT_GAP_TOLERANCE if group_count > 1 else constants.jitter_span_ratio
        window = gaps[middle - 2 * group_count : middle + 2 * group_count]
        pairs = zip(window, window[group_count:], strict=False)
        if all(abs(gap - later_gap) < tolerance * gap for gap, later_gap in pairs):
            return sum(window) / 4 if group_count > 1 else 0.0
    return 0.0


def find_breaks(values: Array, counts: Array, step: float, constants: DetectorConstants) -> Array:
    """Mark where empty points of the even grid precede a value, and the two ends of the data.

    A wide gap is no break if it belongs to a coarser grid: if a gap beside it is as wide, or if
    several such gaps lie between frequent values.
    """
    is_break = np.zeros(len(values) + 1, bool)
    is_break[0] = is_break[-1] = True
    gaps = compute_differences(values) if step else np.zeros(0)
    wide = (gaps > _MIN_BREAK_RATIO * step).nonzero()[0]
    if not len(wide):
        return is_break
    padded = np.concatenate(([np.inf], gaps, [np.inf]))
    ratios = padded[wide + _ADJACENT_GAP_OFFSETS] / gaps[wide]
    is_uneven = np.minimum(*abs(ratios - 1)) > constants.gap_tolerance
    wide = wide[is_uneven & (np.minimum(*ratios) < 1 / _MIN_BREAK_RATIO)]
    is_filled = np.minimum(counts[wide], counts[wide + 1]) >= constants.min_filled_count
    is_break[wide + 1] = np.count_nonzero(is_filled) < constants.family_size
    return is_break


def _find_splitting_values(values: Array, step: float) -> Array:
    """Return the indices of the `values` that split a step in a filled part of the even grid."""
    spans = values[2:] - values[:-2]
    indices = (abs(spans - step) < EXACT_GAP_TOLERANCE * step).nonzero()[0] + 1
    outer_spans = values.take(indices + 2, mode="clip") - values.take(indices - 2, mode="clip")
    return indices[abs(outer_spans - 3 * step) < 3 * EXACT_GAP_TOLERANCE * step]


def _find_unpaired_values(values: Array, counts: Array, constants: DetectorConstants) -> Array:
    """Return the frequent values that are in no arithmetic progression of three, if few are such.

    Nearly every value is in one on several interleaved grids, as when two units are mixed.
    """
    inner_counts = counts[_MAX_LAG:-_MAX_LAG]
    min_count = 2 * constants.min_filled_count
    indices = (inner_counts >= min_count).nonzero()[0][:_MAX_PAIRED_COUNT] + _MAX_LAG
    if len(indices) < constants.min_resolved_value_count:
        return indices[:0]
    centres = values[indices]
    distances = values[indices + _LAGS] - centres
    third_terms = centres + np.concatenate((-distances, 2 * distances))
    errors = abs(values[find_nearest(values, third_terms)] - third_terms)
    mean_gaps = (distances[-1] - distances[0]) / len(_LAGS)
    is_unpaired = (errors > _PROGRESSION_TOLERANCE * mean_gaps).all(axis=0)
    if np.count_nonzero(is_unpaired) >= constants.family_size:
        return indices[:0]
    # A value of a grid may have lost its progression to chance or to further rounding.
    unpaired = indices[is_unpaired]
    unpaired = unpaired[counts[unpaired] > counts[unpaired + _LAGS].max(axis=0)]
    # The grids must continue on both sides.
    paired = set(indices[~is_unpaired].tolist())
    return unpaired[[index - 1 in paired and index + 1 in paired for index in unpaired.tolist()]]


def find_off_grid_groups(
    values: Array, counts: Array, step: float, constants: DetectorConstants
) -> list[Array]:
    """Return the indices of the values that are off the even grid, and of those off every grid."""
    gaps = compute_differences(values[:BLOCK_SIZE])
    if gaps[gaps.argmin()] > (1 - 2 * constants.gap_tolerance) * step > 0:
        return []  # no value splits a step
    groups = [_find_splitting_values(values, step)] if step else []
    groups.append(_find_unpaired_values(values, counts, constants))
    return [indices for indices in groups if len(indices)]
