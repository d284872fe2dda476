"""Bin a sample on an uneven grid that is fine where the data are dense.

Bins in the bulk hold similar fractions of the sample. Away from it they widen geometrically, so
the number of bins in a gap or a tail grows only as the logarithm of its length.
"""

from functools import lru_cache, reduce
from math import ceil, log, pi, sqrt
from typing import NamedTuple, TypeVar

import numpy as np

from bwlib._coarsening import MIN_BANDWIDTH_PER_STEP, Coarsening
from bwlib._data.arrays import BLOCK_SIZE, Array, expand_index_ranges, split_into_blocks
from bwlib._local_likelihood.constants import LocalLikelihoodConstants
from bwlib._local_likelihood.observations import Observations

#: The largest relative increase in width from one bin to the next.
_GROWTH_RATE = 0.25
#: Beyond the extreme values that rate rises, as only the first few bins can hold a boundary.
_MARGIN_ACCELERATION = 1.5
#: The bulk has `factor · n^exponent` bins, which refine a little faster than the best bandwidth.
_BIN_COUNT_FACTOR = 15.0
_BIN_COUNT_EXPONENT = 0.255
_MAX_BULK_BIN_COUNT = 300
#: Beyond this many bins from the nearest value, empty bins are merged in groups of the second.
_MIN_EMPTY_RUN = 40
_MERGED_BIN_COUNT = 8
#: The spacing of the data is averaged over at least this many observations on each side.
_MIN_NEIGHBOUR_COUNT = 4.0
#: Narrower bins would resolve only the rounding intervals.
_MIN_WIDTH_IN_STEPS = 0.3
#: The smallest admissible bandwidth, in bin widths.
_MIN_BANDWIDTH_IN_BINS = 0.55
#: The smallest bin width, relative to the distance from zero and absolute: above round-off error.
_MIN_RELATIVE_WIDTH = 1e-14
_MIN_WIDTH = 1e-290
#: A bin's mean is moved at least this fraction of its width inside, so that means are distinct.
_MEAN_MARGIN = 0.1
#: The ends of a rounding interval and of its two neighbours, in steps from its centre.
_ADJACENT_INTERVAL_ENDS = np.arange(-1.5, 2)[:, None]

Lengths = TypeVar("Lengths", float, Array)


class Quantiles(NamedTuple):
    """Quantiles of `n` observations, and the target bin width at each."""

    n: float
    probabilities: Array
    locations: Array
    bin_widths: Array


class Bins(NamedTuple):
    """A binned sample. Each field but `edges` has one entry per bin."""

    edges: Array
    #: The length that is nearer to this bin's mean than to any other.
    widths: Array
    counts: Array
    #: The mean of the bin's observations, or its centre if it is empty.
    means: Array
    #: The count that leaving out one observation removes. Exact ties are left out together.
    left_out_counts: Array
    #: The width of the rounding intervals in the bin.
    steps: Array
    #: The variance of a count over its mean, at least 1. It is larger among heavy weights.
    dispersions: Array
    #: A smaller bandwidth would reproduce the bins, the rounding or single heavy weights.
    min_bandwidths: Array
    #: The lower limit of the fitted intensity, from the gap between the values on either side.
    min_intensities: Array


def compute_min_widths(locations: Lengths) -> Lengths:
    """Compute the smallest length that floating point resolves reliably at these locations."""
    return _MIN_RELATIVE_WIDTH * abs(locations) + _MIN_WIDTH


def compute_quantiles(observations: Observations, bounds: tuple[float, float]) -> Quantiles:
    """Compute quantiles at Chebyshev probabilities, since a boundary needs narrow bins."""
    n = observations.size
    bin_count = min(_BIN_COUNT_FACTOR * n**_BIN_COUNT_EXPONENT, _MAX_BULK_BIN_COUNT)
    probabilities, sines = _build_chebyshev_points(2 * round(bin_count / 2))
    bin_fractions = np.maximum(sines * (pi / 2 / bin_count), 0.5 / min(n, bin_count**2))

    # A bin's width is its fraction of the sample times the slope of the quantile function.
    radii = np.maximum(2 * bin_fractions, _MIN_NEIGHBOUR_COUNT / n)
    starts = np.maximum(probabilities - radii, 0)
    stops = np.minimum(probabilities + radii, 1)
    quantiles = observations.invert_ecdf(np.concatenate((starts, probabilities, stops)), bounds)
    lower, locations, upper = quantiles.reshape(3, -1)
    widths = bin_fractions * (upper - lower) / (stops - starts)
    # Where one exact value fills a whole window, the neighbouring quantiles set the width.
    widths[upper <= lower] = locations[-1] - locations[0]
    min_widths = compute_min_widths(locations)
    if observations.steps is not None:
        steps = np.interp(locations, observations.x, observations.steps)
        steps = np.maximum(steps, observations.min_scale * (steps > 0))
        steps[0] = steps[-1] = 0  # a boundary is as sharp as its bins are narrow
        min_widths += _MIN_WIDTH_IN_STEPS * steps
    return Quantiles(n, probabilities, locations, np.maximum(widths, min_widths))


@lru_cache(_MAX_BULK_BIN_COUNT)
def _build_chebyshev_points(interval_count: int) -> tuple[Array, Array]:
    """Return `(1 - cos θ) / 2` and `sin θ` for evenly spaced θ from 0 to π."""
    angles = np.linspace(0, pi, interval_count + 1)
    return (1 - np.cos(angles)) / 2, np.sin(angles)


def build_bin_edges(quantiles: Quantiles, low: float, high: float) -> Array:
    """Build bins from `low` to `high` within the target widths, which widen by `_GROWTH_RATE`."""
    # In units of `1 / _GROWTH_RATE` bins, a length grows as fast as the distance.
    locations = quantiles.locations
    targets = quantiles.bin_widths / _GROWTH_RATE
    from_left = np.minimum.accumulate(targets - locations) + locations
    from_right = np.minimum.accumulate((targets + locations)[::-1])[::-1] - locations
    lengths = np.maximum(np.minimum(from_left, from_right), targets.min())

    # The index is the integral of 1 / length. The length peaks between each two quantiles.
    # Logarithms keep ratios of lengths from overflowing.
    log_lengths = np.log(lengths)
    log_peaks = np.log((lengths[1:] + lengths[:-1] + (locations[1:] - locations[:-1])) / 2)
    rises = log_peaks - log_lengths[:-1]
    quantile_indices = np.zeros(len(locations))
    (rises + (log_peaks - log_lengths[1:])).cumsum(out=quantile_indices[1:])
    total = quantile_indices.item(-1)

    # Invert that integral at evenly spaced indices. An index v beyond the data stands for v + a v².
    below, above = (
        (sqrt(1 + 4 * _MARGIN_ACCELERATION * (log(lengths[end] + distance) - log_lengths[end])) - 1)
        / (2 * _MARGIN_ACCELERATION)
        for end, distance in ((0, abs(low - locations[0])), (-1, abs(high - locations[-1])))
    )
    bin_count = ceil((below + total + above) / _GROWTH_RATE)
    indices = np.arange(bin_count + 1.0) * ((below + total + above) / bin_count) - below
    excess = indices - indices.clip(0, total)
    indices += _MARGIN_ACCELERATION * excess * abs(excess)
    nearest = (quantile_indices[:-1] + rises).searchsorted(indices)
    offsets = indices - quantile_indices[nearest]
    distances = np.exp(log_lengths[nearest] + abs(offsets)) - lengths[nearest]
    edges = locations[nearest] + np.copysign(distances, offsets)
    edges[0] = low
    edges[-1] = high
    return edges


def merge_empty_bins(edges: Array, x: Array) -> Array:
    """Widen the bins far from every value of `x`, of which a huge outlier makes thousands."""
    if len(edges) <= 2 * _MAX_BULK_BIN_COUNT:
        return edges
    indices = np.arange(len(edges))
    ranks = x.searchsorted(edges)
    is_near_value = ranks.take(indices - _MIN_EMPTY_RUN, mode="clip") < ranks.take(
        indices + _MIN_EMPTY_RUN, mode="clip"
    )
    is_kept = is_near_value | (indices % _MERGED_BIN_COUNT == 0)
    is_kept[-1] = True
    return edges[is_kept]


def subdivide_intervals(edges: Array, part_count: int) -> Array:
    """Split each interval between `edges` into `part_count` equal parts."""
    indices = np.arange(part_count * (len(edges) - 1) + 1) / part_count
    return np.interp(indices, np.arange(len(edges)), edges)


def _estimate_interval_slopes(observations: Observations, x: Array, steps: Array) -> Array:
    """Estimate the change in log density across the rounding intervals `x ± steps / 2`.

    It comes from the counts in the two adjacent intervals, through the monotonised central limiter,
    which gives zero at a peak and beside a jump.
    """
    ranks = observations.ranks[observations.x.searchsorted(x + _ADJACENT_INTERVAL_ENDS * steps)]
    log_counts = np.log(ranks[1:] - ranks[:-1] + 1)
    left, right = log_counts[1:] - log_counts[:-1]
    upper_limits = np.maximum(np.minimum(left, right), 0)
    lower_limits = np.minimum(np.maximum(left, right), 0)
    return 2 * ((left + right) / 4).clip(lower_limits, upper_limits)


def _sum_exact_values(observations: Observations, block: slice, edges: Array) -> Array:
    """Return the bins' sums over the values in `block`."""
    x = observations.x[block]
    indices = x.searchsorted(edges)
    indices[0] = 0
    indices[-1] = len(x)
    ranks = observations.ranks[block.start :][indices]
    sums = np.zeros((4, len(edges) - 1))
    sums[0] = ranks[1:] - ranks[:-1]
    occupied = (indices[1:] > indices[:-1]).nonzero()[0]
    if observations.has_equal_counts:
        sums[1][occupied] = np.add.reduceat(x, indices[occupied]) * observations.counts[0]
        sums[2] = sums[0] * observations.counts[0]
    else:
        counts = observations.counts[block]
        sums[:3, occupied] = np.add.reduceat((counts, counts * x, counts**2), indices[occupied], 1)
    return sums


def _sum_rounded_values(observations: Observations, block: slice, edges: Array) -> Array:
    """Spread the values in `block` over their rounding intervals, and return the bins' sums.

    A uniform spread would double the variance that rounding adds. A log-linear one removes it.
    """
    assert observations.steps is not None
    x = observations.x[block]
    steps = observations.steps[block]
    radii = steps / 2
    starts = np.maximum(x - radii, edges[0])
    stops = np.minimum(x + radii, edges[-1])
    value_index, bin_index = expand_index_ranges(
        edges[1:-1].searchsorted(starts), edges[1:-1].searchsorted(stops) + 1
    )
    left = np.maximum(starts[value_index], edges[bin_index])
    right = np.minimum(stops[value_index], edges[1:][bin_index])
    # A piece is the intersection of one rounding interval with one bin.
    centres = (left + right) / 2
    slopes = _estimate_interval_slopes(observations, x, steps) / (steps + _MIN_WIDTH)
    piece_counts = (right - left + _MIN_WIDTH) * np.exp(
        slopes[value_index] * (centres - x[value_index])
    )
    counts = observations.counts[block]
    piece_counts *= (counts / np.bincount(value_index, piece_counts))[value_index]
    # Exact ties are one observation, and are left out together.
    left_out = np.where(steps > 0, np.minimum(counts, observations.unit_counts[block]), counts)
    columns = 1.0, centres, left_out[value_index], steps[value_index]
    return np.array(
        [np.bincount(bin_index, piece_counts * terms, len(edges) - 1) for terms in columns]
    )


def _estimate_dispersions(
    counts: Array, squared_counts: Array, constants: LocalLikelihoodConstants
) -> Array:
    """Smooth the ratio of the sum of squared weights to the sum of weights over occupied bins."""
    if not np.count_nonzero(squared_counts > counts):
        return np.ones(len(counts))
    occupied = counts.nonzero()[0]
    radius = constants.dispersion_radius
    window = radius + 1.0 - abs(np.arange(-radius, radius + 1))
    numerators = np.correlate(squared_counts[occupied], window, "full")[radius:-radius]
    denominators = np.correlate(counts[occupied], window, "full")[radius:-radius]
    return np.interp(np.arange(len(counts)), occupied, np.maximum(numerators / denominators, 1))


def _compute_min_intensities(
    means: Array, counts: Array, constants: LocalLikelihoodConstants
) -> Array:
    """Spread a fraction of one observation evenly over each gap between two occupied bins.

    For any density, a gap between adjacent observations holds on average the probability of one.
    The candidates give a long gap almost none, which beside a pole would be a deep dip.
    """
    is_occupied = counts > 0
    occupied = is_occupied.nonzero()[0]
    gap_counts = constants.min_gap_count_per_bin * (occupied[1:] - occupied[:-1])
    # An observation of little weight has a gap of little probability.
    weights = counts[occupied]
    limits = np.minimum(np.minimum(weights[1:], weights[:-1]), constants.min_long_gap_count)
    locations = means[occupied]
    intensities = np.zeros(len(occupied) + 1)
    intensities[1:-1] = np.minimum(gap_counts, limits) / (locations[1:] - locations[:-1])
    # An occupied bin borders two gaps.
    following = is_occupied.cumsum()
    return np.minimum(intensities[following], intensities[following - is_occupied])


def bin_observations(
    observations: Observations,
    edges: Array,
    coarsening: Coarsening,
    constants: LocalLikelihoodConstants,
) -> Bins:
    """Bin the observations, spreading each rounded one over its rounding interval."""
    lengths = edges[1:] - edges[:-1]
    # Rows 1 to 3 are the count-weighted sums of the values, left-out counts and steps.
    sum_values = _sum_exact_values if observations.steps is None else _sum_rounded_values
    block_size = BLOCK_SIZE if observations.steps is None else BLOCK_SIZE // 4  # to save memory
    blocks = split_into_blocks(len(observations.x), block_size)
    sums = reduce(np.add, (sum_values(observations, block, edges) for block in blocks))
    counts = sums[0]
    averages = np.zeros((3, len(lengths)))
    averages[0] = edges[:-1] + lengths / 2
    np.divide(sums[1:], counts, out=averages, where=counts > 0)
    margins = _MEAN_MARGIN * lengths
    means = averages[0].clip(edges[:-1] + margins, edges[1:] - margins)
    # Empty bins have a resolution too, and the spectrum shows grids too irregular to have a step.
    steps = np.maximum(averages[2], observations.min_scale)
    if observations.steps is not None:
        interval_widths = coarsening.get_interval_widths(means)
        steps = np.maximum(steps, interval_widths)
        # Exact values among the rounded ones refine the resolution in proportion.
        fractions = np.minimum((averages[2] + _MIN_WIDTH) / (interval_widths + _MIN_WIDTH), 1)
        np.multiply(steps, fractions, out=steps, where=counts > 0)
    # A left-out count is one observation's weight, so row 2 is the sum of squared weights.
    dispersions = _estimate_dispersions(counts, sums[2], constants)
    # These are the weights of the trapezoid rule on the means.
    midpoints = np.concatenate((edges[:1], means[:-1] / 2 + means[1:] / 2, edges[-1:]))
    widths = midpoints[1:] - midpoints[:-1]
    min_bandwidths = np.maximum(
        _MIN_BANDWIDTH_IN_BINS * widths * dispersions, MIN_BANDWIDTH_PER_STEP * steps
    )
    min_intensities = _compute_min_intensities(means, counts, constants)
    return Bins(
        edges,
        widths,
        counts,
        means,
        averages[1],
        steps,
        dispersions,
        min_bandwidths,
        min_intensities,
    )
