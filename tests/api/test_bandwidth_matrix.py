"""`bandwidth_matrix`, against quadrature, SciPy, the univariate rules and its invariances."""

import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import linalg, stats

import bwlib
from bwlib import bandwidth_matrix

parametrize_methods = pytest.mark.parametrize("method", ["gca", "nrrot"])


def draw_skewed_sample(n=300, d=3, seed=0):
    rng = np.random.default_rng(seed)
    return rng.gamma(np.arange(3, d + 3), size=(n, d)) @ (np.eye(d) + 0.3 * rng.random((d, d)))


X = draw_skewed_sample()


def assert_same(actual, expected, tol=1e-10):
    """Compare each entry on the scale of its row and column, whatever their units."""
    scale = expected.diagonal() ** 0.5
    assert np.abs((actual - expected) / scale / scale[:, None]).max() < tol


def build_series_amise(data):
    """The series' AMISE in whitened coordinates, from the cumulants of projections.

    Seven Gauss-Hermite nodes an axis integrate its spectrum exactly.
    """
    n, d = data.shape
    root = linalg.sqrtm(np.cov(data.T))
    z = (data - data.mean(axis=0)) @ linalg.inv(root) * (n / (n - 1)) ** 0.5
    nodes, weights = np.polynomial.hermite.hermgauss(7)
    omega = np.array(list(product(nodes, repeat=d)))
    mass = list(product(weights, repeat=d))
    m2, m3, m4 = (np.mean((z @ omega.T) ** k, axis=0) for k in (2, 3, 4))
    power = np.prod(mass, axis=1) * abs(1 - 1j * m3 / 6 + (m4 - 3 * m2**2) / 24) ** 2

    def compute_amise(H):
        bias = power @ np.sum(omega @ H * omega, axis=1) ** 2 / (4 * (2 * np.pi) ** d)
        return bias + 1 / (n * np.sqrt(linalg.det(4 * np.pi * H)))

    return compute_amise, root


@pytest.mark.parametrize("d", [2, 3, 4])
def test_gca_minimises_amise_of_series(d):
    data = draw_skewed_sample(d=d)
    compute_amise, root = build_series_amise(data)
    H = linalg.inv(root) @ bandwidth_matrix(data) @ linalg.inv(root)
    for i, j in zip(*np.triu_indices(d), strict=True):
        perturbation = np.zeros((d, d))
        perturbation[i, j] = perturbation[j, i] = 1e-5 * H[0, 0]
        assert compute_amise(H) < min(
            compute_amise(H + perturbation), compute_amise(H - perturbation)
        )


def test_nrrot_matches_scipy_silverman_rule():
    weights = np.random.default_rng(1).random(len(X))
    for row_weights in (None, weights):
        expected = stats.gaussian_kde(X.T, "silverman", weights=row_weights).covariance
        assert_same(bandwidth_matrix(X, "nrrot", weights=row_weights), expected)


@parametrize_methods
@pytest.mark.parametrize("distribution", [stats.norm(), stats.uniform(), stats.expon(), stats.t(4)])
def test_bandwidth_matrix_of_one_column_matches_univariate_rule(method, distribution):
    x = distribution.rvs(200, random_state=0)
    weights = np.linspace(1, 3, 200)
    for data, row_weights in product((x, x[:, None]), (None, weights)):
        H = bandwidth_matrix(data, method, weights=row_weights)
        assert H.shape == (1, 1)
        # The univariate rules keep the paper's four decimals.
        assert H[0, 0] == pytest.approx(
            bwlib.bandwidth(x, method, weights=row_weights) ** 2, rel=1e-4
        )


def test_gca_with_normal_cumulants_matches_nrrot():
    values = np.sqrt(3) * np.array([-1, 0, 0, 0, 0, 1])
    data = np.array(list(product(values, repeat=3))) + 0.0
    with pytest.warns(bwlib.BandwidthWarning, match="ties"):
        assert_same(bandwidth_matrix(data), bandwidth_matrix(data, "nrrot"))


@parametrize_methods
@pytest.mark.parametrize("d", [2, 5, 20])
def test_bandwidth_matrix_is_affine_equivariant(method, d):
    rng = np.random.default_rng(d)
    data = draw_skewed_sample(d=d)
    A = rng.normal(size=(d, d))
    H = bandwidth_matrix(data, method)
    assert np.array_equal(H, H.T)
    assert linalg.eigvalsh(H)[0] > 0
    assert_same(bandwidth_matrix(rng.permutation(data) @ A.T + 5, method), A @ H @ A.T, 1e-8)


@parametrize_methods
def test_bandwidth_matrix_in_extreme_units_scales(method):
    H = bandwidth_matrix(X, method)
    scales = np.array([1e-150, 1, 1e150])
    assert_same(bandwidth_matrix(X * scales, method), H * np.outer(scales, scales))
    integers = (X * 10).astype(np.int64)
    H = bandwidth_matrix(integers, method)
    table = pd.DataFrame(
        {"ns": integers[:, 0] + 2**62, "a": integers[:, 1] + 1e15, "b": integers[:, 2]}
    )
    for data in (integers + 2**62, integers + 1e15, table, integers.astype(np.float16)):
        assert_same(bandwidth_matrix(data, method), H)


@parametrize_methods
def test_bandwidth_matrix_with_counts_matches_repeated_rows(method):
    counts = np.random.default_rng(2).integers(0, 30, len(X))
    H = bandwidth_matrix(X.repeat(counts, axis=0), method)
    assert_same(bandwidth_matrix(X, method, counts=counts), H)
    H = bandwidth_matrix(X[counts > 0], method, weights=counts[counts > 0])
    assert_same(bandwidth_matrix(X, method, weights=1e200 * counts), H)


def test_bandwidth_matrix_with_any_container_matches_array():
    read_only = np.asfortranarray(X)
    read_only.flags.writeable = False
    tables = [pd.DataFrame(X, columns=list("aab")), pd.DataFrame(X).convert_dtypes()]
    for data in (read_only, X.tolist(), pl.DataFrame(X), dict(enumerate(X.T)), *tables):
        assert_same(bandwidth_matrix(data), bandwidth_matrix(X))


def test_bandwidth_matrix_with_missing_values_drops_rows():
    incomplete = X.copy()
    weights = np.linspace(1, 2, len(X))
    incomplete[0, 1] = np.nan
    incomplete[1, 2] = np.inf
    H = bandwidth_matrix(X[2:], weights=weights[2:])
    assert_same(bandwidth_matrix(np.ma.masked_invalid(incomplete), weights=weights), H)
    nullable = pd.DataFrame(incomplete).astype("Float64")
    for data in (incomplete, nullable, pl.DataFrame(incomplete).fill_nan(None)):
        assert_same(bandwidth_matrix(data, weights=weights, nan_policy="omit"), H)
    assert np.isnan(bandwidth_matrix(incomplete, nan_policy="propagate")).all()
    with pytest.raises(
        ValueError, match=r"column 1 must be finite, got 1 non-finite.*nan_policy='omit'"
    ):
        bandwidth_matrix(incomplete)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X.T, {}, "a row for each observation and 1 to 20 columns"),
        (np.ones((4, 3, 2)), {}, r"shape \(4, 3, 2\)"),
        (1.0, {}, r"shape \(\)"),
        ([], {}, "empty"),
        (X[:3], {}, r"more rows than columns \(3\)"),
        (X, {"weights": np.r_[1, np.full(299, 1e-9)]}, "more rows than columns"),
        (np.c_[X, np.full(300, 0.1)], {}, "column 3 must not be constant"),
        (np.c_[X, X[:, 0] - 2 * X[:, 2]], {}, "singular: column 0, column 2, column 3 are"),
        (np.c_[X, X.sum(axis=1)].astype(np.float32), {}, "singular"),
        (np.r_[X, [[1e12, 1e12, 0]]], {}, "extreme outlier"),
        (X * 1e160, {}, "too large for a float"),
        (X * 1e-300, {}, "too small"),
        ([[1, 2], [3]], {}, "different lengths"),
        ({"a": [1, 2, 4], "b": [1, 2]}, {}, "of one length"),
        (X, {"weights": -np.ones(300)}, "not negative"),
        (X, {"counts": [1, 2]}, "counts must have the shape"),
        (X, {"method": "sj"}, "choose from gca, nrrot"),
        (X, {"nan_policy": "drop"}, "nan_policy must be"),
    ],
)
def test_bandwidth_matrix_with_invalid_input_raises(data, options, message):
    with pytest.raises(ValueError, match=message):
        bandwidth_matrix(data, **options)


def test_bandwidth_matrix_with_text_names_column():
    with pytest.raises(TypeError, match=r"column 1 \('town'\) must hold real numbers, got text"):
        bandwidth_matrix(pd.DataFrame({"size": [1, 2, 4], "town": list("abc")}))


@parametrize_methods
def test_bandwidth_matrix_with_sentinel_warns(method):
    with pytest.warns(bwlib.BandwidthWarning, match="outliers.* in column 1 make"):
        bandwidth_matrix(np.r_[X, [[5, -9999, 5]]], method)


def test_bandwidth_matrix_memory_is_independent_of_row_count():
    data = np.random.default_rng(0).normal(size=(1_000_000, 2))
    tracemalloc.start()
    H = bandwidth_matrix(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 4
    # The sample's cumulants are within about 5 / √n of a normal's.
    assert_same(H, np.eye(2) * len(data) ** (-1 / 3), 0.01)


def test_nrrot_on_many_normal_columns_does_not_warn():
    data = np.random.default_rng(0).normal(size=(200_000, 12))
    assert_same(bandwidth_matrix(data, "nrrot"), np.eye(12) * (3.5 * len(data)) ** -0.125, 0.02)
