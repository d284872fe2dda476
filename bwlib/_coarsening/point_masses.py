"""Find point masses: values whose counts no continuous density, rounded or not, would give.

A *candidate* is a value, or one of a run of adjacent values, at which the counts jump up and then
down again. Each is tested against the *background* of values that are not candidates, so that
masses cannot mask each other. Those that fail join the background, and the test is repeated. A
candidate passes if:

- it is not one of a family of evenly spaced heaps;
- its z-score over the adjacent counts is several times those in the background, which are large if
  rows are duplicated or heaped, unless it is too frequent to be smoothed away;
- its count exceeds what a slope, a narrow peak or a pole of the density could give it.

A value off the grid needs only to be far more frequent than other such values.

A *score* is a statistic over its threshold, in the test that the candidate does worst. The fraction
of its excess that becomes a mass rises linearly from 0 at a score of 1 to 1 at `ramp_ratio`.
"""

from bisect import bisect_left
from itertools import islice
from math import inf, sqrt

import numpy as np

from bwlib._coarsening.constants import DetectorConstants, compute_ramp
from bwlib._coarsening.count_limits import (
    Neighbourhoods,
    compute_count_limit,
    compute_flank_ratio,
    compute_neighbour_count,
)
from bwlib._coarsening.grid import (
    EXACT_GAP_TOLERANCE,
    accumulate_counts,
    compute_adjacent_maxima,
    find_breaks,
    find_even_step,
    find_off_grid_groups,
)
from bwlib._data.arrays import BLOCK_SIZE, Array
from bwlib._data.frequency_table import FrequencyTable

#: Only this many of the most frequent values are tested.
_MAX_TESTED_COUNT = 1024
#: The largest number of adjacent masses with no other row between them, among exact values and on
#: an even grid. A longer run is a rounded part of the density.
_MAX_RUN_LENGTH = 10
_MAX_GRID_RUN_LENGTH = 5
#: `density` stays within offset + factor / √n of the empirical distribution function.
_ECDF_OFFSET = 0.02
_ECDF_FACTOR = 1.36
#: The directions to the left and right neighbours, as a column.
_DIRECTIONS = np.array([[-1], [1]])
#: The offsets from a value's index to those of the breaks on its left and right.
_BREAK_OFFSETS = np.array([[0], [1]])


def _select_most_frequent(counts: Array) -> Array:
    """Return the sorted indices of the most frequent tied values, without sorting all `counts`."""
    tied = (counts > 2).nonzero()[0]
    if len(tied) <= _MAX_TESTED_COUNT:
        return tied
    threshold = np.sort(counts[tied[:: len(tied) // BLOCK_SIZE + 1]])[-_MAX_TESTED_COUNT]
    indices = np.union1d(tied[:_MAX_TESTED_COUNT], np.flatnonzero(counts > threshold))
    return np.sort(indices[counts[indices].argsort(kind="stable")[-_MAX_TESTED_COUNT:]])


def _find_candidates(
    counts: Array, tested: Array, adjacent: Array, step: float, constants: DetectorConstants
) -> list[int]:
    """Return the sorted indices of the candidates among `tested`, given their `adjacent` counts."""
    errors = np.sqrt(np.maximum(adjacent, 1))
    # A jump must be steeper than the slope that leads to it, less that slope's error.
    outer = counts.take(tested + 2 * _DIRECTIONS, mode="clip")
    slopes = np.maximum(adjacent / (outer + constants.confidence_z_score * errors), 1)
    min_counts = np.maximum(
        constants.min_mass_ratio * adjacent * slopes, adjacent + constants.mass_z_score * errors
    )
    is_rise, is_fall = counts[tested] > min_counts
    falls = tested[is_fall].tolist()
    max_length = min(_MAX_GRID_RUN_LENGTH if step else _MAX_RUN_LENGTH, len(counts) // 2)
    candidates: set[int] = set()
    flanks = dict(zip(falls, min_counts[1][is_fall].tolist(), strict=True))
    for start, flank in zip(tested[is_rise].tolist(), min_counts[0][is_rise].tolist(), strict=True):
        first = bisect_left(falls, start)
        for end in falls[first : bisect_left(falls, start + max_length, first)]:
            if end == start or min(counts[start : end + 1].tolist()) > max(flank, flanks[end]):
                candidates.update(range(start, end + 1))
    return sorted(candidates)


def _score_heaps(
    values: Array, counts: Array, candidates: list[int], constants: DetectorConstants
) -> dict[int, float]:
    """Score each of the `candidates` that is a heap against the adjacent ones.

    Heaps are evenly spaced, and take equal shares of the rows within half a spacing.
    """
    if len(candidates) <= constants.family_size:
        return {}
    indices = np.array(candidates)
    locations = values[indices]
    spacing = find_even_step(locations, constants)
    if not spacing:
        return {}
    own = counts[indices]
    # A value halfway between two heaps counts half for each.
    ends = locations + spacing / 2 * _DIRECTIONS
    margins = EXACT_GAP_TOLERANCE * spacing * _DIRECTIONS[:, None]
    below, above = accumulate_counts(counts)[values.searchsorted(ends + margins)].mean(axis=0)
    others = above - below - own
    expected = own * np.sort(others / own)[len(own) // 2]
    errors = constants.confidence_z_score * np.sqrt(expected * (1 + expected / own) + 1)
    deviations = (others - expected) / (constants.heap_share_tolerance * expected + errors)
    min_count = max(constants.family_size, len(own) / 2)
    is_run = not expected[0] and len(own) <= _MAX_RUN_LENGTH  # no rows lie between them
    if is_run or np.count_nonzero(abs(deviations) < 1) <= min_count:
        return {}
    scores = own / (constants.min_flank_ratio * compute_adjacent_maxima(own))
    is_heap = deviations > -1
    return dict(zip(indices[is_heap].tolist(), scores[is_heap].tolist(), strict=True))


def _score_off_grid_values(
    counts: Array, indices: Array, constants: DetectorConstants
) -> dict[int, float]:
    """Score the most frequent of the off-grid `indices` against the others."""
    ordered = indices[counts[indices].argsort()[::-1]]
    ranked, others = np.split(ordered, [constants.family_size - 1])
    family_count = counts[others[0]] if len(others) else 0
    min_count = max(constants.mass_z_score + 1, constants.min_z_score_ratio * family_count)
    # A value far rarer than those beside it is no mass: it may lie on a half step.
    rare_counts = constants.skipped_fraction * np.maximum(counts[ranked - 1], counts[ranked + 1])
    scores = counts[ranked] / np.maximum(rare_counts, min_count)
    return dict(zip(ranked.tolist(), scores.tolist(), strict=True))


class _MassTest:
    """The tests of a table's values, for any choice of candidates among them."""

    def __init__(
        self, values: Array, counts: Array, step: float, constants: DetectorConstants
    ) -> None:
        self.counts = counts
        self.step = step
        self.constants = constants
        is_break = find_breaks(values, counts, step, constants)
        self.neighbourhoods = Neighbourhoods(values, counts, is_break)
        self.total = float(np.add.reduce(counts))
        #: No smooth curve agrees with a larger count, whatever the other values are like.
        self.max_smoothed_count = 2 * (_ECDF_OFFSET * self.total + _ECDF_FACTOR * sqrt(self.total))
        self.tested = _select_most_frequent(counts)
        #: The counts beside each tested value, with a row for the left and one for the right.
        self.adjacent = counts.take(self.tested + _DIRECTIONS, mode="clip")
        self.adjacent[is_break[self.tested + _BREAK_OFFSETS]] = 0

    def rank_z_scores(self) -> list[tuple[float, float, int]]:
        """Return each tested value's z-score, baseline and index, from the largest z-score."""
        baselines = np.maximum(np.maximum(*self.adjacent), 1)
        z_scores = (self.counts[self.tested] - baselines) / np.sqrt(baselines)
        order = z_scores.argsort()[::-1]
        columns = z_scores[order].tolist(), baselines[order].tolist(), self.tested[order].tolist()
        return list(zip(*columns, strict=True))

    def get_run(self, index: int, candidates: set[int]) -> range:
        """Return the indices of the adjacent `candidates` that include `index`."""
        is_break = self.neighbourhoods.is_break
        start = stop = index
        while start - 1 in candidates and not is_break[start]:
            start -= 1
        while stop + 1 in candidates and not is_break[stop + 1]:
            stop += 1
        return range(start, stop + 1)

    def score_dispersion(
        self, index: int, candidates: set[int], family_z_score: float, family_baseline: float
    ) -> float:
        """Compare the z-score at `index` with that of the background, at its own baseline."""
        counts = self.neighbourhoods.counts
        is_break = self.neighbourhoods.is_break
        run = self.get_run(index, candidates)
        left = 0 if is_break[run.start] else counts[run.start - 1]
        right = 0 if is_break[run.stop] else counts[run.stop]
        baseline = max(left, right, 1)
        # Clipping makes a mass likely at an end, and the z-score of heaps falls in a tail.
        ratio = self.constants.min_z_score_ratio
        outer_ranges = range(run.start), range(run.stop, len(counts))
        if any(map(candidates.issuperset, outer_ranges)):
            ratio = min(sqrt(baseline / family_baseline), 1)
        z_score = (counts[index] - baseline) / sqrt(baseline)
        score = z_score / max(self.constants.mass_z_score, ratio * family_z_score)
        # A value that is too frequent to smooth away needs the factor only over its own baseline.
        min_count = max(self.max_smoothed_count, self.constants.min_z_score_ratio * baseline)
        return max(score, counts[index] / min_count)

    def score_shape(self, index: int, candidates: set[int]) -> float:
        """Compare the count at `index` with the largest that the density could give it."""
        constants = self.constants
        counts = self.neighbourhoods.counts
        count = counts[index]
        sides = [self.neighbourhoods.get_side(index, sign, candidates) for sign in (-1, 1)]
        ratios = self.neighbourhoods.compute_width_ratios(index, constants.gap_tolerance)
        neighbour = max(
            ratio * compute_neighbour_count(side, constants.skipped_fraction * count)
            for ratio, side in zip(ratios, sides, strict=True)
        )
        neighbour = max(neighbour, 0.5)  # an empty grid point may be so by chance
        limit = constants.min_mass_ratio * neighbour
        if self.step or neighbour > 1:
            run = self.get_run(index, candidates)
            run_counts = counts[run.start : run.stop]
            others = self.total - sum(run_counts), len(counts) - len(run)
            limit = max(limit, compute_count_limit(count, sides, *others, constants))
            if (drop := max(run_counts) / count) > 1:
                limit = max(limit, compute_flank_ratio(drop, len(run), constants) * neighbour)
        return count / limit


def _score_candidates(
    test: _MassTest, heap_scores: dict[int, float], constants: DetectorConstants
) -> dict[int, float]:
    """Return the score of each key of `heap_scores` that passes.

    A set of candidates has the score of its weakest member, and a value has that of its best set.
    So no score jumps when another candidate fails.
    """
    counts = test.neighbourhoods.counts
    ranking = [*test.rank_z_scores(), *[(0.0, 1.0, -1)] * (2 * constants.family_size)]
    candidates = set(heap_scores)
    best_scores: dict[int, float] = {}
    threshold = 1.0  # a set of candidates must score above 1, and above every earlier set
    while candidates and threshold < constants.ramp_ratio:
        # The largest few z-scores may be weaker masses, so they do not count as a family.
        rank = max(constants.family_size - len(candidates), 1)
        background = (entry for entry in ranking if entry[2] not in candidates)
        z_scores, baselines, _ = zip(*islice(background, rank - 1, rank + 2), strict=True)
        family = sum(z_scores) / len(z_scores), sum(baselines) / len(baselines)
        scores = {
            index: min(heap_scores[index], test.score_dispersion(index, candidates, *family))
            for index in candidates
        }
        if min(scores.values()) > threshold:  # the slower test can wait until all pass this one
            scores = {
                index: min(score, test.score_shape(index, candidates))
                for index, score in scores.items()
            }
        if min(scores.values()) > threshold and len(counts) - len(candidates) >= 2:
            threshold = min(scores.values())
            best_scores.update(dict.fromkeys(candidates, threshold))
        failed = {index for index, score in scores.items() if score <= threshold} or candidates
        # The most frequent is rejected last, since it may pass against the fuller background.
        candidates = candidates - (failed - {max(candidates, key=counts.__getitem__)} or failed)
    return best_scores


def find_point_masses(
    values: Array, counts: Array, step: float, constants: DetectorConstants
) -> dict[int, float]:
    """Return the fraction of its excess count that is a point mass, for each index that has one.

    `step` is that of the even grid of the sorted `values`, or 0.
    """
    if counts[counts.argmax()] <= constants.mass_z_score:
        return {}
    test = _MassTest(values, counts, step, constants)
    results = [
        _score_off_grid_values(counts, indices, constants)
        for indices in find_off_grid_groups(values, counts, step, constants)
    ]
    if candidates := _find_candidates(counts, test.tested, test.adjacent, step, constants):
        heap_scores = dict.fromkeys(candidates, inf)
        heap_scores.update(_score_heaps(values, counts, candidates, constants))
        remaining = {index: score for index, score in heap_scores.items() if score > 1}
        results.append(_score_candidates(test, remaining, constants))
    # In sorted order, each index keeps its highest score.
    scores = dict(sorted(pair for result in results for pair in result.items()))
    fractions = {index: compute_ramp(score, constants) for index, score in scores.items()}
    return {
        index: fraction
        for index, fraction in fractions.items()
        if fraction * counts[index] >= constants.family_size
    }


def count_mass_rows(
    table: FrequencyTable, fractions: dict[int, float], step: float, constants: DetectorConstants
) -> Array:
    """Count the rows of the point mass at each key of `fractions`: that fraction of its excess.

    Inside a grid, a value keeps the count that its neighbours predict. Elsewhere it keeps none.
    """
    is_break = find_breaks(table.values, table.counts, step, constants)
    neighbourhoods = Neighbourhoods(table.values, table.counts, is_break)
    groups = find_off_grid_groups(table.values, table.counts, step, constants)
    off_grid = {index for indices in groups for index in indices.tolist()}
    row_counts = []
    for index, fraction in fractions.items():
        count = neighbourhoods.counts[index]
        left, right = (
            compute_neighbour_count(
                neighbourhoods.get_side(index, sign, fractions), constants.skipped_fraction * count
            )
            for sign in (-1, 1)
        )
        # A neighbour has at least one row by definition, which says nothing about a grid.
        expected = 0 if index in off_grid else max(sqrt(left * right) - 1, 0)
        row_counts.append(max(round(fraction * (count - expected)), 1))
    return np.array(row_counts, float)
