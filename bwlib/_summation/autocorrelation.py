"""The effective sample size of a series, from the autocorrelation of its Fourier features."""

from itertools import takewhile
from math import ceil, sqrt

import numpy as np
from scipy.fft import fft, next_fast_len

from bwlib._data.arrays import Array, split_into_blocks
from bwlib._data.sample import Sample

#: The frequencies ω of the features exp(iωx), in units of 1 / scale.
_FREQUENCIES = np.array([[0.6], [1.0], [1.5]])
#: A longer series is summed over batches of consecutive rows.
_MAX_BATCH_COUNT = 2**13
#: The limit on the batches once every chain is padded to the length of the longest.
_MAX_PADDED_BATCH_COUNT = 2**15
#: Phases are reduced modulo this, so that single precision holds them. Its sines are far faster.
_MAX_PHASE = 2**13 * np.pi
#: The z-score above which the series counts as dependent.
_DEPENDENCE_Z_SCORE = 4


class BatchedSeries:
    """The chains of a sample, each cut into batches of consecutive observations.

    A row with a count stands for that many consecutive observations. It is split between batches.
    """

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._median = sample.quantile(0.5)
        x = sample.x
        weights = sample.weights
        counts = sample.counts
        chain_starts = [] if sample.chain_starts is None else sample.chain_starts.tolist()
        edges = np.array(sorted({0, *chain_starts, len(x)}))  # without the empty chains
        if counts is not None:
            row_times = np.append(0, counts.cumsum())
            edges = row_times[edges]
        lengths = edges[1:] - edges[:-1]
        max_length = lengths[lengths.argmax()]
        batch_length = max(
            ceil(sample.observation_count / _MAX_BATCH_COUNT),
            ceil(max_length * len(lengths) / _MAX_PADDED_BATCH_COUNT),
        )
        offsets = np.arange(0, max_length, batch_length, dtype=lengths.dtype)
        is_batch = offsets < lengths[:, None]
        starts = (edges[:-1, None] + offsets)[is_batch]
        if counts is not None:
            times = np.union1d(row_times, starts)
            rows = row_times.searchsorted(times[:-1], "right") - 1
            x = x[rows]
            weights = np.diff(times) * (weights / counts)[rows]
            starts = times.searchsorted(starts)
        self._x = x
        self._weights = weights
        #: The index in `_x` at which each batch starts, and then its length.
        self._edges = np.concatenate((starts, [len(x)]))
        #: Which batches exist, with a row for each chain.
        self._is_batch = is_batch
        if weights is None:
            self._batch_weights = (self._edges[1:] - starts) / len(x)
        else:
            self._batch_weights = np.add.reduceat(weights, starts)

    def _sum_features(self, scale: float) -> Array:
        """Return the weighted sum of each feature over each batch, with a row for each feature."""
        x = self._x
        batch_count = len(self._batch_weights)
        max_phase = _FREQUENCIES.item(-1) * (self._sample.high - self._sample.low) / scale
        sums = np.empty((len(_FREQUENCIES), batch_count), complex)
        for batches in split_into_blocks(
            batch_count, ceil(_MAX_BATCH_COUNT * batch_count / len(x))
        ):
            rows = slice(self._edges[batches.start], self._edges[batches.stop])
            phases = _FREQUENCIES * ((x[rows] - self._median) / scale)
            if not max_phase <= _MAX_PHASE:
                phases = np.nan_to_num(np.fmod(phases, _MAX_PHASE))
            phases = phases.astype(np.float32)
            for part, function in ((sums.real, np.cos), (sums.imag, np.sin)):
                terms = function(phases)
                if self._weights is not None:
                    terms = terms * self._weights[rows]
                if batch_count < len(x):
                    terms = np.add.reduceat(terms, self._edges[batches] - rows.start, axis=1)
                part[:, batches] = terms
        if self._weights is None:
            sums *= 1 / len(x)
        return sums

    def _compute_autocovariances(self, deviations: Array) -> Array:
        """Sum the lagged products of `deviations` over the features, and within each chain."""
        chain_count, max_length = self._is_batch.shape
        if deviations.shape[1] < self._is_batch.size:
            padded = np.zeros((len(deviations), chain_count, max_length), complex)
            padded[:, self._is_batch] = deviations
            deviations = padded
        series = deviations.reshape(-1, max_length).astype(np.complex64)
        lag_count = max_length + max_length % 2
        power = abs(fft(series, next_fast_len(2 * lag_count))) ** 2
        return np.fft.rfft(power.sum(axis=0, dtype=float), norm="forward").real[:lag_count]

    def estimate_effective_size(self, scale: float) -> float:
        """Estimate the number of independent observations that would be as informative at `scale`.

        The variance of the features' mean is the sum of their autocovariances, truncated where the
        sum of two consecutive lags falls to its standard error, as in Geyer (1992). Several chains
        are centred on their pooled mean, and no product spans two of them. If the row order shows
        no significant dependence, the result is `sample.n`.
        """
        sample = self._sample
        sums = self._sum_features(scale)
        means = sums.sum(axis=1, keepdims=True)
        feature_variance = len(means) - np.vdot(means, means).real
        autocovariances = self._compute_autocovariances(sums - means * self._batch_weights)
        autocorrelations = autocovariances / autocovariances[0]
        standard_error = 1 / sqrt(len(self._batch_weights))
        pair_sums = (autocorrelations[::2] + autocorrelations[1::2]).tolist()
        total = pair_sums[0] + sum(takewhile(lambda term: term > standard_error, pair_sums[1:]))
        lag_zero_variance = autocovariances[0] / feature_variance
        relative_variance = lag_zero_variance * (2 * total - 1)

        # Dependence shows between consecutive batches, or within batches as excess variance.
        between_batches = max(0, *autocorrelations[1:3].tolist())
        within_batches = (lag_zero_variance / sample.diagonal_weight - 1) / 2
        is_dependent = max(between_batches, within_batches) > _DEPENDENCE_Z_SCORE * standard_error
        if not (is_dependent and relative_variance > 1 / sample.n):
            return sample.n
        return max(1 / relative_variance, min(2.0, sample.n))
