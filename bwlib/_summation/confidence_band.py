"""A simultaneous confidence band for a density: a multiplier bootstrap of a debiased estimate.

It is a variant of the band of Cheng and Chen (2019). `boundary_kernels` defines the estimate.
"""

from collections.abc import Callable
from math import sqrt

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from bwlib._data.arrays import BLOCK_SIZE, Array, expand_index_ranges, split_into_blocks
from bwlib._data.domain import UNBOUNDED
from bwlib._data.order_statistics import count_unique_values
from bwlib._data.periodic_domain import PeriodicDomain
from bwlib._data.sample import Sample
from bwlib._summation.boundary_kernels import KernelSupport, compute_equivalent_kernels
from bwlib._summation.kernel_curve import KernelCurve
from bwlib.kernels import GAUSSIAN

# Tuned constants.
#: The observations per bandwidth that are added to the density when it sets the band's width.
#: Without them the width would be zero wherever the sample is empty.
PSEUDOCOUNT = 4
#: The band's bandwidth over the estimate's. It reduces the bias after debiasing to a third.
UNDERSMOOTHING_FACTOR = 0.75
#: The minimum bandwidth on rounded or heaped data, in grid steps. The debiased kernel passes higher
#: frequencies than the Gaussian, so it needs more than an estimate does to avoid spurious modes.
MIN_BANDWIDTH_IN_STEPS = 0.65

# Numerical resolution.
_MIN_REPLICATE_COUNT = 1000
_MIN_REPLICATES_ABOVE_QUANTILE = 10
_BINS_PER_BANDWIDTH = 4
#: The number of bins that are simulated together. Different blocks are treated as independent.
_BINS_PER_BLOCK = 4096
_MIN_REPLICATES_PER_BLOCK = 64


@np.errstate(all="ignore")  # a distance that overflows only means a weight of zero
def build_confidence_band(
    estimate: KernelCurve,
    supports: set[KernelSupport],
    heap_spacing: float,
    n: float,
    level: float,
    rng: np.random.Generator,
) -> Callable[[Array, int], Array]:
    """Return the union of the bands for all `supports`, for `n` independent observations.

    The result maps points and a side, -1 or 1, to `estimate.h` times the lower or upper limit.
    """
    bands = [_Band(estimate, support, heap_spacing, n, level, rng) for support in sorted(supports)]

    def compute_limit(t: Array, side: int) -> Array:
        limits = [band.compute_limit(t, side) * (estimate.h / band.h) for band in bands]
        is_inside = (t >= estimate.bounds.low) & (t <= estimate.bounds.high)
        return (np.max if side > 0 else np.min)(limits, axis=0).clip(0.0) * is_inside

    return compute_limit


class _Band:
    """The band for one support."""

    def __init__(
        self,
        estimate: KernelCurve,
        support: KernelSupport,
        heap_spacing: float,
        n: float,
        level: float,
        rng: np.random.Generator,
    ) -> None:
        gaussian_h = estimate.h / estimate.kernel.canonical_factor()
        min_h = MIN_BANDWIDTH_IN_STEPS * max(support.step, heap_spacing)
        # Beyond the support's width the fit is a global quadratic, and ill-conditioned.
        self.h = min(max(UNDERSMOOTHING_FACTOR * gaussian_h, min_h), support.high - support.low)
        domain = estimate.bounds if isinstance(estimate.bounds, PeriodicDomain) else UNBOUNDED
        self._curve = KernelCurve(estimate.sample, domain, GAUSSIAN, self.h, estimate.tol)
        self._support = support
        self._n = n
        count = max(_MIN_REPLICATE_COUNT, int(_MIN_REPLICATES_ABOVE_QUANTILE / (1 - level)))
        simultaneous = np.quantile(self._bootstrap_max_errors(count, rng), level)
        # A very small sample hardly varies when resampled, so the pointwise value is a lower limit.
        self._critical_value = max(simultaneous, ndtri((1 + level) / 2) / sqrt(n))

    def compute_limit(self, t: Array, side: int) -> Array:
        """Return h times the lower (`side` = -1) or upper (1) limit at t."""
        tol = self._curve.tol / 10  # far below the bootstrap's own error
        sums = np.transpose([self._curve.compute_sums(t, r, tol) for r in range(3)])
        limits = np.empty(len(t))
        for block in split_into_blocks(len(t), _BINS_PER_BLOCK):
            coefficients, widths = self._fit_locally(t[block], sums[block, 0])
            limits[block] = np.vecdot(coefficients, sums[block])
            limits[block] += side * self._critical_value * widths
        return limits

    def _fit_locally(self, t: Array, sums: Array) -> tuple[Array, Array]:
        """Return the equivalent kernel at each t, and √n times the fit's standard deviation.

        `sums` is the sum of φ at each t.
        """
        coefficients, variance_factors = compute_equivalent_kernels(t, self.h, self._support)
        is_inside = (t >= self._support.low) & (t <= self._support.high)
        return coefficients, np.sqrt(variance_factors * (sums * is_inside + PSEUDOCOUNT / self._n))

    def _bootstrap_max_errors(self, count: int, rng: np.random.Generator) -> Array:
        """Draw replicates of the fit's maximum error, relative to the widths of `_fit_locally`."""
        centres, weights, variances = _bin_sample(self._curve.sample, self.h / _BINS_PER_BANDWIDTH)
        centres.clip(self._support.low, self._support.high, out=centres)
        sums = self._curve.compute_sums(centres, 0)
        max_errors = np.zeros(count)
        for block in split_into_blocks(len(centres), _BINS_PER_BLOCK):
            smoother, bins = self._build_smoother(centres[block], sums[block], centres)
            errors = _draw_max_errors(smoother, weights[bins], variances[bins], count, rng)
            np.maximum(max_errors, errors / sqrt(self._n), out=max_errors)
        return max_errors

    def _build_smoother(self, t: Array, sums: Array, centres: Array) -> tuple[csr_array, Array]:
        """Return the matrix from the bins near t to the standardised fit there, and those bins."""
        images = self._curve.compute_images(t)[0].ravel()
        starts = centres.searchsorted(images - self._curve.margin)
        stops = centres.searchsorted(images + self._curve.margin, "right")
        rows, j = expand_index_ranges(starts, stops)
        u = (images[rows] - centres[j]) / self.h
        rows %= len(t)
        # The combination of φ, φ′ and φ″ is φ times a quadratic.
        coefficients, widths = self._fit_locally(t, sums)
        constant, linear, quadratic = coefficients.T / widths
        terms = GAUSSIAN.pdf(u)
        terms *= (quadratic[rows] * u - linear[rows]) * u + (constant - quadratic)[rows]
        is_used = np.zeros(len(centres), bool)
        is_used[j] = True
        bins = is_used.nonzero()[0]
        return csr_array((terms, (rows, bins.searchsorted(j)))), bins


def _draw_max_errors(
    smoother: csr_array, weights: Array, variances: Array, count: int, rng: np.random.Generator
) -> Array:
    """Draw `count` replicates of `max |smoother @ noise|`, for noise in the bins' `weights`.

    Each bin's noise is normal with its own variance, and the total weight stays at one.
    """
    # The last entry stands for all the bins that `smoother` omits.
    deviations = np.sqrt(np.append(variances, max(1 - variances.sum(), 0.0)), dtype=np.float32)
    means = (smoother @ weights).astype(np.float32)
    smoother = smoother.astype(np.float32)
    max_errors = np.empty(count)
    block_size = max(BLOCK_SIZE // len(deviations), _MIN_REPLICATES_PER_BLOCK)
    for block in split_into_blocks(count, block_size):
        noise = rng.standard_normal((len(deviations), block.stop - block.start), np.float32)
        noise *= deviations[:, None]
        errors = smoother @ noise[:-1]
        errors -= np.outer(means, noise.sum(axis=0))
        max_errors[block] = np.abs(errors, out=errors).max(axis=0)
    return max_errors


def _bin_sample(sample: Sample, step: float) -> tuple[Array, Array, Array]:
    """Return the centres of the occupied bins, their weights, and their relative variances."""
    origin = sample.subsample[len(sample.subsample) // 2]
    x, importance, counts = sample.sort_rows()
    rounded = x - origin
    del x  # frees the sorted copy
    for block in split_into_blocks(len(rounded)):
        rounded[block] = np.rint(rounded[block] / step) * step + origin
    rounded[np.isneginf(rounded)] = sample.low  # a far outlier's bin index can overflow
    rounded[np.isposinf(rounded)] = sample.high
    if importance is None:
        centres, weights = count_unique_values(rounded, counts)
        weights /= weights.sum()
        return centres, weights, weights
    importance = importance / importance.max()
    row_weights = importance if counts is None else importance * counts
    variances = count_unique_values(rounded, row_weights * importance)[1]
    centres, weights = count_unique_values(rounded, row_weights)
    return centres, weights / weights.sum(), variances / variances.sum()
