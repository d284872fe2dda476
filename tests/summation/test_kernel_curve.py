"""The survival function, and curves with more bumps than the knots can resolve."""

import numpy as np
import pytest
from scipy import stats

import bwlib

EXPONENTIAL = np.random.default_rng(0).exponential(size=3000)
#: The bandwidth is about 1e-3, and the range 1e5.
SKEWED = np.random.default_rng(0).lognormal(0, 3, 30_000)


@pytest.mark.parametrize("bounds", [None, (0, None), (None, 12), (0, 12)])
def test_sf_far_tail_has_small_relative_error(bounds):
    t = np.linspace(0, 11.9 if bounds and bounds[1] else 18, 40)
    x = EXPONENTIAL
    if bounds and bounds[0] == 0:
        x = np.r_[x, -x]
    terms = stats.norm.sf(t[:, None], x, 0.3)
    if bounds and bounds[1]:
        terms -= stats.norm.sf(24 - t[:, None], x, 0.3)
    expected = terms.sum(axis=1) / len(EXPONENTIAL)
    assert expected[-1] < 1e-30
    actual = bwlib.kde(EXPONENTIAL, 0.3, bounds=bounds).sf(t)
    assert actual == pytest.approx(expected, rel=1e-3, abs=0)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "triweight"])
@pytest.mark.parametrize("size", [1000, 300_000])
def test_sf_beyond_sharp_edge_has_small_relative_error(size, kernel):
    x = np.minimum(np.random.default_rng(0).random(size), 0.77)
    t = 0.77 + 0.1 * np.linspace(0, 6 if kernel == "gaussian" else 0.999, 40)
    expected = [bwlib.KERNELS[kernel].cdf((x - point) / 0.1).mean() for point in t]
    assert bwlib.kde(x, 0.1, kernel=kernel).sf(t) == pytest.approx(expected, rel=1e-3, abs=0)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("options", [{"period": 12}, {"bounds": (0, 12)}, {}])
def test_curve_sf_any_domain_complements_cdf(options, kernel):
    curve = bwlib.kde(EXPONENTIAL, 0.3, kernel=kernel, **options)._curve
    t = np.linspace(0, 11.9, 40)
    assert curve.sf(t) == pytest.approx(1 - curve.cdf(t), abs=1e-6)


def test_summaries_unresolved_curve_agree_with_cdf_and_pdf():
    fit = bwlib.kde(SKEWED, 1e-3)
    assert not fit._curve.is_resolved
    p = np.array([1e-3, 0.5, 0.9, 0.999])
    assert fit.cdf(fit.ppf(p)) == pytest.approx(p, abs=1e-5)
    assert np.diff(fit.cdf(fit.hdi(0.9))).sum() == pytest.approx(0.9, abs=0.01)
    t = np.linspace(0, 0.1, 10_001)
    assert fit.modes()[0] == pytest.approx(t[fit.pdf(t).argmax()], abs=2e-5)


def test_monte_carlo_rule_isolated_kernels_gives_closed_form_entropy():
    curve = bwlib.kde(np.arange(5000.0), 1e-3)._curve
    nodes, probabilities = curve.build_monte_carlo_rule()
    expected = np.log(5000) + stats.norm(scale=1e-3).entropy()
    assert -probabilities @ curve.logpdf(nodes) == pytest.approx(expected, abs=5e-3)


def test_ppf_with_bandwidth_below_float_spacing_returns_the_value():
    assert bwlib.kde([1e20], 1.0).ppf([0.1, 0.9]) == pytest.approx(1e20, rel=1e-15)
