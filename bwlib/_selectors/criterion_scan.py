"""A cross-validation criterion, and its values on a geometric grid for the Gaussian kernel."""

from functools import lru_cache
from itertools import count
from math import exp, log, sqrt, tanh
from typing import NamedTuple

import numpy as np

from bwlib._data.arrays import Array
from bwlib._data.moments import Number
from bwlib._data.sample import Sample
from bwlib._selectors.root_finding import find_nearest_root
from bwlib._selectors.tie_checks import is_dominated_by_duplicates, is_dominated_by_ties
from bwlib._summation.pair_sums import LARGE_SAMPLE_SIZE, POINTS_PER_OCTAVE, GridPairSums
from bwlib.kernels import compute_gaussian_peak

_LOG_STEP = log(2) / POINTS_PER_OCTAVE
#: The number of grid steps from h to √2 h.
_HALF_OCTAVE = POINTS_PER_OCTAVE // 2

# Constants that affect only the time.
#: A scan is extended by this many doublings of h at a time.
_EXTENSION_OCTAVES = 3
#: Above this size, a second spectrum costs more than a longer first one.
_MAX_SHORT_SCAN_SIZE = 300
#: A Newton step that is lengthened by this factor usually brackets the minimum at once.
_OVERSHOOT = 1.1


class Criterion(NamedTuple):
    """`(variance + Σᵢ≠ⱼ wᵢwⱼ L((xᵢ - xⱼ) / h)) / hᵖ`, with p = `power`.

    L is the derivative of `convolution_factor · K ∗ K - kernel_factor · K` of the even `order`,
    times (-1)^(order / 2), which makes each part positive at zero.
    """

    variance: float
    convolution_factor: float
    kernel_factor: float
    order: int
    power: int

    def combine_gaussian_sums(self, at_h: Number, at_sqrt2_h: Number) -> Number:
        """Return the sum of L for the Gaussian kernel, from the `PairSums` at h and at √2 h."""
        factor = self.convolution_factor / sqrt(2) ** (self.order + 1)
        total = factor * at_sqrt2_h
        return total - self.kernel_factor * at_h if self.kernel_factor else total


def find_local_minima(values: list[float]) -> dict[int, float]:
    """Return the parabolic interpolant's minimum at each interior local minimum, by its index."""
    return {
        index: middle - (after - before) ** 2 / (8 * ((before - middle) + (after - middle)))
        for index, before, middle, after in zip(count(1), values, values[1:], values[2:])
        if before > middle <= after
    }


@lru_cache(32)
def _compute_scaling(size: int, power: int) -> Array:
    """Return `(h[0] / h) ** power` on a grid of `size` bandwidths."""
    return np.exp(-_LOG_STEP * power * np.arange(size))


class CriterionScan:
    """A criterion's `values` at the increasing bandwidths `h`, extensible in both directions.

    `numerators` are hᵖ times the criterion, and so dimensionless. `values` are the criterion with h
    in units of `h[0]`: `numerators * scaling`. `minima` are `find_local_minima(values)`.
    """

    h: Array
    numerators: Array

    def __init__(self, sample: Sample, criterion: Criterion, tol: float) -> None:
        self.sample = sample
        self.criterion = criterion
        self.tol = tol
        # The terms i = j and the pairs of dependent observations together weigh 1 / n.
        diagonal = compute_gaussian_peak(criterion.order) / sample.n
        #: What the numerator adds to a double sum that includes the terms i = j.
        self.offset = criterion.variance - criterion.combine_gaussian_sums(diagonal, diagonal)
        #: For each consecutive part of `h`, its pair sums and its indices in their grid.
        self._segments: list[tuple[GridPairSums, slice]] = []
        # BCV has a lower bound, which tells when to extend a scan, so a cheap scan can be short.
        self._extra_octaves = int(bool(criterion.kernel_factor) or sample.n > _MAX_SHORT_SCAN_SIZE)
        is_peaked = sample.n >= LARGE_SAMPLE_SIZE and sample.has_long_tails
        max_h = (1.6 if is_peaked else 3) * sample.approximate_scale * sample.n ** (-1 / 5)
        self._add_segment(max_h, slice(None), is_below=False)

    def _add_segment(self, max_h: float, indices: slice, is_below: bool) -> None:
        sums = GridPairSums(
            self.sample, self.tol, self.criterion.order, sqrt(2) * max_h, self._extra_octaves
        )
        on_grid = sums.evaluate_on_grid(self.criterion.order)
        at_h, at_sqrt2_h = on_grid[:-_HALF_OCTAVE], on_grid[_HALF_OCTAVE:]
        numerators = self.offset + self.criterion.combine_gaussian_sums(at_h, at_sqrt2_h)
        h = sums.bandwidths[:-_HALF_OCTAVE]
        if self._segments:
            direction = -1 if is_below else 1
            h = np.concatenate((self.h, h[indices])[::direction])
            numerators = np.concatenate((self.numerators, numerators[indices])[::direction])
        self._segments.insert(0 if is_below else len(self._segments), (sums, indices))
        self.h = h
        self.numerators = numerators
        self.scaling = _compute_scaling(len(h), self.criterion.power)
        self.values: list[float] = (numerators * self.scaling).tolist()
        self.minima = find_local_minima(self.values)

    def extend_down(self) -> None:
        max_h = self._segments[0][0].bandwidths[-1] / sqrt(2) / 2**_EXTENSION_OCTAVES
        self._add_segment(max_h, slice(_EXTENSION_OCTAVES * POINTS_PER_OCTAVE), is_below=True)

    def extend_up(self) -> None:
        indices = slice(-_EXTENSION_OCTAVES * POINTS_PER_OCTAVE, None)
        self._add_segment(self.h[-1] * 2**_EXTENSION_OCTAVES, indices, is_below=False)

    def compute_close_pair_sums(self) -> Array:
        """Return h ψ₀(h) at each h, which measures the pairs within about h of each other."""
        parts = [sums.evaluate_on_grid(0)[:-_HALF_OCTAVE][index] for sums, index in self._segments]
        return np.concatenate(parts)

    def has_only_ties_below(self) -> bool:
        """Return whether bandwidths below `h[0]` would resolve nothing but ties."""
        sums = self._segments[0][0]
        if is_dominated_by_ties(self.sample, sums.evaluate_on_grid(0)[0]):
            return True
        return is_dominated_by_duplicates(sums, 2 * self.h[0])

    def refine_minimum(self, index: int) -> float:
        """Return the h near the local minimum at `index` where the slope is zero, to `tol`."""
        criterion = self.criterion
        r = criterion.order
        p = criterion.power
        before, middle, after = self.values[index - 1 : index + 2]
        second_difference = before + after - 2 * middle
        start = self.h[index] * exp(_LOG_STEP * (before - after) / (2 * second_difference))
        curvature = second_difference / (self.scaling[index] * _LOG_STEP**2)
        # Any segment would do, but the first that extends this far needs no new spectrum.
        candidates = (sums for sums, _ in self._segments if sums.bandwidths[-1] > 2 * start)
        sums = next(candidates, self._segments[-1][0])

        def differentiate_sum(g: float) -> float:
            """Return gᵖ times the slope in log g of `sums(r, g) / gᵖ`, by the heat equation."""
            return (0 if p == r + 1 else (r + 1 - p) * sums(r, g)) - sums(r + 2, g)

        def propose_newton_step(h: float) -> float:
            sums.prepare_spectrum(h, sqrt(2) * h, r + 2)  # so that the two terms' errors cancel
            at_h = differentiate_sum(h) if criterion.kernel_factor else 0.0
            slope = criterion.combine_gaussian_sums(at_h, differentiate_sum(sqrt(2) * h))
            newton_step = -_OVERSHOOT * (slope - p * self.offset) / curvature
            return _LOG_STEP * tanh(newton_step / _LOG_STEP)  # at most one grid step

        # With an effective size of nearly 1 the slope is within its error of zero at every h.
        h = find_nearest_root(propose_newton_step, start, self.tol, self.tol, 8 * start)
        return h if h < np.inf else start
