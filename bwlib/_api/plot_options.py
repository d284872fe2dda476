"""Conversion of estimates, table columns and plot options to the input of `bwlib._plotting`."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bwlib._api.options import validate_positive_number
from bwlib._data.arrays import Array
from bwlib._data.coercion import convert_to_real_array, fill_masked
from bwlib._data.variable import Variable
from bwlib._plotting.axis_density import AxisDensity, PlottableDistribution


def get_column(columns: dict[Any, Any], key: Hashable, parameter: str) -> Any:
    """Get the column named `key`, which the caller passed as `parameter`."""
    if not isinstance(key, Hashable) or key not in columns:
        raise ValueError(
            f"{parameter} must name a column of data, one of {list(columns)!r:.400}, "
            f"got {parameter}={key!r:.80}"
        )
    return columns[key]


def convert_column(column: Any, key: Hashable) -> Array:
    """Convert `column`, named `key`, to floats, with NaN for a masked entry."""
    values = convert_to_real_array(column, f"column {key!r}").astype(float, copy=False)
    return fill_masked(values, column)


def is_numeric_column(column: Any) -> bool:
    """Test whether `column` holds at least one finite number, and is not Boolean or categorical."""
    if any(kind in str(getattr(column, "dtype", "")).lower() for kind in ("bool", "categor")):
        return False
    try:
        is_boolean = convert_to_real_array(column, "").dtype == bool
        return not is_boolean and bool(np.isfinite(convert_column(column, "")).any())
    except (TypeError, ValueError):
        return False


def validate_log_scale(log_scale: object) -> float | None:
    """Return the base that `log_scale` denotes, or None for a linear axis."""
    if log_scale is None or isinstance(log_scale, bool | np.bool_):
        return 10.0 if log_scale else None
    base = validate_positive_number(log_scale, "log_scale")
    if base <= 1:
        raise ValueError(f"log_scale must be True, False or a base above 1, got {log_scale!r}")
    return base


def validate_plot_limits(
    limits: ArrayLike | None, variable: Variable, density: AxisDensity
) -> tuple[float, float] | None:
    """Return the caller's `limits` in the axis coordinates of `density`."""
    if limits is None:
        return None
    ends = variable.scaling.invert(np.array(variable.validate_limits(limits)))
    if density.log_base and ends[0] <= 0:
        raise ValueError(f"limits must be positive with log_scale, got {limits!r}")
    low, high = density.transform(ends).tolist()
    return low, high


def build_axis_density(
    distribution: PlottableDistribution | None,
    variable: Variable,
    masses: dict[float, float],
    log_base: float | None = None,
) -> AxisDensity:
    """Describe for a plot the `distribution` with point `masses` that was fitted to `variable`."""
    sample = variable.sample
    observed_fractions = {}
    for value, probability in masses.items():
        is_at_value = sample.x == variable.scaling.apply(np.array(value))
        # Near ties add to a point mass without being equal to its value.
        fraction = float(np.average(is_at_value, weights=sample.weights))
        observed_fractions[value] = max(fraction, probability)
    low, high = variable.scaling.invert(np.array([variable.bounds.low, variable.bounds.high]))
    is_periodic = bool(variable.period)
    return AxisDensity(distribution, masses, observed_fractions, (low, high), is_periodic, log_base)
