"""Estimate the rounding step, the spacing of heaps, and the width of each value's interval."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from bwlib._coarsening.constants import DetectorConstants
from bwlib._coarsening.grid import (
    accumulate_counts,
    compute_adjacent_maxima,
    compute_differences,
    find_modal_gap,
    find_repeated_span,
)
from bwlib._data.arrays import Array

#: At this bandwidth, in rounding steps, an even grid leaves a ripple of 1% of the density.
MIN_BANDWIDTH_PER_STEP = 0.52
#: The indices of the first and second neighbours on each side, in counts padded by two zeros.
_NEIGHBOUR_OFFSETS = 2 + np.array([[-1, 1], [-2, 2]])[:, :, None]


class Rounding(NamedTuple):
    """The grid on which the values lie. Zero means that there is none."""

    step: float = 0.0
    heap_spacing: float = 0.0
    #: Unique values, and the width of the interval that each stands for.
    values: Array = np.zeros(1)
    widths: Array = np.zeros(1)
    #: The mean width over the third of the rows that is rounded most finely.
    fine_width: float = 0.0
    #: The root mean square width over the third that is rounded most coarsely.
    coarse_width: float = 0.0


def _measure_extreme_widths(widths: Array, counts: Array) -> tuple[float, float]:
    """Return `Rounding.fine_width` and `Rounding.coarse_width`."""
    order = widths.argsort()
    ordered = widths[order]
    cumulative = accumulate_counts(counts[order])
    third = cumulative.item(-1) / 3
    largest = ordered.item(-1) or 1.0  # dividing by it keeps the squares from overflowing
    total = ordered.dot(compute_differences(np.minimum(cumulative, third)))
    squares = np.square(ordered / largest).dot(
        compute_differences(np.maximum(cumulative, 2 * third))
    )
    return float(total) / third, largest * sqrt(squares / third)


def _find_neighbours(padded_counts: Array, constants: DetectorConstants) -> tuple[Array, Array]:
    """Return the indices of each value's left and right neighbours, passing over rare values.

    A neighbour is the adjacent value or, if it is more frequent, the one that lies a fraction of
    the value's own count in rows farther out. `padded_counts` has a zero beyond each end.
    """
    cumulative = np.add.accumulate(padded_counts)
    skipped_counts = constants.skipped_fraction * padded_counts[1:-1]
    left = cumulative.searchsorted(cumulative[:-2] - skipped_counts, "right")
    right = cumulative[:-1].searchsorted(cumulative[1:-1] + skipped_counts)
    indices = np.arange(len(padded_counts))
    np.copyto(left, indices[:-2], where=padded_counts[left] <= padded_counts[:-2])
    np.copyto(right, indices[2:], where=padded_counts[right] <= padded_counts[2:])
    return left, right


def _find_heaps(
    values: Array, counts: Array, baseline: Array, noise_level: float, constants: DetectorConstants
) -> tuple[Array, float]:
    """Return the indices and spacing of the evenly spaced `counts` that exceed `baseline`."""
    excess = counts - baseline
    errors = np.sqrt((counts + baseline) * (noise_level * constants.heap_z_score**2))
    indices = (excess > errors).nonzero()[0]
    if len(indices) < constants.family_size:  # too few to have a modal gap
        return indices[:0], 0.0
    # The top of a sharp peak is no heap: it continues its neighbours' slope, up to a doubling.
    padded = np.concatenate(([0, 0], counts, [0, 0]))
    first, second = padded[indices + _NEIGHBOUR_OFFSETS]
    slopes = np.minimum(np.maximum(first / np.maximum(second, 1), 1), 2)
    indices = indices[counts[indices] > np.maximum(*(first * slopes))]
    heap_excess = excess[indices]
    weights = np.minimum(heap_excess[1:], heap_excess[:-1])
    gaps = compute_differences(values[indices])
    spacing = find_modal_gap(gaps, weights, constants.family_size - 1, constants)
    return indices if spacing else indices[:0], spacing


def estimate_rounding(
    values: Array, counts: Array, noise_level: float, constants: DetectorConstants
) -> Rounding:
    """Estimate the grid of the sorted unique `values`, of which there are at least two."""
    padded_counts = np.concatenate(([0], counts, [0]))
    padded_values = np.concatenate(([-np.inf], values, [np.inf]))
    left, right = _find_neighbours(padded_counts, constants)
    distances = np.array((values - padded_values[left], padded_values[right] - values))
    nearest_gaps = np.minimum(distances[0], distances[1])
    # An isolated value stands for at most twice its neighbours' width, not for the gap around it.
    gaps = np.minimum(nearest_gaps, 2 * compute_adjacent_maxima(nearest_gaps))

    baseline = np.maximum(padded_counts[left], padded_counts[right])
    heaps, spacing = _find_heaps(values, counts, baseline, noise_level, constants)
    if not spacing and (period := find_repeated_span(values, counts, constants)):
        return Rounding(period, 0.0, values, np.full(len(values), period), period, period)
    other_counts = padded_counts[1:-1]
    other_counts[heaps] = 0
    others = other_counts.nonzero()[0]
    min_count = min(constants.family_size + 1, len(values))
    modal_gap = find_modal_gap(gaps[others], counts[others], min_count, constants)
    if modal_gap:  # a step of 1/60 is stored as gaps of 0.016 and 0.017
        errors = (distances - modal_gap).ravel()
        errors = errors[abs(errors) <= 2 * constants.gap_tolerance * modal_gap]
        modal_gap += float(np.add.reduce(errors)) / max(len(errors), 1)
    step = modal_gap or spacing  # exact values between heaps have no modal gap
    heap_spacing = spacing if spacing > (1 + 2 * constants.gap_tolerance) * step else 0.0
    coarse_heaps = heaps[:0]
    if spacing and not heap_spacing:  # the heaps are the grid, which may have heaps of its own
        heap_counts = counts[heaps]
        indices, heap_spacing = _find_heaps(
            values[heaps], heap_counts, compute_adjacent_maxima(heap_counts), noise_level, constants
        )
        coarse_heaps = heaps[indices]

    filled = (other_counts >= constants.min_filled_count * noise_level).nonzero()[0]
    if not step:  # on an uneven grid, gaps are widths as far as the ties are not duplicates
        multiplicity = counts.dot(counts) / counts.sum()
        widths = gaps * min(max(multiplicity / noise_level - 1, 0), 1)
    elif len(filled):  # a rare value may have empty grid points beside it, so it is interpolated
        widths = np.interp(values, values[filled], gaps[filled])
    else:
        widths = np.full(len(values), modal_gap)
    if heap_spacing:
        np.minimum(widths, heap_spacing, out=widths)
    widths[heaps] = spacing
    widths[coarse_heaps] = heap_spacing
    fine_width, coarse_width = _measure_extreme_widths(widths, counts)
    if not modal_gap:  # an estimate cannot resolve the exact rows more finely than the heaps
        np.maximum(widths, step, out=widths)
    return Rounding(step, heap_spacing, values, widths, fine_width, coarse_width)
