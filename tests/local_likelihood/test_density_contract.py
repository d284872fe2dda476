"""The contract of `density`: seeded property tests, and the inputs that once broke it."""

import tracemalloc

import numpy as np
import pytest
from numpy.random import default_rng
from scipy import stats

from bwlib import datasets, density
from bwlib._coarsening import Coarsening
from bwlib._coarsening.rounding import Rounding
from bwlib._data.sample import Sample
from bwlib._local_likelihood import fit_local_likelihood
from bwlib.studies import MARRON_WAND, Density
from bwlib.studies._coarsening_schemes import CoarsenedSample, round_to
from bwlib.studies._curves import count_modes

pytestmark = pytest.mark.filterwarnings("error")

NORMAL = default_rng(0).normal(size=1000)
SHAPES = [
    stats.norm(),
    stats.expon(),
    stats.uniform(),
    stats.t(2),
    stats.lognorm(2),
    stats.gamma(0.3),
]


def compute_ecdf_distance(cdf, x, weights=None):
    """Compute the largest distance to the ECDF, at the midpoints between unique values."""
    values, indices = np.unique(x, return_inverse=True)
    ranks = np.bincount(indices, weights).cumsum()
    return abs(cdf(values[:-1] / 2 + values[1:] / 2) - ranks[:-1] / ranks[-1]).max()


def compute_tolerance(n):
    return 0.02 + 1.36 / np.sqrt(n)


def compute_probability(fit, low, high):
    return fit.cdf(high) - fit.cdf(low)


def measure_peak_bytes(function):
    tracemalloc.start()
    function()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes


def draw_mixed_sample(seed):
    """Draw a mixture of scales with random ties, rounding, point masses, weights and bounds."""
    rng = default_rng(seed)
    parts = []
    for _ in range(rng.integers(1, 4)):
        scale = 10.0 ** rng.choice([-30, -6, -2, 0, 0, 0, 3])
        location = rng.choice([0, 0, 5 * scale, 1e3 * scale])
        shape = SHAPES[rng.integers(len(SHAPES))]
        parts.append(location + scale * shape.rvs(rng.choice([40, 300, 3000]), random_state=rng))
    x = np.concatenate(parts)
    if rng.random() < 0.3:
        step = np.ptp(np.quantile(x, [0.1, 0.9])) / rng.choice([8, 30, 200])
        x = step * np.round(x / step)
    if rng.random() < 0.2:
        x = x.repeat(rng.geometric(0.3, len(x)))
    if rng.random() < 0.3:
        x = np.r_[x, rng.choice(x, 2).repeat(len(x) // 5)]
    options = {}
    if rng.random() < 0.3:
        options["weights"] = rng.lognormal(0, 1, len(x))
    if rng.random() < 0.3:
        options["bounds"] = (x.min(), None)
    return x * rng.choice([1, 1, -1]) if "bounds" not in options else x, options


@pytest.mark.parametrize("seed", [*range(150), 609])  # the last needs many refits
def test_density_of_mixed_sample_keeps_contract(seed):
    x, options = draw_mixed_sample(seed)
    fit = density(x, **options)
    weights = options.get("weights", np.ones(len(x)))
    tolerance = compute_tolerance(weights.sum() ** 2 / (weights @ weights))
    # Probability may also move within the intervals that `recording` reports.
    radius = max(fit.recording.step, fit.recording.heaps) / 2
    # A point mass absorbs the values that differ from it only as round-off error would.
    shift = max(radius, 1e-6 * np.ptp(x)) if fit.masses else radius
    values, indices = np.unique(x, return_inverse=True)
    ecdf = np.bincount(indices, weights).cumsum()[:-1] / weights.sum()
    midpoints = values[:-1] / 2 + values[1:] / 2
    assert (fit.cdf(midpoints + shift) > ecdf - tolerance).all()
    assert (fit.cdf(midpoints - shift) < ecdf + tolerance).all()

    assert np.isfinite(fit.logpdf(x)).all()
    assert np.isfinite(fit.logpdf(x.max() + 3 * np.ptp(x)))
    if "bounds" in options:
        assert fit.bounds[0] == x.min()
    elif x.min() >= 0:
        assert fit.cdf(-fit.recording.step / 2 - 1e-300) <= 0.005
    elif x.max() <= 0:
        assert fit.sf(fit.recording.step / 2 + 1e-300) <= 0.005


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("design_effect", "step"), [(200, 0), (1, 3.0), (50, 3.0)])
def test_fit_with_wrong_coarsening_agrees_with_data(seed, design_effect, step):
    rng = default_rng(seed)
    x = rng.normal(rng.normal(0, 3, 6), 0.1, (500, 6)).ravel()
    sample = Sample(x, n=len(x) / design_effect)
    coarsening = Coarsening(sample, {}, Rounding(widths=np.array([step])), design_effect)
    curve = fit_local_likelihood(coarsening)
    assert compute_ecdf_distance(curve.cdf, x) < compute_tolerance(len(x))


def test_density_with_period_and_duplicates_agrees_with_data():
    rng = default_rng(0)
    x = rng.uniform(0, 360, 40).repeat(rng.geometric(0.01, 40))
    fit = density(x, period=360, point_masses=())
    assert compute_ecdf_distance(fit.cdf, x) < 2 * compute_tolerance(len(x))  # the origin is free


def test_density_of_p_values_keeps_the_small_ones():
    x = stats.norm.sf(np.r_[NORMAL[:800], 10 + NORMAL[800:]])
    fit = density(x)
    assert 0.18 < fit.cdf(0.01) < 0.24
    assert compute_ecdf_distance(fit.cdf, x) < compute_tolerance(len(x))


def test_pdf_beside_extreme_pole_has_no_deep_dip():
    """The true density is 0.8, and about one value is expected between the pole and 0.001."""
    samples = stats.norm.sf(default_rng(1).normal(size=(20, 1000)) + 10 * (np.arange(1000) < 200))
    minima = [density(x).pdf(np.geomspace(1e-6, 0.1, 200)).min() for x in samples]
    assert np.median(minima) > 0.8 / 3


@pytest.mark.parametrize("scale", [1e-2, 1e-4])
def test_density_of_exact_cluster_among_rounded_values_keeps_its_rows(scale):
    rng = default_rng(2)
    x = np.r_[rng.normal(0, 2, 1500).round(), 0.3 + scale * rng.normal(size=600)]
    actual = compute_probability(density(x), 0.3 - 4 * scale, 0.3 + 4 * scale)
    assert actual == pytest.approx(600 / 2100, abs=2 * compute_tolerance(len(x)))


def test_density_of_unresolvable_cluster_beside_point_mass_keeps_its_rows():
    fit = density(np.r_[np.zeros(100), 1e6 + 2e-9 * NORMAL[:60]], point_masses=[0])
    assert compute_probability(fit, 1e6 - 1, 1e6 + 1) == pytest.approx(60 / 160, abs=1e-3)


@pytest.mark.parametrize(
    ("truth", "steps", "probabilities"),
    [
        (Density(stats.logistic()), (1 / 8, 0), (0.98, 0.02)),
        (MARRON_WAND["kurtotic_unimodal"], (1 / 8, 1 / 16), (0.94, 0.06)),
        (MARRON_WAND["kurtotic_unimodal"], (0, 0.3), (0.5, 0.5)),
    ],
)
def test_density_on_mixed_grids_beats_best_fixed_bandwidth(truth, steps, probabilities):
    rng = default_rng(0)
    scheme = round_to(*steps, probabilities=probabilities)
    samples = [CoarsenedSample(truth, scheme, 30_000, rng) for _ in range(4)]
    best = np.sum([sample.compute_kde_ise(sample.bandwidths) for sample in samples], axis=0).min()
    errors = [
        sample.compute_curve_ise(density(sample.x, point_masses=()).pdf) for sample in samples
    ]
    assert sum(errors) < best


def test_pdf_of_small_periodic_sample_has_no_jump():
    t = np.linspace(0, 2 * np.pi, 2000)
    for x in default_rng(1).vonmises(0, np.arange(60)[:, None] % 6 / 2, (60, 12)):
        heights = density(x, period=2 * np.pi).pdf(t)
        assert abs(np.diff(heights)).max() < 0.03 * heights.max()


def test_density_of_zeros_with_round_off_error_keeps_them():
    assert 0.37 < density(np.r_[1e-16 * NORMAL[:400], 5 + NORMAL[400:]]).cdf(1) < 0.43


def test_density_over_many_orders_of_magnitude_agrees_with_data():
    rng = default_rng(0)
    x = 10 ** rng.uniform(-60, 50, 350) * rng.choice([1, 1, 1, -1], 350)
    assert compute_ecdf_distance(density(x).cdf, x) < compute_tolerance(len(x))


def test_density_of_rounded_sample_keeps_narrow_peak():
    rng = default_rng(1)
    starts = np.array([0.3, 0.4, 0.5, 0.7, 0.9, 1.0, 1.2, 1.5, 2.0])
    scales = np.array([0.035, 0.03, 0.04, 0.04, 0.01, 0.04, 0.04, 0.05, 0.07])
    index = rng.choice(9, 20000, p=[0.2, 0.13, 0.14, 0.13, 0.05, 0.18, 0.06, 0.07, 0.04])
    x = np.floor((starts[index] + rng.exponential(scales[index])) * 100 + 1e-9) / 100
    assert 0.035 < compute_probability(density(x), 0.895, 0.925) < 0.06


def test_density_of_adult_columns_keeps_frequent_values():
    adult = datasets.load("adult")
    gain = np.asarray(adult["capital_gain"])
    assert len(density(adult["capital_loss"]).modes()) <= 5
    assert 340 < len(gain) * compute_probability(density(gain), 14e3, 16e3) < 510
    assert 0.44 < compute_probability(density(adult["hours_per_week"]), 39.5, 40.5) < 0.49


def test_density_of_coarsely_rounded_laplace_keeps_central_interval():
    fit = density(default_rng(0).laplace(size=100_000).round())
    assert 0.38 < compute_probability(fit, -0.5, 0.5) < 0.41


def test_density_of_months_then_years_resolves_the_months():
    is_young = default_rng(0).random(20000) < 0.6
    young = default_rng(1).lognormal(0.6, 0.7, 20000)
    age = np.where(is_young, young, default_rng(2).lognormal(3, 1, 20000))
    x = np.where(age < 12, np.floor(age), age // 12 * 12)
    assert density(x).cdf(4.5) == pytest.approx(np.mean(x <= 4), abs=0.02)


def test_density_of_counts_with_one_negative_row_has_little_probability_there():
    assert density(np.append(default_rng(0).poisson(0.5, 3000), -1)).cdf(-0.5) < 0.005


@pytest.mark.parametrize("seed", range(5))
def test_density_at_rounded_point_mass_has_observed_probability(seed):
    rng = default_rng(seed)
    x = np.where(rng.random(1500) < 0.3, 0, rng.normal(0, 3, 1500).round())
    actual = compute_probability(density(x), -0.5, 0.5)
    assert actual == pytest.approx(np.mean(x == 0), abs=0.03)


def test_point_masses_argument_names_masses_or_turns_detection_off():
    x = np.r_[NORMAL, np.zeros(250), 2, 2]
    assert list(density(x).masses) == [0]
    assert density(x, point_masses=[0, 2]).masses == pytest.approx({0: 250 / 1252, 2: 2 / 1252})
    fit = density(x, point_masses=())
    assert not fit.masses
    assert compute_ecdf_distance(fit.cdf, x) < compute_tolerance(len(x))


@pytest.mark.parametrize("point_masses", ["none", None, False, [7.5]])
def test_point_masses_argument_with_invalid_value_raises(point_masses):
    with pytest.raises(ValueError, match="point_masses must"):
        density(NORMAL, point_masses=point_masses)


@pytest.mark.parametrize("step", [0.01, 100.0])
def test_logpdf_at_point_mass_is_probability_per_step(step):
    x = step * np.r_[np.zeros(3000), 20 + default_rng(0).poisson(30, 1000)]
    fit = density(x)
    assert fit.logpdf(0) == pytest.approx(np.log(0.75 / step), abs=1e-3)
    assert fit.pdf(0) < 1e-3 / step
    assert fit.logpdf(50 * step) == pytest.approx(np.log(fit.pdf(50 * step)))


def test_logpdf_of_rainfall_is_highest_at_zero():
    rain = np.asarray(datasets.load("weather")["precip"])
    values = np.unique(rain[np.isfinite(rain)])
    scores = density(rain, nan_policy="omit").logpdf(values)
    assert scores.argmax() == 0
    assert scores[0] - scores[-1] > 2


def test_logpdf_of_rounded_pole_is_finite_on_training_rows():
    x = (default_rng(5).gamma(0.3, size=300) / 0.1).round() * 0.1
    assert np.isfinite(density(x).logpdf(x)).all()


@pytest.mark.parametrize("truth", [stats.norm(), stats.expon(), stats.uniform(), stats.gamma(4)])
@pytest.mark.parametrize("n", [100, 1000])
def test_std_of_light_tailed_fit_is_near_sample_std(truth, n):
    ratios = [density(x).std() / x.std() for x in truth.rvs((20, n), random_state=n)]
    assert ratios == pytest.approx(np.ones(20), abs=0.15)


def test_sample_of_light_tailed_fit_is_plausible():
    assert 400 < density(default_rng(0).exponential(100, 76)).sample(10**5, 0).max() < 3000


@pytest.mark.parametrize("truth", [stats.cauchy(), stats.pareto(1)])
def test_fit_of_heavy_tail_has_infinite_variance_and_true_tail_probability(truth):
    fits = [density(x) for x in truth.rvs((60, 3000), random_state=0)]
    assert all(fit.var() == np.inf for fit in fits)
    assert 0.5e-4 < np.median([fit.sf(truth.isf(1e-4)) for fit in fits]) < 2e-4
    assert np.isfinite(fits[0].logpdf([-1e100, 1e100])).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_density_of_one_sign_stays_there_unless_bound_is_infinite(sign):
    samples = sign * default_rng(0).exponential(size=(20, 30))

    def compute_crossing_probabilities(bounds):
        fits = (density(x, bounds=bounds) for x in samples)
        return [fit.cdf(0) if sign > 0 else fit.sf(0) for fit in fits]

    assert max(compute_crossing_probabilities(None)) < 1e-6
    assert np.mean(compute_crossing_probabilities((-np.inf, np.inf))) > 0.005


def test_bounds_beside_point_mass_keep_given_value():
    x = np.r_[np.ones(100), 1 + default_rng(0).exponential(size=900)]
    assert density(x, bounds=(0, None)).bounds[0] == 0


def test_pdf_of_uniform_at_given_bounds_stays_near_one():
    heights = [
        density(default_rng(seed).random(1000), bounds=(0, 1)).pdf([0, 1]) for seed in range(100)
    ]
    # About 1 end in 100 has so few values that the data contradict a height of 1.
    assert np.mean(abs(np.array(heights) - 1) < 0.5) >= 0.99
    assert np.min(heights) > 1 / 3
    assert 0.5 < heights[12][1] < 1.5  # its last five spacings are small by chance


def test_modes_with_household_weights_match_unweighted_density():
    rng = default_rng(3)
    x = stats.lognorm(0.7, scale=300).rvs(4000, random_state=rng)
    weights = rng.lognormal(5, 0.8, 4000)
    sizes = rng.integers(1, 8, 4000)
    assert 130 < density(x.repeat(sizes), weights=weights.repeat(sizes)).modes()[0] < 240


def test_pdf_with_one_heavy_weight_has_no_mode_there():
    t = np.linspace(-4, 4, 2000)
    for index in range(10):
        weights = np.where(np.arange(1000) == index, 40.0, 1.0)
        assert count_modes(density(NORMAL, weights=weights).pdf(t)) == 1


def test_modes_of_size_biased_samples_are_seldom_false():
    samples = default_rng(0).gamma(3, size=(30, 500))
    assert sum(len(density(x, weights=1 / x).modes()) > 1 for x in samples) <= 6


def test_modes_of_separated_clusters_exclude_empty_gaps():
    x = default_rng(7).normal(np.arange(0, 50, 10).repeat(100), 1)
    assert np.sort(density(x).modes()) == pytest.approx(np.arange(0, 50, 10), abs=0.5)


@pytest.mark.parametrize("seed", range(5))
def test_modes_include_small_cluster_in_far_tail(seed):
    rng = default_rng(seed)
    modes = density(np.r_[rng.normal(size=80), rng.normal(7, 0.4, 4)]).modes()
    assert abs(modes - 7).min() < 1


@pytest.mark.parametrize("outlier", [1e100, 1e300, -np.finfo(float).max])
def test_density_with_huge_outlier_keeps_bulk_in_bounded_memory(outlier):
    x = np.append(NORMAL[:200], outlier)
    assert measure_peak_bytes(lambda: density(x)) < 50e6
    assert density(x).pdf(0) == pytest.approx(density(x[:-1]).pdf(0), rel=0.05)


@pytest.mark.parametrize(
    "option", ["none", "counts", "weights", "period", "bounds", "resample", "rounded", "float32"]
)
def test_density_of_large_sample_uses_six_times_its_inputs(option):
    rng = default_rng(14)
    x = rng.normal(size=10**6)
    samples = {"resample": rng.choice(x, len(x)), "rounded": x.round(5), "float32": x.astype("f4")}
    x = samples.get(option, x)
    values = {"counts": rng.integers(1, 5, len(x)), "weights": rng.random(len(x)), "period": 3.0}
    values["bounds"] = (-9, 9)
    options = {option: values[option]} if option in values else {}
    input_bytes = x.nbytes * (2 if option in ("counts", "weights") else 1)
    assert measure_peak_bytes(lambda: density(x, **options)) < 6 * input_bytes


@pytest.mark.parametrize("method", ["pdf", "logpdf", "cdf", "sf"])
def test_evaluation_at_many_points_uses_six_times_their_memory(method):
    t = default_rng(0).normal(size=10**6)
    function = getattr(density(np.r_[NORMAL, np.zeros(200)]), method)
    assert measure_peak_bytes(lambda: function(t)) < 6 * t.nbytes
