"""Linear binning of a large sample.

The weights of a bin's two nodes follow from its count and the sum of its values' positions. Adding
a large offset to each position packs both into one sum, which halves the work.
"""

from functools import reduce

import numpy as np

from bwlib._data.arrays import BLOCK_SIZE, Array, split_into_blocks
from bwlib._data.counting import sum_by_bin
from bwlib._data.scaling import MAX_UNSCALED_MAGNITUDE

#: The fractional part keeps a value on a node from being rounded into the previous bin.
_PACKING_OFFSET = 2**23 + 2**-20
#: The count can be recovered from a sum of up to this many packed positions.
_MAX_PACKED_VALUES = 2**21
#: The number of values binned at a time. Each block also costs a pass over the nodes.
_BLOCK_SIZE = 4 * BLOCK_SIZE
#: An origin more steps than this from zero would lose digits when the offset is added.
_MAX_ORIGIN_IN_STEPS = 1e8


def compute_positions(
    x: Array,
    origin: float,
    step: float,
    last_node: int | None,
    offset: float = 0.0,
    output: Array | None = None,
) -> Array:
    """Return `offset + (x - origin) / step`, with the quotient clipped to [0, `last_node`]."""
    if offset and not abs(origin) / _MAX_ORIGIN_IN_STEPS < step < MAX_UNSCALED_MAGNITUDE:
        return np.add(compute_positions(x, origin, step, last_node, 0.0, output), offset, output)
    positions = np.subtract(x, origin - offset * step, output)
    positions *= 1 / step
    if last_node is not None:
        positions.clip(offset, offset + last_node, out=positions)
    return positions


def bin_linearly(
    x: Array,
    weights: Array | None,
    origin: float,
    step: float,
    size: int,
    last_node: int | None,
    outside_rows: list[Array] | None = None,
) -> Array:
    """Return the weight at `size` nodes from `origin`, clipping x at `last_node` if it is given.

    Alternatively, the values beyond the end nodes are omitted, and their indices are appended to
    the list `outside_rows`. With neither argument, there must be no such values.
    """
    # The offset also makes the conversion to integers round down just below the origin.
    offset = _PACKING_OFFSET if weights is None or outside_rows is not None else 0.0
    # New arrays for each block could be returned to the system, and cause page faults.
    position_buffer = np.empty(min(max(_BLOCK_SIZE, size), _MAX_PACKED_VALUES, len(x)))
    bin_buffer = np.empty(len(position_buffer), np.int32)

    def bin_rows(rows: slice) -> Array:
        position_sums = np.zeros(size)
        bin_weights = np.zeros(size)
        for start in range(rows.start, rows.stop, len(bin_buffer)):
            block = slice(start, min(start + len(bin_buffer), rows.stop))
            bins = bin_buffer[: block.stop - start]
            output = position_buffer[: len(bins)]
            positions = compute_positions(x[block], origin, step, last_node, offset, output)
            bins[:] = positions  # `sum_by_bin` removes the offset
            if outside_rows is not None:
                bins -= int(offset)  # as unsigned integers, the negative bins are too large
                outside = (bins.view(np.uint32) >= size - 1).nonzero()[0]
                bins[outside] = size  # beyond the result
                outside_rows.append(outside + start)
            if weights is not None:
                positions *= weights[block]
                bin_weights += sum_by_bin(bins, weights[block], size)
            position_sums += sum_by_bin(bins, positions, size)
        bin_starts = np.arange(offset, offset + size - 0.5)
        if weights is None:
            np.rint(np.divide(position_sums, bin_starts, bin_weights), bin_weights)
        # A value's fractional position in its bin is the weight that it gives to the next node.
        bin_starts *= bin_weights
        fractions = np.subtract(position_sums, bin_starts, position_sums)
        node_weights = np.subtract(bin_weights, fractions, bin_weights)
        node_weights[1:] += fractions[:-1]
        return node_weights

    parts = split_into_blocks(len(x), _MAX_PACKED_VALUES)
    return reduce(np.add, map(bin_rows, parts)) if parts else np.zeros(size)
