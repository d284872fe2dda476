"""The increasing maps of one variable under which the candidates are fitted."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from bwlib._data.arrays import Array, split_into_blocks
from bwlib._local_likelihood import LogSpline
from bwlib._local_likelihood.bins import subdivide_intervals

#: The table of normal scores divides each piece of the marginal into this many parts.
_PARTS_PER_PIECE = 4
#: An even table has so many points between the scores of this size, and this rise per cell at most.
_EVEN_TABLE_SIZE = 4096
_EVEN_TABLE_SCORE = 2.3
_MAX_CELL_RISE = 0.01
#: Standardised values are clipped here, so that their squares are finite.
_MAX_DISTANCE = 1e100


class Standardisation:
    """The affine map that takes the central 80% of a marginal `curve` to a unit interval.

    Its domain ends at the curve's bounds, given or estimated.
    """

    def __init__(self, curve: LogSpline) -> None:
        self._bounds = curve.bounds
        self._origin, high = np.interp([0.1, 0.9], curve.cdf(curve.knots), curve.knots)
        self._unit = high - self._origin
        self.limits = self.apply(np.array(curve.bounds))

    def apply(self, t: Array) -> Array:
        return ((t - self._origin) / self._unit).clip(-_MAX_DISTANCE, _MAX_DISTANCE)

    def invert(self, z: Array) -> Array:
        return z * self._unit + self._origin

    def apply_with_log_slope(self, t: Array) -> tuple[Array, Array]:
        is_outside = (t < self._bounds[0]) | (t > self._bounds[1])
        return self.apply(t), np.where(is_outside, -np.inf, -np.log(self._unit))


class NormalScores:
    """The map `Φ⁻¹(ε + (1 - 2ε) F(t))`, for the marginal `curve` F and ε = 1 / (2n + 2).

    The offset ε keeps the scores finite, so that the estimate has a finite, positive limit at a
    bound wherever the marginal has one. `apply` and `invert` interpolate a table.
    """

    def __init__(self, curve: LogSpline, n: float) -> None:
        self.curve = curve
        self.n = n
        self._offset = 1 / (2 * n + 2)
        #: The standard normal probability between the `limits`.
        self.probability = 1 - 2 * self._offset
        self._knots = subdivide_intervals(curve.knots, _PARTS_PER_PIECE)
        self._probabilities = np.maximum.accumulate(curve.cdf(self._knots))
        self._scores = self._convert_to_scores(self._probabilities)
        self.limits = ndtri([self._offset, 1 - self._offset])

    @cached_property
    def _even_table(self) -> tuple[float, float, Array, Array]:
        """The origin, step, scores and rises of even cells. Outer and steep cells rise by NaN."""
        low, high = self.invert(np.array([-_EVEN_TABLE_SCORE, _EVEN_TABLE_SCORE]))
        edges, step = np.linspace(low, high, _EVEN_TABLE_SIZE, retstep=True)
        scores = np.interp(edges, self._knots, self._scores)
        rises = np.diff(scores)
        rises[rises > _MAX_CELL_RISE] = np.nan
        rises[[0, -1]] = np.nan
        return low, float(step), scores, rises

    def _convert_to_scores(self, probabilities: Array) -> Array:
        return ndtri(self._offset + self.probability * probabilities)

    def apply(self, t: Array) -> Array:
        # Indexing an even table is several times as fast as `np.interp`'s search of the knots.
        origin, step, scores, rises = self._even_table
        positions = t - origin
        positions /= step
        cells = np.floor(positions.clip(0, len(rises) - 1, out=positions))
        indices = cells.astype(np.intp)
        positions -= cells
        positions *= rises.take(indices, mode="wrap")  # the fastest mode
        z = scores.take(indices, mode="wrap")
        z += positions
        unresolved = np.flatnonzero(np.isnan(z))
        z[unresolved] = np.interp(t[unresolved], self._knots, self._scores)
        return z

    def invert(self, z: Array) -> Array:
        return np.interp(z, self._scores, self._knots)

    def apply_with_log_slope(self, t: Array) -> tuple[Array, Array]:
        z = self._convert_to_scores(self.curve.cdf(t))
        constant = np.log(self.probability * np.sqrt(2 * np.pi))
        return z, self.curve.logpdf(t) + z * z / 2 + constant

    def quantise_scores(self, t: Array) -> Array:
        """Compute 16-bit sort keys, which are non-decreasing in `t`."""
        keys = np.empty(len(t), np.int16)
        scale = np.iinfo(np.int16).max / self.limits[1]
        for block in split_into_blocks(len(t)):
            keys[block] = scale * self.apply(t[block])
        return keys

    def interpolate_quantiles(self, intervals: Array, counts: Array, fractions: Array) -> Array:
        """Find the points that cut the probability of `intervals` at `fractions`.

        Column i of `intervals` is the (low, high) of the next `counts[i]` fractions.
        """
        below, above = np.interp(intervals, self._knots, self._probabilities)
        probabilities = below.repeat(counts) + fractions * (above - below).repeat(counts)
        points = np.interp(probabilities, self._probabilities, self._knots)
        return points.clip(*intervals.repeat(counts, axis=1))


Transform = Standardisation | NormalScores
