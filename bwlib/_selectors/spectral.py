"""`auto`, the default selector: cross-validation stabilised by a model of the power spectrum.

The power spectrum y(ω) = n |mean of exp(iωx)|² is the density's own plus sampling noise of mean
one. Least-squares cross-validation sets the noise to that mean at every frequency, so it mistakes
each chance peak for signal. `select_auto` estimates the noise instead:

1. Model y as exponential with mean S(ω) = 1 + (cutoff / ω)ᵖ, the spectral envelope. The posterior
   mean of y / S is the noise. The model applies in the window W(ω) = exp(-(0.5 / ωh)⁴ - (ωh / 6)⁴),
   which weights the likelihood, and is the prior of the cutoff and of the candidate bandwidths.
2. Put that noise into the cross-validation criterion, and average the bandwidths of low risk. The
   window depends on h, so h is the fixed point of steps 1 and 2.
3. Correct h by the edge index. The spectrum has no phases, so it cannot tell a steep edge of the
   density from noise that is spread over the sample. The fixed point is too large for a small
   sample, so the fitted correction usually lowers h. A very small sample's h is also limited by
   its interquartile range and the oversmoothed bandwidth.
4. For coarsened data, steps 1 and 2 see only the power that the spectral weight leaves. Then h
   increases until aliasing leaves no visible oscillation, and is at least half a rounding step.
"""

from functools import lru_cache, partial
from math import ceil, exp, isqrt, log, log10, pi, sqrt
from typing import NamedTuple

import numpy as np

from bwlib._coarsening import MIN_BANDWIDTH_PER_STEP, Coarsening, NoiseFloor
from bwlib._data.arrays import Array
from bwlib._data.domain import Domain
from bwlib._data.order_statistics import MAX_SMALL_SAMPLE_SIZE, draw_subsample
from bwlib._data.sample import Sample
from bwlib._data.summaries import NORMAL_IQR
from bwlib._selectors.options import SelectorOptions
from bwlib._selectors.reference_rules import (
    SILVERMAN,
    compute_oversmoothed_bandwidth,
    compute_rule_bandwidth,
)
from bwlib._selectors.root_finding import FINE_LOG_STEP, find_nearest_root, find_root_on_grid
from bwlib._summation.band_powers import (
    BandPowers,
    FrequencyBands,
    SpectralWeight,
    compute_band_powers,
)
from bwlib._summation.derivative_grid import evaluate_derivatives_on_grid
from bwlib.kernels import compute_gaussian_peak


class AutoConstants(NamedTuple):
    """The tuned constants of `auto`. Pass a modified copy as `constants=` to vary them."""

    #: The exponent p of a smooth density's envelope. A density with a jump has p = 2.
    smooth_decay: float = 8
    #: The prior odds of p = 2.
    jump_odds: float = 0.05
    #: The envelope model applies where ωh lies between these.
    window_low: float = 0.5
    window_high: float = 6
    #: A bandwidth's weight in the average is exp(-inverse_temperature × h × risk).
    inverse_temperature: float = 8
    #: The pilot bandwidth of the edge index, as a multiple of h.
    edge_pilot_factor: float = 0.75
    #: The density in the denominator of the edge index is raised by this many kernel peaks.
    edge_pseudocount: float = 0.25
    #: The edge correction adds `edge_intercept - edge_slope × index` to log h.
    edge_intercept: float = 0.1
    edge_slope: float = 0.6
    #: It applies in full up to `small_size`, and falls linearly in log n to zero at `large_size`.
    small_size: int = 50
    large_size: int = 2**15
    #: The weight of aliased power in the risk. It exceeds 1 since each maximum is a spurious mode.
    aliasing_penalty: float = 2
    #: Tied data get at most the oversmoothed bandwidth, or this multiple of their coarse widths.
    max_bandwidth_per_width: float = 0.8


CONSTANTS = AutoConstants()

#: One evaluation of the spectrum serves bandwidths within this factor of its centre.
_MAX_RATIO_TO_CENTRE = 2
#: The logarithms of the trial bandwidths over the centre.
_LOG_TRIALS = np.linspace(-1, 1, 17) * log(_MAX_RATIO_TO_CENTRE)
#: Each evaluation moves the centre at least twofold, and typically fourfold.
_MAX_SPECTRUM_EVALUATIONS = 41
#: A larger `tol` only ends the search for the fixed point sooner.
_MAX_SPECTRUM_TOL = 1e-3
#: A smaller logarithm would give a subnormal number, on which arithmetic is slow.
_MIN_LOG = -100
#: The kernel's transform is negligible beyond this ωh.
_MAX_ALIASED_FREQUENCY = 6
#: The largest change in log h in the search of step 4, so that it skips no minimum.
_MAX_ALIASING_LOG_STEP = 0.2
#: A peak this many times narrower than the sample makes the search sensitive to its start, which
#: then comes from the sorted rows, so that their order does not matter.
_NARROW_PEAK_RATIO = 1000
#: A run of fewer order statistics is too noisy to give a starting bandwidth.
_MIN_RUN_LENGTH = 8
#: The limit on the order statistics that are searched for that run, since `counts` may be huge.
_MAX_SUBSAMPLE_SIZE = 2**17
#: The fixed point of a small sample can be nearly flat, so its tolerance is divided by this.
_SMALL_SAMPLE_TOLERANCE_RATIO = 30


class _Windows(NamedTuple):
    """The terms that depend on the trial bandwidth h, with a row for each trial."""

    #: W at each band.
    window: Array
    log_window: Array
    #: The log prior of each envelope.
    log_prior: Array
    #: `inverse_temperature` × h.
    risk_factor: Array


class _EnvelopeModel:
    """The envelopes S, the window W and the candidate bandwidths, for h near 1. It has no data."""

    def __init__(
        self, bands: FrequencyBands, cutoff_density: int, constants: AutoConstants
    ) -> None:
        """There are `cutoff_density` cutoffs per unit of log ω."""
        self.bands = bands
        self._constants = constants
        omega = bands.centre_frequencies
        cutoffs = np.exp(np.arange(log(bands.low), log(bands.high), 1 / cutoff_density))
        exponents = np.array([2, constants.smooth_decay])[:, None, None]
        envelopes = 1 + (cutoffs[:, None] / omega) ** exponents
        self._cutoffs = np.tile(cutoffs, 2)
        self._log_prior_odds = np.repeat([log(constants.jump_odds), 0], len(cutoffs))
        #: 1 / S, with a row for each envelope and a column for each band.
        self._noise_fractions = 1 / envelopes.reshape(-1, len(omega))
        #: Maps the weighted (y, 1) to Whittle's log-likelihood, -Σ (y / S + log S).
        terms = np.hstack((-self._noise_fractions, np.log(self._noise_fractions)))
        self._whittle_matrix = np.ascontiguousarray(terms.T)
        #: Twice the transform of each candidate's kernel times dω, with a column for each
        #: candidate. The clip avoids subnormal numbers.
        self._kernel_transforms = np.exp(-2 * np.minimum(omega[:, None] / omega, 12) ** 2)
        self._kernel_transforms *= 2 * (omega * self.bands.step)[:, None]
        #: b⁴ and 1 / b for each candidate bandwidth b, as in `BandPowers.cross_validation`.
        candidates = 2 / omega
        self._candidate_powers = np.array([candidates**4, 1 / candidates])
        self._initial_windows = self._compute_windows(_LOG_TRIALS)

    def _compute_windows(self, log_h: Array) -> _Windows:
        h = np.exp(log_h)[:, None]
        constants = self._constants
        log_window, log_cutoff_prior = (
            -((constants.window_low / (omega * h)) ** 4) - (omega * h / constants.window_high) ** 4
            for omega in (self.bands.centre_frequencies, self._cutoffs)
        )
        window = np.exp(np.maximum(log_window, _MIN_LOG))
        log_prior = log_cutoff_prior + self._log_prior_odds
        return _Windows(window, log_window, log_prior, constants.inverse_temperature * h)

    def compute_log_steps(self, powers: BandPowers, log_h: Array) -> Array:
        """Run steps 1 and 2 for each trial bandwidth h, and return log(result / h)."""
        windows = self._initial_windows if log_h is _LOG_TRIALS else self._compute_windows(log_h)
        window, log_window, log_prior, risk_factor = windows
        y, close_pair_weight, cross_validation = powers
        # Ordinates are correlated over 2π∫f² in ω, so each band holds this many independent ones.
        counts = window * (self.bands.step / sqrt(2 * pi) / close_pair_weight)
        log_likelihood = np.concatenate((counts * y, counts), axis=1).dot(self._whittle_matrix)
        posterior = _exponentiate_relative(log_likelihood + log_prior)
        noise = y * posterior.dot(self._noise_fractions) / posterior.sum(axis=1, keepdims=True)

        # Cross-validation takes the noise to be 1. Inside the window the posterior mean replaces
        # it. The risk is πn times the ISE, less a constant.
        risk = cross_validation + ((noise - 1) * window).dot(self._kernel_transforms)
        candidate_weights = _exponentiate_relative(log_window - risk_factor * risk)
        # For a risk A / b + B b⁴, this ratio of means is the fifth power of the minimiser.
        means = self._candidate_powers.dot(candidate_weights.T)
        return np.log(means[0] / means[1]) / 5 - log_h


_get_envelope_model = lru_cache(32)(_EnvelopeModel)


def _exponentiate_relative(log_weights: Array) -> Array:
    """Return exp(`log_weights`), scaled to a maximum of one in each row."""
    return np.exp(np.maximum(log_weights - log_weights.max(axis=1, keepdims=True), _MIN_LOG))


@lru_cache(64)
def _choose_bands(digits: int, tol: float, constants: AutoConstants) -> FrequencyBands:
    """Return bands that cover the window of every trial. The power spans `digits` with `tol`."""
    noise_digits = ceil(-5 * log10(tol) / 3)
    digits = max(digits, noise_digits + 1)
    # The window is below 10 ** -digits under `low`, and below 10 ** -noise_digits over `high`.
    low = constants.window_low / _MAX_RATIO_TO_CENTRE / (log(10) * digits) ** 0.25
    high = constants.window_high * _MAX_RATIO_TO_CENTRE * (log(10) * noise_digits) ** 0.25
    return FrequencyBands(low, high, digits, noise_digits)


def _choose_cutoff_density(bands: FrequencyBands, powers: BandPowers) -> int:
    """Return how many cutoffs per unit of log ω resolve their posterior.

    It narrows as the square root of the close pairs' weight at ωh = 2, which is tiny near a pole.
    """
    weight = powers.close_pair_weight.item(int(log(2 / bands.low) / bands.step))
    density = 0.35 * bands.noise_digits / sqrt(min(max(1e-4, weight), 0.12))
    return ceil(1.5 ** ceil(log(density, 1.5)))  # few different values keep the cache small


def _solve_near_centre(
    centre: float,
    start: float,
    sample: Sample,
    spectral_weight: SpectralWeight | None,
    tol: float,
    constants: AutoConstants,
) -> float:
    """Find the fixed point nearest `start`, if within `_MAX_RATIO_TO_CENTRE` of `centre`."""
    spectrum_tol = min(tol, _MAX_SPECTRUM_TOL)
    bands = _choose_bands(ceil(log10(sample.n / spectrum_tol)), spectrum_tol, constants)
    powers = compute_band_powers(sample, bands, centre, spectral_weight, spectrum_tol)
    model = _get_envelope_model(bands, _choose_cutoff_density(bands, powers), constants)
    compute_log_steps = partial(model.compute_log_steps, powers)
    return centre * exp(find_root_on_grid(compute_log_steps, _LOG_TRIALS, log(start / centre), tol))


def _solve_fixed_point(
    start: float,
    sample: Sample,
    spectral_weight: SpectralWeight | None,
    tol: float,
    constants: AutoConstants,
) -> float:
    """Find the fixed point nearest `start`, evaluating the spectrum anew as h moves."""
    # The fixed point is typically above the start for a small sample, and below it for a large one.
    centre = start * min(max((100 / sample.n) ** 0.2, 0.8), 1.7)
    for _ in range(_MAX_SPECTRUM_EVALUATIONS):
        # With an effective size near 2 the spectrum is noise at every scale, so h needs a limit.
        h = min(
            _solve_near_centre(centre, start, sample, spectral_weight, tol, constants),
            sample.high - sample.low,
        )
        if 1 / _MAX_RATIO_TO_CENTRE <= h / centre <= _MAX_RATIO_TO_CENTRE:
            break
        start = centre = h
    return h


def _apply_rule_to_densest_run(sample: Sample, x: Array) -> float:
    """Apply Silverman's rule to the run of the sorted, equally weighted `x` that adds most to ∫f².

    A run of fewer than √n observations adds less to the spectrum than the noise does.
    """
    lengths = [max(len(x) // 2, min(len(x) - 1, 2))]  # one close pair is no evidence of a mode
    min_length = max(len(x) / sqrt(sample.n), _MIN_RUN_LENGTH)
    while lengths[-1] >= 2 * min_length:
        lengths.append(lengths[-1] // 2)
    runs = []
    for length in lengths:
        widths = x[length:] - x[:-length]
        width = widths.item(widths.argmin()) or sample.high - sample.low
        runs.append((width / length**2, width, length))
    _, width, length = min(runs)
    # Treat the run as the interquartile range of a normal component.
    component_size = 2 * length / len(x) * sample.n
    return compute_rule_bandwidth(SILVERMAN, width / NORMAL_IQR, component_size, 0)


def _choose_start(sample: Sample, is_large: bool) -> float:
    """Choose a starting bandwidth that is small enough to resolve the sample's narrowest peak."""
    n = sample.n
    if not is_large:
        x, weights = sample.sorted_points
        if weights is not None:
            ranks = np.zeros(len(x) + 1, np.intp)
            ranks[1:] = weights.cumsum() * MAX_SMALL_SAMPLE_SIZE + 0.5
            x = x.repeat(ranks[1:] - ranks[:-1])
        return _apply_rule_to_densest_run(sample, x)
    start = _apply_rule_to_densest_run(sample, sample.subsample)
    reference = compute_rule_bandwidth(SILVERMAN, sample.approximate_scale, n, 0)
    if start * _NARROW_PEAK_RATIO >= reference:
        return start
    x, weights = sample.sorted_points
    counts = None if weights is None else weights * n
    size = min(_MIN_RUN_LENGTH * isqrt(int(n)), _MAX_SUBSAMPLE_SIZE)
    return _apply_rule_to_densest_run(sample, draw_subsample(x, counts, size))


def compute_edge_index(sample: Sample, pilot: float, pseudocount: float, tol: float) -> float:
    """Compute ∫f'⁴/f² over ∫f''² for the estimate f with the bandwidth `pilot`.

    It is 1 for a normal density, more for steep edges and less for ripples. The denominator f is
    raised by `pseudocount` times the peak of one observation's kernel.
    """
    x, weights = sample.sorted_points
    counts = None if weights is None else weights * sample.n
    f, slope, curvature = evaluate_derivatives_on_grid(x, counts, pilot, tol)
    ratio = slope * slope / (f + pseudocount * compute_gaussian_peak(0))
    return float(ratio.dot(ratio) / curvature.dot(curvature))


def _weigh_frequencies(noise_floor: NoiseFloor, width: float, omega: Array) -> Array:
    """Return the spectral weight at `omega`. Above π / `width` there are only aliases."""
    weight = np.interp(omega, noise_floor.omega, noise_floor.spectral_weight)
    return weight * np.exp(-(np.minimum(omega * (width / pi), 2) ** 8))


def adjust_bandwidth_for_aliasing(
    h: float, noise_floor: NoiseFloor, penalty: float, tol: float
) -> float:
    """Minimise the AMISE plus `penalty` times the aliased power. `h` minimises the AMISE."""
    passband = slice(noise_floor.omega.searchsorted(_MAX_ALIASED_FREQUENCY / h))
    u_squared = np.square(noise_floor.omega[passband] * h)
    slope_weights = noise_floor.aliased_power[passband] * u_squared
    # In units of the integrated variance at h, of which the squared bias is a quarter.
    slope_factor = 2 * penalty * noise_floor.omega.item(1) * h * 2 / sqrt(pi)

    def compute_log_step(factor: float) -> float:
        """Return the change in log `factor` that would balance the slopes of the three terms."""
        total = float(slope_weights.dot(np.exp(u_squared * -(factor**2))))
        aliasing_slope = slope_factor * max(total, 0) * factor**3
        log_step = log((1 + aliasing_slope) / factor**5) / 10
        return min(max(log_step, -_MAX_ALIASING_LOG_STEP), _MAX_ALIASING_LOG_STEP)

    first_step = compute_log_step(1)
    if first_step < tol / 20:  # the root is about two such steps away
        return h * exp(2 * first_step)
    return h * find_nearest_root(
        compute_log_step, 1.0, min(2.5 * first_step, FINE_LOG_STEP), tol / 2
    )


def select_auto(
    coarsening: Coarsening,
    bounds: Domain,
    options: SelectorOptions,
    constants: AutoConstants = CONSTANTS,
) -> float:
    """Select the default bandwidth, for the Gaussian kernel.

    Parameters
    ----------
    coarsening : Coarsening
        The sample without its point masses, and its rounding. Boundary images are added only
        here, since the detector would mistake them for part of a grid.
    bounds : Domain
        The bounds at which the estimate is reflected.
    options : SelectorOptions
        For a derivative, h is scaled by the factor that is optimal for a normal density.
    constants : AutoConstants
        The tuned constants.
    """
    noise_floor = coarsening.noise_floor
    if noise_floor:  # uneven heaps are not duplicates, but they are as noisy
        coarsening = coarsening.limit_efficiency(1 / noise_floor.level)
    sample = bounds.add_boundary_images(coarsening.continuous_sample, options.tol)
    n = sample.n
    is_small = n < constants.small_size
    is_large = n >= constants.large_size
    tol = options.tol / _SMALL_SAMPLE_TOLERANCE_RATIO if is_small else options.tol
    # One typical width for data whose rounding varies.
    width = sqrt(coarsening.rounding.fine_width) * sqrt(coarsening.rounding.coarse_width)
    min_pilot = MIN_BANDWIDTH_PER_STEP * max(width, noise_floor.resolution) if noise_floor else 0.0

    start = max(_choose_start(sample, is_large), min_pilot)
    spectral_weight = partial(_weigh_frequencies, noise_floor, width) if noise_floor else None
    h = _solve_fixed_point(start, sample, spectral_weight, tol, constants)

    if not is_large:
        log_size_range = log(constants.large_size / constants.small_size)
        correction_weight = min(log(constants.large_size / n) / log_size_range, 1)
        pilot = max(constants.edge_pilot_factor * h, min_pilot, width)
        index_tol = min(tol / correction_weight, 0.01)
        edge_index = compute_edge_index(sample, pilot, constants.edge_pseudocount, index_tol)
        h *= exp(correction_weight * (constants.edge_intercept - constants.edge_slope * edge_index))
    if is_small and n >= 2:  # the spectrum of so few values can resemble noise at every scale
        interquartile_range = sample.quantile(0.75) - sample.quantile(0.25)
        h = min(h, interquartile_range or h, compute_oversmoothed_bandwidth(sample))
    if noise_floor:
        h = adjust_bandwidth_for_aliasing(h, noise_floor, constants.aliasing_penalty, tol)
        width_limit = constants.max_bandwidth_per_width * coarsening.rounding.coarse_width
        if h > width_limit:
            h = min(h, max(compute_oversmoothed_bandwidth(sample), width_limit))

    derivative_rule = compute_rule_bandwidth(1.0, 1.0, n, options.derivative)
    density_rule = compute_rule_bandwidth(1.0, 1.0, n, 0)
    return max(h * derivative_rule / density_rule, MIN_BANDWIDTH_PER_STEP * width)
