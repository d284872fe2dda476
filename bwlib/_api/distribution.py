"""The methods of a frozen SciPy distribution, for a continuous density plus point masses."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from math import hypot, inf, prod

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import norm

from bwlib._api.curve_summaries import (
    Curve,
    build_quadrature_rule,
    extend_knots,
    invert_cdf,
    subdivide_gaps,
)
from bwlib._api.options import MAX_POINT_COUNT, create_generator, validate_integer
from bwlib._data.arrays import BLOCK_SIZE, Array, split_into_blocks
from bwlib._data.coercion import convert_to_real_array, fill_masked, get_mask
from bwlib._data.variable import Variable
from bwlib._local_likelihood.bins import subdivide_intervals

#: Inverse-transform sampling interpolates the `cdf` at this many points per pair of knots.
_SAMPLING_POINTS_PER_KNOT = 16
#: From this upper-tail probability, `1 - cdf` is accurate, and it can be far faster than `sf`.
_MIN_COMPLEMENTED_PROBABILITY = 1e-3
_NO_POINT_MASSES = np.empty(0)


class Distribution:
    """A mixture of a continuous `curve` and point masses.

    The curve, the locations of the masses and all private methods use the scaled units of
    `variable`. The public methods use the data's units.
    """

    #: The number of points evaluated at a time, which bounds the memory of temporaries.
    _block_size = BLOCK_SIZE

    def __init__(
        self,
        variable: Variable,
        curve: Curve,
        mass_locations: Array = _NO_POINT_MASSES,
        mass_probabilities: Array = _NO_POINT_MASSES,
    ) -> None:
        self._variable = variable
        self._scaling = variable.scaling
        self._curve = curve
        order = mass_locations.argsort()
        self._mass_locations = mass_locations[order]
        self._mass_probabilities = mass_probabilities[order]
        self._curve_probability = 1 - float(mass_probabilities.sum()) if len(order) else 1.0

    def pdf(self, t: ArrayLike) -> float | Array:
        """Evaluate the density of the continuous part, which excludes any point masses.

        Parameters
        ----------
        t : array_like
            Points of any shape.

        Returns
        -------
        float or numpy.ndarray
            The density at each point.
        """
        return self._evaluate(self._pdf, t, 0.0, 0.0)

    def logpdf(self, t: ArrayLike) -> float | Array:
        """Evaluate the log density, accurately even far into the tails.

        Parameters
        ----------
        t : array_like
            Points of any shape.

        Returns
        -------
        float or numpy.ndarray
            The log density at each point.
        """
        return self._evaluate(self._logpdf, t, -inf, -inf)

    def cdf(self, t: ArrayLike) -> float | Array:
        """Evaluate the distribution function: the probability up to and including t.

        With a period it starts at zero and gains one per period, so that ``cdf(b) - cdf(a)`` is the
        probability of any arc.

        Parameters
        ----------
        t : array_like
            Points of any shape.

        Returns
        -------
        float or numpy.ndarray
            The probability at each point.
        """
        return self._evaluate(self._cdf, t, 0.0, 1.0)

    def sf(self, t: ArrayLike) -> float | Array:
        """Evaluate the survival function ``1 - cdf(t)``, accurately even far into the tail.

        Parameters
        ----------
        t : array_like
            Points of any shape.

        Returns
        -------
        float or numpy.ndarray
            The probability above each point.
        """
        return self._evaluate(self._sf, t, 1.0, 0.0)

    def ppf(self, p: ArrayLike) -> float | Array:
        """Compute quantiles: the inverse of `cdf`.

        Parameters
        ----------
        p : array_like
            Probabilities of any shape. As in SciPy, one outside [0, 1] gives NaN.

        Returns
        -------
        float or numpy.ndarray
            The smallest t with ``cdf(t) >= p``.
        """
        return self._compute_quantiles(p, 1)

    def isf(self, p: ArrayLike) -> float | Array:
        """Compute upper quantiles: the inverse of `sf`.

        Parameters
        ----------
        p : array_like
            Probabilities of any shape. As in SciPy, one outside [0, 1] gives NaN.

        Returns
        -------
        float or numpy.ndarray
            The smallest t with ``sf(t) <= p``.
        """
        return self._compute_quantiles(p, -1)

    def interval(self, confidence: ArrayLike) -> tuple[float | Array, float | Array]:
        """Compute the equal-tailed interval. For the shortest region, see `hdi`.

        Parameters
        ----------
        confidence : array_like
            The probability of the interval, from 0 to 1.

        Returns
        -------
        low, high : float or numpy.ndarray
        """
        probability = convert_to_real_array(confidence, "confidence")
        if ((probability < 0) | (probability > 1)).any():
            raise ValueError(f"confidence must be from 0 to 1, such as 0.95, got {confidence!r}")
        return self.ppf((1 - probability) / 2), self.isf((1 - probability) / 2)

    def support(self) -> tuple[float, float]:
        """Return the smallest interval that holds all of the probability.

        Returns
        -------
        low, high : float
            Either may be infinite.
        """
        low, high = self._scaling.invert(np.array(self._get_support())).tolist()
        return low, high

    def median(self) -> float:
        """Compute the median.

        Returns
        -------
        float
        """
        return float(self.ppf(0.5))

    def mean(self) -> float:
        """Compute the mean. With a period, it is the ordinary mean on ``[0, period]``.

        Returns
        -------
        float
            Infinite if one tail is too heavy to have a mean, and NaN if both are.
        """
        lower, upper = (inf if a <= 2 else 0.0 for a in self._curve.tail_exponents)
        return float(self._scaling.invert(np.array(self._mean_and_std[0]))) + upper - lower

    def std(self) -> float:
        """Compute the standard deviation.

        Returns
        -------
        float
            Infinite if a tail is too heavy to have a variance.
        """
        if min(self._curve.tail_exponents) <= 3:
            return inf
        return float(self._mean_and_std[1] * self._scaling.unit)

    def var(self) -> float:
        """Compute the variance.

        Returns
        -------
        float
            Infinite if a tail is too heavy to have one.
        """
        std = self.std()
        return std * std

    @np.errstate(all="ignore")
    def entropy(self) -> float:
        """Compute the differential entropy of the continuous part, rescaled to unit mass.

        Returns
        -------
        float
            The entropy in nats.
        """
        nodes, probabilities = self._build_quadrature_rule(self._quadrature_knots)
        total = 0.0
        for block in split_into_blocks(len(nodes), self._block_size):
            heights = self._curve.pdf(nodes[block])
            # A height below the accuracy of `pdf` can be zero, and its probability is negligible.
            total += probabilities[block] @ np.log(np.where(heights > 0, heights, 1.0))
        return float(np.log(self._scaling.unit) - total / probabilities.sum())

    def expect(
        self,
        function: Callable[[float], float] | None = None,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
    ) -> float:
        """Compute the expected value of a function, by quadrature plus the point masses' terms.

        Parameters
        ----------
        function : callable, optional
            A function of one number, by default the identity. It should be smooth on the scale of
            the bandwidth: express a jump with ``lb`` and ``ub``.
        lb, ub : float, optional
            The closed interval over which to integrate, by default the support.
        conditional : bool
            Whether to divide by the probability of that interval.

        Returns
        -------
        float
        """
        if function is None and lb is None and ub is None:
            return self.mean()
        limits = [-inf if lb is None else lb, inf if ub is None else ub]
        low, high = self._scaling.apply(convert_to_real_array(limits, "lb and ub"))
        if not low <= high:
            raise ValueError(f"lb must be at most ub, got {lb=}, {ub=}")
        nodes, probabilities = self._discretise_distribution(low, high)
        evaluate = np.vectorize(function or float, otypes=[float])
        total = 0.0
        for block in split_into_blocks(len(nodes)):
            rows = np.flatnonzero(probabilities[block]) + block.start
            total += float(probabilities[rows] @ evaluate(self._scaling.invert(nodes[rows])))
        probability = float(probabilities.sum()) if conditional else 1.0
        return total / probability if probability else np.nan

    def sample(self, size: int, rng: np.random.Generator | int | None = None) -> Array:
        """Draw independent values.

        Parameters
        ----------
        size : int
            The number of draws.
        rng : numpy.random.Generator or int, optional
            A generator or a seed.

        Returns
        -------
        numpy.ndarray
        """
        size = validate_integer(size, "size", 0, MAX_POINT_COUNT)
        return self._scaling.invert(self._draw_values(size, create_generator(rng)))

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: np.random.Generator | np.random.RandomState | int | None = None,
    ) -> float | Array:
        """Draw independent values, with SciPy's signature.

        Parameters
        ----------
        size : int or tuple of int, optional
            The shape of the result. By default it is one number.
        random_state : numpy.random.Generator, numpy.random.RandomState or int, optional
            A generator or a seed.

        Returns
        -------
        float or numpy.ndarray
        """
        lengths = () if size is None else size if isinstance(size, tuple | list) else (size,)
        shape = [validate_integer(length, "size", 0, MAX_POINT_COUNT) for length in lengths]
        draws = self.sample(prod(shape), create_generator(random_state))
        return draws.reshape(shape) if shape else draws.item()

    def _get_support(self) -> tuple[float, float]:
        low, high = self._curve.limits
        return self._mass_locations.min(initial=low), self._mass_locations.max(initial=high)

    def _wrap_points(self, t: Array) -> Array:
        """Reduce the points `t` to the period, if there is one."""
        return self._variable.bounds.map_inside(t) if self._variable.period else t

    @np.errstate(all="ignore")  # a distance that overflows only means a density of zero
    def _evaluate(
        self, function: Callable[[Array], Array], t: ArrayLike, at_low: float, at_high: float
    ) -> float | Array:
        """Apply a `function` of finite, scaled points to `t`, given its values at -inf and +inf."""
        array = convert_to_real_array(t, "t")
        points = array.reshape(-1)
        values = np.empty(array.size)
        for block in split_into_blocks(array.size, self._block_size):
            scaled = self._scaling.apply(points[block])
            is_finite = np.isfinite(scaled)
            if is_finite.all():
                values[block] = function(scaled)
                continue
            values[block] = np.select([scaled == -inf, scaled == inf], [at_low, at_high], np.nan)
            if is_finite.any():
                values[block][is_finite] = function(scaled[is_finite])
        if (mask := get_mask(t)) is not None:
            values[mask.ravel()] = np.nan
        return values.reshape(array.shape) if array.ndim else values.item()

    def _pdf(self, t: Array) -> Array:
        density = self._curve.pdf(self._wrap_points(t)) * self._curve_probability
        return np.asarray(density / self._scaling.unit, float)

    def _logpdf(self, t: Array) -> Array:
        log_factor = float(np.log(self._curve_probability) - np.log(self._scaling.unit))
        return self._curve.logpdf(self._wrap_points(t)) + log_factor

    def _cdf(self, t: Array) -> Array:
        wrapped = self._wrap_points(t)
        probabilities = self._curve.cdf(wrapped)
        if len(self._mass_locations):
            cumulative = np.append(0.0, self._mass_probabilities.cumsum())
            in_masses = cumulative[self._mass_locations.searchsorted(wrapped, "right")]
            probabilities = np.minimum(probabilities * self._curve_probability + in_masses, 1.0)
        period = self._variable.period
        return probabilities + np.rint((t - wrapped) / period) if period else probabilities

    def _sf(self, t: Array) -> Array:
        if self._variable.period:
            return 1 - self._cdf(t)
        cumulative = np.append(self._mass_probabilities[::-1].cumsum()[::-1], 0.0)
        in_masses = cumulative[self._mass_locations.searchsorted(t, "right")]
        return np.minimum(self._curve.sf(t) * self._curve_probability + in_masses, 1.0)

    @np.errstate(all="ignore")
    def _compute_quantiles(self, p: ArrayLike, sign: int) -> float | Array:
        """Invert the `cdf` if `sign` is 1, and the `sf` if it is -1."""
        array = fill_masked(convert_to_real_array(p, "p"), p)
        probabilities = array.astype(float, copy=False).ravel()
        ends = self._get_support()[::sign]
        quantiles = np.select([probabilities == 0, probabilities == 1], ends, np.nan)
        interior = np.flatnonzero((probabilities > 0) & (probabilities < 1))
        for block in split_into_blocks(len(interior), BLOCK_SIZE // 4):
            index = interior[block]
            quantiles[index] = self._invert_mixture(probabilities[index], sign, self._invert_curve)
        quantiles = self._scaling.invert(quantiles)
        return quantiles.reshape(array.shape) if array.ndim else quantiles.item()

    def _invert_mixture(
        self, p: Array, sign: int, invert_curve: Callable[[Array, int], Array]
    ) -> Array:
        """Return the points with the lower (`sign` 1) or upper (-1) tail probabilities `p`."""
        if not len(self._mass_locations):
            return invert_curve(p, sign)
        locations = self._mass_locations[::sign]
        masses = self._mass_probabilities[::sign]
        # The jump at each mass runs from `jump_ends - masses` to `jump_ends`.
        jump_ends = self._cdf(locations) if sign > 0 else self._sf(locations) + masses
        passed_count = jump_ends.searchsorted(p, "left" if sign > 0 else "right")
        is_in_curve = p < np.append(jump_ends - masses, inf)[passed_count]
        curve_p = (p - np.append(0.0, masses.cumsum())[passed_count]) / self._curve_probability
        quantiles = np.append(locations, np.nan)[passed_count]
        if is_in_curve.any():
            quantiles[is_in_curve] = invert_curve(
                curve_p[is_in_curve].clip(1e-300, 1 - 1e-16), sign
            )
        return quantiles

    def _invert_curve(self, p: Array, sign: int) -> Array:
        """Return the curve's quantiles. The upper ones are the lower ones of the reflection."""
        if sign < 0 and p.min() >= _MIN_COMPLEMENTED_PROBABILITY:
            return self._invert_curve(1 - p, 1)

        def cdf(t: Array) -> Array:
            return self._curve.cdf(t) if sign > 0 else self._curve.sf(-t)

        knots = sign * self._curve.knots[::sign]
        knot_cdf = self._knot_cdf if sign > 0 else cdf(knots)
        if not knot_cdf[0] < p.min() <= p.max() <= knot_cdf[-1]:
            knots = sign * extend_knots(self._curve.knots, self._curve.limits)[::sign]
            knot_cdf = cdf(knots)
        monotone_cdf = np.maximum.accumulate(knot_cdf)
        monotone_cdf[[0, -1]] = 0.0, 1.0
        return sign * invert_cdf(cdf, knots, monotone_cdf, p)

    @cached_property
    def _knot_cdf(self) -> Array:
        return self._curve.cdf(self._curve.knots)

    def _interpolate_quantiles(self, p: ArrayLike) -> Array:
        """Approximate the curve's quantiles by linear interpolation between its knots."""
        return np.interp(np.asarray(p), self._knot_cdf, self._curve.knots)

    @cached_property
    def _sampling_table(self) -> tuple[Array, Array]:
        """The curve's `cdf` on a refinement of its knots, and those points."""
        t = subdivide_intervals(self._curve.knots, _SAMPLING_POINTS_PER_KNOT)
        return self._curve.cdf(t), t

    @np.errstate(all="ignore")
    def _draw_values(self, size: int, rng: np.random.Generator) -> Array:
        """Draw scaled values by inverse-transform sampling."""
        draws = rng.random(size)
        for block in split_into_blocks(size):
            draws[block] = self._invert_mixture(
                draws[block], 1, lambda p, _: np.interp(p, *self._sampling_table)
            )
        return draws

    @cached_property
    def _quadrature_knots(self) -> Array:
        """The curve's knots, extended if a power-law tail adds to the moments beyond them."""
        if min(self._curve.tail_exponents) == inf:
            return subdivide_gaps(self._curve.knots)
        return extend_knots(self._curve.knots, self._curve.limits)

    def _build_quadrature_rule(self, knots: Array) -> tuple[Array, Array]:
        """Return nodes between the `knots`, and the curve's probability at each."""
        return build_quadrature_rule(self._curve, knots)

    @np.errstate(all="ignore")
    def _discretise_distribution(self, low: float = -inf, high: float = inf) -> tuple[Array, Array]:
        """Return quadrature nodes and point masses, with probabilities: 0 outside `[low, high]`."""
        knots = self._quadrature_knots
        if low > -inf or high < inf:
            knots = np.union1d(knots, np.clip([low, high], knots[0], knots[-1]))
        nodes, weights = self._build_quadrature_rule(knots)
        probabilities = weights * (self._curve_probability / weights.sum())
        if len(self._mass_locations):
            nodes = np.append(nodes, self._mass_locations)
            probabilities = np.append(probabilities, self._mass_probabilities)
        probabilities[(nodes < low) | (nodes > high)] = 0.0
        return nodes, probabilities

    @cached_property
    def _mean_and_std(self) -> tuple[float, float]:
        return compute_mean_and_std(*self._discretise_distribution())


def compute_mean_and_std(x: Array, probabilities: Array | None) -> tuple[float, float]:
    """Return the moments of a discrete distribution, without overflow or underflow in squares."""
    blocks = split_into_blocks(len(x))

    def weigh(values: Array, block: slice, power: float) -> Array:
        return values * (1 / len(x) if probabilities is None else probabilities[block]) ** power

    centre = x[len(x) // 2]
    mean = centre + sum(weigh(x[block] - centre, block, 1).sum() for block in blocks)
    norms = (norm(weigh(x[block] - mean, block, 0.5), check_finite=False) for block in blocks)
    return float(mean), hypot(*norms)
