"""A family of candidate densities, all fitted on one lattice under one pair of transforms."""

from math import prod

import numpy as np

from bwlib._data.arrays import Array, split_into_blocks
from bwlib._data.counting import sum_by_bin
from bwlib._joint.component import Component
from bwlib._joint.constants import JointConstants
from bwlib._joint.lattice import fit_lattice
from bwlib._joint.local_fit import compute_moment_sums, fit_log_quadratic
from bwlib._joint.normal_mixtures import fit_normal_mixtures
from bwlib._joint.observations import Observations
from bwlib._joint.transforms import Transform

#: The largest bandwidth, in whitened units. The fit is then nearly a single normal density.
_MAX_BANDWIDTH = 3.0
#: The lattice resolves no smaller bandwidth, or standard deviation, in steps.
_MIN_BANDWIDTH_IN_STEPS = 1.8
_MIN_STD_IN_STEPS = 0.7
#: With more probability in cells that a bound cuts, the nodes alone normalise too roughly.
_MAX_CUT_PROBABILITY = 0.01
#: Added to the probability of every cell, so that its logarithm is finite and smooth.
_BACKGROUND_PROBABILITY = 1e-13


class CandidateFamily:
    """Local fits on a geometric bandwidth grid, followed by normal mixtures of several orders.

    `cell_probabilities` has a row for each candidate: its probability per cell at each node.
    """

    def __init__(
        self,
        data: Observations,
        transforms: list[Transform],
        nodes_per_side: float,
        constants: JointConstants,
    ) -> None:
        self.transforms = transforms
        self.nodes_per_side = nodes_per_side
        self._bin_observations(data)
        limits = np.array([transform.limits for transform in transforms])
        self._inside_fractions = self.lattice.compute_inside_fractions(limits)

        # Smaller features than the rounding intervals would be artefacts of the rounding.
        matrix = self.lattice.matrix * self._stds * data.relative_steps
        rounding_step = float(np.linalg.norm(matrix, 2))
        min_bandwidth = max(_MIN_BANDWIDTH_IN_STEPS, constants.bandwidth_per_step * rounding_step)
        self.bandwidths = [_MAX_BANDWIDTH / self.lattice.step]
        while self.bandwidths[-1] / constants.bandwidth_ratio > min_bandwidth:
            self.bandwidths.append(self.bandwidths[-1] / constants.bandwidth_ratio)

        local_fits, ratios = zip(*(self._fit_locally(h) for h in self.bandwidths), strict=True)
        min_std = max(_MIN_STD_IN_STEPS, constants.std_per_step * rounding_step)
        mixtures, mixture_penalties = fit_normal_mixtures(
            self._counts, self.lattice, min_std, constants.parameter_penalty
        )
        self.cell_probabilities = self._normalise_probabilities(np.vstack((local_fits, mixtures)))

        # The leave-one-out ratio and a penalty turn a fitted value into a cross-validated one. A
        # mixture has no cheap leave-one-out fit, so it has only its penalty.
        self._ratios = np.ones((len(ratios), self._counts.size), np.float32)
        self._ratios[:, self._occupied] = ratios
        local_penalties = constants.bandwidth_penalty / (
            np.array(self.bandwidths) * self.lattice.step
        )
        self._log_factors = -np.append(local_penalties, mixture_penalties)[:, None] / data.n
        self._log_factors[: len(ratios)] += np.log(data.n / (data.n - 1))

        held_out = self.cell_probabilities[: len(ratios)].take(self._occupied, axis=1)
        held_out *= ratios
        held_out *= np.exp(self._log_factors[: len(ratios)])
        held_out += 1 / (data.n * self._counts.size)
        log_likelihoods = np.log(held_out, out=held_out) @ self._occupied_counts
        self.best_index = int(log_likelihoods.argmax())
        #: Whether the smallest bandwidth is clearly the best, and only the lattice limits it.
        self.is_unresolved = (
            min_bandwidth == _MIN_BANDWIDTH_IN_STEPS
            and log_likelihoods[-1] - log_likelihoods[:-1].max(initial=-np.inf)
            > constants.refinement_gain * data.n
        )

    def _apply_transforms(self, points: Array) -> Array:
        return np.array(
            [transform.apply(t) for transform, t in zip(self.transforms, points, strict=True)]
        )

    def _bin_observations(self, data: Observations) -> None:
        """Fit the lattice, and count the observations at its inner nodes."""
        points, weights = data.subsample
        lattice = fit_lattice(self._apply_transforms(points), weights, self.nodes_per_side)
        self.lattice = lattice
        self._stds = np.linalg.norm(np.linalg.inv(lattice.matrix * lattice.step), axis=1)
        self.node_indices = np.empty(data.row_count, np.int32)
        size = prod(lattice.shape)
        totals, squares = np.zeros((2, size))
        for block in split_into_blocks(data.row_count):
            positions = lattice.map_to_positions(self._apply_transforms(data.points[:, block]))
            indices = self.node_indices[block] = lattice.find_nearest_nodes(positions)
            if data.weights is None:
                totals += sum_by_bin(indices, np.full(len(indices), 1 / data.row_count), size)
            else:
                totals += sum_by_bin(indices, data.weights[block], size)
                squares += sum_by_bin(indices, data.weights[block] ** 2, size)
        self.node_weights = totals
        counts = data.n * totals.reshape(lattice.shape)
        self._counts = np.pad(counts[1:-1, 1:-1], 1).astype(np.float32)
        self._occupied = np.flatnonzero(self._counts)
        self._occupied_counts = self._counts.flat[self._occupied]
        # The count that leaves a node with one observation. It is 1 if the weights are equal.
        self._own_counts = np.ones(1, np.float32)
        if data.weights is not None:
            own_counts = squares[self._occupied] / totals[self._occupied] / squares.sum()
            self._own_counts = own_counts.astype(np.float32)

    def _fit_locally(self, h: float) -> tuple[Array, Array]:
        """Fit with `h` steps, and give the leave-one-out fit over the fit at occupied nodes."""
        sums = compute_moment_sums(self._counts, h)
        own_sums = compute_moment_sums(np.ones((1, 1), np.float32), h) * self._own_counts
        all_sums = np.hstack((sums, sums.take(self._occupied, axis=1) - own_sums))
        fits = fit_log_quadratic(all_sums, (_MIN_STD_IN_STEPS / h) ** 2)
        fit, held_out = fits[: self._counts.size], fits[self._counts.size :]
        return fit, np.minimum(held_out / fit[self._occupied], 1)

    def _normalise_probabilities(self, fits: Array) -> Array:
        probabilities = fits.astype(float)
        probabilities /= (probabilities @ self._inside_fractions)[:, None]
        probabilities += _BACKGROUND_PROBABILITY
        return probabilities

    def compute_log_likelihoods(self, points: Array) -> Array:
        """Compute each candidate's cross-validated log density at observed `points`."""
        pairs = zip(self.transforms, points, strict=True)
        transformed, log_slopes = np.stack(
            [transform.apply_with_log_slope(t) for transform, t in pairs], 1
        )
        positions = self.lattice.map_to_positions(transformed)
        interpolator = self.lattice.build_interpolator(positions)
        values = np.array([interpolator @ np.log(row) for row in self.cell_probabilities])
        nearest = self.lattice.find_nearest_nodes(positions)
        values[: len(self._ratios)] += np.log(self._ratios.take(nearest, axis=1))
        values += self._log_factors
        values += log_slopes.sum(axis=0) - np.log(self.lattice.cell_area)
        is_inside = (abs(positions - self.lattice.middle) < self.lattice.middle).all(axis=0)
        values[:, ~is_inside] = -np.inf
        return values

    def build_component(self, weights: Array, adjust: float) -> Component:
        """Average the candidates with `weights`, after multiplying the bandwidths by `adjust`."""
        cell_probabilities = self.cell_probabilities
        if adjust != 1:
            # A mixture has no bandwidth, so it yields its weight to the best local fit.
            local_count = len(self.bandwidths)
            bandwidths = np.maximum(adjust * np.array(self.bandwidths), 1).tolist()
            refits = self._normalise_probabilities(
                np.array([self._fit_locally(h)[0] for h in bandwidths])
            )
            mixture_fraction = min(adjust, 1 / adjust) ** 2
            mixtures = (
                mixture_fraction * cell_probabilities[local_count:]
                + (1 - mixture_fraction) * refits[self.best_index]
            )
            cell_probabilities = np.vstack((refits, mixtures))
        average = (weights @ cell_probabilities / weights.sum()).reshape(self.lattice.shape)
        component = Component(self.transforms, self.lattice, average)
        is_cut = (self._inside_fractions > 0) & (self._inside_fractions < 1)
        if weights.sum() * average.ravel() @ is_cut < _MAX_CUT_PROBABILITY:
            return component
        return Component(self.transforms, self.lattice, average / component.compute_mass())
