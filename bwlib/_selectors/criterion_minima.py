"""Extend a `CriterionScan` until it holds the required local minimum, and return its index."""

import numpy as np

from bwlib._selectors.criterion_scan import CriterionScan
from bwlib._selectors.tie_checks import is_dominated_by_ties
from bwlib.kernels import GAUSSIAN, compute_gaussian_peak

# Tuned constants.
#: LSCV is about -∫f². Below this, 2% of all pairs still lie within the smallest h of each other.
_UNRESOLVED_VALUE = -0.02
#: With only noise at the smallest h, LSCV is one variance term above its minimum. Less than this
#: fraction of it indicates finer structure.
_MIN_VARIANCE_FRACTION = 0.5
#: Two kernels' criteria differ by noise, of up to this fraction of the variance term.
_KERNEL_NOISE_FRACTION = 0.8
#: The penalty on a minimum of a derivative's criterion, in standard errors.
_STANDARD_ERROR_PENALTY = 3


def _may_have_minimum_below(scan: CriterionScan) -> bool:
    lowest = min(scan.values)
    min_excess = _MIN_VARIANCE_FRACTION * scan.criterion.variance
    return lowest < _UNRESOLVED_VALUE or scan.values[0] - lowest < min_excess


def find_lscv_minimum(scan: CriterionScan) -> tuple[int | None, bool]:
    """Return the lowest minimum, if any, and whether ties make LSCV unbounded below as h → 0."""
    sample = scan.sample
    criterion = scan.criterion
    while (may_lie_below := _may_have_minimum_below(scan)) and not scan.has_only_ties_below():
        scan.extend_down()
    is_unbounded = False
    if sample.has_visible_ties or may_lie_below:  # rare ties would need a sort
        tied_sum = compute_gaussian_peak(criterion.order) * sample.tied_pair_weight
        is_unbounded = criterion.variance + criterion.combine_gaussian_sums(tied_sum, tied_sum) <= 0
    max_h = 2 * sample.compute_robust_scale() if is_unbounded else 8 * (sample.high - sample.low)
    while True:
        minima = scan.minima
        if criterion.order:  # at small h, noise often gives a derivative's global minimum
            variance = 8 * GAUSSIAN.roughness(criterion.order) * scan.compute_close_pair_sums()
            penalties = _STANDARD_ERROR_PENALTY * np.sqrt(variance) / sample.n * scan.scaling
            minima = {index: value + penalties[index] for index, value in minima.items()}
        if is_unbounded:
            is_spurious = is_dominated_by_ties(sample, scan.compute_close_pair_sums())
            minima = {index: value for index, value in minima.items() if not is_spurious[index]}
        lowest = min(minima, key=minima.__getitem__, default=None)
        # Without its offset the criterion increases with h, which bounds it beyond the scan.
        lower_bound = scan.values[-1] - scan.offset * scan.scaling[-1]
        if (lowest is not None and scan.minima[lowest] < lower_bound) or scan.h[-1] > max_h:
            return lowest, is_unbounded
        scan.extend_up()


def bracket_competing_minima(scan: CriterionScan, index: int) -> tuple[float, float]:
    """Return the range of h in which another kernel's LSCV may have its global minimum."""
    variance = scan.criterion.variance * np.maximum(scan.scaling, 3 * scan.scaling[index])
    candidates = scan.h[
        np.array(scan.values) - scan.minima[index] < _KERNEL_NOISE_FRACTION * variance
    ]
    return min(scan.h[index], candidates[0]) / 2, candidates[-1] * 1.5


def find_bcv_minimum(scan: CriterionScan, max_h: float) -> int | None:
    """Return the lowest admissible minimum up to `max_h`, or else the first minimum, if any.

    A minimum is admissible if the squared bias is below the variance. At an optimum it is 1/4.
    """
    max_numerator = 2 * scan.criterion.variance
    optimal_numerator = 1.25 * scan.criterion.variance
    while True:
        indices = [index for index in scan.minima if scan.h[index] <= max_h]
        admissible = [index for index in indices if scan.numerators[index] <= max_numerator]
        lowest = min(admissible, key=scan.minima.__getitem__, default=None)
        # The criterion is at least offset / h. With no minimum yet, continue while bias remains.
        is_biased = scan.values[0] > optimal_numerator or scan.values[0] < scan.values[1]
        may_lie_below = is_biased if lowest is None else scan.offset < scan.minima[lowest]
        if not may_lie_below or scan.has_only_ties_below():
            return min(indices, default=None) if lowest is None else lowest
        scan.extend_down()
