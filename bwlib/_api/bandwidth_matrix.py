"""`bandwidth_matrix`: the Gram-Charlier and normal reference rules in several dimensions."""

from __future__ import annotations

from itertools import compress
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bwlib._api.axes import convert_keeping_mask
from bwlib._api.diagnostics import check_bandwidth
from bwlib._api.options import get_by_name, validate_choice
from bwlib._api.warnings import warn_caller
from bwlib._data.arrays import Array
from bwlib._data.coercion import get_table_columns
from bwlib._data.validation import NonFiniteError, validate_columns
from bwlib._selectors import multivariate

#: The maximum number of columns. Time grows as its fourth power.
MAX_DIMENSION = 20
#: Below this, round-off error leaves an eigenvalue of a correlation matrix under three digits.
_MIN_EIGENVALUE = 1e-12
_RULES = {"gca": multivariate.select_gca_matrix, "nrrot": multivariate.select_nrrot_matrix}


@np.errstate(all="ignore")  # the result is checked instead
def bandwidth_matrix(
    X: ArrayLike,
    method: Literal["gca", "nrrot"] = "gca",
    *,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    nan_policy: Literal["raise", "omit", "propagate"] = "raise",
) -> Array:
    """Select the covariance matrix H of the Gaussian kernel for a multivariate estimate.

    The estimate is the mean of the normal densities N(xᵢ, H). The rule is affine equivariant: the
    data ``X @ A.T + b`` give ``A @ H @ A.T``. For one column, H is the square of `bandwidth` with
    the same method, to within the 1e-4 by which that function's published constants are rounded.

    Both methods are reference rules. They suit a unimodal density, and oversmooth a multimodal
    one. For n rows and d columns, the time grows as n d⁴ for ``"gca"``, n d² for ``"nrrot"``.

    Parameters
    ----------
    X : array_like
        A row for each observation, and 1 to 20 columns: an array, nested sequences, a pandas or
        polars table, or a mapping of columns. Rows with a masked entry are left out. The data are
        never changed.
    method : {"gca", "nrrot"}
        ``"gca"`` minimises the AMISE, over all H, of the Gram-Charlier series with the sample's
        first four cumulants. ``"nrrot"`` is the normal reference rule, as ``ks::Hns``.
    weights, counts : array_like, optional
        One for each row, with the meanings that they have in `bandwidth`.
    nan_policy : {"raise", "omit", "propagate"}
        Whether rows with NaN or infinite values raise an error, are left out, or give NaN.

    Returns
    -------
    numpy.ndarray
        H, symmetric and positive definite, in the squares of the data's units.

    Raises
    ------
    ValueError
        If there are too few rows or too many columns, or a column is constant, not finite or a
        linear combination of others.
    TypeError
        If the data are not real numbers.

    Warns
    -----
    BandwidthWarning
        If ties, outliers or distant clusters in a column make the result misleading.

    References
    ----------
    Dharmani (2022) defines the univariate Gram-Charlier rule, which ``"gca"`` extends.

    Examples
    --------
    >>> import bwlib
    >>> faithful = bwlib.datasets.load("faithful272")
    >>> bwlib.bandwidth_matrix(faithful).round(2)
    array([[ 0.2 ,  2.14],
           [ 2.14, 28.84]])
    """
    select_matrix = get_by_name(_RULES, method, "method")
    validate_choice(nan_policy, "nan_policy", "raise", "omit", "propagate")
    columns = _split_columns(X)
    try:
        variables = validate_columns(columns, weights, counts, omit_nan=nan_policy == "omit")
    except NonFiniteError:
        if nan_policy == "raise":
            raise
        return np.full((len(columns), len(columns)), np.nan)
    samples = [variable.sample for variable in variables]
    if samples[0].n < len(columns) + 1e-9:
        raise ValueError(
            f"X must have more rows than columns ({len(columns)}), got an effective sample size "
            f"of {samples[0].n:.3g}; each row is an observation"
        )
    for name, variable in zip(columns, variables, strict=True):
        variable.check_nonconstant(name, "remove it from X")

    mean, correlation = multivariate.compute_correlation(samples)
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    if not eigenvalues[0] > _MIN_EIGENVALUE:
        names = ", ".join(compress(columns, abs(eigenvectors[:, 0]) > 1e-4))
        raise ValueError(
            f"the covariance matrix of X is singular: {names} are linearly dependent, or share an "
            "extreme outlier; remove one of them, or the outlier"
        )
    root = eigenvectors * eigenvalues**0.5
    whitened_H = select_matrix(samples, mean, eigenvectors / eigenvalues**0.5)
    standardised_H = multivariate.symmetrise_tensor(root @ whitened_H @ root.T)
    sds = np.array([variable.sample.sd * variable.scaling.unit for variable in variables])
    H = (standardised_H * np.outer(sds, sds)).astype(float)
    if not (np.isfinite(H).all() and H.diagonal().min() >= np.finfo(float).tiny):
        raise ValueError(
            f"H is too small or too large for a float, got the diagonal {H.diagonal()}; rescale X"
        )

    # H shrinks with n as slowly as a univariate bandwidth for this derivative.
    derivative = len(columns) // 2
    messages = (
        check_bandwidth(sample.subsample, sample.n, sample.sd * variance**0.5, derivative)
        for sample, variance in zip(samples, standardised_H.diagonal(), strict=True)
    )
    if names := ", ".join(compress(columns, messages)):
        warn_caller(
            f"{method}: ties, outliers, a heavy tail or distant clusters in {names} make a "
            "reference rule misleading; transform them, or use estimate_joint_density for two"
        )
    return H


def _split_columns(X: Any) -> dict[str, ArrayLike]:
    """Return the columns of `X`, each in its own dtype, by the names that messages use."""
    table = get_table_columns(X)
    if table is None:
        array = convert_keeping_mask(X, "X")
        shape = (len(array), 1) if array.ndim == 1 else array.shape
    else:
        shape = (*np.shape(table[0][1]), len(table)) if table else (0, 0)
    if len(shape) != 2 or not 1 <= shape[1] <= MAX_DIMENSION:
        raise ValueError(
            f"X must have a row for each observation and 1 to {MAX_DIMENSION} columns, "
            f"got shape {shape}"
        )
    if table is None:
        return {f"column {index}": values for index, values in enumerate(array.reshape(shape).T)}
    return {f"column {index} ({key!r})": values for index, (key, values) in enumerate(table)}
