"""The largest count that a rounded continuous density could give a value, given its neighbours.

A pole is an integrable singularity of the density, such as that of 1 / √x at zero. A *side* is the
list of the counts on one side of a value, from the nearest outwards.
"""

from collections.abc import Container
from math import exp, hypot, log, sqrt

from bwlib._coarsening.constants import DetectorConstants
from bwlib._data.arrays import Array

#: A power law is fitted to the first k counts of a side and the next k(k + 1), for each of these k.
_POLE_WINDOWS = (1, 2, 3, 4)
_SIDE_LENGTH = 24
#: A side shows a shape if it has this many counts. Fewer may be sentinel values.
_MIN_SIDE_LENGTH = 4

Side = list[float]


class Neighbourhoods:
    """A frequency table whose neighbouring counts are read as Python floats, which is faster."""

    def __init__(self, values: Array, counts: Array, is_break: Array) -> None:
        # A memoryview cannot read a dtype with an explicit byte order, which `view` removes.
        self.values = values.view(float).data
        self.counts = counts.view(float).data
        self.is_break = is_break.data

    def get_side(self, index: int, direction: int, excluded: Container[int]) -> Side:
        """Return the side of `index` in `direction` (±1) less the `excluded`.

        It is empty if a break comes before its first count.
        """
        counts = self.counts
        is_break = self.is_break
        offset = direction > 0
        while not is_break[index + offset]:
            index += direction
            if index not in excluded:
                # The value at the far end is left out, since it may be another pole.
                stop = min(max(index + direction * _SIDE_LENGTH, 0), len(counts) - 1)
                further = range(index + direction, stop, direction)
                return [counts[index], *[counts[i] for i in further if i not in excluded]]
        return []

    def compute_width_ratios(self, index: int, tolerance: float) -> tuple[float, float]:
        """Return the width of the interval at `index` over those on its left and on its right.

        A ratio exceeds 1 only where a fine grid meets a coarse one.
        """
        if not 2 <= index < len(self.values) - 2:
            return 1.0, 1.0
        far_left, left, own, right, far_right = self.values[index - 2 : index + 3]
        left_gap = own - left
        right_gap = right - own
        is_even = abs(left - far_left - left_gap) < tolerance * left_gap
        if is_even and abs(far_right - right - right_gap) < tolerance * right_gap:
            return max(right_gap / left_gap, 1), max(left_gap / right_gap, 1)
        return 1.0, 1.0


def compute_neighbour_count(side: Side, row_count: float) -> float:
    """Return the largest count within about `row_count` rows, which passes over rare values.

    A farther count is lowered by its standard error, and gradually to zero at twice `row_count`.
    """
    largest = passed = side[0] if side else 0.0
    for count in side[1:]:
        if passed >= 2 * row_count:
            break
        if count > largest:
            largest = max(largest, (count - sqrt(count)) * min(2 - passed / row_count, 1))
        passed += count
    return largest


def _compute_slope_limit(side: Side) -> float:
    """Return the count that continuing the logarithmic slope of `side` could give."""
    if len(side) < 2:
        return 0.0
    second = max(side[1:3])  # one of these may be a rare value off the grid
    return side[0] * (side[0] + sqrt(side[0])) / max(second - sqrt(second), 1)


def _compute_pole_limit(
    count: float, side: Side, value_count: int, constants: DetectorConstants
) -> float:
    """Return the limit for a value of this `count` at an end of the data, which may be a pole.

    Beside a pole, the number of rows within a distance d is a power of d, or grows more slowly. So
    from 1 to k + 1 steps it grows by at least the factor by which it grows from there to (k + 1)².
    """
    level = max(side[0], sum(side[:8]) / 8)
    limit = constants.max_pole_ratio * (level + sqrt(level) / 2)
    for k in _POLE_WINDOWS:
        inner = sum(side[:k])
        outer = sum(side[k : k * (k + 2)])
        log_error = sqrt(1 / inner + 1 / max(outer, 1) + 1 / count - 1 / (count + inner))
        # Far from the pole the density may rise again, as a U-shaped one does.
        log_bias = constants.pole_exponent_rise * (k + 1) ** 2 / value_count * log(k + 1)
        max_inner = inner * exp(hypot(log_bias, constants.significance_z_score * log_error))
        if outer > max_inner:
            limit = min(limit, inner * max_inner / (outer - max_inner))
    return limit


def _compute_peak_limit(
    count: float, side: Side, total: float, constants: DetectorConstants
) -> float:
    """Return the limit for a value of this `count` inside the data, which may be a narrow peak."""
    first = side[0]
    second = max(side[1:3])
    return max(
        # It may be one of several heaps or narrow peaks, so the neighbour is sought farther away.
        constants.min_peak_ratio * compute_neighbour_count(side, count),
        # A peak narrower than a step is plausible as far as the grid is coarse, which is measured
        # by the fraction of the rows in three steps.
        constants.max_pole_ratio * first * (3 * first / total),
        # Such a peak still raises the next count.
        first + constants.mass_z_score * (first - second - sqrt(first + second)),
    )


def compute_flank_ratio(drop: float, run_length: int, constants: DetectorConstants) -> float:
    """Return the largest ratio of a count to the next one out, on the flank of a narrow peak.

    The peak covers `run_length` values, and its top is `drop` times that count. A normal peak that
    falls by `drop` over d steps falls by its power (2d + 1) / d² in the next step. Masses side by
    side are more alike than that. Each further value in the run raises the cap on the ratio.
    """
    d = (run_length - 1) / 2
    cap = constants.min_flank_ratio ** (run_length - 1)
    normal_ratio = constants.min_mass_ratio * drop ** ((2 * d + 1) / d**2)
    return min(max(normal_ratio, constants.min_flank_ratio), cap)


def compute_count_limit(
    count: float, sides: list[Side], total: float, value_count: int, constants: DetectorConstants
) -> float:
    """Return the largest plausible count for a rounded value with this `count` and two `sides`.

    Outside its run of candidates there are `total` rows, at `value_count` values.
    """
    long_sides = [side for side in sides if len(side) >= _MIN_SIDE_LENGTH]
    slope_limits = [_compute_slope_limit(side) for side in sides]
    if len(long_sides) == 2:
        limits = [_compute_peak_limit(count, side, total, constants) for side in sides]
        limits.append(min(slope_limits))
    elif long_sides:
        limits = [_compute_pole_limit(count, long_sides[0], value_count, constants)]
        limits += slope_limits
    elif value_count <= 2 * _MIN_SIDE_LENGTH and any(sides):
        return count  # the few values of a discrete variable may have any counts
    else:
        return constants.max_pole_ratio * sum(map(sum, sides))
    # The root of a Poisson count has the standard error 1/2.
    nearest = [other for side in long_sides for other in side[:_MIN_SIDE_LENGTH]]
    return max((sqrt(sum(nearest) / len(nearest)) + constants.mass_z_score / 2) ** 2, *limits)
