"""The power spectrum of a sample, at a resolution that is independent of the sample's range.

A kernel sum over pairs depends only on the distances within the kernel's truncation radius. The
summary is therefore `Σ wᵢwⱼ cos ω(xᵢ - xⱼ)` at `ω = 2πm / period`, exact for pairs less than half a
period apart. More distant pairs are dropped, or alias to another distance of at least half a
period, where the kernel is zero.

A sample with a short range is binned directly. Otherwise wide gaps are shortened and the pairs in
sparse regions are enumerated, so outliers and distant clusters cost no accuracy and little time.
"""

from math import ceil, isqrt
from typing import NamedTuple

import numpy as np
from numpy.fft import irfft, rfft
from scipy.fft import next_fast_len

from bwlib._data.arrays import Array, expand_index_ranges, index_optional
from bwlib._data.order_statistics import MAX_SMALL_SAMPLE_SIZE, sort_with_weights
from bwlib._data.sample import Sample
from bwlib._summation.binning import (
    bin_with_bspline,
    compute_deconvolution_factors,
    decimate_to_bspline,
)
from bwlib._summation.linear_binning import bin_linearly

#: The maximum number of nodes, or of pairs, in memory at a time.
_MAX_ARRAY_SIZE = 2**17

# Cost model.
#: A range of up to this many periods is always binned directly.
_MAX_DIRECT_SPAN = 3.5
#: Transforming this many nodes costs less than the overhead of enumerating any pairs.
_MAX_DENSE_NODE_COUNT = 9000
#: The cost of sorting one value, in lattice nodes.
_SORT_COST = 8
#: Binning a dense core and sorting only the tails is faster if the core holds this fraction.
_MIN_CORE_FRACTION = 0.6


class SpectrumLattice(NamedTuple):
    """The arguments of `bin_with_bspline` for one period, and the highest harmonic to keep."""

    node_count: int
    order: int
    frequency_count: int
    subdivisions: int = 0

    @property
    def neighbour_count(self) -> int:
        """With this many neighbours, enumerating a value's pairs costs as much as binning."""
        return isqrt(self.node_count // 3)


class _BinnedCore(NamedTuple):
    """The binned weights of a dense interval, and the index of a value that marks their origin."""

    weights: Array
    marker_index: int


def choose_period_count(sample: Sample, period: float) -> int:
    """Return 2 if twice the `period` would hold every distance, which saves two FFTs; else 1."""
    return 2 if period / 2 < sample.high - sample.low <= period else 1


def compute_power_spectrum(sample: Sample, period: float, lattice: SpectrumLattice) -> Array:
    """Return `Σ wᵢwⱼ cos ω(xᵢ - xⱼ)` at `ω = 2πm / period`, for m up to `frequency_count`."""
    x, weights, is_sorted = sample.points
    normalisation = 1 / len(x) ** 2 if weights is None else 1.0
    span = (sample.high - sample.low) / period
    # The empty nodes in the tails should cost a small part of the pass over the data.
    max_span = min(len(x) // 6, _MAX_ARRAY_SIZE) // _SORT_COST // lattice.node_count - 0.5
    if span <= max(_MAX_DIRECT_SPAN, max_span):
        return normalisation * _bin_and_transform(x, weights, sample.low, span, period, lattice)
    if lattice.subdivisions and not is_sorted and len(x) > 4 * MAX_SMALL_SAMPLE_SIZE:
        fine_step = period / lattice.node_count / lattice.subdivisions
        low, high, fraction = _find_dense_core(sample, fine_step)
        if fraction > _MIN_CORE_FRACTION and fine_step > 1e-13 * abs(low):  # above round-off
            return normalisation * _transform_core_and_tails(x, weights, low, high, period, lattice)
    x, weights = sample.sorted_points
    return normalisation * compute_sorted_spectrum(x, weights, period, lattice)


def compute_sorted_spectrum(
    x: Array, weights: Array | None, period: float, lattice: SpectrumLattice
) -> Array:
    """Return the power spectrum of sorted x, without normalising the weights."""
    if not len(x):
        return np.zeros(lattice.frequency_count + 1)
    span = (x[-1] - x[0]) / period
    max_span = min(len(x), _MAX_ARRAY_SIZE // _SORT_COST) / lattice.node_count
    if span <= max(_MAX_DIRECT_SPAN, max_span):
        return _bin_and_transform(x, weights, x[0], span, period, lattice)
    if len(x) * lattice.neighbour_count > _MAX_ARRAY_SIZE:
        # Split to bound the memory. The parts overlap by half a period, which is counted twice.
        cut = min(max(x[len(x) // 2], x[0] + 1.5 * period), x[-1] - 1.5 * period)
        start, stop = x.searchsorted([cut - period / 2, cut], "right")
        if 0 < start <= stop < len(x):
            lower, upper, overlap = (
                compute_sorted_spectrum(x[part], index_optional(weights, part), period, lattice)
                for part in (slice(stop), slice(start, None), slice(start, stop))
            )
            return lower + upper - overlap
    return _transform_dense_and_sparse(shorten_gaps(x, period), weights, lattice)


def shorten_gaps(x: Array, unit: float, max_gap: float = 0.5) -> Array:
    """Return `(x - x[0]) / unit` for sorted x, with each gap limited to `max_gap`."""
    positions = np.zeros(len(x))
    np.minimum((x[1:] - x[:-1]) / unit, max_gap).cumsum(out=positions[1:])
    return positions


def _transform_binned(binned: Array, span: float, lattice: SpectrumLattice) -> Array:
    """Return the power spectrum of binned weights that lie within `span` periods."""
    node_count, order, count, _ = lattice
    period_count = 1 if span <= 0.5 else next_fast_len(ceil(span + 0.5), True)
    power = abs(rfft(binned, period_count * node_count)[: period_count * count + 1]) ** 2
    if period_count > 1:  # keep only the lags within half a period
        power = irfft(irfft(power)[: count + 1], norm="forward")[: count + 1]
    return power * compute_deconvolution_factors(node_count, count + 1, 2 * order)


def _bin_and_transform(
    x: Array,
    weights: Array | None,
    low: float,
    span: float,
    period: float,
    lattice: SpectrumLattice,
) -> Array:
    """Return the power spectrum of values that lie within `span` periods above `low`."""
    node_count, order, _, subdivisions = lattice
    size = int(span * node_count) + order + 1
    binned = bin_with_bspline(x, weights, low, period / node_count, size, order, subdivisions)
    return _transform_binned(binned, span, lattice)


def _transform_dense_and_sparse(
    x: Array, weights: Array | None, lattice: SpectrumLattice, core: _BinnedCore | None = None
) -> Array:
    """Bin the values that have `neighbour_count` neighbours, and enumerate the others' pairs.

    `x` is sorted, and in periods. Every value within half a period of a `core` must be dense.
    """
    node_count, order, count, _ = lattice
    if x[-1] * node_count <= _MAX_DENSE_NODE_COUNT:
        return _transform_dense(x, weights, lattice, core)
    neighbour_count = lattice.neighbour_count
    is_dense = np.zeros(len(x), bool)
    is_dense[:-neighbour_count] = x[neighbour_count:] - x[:-neighbour_count] < 0.5
    is_binned = np.maximum.accumulate((x + 0.5) * is_dense) > x  # includes the later neighbours
    sparse = (~is_dense).nonzero()[0]
    rows, j = expand_index_ranges(sparse + 1, x.searchsorted(x[sparse] + 0.5))
    i = sparse[rows]
    is_enumerated = ~(is_binned[i] & is_binned[j])
    i, j = i[is_enumerated], j[is_enumerated]
    products = None if weights is None else weights[i] * weights[j]
    histogram = bin_with_bspline(x[j] - x[i], products, 0.0, 1 / node_count, node_count, order)
    zero_node = order // 2 - 1  # the node at distance zero
    histogram = np.concatenate((histogram[zero_node:], histogram[:zero_node]))
    transform = rfft(histogram)[: count + 1].real
    power = 2 * transform * compute_deconvolution_factors(node_count, count + 1, order)
    dense = shorten_gaps(x[is_binned], 1.0)
    power += len(x) - len(dense) if weights is None else weights**2 @ ~is_binned  # terms i = j
    if not len(dense):
        return power
    if core:
        core = core._replace(marker_index=int(np.count_nonzero(is_binned[: core.marker_index])))
    return power + _transform_dense(dense, index_optional(weights, is_binned), lattice, core)


def _transform_dense(
    x: Array, weights: Array | None, lattice: SpectrumLattice, core: _BinnedCore | None
) -> Array:
    """Return the power spectrum of sorted `x`, in periods from zero, together with any `core`."""
    node_count, order, _, subdivisions = lattice
    marker = x[core.marker_index] if core else 0.0
    first_node = ceil(marker * node_count)  # the lattice has a node at the core's origin
    origin = min(marker - first_node / node_count, 0.0)
    span = x[-1] - origin
    size = int(span * node_count) + order + 1
    binned = bin_with_bspline(x, weights, origin, 1 / node_count, size, order, subdivisions)
    if core:
        binned[first_node : first_node + len(core.weights)] += core.weights
    return _transform_binned(binned, span, lattice)


def _find_dense_core(sample: Sample, step: float) -> tuple[float, float, float]:
    """Return the interval where binning at `step` saves most over sorting, and its weight."""
    x = sample.subsample
    sort_cost = _SORT_COST * len(sample.values)
    binning_cost = np.minimum((x[1:] - x[:-1]) / step, sort_cost).cumsum()
    saving = np.arange(len(binning_cost)) * (sort_cost / len(x)) - binning_cost
    last = (saving - np.minimum.accumulate(saving)).argmax()  # the maximum subarray
    first = saving[: last + 1].argmin()
    centre = x[(first + last) // 2 + 1]
    # Beyond the ends of the subsample, a large sample still has many values.
    margin = (x[last + 1] - x[first + 1]) / 4
    low = max(x[first + 1] - margin * (first == 0), centre - step * _MAX_ARRAY_SIZE / 2)
    high = min(x[last + 1] + margin * (last + 2 == len(x)), centre + step * _MAX_ARRAY_SIZE / 2)
    return low, high, (x.searchsorted(high) - x.searchsorted(low)) / len(x)


def _transform_core_and_tails(
    x: Array,
    weights: Array | None,
    low: float,
    high: float,
    period: float,
    lattice: SpectrumLattice,
) -> Array:
    """Bin the values from `low` to `high` in one pass, and sort only the others."""
    node_count, order, _, subdivisions = lattice
    step = period / node_count
    bin_count = int((high - low) / step) + 1
    tail_rows: list[Array] = []
    fine_size = bin_count * subdivisions + 1
    with np.errstate(invalid="ignore", over="ignore"):  # a bin that overflows is outside too
        fine = bin_linearly(x, weights, low, step / subdivisions, fine_size, None, tail_rows)
    core = decimate_to_bspline(fine, bin_count + order, order, subdivisions)
    rows = np.concatenate(tail_rows)
    tails, tail_weights = sort_with_weights(x[rows], index_optional(weights, rows))
    tails -= low

    # Placeholders of no weight make the core, and more than half a period on each side, dense.
    margin = lattice.neighbour_count + 2
    spacing = period / (2 * margin - 2)
    placeholders = spacing * np.arange(-margin, bin_count * step / spacing + margin + 1)
    is_few = len(tails) * lattice.neighbour_count <= _MAX_ARRAY_SIZE
    near = slice(None) if is_few else slice(*tails.searchsorted(placeholders[[0, -1]]))
    near_weights = np.ones(len(tails[near])) if tail_weights is None else tail_weights[near]
    merged = np.concatenate((placeholders, tails[near]))
    ranks = merged.argsort(kind="stable")
    merged_weights = np.concatenate((np.zeros(len(placeholders)), near_weights))[ranks]
    binned_core = _BinnedCore(core, margin + int(tails[near].searchsorted(0.0)))
    positions = shorten_gaps(merged[ranks], period)
    power = _transform_dense_and_sparse(positions, merged_weights, lattice, binned_core)
    if is_few:
        return power
    # The pairs among the near tails are in both spectra.
    power += compute_sorted_spectrum(tails, tail_weights, period, lattice)
    return power - compute_sorted_spectrum(tails[near], near_weights, period, lattice)
