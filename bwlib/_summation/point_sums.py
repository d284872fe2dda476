"""`Σ wᵢ K⁽ʳ⁾((t - xᵢ) / h)` at arbitrary targets t, in near-linear time. r = -1 integrates K."""

from collections.abc import Callable
from math import sqrt

import numpy as np

from bwlib._data.arrays import (
    BLOCK_SIZE,
    Array,
    expand_index_ranges,
    find_run_edges,
    index_optional,
    split_into_blocks,
)
from bwlib._data.order_statistics import find_extremes, select_outside_limits
from bwlib._data.sample import Sample
from bwlib._summation.gaussian_sums import GaussianLattice
from bwlib._summation.linear_binning import bin_linearly
from bwlib._summation.window_sums import compute_window_sums
from bwlib.kernels import GAUSSIAN_TRUNCATION_RADIUS, CompactKernel, Kernel

#: The sorted values summed at a time, which bounds the memory of the temporaries.
SORTED_BLOCK_SIZE = 2**16
#: Linear binning meets `tol` for a compact kernel with this step, in units of h √tol, by r.
_PREBINNING_STEPS = {0: 0.7, -1: 2.0}
_MAX_PREBINNED_NODE_COUNT = 2**17

# Cost model. Costs are in kernel evaluations, and lengths in bandwidths.
_MAX_DIRECT_COST = 8192
_LATTICE_SETUP_COST = 4000
_LATTICE_COST_PER_BANDWIDTH = 20
#: Targets further apart than this belong to different clusters, each with its own lattice.
_MAX_CLUSTER_GAP = 30
_MAX_CLUSTER_LENGTH = 750
#: From this `tol` a lattice is so coarse that it can be longer, and span any default grid.
_MIN_COARSE_TOL = 1e-4
_MAX_COARSE_LENGTH = 4000
#: A sample with at most this range has one lattice for all targets, which later calls reuse.
_MAX_REUSED_LENGTH = 200


def sum_over_ranges(
    starts: Array, stops: Array, compute_terms: Callable[[Array, Array], Array]
) -> Array:
    """Return `Σ compute_terms(i, j)` over `starts[i] <= j < stops[i]` for each i, in blocks."""
    sums = np.zeros(len(starts))
    nonempty = np.flatnonzero(starts < stops)
    block_labels = (stops - starts)[nonempty].cumsum() // BLOCK_SIZE
    for block in np.split(nonempty, find_run_edges(block_labels)[1:-1]):
        rows, j = expand_index_ranges(starts[block], stops[block])
        sums[block] = np.bincount(rows, compute_terms(block[rows], j))
    return sums


class PointSums:
    """Kernel sums for one sample and bandwidth, with weights that sum to one."""

    def __init__(self, sample: Sample, kernel: Kernel, h: float) -> None:
        self.sample = sample
        self.kernel = kernel
        self.h = h
        #: The distance beyond which an observation contributes nothing.
        self.radius = h * min(kernel.support, GAUSSIAN_TRUNCATION_RADIUS)
        #: The factor that normalises `sample.weights`, where None means one each.
        self.normalisation = 1 / len(sample.values) if sample.weights is None else 1.0
        self._whole_lattices: dict[tuple[int, float], GaussianLattice] = {}

    def __call__(self, t: Array, r: int, tol: float) -> Array:
        """Return the sums at finite t, to within `tol` times their maximum over the real line."""
        size = len(self.sample.values)
        if len(t) * size <= _MAX_DIRECT_COST or (len(t) <= 2 and r >= 0):  # K.cdf is slower
            return self._sum_directly(t, r)
        if isinstance(self.kernel, CompactKernel):
            return self._sum_compact(t, r, tol)
        return self._sum_gaussian(t, r, tol)

    def _sum_gaussian(self, t: Array, r: int, tol: float) -> Array:
        """Bin the sample on one lattice, unless the targets span too many bandwidths."""
        sample = self.sample
        low, high = sample.low, sample.high
        is_whole = high - low <= _MAX_REUSED_LENGTH * self.h
        if not is_whole:
            first, last = find_extremes(t)
            low, high = max(low, first - self.radius), min(high, last + self.radius)
        is_above_round_off = self.h > 1e-11 * max(-low, high, 1e-290)
        max_length = _MAX_COARSE_LENGTH if tol >= _MIN_COARSE_TOL else _MAX_CLUSTER_LENGTH
        if not (0 <= high - low <= max_length * self.h and is_above_round_off):
            radius = self.h * min(sqrt(len(sample.values)) / 4, _MAX_CLUSTER_LENGTH / 3)
            return self._sum_centre_and_tails(t, r, tol, radius)
        lattice = self._whole_lattices.get((r, tol)) or GaussianLattice(
            sample.x, sample.weights, (low, high), self.h, r, tol, clip=not is_whole
        )
        if is_whole:
            self._whole_lattices[r, tol] = lattice
        return lattice(t) * self.normalisation

    def _sum_compact(self, t: Array, r: int, tol: float) -> Array:
        """Prebin the sample if that leaves far fewer values to sort, and else sum exactly."""
        if r >= min(self.kernel.smoothness, 1):  # a derivative, or a jump
            return self._sum_all_sorted(t, r, tol)
        step = _PREBINNING_STEPS[r] * sqrt(tol) * self.h
        max_length = min(len(self.sample.values) // 2, _MAX_PREBINNED_NODE_COUNT) * step
        if max_length < 8 * self.h or self.sample.points.is_sorted:
            return self._sum_all_sorted(t, r, tol)
        first, last = find_extremes(t)
        if last - first < max_length and step > 1e-9 * abs(first):  # above round-off
            return self._sum_prebinned(t, r, tol, step)
        if max_length < _MAX_CLUSTER_GAP * self.h:
            return self._sum_all_sorted(t, r, tol)
        return self._sum_centre_and_tails(t, r, tol, 0.45 * max_length)

    def _sum_centre_and_tails(self, t: Array, r: int, tol: float, radius: float) -> Array:
        """Bin for the targets within `radius` of the median, and sort only what the others need."""
        sample = self.sample
        median = sample.subsample[len(sample.subsample) // 2]
        is_central = abs(t - median) < radius
        if is_central.all() or not is_central.any():
            return self._sum_all_sorted(t, r, tol)
        sums = np.empty(len(t))
        sums[is_central] = self(t[is_central], r, tol)
        outer = t[~is_central]
        inner_radius = radius - 1.01 * self.radius  # the values within it are out of their range
        if sample.points.is_sorted or np.mean(abs(sample.subsample - median) < inner_radius) < 0.75:
            sums[~is_central] = self._sum_all_sorted(outer, r, tol)
            return sums
        limits = (median - inner_radius, median + inner_radius)
        x, weights = select_outside_limits(sample.x, sample.weights, *limits)
        sums[~is_central] = self._sum_sorted(x, weights, outer, r, tol) * self.normalisation
        if r < 0:
            inner_weight = 1 - (len(x) * self.normalisation if weights is None else weights.sum())
            sums[~is_central] += inner_weight * (outer > median)
        return sums

    def _sum_prebinned(self, t: Array, r: int, tol: float, step: float) -> Array:
        """Replace the sample by its linear binning with this `step`, which avoids sorting it."""
        origin = t.min() - self.h - 2 * step  # the end nodes hold the clipped values
        last_node = int((t.max() + self.h - origin) / step) + 3
        nodes = np.arange(last_node + 2) * step
        binned = bin_linearly(
            self.sample.x, self.sample.weights, origin, step, len(nodes), last_node
        )
        sums = self._sum_sorted(nodes, binned, t - origin, r, tol / 4)
        has_kinks = self.kernel.smoothness == r + 1
        if has_kinks and binned[1:last_node].max() * step > tol * self.h * sums.max():
            return self._sum_all_sorted(t, r, tol)  # a heavy node at a kink could exceed `tol`
        return sums * self.normalisation

    def _evaluate_kernel(self, differences: Array, r: int) -> Array:
        u = np.minimum(np.maximum(differences / self.h, -100.0), 100.0)  # uᵖ must stay finite
        return self.kernel.cdf(u) if r < 0 else self.kernel.pdf(u, r)

    def _sum_directly(self, t: Array, r: int) -> Array:
        x, weights = self.sample.x, self.sample.weights
        sums = np.zeros(len(t))
        for block in split_into_blocks(len(x)):
            terms = self._evaluate_kernel(t[:, None] - x[block], r)
            sums += terms.sum(axis=1) if weights is None else terms @ weights[block]
        return sums * self.normalisation

    def _sum_all_sorted(self, t: Array, r: int, tol: float) -> Array:
        x, weights = self.sample.sorted_points
        return self._sum_sorted(x, weights, t, r, tol) / (len(x) if weights is None else 1)

    def _sum_sorted(self, x: Array, weights: Array | None, t: Array, r: int, tol: float) -> Array:
        """Sum over sorted x in blocks, without normalising the weights."""
        order = t.argsort()
        targets = t[order]
        total = np.zeros(len(t))
        for block in split_into_blocks(len(x), SORTED_BLOCK_SIZE):
            values = x[block]
            block_weights = index_optional(weights, block)
            start = targets.searchsorted(values[0] - 2 * self.radius)
            stop = targets.searchsorted(values[-1] + 2 * self.radius, "right")
            if r < 0:
                total[stop:] += len(values) if block_weights is None else block_weights.sum()
            if start == stop:
                continue
            near = targets[start:stop]
            if isinstance(self.kernel, CompactKernel):
                sums = compute_window_sums(values, block_weights, self.kernel, self.h, near, r, tol)
            else:
                sums = self._sum_by_cluster(values, block_weights, near, r, tol)
            total[start:stop] += sums
        unsorted = np.empty(len(t))
        unsorted[order] = total
        return unsorted

    def _sum_by_cluster(
        self, x: Array, weights: Array | None, t: Array, r: int, tol: float
    ) -> Array:
        """For sorted x and t, use a lattice for each cluster of targets, or direct sums if few."""
        starts = x.searchsorted(t - self.radius)
        stops = x.searchsorted(t + self.radius, "right")
        sums = np.zeros(len(t))
        if r < 0:
            sums += starts if weights is None else np.append(0.0, weights.cumsum())[starts]
        gaps = (t[1:] - t[:-1]) / self.h
        lengths = np.where(gaps < _MAX_CLUSTER_GAP, gaps, _MAX_CLUSTER_LENGTH).cumsum()
        edges = find_run_edges(np.append(0, lengths // _MAX_CLUSTER_LENGTH))
        firsts, lasts = edges[:-1], edges[1:] - 1
        lattice_cost = _LATTICE_COST_PER_BANDWIDTH * (t[lasts] - t[firsts]) / self.h
        lattice_cost += _LATTICE_SETUP_COST + stops[lasts] - starts[firsts]
        is_binned = np.add.reduceat(stops - starts, firsts) > lattice_cost
        for first, last in zip(firsts[is_binned], lasts[is_binned], strict=True):
            cluster = slice(first, last + 1)
            neighbours = slice(starts[first], stops[last])
            offsets = x[neighbours] - t[first]
            limits = (offsets[0], offsets[-1])
            cluster_weights = index_optional(weights, neighbours)
            lattice = GaussianLattice(offsets, cluster_weights, limits, self.h, r, tol)
            sums[cluster] = sums[first] + lattice(t[cluster] - t[first])
            stops[cluster] = starts[cluster]

        def compute_terms(i: Array, j: Array) -> Array:
            terms = self._evaluate_kernel(t[i] - x[j], r)
            return terms if weights is None else terms * weights[j]

        return sums + sum_over_ranges(starts, stops, compute_terms)
