"""The public report of a sample's coarsening, in the data's units."""

from dataclasses import dataclass

import numpy as np

from bwlib._data.arrays import Array, find_nearest
from bwlib._selectors.prepared_sample import PreparedSample

#: `str(findings)` lists at most this many point masses.
_MAX_LISTED_POINT_MASSES = 3
#: `str(findings)` gives the effective sample size if it is below this fraction of the observations.
_MAX_REPORTED_SIZE_FRACTION = 0.9


@dataclass(frozen=True)
class Findings:
    """The rounding, heaping, point masses and duplicates that `auto` and `density` detected.

    It prints as a phrase, which is empty if there is nothing to report.

    Attributes
    ----------
    step : float
        The step to which most values were rounded, or 0.
    heaps : float
        The spacing of values that are far more frequent than their neighbours, or 0.
    masses : dict
        The probability of each point mass, by its value.
    size : float
        The effective sample size of the observations outside the point masses.
    observations : float
        The number of observations given.
    """

    step: float
    heaps: float
    masses: dict[float, float]
    size: float
    observations: float

    def __str__(self) -> str:
        parts = [f"rounded to {self.step:.4g}"] if self.step else []
        if self.heaps:
            parts.append(f"heaped every {self.heaps:.4g}")
        largest_first = sorted(self.masses.items(), key=lambda item: -item[1])
        for value, probability in largest_first[:_MAX_LISTED_POINT_MASSES]:
            parts.append(f"a point mass of {round(100 * probability, 1):g}% at {value:.6g}")
        if len(self.masses) > _MAX_LISTED_POINT_MASSES:
            parts.append(f"{len(self.masses) - _MAX_LISTED_POINT_MASSES} more")
        continuous_count = self.observations * (1 - sum(self.masses.values()))
        if self.size < _MAX_REPORTED_SIZE_FRACTION * continuous_count:
            parts.append(f"effective size {self.size:,.0f}")
        return "; ".join(parts)


def get_point_mass_locations(prepared: PreparedSample) -> Array:
    """Return the scaled locations of `prepared.coarsening.point_masses`, in the same order.

    Unwrapping a periodic sample adds round-off error, so each location is matched to a given row.
    """
    variable = prepared.variable
    locations = np.array(list(prepared.coarsening.point_masses))
    if not (variable.period and len(locations)):
        return locations
    x = np.sort(variable.sample.x)
    return x[find_nearest(x, variable.bounds.map_inside(locations))]


def build_findings(prepared: PreparedSample) -> Findings:
    """Convert `prepared.coarsening` to the data's units."""
    coarsening = prepared.coarsening
    scaling = prepared.variable.scaling
    locations = scaling.invert(get_point_mass_locations(prepared)).tolist()
    return Findings(
        step=float(coarsening.step * scaling.unit),
        heaps=float(coarsening.heap_spacing * scaling.unit),
        masses=dict(sorted(zip(locations, coarsening.point_masses.values(), strict=True))),
        size=float(coarsening.effective_size),
        observations=float(prepared.variable.sample.observation_count),
    )
