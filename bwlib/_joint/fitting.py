"""The continuous part of the joint density: fit two families of candidates, and stack them."""

import numpy as np

from bwlib._data.arrays import BLOCK_SIZE, Array, split_into_blocks
from bwlib._joint.candidates import CandidateFamily
from bwlib._joint.component import Component
from bwlib._joint.constants import CONSTANTS, JointConstants
from bwlib._joint.lattice import DIAGONALS, Lattice
from bwlib._joint.observations import MAX_SUBSAMPLE_SIZE, MIN_EFFECTIVE_SIZE, Observations
from bwlib._joint.stacking import compute_stacking_weights
from bwlib._joint.transforms import NormalScores, Standardisation

#: The product of the marginals has at least the weight of this many observations.
_INDEPENDENCE_COUNT = 0.5
#: A family with the weight of fewer observations is dropped, which makes evaluation faster.
_NEGLIGIBLE_COUNT = 0.01
#: A family with this weight is refitted on a lattice twice as fine while it is unresolved.
_MIN_REFINED_WEIGHT = 0.3
_MAX_REFINEMENT = 4
_MAX_LATTICE_SIDE = 300
#: The lattice of the product of the marginals, which reaches 8.5 standard deviations.
_INDEPENDENCE_STEP = 0.25
_INDEPENDENCE_SHAPE = (69, 69)


class _IndependenceComponent(Component):
    """The product of the marginals, which is a standard normal density of their `scores`."""

    def __init__(self, scores: list[NormalScores]) -> None:
        step = _INDEPENDENCE_STEP
        lattice = Lattice(np.zeros((2, 1)), DIAGONALS / step, _INDEPENDENCE_SHAPE, step)
        squares = (lattice.map_to_points(lattice.nodes) ** 2).sum(axis=0).reshape(lattice.shape)
        normaliser = 2 * np.pi * scores[0].probability * scores[1].probability / step**2
        super().__init__([*scores], lattice, np.exp(-squares / 2) / normaliser)
        self._curves = [transform.curve for transform in scores]

    def logpdf(self, x: Array, y: Array) -> Array:
        """The closed form, which is separable, and so costs a grid almost nothing."""
        first, second = self._curves
        return first.logpdf(x.ravel()).reshape(x.shape) + second.logpdf(y.ravel()).reshape(y.shape)


def _choose_scored_rows(data: Observations, family: CandidateFamily) -> tuple[Array, Array]:
    """Choose the rows at which to score the candidates, and their weights.

    A large sample is represented by one random row from each occupied cell of `family`.
    """
    count = data.row_count
    if count <= MAX_SUBSAMPLE_SIZE:
        return np.arange(count), np.full(count, 1 / count) if data.weights is None else data.weights
    cells = family.node_indices
    totals = family.node_weights
    rows = np.empty(len(totals), int)
    for block in split_into_blocks(count):  # for sparse cells that the random rows miss
        rows[cells[block].astype(np.intp)] = np.arange(block.start, block.stop)
    random_rows = np.random.default_rng(0).integers(count, size=BLOCK_SIZE)
    rows[cells[random_rows]] = random_rows
    return rows[totals > 0], totals[totals > 0]


def _stack_families(
    data: Observations,
    families: list[CandidateFamily],
    scores: list[NormalScores],
    constants: JointConstants,
) -> list[Array]:
    """Return the weights of each family's candidates. The product of the marginals has the rest."""
    linear_family, score_family = families
    rows, row_weights = _choose_scored_rows(data, score_family)
    points = data.points.take(rows, axis=1)

    # The marginals were fitted to the same rows, so each row's influence on them is removed.
    log_product = np.zeros(points.shape[1])
    leverage = np.zeros(points.shape[1])
    for transform, t in zip(scores, points, strict=True):
        log_density = transform.curve.logpdf(t)
        log_product += log_density
        leverage += np.exp(-log_density - np.log(transform.n * transform.curve.bandwidth(t)))
    correction = -constants.marginal_leverage * leverage
    log_ratios = np.vstack(
        [*(family.compute_log_likelihoods(points) for family in families), log_product]
    )
    linear_count = len(linear_family.cell_probabilities)
    log_ratios[linear_count:] += correction
    log_ratios -= log_product
    # Each likelihood has a floor, and each row's are scaled by the largest, which avoids overflow.
    log_floor = np.log(_INDEPENDENCE_COUNT / data.n)
    log_scales = log_ratios.max(axis=0).clip(log_floor)
    log_ratios -= log_scales
    likelihoods = np.exp(log_ratios, out=log_ratios)
    likelihoods += np.exp(log_floor - log_scales)
    weights = compute_stacking_weights(likelihoods, data.n * row_weights)
    weights[-1] += _INDEPENDENCE_COUNT / data.n
    return np.split(weights[:-1] / weights.sum(), [linear_count])


def fit_components(
    data: Observations,
    scores: list[NormalScores],
    adjust: float,
    constants: JointConstants = CONSTANTS,
) -> list[tuple[float, Component]]:
    """Fit the density of `data`, and return its terms with their weights, which sum to one."""
    independence = _IndependenceComponent(scores)
    if data.n < MIN_EFFECTIVE_SIZE:
        return [(1.0, independence)]
    nodes_per_side = constants.lattice_side * (data.n / 1000) ** constants.lattice_exponent
    max_side = min(_MAX_REFINEMENT * nodes_per_side, _MAX_LATTICE_SIDE)
    families = [
        CandidateFamily(
            data,
            [Standardisation(transform.curve) for transform in scores],
            nodes_per_side,
            constants,
        ),
        CandidateFamily(data, [*scores], nodes_per_side, constants),
    ]
    while True:
        weights = _stack_families(data, families, scores, constants)
        refined = [
            CandidateFamily(data, family.transforms, 2 * family.nodes_per_side, constants)
            if family.is_unresolved
            and family_weights.sum() > _MIN_REFINED_WEIGHT
            and 2 * family.nodes_per_side <= max_side
            else family
            for family, family_weights in zip(families, weights, strict=True)
        ]
        if refined == families:
            break
        families = refined
    terms = [
        (family_weights.sum(), family.build_component(family_weights, adjust))
        for family, family_weights in zip(families, weights, strict=True)
        if family_weights.sum() * data.n > _NEGLIGIBLE_COUNT
    ]
    return [*terms, (1 - sum(weight for weight, _ in terms), independence)]
