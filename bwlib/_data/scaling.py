"""The shift and scale that bring data of extreme magnitude or precision into double precision."""

from dataclasses import dataclass

import numpy as np

from bwlib._data.arrays import Array, split_into_blocks

#: Between these magnitudes, a bandwidth and the sums that lead to it neither overflow nor vanish.
MIN_UNSCALED_MAGNITUDE = 1e-250
MAX_UNSCALED_MAGNITUDE = 1e290
#: Double precision represents integers and their midpoints up to this magnitude.
_MAX_UNSCALED_INTEGER = 2**52
#: Large data are scaled down only to this power of two, so that their small values do not vanish.
_MAX_SCALED_EXPONENT = 950


@dataclass(frozen=True)
class Scaling:
    """The map from x to `(x - origin) / unit`. For nearly all data it is the identity."""

    origin: float | np.number = 0
    unit: float | np.floating = 1.0

    def apply(self, x: Array) -> Array:
        """Scale values of any shape and real dtype."""
        if self.origin == 0 and self.unit == 1:
            return x.astype(float, copy=False)
        if x.dtype.kind in "iu" and x.dtype == np.result_type(self.origin):
            # Unsigned subtraction is modular, so it gives the exact distance in one direction.
            above = np.subtract(x.astype(np.uint64), np.asarray(self.origin).astype(np.uint64))
            return np.where(x < self.origin, -np.negative(above).astype(float), above.astype(float))
        return ((x.astype(np.longdouble) - self.origin) / self.unit).astype(float)

    def invert(self, x: Array) -> Array:
        """Convert scaled values to the data's units."""
        if self.origin == 0 and self.unit == 1:
            return x
        values = np.empty(np.shape(x))
        flat = np.ravel(x)
        for block in split_into_blocks(len(flat)):  # the temporaries are long doubles
            values.reshape(-1)[block] = flat[block] * self.unit + self.origin
        return values


IDENTITY_SCALING = Scaling()


def needs_scaling(low: float, high: float, dtype: np.dtype) -> bool:
    """Whether values from `low` to `high` cannot be used unscaled. True if they are not finite."""
    max_magnitude = MAX_UNSCALED_MAGNITUDE if dtype.kind == "f" else _MAX_UNSCALED_INTEGER
    return dtype.itemsize > 8 or not MIN_UNSCALED_MAGNITUDE < max(-low, high) < max_magnitude


def choose_scaling(x: Array) -> Scaling:
    """Return the scaling under which the finite values `x` lose no precision."""
    low, high = np.longdouble(x.min()), np.longdouble(x.max())
    has_large_integers = x.dtype.kind in "iu" and max(-low, high) > _MAX_UNSCALED_INTEGER
    needs_shift = has_large_integers or x.dtype.itemsize > 8
    origin = np.partition(x, len(x) // 2)[len(x) // 2] if needs_shift else 0
    magnitude = max(abs(low - origin), abs(high - origin))
    if MIN_UNSCALED_MAGNITUDE < magnitude < MAX_UNSCALED_MAGNITUDE:
        return Scaling(origin)
    exponent = int(np.frexp(magnitude)[1]) - (_MAX_SCALED_EXPONENT if magnitude > 1 else 0)
    return Scaling(origin, np.ldexp(np.longdouble(1), exponent))  # a power of two is exact
