"""The validated sample that selectors and estimators read."""

from typing import NamedTuple, NoReturn

import numpy as np

from bwlib._data.arrays import BLOCK_SIZE, Array, find_run_edges, index_optional, split_into_blocks
from bwlib._data.caching import cached_property
from bwlib._data.counting import count_decimal_values
from bwlib._data.frequency_table import FrequencyTable
from bwlib._data.moments import Moments, compute_moments
from bwlib._data.order_statistics import (
    MAX_SMALL_SAMPLE_SIZE,
    choose_random_rows,
    choose_stratified_rows,
    count_unique_values,
    draw_subsample,
    find_extremes,
    interpolate_order_statistic,
    select_order_statistic,
    select_with_pivots,
    sort_with_weights,
)
from bwlib._data.summaries import MAX_SAFE_RANGE, MIN_SAFE_RANGE, NORMAL_IQR, Summaries

#: Up to this size, `np.partition` finds an unweighted quantile faster than pivots do.
_MAX_PARTITION_SIZE = 10**5
#: From this size on, counting rounded values on their grid is faster than a sort.
_MIN_COUNTED_SIZE = 10**5
#: A weighted pivot sample is drawn from this many rows per pivot.
_ROWS_PER_PIVOT = 8
#: A frequency table raises smaller weights to this, so that their squares do not underflow.
_MIN_RELATIVE_WEIGHT = 1e-140
#: Light tails give a range below this many robust standard deviations, at any sample size.
_MAX_LIGHT_TAILED_RANGE = 20

#: The `values`, `importance` and `counts` of a `Sample`.
Columns = tuple[Array, Array | None, Array | None]


class Points(NamedTuple):
    """Values, and weights that sum to one. The weights are None if they are equal."""

    x: Array
    weights: Array | None
    is_sorted: bool


class Sample(Summaries[float]):
    """An immutable sample of finite values with positive weights.

    The values keep the data's units, so all arithmetic on them must be scale equivariant.
    """

    #: The rows, in the caller's order and dtype, with the caller's `weights=` and `counts=`.
    values: Array
    importance: Array | None
    counts: Array | None
    #: The number of rows, each taken `counts` times.
    observation_count: float
    #: The total weight of the terms i = j in a sum over pairs of observations.
    diagonal_weight: float
    #: The effective sample size: `1 / diagonal_weight`, unless the observations are dependent.
    n: float
    low: float
    high: float
    is_sorted: bool
    #: For pooled Markov chains, the index of the first row of each chain after the first.
    chain_starts: Array | None

    def __init__(
        self,
        values: Array,
        importance: Array | None = None,
        counts: Array | None = None,
        *,
        n: float | None = None,
        is_sorted: bool = False,
        may_overwrite: bool = False,
        chain_starts: Array | None = None,
    ) -> None:
        """With `may_overwrite`, `importance` is rescaled in place to save memory."""
        observation_count = kish_size = len(values) if counts is None else counts.sum()
        if importance is not None:
            output = importance if may_overwrite else None
            relative_importance = np.divide(importance, importance.max(), output)
            weights = relative_importance if counts is None else relative_importance * counts
            total = weights.sum()
            kish_size = total / (weights @ relative_importance) * total
            weights /= total
            self.__dict__["weights"] = weights
        low, high = find_extremes(values)
        self.__dict__.update(  # `__setattr__` refuses every assignment
            values=values,
            importance=importance,
            counts=counts,
            observation_count=observation_count,
            diagonal_weight=1 / kish_size,
            n=n or kish_size,
            low=low,
            high=high,
            is_sorted=is_sorted,
            chain_starts=chain_starts,
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"Sample is immutable, so {name!r} cannot be set; construct a new one")

    def with_effective_size(self, n: float) -> "Sample":
        """Return the same rows with the effective sample size `n`."""
        resized = object.__new__(Sample)
        vars(resized).update(vars(self), n=n)
        for name in ("moments", "sd", "approximate_scale"):  # the cached values that depend on n
            vars(resized).pop(name, None)
        return resized

    def with_values(self, values: Array) -> "Sample":
        """Return the same rows with other `values`. The weights are shared, not recomputed."""
        moved = Sample(values, n=self.n, chain_starts=self.chain_starts)
        names = ("importance", "counts", "weights", "observation_count", "diagonal_weight")
        vars(moved).update({name: getattr(self, name) for name in names})
        return moved

    @cached_property
    def weights(self) -> Array | None:
        """Each row's probability, from `importance * counts`; None if all are equal.

        With `importance` the constructor sets it. Otherwise it is lazy, to save `density` a column.
        """
        return None if self.counts is None else self.counts / self.observation_count

    @cached_property
    def x(self) -> Array:
        """`values` in double precision. The moments do not use it, so they stream any dtype."""
        return self.values.astype(float, copy=False)

    @property
    def is_small(self) -> bool:
        """Whether `subsample` holds every observation."""
        return self.observation_count <= MAX_SMALL_SAMPLE_SIZE

    @cached_property
    def subsample(self) -> Array:
        """The sorted observations of a small sample, or 1,024 of a large one. Ignores weights."""
        return draw_subsample(self.values, self.counts)

    @cached_property
    def random_subsample(self) -> Array:
        """The sorted values of 32 √n random rows, which reveal ties too rare for `subsample`."""
        values = self.values[choose_random_rows(len(self.values))].astype(float, copy=False)
        values.sort()
        return values

    @cached_property
    def points(self) -> Points:
        """The representation of the sample over which a sum is fastest."""
        if self.weights is None and self.is_small:
            return Points(self.subsample, None, True)
        if self.has_few_unique_values:
            return Points(*self.unique_points, True)
        return Points(self.x, self.weights, self.is_sorted)

    @cached_property
    def sorted_points(self) -> tuple[Array, Array | None]:
        """The values and weights of `points`, sorted by value."""
        x, weights, is_sorted = self.points
        return (x, weights) if is_sorted else sort_with_weights(x, weights)

    @cached_property
    def unique_points(self) -> tuple[Array, Array]:
        """The sorted unique values, and the probability of each."""
        if self.has_few_unique_values:
            x, weights = self.tabulate()[:2]
        else:
            x, weights = count_unique_values(*self.sorted_points)
        weights /= weights.sum()
        return x, weights

    def sort_rows(self) -> Columns:
        """Return the rows sorted by value."""
        if self.is_sorted:
            return self.x, self.importance, self.counts
        if self.weights is None:
            return np.sort(self.x), None, None
        order = self.x.argsort()
        importance = index_optional(self.importance, order)
        return self.x[order], importance, index_optional(self.counts, order)

    def tabulate(self) -> FrequencyTable:
        """Build the frequency table. It is not cached, so that its memory can be freed."""
        if self.weights is None and self.is_small:
            return FrequencyTable(*count_unique_values(self.subsample))
        if self.weights is None and len(self.values) >= _MIN_COUNTED_SIZE:
            counted = count_decimal_values(self.x, self.subsample, self.low, self.high)
            if counted:
                return FrequencyTable(*counted)
        values, importance, counts = self.sort_rows()
        if importance is None:
            return FrequencyTable(*count_unique_values(values, counts))
        edges = find_run_edges(values)
        starts = edges[:-1]
        values = values[starts]
        totals = np.diff(edges).astype(float) if counts is None else np.add.reduceat(counts, starts)
        weights = importance / importance.max()
        weights.clip(_MIN_RELATIVE_WEIGHT, out=weights)
        del importance  # frees the sorted copy
        terms = weights if counts is None else weights * counts
        means = np.add.reduceat(terms, starts)
        terms *= weights
        mean_squares = np.add.reduceat(terms, starts)
        means /= totals
        mean_squares /= totals
        return FrequencyTable(values, totals, means, mean_squares)

    @cached_property
    def _subsample_unique_count(self) -> int:
        return len(find_run_edges(self.subsample)) - 1

    @property
    def has_few_unique_values(self) -> bool:
        """Whether an unweighted sample is so tied that sums over its unique values are faster."""
        return self.weights is None and 4 * (self._subsample_unique_count + 1) < len(self.subsample)

    @cached_property
    def has_visible_ties(self) -> bool:
        """Whether `counts` or `subsample` has ties. A large sample may have rarer ones."""
        has_repeats = self.counts is not None and self.counts.max() > 1
        return bool(has_repeats or self._subsample_unique_count < len(self.subsample))

    @property
    def may_have_duplicates(self) -> bool:
        """Whether ties are frequent enough to justify the sort that counts them."""
        return self.has_visible_ties or not np.diff(self.random_subsample).all()

    @cached_property
    def tied_pair_weight(self) -> float:
        """The total weight of the pairs of different observations that have the same value."""
        x, weights = self.sorted_points
        cuts = x.searchsorted(x[BLOCK_SIZE::BLOCK_SIZE])  # block boundaries that split no tie
        sum_of_squares = 0.0
        for block in map(slice, [0, *cuts], [*cuts, len(x)]):
            totals = count_unique_values(x[block], index_optional(weights, block))[1]
            sum_of_squares += totals @ totals
        total_weight = len(x) if weights is None else 1
        return max(sum_of_squares / total_weight**2 - self.diagonal_weight, 0.0)

    def _compute_moments(self, order: int) -> Moments[float]:
        if self.weights is None:
            values = self.subsample
            index = len(values) // 4
            # Zero is close enough to the mean between the quartiles, and it saves a subtraction.
            is_near_zero = values.item(index) < 0 < values.item(-1 - index)
            centre = 0.0 if is_near_zero else values.item(len(values) // 2)
        else:
            centre = self.x.item(self.weights.argmax())
            blocks = split_into_blocks(len(self.x))
            centre += sum(self.weights[block].dot(self.x[block] - centre) for block in blocks)
        data_range = self.high - self.low
        unit = 1.0 if MIN_SAFE_RANGE < data_range < MAX_SAFE_RANGE else data_range
        return compute_moments(self.values, self.weights, self.n, centre, order, unit)

    def quantile(self, p: float) -> float:
        size = self.observation_count if self.importance is None else self.n
        rank = p * (size - 1)
        if self.importance is None and self.is_small:
            return interpolate_order_statistic(self.subsample, rank)  # type: ignore[return-value]
        x, weights, _ = self.points

        def get_counts(rows: Array | slice) -> Array | None:
            if weights is None:
                return None
            counts = size * weights[rows]
            return counts.round() if self.importance is None else counts  # integers stay exact

        if len(x) <= (_MAX_PARTITION_SIZE if weights is None else MAX_SMALL_SAMPLE_SIZE):
            return select_order_statistic(x, get_counts(slice(None)), rank)
        return select_with_pivots(x, get_counts, rank, size, self._pivot_sample)

    @cached_property
    def _pivot_sample(self) -> Array:
        """A weighted subsample of size n^(2/3), which minimises the cost of the selection."""
        size = int(len(self.x) ** (2 / 3))
        if self.weights is None:
            return draw_subsample(self.x, None, size)
        rows = choose_stratified_rows(len(self.x), min(_ROWS_PER_PIVOT * size, len(self.x)))
        weights = self.weights[rows]
        counts = weights / weights.sum() * 2 * MAX_SMALL_SAMPLE_SIZE
        return draw_subsample(self.x[rows], counts, size)

    @cached_property
    def approximate_scale(self) -> float:
        """The normalised interquartile range of `subsample`, from which searches start."""
        index = len(self.subsample) // 4
        return (self.subsample[-1 - index] - self.subsample[index]) / NORMAL_IQR or self.sd

    @property
    def has_long_tails(self) -> bool:
        """Whether tails or outliers make a fine grid over the whole range expensive."""
        return self.high - self.low > _MAX_LIGHT_TAILED_RANGE * self.approximate_scale
