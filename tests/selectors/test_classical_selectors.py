"""Each selector against the direct double sum."""

from functools import cache

import numpy as np
import pytest
from reference_implementations import COMPACT_KERNELS, ReferenceSelectors
from scipy import stats

import bwlib

pytestmark = pytest.mark.filterwarnings("ignore::bwlib.BandwidthWarning")

rng = np.random.default_rng(0)
NORMAL_SAMPLE = rng.standard_normal(240)
SAMPLES = {
    "normal": NORMAL_SAMPLE,
    "few": NORMAL_SAMPLE[:12],
    "outlier": np.r_[NORMAL_SAMPLE, 1e6],
    "cauchy": rng.standard_cauchy(240),
    "skewed": np.exp(2 * NORMAL_SAMPLE),
    "clusters": NORMAL_SAMPLE + 1000 * (np.arange(240) % 3),
    "two scales": np.r_[NORMAL_SAMPLE[:120], 1e-4 * NORMAL_SAMPLE[120:]],
    "rounded": NORMAL_SAMPLE.round(1),
}
PLUG_INS = ["stepi", "sj", "dpi", "pbpi", "scv"]


@cache
def compute_reference_bandwidth(name, method):
    reference = ReferenceSelectors(SAMPLES[name])
    min_h = 0.1 if name == "rounded" else 1e-6 if name == "two scales" else 2e-3
    limits = {"lscv": (min_h, 5), "isj": (min_h,), "bcv": (min_h,)}
    return getattr(reference, method)(*limits.get(method, ()))


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("method", [*PLUG_INS, "isj", "lscv", "bcv"])
@pytest.mark.parametrize("name", SAMPLES)
def test_selector_any_sample_is_within_tol_of_double_sum(name, method, tol):
    if method == "bcv" and name in ("few", "skewed"):
        with pytest.warns(bwlib.BandwidthWarning, match="no interior minimum"):
            h = bwlib.bandwidth(SAMPLES[name], method, tol=tol)
        reference = ReferenceSelectors(SAMPLES[name])
        assert all(reference.evaluate_bcv_slope(g) < 0 for g in np.geomspace(h / 300, h, 40))
        assert h <= 1.1439 * reference.sd * reference.n**-0.2
    else:
        h = bwlib.bandwidth(SAMPLES[name], method, tol=tol)
        assert h == pytest.approx(compute_reference_bandwidth(name, method), rel=tol)


@pytest.mark.parametrize("seed", [139, 311, 1822])
def test_bcv_on_distant_clusters_finds_minimum_within_clusters(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=60) + rng.choice([6, 10, 15, 20]) * (np.arange(60) % 3)
    assert bwlib.bandwidth(x, "bcv") == pytest.approx(ReferenceSelectors(x).bcv(0.3), rel=1e-3)


@pytest.mark.parametrize("stages", range(6))
def test_dpi_any_stage_count_matches_double_sum(stages):
    h = bwlib.bandwidth(SAMPLES["skewed"], "dpi", stages=stages)
    assert h == pytest.approx(ReferenceSelectors(SAMPLES["skewed"]).dpi(stages), rel=1e-3)


@pytest.mark.parametrize("method", ["stepi", "scv", "isj", "lscv", "bcv"])
def test_selector_with_weights_matches_weighted_double_sum(method):
    weights = np.random.default_rng(1).uniform(0.2, 2, len(NORMAL_SAMPLE))
    limits = {"lscv": (0.01, 5), "isj": (0.01,), "bcv": (0.01,)}.get(method, ())
    expected = getattr(ReferenceSelectors(NORMAL_SAMPLE, weights), method)(*limits)
    assert bwlib.bandwidth(NORMAL_SAMPLE, method, weights=weights) == pytest.approx(
        expected, rel=1e-3
    )


def test_reference_rules_skewed_sample_match_published_formulas():
    x = SAMPLES["skewed"] ** 0.2
    base = x.std(ddof=1) * len(x) ** -0.2
    k3 = stats.skew(x)
    k4 = stats.kurtosis(x)

    def compute_factor(k4):
        return (1 + 1.0938 * k3**2 + 0.3760 * k4**2 + 0.7292 * k4) ** -0.2

    expected = {
        "nrrot": 1.0592,
        "srot": 0.9,
        "gca": 1.0592 * compute_factor(k4),
        "gcak4": 0.9 * compute_factor(k4 + 3),
    }
    for method, constant in expected.items():
        assert bwlib.bandwidth(x, method) == pytest.approx(constant * base, rel=1e-12)


@pytest.mark.parametrize("name", ["normal", "few", "cauchy", "clusters"])
@pytest.mark.parametrize("kernel", COMPACT_KERNELS)
def test_lscv_compact_kernel_finds_global_minimum(kernel, name):
    x = SAMPLES[name][:50]
    reference = ReferenceSelectors(x)
    h = bwlib.bandwidth(x, "lscv", kernel=kernel, tol=1e-7)
    candidates = h * np.r_[np.geomspace(0.03, 10, 150), 1 - 1e-4, 1 + 1e-4]
    assert reference.evaluate_lscv(h, kernel) <= min(
        reference.evaluate_lscv(g, kernel) for g in candidates
    )
    assert bwlib.bandwidth(x, "lscv", kernel=kernel) == pytest.approx(h, rel=1e-3)


@pytest.mark.parametrize("kernel", ["epanechnikov", "triangular", "triweight", "cosine"])
def test_lscv_binned_distances_match_enumerated_distances(kernel):
    """At this size the default bins the pairs, and a finer tolerance enumerates them."""
    x = np.random.default_rng(2).gamma(3, size=550)
    enumerated = bwlib.bandwidth(x, "lscv", kernel=kernel, tol=1e-6)
    assert bwlib.bandwidth(x, "lscv", kernel=kernel) == pytest.approx(enumerated, rel=1e-3)


@pytest.mark.parametrize("method", [*PLUG_INS, "isj", "lscv", "bcv", "silverman", "gca"])
@pytest.mark.parametrize("distribution", ["standard_normal", "standard_cauchy", "lognormal"])
def test_selector_large_sample_matches_unique_values_with_counts(distribution, method):
    """With counts the sums have few terms; repeated, the same data take the large-sample path."""
    rng = np.random.default_rng(3)
    values, counts = np.unique(getattr(rng, distribution)(size=60_000).round(2), return_counts=True)
    x = rng.permutation(values.repeat(counts))
    expected = bwlib.bandwidth(values, method, counts=counts, tol=1e-8)
    assert bwlib.bandwidth(x, method) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("kernel", "factor"), [("epanechnikov", 2.214), ("uniform", 1.740), ("cosine", 2.275)]
)
def test_selector_compact_kernel_scales_by_canonical_factor(kernel, factor):
    for method in ("gca", "sj", "bcv"):
        ratio = bwlib.bandwidth(NORMAL_SAMPLE, method, kernel=kernel) / bwlib.bandwidth(
            NORMAL_SAMPLE, method
        )
        assert ratio == pytest.approx(factor, abs=5e-4)
