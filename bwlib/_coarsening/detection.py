"""Run the steps of the detector, and hold what they find."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bwlib._coarsening.constants import CONSTANTS, DetectorConstants
from bwlib._coarsening.grid import find_even_step
from bwlib._coarsening.near_ties import may_have_ties, merge_near_ties, merge_off_grid_values
from bwlib._coarsening.noise_floor import NoiseFloor, estimate_noise_floor
from bwlib._coarsening.point_masses import count_mass_rows, find_point_masses
from bwlib._coarsening.rounding import Rounding, estimate_rounding
from bwlib._data.arrays import BLOCK_SIZE, Array, find_nearest, find_run_edges, split_into_blocks
from bwlib._data.frequency_table import FrequencyTable
from bwlib._data.sample import Sample

#: The probability outside the point masses is a divisor, so it must stay above round-off error.
_MAX_MASS_PROBABILITY = 1 - 1e-14


class Coarsening(NamedTuple):
    """The coarsening of a sample, in the sample's units."""

    #: The sample without its point masses. Its `n` allows for the design effect.
    continuous_sample: Sample
    #: The probability of each point mass, by value. With `continuous_sample`, they hold every row.
    point_masses: dict[float, float]
    rounding: Rounding = Rounding()
    #: The number of rows for each independent observation. Uneven heaps are not duplicates.
    design_effect: float = 1.0
    #: The noise floor of `continuous_sample`, or None if it has no ties that matter.
    noise_floor: NoiseFloor | None = None

    @property
    def step(self) -> float:
        """The step to which most rows were rounded, or 0."""
        return self.rounding.step

    @property
    def heap_spacing(self) -> float:
        """The spacing of values that are far more frequent than their neighbours, or 0."""
        return self.rounding.heap_spacing

    @property
    def effective_size(self) -> float:
        """The number of independent observations outside the point masses."""
        return self.continuous_sample.n

    def get_interval_widths(self, t: ArrayLike) -> Array:
        """Return the width of the interval that a value near `t` stands for: 0 if exact."""
        return np.interp(np.asarray(t, float), self.rounding.values, self.rounding.widths)

    def limit_efficiency(self, efficiency: float) -> "Coarsening":
        """Return a copy whose effective size is at most `efficiency` times Kish's.

        Efficiency is the effective size over Kish's. That of a chain already allows for its
        repeats, so it does not multiply the design effect.
        """
        if efficiency == 1:
            return self
        sample = self.continuous_sample
        n = min(sample.n, max(efficiency / sample.diagonal_weight, 2))
        return self._replace(continuous_sample=sample.with_effective_size(n))


def _count_runs(chain: Sample, table: FrequencyTable) -> Array:
    """Count the runs of consecutive rows of `chain` at each value of `table`."""
    run_counts = np.zeros(len(table.values))
    for block in split_into_blocks(len(chain.x), 2 * BLOCK_SIZE):
        x = chain.x[block]
        run_values = np.sort(x[find_run_edges(x)[:-1]])
        np.add.at(run_counts, find_nearest(table.values, run_values), 1.0)
    return run_counts.clip(1, out=run_counts)


def _remove_rows(
    table: FrequencyTable, locations: Array, row_counts: Array
) -> tuple[FrequencyTable, dict[float, float]]:
    """Return `table` less `row_counts` at `locations`, and the probability of those rows."""
    indices = table.values.searchsorted(locations)
    own_counts = table.counts[indices]
    removed = np.minimum(row_counts, own_counts)
    weights = table.total_weights
    probabilities = removed / own_counts * weights[indices] / weights.sum()
    probabilities /= max(probabilities.sum() / _MAX_MASS_PROBABILITY, 1)
    del weights
    is_emptied = removed == own_counts
    is_kept = np.ones(len(table.values), bool)
    is_kept[indices[is_emptied]] = False
    remaining = table.select_rows(is_kept)  # a copy, so its counts may change
    remaining.counts[(indices - is_emptied.cumsum())[~is_emptied]] -= removed[~is_emptied]
    return remaining, dict(zip(locations.tolist(), probabilities.tolist(), strict=True))


@np.errstate(all="ignore")  # gaps between extreme values may overflow, which is harmless
def detect_coarsening(
    sample: Sample,
    point_masses: Array | None = None,
    is_chain: bool = False,
    constants: DetectorConstants = CONSTANTS,
) -> Coarsening:
    """Detect the near ties, point masses, duplicates, rounding and heaping of a sample.

    Parameters
    ----------
    sample : Sample
        The sample, without boundary images.
    point_masses : ndarray, optional
        Values of `sample` to take as the point masses, with no test. By default they are detected.
    is_chain : bool
        Whether the rows are in order of time. Consecutive repeats then count once in the test for
        point masses.
    constants : DetectorConstants
        The tuned constants.
    """
    has_given_masses = point_masses is not None and len(point_masses) > 0
    if sample.low == sample.high or not (has_given_masses or may_have_ties(sample, constants)):
        return Coarsening(sample, {})
    table = merge_near_ties(sample.tabulate(), constants)
    min_multiplicity = 1 + constants.min_excess_multiplicity
    if table.mean_multiplicity < min_multiplicity and not has_given_masses:
        return Coarsening(sample, {})

    # The tests see off-grid rows at their grid values. `table` keeps them where they are.
    grid = table if has_given_masses else merge_off_grid_values(table, constants)
    step = find_even_step(grid.values, constants)
    if point_masses is None:
        counts = _count_runs(sample, grid) if is_chain else grid.counts
        fractions = find_point_masses(grid.values, counts, step, constants)
        del counts
    else:
        fractions = dict.fromkeys(np.sort(find_nearest(grid.values, point_masses)).tolist(), 1.0)
        if len(grid.values) - len(fractions) < 2:
            raise ValueError(
                "point_masses must leave at least 2 other unique values, got "
                f"{len(fractions)} point masses among {len(grid.values)} unique values"
            )
    masses: dict[float, float] = {}
    if fractions:
        locations = grid.values[list(fractions)]
        row_counts = count_mass_rows(grid, fractions, step, constants)
        del grid
        table, masses = _remove_rows(table, locations, row_counts)
        grid = merge_off_grid_values(table, constants)

    noise_floor = None
    rounding = Rounding()
    n = table.total_weights.sum() ** 2 / table.total_squared_weights.sum()
    if table.mean_multiplicity > min_multiplicity:
        noise_floor = estimate_noise_floor(grid, step, constants)
        start = max(len(grid.values) - BLOCK_SIZE, 0) // 2
        middle = grid.select_rows(slice(start, start + BLOCK_SIZE))  # enough to describe a grid
        rounding = estimate_rounding(middle.values, middle.counts, noise_floor.level, constants)
    design_effect = noise_floor.design_effect if noise_floor and not rounding.heap_spacing else 1.0
    continuous_sample = Sample(
        table.values,
        table.mean_weights,
        table.counts if table.counts.max() > 1 else None,
        n=max(n / design_effect, min(sample.n, 2)),
        is_sorted=True,
    )
    return Coarsening(continuous_sample, masses, rounding, design_effect, noise_floor)
