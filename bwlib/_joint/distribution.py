"""A joint distribution with point masses: densities on the plane and on lines, and points."""

from functools import reduce
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from bwlib._coarsening import Coarsening
from bwlib._data.arrays import Array
from bwlib._data.sample import Sample
from bwlib._joint.constants import CONSTANTS, JointConstants
from bwlib._joint.fitting import fit_components
from bwlib._joint.observations import MIN_EFFECTIVE_SIZE, prepare_observations
from bwlib._joint.transforms import NormalScores
from bwlib._local_likelihood import LogSpline, fit_local_likelihood
from bwlib._local_likelihood.bins import subdivide_intervals

#: The probability of a continuous part that holds no observation. It keeps ratios finite.
_MIN_PROBABILITY = 1e-15
#: The relative error of a sum of weights.
_ROUND_OFF = 1e-9
#: With so many stratified points, the probability within a contour is good to about 0.002.
_QUADRATURE_SIZE = 8192
#: Rows on a line that all have one value are spread by this fraction of the marginal's bandwidth.
_CONSTANT_LINE_SPREAD = 0.02
#: Nodes closer than this fraction of their neighbours' spacing would make a spline's slope noisy.
_MIN_RELATIVE_GAP = 1e-3


class Marginal(NamedTuple):
    """The one-variable estimate from all rows."""

    curve: LogSpline
    #: The increasing locations of the point masses, and their probabilities.
    mass_locations: Array
    mass_probabilities: Array
    coarsening: Coarsening
    #: The effective number of observations outside the point masses.
    n: float


class _Membership(NamedTuple):
    """How the rows divide between the parts of a marginal: its point masses, and last its curve."""

    #: The index of the point mass at each row, or that of the curve.
    labels: Array
    #: Entry (i, j) is the fraction of a row with the label i that belongs to part j.
    fractions: Array


def _compute_membership(t: Array, weights: Array | None, marginal: Marginal) -> _Membership:
    """Assign the values `t` to the parts of `marginal`."""

    def sum_weights(is_selected: Array) -> float:
        return is_selected.mean() if weights is None else weights.sum(where=is_selected)

    count = len(marginal.mass_locations)
    labels = np.full(len(t), count, np.min_scalar_type(count))
    fractions = np.eye(count + 1)
    masses = zip(marginal.mass_locations, marginal.mass_probabilities, strict=True)
    for index, (location, probability) in enumerate(masses):
        min_weight = (1 - _ROUND_OFF) * probability
        is_member = t == location
        if sum_weights(is_member) < min_weight:  # the mass includes near ties
            distances = abs(t - location)
            radius = np.quantile(distances, min_weight, method="inverted_cdf", weights=weights)
            is_member = distances <= radius
        is_member &= labels == count
        labels[is_member] = index
        # On rounded data, some rows at the location of a point mass belong to the curve.
        fraction = probability / sum_weights(is_member)
        if fraction < 1 - _ROUND_OFF:
            fractions[index, [index, -1]] = fraction, 1 - fraction
    return _Membership(labels, fractions)


def _compute_part_probabilities(memberships: list[_Membership], weights: Array | None) -> Array:
    """Compute the probability of each pair of a part of x and a part of y."""
    (x_labels, x_fractions), (y_labels, y_fractions) = memberships
    shape = len(x_fractions), len(y_fractions)
    if shape == (1, 1):
        return np.ones(shape)
    totals = np.bincount(np.ravel_multi_index((x_labels, y_labels), shape), weights, prod(shape))
    return x_fractions.T @ (totals / totals.sum()).reshape(shape) @ y_fractions


def _select_rows(
    memberships: list[_Membership], parts: list[int], weights: Array | None
) -> tuple[Array | slice, Array | None]:
    """Return the rows in these `parts` of x and y, and their weights there, which sum to one."""
    first, second = (
        membership.fractions[:, part] for membership, part in zip(memberships, parts, strict=True)
    )
    table = np.outer(first, second)
    if table.size == 1:
        return slice(None), weights
    x_labels, y_labels = (membership.labels for membership in memberships)
    rows = (table > 0)[x_labels, y_labels]
    if weights is None and np.isin(table, (0, 1)).all():
        return rows, None
    selected = table[x_labels[rows], y_labels[rows]]
    if weights is not None:
        selected *= weights[rows]
    return rows, selected / selected.sum()


class JointDistribution:
    """The fitted distribution of two scaled variables.

    `probabilities[i, j]` is the probability that x is in its point mass i and y in its point mass
    j, where the last index stands for the continuous part. `conditional_curves[axis][i]` is the
    continuous density of the other variable, given that variable `axis` is in its point mass i.
    """

    def __init__(
        self,
        columns: list[Array],
        weights: Array | None,
        marginals: list[Marginal],
        adjust: float = 1.0,
        constants: JointConstants = CONSTANTS,
    ) -> None:
        self.marginals = marginals
        memberships = [_compute_membership(columns[i], weights, marginals[i]) for i in (0, 1)]
        self.probabilities = _compute_part_probabilities(memberships, weights)
        self.probabilities[-1, -1] = max(self.probabilities[-1, -1], _MIN_PROBABILITY)
        sizes = [marginal.n / (1 - marginal.mass_probabilities.sum()) for marginal in marginals]

        self.conditional_curves: list[list[LogSpline]] = [[], []]
        for axis, other in ((0, 1), (1, 0)):
            for index, probability in enumerate(self._get_probabilities(axis)[:-1, -1]):
                rows, row_weights = _select_rows(
                    memberships, [-1, index] if axis else [index, -1], weights
                )
                line_size = sizes[other] * probability
                self.conditional_curves[axis].append(
                    self._fit_line(other, columns[other][rows], row_weights, line_size, adjust)
                )

        # Ties or autocorrelation in one variable alone remove only part of the joint information.
        n = np.sqrt(sizes[0] * sizes[1]) * self.probabilities[-1, -1]
        scores = [NormalScores(marginal.curve, marginal.n) for marginal in marginals]
        rows, row_weights = _select_rows(memberships, [-1, -1], weights)
        data = prepare_observations(
            np.array([t[rows] for t in columns], float),
            row_weights,
            n,
            [marginal.coarsening for marginal in marginals],
            scores,
        )
        self.n = data.n
        self.components = fit_components(data, scores, adjust, constants)

    def _fit_line(
        self, axis: int, values: Array, importance: Array | None, n: float, adjust: float
    ) -> LogSpline:
        """Fit variable `axis` to `values`, or use its marginal if they are too few."""
        marginal = self.marginals[axis]
        curve = marginal.curve
        if n < MIN_EFFECTIVE_SIZE:
            return curve
        if values.min() == values.max():  # a fit needs two values
            spread = _CONSTANT_LINE_SPREAD * curve.bandwidth(values[:1])
            values = (values[0] + spread * [-1, 1]).clip(*curve.bounds)
            importance = None
        sample = Sample(values, importance, n=n)
        coarsening = marginal.coarsening._replace(continuous_sample=sample, design_effect=1.0)
        return fit_local_likelihood(
            coarsening, curve.limits, soft_bounds=curve.bounds, adjust=adjust
        )

    def _get_probabilities(self, axis: int) -> Array:
        """Return `probabilities`, with a row for each part of variable `axis`."""
        return self.probabilities.T if axis else self.probabilities

    def logpdf(self, x: Array, y: Array) -> Array:
        """Evaluate the log density on the plane, at finite and broadcastable `x` and `y`."""
        terms = [np.log(weight) + component.logpdf(x, y) for weight, component in self.components]
        return reduce(np.logaddexp, terms) + np.log(self.probabilities[-1, -1])

    def _build_curve(self, axis: int, nodes: Array, log_densities: Array) -> LogSpline:
        """Interpolate an unnormalised density of variable `axis`."""
        curve = self.marginals[axis].curve
        log_bandwidths = np.log(curve.bandwidth(nodes))
        relative = log_densities - log_densities.max()
        return LogSpline(nodes, relative, log_bandwidths, curve.limits, curve.bounds, curve.tails)

    def _merge_nodes(self, axis: int, extra_nodes: list[Array]) -> Array:
        """Merge `extra_nodes` with the subdivided nodes of the marginal of variable `axis`."""
        own_nodes = subdivide_intervals(self.marginals[axis].curve.nodes, 2)
        nodes = np.unique(np.concatenate((own_nodes, *extra_nodes)).clip(*own_nodes[[0, -1]]))
        gaps = np.diff(nodes)
        min_gaps = _MIN_RELATIVE_GAP * np.append(gaps[1:], 0)
        return nodes[np.append(True, gaps > min_gaps)]

    def compute_marginal(self, axis: int) -> tuple[LogSpline, Array]:
        """Compute the continuous part of variable `axis`, and its point masses' probabilities."""
        probabilities = self._get_probabilities(axis)
        nodes = self._merge_nodes(axis, [])
        plane = sum(
            weight * component.compute_marginal_pdf(axis, nodes)
            for weight, component in self.components
        )
        parts = [*(line.pdf(nodes) for line in self.conditional_curves[1 - axis]), plane]
        curve = self._build_curve(axis, nodes, np.log(probabilities[-1] @ parts))
        return curve, probabilities[:-1].sum(axis=1)

    def compute_conditional(self, axis: int, value: float) -> tuple[LogSpline, Array]:
        """Compute the same for the other variable, given that variable `axis` equals `value`."""
        probabilities = self._get_probabilities(axis)
        if value in self.marginals[axis].mass_locations:
            index = self.marginals[axis].mass_locations.searchsorted(value)
            totals = probabilities[index] + _MIN_PROBABILITY
            return self.conditional_curves[axis][index], totals[:-1] / totals.sum()
        knots = [component.find_conditional_knots(axis, value) for _, component in self.components]
        nodes = self._merge_nodes(1 - axis, knots)
        given = np.array([value])
        log_densities = self.logpdf(*((nodes, given) if axis else (given, nodes)))
        curve = self._build_curve(1 - axis, nodes, log_densities)
        peak = [log_densities.argmax()]
        log_totals = np.concatenate(
            [line.logpdf(given) for line in self.conditional_curves[1 - axis]]
            + [log_densities[peak] - curve.logpdf(nodes[peak])]
        )
        log_totals[:-1] += np.log(probabilities[-1, :-1])
        totals = np.exp(log_totals - log_totals.max()) + _MIN_PROBABILITY
        return curve, totals[:-1] / totals.sum()

    def build_quadrature(self) -> tuple[Array, Array]:
        """Return points and weights that represent the density on the plane."""
        points, weights = [], []
        for weight, component in self.components:
            nodes, node_weights = component.build_quadrature(ceil(weight * _QUADRATURE_SIZE))
            points.append(nodes)
            weights.append(weight * node_weights)
        return np.hstack(points), np.concatenate(weights)

    def _draw_continuous_points(self, size: int, rng: np.random.Generator) -> Array:
        """Draw `size` points from the density on the plane."""
        counts = rng.multinomial(size, [weight for weight, _ in self.components])
        pairs = zip(self.components, counts, strict=True)
        points = np.hstack([component.draw_points(count, rng) for (_, component), count in pairs])
        return rng.permutation(points, axis=1)

    def draw_points(self, size: int, rng: np.random.Generator) -> Array:
        """Draw `size` points from the whole distribution."""
        cells = rng.choice(self.probabilities.size, size, p=self.probabilities.ravel())
        parts = np.unravel_index(cells, self.probabilities.shape)
        points = self._draw_continuous_points(size, rng)
        for axis in (0, 1):
            for index, line in enumerate(self.conditional_curves[axis]):
                is_on_line = parts[axis] == index
                knots = subdivide_intervals(line.knots, 16)
                fractions = rng.random(is_on_line.sum())
                points[1 - axis, is_on_line] = np.interp(fractions, line.cdf(knots), knots)
        for axis in (0, 1):
            is_mass = parts[axis] < len(self.conditional_curves[axis])
            points[axis, is_mass] = self.marginals[axis].mass_locations[parts[axis][is_mass]]
        return points
