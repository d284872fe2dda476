"""`estimate_joint_density`: the density of two variables."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bwlib._api.axes import convert_keeping_mask
from bwlib._api.density import LocalEstimate, fit_local_estimate
from bwlib._api.joint_estimate import JointEstimate, validate_pair
from bwlib._api.options import validate_boolean, validate_choice, validate_positive_number
from bwlib._data.arrays import Array
from bwlib._data.coercion import get_variable_name
from bwlib._data.sample import Sample
from bwlib._data.validation import Bounds, validate_columns
from bwlib._joint.observations import MIN_EFFECTIVE_SIZE
from bwlib._selectors.prepared_sample import PreparedSample

#: A residual within this many machine epsilons of the values' magnitude is round-off error.
_COLLINEARITY_TOLERANCE = 8
#: So many rows are tested first, which nearly always settles the question.
_PRETEST_ROW_COUNT = 1000


def _convert_variable(data: ArrayLike, name: str) -> Array:
    """Convert `data` to a vector, or to a matrix with a row for each chain."""
    array = np.atleast_1d(convert_keeping_mask(data, name).squeeze())
    if array.ndim > 2:
        raise ValueError(f"{name} must have the shape (n,) or (chain, draw), got {array.shape}")
    return array


def _are_collinear(first: Sample, second: Sample, rows: slice) -> bool:
    """Test whether `rows` lie on a line. Unlike a correlation, this is not misled by an outlier."""
    dtypes = [sample.values.dtype for sample in (first, second) if sample.values.dtype.kind == "f"]
    epsilon = max(np.finfo(dtype).eps for dtype in [np.dtype(float), *dtypes])
    x, y = (sample.x[rows] / max(-sample.low, sample.high) for sample in (first, second))
    near = abs(x).argmin()
    far = abs(x - x[near]).argmax()
    slope = (y[far] - y[near]) / (x[far] - x[near])
    residuals = y - y[near] - slope * (x - x[near])
    magnitudes = abs(y) + abs(y[near]) + abs(slope * x)
    return not (abs(residuals) > _COLLINEARITY_TOLERANCE * epsilon * magnitudes).any()


@np.errstate(all="ignore")
def fit_marginal_estimates(
    columns: Mapping[str, ArrayLike],
    bounds: Sequence[Bounds | None],
    weights: ArrayLike | None,
    chain: bool,
    adjust: float,
    nan_policy: str,
) -> list[LocalEstimate]:
    """Validate the named `columns` as a whole, and fit `density` to each on their common rows."""
    omit_nan = validate_choice(nan_policy, "nan_policy", "raise", "omit") == "omit"
    is_chain = validate_boolean(chain, "chain")
    arrays = {name: _convert_variable(data, name) for name, data in columns.items()}
    variables = validate_columns(arrays, weights, bounds=bounds, omit_nan=omit_nan, copy=True)
    if variables[0].sample.n < MIN_EFFECTIVE_SIZE:
        raise ValueError(
            f"a joint density needs at least {MIN_EFFECTIVE_SIZE} rows, got "
            f"{variables[0].sample.n:.3g} once weights and missing values are allowed for"
        )
    samples = {name: variable.sample for name, variable in zip(columns, variables, strict=True)}
    for name, variable in zip(columns, variables, strict=True):
        variable.check_nonconstant(name, "omit it")
    for first, second in combinations(samples, 2):
        stages = slice(_PRETEST_ROW_COUNT), slice(None)
        if all(_are_collinear(samples[first], samples[second], rows) for rows in stages):
            raise ValueError(
                f"{first} and {second} must not be collinear, got points on one line, which have "
                "no joint density; omit one of them"
            )
    estimates = []
    for variable, data, ends in zip(variables, columns.values(), bounds, strict=True):
        prepared = PreparedSample(variable._replace(name=get_variable_name(data)), is_chain)
        estimates.append(fit_local_estimate(prepared, adjust, ends))
    return estimates


def estimate_joint_density(
    x: ArrayLike,
    y: ArrayLike,
    *,
    bounds: tuple[Bounds | None, Bounds | None] | None = None,
    weights: ArrayLike | None = None,
    chain: bool = False,
    adjust: float = 1.0,
    nan_policy: Literal["raise", "omit"] = "raise",
) -> JointEstimate:
    """Estimate the joint density of two variables.

    Local log-quadratic fits and normal mixtures are made both to the data and to their normal
    scores under `density`, and are averaged with the weights that maximise a cross-validated
    likelihood. So the estimate inherits `density`'s treatment of boundaries, heavy tails, rounding
    and point masses. A boundary that is parallel to neither axis is smoothed over.

    Parameters
    ----------
    x, y : array_like
        The two variables, of one shape: (n,), or (chain, draw) to pool several chains.
    bounds : (bounds of x, bounds of y), optional
        Each is ``(low, high)`` as in `density`, or None.
    weights, chain : optional
        As in `density`.
    adjust : float
        Multiplies every bandwidth. The further it is from 1, the less the normal mixtures count,
        since they have no bandwidth.
    nan_policy : {"raise", "omit"}
        Whether a row with a NaN or infinite value raises an error or is left out.

    Returns
    -------
    JointEstimate
        The fitted distribution. It keeps its own copy of the data.

    Raises
    ------
    ValueError
        If the lengths differ, there are fewer than five rows, or the variables are constant or
        collinear.

    References
    ----------
    Hjort and Jones (1996) and Loader (1996) define the local fits, Geenens, Charpentier and
    Paindaveine (2017) apply them to normal scores, and Smyth and Wolpert (1999) stack densities.

    Examples
    --------
    >>> import bwlib, numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> fit = bwlib.estimate_joint_density(x, x**2 + noise)
    >>> round(fit.pdf(0, 0), 2)
    0.16
    >>> round(fit.get_conditional(x=1.5).mean())
    2
    """
    adjust = validate_positive_number(adjust, "adjust")
    columns = {"x": x, "y": y}
    pair = validate_pair(bounds, "bounds")
    estimates = fit_marginal_estimates(columns, pair, weights, chain, adjust, nan_policy)
    return JointEstimate(estimates, adjust)
