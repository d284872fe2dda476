"""One validated variable: its sample, its scaling and its domain."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bwlib._data.coercion import convert_to_real_array
from bwlib._data.domain import UNBOUNDED, Domain
from bwlib._data.periodic_domain import PeriodicDomain
from bwlib._data.sample import Sample
from bwlib._data.scaling import IDENTITY_SCALING, Scaling

#: An effective sample size below this is one observation, up to round-off error.
_MIN_EFFECTIVE_SIZE = 1 + 1e-9


class DegenerateSampleError(ValueError):
    """A sample is empty, a single point or constant."""


class Variable(NamedTuple):
    """The sample and the bounds are scaled: `scaling.invert` converts them to the data's units."""

    sample: Sample
    scaling: Scaling = IDENTITY_SCALING
    bounds: Domain = UNBOUNDED
    #: The name of the caller's column, for axis labels.
    name: str | None = None

    @property
    def period(self) -> float | None:
        is_periodic = isinstance(self.bounds, PeriodicDomain)
        return self.bounds.high - self.bounds.low if is_periodic else None

    def unwrap(self) -> "Variable":
        """Return the variable with its period, if it has one, cut where the data are sparse."""
        if not isinstance(self.bounds, PeriodicDomain):
            return self
        sample, domain = self.bounds.unwrap(self.sample)
        return self._replace(sample=sample, bounds=domain)

    def check_nondegenerate(self) -> None:
        """Raise `DegenerateSampleError` if the sample has no scale."""
        if self.sample.n < _MIN_EFFECTIVE_SIZE:
            raise DegenerateSampleError(
                "x must have at least 2 observations, got one point "
                "(or one point carries all the weight)"
            )
        self.check_nonconstant("x", "kde accepts constant data if bandwidth is a number")

    def check_nonconstant(self, name: str, remedy: str) -> None:
        """Raise `DegenerateSampleError`, with `name` and `remedy`, if all values are equal."""
        if self.sample.low == self.sample.high:
            value = self.scaling.invert(np.array(self.sample.low))
            raise DegenerateSampleError(
                f"{name} must not be constant, got every value equal to {value:.6g}; {remedy}"
            )

    def validate_limits(self, limits: ArrayLike) -> tuple[float, float]:
        """Return the caller's `limits=`, scaled."""
        scaled = self.scaling.apply(convert_to_real_array(limits, "limits"))
        low, high = scaled.tolist() if scaled.shape == (2,) else (0, 0)
        if not 0 < high - low < np.inf:
            raise ValueError(f"limits must be two finite numbers with low < high, got {limits!r}")
        return low, high
