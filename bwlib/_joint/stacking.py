"""Mixture weights that maximise a cross-validated likelihood (Smyth and Wolpert 1999)."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from bwlib._data.arrays import Array

#: Newton steps are damped, so that no weight, and so no likelihood, reaches zero.
_STEP_LENGTHS = (0.8, 0.8, 0.8, 0.8, 0.8, 0.8, 0.95, 0.95)
#: A ridge penalty in nats, which shares the weight among candidates that are nearly equal.
_RIDGE = 0.5


def compute_stacking_weights(likelihoods: Array, counts: Array) -> Array:
    """Maximise `counts @ log(weights @ likelihoods)` over the simplex, by Newton's method.

    Without the unit sum, the objective less `counts.sum() * weights.sum()` has the same maximum.
    So each step is a non-negative least-squares problem.
    """
    candidate_count = len(likelihoods)
    weights = np.full(candidate_count, 1 / candidate_count)
    root_counts = np.sqrt(counts)
    ridge = _RIDGE * np.eye(candidate_count)
    ratios = np.empty_like(likelihoods)
    for step_length in _STEP_LENGTHS:
        np.multiply(likelihoods, root_counts / (weights @ likelihoods), out=ratios)
        cholesky = np.linalg.cholesky(ratios @ ratios.T + ridge)
        linear_term = 2 * (ratios @ root_counts) - counts.sum()
        target = solve_triangular(cholesky, linear_term, lower=True, check_finite=False)
        solution = nnls(cholesky.T, target)[0]
        weights += step_length * (solution / solution.sum() - weights)
    return weights
