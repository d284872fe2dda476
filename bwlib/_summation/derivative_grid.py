"""A Gaussian kernel estimate and its first two derivatives, for integrals over the real line."""

from functools import cache
from math import ceil, log10, pi

import numpy as np
from scipy.linalg import convolution_matrix

from bwlib._data.arrays import Array, view_sliding_windows
from bwlib._summation import binning
from bwlib._summation.power_spectrum import shorten_gaps
from bwlib.kernels import compute_truncation_radius

#: The length of the transform from which the filters are cut.
_TRANSFORM_SIZE = 256


@cache
def _build_filters(digits: int) -> tuple[float, Array]:
    """Return the nodes per bandwidth, and the filters that undo binning and apply φ, φ′ and φ″.

    They form one matrix, which maps 2m - 1 nodes to the middle m values of each derivative in turn.
    """
    tol = 10.0**-digits
    nodes_per_g = 1 + 0.75 * digits
    omega = 2 * pi * nodes_per_g * np.fft.rfftfreq(_TRANSFORM_SIZE)
    order = binning.choose_spline_order(tol)
    kernel = nodes_per_g * np.exp(-0.5 * omega**2)
    kernel *= binning.compute_deconvolution_factors(_TRANSFORM_SIZE, len(omega), order)
    taps = np.fft.irfft([kernel, 1j * omega * kernel, -(omega**2) * kernel])
    radius = ceil(compute_truncation_radius(tol / 10) * nodes_per_g)
    taps = taps.take(np.arange(-radius, radius + 1), axis=1)
    matrices = [convolution_matrix(row, 2 * len(row) - 1, "valid") for row in taps]
    return nodes_per_g, np.vstack(matrices)


def evaluate_derivatives_on_grid(x: Array, weights: Array | None, g: float, tol: float) -> Array:
    """Return `Σ wᵢ φ⁽ʳ⁾((t - xᵢ) / g)` for sorted x, with one row for each r up to 2.

    The points t are in no particular order. They are evenly spaced, except that they skip the gaps
    where all three vanish.
    """
    nodes_per_g, filters = _build_filters(ceil(-log10(tol)))
    tap_count = len(filters) // 3
    positions = shorten_gaps(x, g / nodes_per_g, tap_count)
    order = binning.choose_spline_order(tol)
    size = int(positions[-1]) + order + 3 * tap_count
    subdivisions = 2 * binning.choose_subdivision_count(tol)
    binned = binning.bin_with_bspline(positions, weights, -tap_count, 1, size, order, subdivisions)
    windows = view_sliding_windows(binned, 2 * tap_count - 1, tap_count)
    return filters.dot(windows.T).reshape(3, -1)
