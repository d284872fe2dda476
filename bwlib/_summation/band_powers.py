"""A sample's periodogram y(ω) = n|φ̂(ω)|², averaged over geometrically spaced frequency bands.

φ̂ is the empirical characteristic function.
"""

from collections.abc import Callable
from functools import lru_cache
from math import ceil, gamma, log, pi, sqrt
from typing import NamedTuple

import numpy as np
from scipy.fft import next_fast_len

from bwlib._data.arrays import Array
from bwlib._data.sample import Sample
from bwlib._summation.binning import choose_spline_order, choose_subdivision_count
from bwlib._summation.dense_spectrum import compute_dense_spectrum
from bwlib._summation.power_spectrum import SpectrumLattice, choose_period_count
from bwlib.kernels import compute_truncation_radius

#: Maps frequencies to the fraction of the power that is due to the density and not to coarsening.
SpectralWeight = Callable[[Array], Array]

#: From this effective size on, two nodes for the shortest wavelength suffice.
_MIN_COARSE_SIZE = 3000


class FrequencyBands(NamedTuple):
    """Centre frequencies w from `low` to `high`, for integrals over log w."""

    low: float
    high: float
    #: The digits of accuracy at low frequencies, where the power reaches n, and at high ones,
    #: where it is near the noise.
    digits: int
    noise_digits: int

    @property
    def step(self) -> float:
        """The spacing in log w. The trapezoidal rule converges exponentially in its reciprocal."""
        return 1 / (self.noise_digits + 1)

    @property
    def centre_frequencies(self) -> Array:
        return np.exp(np.arange(log(self.low), log(self.high), self.step))


class BandPowers(NamedTuple):
    """Three integrals of the periodogram, each with one entry per centre frequency w."""

    #: The mean of y near w.
    power: Array
    #: The total weight of the pairs that lie within about 1 / w of each other.
    close_pair_weight: Array
    #: πn times the least-squares cross-validation criterion at the bandwidth 2 / w.
    cross_validation: Array


def _compute_shortest_period(bands: FrequencyBands) -> float:
    """Return the period that holds the distances which matter to the lowest band."""
    # A band's standard deviation in distance is √8 / w. The lowest bands have negligible weight,
    # so a third of their truncation radius suffices.
    return 2 / 3 * compute_truncation_radius(10.0**-bands.digits) * sqrt(8) / bands.low


@lru_cache(32)
def _build_quadrature(bands: FrequencyBands, period: float) -> tuple[Array, Array, Array]:
    """Return the frequencies, the matrix from y - 1 to the integrals, and their offsets."""
    w = bands.centre_frequencies
    # A band's standard deviation in frequency is w / √8.
    radius = 2 / 3 * compute_truncation_radius(10.0**-bands.noise_digits)
    frequency_count = next_fast_len(ceil(radius * w[-1] / sqrt(8) * period / (2 * pi)), True)
    omega = np.arange(frequency_count + 1) * (2 * pi / period)
    u = np.minimum(omega / w[:, None], 12)  # no subnormal numbers
    kernel = np.exp(-2 * u**2)  # the transform of the kernel with the bandwidth 2 / w
    # Both filters integrate to one over ω > 0. The first is ∝ u⁸ exp(-4u²), and peaks at ω = w.
    band_pass = (2 * u) ** 8 * kernel**2 * 4 / (gamma(4.5) * w[:, None])
    low_pass = np.exp(-0.5 * u**2) / (sqrt(pi / 2) * w[:, None])
    matrix = np.vstack((band_pass, low_pass, kernel * (kernel - 2)))
    matrix *= omega[1]
    matrix[:, 0] /= 2
    return omega, matrix, np.concatenate((np.ones(2 * len(w)), sqrt(pi) / 4 * w))


def compute_band_powers(
    sample: Sample, bands: FrequencyBands, unit: float, weight: SpectralWeight | None, tol: float
) -> BandPowers:
    """Integrate the periodogram of the sample divided by `unit`, with y - 1 scaled by `weight`."""
    period = _compute_shortest_period(bands)
    # A tight `tol` and the kinks of a weight each need closer frequencies.
    doubling_count = (tol < 1e-3) + (weight is not None)
    period *= 2**doubling_count if doubling_count else choose_period_count(sample, unit * period)
    omega, matrix, offset = _build_quadrature(bands, period)
    count = len(omega) - 1
    # The highest frequencies have little weight, so the lattice is coarser than usual. A small
    # sample's risk can be nearly flat, which magnifies the error of binning.
    node_count = (3 if sample.n < _MIN_COARSE_SIZE else 2) * count
    subdivisions = choose_subdivision_count(tol) // 2
    lattice = SpectrumLattice(node_count, choose_spline_order(tol), count, subdivisions)
    excess = sample.n * compute_dense_spectrum(sample, unit, unit * period, lattice, tol) - 1
    if weight:
        excess *= weight(omega / unit)
    integrals = (matrix.dot(excess) + offset).reshape(3, -1)
    return BandPowers(integrals[0], integrals[1] / sample.n, integrals[2])
