"""Inputs on which other libraries silently fail, for every method."""

import tracemalloc
import warnings
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.random import RandomState

import bwlib

NORMAL_SAMPLE = RandomState(0).randn(1000)
ROW_INDICES = np.arange(1000)
parametrize_methods = pytest.mark.parametrize("method", bwlib.METHODS)


def select_with_warnings(x, method, **options):
    """The bandwidth, and the text of any warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bwlib.BandwidthWarning)
        select_bandwidth = bwlib.bandwidth(x, method, **options)
    return select_bandwidth, " ".join(str(warning.message) for warning in caught)


def select_bandwidth(x, method, **options):
    return select_with_warnings(x, method, **options)[0]


# Unbinned values of sj, dpi, lscv and isj, computed independently.
UNBINNED_BANDWIDTHS = {
    "plain": (NORMAL_SAMPLE, [0.2697, 0.2695, 0.3152, 0.2829]),
    "outlier": (np.r_[NORMAL_SAMPLE, 1e6], [0.2698, 0.2696, 0.3153, 0.2830]),
    "heavy tails": (RandomState(0).standard_cauchy(1000), [0.2576, 0.2714, 0.2503, 0.2708]),
    "strong skew": (np.exp(2 * NORMAL_SAMPLE), [0.09607, 0.1731, 0.02260, 0.03309]),
    "distant clusters": (NORMAL_SAMPLE + 1000 * (ROW_INDICES % 2), [3.046, 22.35, 0.3256, 0.3208]),
    "claw": (
        np.where(
            ROW_INDICES % 2, NORMAL_SAMPLE, NORMAL_SAMPLE / 10 + (ROW_INDICES // 2 % 5) / 2 - 1
        ),
        [0.07227, 0.1875, 0.05316, 0.05583],
    ),
    "few points": (NORMAL_SAMPLE[:10], [0.8187, 0.8191, 1.136, 1.304]),
    "bounded": (abs(NORMAL_SAMPLE), [0.07955, 0.09335, 0.03232, 0.05213]),
}


@pytest.mark.parametrize("kind", UNBINNED_BANDWIDTHS)
def test_bandwidth_on_hard_samples_matches_unbinned_values(kind):
    x, expected = UNBINNED_BANDWIDTHS[kind]
    assert [
        select_bandwidth(x, method) for method in ("sj", "dpi", "lscv", "isj")
    ] == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("method", ["sj", "dpi"])
def test_bandwidth_on_million_normal_values_is_near_optimum(method):
    assert bwlib.bandwidth(RandomState(0).randn(10**6), method) == pytest.approx(0.0668, rel=0.03)


@parametrize_methods
@pytest.mark.parametrize("unit", [1e-305, 1e-160, 1e-6, 1e9, 1e160, 4e307])
def test_bandwidth_in_extreme_units_scales(method, unit):
    assert bwlib.bandwidth(NORMAL_SAMPLE * unit, method) / unit == pytest.approx(
        select_bandwidth(NORMAL_SAMPLE, method), rel=1e-3
    )


@parametrize_methods
def test_bandwidth_with_large_offset_is_unchanged(method):
    assert bwlib.bandwidth(NORMAL_SAMPLE + 1.7e9, method) == pytest.approx(
        select_bandwidth(NORMAL_SAMPLE, method), rel=1e-3
    )
    integers = (NORMAL_SAMPLE * 1e6).astype(np.int64)
    for x in (
        integers + 2**62,
        integers - 2**62,
        (integers + 2**62).astype(np.uint64) + 2**63,
        [int(v) + 2**60 for v in integers],
    ):
        assert select_bandwidth(x, method) == pytest.approx(
            select_bandwidth(integers, method), rel=1e-3
        )


@parametrize_methods
@pytest.mark.parametrize(
    "x",
    [
        (NORMAL_SAMPLE * 9000).astype("int16"),
        (NORMAL_SAMPLE * 35).astype("int8"),
        (NORMAL_SAMPLE * 35 + 128).astype("uint8"),
        (NORMAL_SAMPLE * 2.5e18).astype("int64"),
        (NORMAL_SAMPLE + 1e4).astype("float32"),
        (NORMAL_SAMPLE * 1e38).astype("float32"),
        (NORMAL_SAMPLE * 1e4).astype("float16"),
        NORMAL_SAMPLE.astype(">f8"),
        NORMAL_SAMPLE.astype(np.longdouble),
        NORMAL_SAMPLE > 0,
    ],
    ids=lambda x: str(x.dtype),
)
def test_bandwidth_with_any_dtype_matches_float64(method, x):
    assert select_bandwidth(x, method) == pytest.approx(
        select_bandwidth(x.astype(float), method), rel=1e-3
    )


@parametrize_methods
@pytest.mark.parametrize("sentinel", [-9999.0, 1e20, 1e300, np.finfo(float).min])
def test_bandwidth_with_sentinel_is_unchanged_or_warns(method, sentinel):
    actual, warning = select_with_warnings(np.r_[NORMAL_SAMPLE, sentinel], method)
    assert (
        actual == pytest.approx(select_bandwidth(NORMAL_SAMPLE, method), rel=0.02)
        or "outliers" in warning
    )


@parametrize_methods
def test_bandwidth_with_ties_is_plausible_or_warns(method):
    zeros = np.r_[np.zeros(800), NORMAL_SAMPLE[:200]]
    for x, low, high in [
        (zeros, 0.01 * zeros.std(), np.inf),
        (
            NORMAL_SAMPLE.round(1),
            0.75 * select_bandwidth(NORMAL_SAMPLE, method),
            1.25 * select_bandwidth(NORMAL_SAMPLE, method),
        ),
        (RandomState(0).poisson(3, 1000), 0.3, np.inf),
    ]:
        actual, warning = select_with_warnings(x, method)
        assert 0 < actual < np.inf
        assert low <= actual <= high or "ties" in warning
        assert method != "auto" or not warning


@pytest.mark.parametrize("method", ["lscv", "isj", "bcv"])
def test_kde_with_fallback_warns_at_caller_line(method):
    with pytest.warns(bwlib.BandwidthWarning, match="ties.*method='auto'") as caught:
        bwlib.kde(np.r_[np.zeros(800), NORMAL_SAMPLE[:200]], method)
    assert [warning.filename for warning in caught] == [__file__]


CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "generator": lambda x: (value for value in x),
    "decimals": lambda x: [Decimal(value) for value in x],
    "fractions": lambda x: [Fraction(value) for value in x],
    "objects": lambda x: x.astype(object),
    "pandas": lambda x: pd.Series(x, index=ROW_INDICES[::-1]),
    "nullable": lambda x: pd.Series(x, dtype="Float64"),
    "categorical": lambda x: pd.Series(x, dtype="category"),
    "polars": pl.Series,
    "masked": lambda x: np.ma.masked_invalid(np.r_[x, np.nan]),
    "masked sentinel": lambda x: np.ma.masked_equal(np.r_[-9999, x], -9999),
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "strided": lambda x: x.repeat(3)[::-3],
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_bandwidth_with_any_container_matches_array(container):
    for method in ("auto", "gca", "sj"):
        assert bwlib.bandwidth(CONTAINERS[container](NORMAL_SAMPLE), method) == pytest.approx(
            select_bandwidth(NORMAL_SAMPLE, method), rel=1e-9
        )
    assert bwlib.kde(CONTAINERS[container](NORMAL_SAMPLE), 0.3).pdf(0) == pytest.approx(
        bwlib.kde(NORMAL_SAMPLE, 0.3).pdf(0)
    )


@parametrize_methods
@pytest.mark.parametrize(
    "x",
    [
        np.r_[NORMAL_SAMPLE, np.nan],
        np.r_[NORMAL_SAMPLE, np.inf],
        [*NORMAL_SAMPLE, None],
        pd.Series([*NORMAL_SAMPLE, None], dtype="Float64"),
        pl.Series([*NORMAL_SAMPLE, None]),
    ],
    ids=["nan", "inf", "None", "NA", "null"],
)
def test_bandwidth_with_missing_value_follows_nan_policy(method, x):
    with pytest.raises(ValueError, match="nan_policy='omit'"):
        bwlib.bandwidth(x, method)
    assert bwlib.bandwidth(x, method, nan_policy="omit") == pytest.approx(
        select_bandwidth(NORMAL_SAMPLE, method)
    )
    assert np.isnan(bwlib.bandwidth(x, method, nan_policy="propagate"))


@parametrize_methods
def test_bandwidth_with_zero_weights_excludes_rows(method):
    actual = bwlib.bandwidth(
        np.r_[NORMAL_SAMPLE, NORMAL_SAMPLE + 50], method, weights=np.repeat([1.0, 0], 1000)
    )
    assert actual == pytest.approx(select_bandwidth(NORMAL_SAMPLE, method))


@parametrize_methods
@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.full(50, 0.1), "constant"),
        (np.zeros(5000), "constant"),
        (NORMAL_SAMPLE[:1], "one point"),
        (3.0, "one point"),
        ([], "empty"),
    ],
)
def test_bandwidth_on_degenerate_sample_raises(method, x, message):
    with pytest.raises(ValueError, match=message):
        bwlib.bandwidth(x, method)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (["1", "2"], "text"),
        ("12", "text"),
        (pd.Series(["a", "b"]), "text"),
        (pl.Series(["a", "b"]), "text"),
        (pd.date_range("2020", periods=3), "dates"),
        (pd.Series(pd.date_range("2020", periods=3, tz="UTC")), "dates"),
        (np.arange(3).astype("m8[s]"), "durations"),
        (NORMAL_SAMPLE + 1j, "complex"),
        ([[1, 2], [3]], "different lengths"),
        ({"a": NORMAL_SAMPLE}, "one column"),
    ],
)
def test_bandwidth_on_non_numeric_data_raises(x, message):
    for function in (bwlib.bandwidth, bwlib.kde):
        with pytest.raises((TypeError, ValueError), match=message):
            function(x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "silvermann"}, "did you mean 'silverman'"),
        ({"kernel": "box"}, "unknown kernel"),
        ({"weights": np.r_[-1, np.ones(999)]}, "not negative"),
        ({"weights": np.r_[np.nan, np.ones(999)]}, "finite"),
        ({"weights": np.zeros(1000)}, "weight zero"),
        ({"weights": np.ones(3)}, "shape"),
        ({"counts": np.full(1000, 1.5)}, "must be integers"),
        ({"tol": 1e-15}, "between 1e-09 and 0.1"),
        ({"axis": 1}, "axis"),
        ({"nan_policy": "skip"}, "nan_policy"),
        ({"method": "dpi", "stages": 6}, "from 0 to 5"),
        ({"method": "sj", "stages": 3}, "stages"),
        ({"method": "sj", "derivative": 1}, "does not take derivative"),
        ({"method": "dpi", "derivative": 1, "kernel": "uniform"}, "derivative must be at most"),
        ({"bounds": (0, None)}, "outside bounds"),
        ({"bounds": (9, -9)}, "low < high"),
        ({"bounds": 0}, r"\(low, high\)"),
        ({"bounds": ((0, 1), None)}, r"\(low, high\)"),
        ({"derivative": True}, "derivative must be an integer"),
        ({"method": np.std, "derivative": 2}, "does not take derivative"),
    ],
)
def test_bandwidth_with_invalid_option_raises(options, message):
    with pytest.raises(ValueError, match=message):
        bwlib.bandwidth(NORMAL_SAMPLE, **options)


def test_bandwidth_with_constant_row_names_its_index():
    with pytest.raises(ValueError, match=r"sample 7 along axis=1.*constant"):
        bwlib.bandwidth(
            np.where(ROW_INDICES[:10, None] == 7, 1.0, NORMAL_SAMPLE.reshape(10, 100)), axis=1
        )


def draw_two_scale_mixture(size):
    """A tight cluster beside a wide one, which sends a search across many bands."""
    rng = np.random.default_rng(0)
    return np.r_[rng.normal(0, 1e-3, size), rng.normal(1000, 30, size)]


@parametrize_methods
def test_bandwidth_with_rare_duplicates_matches_counts(method):
    x = draw_two_scale_mixture(3000)
    assert select_bandwidth(x.repeat(2), method) == pytest.approx(
        select_bandwidth(x, method, counts=np.full(6000, 2)), rel=2e-3
    )


@parametrize_methods
def test_bandwidth_with_bounds_is_independent_of_order(method):
    x = RandomState(0).exponential(size=5000)
    expected = select_bandwidth(x, method, bounds=(0, None))
    assert select_bandwidth(np.sort(x), method, bounds=(0, None)) == pytest.approx(
        expected, rel=2e-3
    )


@pytest.mark.parametrize("method", ["bcv", "lscv", "isj"])
def test_bandwidth_with_optimum_at_band_edge_matches_tight_tol(method):
    """The width of the tight cluster moves the optimum through the bottom of the first band."""
    for width in np.geomspace(0.003, 0.1, 12):
        x = np.r_[NORMAL_SAMPLE[:700], width * NORMAL_SAMPLE[700:] + 5]
        assert select_bandwidth(x, method) == pytest.approx(
            select_bandwidth(x, method, tol=1e-6), rel=1e-3
        )


def test_isj_on_million_rounded_values_is_near_optimum():
    assert select_bandwidth(RandomState(0).randn(10**6).round(2), "isj") == pytest.approx(
        0.0668, rel=0.03
    )


def test_bandwidth_rounded_sample_with_round_off_in_minimum_is_unchanged():
    x = np.random.default_rng(0).normal(size=200_000).round(1)
    perturbed = np.where(x == x.min(), np.nextafter(x, 0), x)
    assert bwlib.bandwidth(perturbed, "sj") == pytest.approx(bwlib.bandwidth(x, "sj"), rel=1e-3)


def test_bandwidth_rare_tiny_values_among_zeros_is_scale_equivariant():
    x = np.zeros(200_000)
    x[5:60] = np.random.default_rng(0).random(55)
    assert bwlib.bandwidth(x * 1e-18) * 1e18 == pytest.approx(bwlib.bandwidth(x), rel=1e-3)


def test_density_arrays_with_explicit_byte_order_match_native_arrays():
    x = np.random.default_rng(0).normal(40, 15, 500).round().clip(20)
    x[:100] = 45
    counts = np.arange(500) % 3 + 1.0
    dtype = np.dtype(float).newbyteorder().newbyteorder()
    actual = bwlib.density(x.astype(dtype), counts=counts.astype(dtype))
    assert actual.masses == bwlib.density(x, counts=counts).masses
    assert list(actual.masses) == [20, 45]


def test_bandwidth_rare_ties_beyond_single_precision_is_scale_equivariant():
    x = np.random.default_rng(0).normal(size=100_000)
    x[:5000] = x[-5000:]
    assert bwlib.bandwidth(x * 1e50) == pytest.approx(1e50 * bwlib.bandwidth(x), rel=1e-3)


def test_bandwidth_bound_at_huge_sentinel_value_is_ignored():
    x = np.append(np.random.default_rng(0).normal(size=14), -1e300)
    x[:2] = -1e300
    assert bwlib.bandwidth(x, bounds=(-1e300, None)) == bwlib.bandwidth(x)


def test_density_point_mass_within_bounds_at_round_off_raises_value_error():
    x = 1e15 + np.append(np.zeros(150), np.random.default_rng(0).normal(size=150))
    with pytest.raises(ValueError, match="the range of x must be at least"):
        bwlib.density(x, bounds=(x.min(), x.max()))


@pytest.mark.parametrize("weight", [1e-20, 1e-100, 1e-300])
def test_estimates_negligible_weight_outside_point_mass_match_small_weight(weight):
    x, y = np.random.default_rng(0).normal(size=(2, 400))
    x[:100] = 0
    weights = np.where(x == 0, 1, weight)
    expected = bwlib.bandwidth(x, weights=np.where(x == 0, 1, 1e-6))
    assert bwlib.bandwidth(x, weights=weights) == pytest.approx(expected, rel=1e-3)
    assert bwlib.density(x, weights=weights).masses == pytest.approx({0: 1})
    assert 0 < bwlib.estimate_joint_density(x, y, weights=weights).pdf(0.1, 0.1) < 1e-13


def test_bandwidth_huge_counts_with_narrow_peak_needs_little_memory():
    x = 2.0 ** np.arange(60)
    counts = (10 ** np.random.default_rng(2).uniform(0, 12, 60)).astype(int)
    tracemalloc.start()
    try:
        bwlib.bandwidth(x, counts=counts)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 5e7


@pytest.mark.filterwarnings("ignore::bwlib.BandwidthWarning")
def test_lscv_effective_size_of_nearly_one_is_finite():
    x = np.random.default_rng(0).normal(size=10)
    h = bwlib.bandwidth(x, "lscv", weights=np.append(1, np.full(9, 1e-8)))
    assert 0 < h < 16 * np.ptp(x)
