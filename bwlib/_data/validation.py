"""Validation of the caller's data, weights, counts, bounds and period."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from bwlib._data.arrays import Array, index_optional
from bwlib._data.coercion import convert_to_real_array, fill_masked, get_mask
from bwlib._data.domain import UNBOUNDED, Domain
from bwlib._data.order_statistics import find_extremes
from bwlib._data.periodic_domain import PeriodicDomain
from bwlib._data.sample import Sample
from bwlib._data.scaling import IDENTITY_SCALING, Scaling, choose_scaling, needs_scaling
from bwlib._data.variable import DegenerateSampleError, Variable

#: The caller's `bounds=`, in the data's units, with None for no bound.
Bounds = tuple[float | None, float | None]

_SIGNED_WEIGHTS_REMEDY = (
    "; for signed weights, give kde the positive and the negative rows separately, with one "
    "bandwidth, and subtract the two curves, each times its total weight"
)


class NonFiniteError(ValueError):
    """A row that is not excluded holds NaN or infinity. `nan_policy="propagate"` catches it."""


def validate_sample(
    data: ArrayLike,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    bounds: Bounds | None = None,
    period: float | None = None,
    *,
    omit_nan: bool = False,
    copy: bool = False,
    name: str = "x",
) -> Variable:
    """Validate one variable, which may still be constant.

    `data` has the shape (row_count,), or (chain_count, row_count) for chains to be pooled. Masked
    rows and rows of zero weight are excluded. With `copy`, the result shares no memory with the
    arguments. Error messages call the variable `name`.
    """
    array = convert_to_real_array(data, name)
    x = array.ravel() if array.ndim != 1 else array
    importance = _convert_weights(weights, "weights", x.size)
    row_counts = _convert_weights(counts, "counts", x.size)
    chain_starts = np.arange(1, len(array)) * array.shape[1] if array.ndim > 1 else None

    is_excluded = _find_excluded_rows(data, x, omit_nan)
    for column in (importance, row_counts):
        if column is not None and not column.all():
            is_excluded = (column == 0) if is_excluded is None else is_excluded | (column == 0)
    if is_excluded is not None:
        is_kept = ~is_excluded
        x = x[is_kept]
        importance = index_optional(importance, is_kept)
        row_counts = index_optional(row_counts, is_kept)
        if chain_starts is not None:
            chain_starts = np.flatnonzero(is_kept).searchsorted(chain_starts)
    elif copy:
        x = x.copy()
        importance = None if importance is None else importance.copy()
        row_counts = None if row_counts is None else row_counts.copy()
    if not x.size:
        raise DegenerateSampleError(
            f"{name} must not be empty, got no row that is present and does not have weight zero"
        )
    if importance is not None or row_counts is not None:
        _check_finite(x, name)  # reported first: a missing value often has a missing weight
        importance = _validate_weights(importance, row_counts)
    if period is not None:
        x = _wrap_to_period(x, period, bounds)

    sample = Sample(x, importance, row_counts, chain_starts=chain_starts)
    scaling = IDENTITY_SCALING
    if needs_scaling(sample.low, sample.high, x.dtype):
        _check_finite(x, name)
        scaling = choose_scaling(x)
        sample = Sample(scaling.apply(x), importance, row_counts, chain_starts=chain_starts)
    if period is not None:
        return Variable(sample, scaling, PeriodicDomain(0.0, float(period / scaling.unit)))
    domain = UNBOUNDED if bounds is None else _validate_bounds(bounds, sample, scaling, name)
    return Variable(sample, scaling, domain)


def validate_columns(
    columns: Mapping[str, ArrayLike],
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    bounds: Sequence[Bounds | None] | None = None,
    *,
    omit_nan: bool = False,
    copy: bool = False,
) -> list[Variable]:
    """Validate several variables by name. A row that one of them excludes is excluded from all."""
    arrays = {name: convert_to_real_array(data, name) for name, data in columns.items()}
    shapes = {name: array.shape for name, array in arrays.items()}
    if len(set(shapes.values())) > 1:
        raise ValueError(f"the variables must be of one length, got the shapes {shapes}")
    masks = (_find_excluded_rows(columns[name], x, omit_nan) for name, x in arrays.items())
    is_excluded = np.logical_or.reduce([mask for mask in masks if mask is not None])
    return [
        validate_sample(
            np.ma.array(x, mask=is_excluded), weights, counts, ends, copy=copy, name=name
        )
        for (name, x), ends in zip(arrays.items(), bounds or [None] * len(arrays), strict=True)
    ]


def _find_excluded_rows(data: ArrayLike, x: Array, omit_nan: bool) -> Array | None:
    """Flag the masked rows and, with `omit_nan`, the non-finite ones. None if there are none."""
    mask = get_mask(data)
    if omit_nan and not np.isfinite(x).all():
        return ~np.isfinite(x).ravel() | (mask is not None and mask.ravel())
    return None if mask is None else mask.ravel()


def _check_finite(x: Array, name: str) -> None:
    if not np.isfinite(find_extremes(x)).all() and (count := np.count_nonzero(~np.isfinite(x))):
        raise NonFiniteError(
            f"{name} must be finite, got {count} non-finite value(s), NaN or infinite; "
            "remove their rows or pass nan_policy='omit'"
        )


def _convert_weights(data: ArrayLike | None, name: str, row_count: int) -> Array | None:
    """Convert weights or counts to one float per row. A masked entry becomes zero."""
    if data is None:
        return None
    values = convert_to_real_array(data, name).astype(float, copy=False)
    if values.size != row_count or not values.ndim:
        raise ValueError(f"{name} must have the shape {(row_count,)}, got shape {values.shape}")
    return fill_masked(values, data, 0.0).ravel()


def _validate_weights(importance: Array | None, counts: Array | None) -> Array | None:
    """Check the non-zero weights and counts. Return the weights, or None if they are equal."""
    for name, values in (("counts", counts), ("weights", importance)):
        if values is None:
            continue
        low, high = find_extremes(values)
        if not (low > 0 and high < np.inf):
            remedy = _SIGNED_WEIGHTS_REMEDY if name == "weights" and -np.inf < low < 0 else ""
            value = high if low > 0 else low
            raise ValueError(f"{name} must be finite and not negative, got {value}{remedy}")
    if counts is not None and (fractions := counts[counts != np.floor(counts)]).size:
        raise ValueError(f"counts must be integers, got {fractions[0]}; use weights= for fractions")
    return None if importance is None or not np.ptp(importance) else importance


def _validate_bounds(bounds: Bounds, sample: Sample, scaling: Scaling, name: str) -> Domain:
    """Return the caller's `bounds`, scaled, after checking that they contain the sample."""
    if np.asarray(bounds, object).shape != (2,) or not all(
        bound is None or np.ndim(bound) == 0 for bound in bounds
    ):
        raise ValueError(f"bounds must be (low, high), with None for no bound, got {bounds!r}")
    low, high = (
        float(scaling.apply(convert_to_real_array(default if bound is None else bound, "bounds")))
        for bound, default in zip(bounds, UNBOUNDED, strict=True)
    )
    if not low < high:
        raise ValueError(f"bounds must have low < high, got {bounds!r}")
    # A bound such as 0.1 differs from the same value stored in single precision.
    data_type = sample.values.dtype.type if sample.values.dtype.kind == "f" else float
    with np.errstate(over="ignore"):
        stored_low, stored_high = float(data_type(low)), float(data_type(high))
    if sample.low < min(low, stored_low) or sample.high > max(high, stored_high):
        data_low, data_high = scaling.invert(np.array([sample.low, sample.high]))
        raise ValueError(
            f"{name} must not lie outside {bounds=}, got values from {data_low} to {data_high}"
        )
    return Domain(min(low, float(sample.low)), max(high, float(sample.high)))


def _wrap_to_period(x: Array, period: float, bounds: Bounds | None) -> Array:
    """Reduce `x` to [0, period). Integers are reduced exactly."""
    length = convert_to_real_array(period, "period")
    if length.ndim or length.dtype.kind == "b" or not 0 < length < np.inf:
        raise ValueError(f"period must be a positive number, such as 360 or 24, got {period!r}")
    if bounds is not None:
        raise ValueError(f"period and bounds are mutually exclusive, got {period=}, {bounds=}")
    if x.dtype.kind in "iu" and length % 1 == 0 and length <= np.iinfo(np.int64).max:
        return (x % (np.uint64 if x.dtype.kind == "u" else np.int64)(length.item())).astype(float)
    low, high = find_extremes(x)
    if x.dtype == float and 0 <= low <= high < length:
        return x
    with np.errstate(invalid="ignore"):  # infinities become NaN, which is reported later
        wrapped = (x % np.float64(length)).astype(float, copy=False)
    wrapped[wrapped == length] = 0.0
    return wrapped
