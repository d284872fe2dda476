"""`bandwidth`: run a method on one sample, or on each sample of a batch."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bwlib._api.axes import Axis, convert_keeping_mask, pool_axes, resolve_axes
from bwlib._api.options import validate_boolean, validate_choice
from bwlib._api.selector import MethodLike, get_selector
from bwlib._data.arrays import BLOCK_SIZE, Array, split_into_blocks
from bwlib._data.order_statistics import MAX_SMALL_SAMPLE_SIZE
from bwlib._data.summaries import SampleBatch
from bwlib._data.validation import Bounds, NonFiniteError, validate_sample
from bwlib._data.variable import DegenerateSampleError
from bwlib._selectors.options import Selection
from bwlib._selectors.prepared_sample import PreparedSample

#: A reference rule processes about this many values of a batch at a time, which fit the cache.
_BATCH_BLOCK_SIZE = 4 * BLOCK_SIZE


def bandwidth(
    x: ArrayLike,
    method: MethodLike = "auto",
    *,
    kernel: str = "gaussian",
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    bounds: Bounds | None = None,
    period: float | None = None,
    chain: bool = False,
    axis: Axis = "auto",
    nan_policy: Literal["raise", "omit", "propagate"] = "raise",
    on_error: Literal["raise", "nan"] = "raise",
    tol: float = 1e-3,
    derivative: int = 0,
    stages: int = 2,
) -> float | Array:
    """Select the h of the estimate f(t) = Σ K((t - xᵢ) / h) / (nh), in the data's units.

    Parameters
    ----------
    x : array_like
        Real numbers: a sequence, an array, or a pandas or polars column. Masked entries are left
        out. The data are never changed.
    method : str or callable
        A key of `METHODS`. ``"pbpi"`` is a bandwidth for the distribution function, not for the
        density. A callable receives the valid observations as an array, and the keyword
        ``weights`` if they are weighted. It returns h for the chosen kernel.
    kernel : str
        A key of `KERNELS`. The Gaussian is standard, and the others have the support [-1, 1].
    weights : array_like, optional
        Importance weights. The effective sample size (Σw)² / Σw² replaces n.
    counts : array_like, optional
        How often each value was observed. The result is that of repeating the values.
    bounds : (low, high), optional
        Select for the estimate that `kde` reflects at these bounds. Either may be None.
    period : float, optional
        The period of circular data, such as 360 for directions in degrees.
    chain : bool
        Whether the rows are in order of time, as in a Markov chain, and so may depend on their
        neighbours. Otherwise their order never matters.
    axis : int, str, tuple or None
        The axes that are pooled into each sample, by number or by xarray dimension name. None
        pools all. With ``chain=True``, the last of them is time and the others index chains. The
        default is ``("chain", "draw")`` if ``x`` has those dimensions, and otherwise 0.
    nan_policy : {"raise", "omit", "propagate"}
        Whether NaN and infinite values raise an error, are left out, or give NaN.
    on_error : {"raise", "nan"}
        Whether a sample that is empty, a single point or constant raises an error or gives NaN.
    tol : float
        The largest relative difference from what exact sums would give, from 1e-9 to 0.1.
    derivative : int
        Select for this derivative of the density, up to 6; -1 is the distribution function.
    stages : int
        How many functionals ``"dpi"`` and ``"pbpi"`` estimate, from 0 to 5.

    Returns
    -------
    float or numpy.ndarray
        One bandwidth, or an array with the shape of ``x`` less ``axis``.

    Raises
    ------
    ValueError
        If a sample is empty, constant, a single point or not finite, or an option is unknown.
    TypeError
        If the data are not real numbers.

    Warns
    -----
    BandwidthWarning
        If a named method falls back on another value, or ties or outliers make it misleading.

    References
    ----------
    Dharmani (2022) defines ``"gca"`` and ``"gcak4"``; Silverman (1986) and Scott (1992) the
    rules of their names; Sheather and Jones (1991) ``"sj"``; Wand and Jones (1995) ``"dpi"``; Botev
    et al. (2010) ``"isj"``; Jones, Marron and Park (1991) ``"scv"``; Rudemo (1982) and Bowman
    (1984) ``"lscv"``; Scott and Terrell (1987) ``"bcv"``; Polansky and Baker (2000) ``"pbpi"``.

    Examples
    --------
    >>> import bwlib
    >>> faithful = bwlib.datasets.load("faithful272")
    >>> bwlib.bandwidth(faithful["eruptions"], "sj")
    0.1397
    >>> bwlib.bandwidth(faithful["eruptions"], "sj", kernel="epanechnikov")
    0.3092
    >>> bwlib.bandwidth([faithful["eruptions"], faithful["waiting"]], "dpi", axis=1).round(3)
    array([0.166, 2.636])
    """
    selector = get_selector(method, kernel, tol, derivative, stages)
    validate_boolean(chain, "chain")
    validate_choice(on_error, "on_error", "raise", "nan")
    omit_nan = validate_choice(nan_policy, "nan_policy", "raise", "omit", "propagate") == "omit"

    def select_one(x: Array, weights: ArrayLike | None, counts: ArrayLike | None) -> Selection:
        try:
            variable = validate_sample(x, weights, counts, bounds, period, omit_nan=omit_nan)
            return selector.select(PreparedSample(variable, chain))
        except (NonFiniteError, DegenerateSampleError) as error:
            if (nan_policy if isinstance(error, NonFiniteError) else on_error) == "raise":
                raise
            return Selection(np.nan)

    data = convert_keeping_mask(x, "x")
    axes = resolve_axes(axis, x, data.ndim)
    if data.ndim <= 1:
        selection = select_one(data, weights, counts)
        selector.issue_warnings(selection.warnings)
        return selection.h

    pooled = pool_axes(data, weights, counts, axes)
    sample_size = pooled.x.shape[1] * pooled.x.shape[2]
    has_options = chain or any(option is not None for option in (weights, counts, bounds, period))
    is_vectorised = (
        selector.method.is_rule
        and 0 < sample_size <= MAX_SMALL_SAMPLE_SIZE
        and not (has_options or np.ma.isMaskedArray(data))
    )
    bandwidths = np.empty(len(pooled.x))
    messages: set[str] = set()
    for block in split_into_blocks(len(bandwidths), _BATCH_BLOCK_SIZE // (sample_size + 1) + 1):
        batch = SampleBatch(pooled.x[block].reshape(-1, sample_size)) if is_vectorised else None
        if batch and batch.has_safe_magnitudes:
            bandwidths[block], new_messages = selector.select_batch(batch)
            messages.update(new_messages)
            continue
        for index in range(block.start, block.stop):
            try:
                bandwidths[index], new_messages = select_one(*pooled.get_sample(index))
            except ValueError as error:
                raise _locate_error(error, index, pooled.batch_shape, axes) from None
            messages.update(new_messages)
    selector.issue_warnings(messages)
    return bandwidths.reshape(pooled.batch_shape) if pooled.batch_shape else bandwidths.item()


def _locate_error(
    error: ValueError, index: int, batch_shape: tuple[int, ...], axes: list[int]
) -> ValueError:
    """Return `error` with the position of its sample in the batch."""
    position = ", ".join(map(str, np.unravel_index(index, batch_shape or (1,))))
    axis = axes[0] if len(axes) == 1 else tuple(axes)
    is_degenerate = isinstance(error, DegenerateSampleError)
    remedy = ". To get NaN for such samples, pass on_error='nan'" if is_degenerate else ""
    return ValueError(f"sample {position} along axis={axis}: {error}{remedy}")
