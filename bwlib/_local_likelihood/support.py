"""Where the data begin and end, and whether they reach the given bounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bwlib._data.arrays import Array
from bwlib._local_likelihood.bins import Quantiles, compute_min_widths
from bwlib._local_likelihood.constants import LocalLikelihoodConstants
from bwlib._local_likelihood.tails import choose_tail_ranks, estimate_tail_shape


class End(NamedTuple):
    """The lower or the upper end of the data."""

    #: The outward direction: -1 at the lower end, and 1 at the upper.
    sign: int
    extreme: float
    #: The mean spacing of the last few observations.
    spacing: float
    #: The distance from the median to the extreme value, plus one spacing.
    radius: float
    #: The degree to which the data reach a given bound, from 0 (far from it, or none) to 1.
    reached_fraction: float
    #: The last point that is certainly in the support: the extreme value, or a reached bound.
    inner_limit: float
    #: Where the density ends if it ends abruptly: at the bound, or a spacing past the data.
    boundary: float
    #: The extreme value index of the tail; zero unless it is significantly heavy.
    tail_shape: float


class Support(NamedTuple):
    """The extent of the data."""

    ends: Sequence[End]
    quartiles: Sequence[float]

    @property
    def extremes(self) -> tuple[float, float]:
        return self.ends[0].extreme, self.ends[1].extreme

    def measure_excess(self, t: Array, rates: Sequence[float]) -> Array:
        """Return the distance of `t` beyond the inner limits, times that end's entry of `rates`."""
        below = (self.ends[0].inner_limit - t) * rates[0]
        above = (t - self.ends[1].inner_limit) * rates[1]
        return np.maximum(np.maximum(below, above), 0)


def estimate_support(
    quantiles: Quantiles,
    bounds: tuple[float, float],
    min_scale: float,
    constants: LocalLikelihoodConstants,
) -> Support:
    """Estimate the spacing at each end of the data, and compare it with the distance to a bound."""
    n, probabilities, locations, _ = quantiles
    counts = min(constants.end_spacing_count, n - 1), min(constants.bound_spacing_count, n - 1)
    lower = [0, 0.25, 0.5] + [rank / (n - 1) for rank in (*counts, *choose_tail_ranks(n))]
    rows = np.interp([lower, [1 - p for p in lower]], probabilities, locations).tolist()
    ends = []
    for sign, bound, row in zip((-1, 1), bounds, rows, strict=True):
        extreme, _, median, near, far, *tail = row
        spacing = max(abs(near - extreme) / counts[0], compute_min_widths(extreme))
        # The last few spacings may be small by chance, and a bound would then look far away.
        wide_spacing = max(spacing, abs(far - extreme) / counts[1])
        max_distance = constants.max_boundary_distance * wide_spacing
        distance = min(abs(float(bound) - extreme), 2 * max_distance)
        reached_fraction = min(2 - distance / max_distance, 1)
        inner_limit = (
            bound if reached_fraction == 1 else extreme + sign * reached_fraction * distance
        )
        boundary = inner_limit + sign * (1 - reached_fraction) * spacing
        radius = abs(extreme - median) + spacing
        shape = estimate_tail_shape(tail, min_scale, constants)
        ends.append(
            End(sign, extreme, spacing, radius, reached_fraction, inner_limit, boundary, shape)
        )
    return Support(ends, (rows[0][1], rows[0][2], rows[1][1]))
