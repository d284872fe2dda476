"""A fixed-bandwidth kernel estimate, reflected at bounds or wrapped over a period."""

from functools import cached_property
from math import ceil, inf, log, prod

import numpy as np

from bwlib._data.arrays import Array, split_into_blocks
from bwlib._data.domain import UNBOUNDED, Domain
from bwlib._data.order_statistics import count_unique_values
from bwlib._data.periodic_domain import PeriodicDomain
from bwlib._data.sample import Sample
from bwlib._summation.point_sums import PointSums
from bwlib._summation.tail_sums import compute_log_sums, compute_tail_probabilities
from bwlib.kernels import GAUSSIAN, GAUSSIAN_TRUNCATION_RADIUS, Kernel

#: Values at given points are this many times more accurate than `tol`, for the sake of the tails.
POINT_ACCURACY = 1000
#: A dimensionless density or a probability below this is recomputed term by term.
_TAIL_THRESHOLD = 1e-5
#: The best absolute accuracy that `PointSums` can attain.
_MIN_TOL = 1e-13
#: The number of knots per standard deviation of the kernel.
_KNOTS_PER_STD = 8
#: Up to this many knots are spaced evenly, without skipping the gaps in the data.
_MAX_EVEN_KNOT_COUNT = 4096
#: The approximate limit on the number of knots, or an eighth of the sample size if that is more.
_KNOT_BUDGET = 2**17
#: Each block of points or images can cost a pass over the sample, so a block holds at least this
#: many, or an eighth of the sample size if that is more.
_MIN_BLOCK_SIZE = 2**16


class KernelCurve:
    """Each method takes a flat array of finite points, within one period if there is one."""

    tail_exponents = (inf, inf)

    def __init__(
        self, sample: Sample, bounds: Domain, kernel: Kernel, h: float, tol: float
    ) -> None:
        self.sample = sample
        self.bounds = bounds
        self.kernel = kernel
        self.h = h
        self.tol = tol
        self._point_sums = PointSums(sample, kernel, h)
        #: The distance beyond the data at which the curve is too low to be visible in a plot.
        self.margin = h * min(kernel.support, GAUSSIAN_TRUNCATION_RADIUS / 2)
        # This raises at once if h is too large for the bounds.
        image_count = 1 if bounds == UNBOUNDED else len(self.compute_images(np.empty(0))[1])
        #: The number of points to evaluate at a time.
        self.block_size = max(_MIN_BLOCK_SIZE, len(sample.values) // 8) // image_count

    @property
    def limits(self) -> tuple[float, float]:
        """The support of the curve."""
        if isinstance(self.bounds, PeriodicDomain):
            return self.bounds
        radius = self.h * self.kernel.support
        low, high = self.bounds
        return max(self.sample.low - radius, low), min(self.sample.high + radius, high)

    def compute_images(self, t: Array) -> tuple[Array, Array]:
        """Return the reflected or wrapped images of t, one per row, and each row's direction."""
        if self.bounds == UNBOUNDED:
            return t[None], np.ones(1)
        return self.bounds.compute_images(t.clip(*self.bounds), self._point_sums.radius)

    def compute_sums(self, t: Array, r: int, tol: float | None = None) -> Array:
        """Return hʳ⁺¹ times the r-th derivative, which is dimensionless and cannot overflow."""
        if len(t) > self.block_size:
            blocks = split_into_blocks(len(t), self.block_size)
            return np.concatenate([self.compute_sums(t[block], r, tol) for block in blocks])
        tol = tol or self.tol / POINT_ACCURACY
        if self.bounds == UNBOUNDED:
            sums = self._point_sums(t, r, tol)
        else:
            images, directions = self.compute_images(t)
            image_sums = self._point_sums(images.ravel(), r, tol / 2)
            sums = directions**r @ image_sums.reshape(images.shape)
            sums[(t < self.bounds.low) | (t > self.bounds.high)] = 0.0
        return sums if r else np.abs(sums, sums)  # an error within tol can be negative

    def pdf(self, t: Array) -> Array:
        return self.compute_sums(t, 0) / self.h

    def logpdf(self, t: Array) -> Array:
        tol = self.tol / POINT_ACCURACY
        sums = self.compute_sums(t, 0, max(tol * _TAIL_THRESHOLD, _MIN_TOL))
        log_sums = np.log(sums)
        is_inside = (t >= self.bounds.low) & (t <= self.bounds.high)
        in_tail = np.flatnonzero((sums < _TAIL_THRESHOLD) & is_inside)
        for block in split_into_blocks(len(in_tail), self.block_size):
            images, _ = self.compute_images(t[in_tail[block]])
            image_logs = compute_log_sums(self._point_sums, images.ravel(), tol)
            log_sums[in_tail[block]] = np.logaddexp.reduce(image_logs.reshape(images.shape))
        return log_sums - log(self.h)

    def cdf(self, t: Array, tol: float | None = None) -> Array:
        low, high = self.bounds
        if isinstance(self.bounds, PeriodicDomain):
            integrals = self.compute_sums(np.append(t, low), -1, tol)
            probabilities = integrals[:-1] - integrals[-1]
        else:
            probabilities = self.compute_sums(t, -1, tol) + (low == -np.inf and high < np.inf)
        probabilities[t <= low] = 0.0
        probabilities[t >= high] = 1.0
        return probabilities.clip(0.0, 1.0, out=probabilities)

    def sf(self, t: Array) -> Array:
        """Return the survival function, to a relative `tol` however far into the upper tail."""
        # A Gaussian's binning error shrinks with its tail, but a compact kernel's does not.
        tol = None if self.kernel is GAUSSIAN else max(self.tol * _TAIL_THRESHOLD, _MIN_TOL)
        probabilities = 1 - self.cdf(t, tol)
        in_tail = np.flatnonzero(probabilities < _TAIL_THRESHOLD)
        for block in split_into_blocks(len(in_tail), self.block_size):
            probabilities[in_tail[block]] = self._compute_upper_tail(t[in_tail[block]])
        return probabilities

    def _compute_upper_tail(self, t: Array) -> Array:
        """Return the unbounded estimate's probability of all images of the interval above t."""
        end = self.bounds.high
        if end == np.inf:
            end = self.sample.high + 5 * self._point_sums.radius  # the kernel underflows there
        images, directions = self.compute_images(np.append(np.minimum(t, end), end))
        is_upper = images > self.sample.quantile(0.5)
        signs = np.where(is_upper, -1.0, 1.0)
        tol = self.tol / POINT_ACCURACY
        tails = compute_tail_probabilities(self._point_sums, images.ravel(), signs.ravel(), tol)
        # The cdf is `is_upper + signs * tails`. Subtracting the parts separately keeps the digits.
        integers = directions @ is_upper
        fractions = directions @ (signs * tails.reshape(images.shape))
        return np.maximum((integers[-1] - integers[:-1]) + (fractions[-1] - fractions[:-1]), 0.0)

    @cached_property
    def _knot_step(self) -> float:
        return self.h * self.kernel.variance**0.5 / _KNOTS_PER_STD

    @cached_property
    def _resolved_knots(self) -> tuple[Array, bool]:
        """Evenly spaced knots round the data, and whether they cover all of the data."""
        step = self._knot_step
        low, high = self.sample.low - self.margin, self.sample.high + self.margin
        if high - low < _MAX_EVEN_KNOT_COUNT * step:
            return np.linspace(low, high, ceil((high - low) / step) + 1), True
        steps_per_bin = ceil(self.margin / step)
        x, weights = self.sample.sorted_points
        bins, bin_weights = count_unique_values(np.floor(x / (steps_per_bin * step)), weights)
        max_bin_count = max(_KNOT_BUDGET, len(x) // 8) // (2 * steps_per_bin)
        is_complete = len(bins) <= max_bin_count
        heaviest = (
            bins if is_complete else bins[bin_weights.argpartition(-max_bin_count)[-max_bin_count:]]
        )
        starts = np.unique(np.add.outer(heaviest, [-1, 0, 1])) * steps_per_bin
        knots = np.add.outer(starts, np.arange(steps_per_bin + 1)).ravel() * step
        return knots[np.isfinite(knots)], is_complete

    @property
    def is_resolved(self) -> bool:
        """Whether `knots` resolve the curve round every observation."""
        return self._resolved_knots[1]

    @cached_property
    def knots(self) -> Array:
        """Increasing points that resolve the curve near the data, and extend to its ends.

        Their number is limited. If h is tiny beside the gaps in the data, they resolve the regions
        of highest density, and elsewhere bracket evenly spaced order statistics.
        """
        knots, is_complete = self._resolved_knots
        low, high = self.sample.low, self.sample.high
        if not is_complete:
            x = self.sample.sorted_points[0]
            selected = x[np.linspace(0, len(x) - 1, min(len(x), _KNOT_BUDGET // 10)).astype(int)]
            offsets = self.margin * np.array([-1, -0.45, 0, 0.45, 1])
            knots = np.append(knots, np.add.outer(selected, offsets))
        elif max(-low, high) * 1e-16 > self._knot_step / 2:  # the step is lost in round-off error
            x = self.sample.sorted_points[0]
            knots = np.append(knots, x[x + self._knot_step == x])
        if isinstance(self.bounds, PeriodicDomain):
            return np.union1d(self.bounds.map_inside(knots), self.bounds)
        # The ends lie beyond the data even if the kernel's radius is lost in round-off error.
        radius = 2 * self._point_sums.radius
        ends = np.nextafter([low - radius, high + radius], [-inf, inf])
        return np.unique(np.append(knots, ends).clip(*self.bounds))

    def build_monte_carlo_rule(self) -> tuple[Array, Array]:
        """Return nodes and probabilities for integrals over a curve that is not resolved.

        Each observation gives equally many nodes, with kernel noise from a fixed seed.
        """
        x, weights = self.sample.sorted_points
        shape = (ceil(2 * _KNOT_BUDGET / len(x)), len(x))
        nodes = self.kernel.sample(prod(shape), np.random.default_rng(0)).reshape(shape)
        nodes *= self.h
        nodes += x
        for block in split_into_blocks(len(x)):
            nodes[:, block] = self._map_inside(nodes[:, block])
        if weights is None:
            return nodes.ravel(), np.broadcast_to(1 / nodes.size, nodes.size)
        return nodes.ravel(), np.tile(weights / shape[0], shape[0])

    def _map_inside(self, t: Array) -> Array:
        return t if self.bounds == UNBOUNDED else self.bounds.map_inside(t)

    def draw_sample(self, size: int, rng: np.random.Generator) -> Array:
        """Return independent draws: a random observation plus kernel noise."""
        x, weights = self.sample.x, self.sample.weights
        cumulative_weights = None if weights is None else weights.cumsum()
        draws = np.empty(size)
        for block in split_into_blocks(size, _MIN_BLOCK_SIZE):
            count = block.stop - block.start
            if cumulative_weights is None:
                indices = rng.integers(len(x), size=count)
            else:  # as `rng.choice`, but a search for sorted values is many times faster
                levels = np.sort(rng.random(count)) * cumulative_weights[-1]
                indices = rng.permutation(cumulative_weights.searchsorted(levels))
            noise = self.kernel.sample(count, rng) * self.h
            draws[block] = self._map_inside(noise + x.take(indices))
        return draws
