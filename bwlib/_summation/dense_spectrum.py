"""A large sample's power spectrum at a bandwidth far below its range, from its dense segments.

Near a pole of the density, the optimal bandwidth can be a millionth of the range. Binning the whole
range so finely is slow and adds only noise, since pairwise distances are locally uniform where the
density is smooth. A segment adds noise of about `√(h ∫f² / 3)` to log h. So segments are omitted
while the total stays within `tol`, and their pairs are replaced by their expectation. At a strong
pole the risk is nearly flat, which magnifies this error and that of binning to 1-2%.
"""

import numpy as np

from bwlib._data.arrays import Array
from bwlib._data.sample import Sample
from bwlib._summation.power_spectrum import (
    SpectrumLattice,
    compute_power_spectrum,
    compute_sorted_spectrum,
)

_SEGMENT_COUNT = 128
#: The rows that are tapered at a time, which bounds the memory.
_BLOCK_SIZE = 2**15
#: The density is estimated from the spacing of order statistics this many ranks apart.
_RANK_SPACING = 64
#: Enough is omitted to justify a sort only if h is below this many times `tol²` robust scales.
_MAX_RELATIVE_BANDWIDTH = 300


def compute_dense_spectrum(
    sample: Sample, h: float, period: float, lattice: SpectrumLattice, tol: float
) -> Array:
    """Approximate `compute_power_spectrum` well enough to select a bandwidth near h to `tol`.

    `tol` must be at most 1e-3, or the omitted segments would hold the density's own curvature.
    """
    is_large = len(sample.points.x) > 4 * _SEGMENT_COUNT * _RANK_SPACING
    if not is_large or h > _MAX_RELATIVE_BANDWIDTH * tol**2 * sample.approximate_scale:
        return compute_power_spectrum(sample, period, lattice)
    x, weights = sample.sorted_points
    ranks = np.arange(0, len(x), _RANK_SPACING)
    rank_edges = np.linspace(0, len(ranks) - 1, _SEGMENT_COUNT + 1).astype(int)
    mass = _RANK_SPACING / len(x) if weights is None else np.add.reduceat(weights, ranks)[:-1]
    roughness = np.add.reduceat(mass**2 / np.diff(x[ranks]), rank_edges[:-1])  # ∫f² by segment
    edges = np.append(ranks[rank_edges[:-1]], len(x) - 1)
    order = roughness.argsort()
    is_dense = np.empty(_SEGMENT_COUNT, bool)
    is_dense[order] = h * roughness[order].cumsum() / 3 > tol**2
    # Taper the weights over the next segment, since truncation would look like a discontinuity.
    edge_taper = (np.append(is_dense, False) | np.append(False, is_dense)).astype(float)
    left, right = edge_taper[:-1], edge_taper[1:]
    run_edges = np.flatnonzero(np.diff(left + right > 0, prepend=False, append=False))
    power = np.full(lattice.frequency_count + 1, 1 / sample.n)
    for first, last in edges[run_edges].reshape(-1, 2):
        for start in range(first, last + 1, _BLOCK_SIZE):
            # A block includes the preceding half period, whose own pairs are then subtracted.
            overlap_size = start - max(x.searchsorted(x[start] - period / 2), first)
            rows = slice(start - overlap_size, min(start + _BLOCK_SIZE, last + 1))
            taper = np.interp(x[rows], x[edges], edge_taper)
            tapered = taper * (1 / len(x) if weights is None else weights[rows])
            power += compute_sorted_spectrum(x[rows], tapered, period, lattice)
            overlap = slice(overlap_size)
            power -= compute_sorted_spectrum(x[rows][overlap], tapered[overlap], period, lattice)
            # The spectrum includes these terms i = j.
            power -= taper[overlap_size:] @ tapered[overlap_size:] / sample.n
    omitted_fraction = 1 - (left + right + left * right) / 3  # the mean of 1 - taper² by segment
    power[0] += period * (roughness[~is_dense] @ omitted_fraction[~is_dense])
    return power
