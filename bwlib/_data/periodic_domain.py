"""The domain of circular data, such as directions and times of day."""

import numpy as np

from bwlib._data.arrays import Array, split_into_blocks
from bwlib._data.domain import Domain
from bwlib._data.order_statistics import sort_with_weights
from bwlib._data.sample import Sample


class PeriodicDomain(Domain):
    """One period, whose two ends are the same point. A point's images are its periodic copies."""

    __slots__ = ()

    def compute_images(self, t: Array, radius: float) -> tuple[Array, Array]:
        shifts = self._compute_shifts(radius, self.high - self.low)
        return np.add.outer(shifts, t), np.ones(len(shifts))

    def map_inside(self, t: Array) -> Array:
        inside = self.low + (t - self.low) % (self.high - self.low)
        return np.where(inside >= self.high, self.low, inside)

    def _map_outside(self, x: Array, bound: float) -> Array:
        return x + (self.high - self.low) * (1 if bound == self.low else -1)

    def _get_image_layout(self, bound: float) -> tuple[int, int]:
        return int(bound == self.low), 1

    def unwrap(self, sample: Sample) -> tuple[Sample, "PeriodicDomain"]:
        """Return the sample on the period in which its variance is smallest, and that period.

        The cut then falls where the data are sparse, and it is equivariant under rotation.
        """
        last_moved, domain = self._find_cut(sample)
        return self._move_rows(sample, last_moved), domain

    def unwrap_and_add_images(self, sample: Sample) -> Sample:
        """The unwrapped sample is a temporary here, which saves a copy of the data."""
        last_moved, domain = self._find_cut(sample)
        return domain.add_boundary_images(self._move_rows(sample, last_moved))

    def _move_rows(self, sample: Sample, last_moved: float) -> Sample:
        """Return `sample` with one period added to the values up to `last_moved`."""
        if last_moved < sample.low:
            return sample
        return sample.with_values(sample.x + (self.high - self.low) * (sample.x <= last_moved))

    def _find_cut(self, sample: Sample) -> tuple[float, "PeriodicDomain"]:
        """Return the value up to which the data move by one period, and their domain afterwards."""
        period = self.high - self.low
        x, weights = sort_with_weights(sample.x, sample.weights)
        mean = float(np.average(x, weights=weights))
        # The change in variance, in squared periods, if the values up to each one move.
        changes = (x - mean) * (2 / period)
        changes *= 1 / len(x) if weights is None else weights
        changes.cumsum(out=changes)
        fractions = np.linspace(1 / len(x), 1, len(x)) if weights is None else weights.cumsum()
        for block in split_into_blocks(len(x)):
            changes[block] += fractions[block] * (1 - fractions[block])
        index = changes[:-1].argmin() if len(x) > 1 else 0
        last_moved = -np.inf
        first, last = x[0], x[-1]
        if changes[index] < 0 and x[index] < x[-1]:
            last_moved = x[index]
            first, last = x[x.searchsorted(last_moved, "right")], last_moved + period
            mean += period * fractions[index]
        low = min(max(mean - period / 2, last - period), first)
        return last_moved, PeriodicDomain(low, low + period)
