"""`JointEstimate`: the fitted distribution of two variables, in the data's units."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from math import isqrt
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bwlib._api.density import LocalEstimate
from bwlib._api.estimate import Estimate
from bwlib._api.findings import Findings, build_findings
from bwlib._api.options import (
    MAX_POINT_COUNT,
    create_generator,
    validate_boolean,
    validate_fraction,
    validate_integer,
)
from bwlib._api.plot_options import build_axis_density
from bwlib._data.arrays import BLOCK_SIZE, Array, split_into_blocks
from bwlib._data.coercion import convert_to_real_array, fill_masked
from bwlib._joint.distribution import JointDistribution, Marginal
from bwlib._local_likelihood import LogSpline
from bwlib._plotting.axis_density import AxisDensity
from bwlib._plotting.contours import (
    build_contour_axes,
    draw_contours,
    draw_point_mass_line,
    draw_unresolved_region,
    move_off_bounds,
)
from bwlib._plotting.curve import format_value_axis, get_axes, render_thumbnail
from bwlib._plotting.limits import compute_value_limits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A (low, high) for x and one for y. None selects the default.
JointLimits = tuple[tuple[float, float] | None, tuple[float, float] | None]

DEFAULT_PROBABILITIES = (0.68, 0.95)
#: A smaller point mass of a conditional is dropped.
_MIN_MASS_PROBABILITY = 1e-6
#: The default grid spans the outer quantiles, within this many lengths of the inner interval.
_GRID_PROBABILITIES = (0.0002, 0.05, 0.95, 0.9998)
_MAX_GRID_EXTENSION = 2.0


def validate_pair(value: Any, name: str) -> list[Any]:
    """Return the entries of `value` for x and for y, each of which is (low, high) or None."""
    entries = [None, None] if value is None else list(value) if np.iterable(value) else []
    if len(entries) != 2 or not all(entry is None or np.iterable(entry) for entry in entries):
        raise ValueError(
            f"{name} must have an entry for x and one for y, each (low, high) or None, "
            f"such as ((0, 1), None), got {value!r}"
        )
    return entries


def validate_probabilities(probabilities: ArrayLike) -> Array:
    """Return `probabilities` as an array of at least one number between 0 and 1."""
    array = convert_to_real_array(probabilities, "probabilities").astype(float)
    for probability in array.flat if array.size else [probabilities]:
        validate_fraction(probability, "probabilities", 0.999)
    return array


def build_plot_density(estimate: LocalEstimate) -> AxisDensity:
    """Convert a marginal `estimate` to the input of `bwlib._plotting`."""
    return build_axis_density(estimate, estimate._variable, estimate.masses)


class DerivedEstimate(Estimate):
    """A marginal or a conditional of a `JointEstimate`, with the `masses` of a `LocalEstimate`."""

    _is_derived = True
    masses: Any = LocalEstimate.masses

    @cached_property
    def recording(self) -> Findings:
        """The findings for the variable's whole sample, with this distribution's point masses."""
        return replace(build_findings(self._prepared), masses=self.masses)

    def __repr__(self) -> str:
        return f"Estimate(median={self.median():.4g}, masses={self.masses})"


class JointEstimate:
    """The distribution of two variables, as `estimate_joint_density` returns it.

    It is a density on the plane, plus a line for each point mass of either variable. In a notebook
    it displays itself as a plot, if Matplotlib is installed.

    Attributes
    ----------
    continuous_probability : float
        The probability that neither variable is at a point mass, which is the integral of `pdf`.
    """

    @np.errstate(all="ignore")
    def __init__(self, estimates: list[LocalEstimate], adjust: float) -> None:
        """`estimates` are the one-variable estimates of x and y, from the same rows."""
        self._estimates = estimates
        self._variables = [estimate._variable for estimate in estimates]
        marginals = [
            Marginal(
                estimate._curve,
                estimate._mass_locations,
                estimate._mass_probabilities,
                estimate._prepared.coarsening,
                estimate._prepared.coarsening.continuous_sample.n,
            )
            for estimate in estimates
        ]
        columns = [variable.sample.x for variable in self._variables]
        weights = self._variables[0].sample.weights
        self._distribution = JointDistribution(columns, weights, marginals, adjust)
        self._log_unit_area = float(sum(np.log(estimate._scaling.unit) for estimate in estimates))
        self.continuous_probability = round(float(self._distribution.probabilities[-1, -1]), 12)

    def __repr__(self) -> str:
        return f"JointEstimate(continuous_probability={self.continuous_probability:.3g})"

    @np.errstate(all="ignore")
    def logpdf(self, x: ArrayLike, y: ArrayLike) -> float | Array:
        """Evaluate the log density, which is finite everywhere within the given bounds.

        It is ``log(pdf(x, y))``, so unlike `LocalEstimate.logpdf` it excludes any point masses.

        Parameters
        ----------
        x, y : array_like
            Coordinates that broadcast against each other.

        Returns
        -------
        float or numpy.ndarray
            The log density at each point, or NaN where a coordinate is NaN or masked.
        """
        coordinates = []
        for variable, name, data in zip(self._variables, "xy", (x, y), strict=True):
            t = variable.scaling.apply(convert_to_real_array(data, name))
            coordinates.append(fill_masked(t, data))
        shapes = [t.shape for t in coordinates]
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(f"x and y must broadcast together, got the shapes {shapes}") from None
        # The coordinates are not broadcast, so that a grid transforms each of its axes only once.
        a, b = (np.array(t, ndmin=max(len(shape), 1)) for t in coordinates)
        values = np.empty(shape or 1)
        for block in split_into_blocks(len(values), 1 + BLOCK_SIZE // max(values[:1].size, 1)):
            parts = (np.nan_to_num(t[block] if len(t) > 1 else t) for t in (a, b))
            values[block] = self._distribution.logpdf(*parts) - self._log_unit_area
        values[np.isinf(a) | np.isinf(b)] = -np.inf
        values[np.isnan(a) | np.isnan(b)] = np.nan
        return values if shape else float(values[0])

    @np.errstate(all="ignore")
    def pdf(self, x: ArrayLike, y: ArrayLike) -> float | Array:
        """Evaluate the density on the plane, which excludes any point masses.

        Parameters
        ----------
        x, y : array_like
            Coordinates that broadcast against each other.

        Returns
        -------
        float or numpy.ndarray
            The density at each point.
        """
        values = np.exp(self.logpdf(x, y))
        return values if values.ndim else float(values)

    @np.errstate(all="ignore")
    def grid(
        self, size: int = 128, limits: JointLimits | None = None
    ) -> tuple[Array, Array, Array]:
        """Evaluate `pdf` on an evenly spaced grid.

        Parameters
        ----------
        size : int
            The number of points on each axis.
        limits : ((low, high), (low, high)), optional
            The first and last point for x and for y; either may be None. By default an axis spans
            its marginal, less any far tails.

        Returns
        -------
        x, y, density : numpy.ndarray
            ``density[j, i]`` is the value at ``(x[i], y[j])``, as Matplotlib's ``contour`` expects.
        """
        size = validate_integer(size, "size", 2, isqrt(MAX_POINT_COUNT))
        axes = []
        for estimate, ends in zip(self._estimates, validate_pair(limits, "limits"), strict=True):
            if ends is None:
                low, start, end, high = estimate._interpolate_quantiles(_GRID_PROBABILITIES)
                extension = _MAX_GRID_EXTENSION * (end - start)
                span = np.clip([low, high], start - extension, end + extension)
                # Cell midpoints keep the grid off a pole at a bound.
                first, last = span.clip(*estimate._curve.bounds)
                t = np.linspace(first, last, 2 * size + 1)[1::2]
            else:
                t = np.linspace(*estimate._variable.validate_limits(ends), size)
            axes.append(estimate._scaling.invert(t))
        return axes[0], axes[1], np.asarray(self.pdf(axes[0], axes[1][:, None]))

    @np.errstate(all="ignore")
    def sample(self, size: int, rng: np.random.Generator | int | None = None) -> Array:
        """Draw independent points, including those at point masses.

        Parameters
        ----------
        size : int
            The number of points.
        rng : numpy.random.Generator or int, optional
            A generator or a seed.

        Returns
        -------
        numpy.ndarray of shape (size, 2)
        """
        points = np.empty((validate_integer(size, "size", 0, MAX_POINT_COUNT), 2))
        generator = create_generator(rng)
        for block in split_into_blocks(len(points)):
            columns = self._distribution.draw_points(len(points[block]), generator)
            for axis, variable in enumerate(self._variables):
                points[block, axis] = variable.scaling.invert(columns[axis])
        return points

    @cached_property
    @np.errstate(all="ignore")
    def _quadrature(self) -> tuple[Array, Array, Array]:
        """Scaled points that represent the density on the plane, their weights and `logpdf`."""
        points, weights = self._distribution.build_quadrature()
        return points, weights, self._distribution.logpdf(*points) - self._log_unit_area

    def _compute_log_levels(self, probabilities: ArrayLike) -> Array:
        _, weights, log_densities = self._quadrature
        tails = 1 - validate_probabilities(probabilities)
        return np.quantile(log_densities, tails, method="inverted_cdf", weights=weights)

    def compute_contour_levels(self, probabilities: ArrayLike = DEFAULT_PROBABILITIES) -> Array:
        """Compute the heights of `pdf` whose contours enclose the given probabilities.

        Parameters
        ----------
        probabilities : array_like
            Each is above 0 and at most 0.999. If there are point masses, they are fractions of
            `continuous_probability`.

        Returns
        -------
        numpy.ndarray
            A height for each probability, in the same order.

        References
        ----------
        Hyndman (1996), Computing and graphing highest density regions.
        """
        return np.exp(self._compute_log_levels(probabilities))

    def _build_estimate(self, axis: int, curve: LogSpline, probabilities: Array) -> Estimate:
        """Wrap a `curve` of variable `axis`, and the `probabilities` of its point masses."""
        estimate = self._estimates[axis]
        is_present = probabilities > _MIN_MASS_PROBABILITY
        locations = estimate._mass_locations[is_present]
        return DerivedEstimate(estimate._prepared, curve, locations, probabilities[is_present])

    @np.errstate(all="ignore")
    def get_marginal(self, axis: int) -> Estimate:
        """Integrate out one variable. The result is close to `density` of the other.

        Parameters
        ----------
        axis : {0, 1}
            0 for the distribution of x, and 1 for that of y.

        Returns
        -------
        Estimate
        """
        axis = validate_integer(axis, "axis", 0, 1)
        return self._build_estimate(axis, *self._distribution.compute_marginal(axis))

    @np.errstate(all="ignore")
    def get_conditional(self, *, x: float | None = None, y: float | None = None) -> Estimate:
        """Condition on the value of one variable.

        Far from the data, the result tends to the other variable's marginal.

        Parameters
        ----------
        x, y : float
            Exactly one is given: a point mass of that variable, or any value within its bounds.

        Returns
        -------
        Estimate
            The distribution of the other variable.
        """
        if (x is None) == (y is None):
            raise ValueError(f"exactly one of x and y must be given, got {x=}, {y=}")
        axis, name, given = (0, "x", x) if y is None else (1, "y", y)
        estimate = self._estimates[axis]
        value = estimate._scaling.apply(convert_to_real_array(given, name))
        if value.ndim or not (
            value in estimate._mass_locations or np.isfinite(estimate.logpdf(given))  # type: ignore[arg-type]
        ):
            raise ValueError(
                f"{name} must be one finite number within the bounds {estimate.bounds}, or a point "
                f"mass, got {given!r}"
            )
        conditional = self._distribution.compute_conditional(axis, float(value))
        return self._build_estimate(1 - axis, *conditional)

    @np.errstate(all="ignore")
    def plot(
        self,
        ax: Axes | None = None,
        probabilities: ArrayLike = DEFAULT_PROBABILITIES,
        *,
        limits: JointLimits | None = None,
        fill: bool = False,
        **style: Any,
    ) -> Axes:
        """Draw the contours of the highest-density regions.

        A point mass of one variable is a bar, over the other's highest-density region for the
        greatest of the probabilities.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, the current axes.
        probabilities : array_like
            As in `compute_contour_levels`.
        limits : ((low, high), (low, high)), optional
            The range to draw for x and for y; either may be None. The default is `Estimate.plot`'s.
        fill : bool
            Whether to shade the regions.
        **style
            ``color``, ``linewidth``, ``linestyle``, ``alpha``, ``zorder`` and ``label``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        validate_probabilities(probabilities)
        validate_boolean(fill, "fill")
        densities = [build_plot_density(estimate) for estimate in self._estimates]
        ends = [
            compute_value_limits(density)
            if given is None
            else tuple(variable.scaling.invert(np.array(variable.validate_limits(given))))
            for density, variable, given in zip(
                densities, self._variables, validate_pair(limits, "limits"), strict=True
            )
        ]
        ax = get_axes(ax)
        for axis, density, variable in zip(
            (ax.xaxis, ax.yaxis), densities, self._variables, strict=True
        ):
            format_value_axis(axis, density, variable.name)
        self._draw_regions(ax, densities, ends, probabilities, fill, style)
        return ax

    def _draw_regions(
        self,
        ax: Axes,
        densities: list[AxisDensity],
        limits: list[Any],
        probabilities: ArrayLike,
        fill: bool,
        style: dict[str, Any],
    ) -> None:
        """Draw the contours and the point masses, given the marginals' `densities`."""
        scaled, _, log_densities = self._quadrature
        points = np.array([self._variables[axis].scaling.invert(scaled[axis]) for axis in (0, 1)])
        x, y = build_contour_axes(densities, limits, points)
        u, v = map(move_off_bounds, (x, y), densities)
        grid = x, y, np.asarray(self.logpdf(u, v[:, None]))
        log_levels = self._compute_log_levels(np.ravel(probabilities))
        if not self.continuous_probability:
            log_levels += np.inf
        color = draw_contours(ax, grid, log_levels, fill, style)
        lowest = log_levels.min()
        draw_unresolved_region(ax, grid, points[:, log_densities > lowest], lowest, color)
        for axis, estimate in enumerate(self._estimates):
            for value in estimate.masses:
                conditional = self.get_conditional(**{"xy"[axis]: value})
                intervals = conditional.hdi(np.max(probabilities))
                draw_point_mass_line(ax, axis, value, intervals, color)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        summary = "Highest-density regions of 68% and 95%"
        return render_thumbnail(self.plot, summary) if find_spec("matplotlib") else {}
