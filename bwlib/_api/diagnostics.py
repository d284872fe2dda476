"""Checks for a bandwidth that follows its method's definition but gives a misleading estimate."""

from typing import NamedTuple

import numpy as np

from bwlib._data.arrays import Array, find_run_edges

_MODES_AT_TIES_WARNING = (
    "x has ties, and at this bandwidth the estimate has a spurious mode at a tied value; "
    "use method='auto', which allows for rounding, counts and point masses"
)
_OVERSMOOTHING_WARNING = (
    "the bandwidth is far wider than the densest part of x, because of outliers, a heavy tail "
    "or distant clusters; use method='auto'"
)


class DiagnosticConstants(NamedTuple):
    """The thresholds of the two checks."""

    #: The most frequent value is examined if it occurs at least `min_tie_count` times, and is at
    #: least `min_tie_fraction` of the data within `tie_radius` bandwidths of it.
    min_tie_count: int = 5
    min_tie_fraction: float = 0.55
    tie_radius: float = 1.5
    #: Two modes are separate if the valley between them is below this fraction of the lower one.
    max_valley_ratio: float = 0.97
    #: Heights and weights below this fraction of the largest are ignored.
    min_visible_fraction: float = 0.01
    #: An isolated mode falls to this fraction of its height within three bandwidths.
    max_base_ratio: float = 1 / 3
    #: With fewer observations in a quarter of the sample, its width is too noisy to check.
    min_quarter_size: int = 8
    #: For normal data, h n^(1/5) is twice the width of the shortest quarter. The limit on this
    #: ratio is `max_width_ratio + width_noise / quarter_size`.
    max_width_ratio: float = 6
    width_noise: float = 50


CONSTANTS = DiagnosticConstants()
#: The points at which the estimate is evaluated, in bandwidths from the most frequent value.
_OFFSETS = np.linspace(-6, 6, 49)


def check_bandwidth(sorted_x: Array, n: float, h: float, derivative: int) -> tuple[str, ...]:
    """Return the warnings for the Gaussian bandwidth `h`, given a sample's `subsample` and size."""
    messages = (_MODES_AT_TIES_WARNING,) * _has_modes_at_ties(sorted_x, h)
    return messages + (_OVERSMOOTHING_WARNING,) * _is_oversmoothed(sorted_x, n, h, derivative)


def check_batch_bandwidths(sorted_rows: Array, h: Array, derivative: int) -> tuple[str, ...]:
    """Return the warnings of `check_bandwidth` for any row of `sorted_rows`."""
    is_tied = (sorted_rows[:, 1:] == sorted_rows[:, :-1]).any(axis=1)
    has_modes_at_ties = any(map(_has_modes_at_ties, sorted_rows[is_tied], h[is_tied]))
    widths = _compute_quarter_widths(sorted_rows).min(axis=1)
    worst = (h / np.where(widths, widths, np.inf)).argmax()
    is_oversmoothed = _is_oversmoothed(
        sorted_rows[worst], sorted_rows.shape[1], h[worst], derivative
    )
    messages = (_MODES_AT_TIES_WARNING,) * has_modes_at_ties
    return messages + (_OVERSMOOTHING_WARNING,) * is_oversmoothed


def _has_modes_at_ties(sorted_x: Array, h: float) -> bool:
    """Whether the most frequent value is most of the data near it, and is a mode of its own."""
    lag = CONSTANTS.min_tie_count - 1
    if not np.count_nonzero(sorted_x[lag:] == sorted_x[:-lag]):
        return False
    edges = find_run_edges(sorted_x)
    counts = edges[1:] - edges[:-1]
    index = counts.argmax()
    value = sorted_x.item(edges[index])
    radius = CONSTANTS.tie_radius * float(h)
    start, stop = sorted_x.searchsorted((value - radius, value + radius)).tolist()
    is_dominant = counts.item(index) > CONSTANTS.min_tie_fraction * (stop - start)
    return is_dominant and _is_separate_mode((sorted_x[edges[:-1]] - value) / h, counts)


@np.errstate(over="ignore")
def _is_separate_mode(u: Array, counts: Array) -> bool:
    """Whether the mode at zero has another mode beside it, or is isolated among wider data.

    The unique values `u` are in bandwidths.
    """
    heights = np.exp(-0.5 * np.subtract.outer(_OFFSETS, u) ** 2) @ counts
    middle = len(heights) // 2
    peak = heights[middle]
    sides = np.array([heights[middle:], heights[middle::-1]])  # outwards from the mode
    valleys = np.minimum.accumulate(sides, axis=1)
    is_past_valley = valleys < CONSTANTS.max_valley_ratio * np.minimum(sides, peak)
    if (is_past_valley & (sides > CONSTANTS.min_visible_fraction * peak)).any():
        return True
    distant_fraction = counts @ (abs(u) > _OFFSETS[-1]) / counts.sum()
    is_isolated = valleys[:, middle // 2].max() < CONSTANTS.max_base_ratio * peak
    return bool(is_isolated and distant_fraction > CONSTANTS.min_visible_fraction)


def _is_oversmoothed(sorted_x: Array, n: float, h: float, derivative: int) -> bool:
    """Whether `h` is far too wide for the shortest interval that holds a quarter of the data."""
    quarter_size = len(sorted_x) // 4
    if quarter_size < CONSTANTS.min_quarter_size:
        return False
    widths = _compute_quarter_widths(sorted_x)
    max_ratio = CONSTANTS.max_width_ratio + CONSTANTS.width_noise / quarter_size
    return bool(0 < widths.item(widths.argmin()) * max_ratio < h * n ** (1 / (2 * derivative + 5)))


def _compute_quarter_widths(sorted_x: Array) -> Array:
    """Return the width of each run that holds a quarter of the values, along the last axis."""
    quarter_size = max(sorted_x.shape[-1] // 4, 1)
    return sorted_x[..., quarter_size:] - sorted_x[..., :-quarter_size]
