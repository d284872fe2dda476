"""Fit a density to a sample: bin it, average the candidates, add tails, and test the result."""

from math import ceil, inf, log
from typing import NamedTuple

import numpy as np

from bwlib._coarsening import Coarsening
from bwlib._data.arrays import Array
from bwlib._local_likelihood.agreement import enforce_agreement
from bwlib._local_likelihood.bins import (
    Bins,
    Quantiles,
    bin_observations,
    build_bin_edges,
    compute_min_widths,
    compute_quantiles,
    merge_empty_bins,
    subdivide_intervals,
)
from bwlib._local_likelihood.candidates import (
    BOUNDARY,
    HEAVY_TAIL,
    LOWER_POLE,
    UPPER_POLE,
    Candidates,
    build_bandwidth_grids,
    fit_candidates,
    transform_bins,
)
from bwlib._local_likelihood.constants import CONSTANTS, LocalLikelihoodConstants
from bwlib._local_likelihood.constraints import EcdfConstraints, build_ecdf_constraints
from bwlib._local_likelihood.log_spline import LogSpline
from bwlib._local_likelihood.model_averaging import compute_candidate_weights
from bwlib._local_likelihood.observations import collect_observations
from bwlib._local_likelihood.support import End, Support, estimate_support
from bwlib._local_likelihood.tails import Tail

#: Added to the count of every bin, so that the log density is finite.
_BACKGROUND_COUNT = 1e-3
#: The count beyond a soft bound, which is there only to keep the log density finite.
_SOFT_BOUND_COUNT = 1e-6
#: Bins extend this multiple of `End.radius` beyond the data.
_MARGIN_IN_RADII = 3.0
#: A smaller `adjust` would need too many bins.
MIN_ADJUST = 0.05
#: `adjust` splits the bins into at most this many.
_MAX_ADJUSTED_BIN_COUNT = 10_000
#: `adjust` raises no bandwidth beyond this multiple of its grid's largest, to keep the precision.
_MAX_BANDWIDTH_FACTOR = 2
#: The data must span this many of the narrowest bins that floating point allows.
_MIN_BIN_COUNT = 4
#: Periodic data are repeated over this many periods, and the middle one is kept.
_PERIOD_COUNT = 3


@np.errstate(all="ignore")  # only in bins that a candidate does not resolve
def fit_local_likelihood(
    coarsening: Coarsening,
    bounds: tuple[float, float] = (-inf, inf),
    *,
    soft_bounds: tuple[float, float] = (-inf, inf),
    adjust: float = 1.0,
    period: float | None = None,
    constants: LocalLikelihoodConstants = CONSTANTS,
) -> LogSpline:
    """Estimate a density with a locally adaptive bandwidth.

    Parameters
    ----------
    coarsening : Coarsening
        Its continuous sample is fitted, which has at least two unique values, within the bounds.
    bounds : (float, float)
        The density is zero beyond them. A boundary at either end of the data is also estimated.
    soft_bounds : (float, float)
        They are fitted as bounds, but a negligible tail keeps the log density finite beyond them.
    adjust : float
        Multiplies every bandwidth after the weights have been computed.
    period : float, optional
        The values are angles, unwrapped to span less than this. All bounds are then ignored.
    constants : LocalLikelihoodConstants
        The tuned constants.
    """
    if adjust < MIN_ADJUST:
        raise ValueError(
            f"adjust must be at least {MIN_ADJUST}, got {adjust}; kde takes any bandwidth"
        )
    if period is not None:
        return _fit_periodic(coarsening, period, adjust, constants)
    inner_bounds = (max(bounds[0], soft_bounds[0]), min(bounds[1], soft_bounds[1]))
    observations = collect_observations(coarsening)
    quantiles = compute_quantiles(observations, inner_bounds)
    support = estimate_support(quantiles, inner_bounds, observations.min_scale, constants)
    low, high = support.extremes
    min_range = _MIN_BIN_COUNT * compute_min_widths(max(-low, high))
    # Beside point masses the rest may be that narrow, if the bounds leave room for the bins.
    if (inner_bounds[1] - inner_bounds[0] if coarsening.point_masses else high - low) < min_range:
        raise ValueError(
            f"the range of x must be at least {min_range:.3g}, got {high - low:.3g}: the values "
            "differ only in their last digits; subtract their mean"
        )
    edges = merge_empty_bins(
        _build_edges_within_bounds(quantiles, support, inner_bounds), observations.x
    )
    bins = bin_observations(observations, edges, coarsening, constants)
    narrow_bins = bins
    if adjust < 1:
        narrow_edges = _split_bins(edges, adjust)
        narrow_bins = bin_observations(observations, narrow_edges, coarsening, constants)
    spline, boundaries = _average_candidates(bins, narrow_bins, support, adjust, constants)

    tails = []
    estimated_bounds = []
    for index, end in zip((0, -1), support.ends, strict=True):
        # A power law's scale is its shape times the distance from the median to the bins' end.
        shape = end.tail_shape
        scale = end.radius * max(constants.light_tail_scale, (1 + _MARGIN_IN_RADII) * shape)
        edge = edges.item(index)
        if edge == inner_bounds[index]:
            # At a bound, the density drops so that the tail holds only `_SOFT_BOUND_COUNT`.
            log_drop = log(_SOFT_BOUND_COUNT) - log(scale) - spline.log_densities.item(index)
            tails.append(Tail(scale, 0.0, min(log_drop, 0)))
        else:
            tails.append(Tail(scale, shape))
        if boundaries[index]:
            estimated_bounds.append(min(max(end.boundary, edges.item(0)), edges.item(-1)))
        else:  # the bins end at a soft bound that the data reach
            estimated_bounds.append(edge if end.reached_fraction else float(bounds[index]))
    curve = LogSpline(
        *spline, bounds, (estimated_bounds[0], estimated_bounds[1]), (tails[0], tails[1])
    )
    constraints = build_ecdf_constraints(observations, bins, coarsening, adjust, constants)
    return enforce_agreement(curve, constraints)


def _build_edges_within_bounds(
    quantiles: Quantiles, support: Support, bounds: tuple[float, float]
) -> Array:
    """Build the bins and their margins. A bound that the data do not reach moves no inner bin."""
    lower, upper = support.ends
    start, stop = (end.extreme + end.sign * _MARGIN_IN_RADII * end.radius for end in support.ends)
    low = max(start, bounds[0])
    high = min(stop, bounds[1])
    edges = build_bin_edges(
        quantiles,
        low if lower.reached_fraction else start,
        high if upper.reached_fraction else stop,
    )
    # Drop the bins whose centres are beyond a bound.
    first, last = (edges[:-1] / 2 + edges[1:] / 2).searchsorted((low, high))
    edges[first] = low
    edges[last] = high
    return edges[first : last + 1]


def _split_bins(edges: Array, adjust: float) -> Array:
    """Split each bin into equal parts, which resolve bandwidths that are `adjust` times as wide."""
    part_count = min(ceil(1 / adjust), ceil(_MAX_ADJUSTED_BIN_COUNT / len(edges)))
    return subdivide_intervals(edges, part_count)


class _Nodes(NamedTuple):
    """The first three arguments of `LogSpline`."""

    nodes: Array
    log_densities: Array
    log_bandwidths: Array


def _average_candidates(
    bins: Bins,
    narrow_bins: Bins,
    support: Support,
    adjust: float,
    constants: LocalLikelihoodConstants,
    period_count: int = 1,
) -> tuple[_Nodes, list[bool]]:
    """Weight the candidates on `bins`, and average them on `narrow_bins` after `adjust`.

    Also return whether the density ends abruptly at each end of the data.
    """
    transformed = transform_bins(bins, support, constants)
    grids = build_bandwidth_grids(bins, transformed.spans, support, constants)
    candidates = fit_candidates(grids, bins, transformed, support, constants)
    weights = compute_candidate_weights(candidates, bins, support, period_count, constants)
    intensities = _average_intensities(candidates, weights, bins)
    boundaries = []
    for index, pole in ((0, LOWER_POLE), (-1, UPPER_POLE)):
        family_weights = np.bincount(candidates.families, weights[:, index], len(grids))
        boundaries.append(
            family_weights[BOUNDARY] + family_weights[pole] > 0.5
            and _is_level(intensities, bins, support, support.ends[index], constants)
        )
    means = narrow_bins.means
    if adjust != 1:
        weights = np.array([np.interp(means, bins.means, row) for row in weights])
        factor = _MAX_BANDWIDTH_FACTOR
        grids = [[min(adjust * h, factor * grid[0]) for h in grid] for grid in grids]
        transformed = transform_bins(narrow_bins, support, constants)
        candidates = fit_candidates(grids, narrow_bins, transformed, support, constants)
        intensities = _average_intensities(candidates, weights, narrow_bins)

    log_densities = np.log(intensities) + _compute_log_taper(means, support, adjust, constants)
    for end in support.ends:
        if end.tail_shape and period_count == 1:
            log_densities = np.maximum(log_densities, _compute_log_power_law(means, end))
    log_widths = np.einsum("ij,ij->j", weights, np.log(candidates.relative_widths))
    nodes = np.concatenate((bins.edges[:1], means, bins.edges[-1:]))
    log_bandwidths = np.log(narrow_bins.widths) - log_widths
    log_bandwidths = np.concatenate((log_bandwidths[:1], log_bandwidths, log_bandwidths[-1:]))
    return _Nodes(nodes, _extrapolate_to_edges(log_densities, nodes), log_bandwidths), boundaries


def _average_intensities(candidates: Candidates, weights: Array, bins: Bins) -> Array:
    """Return the weighted mean of the candidates, in observations per unit length."""
    counts = np.einsum("ij,ij->j", weights, candidates.expected_counts) * bins.dispersions
    return np.maximum((counts + _BACKGROUND_COUNT) / bins.widths, bins.min_intensities)


def _is_level(
    intensities: Array, bins: Bins, support: Support, end: End, constants: LocalLikelihoodConstants
) -> bool:
    """Return whether the density rises little over the first few spacings from an extreme value."""
    low, high = support.extremes
    depths = end.spacing * np.arange(1, constants.boundary_rise_spacing_count + 1)
    profile = np.interp(end.extreme - end.sign * depths, bins.means, intensities).tolist()
    return depths[-1] < high - low and max(profile) < constants.max_boundary_rise * profile[0]


def _compute_log_taper(
    t: Array, support: Support, adjust: float, constants: LocalLikelihoodConstants
) -> Array:
    """Compute the log of a Gaussian factor that thins a light tail beyond the data.

    Without it, the small weights of the heavy-tailed candidates would dominate the moments.
    """
    width = constants.taper_width * max(adjust, 1)
    rates = [
        max(1 - end.tail_shape / constants.untapered_tail_shape, 0) / (width * end.radius)
        for end in support.ends
    ]
    return -(support.measure_excess(t, rates) ** 2)


def _compute_log_power_law(t: Array, end: End) -> Array:
    """Compute the log intensity of a power law with about one observation beyond the extreme value.

    Every candidate falls faster than that, because its window holds no data there.
    """
    shape = end.tail_shape
    tail = Tail(max(shape * end.radius, end.spacing), shape)
    count = min(shape, 1)  # it vanishes with the shape, for continuity
    distances = end.sign * (t - end.extreme)
    log_intensities = log(count / tail.scale) + (1 + shape) * tail.compute_log_survival(distances)
    return np.where(distances > 0, log_intensities, -inf)


def _extrapolate_to_edges(y: Array, nodes: Array) -> Array:
    """Extend values `y` at the inner `nodes` linearly to the two outer ones."""
    first = y[0] + (y[0] - y[1]) * min((nodes[1] - nodes[0]) / (nodes[2] - nodes[1]), 1)
    last = y[-1] + (y[-1] - y[-2]) * min((nodes[-1] - nodes[-2]) / (nodes[-2] - nodes[-3]), 1)
    return np.concatenate(([first], y, [last]))


def _fit_periodic(
    coarsening: Coarsening, period: float, adjust: float, constants: LocalLikelihoodConstants
) -> LogSpline:
    """Fit consecutive copies of the binned sample, cut at a point that rotates with the data."""
    observations = collect_observations(coarsening)
    start = (observations.x[0] + observations.x[-1] - period) / 2
    interval = (start, start + period)
    quantiles = compute_quantiles(observations, interval)
    min_width = compute_min_widths(_PERIOD_COUNT * period)
    quantiles = quantiles._replace(bin_widths=np.maximum(quantiles.bin_widths, min_width))
    edges = build_bin_edges(quantiles, *interval)
    one_period, narrow = (
        bin_observations(observations, bin_edges, coarsening, constants)
        for bin_edges in (edges, _split_bins(edges, adjust))
    )
    constraints = build_ecdf_constraints(observations, one_period, coarsening, adjust, constants)
    del observations  # to lower the peak memory

    bins = _repeat_bins(one_period, period)
    limits = bins.edges.item(0), bins.edges.item(-1)
    support = estimate_support(quantiles, interval, 0.0, constants)
    ends = [
        end._replace(extreme=limit, reached_fraction=1.0, inner_limit=limit, boundary=limit)
        for end, limit in zip(support.ends, limits, strict=True)
    ]
    excluded = (*constants.excluded_families, HEAVY_TAIL, LOWER_POLE, UPPER_POLE)
    spline, _ = _average_candidates(
        bins,
        _repeat_bins(narrow, period),
        support._replace(ends=ends),
        adjust,
        constants._replace(excluded_families=excluded),
        _PERIOD_COUNT,
    )
    curve = LogSpline(*spline, limits, limits)
    repeated_constraints = EcdfConstraints(
        _repeat_edges(constraints.cuts, period),
        (_repeat_edges(constraints.ecdf, 1) + _PERIOD_COUNT // 2) / _PERIOD_COUNT,
        _repeat_edges(constraints.band_tolerances, 0) / _PERIOD_COUNT,
        _repeat_edges(constraints.interval_tolerances, 0) / _PERIOD_COUNT,
        _repeat_edges(constraints.sizes, 0) * _PERIOD_COUNT,
        constraints.max_distance / _PERIOD_COUNT,
        constraints.z_score_margin,
    )
    return enforce_agreement(curve, repeated_constraints).wrap(start, period)


def _repeat_values(values: Array, shift: float) -> Array:
    """Concatenate copies of `values` that lie `shift` apart, with the original in the middle."""
    return (values + shift * (np.arange(_PERIOD_COUNT)[:, None] - _PERIOD_COUNT // 2)).ravel()


def _repeat_edges(edges: Array, shift: float) -> Array:
    """Do the same for values at bin edges, of which each copy's last is the next one's first."""
    return np.append(_repeat_values(edges[:-1], shift), edges[-1] + shift * (_PERIOD_COUNT // 2))


def _repeat_bins(bins: Bins, period: float) -> Bins:
    """Concatenate copies of `bins` that lie one `period` apart."""
    return Bins(*(np.tile(field, _PERIOD_COUNT) for field in bins))._replace(
        edges=_repeat_edges(bins.edges, period),
        means=_repeat_values(bins.means, period),
    )
