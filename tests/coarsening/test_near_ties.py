"""Near ties: what is merged, and what is not."""

import numpy as np
import pytest
from scipy import stats

from bwlib._coarsening import detect_coarsening
from bwlib._data.sample import Sample

NORMAL = np.random.default_rng(0).normal(size=10_000)


@pytest.mark.parametrize("fraction", [0.05, 0.4, 0.8])
@pytest.mark.parametrize("n", [1000, 10_000])
def test_point_masses_of_zeros_with_round_off_error_are_one(n, fraction):
    count = round(n * fraction)
    x = np.r_[1e-16 * NORMAL[:count], 5 + NORMAL[count:n]]
    (actual,) = detect_coarsening(Sample(x)).point_masses.items()
    assert actual == pytest.approx((0, fraction), abs=1e-12)


@pytest.mark.parametrize("z_score", [10, 20])
def test_detect_coarsening_with_small_p_values_keeps_them(z_score):
    x = stats.norm.sf(np.r_[NORMAL[:800], z_score + NORMAL[800:1000]])
    coarsening = detect_coarsening(Sample(x))
    assert not coarsening.point_masses
    assert len(coarsening.continuous_sample.x) == len(x)


def test_detect_coarsening_with_distant_code_keeps_tail():
    x = np.r_[np.repeat([0, 1, 2, 999], 1000), 5 + 10 * np.exp(NORMAL[:30])]
    coarsening = detect_coarsening(Sample(x))
    assert len({*coarsening.continuous_sample.x, *coarsening.point_masses}) == 34


def test_detect_coarsening_with_groups_at_different_scales_keeps_them():
    x = np.exp(NORMAL[:900]) * np.repeat([1e-9, 1e-3, 1e6], 300)
    assert not detect_coarsening(Sample(x)).point_masses


def test_continuous_sample_with_off_grid_rows_keeps_them():
    x = np.r_[NORMAL[:100], NORMAL[100:].round(1)]
    assert np.array_equal(detect_coarsening(Sample(x)).continuous_sample.x, np.unique(x))


@pytest.mark.parametrize("centre", [0, 5])
def test_detect_coarsening_with_cluster_above_round_off_error_keeps_it(centre):
    x = np.r_[centre + 1e-8 * NORMAL[:500], 10 + NORMAL[500:1000]]
    assert not detect_coarsening(Sample(x)).point_masses
