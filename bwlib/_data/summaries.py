"""The statistics that the reference rules need, for one sample or for a batch."""

from abc import ABC, abstractmethod
from typing import Any, Generic

import numpy as np

from bwlib._data.arrays import Array
from bwlib._data.caching import cached_property
from bwlib._data.moments import Moments, Number, compute_moments
from bwlib._data.order_statistics import interpolate_order_statistic
from bwlib._data.scaling import needs_scaling

#: The interquartile range of the standard normal distribution.
NORMAL_IQR = 1.349
#: For a range between these, fourth powers of the deviations neither overflow nor underflow.
MIN_SAFE_RANGE = 1e-50
MAX_SAFE_RANGE = 1e50


class Summaries(ABC, Generic[Number]):
    """The size, moments and quantiles of a sample."""

    #: The effective sample size.
    n: float

    @abstractmethod
    def quantile(self, p: float) -> Number:
        """Return R's quantile of type 7, extended to weights through the effective sample size."""

    @abstractmethod
    def _compute_moments(self, order: int) -> Moments[Number]: ...

    def _choose(self, condition: Any, if_true: Number, if_false: Number | float) -> Number:
        """Replace `np.where`, which on scalars would take longer than a whole reference rule."""
        return if_true if condition else if_false  # type: ignore[return-value]

    @cached_property
    def moments(self) -> Moments[Number]:
        return self._compute_moments(4)

    @cached_property
    def sd(self) -> Number:
        """The standard deviation alone, which takes half the time of `moments`."""
        return self._compute_moments(2).sd

    def compute_robust_scale(self, normal_iqr: float = NORMAL_IQR) -> Number:
        """Return min(sd, IQR / `normal_iqr`), or the sd if the IQR is only round-off error."""
        upper_quartile = self.quantile(0.75)
        iqr_scale = (upper_quartile - self.quantile(0.25)) / normal_iqr
        sd = self.sd
        round_off = self._choose(iqr_scale <= 1e-15 * abs(upper_quartile), 1e-6 * sd, 0.0)
        return self._choose(iqr_scale <= round_off, sd, self._choose(iqr_scale > sd, sd, iqr_scale))


class SampleBatch(Summaries[Array]):
    """Unweighted samples of one size, one per row. Each statistic has an entry per row."""

    def __init__(self, rows: Array) -> None:
        self._dtype = rows.dtype
        self.sorted_rows = rows.astype(float, order="C")
        self.sorted_rows.sort()
        self.n = rows.shape[1]

    @property
    def has_safe_magnitudes(self) -> bool:
        """Whether every row is finite, is not constant and needs no scaling."""
        lows, highs = self.sorted_rows[:, 0], self.sorted_rows[:, -1]
        if needs_scaling(lows.min(), highs.max(), self._dtype):
            return False
        ranges = highs - lows
        return bool(ranges.min() > MIN_SAFE_RANGE and ranges.max() < MAX_SAFE_RANGE)

    def quantile(self, p: float) -> Array:
        return interpolate_order_statistic(self.sorted_rows.T, p * (self.n - 1))

    def _compute_moments(self, order: int) -> Moments[Array]:
        medians = self.quantile(0.5)
        centred = compute_moments(self.sorted_rows - medians[:, None], None, self.n, 0.0, order)
        return centred._replace(mean=centred.mean + medians)

    def _choose(self, condition: Array, if_true: Array, if_false: Array | float) -> Array:
        return np.where(condition, if_true, if_false)
