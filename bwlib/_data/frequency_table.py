"""The unique values of a sample, with their counts."""

from typing import NamedTuple

import numpy as np

from bwlib._data.arrays import Array, find_run_edges, index_optional


class FrequencyTable(NamedTuple):
    """Sorted unique values, and the number of observations at each."""

    values: Array
    counts: Array
    #: For a weighted sample, the mean weight and the mean squared weight at each value.
    mean_weights: Array | None = None
    mean_squared_weights: Array | None = None

    @property
    def total_weights(self) -> Array:
        """The sum of the observations' weights at each value."""
        return self.counts if self.mean_weights is None else self.counts * self.mean_weights

    @property
    def total_squared_weights(self) -> Array:
        """The sum of the observations' squared weights at each value."""
        if self.mean_squared_weights is None:
            return self.counts
        return self.counts * self.mean_squared_weights

    @property
    def mean_multiplicity(self) -> float:
        """The mean, over observations, of the count at their value: 1 if there are no ties."""
        weights = self.total_weights
        return float(weights.dot(weights) / self.total_squared_weights.sum())

    def select_rows(self, index: Array | slice) -> "FrequencyTable":
        """Return the table of the values at `index`."""
        return FrequencyTable(
            self.values[index],
            self.counts[index],
            index_optional(self.mean_weights, index),
            index_optional(self.mean_squared_weights, index),
        )

    def merge_neighbours(self, is_merged: Array) -> "FrequencyTable":
        """Merge values i and i + 1 wherever `is_merged[i]`. Each run keeps its middle value."""
        # Only the removed rows get indices, which saves memory in a long table with few merges.
        removed = is_merged.nonzero()[0] + 1
        if not len(removed):
            return self
        runs = removed - np.arange(1, len(removed) + 1)  # the row of the result that each joins
        table = self.select_rows(np.concatenate(([True], ~is_merged)))
        edges = find_run_edges(runs)
        starts = edges[:-1]
        table.values[runs[starts]] = self.values[removed[starts] - 1 + (edges[1:] - starts) // 2]
        np.add.at(table.counts, runs, self.counts[removed])
        for mean, column in zip(table[2:], self[2:], strict=True):
            if mean is not None and column is not None:
                fractions = self.counts[removed] / table.counts[runs]
                np.add.at(mean, runs, (column[removed] - mean[runs]) * fractions)
        return table
