"""The empirical distribution function (ECDF) that `agreement` tests a fit against.

It is evaluated at *cuts*. Those of exact data are the bin edges. Those of coarsened data are the
ends of the values' intervals, with tolerances for the probability that may move within an interval.
"""

from sys import float_info
from typing import NamedTuple

import numpy as np

from bwlib._coarsening import Coarsening
from bwlib._data.arrays import Array, split_into_blocks
from bwlib._local_likelihood.bins import Bins, compute_min_widths
from bwlib._local_likelihood.constants import LocalLikelihoodConstants
from bwlib._local_likelihood.observations import Observations

#: A larger `adjust` is clipped to this in the tolerances, which every fit then meets.
_MAX_ADJUST = 100
#: The radius of a reported interval in its widths: under a half, as gaps vary a little.
_INTERVAL_RADIUS = 0.45
#: Coarsened data get further cuts beside the quantiles of these probabilities.
_CUT_PROBABILITIES = (np.arange(200) + 0.5) / 200
#: A smaller gap, relative to the step, shows exact values among the rounded ones.
_MIN_GRID_GAP = 0.008
_HALF_SIDES = np.array([[-0.5], [0.5]])
_ADJACENT_BIN_OFFSETS = np.arange(-2, 1)[:, None]


class EcdfConstraints(NamedTuple):
    """The empirical distribution function at cut points that split no rounding interval."""

    #: The increasing cut points. The first and the last are the ends of the bins.
    cuts: Array
    ecdf: Array
    #: The probability that smoothing within a reported interval may move across each cut.
    band_tolerances: Array
    #: That plus a tolerance for irregular grids and heavy weights, for the interval tests.
    interval_tolerances: Array
    #: The effective sample size, divided by the dispersion at each cut.
    sizes: Array
    #: The largest allowed distance between the fitted and the empirical distribution function.
    max_distance: float
    #: Added to the critical z-score of every interval.
    z_score_margin: float


def _choose_cuts(observations: Observations, edges: Array) -> Array:
    """Return the ends of the values' intervals; of many values, only some quantiles have cuts.

    A value's interval is the widest of its rounding interval, the smallest resolved scale and the
    gap to its nearest neighbour, but ends at the midpoints to its neighbours.
    """
    x = observations.x
    if len(x) <= len(_CUT_PROBABILITIES):
        indices = np.arange(len(x))
    else:
        # The bins assume the coarsening, which may be wrong, so the edges alone would not do.
        quantiles = observations.ranks[1:].searchsorted(_CUT_PROBABILITIES * observations.size)
        indices = np.union1d(quantiles, x[:-1].searchsorted(edges))
    neighbours = observations.get_neighbours(indices)
    gaps = neighbours[1:] - neighbours[:-1]
    gaps[gaps == 0] = np.inf
    widths = np.maximum(np.minimum(gaps[0], gaps[1]), observations.min_scale)
    if observations.steps is not None:
        widths = np.maximum(widths, observations.steps[indices])
    return (neighbours[1] + np.minimum(widths, gaps) * _HALF_SIDES).ravel("F")


def _remove_close_cuts(cuts: Array, edges: Array) -> Array:
    """Return those of the sorted `cuts` that floating point resolves, between the outer `edges`."""
    previous = np.maximum.accumulate(np.concatenate((edges[:1], cuts[:-1])))
    is_kept = np.minimum(cuts - previous, edges[-1] - cuts) > compute_min_widths(cuts)
    return np.concatenate((edges[:1], cuts[is_kept], edges[-1:]))


def _evaluate_ecdf(observations: Observations, cuts: Array) -> Array:
    ecdf = observations.ranks[observations.x.searchsorted(cuts)] / observations.size
    ecdf[-1] = 1  # a value may lie on the upper bound
    return ecdf


def _spread_lattice_values(
    observations: Observations, cuts: Array, spacing: float
) -> tuple[Array, Array, Array]:
    """Return `cuts` with the ends of a lattice's intervals, the ECDF there, and its tolerances.

    The most frequent value of each interval is spread evenly over it, with a tolerance for the
    density's slope. The other values are off the lattice, and keep their probability.
    """
    x = observations.x
    origin = x[observations.counts.argmax()] - spacing / 2
    inner = cuts[1:-1]
    ends = origin + spacing * np.rint((inner - origin) / spacing)
    cuts = _remove_close_cuts(np.union1d(inner, ends), cuts)
    wholes, fractions = np.divmod((cuts - origin) / spacing, 1)
    intervals, indices = np.unique(wholes, return_inverse=True)
    starts, stops = x.searchsorted(origin + spacing * np.array([intervals, intervals + 1]))
    rows = [
        start + observations.counts[start:stop].argmax() if stop > start else 0
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
    ]
    probabilities = (observations.counts[rows] / observations.size * (stops > starts))[indices]
    probabilities[[0, -1]] = 0
    shifts = probabilities * (fractions - (x[rows][indices] < cuts))
    tolerances = probabilities * fractions * (1 - fractions)
    return cuts, _evaluate_ecdf(observations, cuts) + shifts, tolerances


def _compute_irregular_grid_tolerances(
    cuts: Array,
    edges: Array,
    binned_cdf: Array,
    min_scale: float,
    coarsening: Coarsening,
    constants: LocalLikelihoodConstants,
) -> Array | float:
    """Compute the probability that rounding to an irregular grid may have moved across each cut.

    It is twice the probability near the cut, on the side that has less. A grid is irregular if the
    smallest scale that the spectrum resolves is much wider than the local rounding interval.
    """
    ratios = min_scale / (coarsening.get_interval_widths(cuts) + float_info.min)
    irregularity = (ratios - constants.regular_min_scale_in_steps).clip(0, 1)
    if not np.count_nonzero(irregularity):
        return 0.0
    radii = constants.irregular_radius * min_scale * irregularity
    below, centre, above = np.interp([cuts - radii, cuts, cuts + radii], edges, binned_cdf)
    return 2 * np.minimum(centre - below, above - centre)


def _allow_for_coarsening(
    observations: Observations,
    edges: Array,
    binned_cdf: Array,
    max_distance: float,
    coarsening: Coarsening,
    constants: LocalLikelihoodConstants,
) -> tuple[Array, Array, Array, Array]:
    """Return the first four fields of `EcdfConstraints`, for cuts between the values' intervals."""
    x = observations.x
    step = coarsening.step
    fraction = 1 - sum(coarsening.point_masses.values())
    has_wide_heaps = coarsening.heap_spacing > constants.min_heap_spacing_in_steps * step
    allowance = max(constants.max_step_distance / fraction - max_distance, 0)
    if has_wide_heaps:
        allowance = constants.max_heap_distance / fraction

    # The test would force a narrow peak at each point of a lattice that has other values between
    # them. The lattice is that of the heaps, unless the jump in the ECDF at the largest exceeds the
    # band's width, or that of the step if exact and rounded values are mixed.
    spacing = 0.0
    max_jump = 2 * (max_distance + allowance)
    if has_wide_heaps and observations.counts.max() / observations.size < max_jump:
        spacing = coarsening.heap_spacing
    elif any(
        np.count_nonzero(x[1:][block] - x[block] < _MIN_GRID_GAP * step)
        for block in split_into_blocks(len(x) - 1)
    ):
        spacing = step
    cuts = _remove_close_cuts(_choose_cuts(observations, edges), edges)
    ecdf = _evaluate_ecdf(observations, cuts)
    lattice_tolerances: Array | float = 0.0
    if spacing:
        cuts, ecdf, lattice_tolerances = _spread_lattice_values(observations, cuts, spacing)

    # Spreading values over their rounding intervals moves probability across a cut. That is no
    # error where the cut splits a reported interval, as it does beside an off-grid value.
    radius = _INTERVAL_RADIUS * max(step, coarsening.heap_spacing)
    moved = abs(np.interp(cuts, edges, binned_cdf) - ecdf)
    if not has_wide_heaps:
        moved *= x.searchsorted(cuts + radius) > x.searchsorted(cuts - radius)
    band_tolerances = np.minimum(moved, allowance) + lattice_tolerances
    irregular_tolerances = _compute_irregular_grid_tolerances(
        cuts, edges, binned_cdf, observations.min_scale, coarsening, constants
    )
    interval_tolerances = np.maximum(moved, band_tolerances + irregular_tolerances)
    return cuts, ecdf, band_tolerances, interval_tolerances


def build_ecdf_constraints(
    observations: Observations,
    bins: Bins,
    coarsening: Coarsening,
    adjust: float,
    constants: LocalLikelihoodConstants,
) -> EcdfConstraints:
    """Evaluate the empirical distribution function at the cuts, with its tolerances."""
    size = observations.size
    # The limits hold for the whole distribution, of which this is the continuous part.
    fraction = 1 - sum(coarsening.point_masses.values())
    offset, coefficient = constants.max_ecdf_distance
    row_count = max(coarsening.design_effect * coarsening.continuous_sample.n, 2) / fraction
    max_distance = (offset + coefficient / row_count**0.5) / fraction

    cuts = bins.edges
    band_tolerances = interval_tolerances = np.zeros(len(cuts))
    ecdf = np.zeros(len(cuts))
    (bins.counts / size).cumsum(out=ecdf[1:])
    if observations.steps is not None or observations.min_scale or coarsening.design_effect > 1:
        cuts, ecdf, band_tolerances, interval_tolerances = _allow_for_coarsening(
            observations, cuts, ecdf, max_distance, coarsening, constants
        )
    # One observation beside each cut is not tested, so that a heavy weight forces no peak.
    adjacent = bins.edges.searchsorted(cuts) + _ADJACENT_BIN_OFFSETS
    weights = bins.left_out_counts.take(adjacent, mode="clip").max(axis=0) / size
    # The bias that the caller asks for grows as the fourth power of the bandwidth.
    tolerance_factor = min(max(adjust, 1), _MAX_ADJUST) ** 4
    return EcdfConstraints(
        cuts,
        ecdf,
        band_tolerances,
        interval_tolerances + weights,
        size / tolerance_factor**2 / np.interp(cuts, bins.means, bins.dispersions),
        tolerance_factor * max_distance,
        constants.z_score_margin,
    )
