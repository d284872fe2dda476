"""A sample with everything that selectors and estimates derive from it, each computed once."""

import numpy as np
from numpy.typing import ArrayLike

from bwlib._coarsening import Coarsening, detect_coarsening
from bwlib._data.arrays import BLOCK_SIZE, Array, find_nearest
from bwlib._data.caching import cached_property
from bwlib._data.coercion import convert_to_real_array
from bwlib._data.domain import UNBOUNDED, Domain
from bwlib._data.sample import Sample
from bwlib._data.variable import Variable
from bwlib._selectors.dependence import solve_effective_size

#: A given point mass matches a row within this relative error, so that 0.1 matches float32(0.1).
_MATCH_TOLERANCE = float(np.finfo(np.float32).eps)


def _match_point_masses(variable: Variable, point_masses: ArrayLike) -> Array:
    """Return the scaled row that equals each of `point_masses`, or raise ValueError."""
    given = convert_to_real_array(point_masses, "point_masses").ravel()
    locations = variable.scaling.apply(given).astype(float)
    if variable.period:
        locations = variable.bounds.map_inside(locations)
    values = variable.sample.sorted_points[0]
    matches = values[find_nearest(values, locations)]
    for value, location, match in zip(given, locations, matches, strict=True):
        magnitude = max(abs(location), variable.sample.approximate_scale)
        if not abs(match - location) <= _MATCH_TOLERANCE * magnitude < np.inf:
            raise ValueError(
                f"point_masses must be values that occur in x, got {value}; "
                "remove it, or pass point_masses='auto'"
            )
    return matches


class PreparedSample:
    """A validated variable, with the options that affect how it is prepared.

    Parameters
    ----------
    variable : Variable
        The sample, its scaling and its bounds.
    is_chain : bool
        Whether the rows are in order of time.
    point_masses : array_like, optional
        The values that are point masses, in the data's units. By default they are detected, and an
        empty sequence turns detection off.
    """

    def __init__(
        self, variable: Variable, is_chain: bool = False, point_masses: ArrayLike | None = None
    ) -> None:
        self.variable = variable
        self.is_chain = is_chain
        self._point_masses = point_masses
        if variable.bounds is UNBOUNDED and not is_chain:
            # Nothing changes the sample, and the cached properties would cost a fifth of a rule.
            self.reflected_sample = variable.sample

    @cached_property
    @np.errstate(all="ignore")
    def _analysis(self) -> tuple[Coarsening, Domain, float]:
        """`coarsening`, `unwrapped_bounds`, and the effective size of the whole sample.

        The unwrapped copy of tied periodic data is not kept, since the frequency table replaces it.
        """
        variable = self.variable.unwrap()
        sample = variable.sample
        given = self._point_masses
        locations = None if given is None else _match_point_masses(variable, given)
        coarsening = detect_coarsening(sample, locations, self.is_chain)
        n = solve_effective_size(variable, coarsening) if self.is_chain else sample.n
        return coarsening.limit_efficiency(n / sample.n), variable.bounds, n

    @property
    def coarsening(self) -> Coarsening:
        """The rounding, heaping, duplicates and point masses of the unwrapped sample."""
        return self._analysis[0]

    @property
    def unwrapped_bounds(self) -> Domain:
        """The bounds, or the period that starts where the data are sparse."""
        return self._analysis[1]

    @cached_property
    @np.errstate(all="ignore")
    def reflected_sample(self) -> Sample:
        """The unwrapped sample with its boundary images: the input of the classical selectors."""
        sample = self.variable.sample
        if self.is_chain:
            # The tables of a long chain are freed, since the images need their memory.
            is_kept = len(sample.values) <= BLOCK_SIZE or self.variable.bounds is UNBOUNDED
            n = (self if is_kept else PreparedSample(self.variable, True))._analysis[2]
            sample = sample.with_effective_size(n)
        return self.variable.bounds.unwrap_and_add_images(sample)

    def release_reflected_sample(self) -> None:
        """Free the memory of `reflected_sample`, which is rebuilt if it is needed again."""
        vars(self).pop("reflected_sample", None)
