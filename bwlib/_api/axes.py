"""The `axis=` option: which axes of an array are pooled into one sample."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bwlib._api.options import validate_choice, validate_integer
from bwlib._data.arrays import Array, index_optional
from bwlib._data.coercion import convert_to_real_array, get_mask, get_variable_name
from bwlib._data.validation import Bounds, validate_sample
from bwlib._data.variable import Variable

#: Axis numbers or xarray dimension names. None is every axis, and "auto" is the default.
Axis = int | str | tuple[int | str, ...] | None

#: The dimensions of a posterior variable in ArviZ's convention.
_POSTERIOR_DIMENSIONS = ("chain", "draw")


class PooledArrays(NamedTuple):
    """Data, weights and counts, each of shape (sample_count, chain_count, row_count)."""

    x: Array
    weights: Array | None
    counts: Array | None
    #: The lengths of the axes that were not pooled. Their product is `sample_count`.
    batch_shape: tuple[int, ...]

    def get_sample(self, index: int) -> tuple[Array, Array | None, Array | None]:
        """Return the data, weights and counts of one sample."""
        weights = index_optional(self.weights, index)
        return self.x[index], weights, index_optional(self.counts, index)


def convert_keeping_mask(data: ArrayLike, name: str) -> Array:
    """Convert `data` to a real array, which is a masked array if any entry is masked."""
    array = convert_to_real_array(data, name)
    mask = get_mask(data)
    return array if mask is None else np.ma.array(array, mask=mask)


def resolve_axes(axis: Axis, x: Any, ndim: int) -> list[int]:
    """Return the non-negative numbers of the axes of `x` that `axis` names."""
    is_default = isinstance(axis, str) and axis == "auto"
    if is_default and ndim == 1:
        return [0]
    dimensions = list(x.dims) if hasattr(type(x), "dims") else []
    if is_default:
        is_posterior = set(_POSTERIOR_DIMENSIONS) <= set(dimensions)
        return resolve_axes(_POSTERIOR_DIMENSIONS if is_posterior else 0, x, ndim)
    if axis is None or not ndim:
        return list(range(ndim))
    entries = axis if isinstance(axis, tuple | list) else [axis]
    numbers = [dimensions.index(entry) if entry in dimensions else entry for entry in entries]
    if any(isinstance(number, str) for number in numbers):
        raise ValueError(
            f"axis must be numbers or xarray dimensions of x {dimensions}, got {axis!r}"
        )
    axes = [validate_integer(number, "axis", -ndim, ndim - 1) % ndim for number in numbers]
    if not 0 < len(axes) == len(set(axes)):
        raise ValueError(f"axis must name at least one axis, and none twice, got {axis!r}")
    return axes


def pool_axes(
    x: Array, weights: ArrayLike | None, counts: ArrayLike | None, axes: list[int]
) -> PooledArrays:
    """Pool these `axes` of `x`. The last that is longer than one is time, and the rest are chains.

    `weights` and `counts` have the shape of `x`, or that of one sample, which then serves all.
    """
    sample_shape = tuple(x.shape[axis] for axis in axes)
    batch_axes = [axis for axis in range(x.ndim) if axis not in axes]
    batch_shape = tuple(x.shape[axis] for axis in batch_axes)
    *chain_shape, row_count = [length for length in sample_shape if length != 1] or [1]
    shape = (prod(batch_shape), prod(chain_shape), row_count)

    def rearrange(data: ArrayLike, name: str) -> Array:
        array = convert_keeping_mask(data, name)
        if array.shape == x.shape:
            return array.transpose(batch_axes + axes).reshape(shape)
        if array.shape not in (sample_shape, (prod(sample_shape),)):
            raise ValueError(
                f"{name} must have the shape of x, {x.shape}, or of one sample, {sample_shape}, "
                f"got shape {array.shape}"
            )
        return np.broadcast_to(np.ma.filled(array, 0).reshape(shape[1:]), shape)

    return PooledArrays(
        rearrange(x, "x"),
        None if weights is None else rearrange(weights, "weights"),
        None if counts is None else rearrange(counts, "counts"),
        batch_shape,
    )


def validate_pooled_sample(
    x: ArrayLike,
    weights: ArrayLike | None,
    counts: ArrayLike | None,
    bounds: Bounds | None,
    period: float | None,
    axis: Axis,
    nan_policy: str,
) -> Variable:
    """Validate and copy the one sample of an estimate. `axis` must pool all of `x`."""
    omit_nan = validate_choice(nan_policy, "nan_policy", "raise", "omit") == "omit"
    data = convert_keeping_mask(x, "x")
    axes = resolve_axes(axis, x, data.ndim)
    if data.ndim > 1:
        is_vector = data.size in (0, max(data.shape))
        pooled = pool_axes(data, weights, counts, list(range(data.ndim)) if is_vector else axes)
        if len(pooled.x) != 1:
            raise ValueError(
                f"x must be one sample, got shape {data.shape} with axis={axis!r}; pass one "
                f"column, pool the axes with axis={tuple(range(data.ndim))}, or use "
                "estimate_joint_density for two variables and plot_densities for a table"
            )
        data, weights, counts = pooled.get_sample(0)
    variable = validate_sample(data, weights, counts, bounds, period, omit_nan=omit_nan, copy=True)
    return variable._replace(name=get_variable_name(x))
