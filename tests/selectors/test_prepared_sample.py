"""`PreparedSample`: given point masses, and the coarsening of a chain."""

from unittest import mock

import numpy as np
import pytest

import bwlib
from bwlib._selectors import prepared_sample

NORMAL = np.random.default_rng(0).normal(size=2000)
INFLATED = np.r_[np.full(500, 0.1), np.full(3, 2.5), NORMAL]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("unit", [1, 2.0**-100])
def test_point_masses_argument_when_given_replaces_detected_masses(unit, dtype):
    x = (INFLATED * unit).astype(dtype)
    masses = bwlib.density(x, point_masses=[0.1 * unit, 2.5 * unit]).masses
    assert list(masses) == pytest.approx([0.1 * unit, 2.5 * unit], rel=1e-6, abs=0)
    assert list(masses.values()) == pytest.approx([500 / len(x), 3 / len(x)])


def test_given_point_mass_on_period_is_wrapped():
    x = np.r_[np.full(100, 350.0), 30 * NORMAL[:400]]
    assert bwlib.density(x, period=360, point_masses=[-10]).masses == pytest.approx({350: 0.2})


def test_point_masses_argument_when_empty_disables_detection():
    assert not bwlib.density(INFLATED, point_masses=()).masses


@pytest.mark.parametrize("value", [0.123456, np.nan, np.inf])
def test_given_point_mass_not_in_data_raises(value):
    with pytest.raises(ValueError, match="point_masses must be values that occur"):
        bwlib.density(INFLATED, point_masses=[value])


def test_point_masses_argument_leaving_one_value_raises():
    with pytest.raises(ValueError, match="at least 2 other unique values"):
        bwlib.density([0, 0, 1, 1, 2], point_masses=[0, 1])


@pytest.mark.parametrize("repeat_count", [44, 1000])
def test_point_masses_of_stuck_chain_are_empty(repeat_count):
    x = np.insert(NORMAL, 700, np.full(repeat_count, 0.5))
    assert bwlib.kde(x).recording.masses
    assert not bwlib.kde(x, chain=True).recording.masses


def test_point_masses_of_chain_include_revisited_value():
    x = (NORMAL * (np.random.default_rng(1).random(2000) > 0.3)).repeat(5)
    assert bwlib.kde(x, chain=True).recording.masses == pytest.approx(
        {0: np.mean(x == 0)}, abs=1e-3
    )


def test_prepared_sample_of_chain_detects_coarsening_once():
    detect = prepared_sample.detect_coarsening
    with mock.patch.object(prepared_sample, "detect_coarsening", wraps=detect) as spy:
        bwlib.bandwidth(NORMAL.cumsum().round(), chain=True)
    assert spy.call_count == 1
