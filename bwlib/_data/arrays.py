"""The array type, and the array operations that several layers share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: One-dimensional and in double precision, unless a docstring gives another shape or type.
Array = NDArray[Any]

#: The number of values processed at a time, so that temporaries stay in the CPU cache.
BLOCK_SIZE = 2**15


def split_into_blocks(size: int, block_size: int = BLOCK_SIZE) -> list[slice]:
    """Return slices that cover `range(size)`, none longer than `block_size`."""
    return [slice(start, min(start + block_size, size)) for start in range(0, size, block_size)]


def index_optional(array: Array | None, index: Array | slice | int) -> Array | None:
    """Return `array[index]`, or None if `array` is None."""
    return None if array is None else array[index]


def evaluate_polynomial(coefficients: Iterable[Array | float], u: Array) -> Array:
    """Apply Horner's rule, highest power first. The first coefficient's array is overwritten."""
    total, *lower_coefficients = coefficients
    assert isinstance(total, np.ndarray)
    for coefficient in lower_coefficients:
        total *= u
        total += coefficient
    return total


def view_sliding_windows(values: Array, length: int, stride: int = 1) -> Array:
    """Return a view of contiguous `values` whose row i is `values[i * stride :][:length]`.

    It is `sliding_window_view` without the checks, which take a fifth of a small estimate's time.
    """
    shape = ((len(values) - length) // stride + 1, length)
    strides = (stride * values.itemsize, values.itemsize)
    return np.ndarray(shape, values.dtype, values, strides=strides)


def find_run_edges(values: Array) -> Array:
    """Return the start index of each run of equal `values`, followed by `len(values)`."""
    is_edge = np.empty(len(values) + 1, bool)
    is_edge[0] = is_edge[-1] = True
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    return is_edge.nonzero()[0]


def find_nearest(sorted_values: Array, x: Array) -> Array:
    """Return the index of the nearest of `sorted_values` to each of `x`."""
    above = np.minimum(sorted_values.searchsorted(x), len(sorted_values) - 1)
    below = np.maximum(above - 1, 0)
    return np.where(x - sorted_values[below] < sorted_values[above] - x, below, above)


def expand_index_ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Return every `(i, j)` with `starts[i] <= j < stops[i]`, as two arrays."""
    lengths = stops - starts
    i = np.arange(len(starts)).repeat(lengths)
    return i, np.arange(len(i)) + (stops - lengths.cumsum()).repeat(lengths)
