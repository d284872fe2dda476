"""The candidate estimates: local fits on a grid of bandwidths, after several transformations."""

from itertools import compress
from math import ceil, exp, log
from typing import NamedTuple

import numpy as np

from bwlib._data.arrays import Array
from bwlib._local_likelihood.bins import Bins
from bwlib._local_likelihood.constants import LocalLikelihoodConstants
from bwlib._local_likelihood.formulas import fit_log_linear, fit_log_quadratic
from bwlib._local_likelihood.local_moments import compute_local_moments
from bwlib._local_likelihood.support import Support

#: The model families. `IDENTITY` is log-quadratic in x. `BOUNDARY` is log-linear in x, truncated
#: at the boundaries. The others are log-quadratic in a transformation of x: the arsinh of the
#: distance from the median, or the logarithm of the distance from one boundary.
FAMILIES = IDENTITY, BOUNDARY, HEAVY_TAIL, LOWER_POLE, UPPER_POLE = range(5)
#: The ratio of neighbouring bandwidths for `IDENTITY`, and for the other families.
_FINE_RATIO = 2**0.5
_COARSE_RATIO = 3.3
#: The smallest bandwidth of `IDENTITY` and of `BOUNDARY`, in widths of the narrowest bin.
_MIN_BANDWIDTHS_IN_BINS = np.array([[1.6], [30]])
_MAX_GRID_SIZE = 64
#: Pruning drops the bandwidths that are wider than this many of any occupied bin that they resolve.
_MAX_BANDWIDTH_IN_BINS = 4096
#: A candidate is zero in bins that are wider than this many bandwidths.
_MAX_BIN_WIDTH = 2.0
#: That limit by family. Next to its pole a bandwidth is smaller than any bin, but the fit is good.
_MAX_BIN_WIDTHS = np.array([[_MAX_BIN_WIDTH]] * LOWER_POLE + [[np.inf]] * 2, np.float32)
#: The origin of a pole's logarithm lies this many spacings outside the boundary.
_POLE_OFFSET = 1e-3
#: The lower limit of a bin's width in bandwidths, which keeps single precision from underflowing.
_MIN_BIN_WIDTH = 1e-20

#: Each family's decreasing bandwidths, on its transformed scale, in the order of the families.
BandwidthGrids = list[list[float]]


class TransformedBins(NamedTuple):
    """The bins after each family's transformation. The matrices have a row for each family."""

    #: The distance of each bin's mean from the previous one; infinite for the first.
    gaps: Array
    #: Infinite beyond a pole, where the gaps are undefined.
    widths: Array
    #: The distance between the extreme values.
    spans: list[float]


class Candidates(NamedTuple):
    """The fits. Each field but `families` has shape `(candidate_count, bin_count)`."""

    families: Array
    #: The width of the bin in bandwidths, at most `_MAX_BIN_WIDTH`.
    relative_widths: Array
    #: The fitted intensity at the bin's mean times its width, divided by its dispersion.
    expected_counts: Array
    #: The same with one of the bin's observations left out.
    left_out_expected_counts: Array


@np.errstate(all="ignore")
def transform_bins(
    bins: Bins, support: Support, constants: LocalLikelihoodConstants
) -> TransformedBins:
    """Apply each family's monotone transformation y(t) to the bins."""
    lower_end, upper_end = support.ends
    t = np.concatenate((bins.means, support.extremes))
    lower, median, upper = support.quartiles
    # The interquartile range is zero if most values are equal.
    core = constants.linear_core_in_iqr * (upper - lower) or lower_end.spacing
    deviations = t - median
    # Row `family` is dt / dy, which is zero beyond a pole.
    jacobians = np.ones((len(FAMILIES), len(t)))
    jacobians[HEAVY_TAIL] = np.hypot(deviations, core)
    # An observation may lie on a given bound, where the logarithm is infinite.
    jacobians[LOWER_POLE] = t - lower_end.boundary + _POLE_OFFSET * lower_end.spacing
    jacobians[UPPER_POLE] = upper_end.boundary - t + _POLE_OFFSET * upper_end.spacing
    np.maximum(jacobians, 0, out=jacobians)
    y = np.log(jacobians)
    y[:HEAVY_TAIL] = t
    # This is arsinh(deviations / core), without overflow.
    y[HEAVY_TAIL] = np.copysign(
        np.log(abs(deviations) + jacobians[HEAVY_TAIL]) - log(core), deviations
    )
    gaps = np.empty(y.shape)
    gaps[:, 0] = np.inf
    gaps[:, 1:] = abs(y[:, 1:] - y[:, :-1])
    return TransformedBins(gaps[:, :-2], bins.widths / jacobians[:, :-2], gaps[:, -1].tolist())


def _build_geometric_grid(largest: float, smallest: float, ratio: float) -> list[float]:
    start = log(largest)
    step = log(ratio)
    step_count = max(int((start - log(smallest)) / step), 0)
    return [exp(start - step * index) for index in range(step_count + 1)]


def _prune_grid(grid: list[float], bins: Bins) -> list[float]:
    """Limit the size of a grid that spans many orders of magnitude, as an outlier makes it."""
    if len(grid) <= _MAX_GRID_SIZE:
        return grid
    widths = np.sort(bins.widths[bins.counts > 0])
    first, stop = widths.searchsorted(np.outer([1 / _MAX_BANDWIDTH_IN_BINS, _MAX_BIN_WIDTH], grid))
    useful = [grid[0], *compress(grid[1:], (stop > first)[1:])]
    return useful[:: ceil(len(useful) / _MAX_GRID_SIZE)]


def build_bandwidth_grids(
    bins: Bins, spans: list[float], support: Support, constants: LocalLikelihoodConstants
) -> BandwidthGrids:
    """Build each family's grid, from the span of the data down to the smallest useful bandwidth."""
    # Fixed fractions of this length let `fit_log_linear` reuse its tables.
    length = support.ends[1].boundary - support.ends[0].boundary
    smallest = np.maximum(bins.min_bandwidths, _MIN_BANDWIDTHS_IN_BINS * bins.widths).min(axis=1)
    identity_grid = _build_geometric_grid(spans[IDENTITY] / 2, smallest[IDENTITY], _FINE_RATIO)
    del identity_grid[1:4]  # from a half to an eighth of the span, the fits differ little
    grids = [
        identity_grid,
        _build_geometric_grid(length, smallest[BOUNDARY], _COARSE_RATIO),
    ]
    grids = [_prune_grid(grid, bins) for grid in grids]
    for span in spans[HEAVY_TAIL:]:
        grids.append(
            _build_geometric_grid(span / 2, constants.min_log_scale_bandwidth, _COARSE_RATIO)
        )
    return [[] if family in constants.excluded_families else grids[family] for family in FAMILIES]


def fit_candidates(
    grids: BandwidthGrids,
    bins: Bins,
    transformed: TransformedBins,
    support: Support,
    constants: LocalLikelihoodConstants,
) -> Candidates:
    """Evaluate every candidate at the mean of every bin."""
    families = np.array([family for family in FAMILIES for _ in grids[family]])
    inverse_bandwidths = np.array([1 / h for grid in grids for h in grid])[:, None]
    widths = transformed.widths.take(families, axis=0) * inverse_bandwidths
    relative_widths = widths.astype(np.float32)
    is_resolved = relative_widths < _MAX_BIN_WIDTHS.take(families, axis=0)

    # Unresolved bins lose their counts and their length, and separate the bins on either side.
    is_unresolved = ~is_resolved.ravel()
    gaps = transformed.gaps.take(families, axis=0) * inverse_bandwidths
    gaps.ravel()[1:][is_unresolved[:-1]] = np.inf
    gaps.ravel()[is_unresolved] = 0
    counts = bins.counts.astype(np.float32) * is_resolved
    moments = compute_local_moments(gaps, counts)
    # The shrinkage counts independent observations, of which heavy weights leave fewer.
    moments /= bins.dispersions.astype(np.float32)
    weights = moments[:1].repeat(2, axis=0)
    weights[1] -= (bins.left_out_counts / bins.dispersions).astype(np.float32)
    fits = fit_log_quadratic((weights, moments[1], moments[2]), constants)

    if grids[BOUNDARY]:
        rows = slice(len(grids[IDENTITY]), len(grids[IDENTITY]) + len(grids[BOUNDARY]))
        low, high = ((end.boundary - bins.means) * inverse_bandwidths[rows] for end in support.ends)
        linear_fits = fit_log_linear((weights[:, rows], moments[1, rows]), low, high)
        fits[:, rows] = linear_fits * _compute_boundary_taper(bins.means, support, constants)

    fits *= np.where(is_resolved, relative_widths, 0)
    relative_widths = relative_widths.clip(_MIN_BIN_WIDTH, _MAX_BIN_WIDTH)
    return Candidates(families, relative_widths, fits[0], fits[1])


def _compute_boundary_taper(
    t: Array, support: Support, constants: LocalLikelihoodConstants
) -> Array:
    """Compute a factor that leaves one observation's probability beyond an estimated boundary."""
    exponent = constants.boundary_decay_exponent
    rates = [1 / ((exponent - 1) * end.spacing) for end in support.ends]
    return (1 + support.measure_excess(t, rates)) ** -exponent
