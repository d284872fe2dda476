"""Point masses: their number and probability, their stability, and the rate of false ones."""

import numpy as np
import pytest
from numpy.random import default_rng

import bwlib
from bwlib._coarsening import detect_coarsening
from bwlib._data.sample import Sample
from bwlib.studies import _point_mass_cases as cases
from bwlib.studies._real_columns import load_real_column
from bwlib.studies.densities import MARRON_WAND

NORMAL = default_rng(0).normal(size=100_000)


def find_masses(x):
    return detect_coarsening(Sample(np.asarray(x, float))).point_masses


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", cases.MASS_CASES)
def test_point_masses_in_known_cases_have_their_probabilities(name, seed):
    x = cases.draw_sample_with_masses(name, 3000, default_rng(seed))
    expected = cases.MASS_CASES[name][1]
    actual = find_masses(x)
    assert actual.keys() == expected.keys()
    for value, probability in expected.items():
        # At an extreme the mass also takes the continuous rows that were rounded to it.
        assert probability - 0.01 < actual[value] <= np.mean(x == value) + 1e-12


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 12, 40])
def test_point_masses_in_any_number_among_exact_values_are_exact(count):
    rng = default_rng(count)
    values = rng.uniform(-2, 2, count)
    counts = rng.integers(30, 400, count)
    x = np.r_[NORMAL[:3000], values.repeat(counts)]
    assert find_masses(x) == pytest.approx(dict(zip(values, counts / len(x), strict=True)))


@pytest.mark.parametrize("seed", range(20))
def test_point_masses_and_continuous_sample_hold_every_row(seed):
    rng = default_rng(seed)
    x = rng.gamma(2, size=1000).round(rng.integers(1, 4))
    x = np.r_[x, rng.choice(x, 3).repeat(rng.integers(5, 300, 3))]
    weights = rng.lognormal(0, 0.3, len(x)) if seed % 2 else np.ones(len(x))
    coarsening = detect_coarsening(Sample(x, weights if seed % 2 else None))
    masses = coarsening.point_masses
    values, probabilities = coarsening.continuous_sample.unique_points
    mean = (1 - sum(masses.values())) * (values @ probabilities)
    mean += sum(value * probability for value, probability in masses.items())
    assert mean == pytest.approx(np.average(x, weights=weights), rel=1e-9)


def test_point_masses_on_clean_rounded_samples_are_rare():
    rng = default_rng(1)
    is_false = [
        bool(find_masses(x))
        for density in cases.CLEAN_DENSITIES.values()
        for x in cases.draw_clean_rounded_samples(density, 80, rng)
    ]
    assert np.mean(is_false) < 0.005


@pytest.mark.parametrize("step", [0.01, 0.1, 0.3])
@pytest.mark.parametrize("n", [300, 3000])
def test_point_masses_of_rounded_pole_are_empty(n, step):
    for seed in range(10):
        assert not find_masses((default_rng(seed).gamma(0.3, size=n) / step).round())


@pytest.mark.parametrize("value", [0, 5], ids=["extreme", "interior"])
def test_point_mass_with_increasing_count_grows_gradually(value):
    rest = default_rng(0).gamma(2, 5, 1000).round() + 1 - bool(value)
    totals = [sum(find_masses(np.r_[rest, np.full(k, value)]).values()) for k in range(500)]
    assert totals[0] == 0 and totals[-1] > 0.3
    assert abs(np.diff(totals)).max() < 0.03


@pytest.mark.parametrize("name", cases.MASS_CASES)
def test_point_masses_with_one_added_row_are_stable(name):
    rng = default_rng(0)
    x = cases.draw_sample_with_masses(name, 1000, rng)
    expected = sum(find_masses(x).values())
    for row in [*rng.choice(x, 8), *rng.uniform(x.min(), x.max(), 8), x.max() + 1]:
        assert sum(find_masses(np.append(x, row)).values()) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("step", [0.1, 0.3, 1])
@pytest.mark.parametrize("family", ["normal", "uniform"])
def test_point_masses_of_partly_rounded_values_are_empty(family, step):
    x = getattr(default_rng(0), family)(0, 6 if family == "uniform" else 1, 10_000)
    x[::2] = (x[::2] / step).round() * step
    assert not find_masses(x)


@pytest.mark.parametrize("relative_error", [0, 1e-14])
@pytest.mark.parametrize("probability", [0.1, 0.5, 0.95])
@pytest.mark.parametrize("value", [0.3, -9999])
@pytest.mark.parametrize("rest", [NORMAL[:2000], NORMAL[:2000].round(1)], ids=["exact", "rounded"])
def test_auto_with_point_mass_matches_other_rows(rest, value, probability, relative_error):
    count = round(len(rest) * probability / (1 - probability))
    fit = bwlib.kde(np.r_[rest, value * (1 + relative_error * NORMAL[-count:])])
    assert fit.h == pytest.approx(bwlib.bandwidth(rest), rel=0.03)
    (actual,) = fit.recording.masses.items()
    assert actual == pytest.approx((value, probability), abs=0.01)


@pytest.mark.parametrize("codes", [[-9, -8, -7], [-2, -1], [998, 999]])
def test_point_masses_with_adjacent_codes_beyond_rounded_values_include_codes(codes):
    counts = [80, 150, 40][: len(codes)]
    x = np.r_[default_rng(0).integers(18, 60, 4000), np.repeat(codes, counts)]
    assert find_masses(x) == pytest.approx(dict(zip(codes, np.divide(counts, len(x)), strict=True)))


def test_point_masses_with_few_missing_value_codes_include_code():
    x = np.r_[(10 * NORMAL[:500]).round(), np.full(15, -999)]
    assert find_masses(x) == pytest.approx({-999: 15 / 515})


@pytest.mark.parametrize(
    "name, column, value",
    [
        ("weather", "precip", 0),
        ("weather", "wind_speed", 0),  # no more frequent than the next speed, but three steps away
        ("adult", "age", 90),  # the census gives any greater age as 90
        ("adult", "capital_loss", 0),
    ],
)
def test_point_mass_at_extreme_takes_every_row_there(name, column, value):
    x = np.asarray(bwlib.datasets.load(name)[column], float)
    x = x[np.isfinite(x)]
    assert bwlib.density(x).masses == pytest.approx({value: np.mean(x == value)})


def test_point_masses_with_dominant_heap_include_heap():
    hours = np.asarray(bwlib.datasets.load("adult")["hours_per_week"])
    assert find_masses(hours) == pytest.approx({40: np.mean(hours == 40)}, abs=0.07)


@pytest.mark.parametrize("seed", range(5))
def test_point_masses_with_clipping_among_heaps_are_the_two_limits(seed):
    rng = default_rng(seed)
    x = rng.normal(0, 14, 20_000)
    x = np.where(rng.random(len(x)) < 0.35, 5 * (x / 5).round(), x.round()).clip(-23, 23)
    assert find_masses(x) == pytest.approx({end: np.mean(x == end) for end in (-23, 23)})


@pytest.mark.parametrize("seed", range(5))
def test_point_masses_with_partly_rounded_sharp_peak_are_empty(seed):
    x = MARRON_WAND["kurtotic_unimodal"].sample(3000, default_rng(seed))
    x[::2] = (4 * x[::2]).round() / 4
    assert not find_masses(x)


@pytest.mark.parametrize("step", [0.02, 0.05, 0.1, 0.2])
def test_point_masses_of_rounded_u_shape_are_empty(step):
    for seed in range(5):
        assert not find_masses((default_rng(seed).beta(0.3, 0.3, 10_000) / step).round())


def test_point_mass_off_grid_with_other_off_grid_rows_is_detected():
    x = np.r_[(10 * NORMAL[:3000]).round(), np.full(100, 0.37), 0.2, 0.9, -0.1, 1.2]
    assert find_masses(x) == pytest.approx({0.37: 100 / len(x)})


@pytest.mark.parametrize(
    "key, values",
    [("wooldridge/charity/avggift", {10, 25}), ("stevedata/therms/ftobama1", {0, 100})],
)
def test_point_masses_among_irregular_heaps_are_the_dominant_values(key, values):
    assert find_masses(load_real_column(key)).keys() == values


def test_point_masses_of_heaps_in_sparse_tail_are_empty():
    assert not find_masses(load_real_column("openintro/penelope/weight"))


@pytest.mark.parametrize(
    "masses",
    [
        {39: 900, 40: 1200, 41: 800},
        {50: 700, 51: 600, 52: 800, 53: 900},
        {995: 60, 996: 120, 997: 80, 998: 200, 999: 150},
    ],
    ids=["three", "four", "five codes"],
)
def test_point_masses_side_by_side_on_a_grid_are_all_found(masses):
    x = np.r_[(45 + 12 * NORMAL[:3000]).round(), np.repeat([*masses], [*masses.values()])]
    expected = {value: count / len(x) for value, count in masses.items()}
    assert find_masses(x) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_point_mass_off_two_interleaved_grids_is_found(seed):
    steps = default_rng(seed).choice([0.07, 0.154], 3000)
    x = np.r_[(NORMAL[:3000] / steps).round() * steps, np.full(150, 0.3721)]
    assert find_masses(x) == pytest.approx({0.3721: 150 / len(x)})


@pytest.mark.parametrize("scale", [0.5, 0.8, 1.5, 3])
def test_point_masses_on_smoothly_varying_grid_are_empty(scale):
    for step in (0.05, 0.1, 0.2):
        indices = (np.arcsinh(NORMAL[:3000] / scale) * scale / step).round()
        assert not find_masses(scale * np.sinh(indices * step / scale))
