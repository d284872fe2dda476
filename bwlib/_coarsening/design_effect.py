"""Estimate the noise level of a tied sample, as a multiple of that of independent rows.

Duplicated rows raise it by the design effect. It is measured in the lowest-power bands of the
spectrum and, on a grid, from the differences between neighbouring counts. The density's own shape
can only add to either measurement, so the lower one is used.
"""

from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np

from bwlib._coarsening.constants import DetectorConstants, compute_ramp
from bwlib._coarsening.grid import compute_differences
from bwlib._data.arrays import BLOCK_SIZE, Array
from bwlib._data.frequency_table import FrequencyTable

#: The posterior of the log noise level is summed over these fractions of its upper limit.
_QUADRATURE_POINTS = np.linspace(0, 1, 50)
#: The median of a chi-squared variable with one degree of freedom. The logarithm of the sample
#: median of m such variables has a variance of about `_LOG_MEDIAN_VARIANCE / m`.
_CHI_SQUARED_MEDIAN = 0.455
_LOG_MEDIAN_VARIANCE = 6


class _Measurement(NamedTuple):
    """The logarithm of the noise level, and its standard error."""

    log_level: float
    error: float

    @property
    def upper_limit(self) -> float:
        return self.log_level + self.error


def _measure_dispersion(table: FrequencyTable, constants: DetectorConstants) -> _Measurement | None:
    """Measure the variance-to-mean ratio of the counts, or return None unless they fill a grid."""
    counts = table.counts[:BLOCK_SIZE]
    inner_counts = counts[1:-1]
    gaps = compute_differences(table.values[:BLOCK_SIZE])
    is_filled = abs(compute_differences(gaps)) < 2 * constants.gap_tolerance * gaps[:-1]
    is_filled &= counts[:-2] + inner_counts + counts[2:] >= 3 * constants.min_filled_count
    if inner_counts.dot(is_filled - 0.5) <= 0:  # most rows lie elsewhere
        return None
    # The root of a Poisson count has variance 1/4, so these squares have the means 1/2 and 3/2.
    differences = compute_differences(np.sqrt(counts))
    left = differences[:-1][is_filled]
    right = differences[1:][is_filled]
    first = np.square(np.concatenate((left, right)))
    second = np.square(right - left)
    first.sort()
    second.sort()
    # Medians ignore a jump or a peak, and second differences a slope. The mean is the least noisy.
    median = min(2 * first.item(len(second)), second.item(len(second) // 2) / 1.5)
    ratio = min(median / _CHI_SQUARED_MEDIAN, np.add.reduce(first) / len(second))
    return _Measurement(log(max(ratio, 1)), sqrt(_LOG_MEDIAN_VARIANCE / len(second)))


def _measure_lowest_bands(
    means: Array, ordinate_counts: Array, constants: DetectorConstants
) -> _Measurement:
    """Pool the band `means` that are below the lowest upper confidence limit of any band.

    The bands overlap, so the error is that of the longest.
    """
    log_means = np.log(np.maximum(means, 0.5))
    limits = np.maximum(log_means, 0.0) + constants.confidence_z_score / np.sqrt(ordinate_counts)
    weights = ordinate_counts * (log_means <= limits[limits.argmin()])
    log_level = float(log_means.dot(weights) / np.add.reduce(weights))
    error = weights.item(weights.argmax()) ** -0.5
    return _Measurement(max(log_level, 0), max(error, constants.min_log_error))


def estimate_noise_level(
    table: FrequencyTable,
    n: float,
    multiplicity: float,
    step: float,
    band_means: Array,
    ordinate_counts: Array,
    constants: DetectorConstants,
) -> tuple[float, float]:
    """Return the noise level, and the design effect: that level if it is significant, else 1.

    The `table` has Kish's size `n`, this mean `multiplicity`, and an even grid of this `step` or 0.
    `band_means` is the mean power in each of several frequency bands, and `ordinate_counts` the
    number of independent values of the spectrum in each.
    """
    effective_value_count = n / multiplicity
    evidence = compute_ramp(effective_value_count / constants.min_resolved_value_count, constants)
    if evidence == 0:
        return 1.0, 1.0

    spectral = _measure_lowest_bands(band_means, ordinate_counts, constants)
    dispersion = _measure_dispersion(table, constants)
    measured = min(spectral.log_level, dispersion.upper_limit if dispersion else np.inf)
    # Duplicates raise every count, so they cannot be many if many values are rare.
    thinned_counts = table.counts[:: len(table.counts) // BLOCK_SIZE + 1]
    harmonic_mean = len(thinned_counts) / np.add.reduce(np.reciprocal(thinned_counts))
    limit = log(min(multiplicity, 1 + constants.max_design_effect_ratio * (harmonic_mean - 1)))

    if dispersion or step:
        # The posterior mean. Equal prior weight goes to no duplicates, to some, and, on a sparse
        # grid, to every tie being one.
        z_scores = (limit * _QUADRATURE_POINTS - min(measured, limit)) / spectral.error
        posterior = np.exp(-0.5 * z_scores * z_scores)
        posterior[0] *= len(posterior)
        posterior[-1] *= 1 if dispersion else len(posterior)
        log_level = limit * posterior.dot(_QUADRATURE_POINTS) / np.add.reduce(posterior)
        lowest = min(spectral, dispersion or spectral, key=lambda found: found.upper_limit)
        z_score = lowest.log_level / lowest.error
        significance = compute_ramp(z_score / constants.significance_z_score, constants)
    else:
        # Either every tie is a duplicate, or the values lie on an irregular grid and none is.
        z_score = (log(multiplicity) - measured) / spectral.error
        is_irregular = compute_ramp(z_score / constants.significance_z_score, constants)
        log_level = limit * (1 - is_irregular)
        significance = 1.0

    return exp(log_level * evidence), exp(log_level * evidence * significance)
