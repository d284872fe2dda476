"""The algorithms for large samples, against direct sums."""

import numpy as np
import pytest

import bwlib

SIZE = 400_000
rng = np.random.default_rng(0)
SAMPLES = {
    "normal": rng.standard_normal(SIZE),
    "cauchy": rng.standard_cauchy(SIZE),
    "point mass": np.where(rng.random(SIZE) < 0.3, 0.123, rng.standard_normal(SIZE)),
    "offset": 1e12 + rng.standard_normal(SIZE),
}
H = 0.2


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "tricube", "triangular", "uniform"])
@pytest.mark.parametrize("name", SAMPLES)
def test_pdf_and_cdf_large_sample_match_direct_sums(name, kernel, is_weighted):
    x = SAMPLES[name]
    weights = np.random.default_rng(1).random(SIZE) if is_weighted else np.ones(SIZE)
    t = np.r_[x[:12], np.median(x) + np.array([-H, 0, H]), np.quantile(x, [1e-5, 1 - 1e-5])]
    fit = bwlib.kde(x, H, kernel=kernel, weights=weights if is_weighted else None)
    pdf, cdf = np.zeros((2, len(t)))
    for index, point in enumerate(t):
        u = (point - x) / H
        is_near = abs(u) < min(1.5 * bwlib.KERNELS[kernel].support, 9)
        pdf[index] = bwlib.KERNELS[kernel].pdf(u[is_near]) @ weights[is_near] / H
        cdf[index] = bwlib.KERNELS[kernel].cdf(u[is_near]) @ weights[is_near]
        cdf[index] += weights @ (~is_near & (u > 0))
    assert fit.pdf(t) * weights.sum() == pytest.approx(pdf, abs=1e-6 * pdf.max())
    assert fit.cdf(t) == pytest.approx(cdf / weights.sum(), abs=1e-6)


@pytest.mark.parametrize("name", bwlib.KERNELS)
def test_pdf_and_cdf_of_narrow_cluster_meet_tolerance(name):
    # All values share one phase in their bin, so the errors of linear binning do not cancel.
    kernel = bwlib.KERNELS[name]
    for centre in np.random.default_rng(2).random(4):
        x = np.r_[centre + 1e-7 * SAMPLES["normal"][:60_000], -2, 3]
        t = centre + H * np.linspace(-1.01, 1.01, 15)
        u = (t[:, None] - x) / H
        fit = bwlib.kde(x, H, kernel=name)
        pdf = kernel.pdf(u).mean(axis=1) / H
        assert fit.pdf(t) == pytest.approx(pdf, abs=1e-6 * pdf.max())
        assert fit.cdf(t) == pytest.approx(kernel.cdf(u).mean(axis=1), abs=1e-6)


@pytest.mark.parametrize("name", ["normal", "cauchy"])
def test_pdf_after_other_calls_is_identical(name):
    t = np.linspace(-1, 1, 50)
    fit = bwlib.kde(SAMPLES[name], H)
    fit.ppf(0.5)
    fit.pdf(3 * t)
    assert np.array_equal(fit.pdf(t), bwlib.kde(SAMPLES[name], H).pdf(t))


def test_grid_with_last_block_of_one_point_matches_pdf():
    fit = bwlib.kde(SAMPLES["normal"][:100], H)
    t, f = fit.grid(fit._block_size + 1, (-3, 0))
    assert f[-1] == pytest.approx(fit.pdf(t[-1]), rel=1e-2)
