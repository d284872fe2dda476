"""Sums of Gaussian derivatives over all pairs of observations, at any bandwidth."""

from collections.abc import Callable
from functools import cache, lru_cache
from math import ceil, exp, log2, pi, sqrt

import numpy as np

from bwlib._data.arrays import Array
from bwlib._data.sample import Sample
from bwlib._summation.binning import choose_spline_order, choose_subdivision_count
from bwlib._summation.power_spectrum import (
    SpectrumLattice,
    choose_period_count,
    compute_power_spectrum,
)
from bwlib.kernels import compute_truncation_radius

#: `psi(r, g)` estimates the density functional ψᵣ = ∫f⁽ʳ⁾f with the pilot bandwidth g.
PsiEstimator = Callable[[int, float], float]

#: The resolution of the geometric bandwidth grid of `GridPairSums`.
POINTS_PER_OCTAVE = 8
#: From this size on, a pass over the data costs more than a longer spectrum.
LARGE_SAMPLE_SIZE = 5000
#: The number of frequencies is a multiple of this, which keeps the FFTs fast.
_BASE_FREQUENCY_COUNT = 128
#: The usual ratio of a plug-in rule's largest pilot bandwidth to its smallest.
_PILOT_RATIO = 2.5


@lru_cache(4096)
def _compute_powers(count: int, r: int) -> Array:
    return np.arange(float(count)) ** r


@lru_cache(64)
def _compute_radius(r: int, cutoff: float) -> float:
    """Return the u beyond which φ⁽ʳ⁾(u) and its transform uʳφ(u) are both below `cutoff`."""
    return compute_truncation_radius(cutoff * exp(-1.35 * r))  # each order scales the tail ~4-fold


class PairSums:
    """`sums(r, g)` is `|Σᵢⱼ wᵢwⱼ φ⁽ʳ⁾((xᵢ - xⱼ) / g)|` for even r, including the terms i = j.

    That is `gʳ⁺¹ |ψᵣ(g)|`, which is dimensionless and so cannot overflow. By Parseval's identity it
    is a short sum over the sample's power spectrum. One spectrum resolves bandwidths over a ratio
    of `π frequency_count / radius²`, and another is computed when g leaves that range.

    A spectrum's period is the length of its Fourier basis (see `power_spectrum`), and is unrelated
    to circular data. It must exceed twice the kernel's truncation radius, and be short enough for
    the frequencies to reach that of the kernel's transform.
    """

    def __init__(self, sample: Sample, tol: float) -> None:
        self.sample = sample
        self.tol = tol
        is_large = sample.n >= LARGE_SAMPLE_SIZE and not sample.has_long_tails
        self._frequency_count = _BASE_FREQUENCY_COUNT * (2 if is_large else 1)
        # The sums are of order 1 / n, so the kernel must be truncated that much further out.
        # Small samples share one cutoff, as a margin.
        self._cutoff = tol / max(sample.n, 300)
        self._fft_period = 0.0
        #: The spectra with this frequency count, by period, since a search may reverse.
        self._spectra: dict[float, Array] = {}

    def _add_spectrum(self, period: float, kept_count: int) -> None:
        order = max(choose_spline_order(self.tol), 4)
        subdivisions = choose_subdivision_count(self.tol)
        lattice = SpectrumLattice(4 * self._frequency_count, order, kept_count, subdivisions)
        self._fft_period = float(period)
        spectrum = compute_power_spectrum(self.sample, self._fft_period, lattice)
        spectrum[0] *= 0.5  # the trapezoidal rule's end weight
        self._spectra[self._fft_period] = spectrum

    def prepare_spectrum(self, min_g: float, max_g: float, r: int) -> None:
        """Select or compute one spectrum that resolves `min_g` to `max_g`, up to the order r."""
        radius = _compute_radius(r, self._cutoff)
        min_period = 2 * radius * max_g
        max_period = 2 * pi * self._frequency_count * min_g / radius
        if min_period <= self._fft_period <= max_period:
            return
        for period in self._spectra:
            if min_period <= period <= max_period:
                self._fft_period = period
                return
        needed_count = radius**2 * (max_g / min_g) / 3  # 3 for π leaves a margin
        if needed_count > self._frequency_count:
            multiple = ceil(needed_count / _BASE_FREQUENCY_COUNT)
            self._frequency_count = multiple * _BASE_FREQUENCY_COUNT
            self._spectra.clear()
        period_range_ratio = pi * self._frequency_count / radius**2 * (min_g / max_g)
        # A search starts from its largest pilot bandwidth; later it may move either way.
        factor = (
            sqrt(period_range_ratio) if self._fft_period else min(sqrt(period_range_ratio), 1.5)
        )
        # A period of over twice the range saves two FFTs, if it still resolves smaller pilots.
        range_factor = 2.001 * (self.sample.high - self.sample.low) / min_period
        if factor < range_factor < period_range_ratio / _PILOT_RATIO:
            factor = range_factor
        self._add_spectrum(min_period * factor, self._frequency_count)

    def __call__(self, r: int, g: float) -> float:
        self.prepare_spectrum(g, g, r)
        fundamental = float(g) * 2 * pi / self._fft_period  # g times the lowest frequency
        count = ceil(_compute_radius(r, self._cutoff) / fundamental)
        terms = np.exp(_compute_powers(count, 2) * (-0.5 * fundamental * fundamental))
        terms *= _compute_powers(count, r)
        total = float(self._spectra[self._fft_period][:count].dot(terms))
        return abs(total) * fundamental ** (r + 1) / pi

    def build_psi_estimator(self, unit: float) -> PsiEstimator:
        """Return `psi(r, g)` for the sample divided by `unit`. A unit near g avoids overflow."""
        return lambda r, g: (-1) ** (r // 2) * self(r, g * unit) / g ** (r + 1)


@cache
def _build_bandwidth_grid(frequency_count: int, max_order: int) -> tuple[float, Array]:
    """Return the shortest period for a geometric grid of bandwidths ending at 1, and the grid."""
    # A fixed truncation, widened for high orders, suffices to locate minima.
    radius = compute_truncation_radius(8e-7) + max_order / 4
    step_count = int(POINTS_PER_OCTAVE * log2(2 * pi * frequency_count / radius**2))
    return 2 * radius, 2.0 ** (np.arange(-step_count, 1) / POINTS_PER_OCTAVE)


@cache
def _build_grid_matrix(frequency_count: int, max_order: int, period_count: int, r: int) -> Array:
    """Return the matrix from a spectrum over `period_count` periods to the sums on the grid."""
    period, bandwidths = _build_bandwidth_grid(frequency_count, max_order)
    fundamentals = bandwidths[:, None] * (2 * pi / (period_count * period))
    harmonics = np.arange(2 * period_count * frequency_count + 1)
    u = np.minimum(harmonics * fundamentals, 30)  # no subnormal numbers
    return u**r * np.exp(-0.5 * u * u) * fundamentals / pi


class GridPairSums(PairSums):
    """Pair sums that also give approximate values on a geometric grid of `bandwidths` at once."""

    def __init__(
        self, sample: Sample, tol: float, max_order: int, max_g: float, extra_octaves: int
    ) -> None:
        """The grid ends at `max_g`. It spans about four octaves, and `extra_octaves` more."""
        super().__init__(sample, tol)
        self._frequency_count *= 2**extra_octaves
        period, bandwidths = _build_bandwidth_grid(self._frequency_count, max_order)
        self.bandwidths = max_g * bandwidths
        period_count = choose_period_count(sample, max_g * period)
        self._grid_key = (self._frequency_count, max_order, period_count)
        self._frequency_count *= period_count
        self._add_spectrum(period_count * max_g * period, 2 * self._frequency_count)
        self._grid_spectrum = self._spectra[self._fft_period]

    def evaluate_on_grid(self, r: int) -> Array:
        """Return `self(r, g)` at each g in `bandwidths`, for r up to `max_order`."""
        return _build_grid_matrix(*self._grid_key, r).dot(self._grid_spectrum)
