"""Sums by integer bin, and the counts of rounded values without a sort."""

from copy import copy
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from bwlib._data.arrays import BLOCK_SIZE, Array, split_into_blocks

#: Decimal values are counted on a grid of at most this many points, which fits the CPU cache.
_MAX_GRID_SIZE = 2**14
#: The grid's indices, with an offset of up to 16 times as much, are 32-bit integers.
_MAX_GRID_INDEX = 2**26
#: Larger powers of ten are not exact in double precision.
_MAX_DECIMALS = 22


@cache
def _build_empty_row(capacity: int) -> csr_array:
    return csr_array((1, capacity))


def sum_by_bin(bins: Array, values: Array, size: int) -> Array:
    """Return `np.bincount(bins, values, size)`, twice as fast: a sparse row sums duplicates.

    The 32-bit `bins` are overwritten by their remainders modulo the power of two above `size`, so
    that none is out of bounds.
    """
    capacity = 1 << size.bit_length()
    bins &= capacity - 1
    row = copy(_build_empty_row(capacity))  # the constructor's checks take as long as 50,000 sums
    row.data = values
    row.indices = bins
    row.indptr = np.array([0, len(bins)], np.int32)
    return row.toarray()[0, :size]


def _choose_decimal_scale(values: Array, low: float, high: float) -> float | None:
    """Return the least power of ten that makes `values` integers, if their grid is short."""
    for decimals in range(_MAX_DECIMALS + 1):
        scale = 10.0**decimals
        if not (max(-low, high) < _MAX_GRID_INDEX / scale and high - low < _MAX_GRID_SIZE / scale):
            break
        if not np.count_nonzero(np.rint(values * scale) / scale != values):
            return scale
    return None


def count_decimal_values(
    x: Array, subsample: Array, low: float, high: float
) -> tuple[Array, Array] | None:
    """Count the unique values of `x`, from `low` to `high`, if they lie on a short decimal grid.

    The grid is that of `subsample`, `low` and `high`. Any other value that misses it only by
    round-off error counts as its grid point. The result is None if there is no such grid.
    """
    scale = _choose_decimal_scale(np.append(subsample, (low, high)), low, high)
    if scale is None:
        return None
    first = round(low * scale) - 1  # so that no position has a lower exponent than the offset
    size = round(high * scale) - first + 1
    # Adding this power of two rounds off the product's error. The fraction is then the low bits.
    exponent = max(-first, first + size, size).bit_length() + 3
    fraction_mask = 2 ** (52 - exponent) - 1
    counts = np.zeros(size)
    ones = np.ones(min(len(x), 4 * BLOCK_SIZE), np.int32)
    for block in split_into_blocks(len(x), len(ones)):
        positions = x[block] * scale
        positions += 2**exponent - first
        if np.bitwise_or.reduce(positions.view(np.int64)) & fraction_mask:
            return None
        counts += sum_by_bin(positions.astype(np.int32), ones[: len(positions)], size)
    occupied = counts.nonzero()[0]
    return (occupied + first) / scale, counts[occupied]
