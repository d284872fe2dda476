"""The sample as sorted unique values with effective counts, and its quantile function."""

from typing import NamedTuple

import numpy as np

from bwlib._coarsening import Coarsening
from bwlib._data.arrays import BLOCK_SIZE, Array, split_into_blocks

#: Values that are closer than this fraction of their rounding interval were not both rounded.
_MAX_EXACT_GAP = 0.02
_NEIGHBOUR_OFFSETS = np.arange(-1, 2)[:, None]


class Observations(NamedTuple):
    """Sorted values, unique but for negligible ties. The arrays have an entry per value."""

    x: Array
    #: Effective counts, which sum to the effective sample size.
    counts: Array
    #: The total count before each value, followed by that of all values.
    ranks: Array
    #: The count of one of the value's observations, if rounding made the ties.
    unit_counts: Array
    #: The width of the value's rounding interval; None if all values are exact.
    steps: Array | None = None
    #: Half the shortest wavelength at which tied data describe the density; 0 if untied.
    min_scale: float = 0.0

    @property
    def size(self) -> float:
        """The effective sample size."""
        return self.ranks.item(-1)

    @property
    def has_equal_counts(self) -> bool:
        """Whether `counts` is a broadcast number."""
        return not self.counts.strides[0]

    def get_neighbours(self, indices: Array) -> Array:
        """Return the rows of previous, own and next values. An extreme value repeats itself."""
        return self.x.take(indices + _NEIGHBOUR_OFFSETS, mode="clip")

    def invert_ecdf(self, p: Array, bounds: tuple[float, float]) -> Array:
        """Evaluate a piecewise linear quantile function at `p`, which runs from 0 to 1."""
        x, counts, ranks, _, steps, _ = self
        if steps is None and self.has_equal_counts:
            return np.interp(p * ranks[-2], ranks[:-1], x)
        # An exact sample runs from the middle rank of its first value to that of its last.
        first, last = (counts[0] / 2, counts[-1] / 2) if steps is None else (0, 0)
        targets = first + p * (self.size - last - first)
        index = ranks[1:-1].searchsorted(targets)
        index[p == 1] = len(x) - 1  # its count can be lost in the round-off error of the ranks
        fractions = np.fmin((targets - ranks[index]) / counts[index], 1)
        previous, values, following = self.get_neighbours(index)
        if steps is None:
            gaps = np.where(fractions < 0.5, values - previous, following - values)
            return np.where(p < 1, values + (fractions - 0.5) * gaps, x[-1])
        # Each count rises over its rounding interval, up to the midpoints to its neighbours.
        starts = (previous + values) / 2
        stops = (values + following) / 2
        starts[index == 0] = bounds[0]
        stops[index == len(x) - 1] = bounds[1]
        radii = steps[index] / 2
        starts = np.maximum(values - radii, starts)
        return starts + fractions * (np.minimum(values + radii, stops) - starts)


def _broadcast_number(value: float, size: int) -> Array:
    """Return an array of equal values that takes no memory, faster than `np.broadcast_to` does."""
    return np.ndarray(size, float, np.array(value), strides=(0,))


def _compute_interval_widths(coarsening: Coarsening, x: Array, row_counts: Array | None) -> Array:
    """Compute the width of the rounding interval of each of the unique values `x`."""
    steps = coarsening.get_interval_widths(x)
    is_exact = np.zeros(len(x), bool)
    for block in split_into_blocks(len(x) - 1):
        # A single row very near another value is exact, so that a narrow cluster is not spread out.
        is_close = x[1:][block] - x[block] < _MAX_EXACT_GAP * steps[block]
        is_exact[block] |= is_close
        is_exact[1:][block] = is_close
    if np.count_nonzero(is_exact):
        steps[is_exact if row_counts is None else is_exact & (row_counts == 1)] = 0
    # No interval extends beyond those of the extreme values, so that a heap of rounded incomes
    # near zero puts no probability below zero.
    for block in split_into_blocks(len(x)) if len(x) > 1 else ():
        limits = np.minimum(
            2 * (x[block] - x[0]) + (x[1] - x[0]), 2 * (x[-1] - x[block]) + (x[-1] - x[-2])
        )
        steps[block] = np.minimum(steps[block], limits)
    return steps


def collect_observations(coarsening: Coarsening) -> Observations:
    """Return the values of the continuous sample, with counts that sum to its effective size."""
    sample = coarsening.continuous_sample
    size = max(sample.n, 2)
    is_rounded = np.count_nonzero(coarsening.rounding.widths)
    if not sample.is_sorted and sample.weights is None:  # single precision sorts in half the memory
        x, importance, row_counts = np.sort(sample.values).astype(float, copy=False), None, None
    else:
        x, importance, row_counts = sample.sort_rows()
    # In a large sample, a table of the few ties that the detector passed over would waste memory.
    may_have_ties = coarsening.noise_floor or is_rounded or len(x) <= BLOCK_SIZE
    if may_have_ties and np.count_nonzero(x[1:] == x[:-1]):
        table = sample.tabulate()
        x, importance, row_counts = table.values, table.mean_weights, table.counts
    if importance is None and row_counts is None:
        counts = _broadcast_number(size / len(x), len(x))
        ranks = np.arange(0, size + counts[0] / 2, counts[0])  # faster than `cumsum`
    else:
        counts = np.ones(len(x)) if importance is None else importance / importance.max()
        if row_counts is not None:
            counts *= row_counts
        counts /= counts.sum()
        # Exact values that are equal can only be duplicates of one observation.
        counts *= size if is_rounded else max(min(size, 1 / (counts @ counts)), 2)
        ranks = np.zeros(len(x) + 1)
        counts.cumsum(out=ranks[1:])
    min_scale = coarsening.noise_floor.resolution if coarsening.noise_floor else 0.0
    if not is_rounded:
        return Observations(x, counts, ranks, counts, None, min_scale)

    steps = _compute_interval_widths(coarsening, x, row_counts)
    # Ties that rounding made are separate observations, whose weights have the mean one.
    unit_counts = _broadcast_number(1.0, len(x))
    if importance is not None:
        unit_counts = importance / (importance @ counts / size)
    return Observations(x, counts, ranks, unit_counts, steps, min_scale)
