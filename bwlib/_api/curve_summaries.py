"""Quantiles, quadrature rules, modes and highest-density regions of any continuous density."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.optimize import brentq
from scipy.optimize.elementwise import find_root
from scipy.special import ndtri, roots_legendre

from bwlib._data.arrays import Array

#: The number of points at which the neighbourhood of a mode is evaluated again.
_REFINEMENT_POINT_COUNT = 17
#: The tolerance of a quantile, relative to the probability of its tail.
_QUANTILE_TOLERANCE = 1e-7
#: The density is lowered by up to this fraction away from the median, to break ties on a plateau.
_TIE_BREAKING_SLOPE = 1e-3
#: The distances of extra knots beyond a curve's own, in units of its outermost interval.
_TAIL_DISTANCES = 2.0 ** np.arange(200)
#: A wide interval between knots gets at most this many extra knots at each end.
_GAP_SUBDIVISION_COUNT = 7
#: The first estimate of a quantile interpolates the knots at these offsets from the next above it.
_INTERPOLATED_KNOTS = np.arange(-5, 5)[:, None]
_GAUSS_NODES, _GAUSS_WEIGHTS = roots_legendre(5)


class Curve(Protocol):
    """A continuous density of unit mass. Its methods take flat arrays of finite, scaled points."""

    @property
    def knots(self) -> Array:
        """Increasing points that resolve the density, with negligible probability beyond them."""

    @property
    def limits(self) -> tuple[float, float]:
        """The support: the density is zero beyond it."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The given or estimated ends of the density, beyond which no grid extends."""

    @property
    def tail_exponents(self) -> tuple[float, float]:
        """The a in `pdf ~ |t|⁻ᵃ` for each tail, which is infinite for a light one."""

    def pdf(self, t: Array) -> Array: ...

    def logpdf(self, t: Array) -> Array: ...

    def cdf(self, t: Array) -> Array: ...

    def sf(self, t: Array) -> Array: ...


def extend_knots(knots: Array, support: tuple[float, float]) -> Array:
    """Return `knots` with geometrically spaced points added in both tails, within `support`."""
    below = knots[0] - (knots[1] - knots[0]) * _TAIL_DISTANCES
    above = knots[-1] + (knots[-1] - knots[-2]) * _TAIL_DISTANCES
    extended = np.unique(np.concatenate((below, knots, above)).clip(*support))
    return extended[np.isfinite(extended)]


def subdivide_gaps(knots: Array) -> Array:
    """Return `knots` with geometrically spaced points added at both ends of each wide interval."""
    widths = np.diff(knots)
    pieces = [knots]
    for sign, inner, outer in ((1, widths[:-1], widths[1:]), (-1, widths[1:], widths[:-1])):
        is_gap = outer > 2 * inner
        distances = np.outer(inner[is_gap], _TAIL_DISTANCES[:_GAP_SUBDIVISION_COUNT])
        points = knots[1:-1][is_gap, None] + sign * distances
        pieces.append(points[distances < outer[is_gap, None]])
    return np.unique(np.concatenate(pieces))


def _interpolate_inverse(knots: Array, knot_cdf: Array, p: Array, upper: Array) -> Array:
    """Estimate how far each quantile lies from knot `upper - 1` towards the next, as a fraction.

    This is Neville's algorithm, on the scale of normal scores, where Gaussian tails are straight.
    """
    indices = _INTERPOLATED_KNOTS + upper
    scores = ndtri(knot_cdf.take(indices, mode="clip")) - ndtri(p)
    table = knots.take(indices, mode="clip") - knots[upper - 1]
    for lag in range(1, len(indices)):
        left, right = scores[:-lag], scores[lag:]
        table = (right * table[:-1] - left * table[1:]) / (right - left)
    fractions = table[0] / (knots[upper] - knots[upper - 1])
    return np.where((fractions > 0) & (fractions < 1), fractions, 0.5)


def invert_cdf(cdf: Callable[[Array], Array], knots: Array, knot_cdf: Array, p: Array) -> Array:
    """Solve `cdf(t) = p` for 0 < p < 1, given the values `knot_cdf` of `cdf` at the `knots`."""
    upper = knot_cdf.searchsorted(p).clip(1, len(knots) - 1)

    def interpolate(fraction: Array, upper: Array) -> Array:
        return knots[upper - 1] + fraction * (knots[upper] - knots[upper - 1])

    def compute_residual(fraction: Array, p: Array, upper: Array) -> Array:
        # The stored values at the two knots keep the root bracketed despite round-off error.
        values = np.where(fraction == 0, knot_cdf[upper - 1], knot_cdf[upper])
        is_interior = (fraction > 0) & (fraction < 1)
        if is_interior.any():
            values = np.where(is_interior, cdf(interpolate(fraction, upper)), values)
        return (values - p) / np.minimum(p, 1 - p)

    # On a smooth curve the first estimate usually suffices, and a search takes five times as long.
    fractions = _interpolate_inverse(knots, knot_cdf, p, upper)
    is_unsolved = abs(compute_residual(fractions, p, upper)) > _QUANTILE_TOLERANCE
    if is_unsolved.any():
        arguments = (p[is_unsolved], upper[is_unsolved])
        tolerances = {"fatol": _QUANTILE_TOLERANCE, "xatol": _QUANTILE_TOLERANCE}
        result = find_root(compute_residual, (0.0, 1.0), args=arguments, tolerances=tolerances)
        fractions[is_unsolved] = result.x
    return interpolate(fractions, upper)


def build_quadrature_rule(curve: Curve, knots: Array) -> tuple[Array, Array]:
    """Return Gauss-Legendre nodes between the `knots`, and the positive probability of each."""
    half_widths = np.diff(knots)[:, None] / 2
    nodes = knots[:-1, None] + half_widths * (1 + _GAUSS_NODES)
    probabilities = curve.pdf(nodes.ravel()).reshape(nodes.shape) * half_widths * _GAUSS_WEIGHTS
    is_positive = probabilities > 0
    return nodes[is_positive], probabilities[is_positive]


def find_modes(
    curve: Curve, min_prominence: float, height_offset: float, period: float | None
) -> Array:
    """Return the locations of the modes, highest first.

    A mode needs the topographic prominence `min_prominence` in `log(f / max f + height_offset)`.
    """
    from scipy.signal import find_peaks  # it takes longer to import than all of bwlib

    t = curve.knots
    f = curve.pdf(t)
    if period:  # start and end at the minimum
        start = f[:-1].argmin()
        t = np.append(t[start:-1], t[: start + 1] + period)
        f = np.append(f[start:-1], f[: start + 1])
    log_heights = np.log(f / f.max() + height_offset)
    padded = np.pad(log_heights, 1, constant_values=-np.inf)
    peaks = find_peaks(padded, prominence=min_prominence)[0] - 1
    # SciPy gives full prominence to each of several peaks of equal height, however shallow the dip.
    valleys = np.minimum.reduceat(log_heights, peaks)[:-1]
    peaks = peaks[np.append(True, log_heights[peaks[1:]] - valleys >= min_prominence)]
    lows, highs = t[np.maximum(peaks - 1, 0)], t[np.minimum(peaks + 1, len(t) - 1)]
    locations, heights = _refine_maxima(curve, lows, highs, period)
    return locations[np.argsort(-heights, kind="stable")]


def _refine_maxima(
    curve: Curve, lows: Array, highs: Array, period: float | None
) -> tuple[Array, Array]:
    """Return the location and height of the maximum in each interval, by a parabola on a grid."""
    t = np.linspace(lows, highs, _REFINEMENT_POINT_COUNT)
    f = curve.pdf((t % period if period else t).ravel()).reshape(t.shape)
    rows = f.argmax(axis=0)
    columns = np.arange(len(lows))
    before, heights, after = (f[(rows + step).clip(0, len(t) - 1), columns] for step in (-1, 0, 1))
    is_interior = (rows > 0) & (rows < len(t) - 1) & (after < heights)
    offsets = np.where(is_interior, (before - after) / (2 * (before - 2 * heights + after)), 0.0)
    locations = t[rows, columns] + offsets * (t[1] - t[0])
    return locations % period if period else locations, heights


def find_highest_density_region(curve: Curve, probability: float) -> Array:
    """Return the intervals, one per row, of the superlevel set that holds `probability`."""
    knot_cdf = curve.cdf(curve.knots)
    heights = curve.pdf(curve.knots) * (1 - _TIE_BREAKING_SLOPE * abs(knot_cdf - 0.5))
    # A height of zero at each end closes the intervals that reach it.
    f = np.pad(heights / heights.max(), 1)
    t = np.pad(curve.knots, 1, "edge")
    F = np.pad(knot_cdf, 1, "edge")

    def find_crossings(log_level: float) -> tuple[Array, Array]:
        """Return where the density crosses a level, and the distribution function there."""
        level = np.exp(log_level)
        i = np.flatnonzero((f[:-1] > level) != (f[1:] > level))
        fraction = (level - f[i]) / (f[i + 1] - f[i])
        area_fraction = fraction * (f[i] + level) / (f[i] + f[i + 1])
        return t[i] + fraction * (t[i + 1] - t[i]), F[i] + area_fraction * (F[i + 1] - F[i])

    def compute_excess_probability(log_level: float) -> float:
        crossing_cdf = find_crossings(log_level)[1]
        return (crossing_cdf[1::2] - crossing_cdf[::2]).sum() - probability

    xtol = 1e-10
    lowest = np.log(max(f[f > 0].min(), 1e-300) / 2)
    has_root = compute_excess_probability(lowest) > 0
    log_level = brentq(compute_excess_probability, lowest, 0.0, xtol=xtol) if has_root else lowest
    return find_crossings(log_level - 2 * xtol)[0].reshape(-1, 2)  # just below, so never empty
