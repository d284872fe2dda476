"""The interval that holds the data, and boundary correction by reflection."""

from math import ceil, inf, isfinite, pi
from typing import NamedTuple

import numpy as np

from bwlib._data.arrays import Array, split_into_blocks
from bwlib._data.row_merging import merge_close_rows
from bwlib._data.sample import Sample

MAX_IMAGE_COUNT = 1000
#: If the data reach a bound, their images taper to zero over this many robust deviations.
_TAPER_WIDTH_IN_STD = 6
#: The taper narrows by this multiple of the gap between the bound and the tail quantile.
_TAPER_LOSS_PER_GAP = 8
_TAIL_PROBABILITY = 0.02
#: From this many rows, merging close ones before their reflection saves time and memory.
_MIN_MERGED_SIZE = 2**18


def _sum_weights(importance: Array, counts: Array | None) -> float:
    """Return the sum of `importance * counts`. Unlike `@`, `einsum` converts without a copy."""
    return importance.sum() if counts is None else np.einsum("i,i", importance, counts)


class Domain(NamedTuple):
    """An interval that holds the data. Either end may be infinite.

    The *images* of a point are its reflections in the finite ends.
    """

    low: float = -inf
    high: float = inf

    def compute_images(self, t: Array, radius: float) -> tuple[Array, Array]:
        """Return `t` and its images within `radius`, one per row, and each row's orientation."""
        bound = self.low if isfinite(self.low) else self.high
        width = self.high - self.low
        shifts = self._compute_shifts(radius, 2 * width) if isfinite(width) else np.zeros(1)
        images = np.concatenate((np.add.outer(shifts, t), np.add.outer(shifts + bound, bound - t)))
        return images, np.repeat([1.0, -1.0], len(shifts))

    def _compute_shifts(self, radius: float, period: float) -> Array:
        """Return the multiples of `period` that can move a point to within `radius` of another."""
        count = ceil(min((radius + self.high - self.low) / period, MAX_IMAGE_COUNT))
        if count == MAX_IMAGE_COUNT:
            raise ValueError(
                f"bandwidth must not be hundreds of times wider than the bounds or period, got a "
                f"kernel radius of {radius / (self.high - self.low):.3g} times their width"
            )
        return period * np.arange(-count, count + 1)

    def map_inside(self, t: Array) -> Array:
        """Reflect the points `t` until they lie in the domain."""
        width = self.high - self.low
        if isfinite(width):
            t = np.where(abs(t - self.low) > 2 * width, self.low + (t - self.low) % (2 * width), t)
        t = np.where(t < self.low, self.low + (self.low - t), t)
        return np.where(t > self.high, self.high - (t - self.high), t).clip(*self)

    def _map_outside(self, x: Array, bound: float) -> Array:
        """Return the images of the points `x` that lie near `bound`."""
        return bound + (bound - x)

    def _get_image_layout(self, bound: float) -> tuple[int, int]:
        """Return the images' side (0 below the domain, 1 above), and -1 if their order reverses."""
        return int(bound == self.high), -1

    def unwrap_and_add_images(self, sample: Sample) -> Sample:
        """Return `add_boundary_images` of the sample, after unwrapping it if it is periodic."""
        return self.add_boundary_images(sample)

    def add_boundary_images(self, sample: Sample, tol: float | None = None) -> Sample:
        """Return the sample on which to select the bandwidth of the reflected estimate.

        The data near a bound are reflected, so that a selector sees no jump there. The weights of
        the images taper smoothly, and those of a point and its image have squares that sum to one.
        That preserves the variance term of the reflected estimate, and nearly its bias term.

        With `tol`, the result suits only `auto`: see `merge_close_rows`.
        """
        if self == UNBOUNDED:
            return sample
        taper_widths = self._choose_taper_widths(sample)
        if not taper_widths:
            return sample
        n = sample.n
        if tol and len(sample.values) >= _MIN_MERGED_SIZE:
            x, importance, counts = merge_close_rows(sample, tol)
        else:
            x, importance, counts = sample.sort_rows()
        del sample  # frees it, if it is a temporary

        # Padding the sorted rows with their images keeps them sorted.
        sources = {}
        padding = [0, 0]
        for bound, width in taper_widths.items():
            start, stop = x.searchsorted(bound - width, "right"), x.searchsorted(bound + width)
            sources[bound] = slice(start, stop)
            padding[self._get_image_layout(bound)[0]] = int(stop - start)
        size = len(x)
        inside = slice(padding[0], padding[0] + size)
        x = np.pad(x, padding)
        importance = np.pad(
            np.broadcast_to(1.0, size) if importance is None else importance, padding
        )
        importance /= importance.max()  # their sum must not overflow
        if counts is not None:
            dtype = np.int16 if counts.max() <= np.iinfo(np.int16).max else float
            counts = np.pad(counts.astype(dtype, copy=False), padding)

        original_weight = _sum_weights(importance, counts)
        for bound, width in taper_widths.items():
            side, direction = self._get_image_layout(bound)
            outside = slice(inside.stop, None) if side else slice(inside.start)
            source_values = x[inside][sources[bound]]
            source_weights = importance[inside][sources[bound]]
            for block in split_into_blocks(len(source_values)):
                phase = abs(source_values[block] - bound) * (pi / 2) / width
                taper = np.sin(pi / 4 * (1 - np.sin(phase)))
                x[outside][::direction][block] = self._map_outside(source_values[block], bound)
                importance[outside][::direction][block] = source_weights[block] * taper
                source_weights[block] *= np.sqrt(1 - taper * taper)
            if counts is not None:
                counts[outside][::direction] = counts[inside][sources[bound]]
        growth = _sum_weights(importance, counts) / original_weight
        return Sample(x, importance, counts, n=n * growth**2, is_sorted=True, may_overwrite=True)

    def _choose_taper_widths(self, sample: Sample) -> dict[float, float]:
        """Return the distance over which the images taper, for each bound that the data reach."""
        max_width = _TAPER_WIDTH_IN_STD * sample.compute_robust_scale()
        taper_widths = {}
        for bound, p in zip(self, (_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY), strict=True):
            if isfinite(bound):
                gap = abs(sample.quantile(p) - bound)
                width = min(max_width - _TAPER_LOSS_PER_GAP * gap, (self.high - self.low) / 2)
                is_above_round_off = bound + width > bound
                if max(sample.low - bound, bound - sample.high) < width and is_above_round_off:
                    taper_widths[bound] = width
        return taper_widths


UNBOUNDED = Domain()
