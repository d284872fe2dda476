"""The step, the heaps, the design effect and the interval widths that the detector reports."""

import numpy as np
import pytest
from numpy.random import default_rng

import bwlib
from bwlib._coarsening import detect_coarsening
from bwlib._data.sample import Sample

NORMAL = default_rng(0).normal(size=100_000)
EXPONENTIAL = default_rng(0).exponential(size=100_000)


def draw_heaped_ages(n):
    ages = default_rng(0).gamma(9, 4.5, n)
    return np.where(default_rng(1).random(n) < 0.3, 5 * (ages / 5).round(), ages.round())


def get_widths(x, t):
    return detect_coarsening(Sample(x)).get_interval_widths(t)


@pytest.mark.parametrize(
    "x, step, heaps, size",
    [
        (NORMAL[:5000], 0, 0, 5000),
        (NORMAL[:5000].round(1) + 1e-5 * NORMAL[-5000:], 0.1, 0, 5000),
        (EXPONENTIAL.round(1), 0.1, 0, len(EXPONENTIAL)),
        (NORMAL[:700].repeat(7), 0, 0, 700),
        (NORMAL[:5000].round(2).repeat(3), 0.01, 0, 5000),
        (draw_heaped_ages(5000), 1, 5, 5000),
        (default_rng(0).choice(5, 5000, p=[0.1, 0.15, 0.2, 0.4, 0.15]), 1, 0, 5000),
        (default_rng(0).random(5000) < 0.05, 1, 0, 5000),
    ],
    ids=[
        "exact",
        "jitter",
        "jump",
        "duplicates",
        "rounded duplicates",
        "heaps",
        "Likert",
        "binary",
    ],
)
def test_findings_match_known_coarsening(x, step, heaps, size):
    findings = bwlib.kde(x).recording
    assert (findings.step, findings.heaps) == pytest.approx((step, heaps), rel=0.01)
    assert findings.size == pytest.approx(size, rel=0.3)  # two standard errors
    assert not findings.masses


@pytest.mark.parametrize("side_count", [6, 20, 100])
def test_effective_size_of_die_rolls_is_their_number(side_count):
    for seed in range(10):
        rolls = default_rng(seed).integers(side_count, size=10_000).astype(float)
        assert detect_coarsening(Sample(rolls)).effective_size > 8000


def test_effective_size_with_uneven_heaps_has_no_design_effect():
    findings = bwlib.kde(bwlib.datasets.load("adult")["hours_per_week"]).recording
    assert findings.size == pytest.approx(
        findings.observations * (1 - sum(findings.masses.values()))
    )


def test_interval_width_at_heap_is_heap_spacing():
    assert get_widths(draw_heaped_ages(50_000), [30, 32, 35, 41]).tolist() == [5, 1, 5, 1]


def test_interval_width_of_duplicates_is_negligible():
    assert get_widths(default_rng(0).choice(NORMAL[:3000], 3000), NORMAL[:50]).max() <= 0.01


def test_interval_widths_follow_months_then_years():
    age = np.exp(2 + 1.3 * NORMAL[:20_000])
    x = np.where(age < 12, np.floor(age), age // 12 * 12)
    assert get_widths(x, [0, 4, 10, 24, 60, 240]).tolist() == [1, 1, 1, 12, 12, 12]


def test_interval_width_of_off_grid_rows_is_the_step():
    x = default_rng(0).logistic(size=30_000)
    x[600:] = (4 * x[600:]).round() / 4
    assert get_widths(x, x[:600][abs(x[:600]) < 6]) == pytest.approx(0.25)


def test_interval_width_of_isolated_value_is_not_its_gap():
    x = np.r_[np.arange(20).repeat(50), np.full(6, 5000)].astype(float)
    assert get_widths(x, 5000) <= 2


@pytest.mark.parametrize("group_count", [2, 3, 5])
def test_step_after_centring_by_group_is_the_original_step(group_count):
    groups = NORMAL[: 2000 * group_count].reshape(group_count, -1).round(1)
    x = (groups - groups.mean(axis=1, keepdims=True)).ravel()
    findings = bwlib.kde(x).recording
    assert findings.step == pytest.approx(0.1)
    assert not findings.masses


def test_heap_spacing_with_three_units_is_the_coarsest():
    steps = default_rng(1).choice([0.05, 0.11, 0.317], 30_000)
    x = (NORMAL[:30_000] / steps).round() * steps
    assert bwlib.kde(x).recording.heaps == pytest.approx(0.317)
