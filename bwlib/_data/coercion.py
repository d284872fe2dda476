"""Conversion of any container of real numbers to an array, without loss of precision."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from bwlib._data.arrays import Array

_MAX_INT64 = 2**63 - 1
#: Double precision represents every integer up to this magnitude.
_MAX_EXACT_INTEGER = 2**53
_TEXT = "text; convert it to numbers first, for instance with pandas.to_numeric"
_TIMES = "dates or durations; convert them to numbers first, such as (t - t.min()) / one_day"
_COMPLEX = "complex numbers; pass their real part, imaginary part or modulus"
_RAGGED = "rows of different lengths; pass one sample at a time, or pad with NaN and omit it"
_DESCRIPTION_BY_KIND = {"U": _TEXT, "S": _TEXT, "T": _TEXT, "M": _TIMES, "m": _TIMES, "c": _COMPLEX}


def get_mask(data: object) -> Array | None:
    """Return the mask of a NumPy or Astropy masked array, or None if no entry is masked."""
    is_subclass = type(data) is not np.ndarray and isinstance(data, np.ndarray)
    mask = getattr(data, "mask", None) if is_subclass else None
    return np.asarray(mask) if mask is not None and mask.any() else None


def fill_masked(values: Array, data: object, fill_value: float = np.nan) -> Array:
    """Return `values`, which has the shape of `data`, with `fill_value` where `data` is masked."""
    mask = get_mask(data)
    return values if mask is None else np.where(mask, fill_value, values)


def get_table_columns(data: Any) -> list[tuple[object, Any]] | None:
    """Return the names and columns of a pandas or polars table or a mapping; otherwise None."""
    table = data.to_dict() if hasattr(data, "get_columns") else data
    is_table = isinstance(table, Mapping) or (hasattr(table, "columns") and hasattr(table, "items"))
    return list(table.items()) if is_table else None


def get_variable_name(data: object) -> str | None:
    """Return the name of a pandas or polars Series or an xarray DataArray, if it has one."""
    name = getattr(data, "name", None)
    return None if name is None else str(name) or None


def convert_to_real_array(data: Any, name: str) -> Array:
    """Return `data` as an array of a real dtype, without a copy where possible."""
    if type(data) is np.ndarray and data.dtype.kind == "f":
        return data
    # Attributes are looked up on the type: a pandas Series would search its index for them.
    if hasattr(type(data), "columns") and (columns := get_table_columns(data)):
        return _convert_table(columns, name)
    has_array = hasattr(type(data), "__array__")
    is_indexable = has_array or hasattr(data, "__getitem__")
    source: Any = list(data) if not is_indexable and isinstance(data, Iterable) else data
    try:
        array = np.asarray(source.__array__() if has_array else source)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, got {_RAGGED}") from error
    kind = array.dtype.kind
    if kind == "f" and array.ndim and _may_hold_rounded_integers(source, array):
        return _convert_objects(np.array(list(source), object), name)
    if kind in "fiub":
        return array
    if kind == "O":
        return _convert_objects(array, name)
    if np.can_cast(array.dtype, np.float32):  # extension dtypes such as bfloat16
        return array.astype(np.float32)
    description = _DESCRIPTION_BY_KIND.get(kind, "records; pass one field")
    raise TypeError(f"{name} must hold real numbers, got {description}")


def _exceeds_exact_integers(array: Array) -> bool:
    low = np.fmin.reduce(array, None, initial=0)
    high = np.fmax.reduce(array, None, initial=0)
    return max(-float(low), float(high)) >= _MAX_EXACT_INTEGER


def _may_hold_rounded_integers(source: Any, array: Array) -> bool:
    """Whether nulls or floats in `source` may have made NumPy round its large integers."""
    dtype = getattr(source, "dtype", "")
    if dtype is array.dtype:
        return False
    may_hold_integers = "int" in str(dtype).lower() or isinstance(source, list | tuple)
    return may_hold_integers and _exceeds_exact_integers(array)


def _convert_table(columns: list[tuple[object, Any]], name: str) -> Array:
    """Convert each column separately: a table's own conversion would turn dates into numbers."""
    arrays = [convert_to_real_array(values, f"column {key!r} of {name}") for key, values in columns]
    has_one_dtype = len({array.dtype for array in arrays}) == 1
    is_exact = has_one_dtype or not any(map(_exceeds_exact_integers, arrays))
    return np.array(arrays, None if is_exact else np.longdouble).T


def _convert_objects(array: Array, name: str) -> Array:
    """Convert an object array to the narrowest of three dtypes that holds it exactly."""
    items = [_convert_item(item, name) for item in array.flat]
    integers = [int(item) for item in items if isinstance(item, Integral)]
    magnitude = max(map(abs, integers), default=0)
    if len(integers) == len(items) and magnitude <= _MAX_INT64:
        return np.array(items, np.int64).reshape(array.shape)
    needs_long_double = _MAX_EXACT_INTEGER < magnitude <= 2 * _MAX_INT64 + 1
    return np.array(items, np.longdouble if needs_long_double else float).reshape(array.shape)


def _convert_item(item: object, name: str) -> object:
    """Return one element of an object array, with None and `pandas.NA` as NaN."""
    if item is None or type(item).__name__ == "NAType":
        return np.nan
    if isinstance(item, Real | Decimal | np.bool_) and not isinstance(item, np.timedelta64):
        return item
    if isinstance(item, str | bytes):
        description = _TEXT
    elif isinstance(item, Mapping):
        description = "a table; pass one column, or see plot_densities and plot_corner"
    elif isinstance(item, Iterable):
        raise ValueError(f"{name} must be rectangular, got {_RAGGED}")
    elif hasattr(item, "isoformat") or hasattr(item, "total_seconds"):
        description = _TIMES
    else:
        description = _COMPLEX if isinstance(item, complex) else f"{type(item).__name__} objects"
    raise TypeError(f"{name} must hold real numbers, got {description}")
