"""Test the fit against the empirical distribution on intervals of every scale, and correct it.

The fit assumes a design effect and rounding intervals, which may be wrong, and its candidates may
not suit the data at all. The test is in the spirit of Davies and Kovac (2004). Where it fails, the
density is rescaled towards the data. The correction is continuous in the data, and is zero for
nearly all clean samples.

A *cell* lies between adjacent cut points, and an *interval* is a run of cells. The *band* is the
Kolmogorov-Smirnov band of radius `max_distance` about the empirical distribution function (ECDF).

1. `constraints.build_ecdf_constraints` evaluates the ECDF at the cuts, with tolerances.
2. `_find_failing_lengths` compares the fit with the count in each interval.
3. `_correct_cdf` computes a target distribution function that passes those tests, within the band.
4. `_rescale_cells` multiplies the density in each cell by its target over its fitted probability.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from bwlib._data.arrays import Array, find_run_edges
from bwlib._local_likelihood.constraints import EcdfConstraints
from bwlib._local_likelihood.log_spline import LogSpline

#: The number of correction passes over all lengths of interval.
_SWEEP_COUNT = 4
_MAX_RESCALING_COUNT = 20
#: The rescaling has converged when the distribution function is this close to its target.
_CONVERGENCE_TOLERANCE = 1e-3
#: One rescaling changes the density by at most this factor, so that it cannot overshoot far.
_MAX_FACTOR = 20
#: A cell with less probability than this, as fitted and as corrected, is hardly rescaled.
_NEGLIGIBLE_PROBABILITY = 1e-7
#: A larger jump in the log factor gets nodes of its own.
_MAX_UNRESOLVED_JUMP = 0.3
#: The probability of an interval may be wrong by this many `max_distance`. The band alone would
#: allow two; a smaller limit lets the smooth correction act before the projection does.
_MAX_INTERVAL_ERROR = 1.5
#: A shift into the band is spread over at least this probability on each side.
_SHIFT_RADIUS = 0.15
#: The lower limit of a probability that is divided by; `cdf` resolves no smaller difference.
_MIN_PROBABILITY = 1e-15
#: A larger interval is tested as if it had this probability; its complement is tested too.
_MAX_PROBABILITY = 0.5


def _subtract_tolerances(
    differences: Array, tolerances: Array, starts: Array, stops: Array
) -> Array:
    """Move each interval's difference towards zero by at most the tolerances at its two ends."""
    thresholds = tolerances[starts] + tolerances[stops]
    return differences - differences.clip(-thresholds, thresholds)


def _compute_interval_corrections(
    cdf: Array, constraints: EcdfConstraints, starts: Array, stops: Array
) -> Array | None:
    """Compute the relative change in probability that each interval needs; None if none does.

    Interval i runs from index `starts[i]` to `stops[i]` of `cuts`. The change is zero while the
    discrepancy is within its tolerance, and complete from 1.5 times that.
    """
    expected = np.maximum(cdf[stops] - cdf[starts], _MIN_PROBABILITY)
    differences = constraints.ecdf[stops] - constraints.ecdf[starts] - expected
    excess = _subtract_tolerances(differences, constraints.interval_tolerances, starts, stops)
    observed = np.maximum(expected + excess, _MIN_PROBABILITY)
    sizes = np.minimum(constraints.sizes[stops], constraints.sizes[starts])
    # The Poisson deviance; divided by 1 - p below, it approximates a squared binomial z-score.
    deviance = 2 * sizes * (observed * np.log(observed / expected) - excess)
    # Small intervals are many, so their critical value is larger (Dümbgen and Walther 2008).
    probabilities = np.minimum(np.maximum(observed, expected), _MAX_PROBABILITY)
    critical_values = np.sqrt(2 - 2 * np.log(probabilities)) + constraints.z_score_margin
    z_scores = np.sqrt(abs(deviance) / (1 - probabilities))
    # The second test does not rely on the design effect.
    distances = abs(excess) / (_MAX_INTERVAL_ERROR * constraints.max_distance)
    discrepancies = np.maximum(z_scores / critical_values, distances)
    if not np.count_nonzero(discrepancies > 1):
        return None
    changes = _subtract_tolerances(differences, constraints.band_tolerances, starts, stops)
    return (2 * discrepancies - 2).clip(0, 1) * changes / expected


@lru_cache(128)
def _list_intervals(cell_count: int) -> tuple[Array, Array]:
    """Return the first and last cut of the intervals of 1, 2, 4, ... cells that end at each cut."""
    lengths = 2 ** np.arange(cell_count.bit_length())[:, None]
    stops = np.arange(1, cell_count + 1)
    return np.maximum(stops - lengths, 0), stops


def _find_failing_lengths(cdf: Array, constraints: EcdfConstraints) -> list[int]:
    """Test the intervals of 1, 2, 4, ... cells, and return the lengths of those that fail."""
    changes = _compute_interval_corrections(cdf, constraints, *_list_intervals(len(cdf) - 1))
    return [] if changes is None else (2 ** np.flatnonzero(changes.any(axis=1))).tolist()


def _correct_intervals(cdf: Array, constraints: EcdfConstraints, length: int) -> Array:
    """Take a Richardson-Lucy step: a cell gets the mean change of its intervals of this length."""
    cell_count = len(cdf) - 1
    stops = np.arange(1, cell_count + length)
    starts = np.maximum(stops - length, 0)
    changes = _compute_interval_corrections(cdf, constraints, starts, np.minimum(stops, cell_count))
    if changes is None:
        return cdf
    factors = 1 + np.correlate(changes, np.full(length, 1 / length))
    corrected = np.zeros(len(cdf))
    (np.maximum(cdf[1:] - cdf[:-1], _MIN_PROBABILITY) * factors).cumsum(out=corrected[1:])
    return corrected / corrected[-1]


def _correct_cdf(cdf: Array, constraints: EcdfConstraints) -> Array | None:
    """Move the fit's `cdf` at the cuts until it passes the tests; None if it already does."""
    original = cdf
    for _ in range(_SWEEP_COUNT):
        lengths = _find_failing_lengths(cdf, constraints)
        if not lengths:
            break
        for length in lengths:
            cdf = _correct_intervals(cdf, constraints, length)
    # Small discrepancies of one sign can still add up, so move into the band.
    radii = constraints.max_distance + constraints.band_tolerances
    if not np.count_nonzero(abs(cdf - constraints.ecdf) > radii):
        return None if cdf is original else cdf
    band = constraints.ecdf - radii, constraints.ecdf + radii
    shifted = cdf + _smooth_shifts(cdf, cdf.clip(*band) - cdf)
    shifted[[0, -1]] = 0, 1
    return np.maximum.accumulate(shifted.clip(0, 1).clip(*band))


def _smooth_shifts(cdf: Array, shifts: Array) -> Array:
    """Return the envelope of raised cosines about the nonzero `shifts` of `cdf`.

    The shifts alone would turn each jump of the ECDF into a narrow peak of the density.
    """
    centres = cdf[shifts != 0, None]
    heights = shifts[shifts != 0, None]
    max_radii = np.where(cdf < centres, centres, 1 - centres).clip(_MIN_PROBABILITY)
    radii = np.minimum(np.maximum(_SHIFT_RADIUS, 4 * abs(heights)), max_radii)
    angles = np.pi * np.minimum(abs(cdf - centres) / radii, 1)
    cosines = heights / 2 * (1 + np.cos(angles.astype(np.float32)))  # ten times faster than double
    return cosines.max(axis=0, initial=0) + cosines.min(axis=0, initial=0)


def _rescale_cells(curve: LogSpline, cuts: Array, log_factors: Array) -> LogSpline:
    """Add `log_factors` to the log density in the cells between `cuts`, with linear transitions.

    The larger a jump, the narrower its transition, which is at most as wide as either cell.
    """
    jumps = abs(log_factors[1:] - log_factors[:-1])
    widths = cuts[1:] - cuts[:-1]
    radii = np.minimum(widths[1:], widths[:-1]) / (2 + 2 * jumps)
    transitions = cuts[1:-1, None] + radii[:, None] * (-1, 1)
    # With a node of its own, a narrow cell can be rescaled without its neighbours.
    centres = cuts[:-1] + widths / 2
    nodes = np.concatenate(
        (curve.nodes, centres, transitions[jumps > _MAX_UNRESOLVED_JUMP].ravel())
    )
    nodes.sort()
    nodes = nodes[find_run_edges(nodes)[:-1]]
    log_densities = curve.interpolate(nodes)
    log_densities += np.interp(nodes, transitions.ravel(), log_factors.repeat(2)[1:-1])
    log_bandwidths = np.interp(nodes, curve.nodes, curve.log_bandwidths)
    return replace(curve, nodes=nodes, log_densities=log_densities, log_bandwidths=log_bandwidths)


def enforce_agreement(curve: LogSpline, constraints: EcdfConstraints) -> LogSpline:
    """Rescale `curve` locally until it passes the tests against `constraints`."""
    cuts = constraints.cuts
    cdf = curve.cdf(cuts)
    cdf[0] = 0
    cdf[-1] = 1
    target = _correct_cdf(cdf, constraints)
    if target is None:
        return curve
    probabilities = target[1:] - target[:-1] + _NEGLIGIBLE_PROBABILITY
    # Rescaling a cell also changes its neighbours, so it is repeated, and the best result is kept.
    errors = []
    curves = []
    for _ in range(_MAX_RESCALING_COUNT):
        factors = probabilities / (cdf[1:] - cdf[:-1] + _NEGLIGIBLE_PROBABILITY)
        curve = _rescale_cells(curve, cuts, np.log(factors.clip(1 / _MAX_FACTOR, _MAX_FACTOR)))
        cdf[1:-1] = curve.cdf(cuts[1:-1])
        errors.append(abs(cdf - target).max())
        curves.append(curve)
        if errors[-1] < _CONVERGENCE_TOLERANCE:
            break
    return curves[np.argmin(errors)]
