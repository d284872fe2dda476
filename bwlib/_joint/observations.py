"""The rows from which the density on the plane is fitted, with their rounding undone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bwlib._coarsening import Coarsening
from bwlib._data.arrays import Array, find_run_edges, index_optional, split_into_blocks
from bwlib._joint.transforms import NormalScores

#: With a smaller effective sample size, the estimate is the product of the marginals.
MIN_EFFECTIVE_SIZE = 5
#: The lattice is fitted to a random subsample of at most this size.
MAX_SUBSAMPLE_SIZE = 4096
#: The increments of the two-dimensional low-discrepancy sequence based on the plastic number.
_JITTER_INCREMENTS = 1.324717957244746 ** np.array([-1.0, -2.0])


@dataclass(eq=False)
class Observations:
    """The rows that lie in no point mass, with any rounding undone."""

    points: Array
    #: The rows' weights, which sum to one; None if they are equal.
    weights: Array | None
    #: The effective sample size.
    n: float
    #: For each variable, the width of its rounding intervals over its standard deviation.
    relative_steps: Array

    @property
    def row_count(self) -> int:
        return self.points.shape[1]

    @cached_property
    def subsample(self) -> tuple[Array, Array | None]:
        """At most `MAX_SUBSAMPLE_SIZE` points, and their weights, which are None if equal."""
        if self.row_count <= MAX_SUBSAMPLE_SIZE:
            return self.points, self.weights
        fractions = np.sort(np.random.default_rng(0).random(MAX_SUBSAMPLE_SIZE))
        if self.weights is None:
            rows = (fractions * self.row_count).astype(np.intp)
        else:  # `Generator.choice` draws the same rows, but its checks take several passes more
            cumulative = self.weights.cumsum()
            rows = cumulative.searchsorted(fractions * cumulative[-1])
        return self.points.take(rows, axis=1), None


def _compute_kish_size(points: Array, weights: Array | None) -> float:
    return points.shape[1] if weights is None else 1 / (weights @ weights)


def _merge_duplicates(points: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """Replace each run of equal `points` by one, with their total weight."""
    edges = np.flatnonzero(np.r_[True, (points[:, 1:] != points[:, :-1]).any(axis=0), True])
    starts = edges[:-1]
    if len(starts) == points.shape[1]:
        return points, weights
    totals = np.diff(edges) / edges[-1] if weights is None else np.add.reduceat(weights, starts)
    return points.take(starts, axis=1), totals


def _spread_over_intervals(
    t: Array, coarsening: Coarsening, transform: NormalScores, increment: float
) -> None:
    """Move the rounded values `t`, in place, to low-discrepancy quantiles of their intervals."""
    for block in split_into_blocks(len(t)):
        edges = find_run_edges(t[block])
        centres = t[block][edges[:-1]]
        half_widths = coarsening.get_interval_widths(centres) / 2
        phases = 0.5 + increment * np.arange(block.start, block.stop, dtype=float)
        t[block] = transform.interpolate_quantiles(
            np.array([centres - half_widths, centres + half_widths]),
            np.diff(edges),
            phases - np.floor(phases),
        )


def prepare_observations(
    points: Array,
    weights: Array | None,
    n: float,
    coarsenings: list[Coarsening],
    scores: list[NormalScores],
) -> Observations:
    """Merge duplicated rows, and spread rounded values over their intervals.

    The contents of `points` are overwritten.
    """
    relative_steps = np.zeros(2)
    for axis, (coarsening, transform) in enumerate(zip(coarsenings, scores, strict=True)):
        quantiles = transform.invert(np.linspace(-1, 1, 21))
        width = np.median(coarsening.get_interval_widths(quantiles))
        relative_steps[axis] = 2 * width / np.ptp(quantiles)
    if n < MIN_EFFECTIVE_SIZE or not all((t != t[0]).any() for t in points):
        return Observations(points, weights, 0, relative_steps)  # no evidence of dependence
    if not relative_steps.any() and n > 0.99 * _compute_kish_size(points, weights):
        return Observations(points, weights, n, relative_steps)

    # The coarser variable leads, so that the result follows a swap and ignores the rows' order.
    axes = np.argsort(-relative_steps, kind="stable")
    # NumPy sorts 16-bit keys by radix sort, which is several times as fast.
    order = np.lexsort(
        [
            scores[i].quantise_scores(points[i]) if relative_steps[i] else points[i]
            for i in axes[::-1]
        ]
    )
    for values in points:
        values[:] = values.take(order)
    weights = index_optional(weights, order)
    del order  # frees its memory
    if not relative_steps.all():  # equal rows are copies, unless both variables are rounded
        points, weights = _merge_duplicates(points, weights)
    for axis, increment in zip(axes, _JITTER_INCREMENTS, strict=True):
        if relative_steps[axis]:
            _spread_over_intervals(points[axis], coarsenings[axis], scores[axis], increment)
    return Observations(
        points, weights, min(n, _compute_kish_size(points, weights)), relative_steps
    )
