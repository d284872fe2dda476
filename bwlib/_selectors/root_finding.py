"""Find the nearest bandwidth that solves an equation, without a fixed search interval."""

from collections.abc import Callable
from math import exp, inf, log

import numpy as np
from scipy.optimize import brentq

from bwlib._data.arrays import Array

#: Roots that are closer together than this, in log h, may be skipped.
FINE_LOG_STEP = 0.05
#: Maps six values at -2.5, ..., 2.5 to their polynomial's coefficients, lowest power first.
_INTERPOLATION_MATRIX = np.linalg.inv(np.vander(np.arange(6) - 2.5, increasing=True))


def find_nearest_root(
    propose_log_step: Callable[[float], float],
    start: float,
    min_step: float,
    tol: float,
    max_h: float = inf,
) -> float:
    """Return the h nearest `start` at which `propose_log_step(h)` changes sign.

    The search changes log h by the proposed step, or by `min_step` if that is longer. A small
    `min_step` doubles, up to `FINE_LOG_STEP`.
    The result is infinite if the search passes `max_h`.
    """
    log_ratio = 0.0  # log(h / start)
    steps = {log_ratio: propose_log_step(start)}
    direction = 1 if steps[log_ratio] > 0 else -1
    while True:
        previous_log_ratio = log_ratio
        log_ratio += direction * max(min_step, abs(steps[previous_log_ratio]))
        if start * exp(log_ratio) > max_h:
            return inf
        steps[log_ratio] = propose_log_step(start * exp(log_ratio))
        if not steps[log_ratio] * direction > 0:
            break
        min_step = max(min_step, min(2 * min_step, FINE_LOG_STEP))

    width = log_ratio - previous_log_ratio
    slope = (steps[log_ratio] - steps[previous_log_ratio]) / width
    if width**2 <= tol / 10:  # the secant's error is about the width squared
        return start * exp(previous_log_ratio - steps[previous_log_ratio] / slope)

    def compute_residual(point: float) -> float:
        """Return the proposed step, or zero within `tol` of the root, which ends the search."""
        step = steps[point] if point in steps else propose_log_step(start * exp(point))
        return 0.0 if abs(step) < abs(slope) * tol / 4 else step

    # `brentq` leaves its function in a reference cycle. Passed in `args`, the sample is not kept.
    bracket = (previous_log_ratio, log_ratio)
    root = brentq(lambda point, f: f(point), *bracket, args=(compute_residual,), xtol=tol / 4)
    return start * exp(root)


def find_fixed_point(
    F: Callable[[float], float], start: float, min_step: float, tol: float, max_h: float = inf
) -> float:
    """Return the nearest solution of h = F(h) where F(h) - h turns from positive to negative.

    If F is increasing, the step from h to F(h) cannot pass a root. Only a `min_step` can.
    """
    return find_nearest_root(lambda h: log(F(h) / h), start, min_step, tol, max_h)


def _interpolate_root(residuals: list[float]) -> tuple[float, float]:
    """Return a root of six evenly spaced `residuals`, as an index, and a bound on its error.

    The root is that of the interpolating polynomial, where it first falls through zero. The bound
    is the error of cubic interpolation, or infinite if there is no such root.
    """
    for index in range(5):
        if residuals[index] > 0 >= residuals[index + 1]:
            break
    else:
        return 0.0, inf
    a, b, c, d, e, f = _INTERPOLATION_MATRIX.dot(residuals).tolist()
    secant_slope = residuals[index + 1] - residuals[index]
    u = index - 2.5 - residuals[index] / secant_slope
    for _ in range(2):  # Newton's method
        slope = min(b + u * (2 * c + u * (3 * d + u * (4 * e + u * 5 * f))), secant_slope / 2)
        step = (a + u * (b + u * (c + u * (d + u * (e + u * f))))) / slope
        u -= step
    return u + 2.5, abs(step) + (abs(e) + 2 * abs(f)) / abs(slope)


def find_root_on_grid(
    propose_steps: Callable[[Array], Array], grid: Array, start: float, tol: float
) -> float:
    """Return the root of `propose_steps` that the steps lead to from `start`, on an even `grid`.

    The whole grid is evaluated in one call, and refined until interpolation meets `tol`. If the
    steps lead off the grid, the result is where the last one ends.
    """
    steps = propose_steps(grid).tolist()
    spacing = grid.item(1) - grid.item(0)
    index = round((start - grid.item(0)) / spacing)
    direction = 1 if steps[index] > 0 else -1
    while (steps[index] > 0) == (direction > 0):
        if not 0 <= index + direction < len(grid):
            return grid.item(index) + steps[index]
        index += direction
    low, high = sorted((index, index - direction))
    first = min(max(low - 2, 0), len(grid) - 6)
    root, error = _interpolate_root(steps[first : first + 6])
    if spacing < tol / 4:
        return grid.item(low) + spacing / 2
    if low <= first + root <= high and error * spacing < tol / 4:
        return grid.item(first) + root * spacing
    finer_grid = np.linspace(grid[low], grid[high], len(grid))
    return find_root_on_grid(propose_steps, finer_grid, grid.item(index - direction), tol)
