"""Minimise a compact kernel's cross-validation criterion, which has many local minima."""

from fractions import Fraction
from functools import lru_cache
from math import log

import numpy as np

from bwlib._data.arrays import Array
from bwlib._data.piecewise_polynomial import PiecewisePolynomial
from bwlib._data.sample import Sample
from bwlib._selectors.criterion_scan import Criterion, find_local_minima
from bwlib._selectors.options import SelectorOptions
from bwlib._selectors.root_finding import find_nearest_root
from bwlib._summation.distance_sums import DistanceSums
from bwlib.kernels import CompactKernel

# Tuned constants of the beam search.
_INITIAL_LOG_STEP = 0.004
#: Each iteration searches round this many of the lowest values.
_BEAM_WIDTH = 8
#: Each iteration divides the step by this.
_REFINEMENT_FACTOR = 8

# Numerical tolerances.
#: With a smaller step, round-off error would decide among the values.
_MIN_LOG_STEP = 1e-5
#: Binned distances meet this tolerance, for h down to the fraction below of the search's limit.
_BINNED_TOL = 1e-3
_MIN_BINNED_FRACTION = 0.15


@lru_cache(64)
def _build_summand(kernel: CompactKernel, criterion: Criterion) -> PiecewisePolynomial:
    """Return the function L of `Criterion`."""
    sign = (-1) ** (criterion.order // 2)
    parts = (
        (sign * criterion.convolution_factor, kernel.build_self_convolution(criterion.order)),
        (-sign * criterion.kernel_factor, kernel.build_polynomial().differentiate(criterion.order)),
    )
    terms = ((key, Fraction(factor) * c) for factor, part in parts for key, c in part.terms)
    return PiecewisePolynomial(terms)


def minimise_compact_criterion(
    sample: Sample, criterion: Criterion, low: float, high: float, options: SelectorOptions
) -> float | None:
    """Return the lowest local minimum between `low` and `high`, or None if there is none.

    All three are equivalent bandwidths for the Gaussian kernel. Inside, h is in units of `high`.
    """
    kernel = options.kernel
    tol = options.tol
    assert isinstance(kernel, CompactKernel)
    has_jumps = bool(criterion.kernel_factor) and criterion.order == kernel.smoothness
    max_h = high * kernel.canonical_factor(options.derivative)
    prefer_exact = has_jumps or tol < _BINNED_TOL
    sums = DistanceSums(sample, _build_summand(kernel, criterion), max_h, prefer_exact)

    def evaluate_criterion(h: Array) -> Array:
        return (criterion.variance + sums(h)) / h**criterion.power

    def compute_descent_step(bandwidth: float) -> float:
        point = np.array([bandwidth])
        slope = sums(point, slope=True) - criterion.power * (criterion.variance + sums(point))
        return -tol * np.tanh(slope[0])

    step = _INITIAL_LOG_STEP
    h = np.exp(np.arange(log(low / high), 0, step))
    values = evaluate_criterion(h)
    minima = list(find_local_minima(values.tolist()))
    if not minima:
        return None
    interior = slice(minima[0], minima[-1] + 1)  # excludes any descent towards either end
    h, values = h[interior], values[interior]
    if has_jumps and sums.is_exact:  # every minimum is then at a jump or a kink
        knots = np.append(sums.knots, sums.knots / 2)
        h = np.append(h, knots[(knots >= h[0] * (1 - step)) & (knots <= h[-1] * (1 + step))])
        # Just above the jump, so that round-off cannot put the result on its wrong side.
        return high * h[evaluate_criterion(h).argmin()] * (1 + 1e-12)
    sufficient_step = 0.6 * tol  # the best point of such a grid is within tol
    while step > max(sufficient_step, _MIN_LOG_STEP):
        factors = np.exp(np.linspace(-step, step, 2 * _REFINEMENT_FACTOR + 1))
        h = np.outer(h[values.argsort()[:_BEAM_WIDTH]], factors).ravel()
        values = evaluate_criterion(h)
        step /= _REFINEMENT_FACTOR
    best = h[values.argmin()]
    if not sums.is_exact and best < _MIN_BINNED_FRACTION:  # bin again, more finely
        bracket = (high * best / 1.5, high * best * 1.5)
        return minimise_compact_criterion(sample, criterion, *bracket, options)
    if step > sufficient_step:
        return high * find_nearest_root(compute_descent_step, best, step, tol)
    return high * best
