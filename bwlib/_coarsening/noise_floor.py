"""The noise floor of the power spectrum y(ω) = n|φ̂(ω)|², which is what coarsening adds to it.

A density's own power decays with ω and leaves sampling noise of mean one. What coarsening adds
never decays. Duplicated rows raise the noise at every frequency, by the design effect. A grid of
step δ puts an alias peak in every octave from 2π / δ up. Either way, the mean of y over high
frequencies is the mean multiplicity of the values. So the power that persists through all the
octaves above ω is not the density's.
"""

from functools import lru_cache
from math import ceil, log2, pi, sqrt
from typing import NamedTuple

import numpy as np

from bwlib._coarsening.constants import DetectorConstants
from bwlib._coarsening.design_effect import estimate_noise_level
from bwlib._coarsening.grid import compute_differences
from bwlib._data.arrays import BLOCK_SIZE, Array, split_into_blocks
from bwlib._data.frequency_table import FrequencyTable
from bwlib._summation.binning import bin_with_bspline, compute_deconvolution_factors

# The resolution of the spectrum.
#: The period, in widths of the central 90% of the rows, and its limits in widths of their
#: narrowest quarter.
_PERIOD_IN_BULK_WIDTHS = 6
_PERIOD_LIMITS = (32, 256)
_PROBABILITIES = np.arange(1, 20) / 20
#: The harmonics reach several alias peaks with this many for each unique value, and every scale
#: that the sample resolves with this many per quarter width and fourth root of n.
_HARMONICS_PER_VALUE = 16
_HARMONICS_PER_QUARTER_WIDTH = 2
_HARMONIC_COUNT_LIMITS = (512, 4096)
_BANDS_PER_OCTAVE = 8
_SPLINE_ORDER = 4
_SUBDIVISION_COUNT = 2
#: ∫f² is summed over at most this many harmonics, so that it includes no alias of a fine grid.
_ROUGHNESS_HARMONIC_COUNT = 64


class NoiseFloor(NamedTuple):
    """What coarsening adds to the spectrum."""

    #: The best estimate of the noise, as a multiple of that of independent rows.
    level: float
    #: The same, but 1 unless it is significantly more.
    design_effect: float
    #: Evenly spaced frequencies from zero, in radians per unit of the data.
    omega: Array
    #: The fraction of the power at each frequency that is the density's own. It never increases.
    spectral_weight: Array
    #: The power that is neither the density's nor noise, in units of the noise.
    aliased_power: Array
    #: Half the shortest wavelength that has weight, or 0 if the weight never falls.
    resolution: float


class _Bands:
    """Overlapping bands of harmonics: a narrow and a wide one from each of `starts`."""

    def __init__(self, harmonic_count: int, constants: DetectorConstants) -> None:
        ratio = constants.band_ratio
        self.harmonics = np.arange(harmonic_count + 1.0)
        self.starts = starts = 2 ** np.arange(1, log2(harmonic_count) - 2, 1 / _BANDS_PER_OCTAVE)
        ends = np.minimum(np.outer((ratio, constants.wide_band_ratio), starts), harmonic_count)
        #: The number of harmonics in each band, with a row for the narrow ones and for the wide.
        self.widths = ends - starts
        #: The starts of the narrow bands that end at `starts`, and of those centred on them.
        self.previous_starts = starts / ratio
        self.centred_starts = starts / sqrt(ratio)
        #: `starts` and the last harmonic, which stands for all higher frequencies.
        self.weight_nodes = np.append(starts, harmonic_count)
        self._distances_from_top = harmonic_count - 0.5 - np.vstack((starts, ends))
        self._edges = np.minimum(np.array((starts, ends[0] + 1), int).T.ravel(), harmonic_count)

    def compute_means(self, power: Array) -> Array:
        """Return the mean of `power` in each band."""
        # Summing downwards keeps the large power at low frequencies from swamping the rest.
        sums = np.interp(self._distances_from_top, self.harmonics, power[::-1].cumsum())
        return (sums[0] - sums[1:]) / self.widths

    def compute_minima(self, power: Array) -> Array:
        """Return the minimum of `power` in each narrow band."""
        return np.minimum.reduceat(power, self._edges)[::2]


_get_bands = lru_cache(8)(_Bands)


def _choose_harmonics(values: Array, weights: Array, n: float) -> tuple[float, int]:
    """Choose a period that holds most of the data, and harmonics for their densest part."""
    cumulative = np.add.accumulate(weights)
    ranks = _PROBABILITIES * cumulative[-1]
    cumulative -= weights / 2  # so that the quantiles are continuous in the counts
    quantiles = np.interp(ranks, cumulative, values)
    gaps = compute_differences(values)
    quarter_width = max(min((quantiles[5:] - quantiles[:-5]).tolist()), 2 * gaps[gaps.argmin()])
    low, high = _PERIOD_LIMITS
    ratio = _PERIOD_IN_BULK_WIDTHS * (quantiles[-1] - quantiles[0]) / quarter_width
    ratio = min(max(low, ratio), high)
    count = min(_HARMONICS_PER_VALUE * len(values), _HARMONICS_PER_QUARTER_WIDTH * ratio * n**0.25)
    low, high = _HARMONIC_COUNT_LIMITS
    return float(ratio * quarter_width), min(max(2 ** ceil(log2(count)), low), high)


def _compute_power(values: Array, weights: Array, period: float, harmonic_count: int) -> Array:
    """Compute |Σ weights exp(-iω values)|² at the harmonics of `period`, from 0 up."""
    node_count = 2 * harmonic_count
    size = node_count + _SPLINE_ORDER + 1
    origin = values[(len(values) - 1) // 2] / 2 + values[len(values) // 2] / 2
    binned = np.zeros(size)
    for block in split_into_blocks(len(values), 8 * BLOCK_SIZE):
        phases = (values[block] - origin) / period
        phases -= np.floor(phases)
        np.fmax(phases, 0.0, out=phases)  # the phase of an outlier may have overflowed to NaN
        binned += bin_with_bspline(
            phases, weights[block], 0.0, 1 / node_count, size, _SPLINE_ORDER, _SUBDIVISION_COUNT
        )
    binned[: _SPLINE_ORDER + 1] += binned[node_count:]
    amplitude = abs(np.fft.rfft(binned[:node_count]))
    amplitude *= compute_deconvolution_factors(node_count, harmonic_count + 1, _SPLINE_ORDER)
    return amplitude * amplitude


def _compute_spectral_weight(
    power: Array,
    bands: _Bands,
    band_means: Array,
    multiplicity: float,
    value_count: int,
    constants: DetectorConstants,
) -> Array:
    """Return the weight of each harmonic. Every power is in units of the noise.

    It is the running minimum of 1 - (margin × coarsening power / mean power) ** exponent.
    """
    means, wide_means = band_means
    margin = constants.detection_power_ratio
    ramp = np.array([[margin, margin * constants.ramp_ratio], [0, 1]])
    resolvability = min(max(value_count / constants.min_resolved_value_count - 0.5, 0), 1)
    # Above a wide band of pure noise the density's power has ended, and all power persists. So
    # does all the power of a few values, whose spectrum dips by chance.
    lowest_below = np.interp(bands.previous_starts, bands.starts, np.minimum.accumulate(wide_means))
    may_be_signal = np.interp(lowest_below, ramp[0], ramp[1])
    lowest_above = np.minimum(np.minimum.accumulate(wide_means[::-1])[::-1], multiplicity)
    persistent_power = np.maximum(
        lowest_above, multiplicity - may_be_signal * (resolvability * multiplicity)
    )
    # Above the last band, coarsening adds the multiplicity.
    coarsening_power = np.full(len(means) + 1, multiplicity)
    # Alias peaks and noise both fall to zero within a band. A narrow mode's power does not.
    np.minimum(means - bands.compute_minima(power), persistent_power, out=coarsening_power[:-1])
    coarsening_power *= np.interp(coarsening_power, ramp[0], margin * ramp[1])

    centred_means = np.interp(bands.centred_starts, bands.starts, means)
    ratios = coarsening_power / np.maximum(np.concatenate((centred_means, means[-1:])), 1.0)
    # The exponent 1 gives Wiener's weight. A larger one keeps more signal, but needs many values.
    exponent = 1 + (constants.weight_exponent - 1) * resolvability
    band_weights = 1 - np.minimum(np.maximum.accumulate(ratios), 1.0) ** exponent
    return np.interp(bands.harmonics, bands.weight_nodes, band_weights, 1.0)


def estimate_noise_floor(
    table: FrequencyTable, step: float, constants: DetectorConstants
) -> NoiseFloor:
    """Estimate the noise level and the spectral weight of a `table` that has ties.

    `step` is that of its even grid, or 0.
    """
    value_count = len(table.values)
    weights = table.total_weights
    total = float(np.add.reduce(weights))
    noise_power = total if table.mean_weights is None else table.total_squared_weights.sum()
    multiplicity = float(weights.dot(weights) / noise_power)
    n = total**2 / noise_power
    period, harmonic_count = _choose_harmonics(table.values, weights, n)
    power = _compute_power(table.values, weights, period, harmonic_count)
    power /= noise_power

    bands = _get_bands(harmonic_count, constants)
    band_means = bands.compute_means(power)
    # The noise is correlated over 2π∫f² in frequency, which by Parseval is this many harmonics. It
    # is at least half of `_PERIOD_IN_BULK_WIDTHS`.
    signals = np.add.accumulate(power[1:_ROUGHNESS_HARMONIC_COUNT] - multiplicity)
    correlation_length = max(1 + 2 * signals.item(signals.argmax()) / n, _PERIOD_IN_BULK_WIDTHS / 2)
    ordinate_counts = np.minimum(bands.widths / correlation_length, value_count / 2)
    level, design_effect = estimate_noise_level(
        table, n, multiplicity, step, band_means.ravel(), ordinate_counts.ravel(), constants
    )

    power /= level
    weight = _compute_spectral_weight(
        power, bands, band_means / level, multiplicity / level, value_count, constants
    )
    omega = bands.harmonics * (2 * pi / period)
    resolution = period / 2 * (1 - weight.item(-1)) / float(np.add.reduce(weight))
    return NoiseFloor(level, design_effect, omega, weight, (power - 1) * (1 - weight), resolution)
