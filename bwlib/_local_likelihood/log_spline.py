"""The fitted density: a cubic spline through its logarithm, with generalised Pareto tails."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, log

import numpy as np
from scipy.special import roots_sh_legendre

from bwlib._data.arrays import Array, evaluate_polynomial, find_run_edges
from bwlib._local_likelihood.bins import subdivide_intervals
from bwlib._local_likelihood.tails import Tail

_QUADRATURE_NODES, _QUADRATURE_WEIGHTS = roots_sh_legendre(6)
_QUADRATURE_POWERS = np.vander(_QUADRATURE_NODES, 4)
#: Maps a piece's rise, its slopes at both ends and its first value to its cubic's coefficients.
_HERMITE_BASIS = np.array([[-2.0, 1, 1, 0], [3, -2, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
#: The overshoot of the log density that the slope limiter allows, so that a peak can be smooth.
_MAX_OVERSHOOT = 0.1
_MIN_KNOT_COUNT = 100


@dataclass(frozen=True, eq=False)
class LogSpline:
    """A probability density. Its methods take and return one-dimensional arrays."""

    #: The increasing points at which the spline interpolates. `knots` refines them for quadrature.
    nodes: Array
    #: The log density at the nodes, up to a constant.
    log_densities: Array
    log_bandwidths: Array
    #: The given bounds. The density is zero beyond them.
    limits: tuple[float, float]
    #: The bounds, given or estimated. A probability of about 1 / n lies beyond an estimated one.
    bounds: tuple[float, float]
    #: The lower and the upper tail. Without them the limits must be the outer nodes.
    tails: tuple[Tail, Tail] = (Tail(1.0), Tail(1.0))
    #: Whether the two limits are the same point of a circle.
    is_periodic: bool = False

    @cached_property
    def knots(self) -> Array:
        """Increasing points that resolve the density, with negligible probability beyond them."""
        below, above = (tail.compute_knot_distances() for tail in self.tails)
        inner = subdivide_intervals(self.nodes, ceil(_MIN_KNOT_COUNT / len(self.nodes)))
        knots = np.concatenate((self.nodes[0] - below[::-1], inner, self.nodes[-1] + above))
        clipped = knots.clip(*self.limits)
        return clipped[find_run_edges(clipped)[:-1]]

    @property
    def tail_exponents(self) -> tuple[float, float]:
        """The a in `pdf ~ |t|⁻ᵃ` for the lower and the upper tail; inf if light or bounded."""
        lower, upper = np.where(
            np.isinf(self.limits), [tail.exponent for tail in self.tails], np.inf
        ).tolist()
        return lower, upper

    @property
    def node_cdf(self) -> Array:
        """The distribution function at the nodes."""
        return self._cumulative_integrals[:-1] / self._cumulative_integrals[-1]

    def interpolate(self, t: Array) -> Array:
        """Evaluate the spline through `log_densities`, which is constant beyond the nodes."""
        piece, u = self._locate_pieces(t)
        return evaluate_polynomial(self._coefficients.take(piece, axis=1), u)

    def logpdf(self, t: Array) -> Array:
        """Return the log density, which is finite everywhere within the given bounds."""
        values = self.interpolate(t)
        values -= log(self._cumulative_integrals[-1])
        for end, is_beyond in ((0, t < self.nodes[0]), (-1, t > self.nodes[-1])):
            if np.count_nonzero(is_beyond):
                tail = self.tails[end]
                log_survival = tail.compute_log_survival(abs(t[is_beyond] - self.nodes[end]))
                values[is_beyond] += tail.log_drop + (1 + tail.shape) * log_survival
                values[(t < self.limits[0]) | (t > self.limits[1])] = -np.inf
        return values

    def pdf(self, t: Array) -> Array:
        """Return the density."""
        return np.exp(self.logpdf(t))

    def cdf(self, t: Array) -> Array:
        """Return the probability below t."""
        piece, u = self._locate_pieces(t)
        integrals = self._cumulative_integrals
        # These are the coefficients of the part of the piece that lies below t.
        coefficients = self._coefficients.take(piece, axis=1)
        for stop in (1, 2, 3):
            coefficients[:stop] *= u
        below = integrals[piece] + _average_exponential(coefficients) * (u * self._widths[piece])
        for end, is_beyond in ((0, t < self.nodes[0]), (-1, t > self.nodes[-1])):
            if np.count_nonzero(is_beyond):
                outer = self._integrate_tail(end, t[is_beyond].clip(*self.limits))
                below[is_beyond] = integrals[-1] - outer if end else outer
        return np.minimum(below / integrals[-1], 1)

    def sf(self, t: Array) -> Array:
        """Return the probability above t, without the cancellation of `1 - cdf`."""
        return self._reflection.cdf(-t)

    def bandwidth(self, t: Array) -> Array:
        """Return the weighted geometric mean of the candidates' bandwidths at t."""
        return np.exp(np.interp(t, self.nodes, self.log_bandwidths))

    def wrap(self, start: float, period: float) -> "LogSpline":
        """Return the period that begins at `start`, as a density on the circle `[0, period]`."""
        inner_nodes = self.nodes[(self.nodes >= start) & (self.nodes < start + period)]
        nodes = np.unique(np.concatenate(([0, period], inner_nodes % period)))
        # The fit is only nearly periodic. Blending it into the next period makes it exactly so.
        t = start + (nodes - start + period / 2) % period - period / 2
        weight = (1 + np.sin(np.pi * (2 * (t - start) / period).clip(-0.5, 0.5))) / 2
        log_densities = weight * self.logpdf(t) + (1 - weight) * self.logpdf(t + period)
        bandwidths = weight * self.bandwidth(t) + (1 - weight) * self.bandwidth(t + period)
        limits = (0.0, period)
        return LogSpline(nodes, log_densities, np.log(bandwidths), limits, limits, is_periodic=True)

    @cached_property
    def _reflection(self) -> "LogSpline":
        """The density of -X."""
        limits = (-self.limits[1], -self.limits[0])
        columns = -self.nodes[::-1], self.log_densities[::-1], self.log_bandwidths[::-1]
        return LogSpline(*columns, limits, limits, self.tails[::-1], self.is_periodic)

    @cached_property
    def _widths(self) -> Array:
        """The width of each piece. The last node starts a piece of zero width."""
        widths = np.zeros(len(self.nodes))
        np.subtract(self.nodes[1:], self.nodes[:-1], out=widths[:-1])
        return widths

    @cached_property
    def _coefficients(self) -> Array:
        """Each piece's cubic in its own u from 0 to 1, highest power first.

        SciPy's splines divide by the cube of a piece's width, which overflows for narrow pieces.
        """
        widths = self._widths[:-1]
        rises = self.log_densities[1:] - self.log_densities[:-1]
        # The pieces on either side of each node. An end has the same one twice, unless periodic.
        adjacent = np.arange(-1, len(widths) + 1)
        adjacent[0], adjacent[-1] = (-1, 0) if self.is_periodic else (0, -1)
        lengths = widths[adjacent]
        secants = rises[adjacent] / lengths
        spans = lengths[1:] + lengths[:-1]
        slopes = (lengths[1:] * secants[:-1] + lengths[:-1] * secants[1:]) / spans
        # Fritsch and Carlson's limiter: a jump on one side must not overshoot on the other.
        magnitudes = abs(secants)
        max_slopes = 3 * np.minimum(magnitudes[1:], magnitudes[:-1]) + _MAX_OVERSHOOT / spans
        slopes = slopes.clip(-max_slopes, max_slopes)
        terms = np.zeros((4, len(self.nodes)))
        terms[0, :-1] = rises
        terms[1, :-1] = slopes[:-1] * widths
        terms[2, :-1] = slopes[1:] * widths
        terms[3] = self.log_densities
        return _HERMITE_BASIS @ terms

    @cached_property
    def _cumulative_integrals(self) -> Array:
        """The unnormalised probability below each node, followed by the total."""
        integrals = np.empty(len(self.nodes) + 1)
        integrals[1:] = _average_exponential(self._coefficients) * self._widths
        for end in (0, -1):
            integrals[end] = self._integrate_tail(end, self.nodes[end])
        return integrals.cumsum()

    def _locate_pieces(self, t: Array) -> tuple[Array, Array]:
        """Return the index of the piece nearest to each t, and the position u within it."""
        positions = np.interp(t, self.nodes, np.arange(float(len(self.nodes))))
        piece = positions.astype(np.intp)
        return piece, positions - piece

    def _integrate_tail(self, end: int, t: Array) -> Array:
        """Integrate the lower (`end` = 0) or upper (-1) tail from each t out to its limit."""
        tail = self.tails[end]
        log_total = self.log_densities[end] + tail.log_drop + log(tail.scale)
        from_t, from_limit = (
            np.exp(log_total + tail.compute_log_survival(abs(start - self.nodes[end])))
            for start in (t, self.limits[end])
        )
        return from_t - from_limit


def _average_exponential(coefficients: Array) -> Array:
    """Return the mean over [0, 1] of the exponential of each cubic (column)."""
    return _QUADRATURE_WEIGHTS @ np.exp(_QUADRATURE_POWERS @ coefficients)
