"""Gaussian kernel sums at arbitrary targets: bin the data, convolve, and interpolate."""

from functools import lru_cache
from math import ceil, pi, sqrt

import numpy as np

from bwlib._data.arrays import BLOCK_SIZE, Array, split_into_blocks
from bwlib._summation import binning
from bwlib.kernels import GAUSSIAN_TRUNCATION_RADIUS

#: Linear binning with the spacing δ has an error of at most δ² K⁽ʳ⁺²⁾ / 12. It meets `tol` with
#: this many nodes per bandwidth, over √tol, for the density; for its integral half as many suffice.
_PREBINNING_RESOLUTION = 0.33

# Cost model. Linear prebinning is faster from this many values, down to this tolerance.
_MIN_PREBINNED_VALUES = 10**4
_MIN_PREBINNED_TOL = 4e-7


@lru_cache(32)
def _design_filter(r: int, tol: float) -> tuple[int, int, Array]:
    """Return a spline order and nodes per bandwidth that meet `tol`, and the filter for them.

    The filter maps binned weights to the B-spline coefficients of the kernel sum. For r = -1 it
    gives their increment from node to node.
    """
    order = 4 if tol >= 1e-4 else 6 if tol >= 1e-8 else 10
    # Aliasing is about (ωδ / 2π)ᵖ, at the frequency where the kernel's transform peaks.
    nodes_per_h = ceil(sqrt(order + 2 * max(r, 0)) * (4 / tol) ** (1 / order) / (2 * pi) + 1)
    radius = ceil(GAUSSIAN_TRUNCATION_RADIUS * nodes_per_h)
    size = 4 * radius
    omega = np.arange(size // 2 + 1) * (2 * pi * nodes_per_h / size)
    # Deconvolve both the binning and the interpolation.
    deconvolution = binning.compute_deconvolution_factors(size, len(omega), 2 * order - (r < 0))
    derivative = nodes_per_h * (1j * omega) ** r if r >= 0 else 1
    taps = np.fft.irfft(np.exp(-0.5 * omega**2) * deconvolution * derivative)
    return order, nodes_per_h, np.roll(taps, radius)[2 * radius :: -1].copy()


class GaussianLattice:
    """The sum `Σ wᵢ φ⁽ʳ⁾((t - xᵢ) / h)` to within `tol`, as a spline in t.

    The x lie within `limits`. With `clip` they need not, and the sum is then valid only at
    `GAUSSIAN_TRUNCATION_RADIUS` bandwidths or more from a limit that some x exceeds.
    """

    def __init__(
        self,
        x: Array,
        weights: Array | None,
        limits: tuple[float, float],
        h: float,
        r: int,
        tol: float,
        clip: bool = False,
    ) -> None:
        order, nodes_per_h, taps = _design_filter(r, tol)
        subdivisions = binning.choose_subdivision_count(tol)
        if len(x) > _MIN_PREBINNED_VALUES and tol > _MIN_PREBINNED_TOL and r <= 0:
            resolution = _PREBINNING_RESOLUTION / sqrt(tol) / (2 if r < 0 else 1)
            subdivisions = ceil(resolution / nodes_per_h)
        low, high = map(float, limits)
        step = h / nodes_per_h
        size = int((high - low) / step) + order + 2
        binned = binning.bin_with_bspline(x, weights, low, step, size, order, subdivisions, clip)
        radius = len(taps) // 2
        padding = radius + order  # the spline is constant beyond so many nodes
        filtered = binning.correlate_taps(binned, taps, -padding - radius, size + 2 * padding)
        self._coefficients = filtered.cumsum() if r < 0 else filtered
        self._shift = padding - (0.5 if r < 0 else 0.0)  # an increment lies between two nodes
        self._origin = low
        self._step = step
        self._order = order

    def __call__(self, t: Array) -> Array:
        """Return the sum at each t."""
        last_position = len(self._coefficients) - self._order
        sums = np.empty(len(t))
        for block in split_into_blocks(len(t), BLOCK_SIZE // self._order):
            positions = (t[block] - self._origin) / self._step + self._shift
            np.minimum(np.maximum(positions, 0.0), last_position, out=positions)
            sums[block] = binning.evaluate_bspline(self._coefficients, positions, self._order)
        return sums
