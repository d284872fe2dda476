"""Generalised Pareto tails, which continue the density beyond the bins."""

from itertools import combinations, pairwise
from math import ceil, inf, log2
from statistics import median
from sys import float_info
from typing import NamedTuple

import numpy as np

from bwlib._data.arrays import Array
from bwlib._local_likelihood.constants import LocalLikelihoodConstants

#: A larger shape would overflow the extreme quantiles.
_MAX_SHAPE = 2.0
#: The shape is estimated from the quantiles up to this probability from each end.
_MAX_TAIL_PROBABILITY = 0.35
#: The log survival probabilities at the knots of a tail.
_KNOT_LOG_SURVIVALS = -np.append(1e-9, np.linspace(0.5, 16, 16))
#: Keeps the knots of a very heavy tail finite.
_MAX_KNOT_DISTANCE = 1e305


class Tail(NamedTuple):
    """A generalised Pareto density of the distance from an outer node of the spline."""

    scale: float
    #: The extreme value index ξ. The density falls as the power 1 + 1 / ξ; exponentially if ξ = 0.
    shape: float = 0.0
    #: The logarithm of the factor by which the density drops at the node.
    log_drop: float = 0.0

    @property
    def exponent(self) -> float:
        """The a in `pdf ~ distance⁻ᵃ`."""
        return 1 + 1 / self.shape if self.shape else inf

    def compute_log_survival(self, distances: Array) -> Array:
        """Compute the log of the fraction of the tail's probability beyond these distances."""
        if not self.shape:
            return -distances / self.scale
        return (np.log(self.scale) - np.log(self.scale + self.shape * distances)) / self.shape

    def compute_knot_distances(self) -> Array:
        """Compute increasing distances that resolve the tail, with 1e-7 of it beyond the last."""
        if not self.shape:
            return -self.scale * _KNOT_LOG_SURVIVALS
        distances = self.scale / self.shape * np.expm1(-self.shape * _KNOT_LOG_SURVIVALS)
        return np.minimum(distances, _MAX_KNOT_DISTANCE)


def choose_tail_ranks(n: float) -> list[int]:
    """Return the ranks 2ᵏ - 1, counted from zero at an end, that `estimate_tail_shape` needs."""
    return [2**power - 1 for power in range(ceil(log2(_MAX_TAIL_PROBABILITY * n)))]


def estimate_tail_shape(
    order_statistics: list[float], min_scale: float, constants: LocalLikelihoodConstants
) -> float:
    """Estimate the extreme value index of a tail; zero unless it is significantly positive.

    The spacing between the order statistics of ranks 2ᵏ and 2ᵏ⁺¹ from the end is proportional to
    2^(-kξ). The Theil-Sen slope of their logarithms is not misled by one outlier or cluster.
    Ties make spacings unreliable below `min_scale`.
    """
    min_spacing = float(min_scale) + float_info.min
    spacings = [max(abs(outer - inner), min_spacing) for outer, inner in pairwise(order_statistics)]
    if len(spacings) < 3:
        return 0.0
    # An exponential tail has equal spacings, so a heavy one must extend further than that.
    extent = sum(spacings) / len(spacings) / ((spacings[-2] + spacings[-1]) / 2)
    if extent <= constants.min_heavy_tail_extent:
        return 0.0
    pairs = combinations(enumerate(map(log2, spacings)), 2)
    shape = median((outer - inner) / (j - i) for (i, outer), (j, inner) in pairs)
    # The estimate's standard error falls about as the power 3/2 of the number of spacings.
    threshold = constants.tail_shape_threshold / len(spacings) ** 1.5
    significance = min(shape / threshold, extent / constants.min_heavy_tail_extent)
    # The shape is zero up to a significance of 1 and unshrunk from 1.5, so it is continuous.
    return min(shape, _MAX_SHAPE) * min(max(2 * (significance - 1), 0), 1)
