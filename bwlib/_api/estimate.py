"""`Estimate`: a distribution fitted to data, with its grid, modes, regions and plot."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bwlib._api.curve_summaries import Curve, find_highest_density_region, find_modes
from bwlib._api.distribution import Distribution
from bwlib._api.findings import Findings, build_findings
from bwlib._api.options import (
    MAX_POINT_COUNT,
    validate_boolean,
    validate_choice,
    validate_fraction,
    validate_integer,
)
from bwlib._api.plot_options import build_axis_density, validate_log_scale, validate_plot_limits
from bwlib._api.warnings import warn_caller
from bwlib._data.arrays import Array, split_into_blocks
from bwlib._plotting.curve import draw_density, render_thumbnail
from bwlib._selectors.prepared_sample import PreparedSample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The default size of a grid. A smaller grid has the same default limits.
DEFAULT_GRID_SIZE = 1024
#: The probabilities of the equally probable points from which the limits of a grid are chosen.
GRID_PROBABILITIES = np.linspace(0.0005, 0.9995, 1000)
#: A grid that cannot resolve everything drops tails if it keeps the first probability, and warns
#: if it resolves less than the second.
_MIN_KEPT_PROBABILITY = 0.9
_MIN_RESOLVED_PROBABILITY = 0.98
#: The default grid of a curve spans this probability, if no step then holds more than the second.
_SPANNED_PROBABILITY = 0.9999
_MAX_STEP_PROBABILITY = 0.1
#: The ends of that span, if it excludes mostly the upper tail, both tails, or the lower tail.
_SPAN_PROBABILITIES = (1 - _SPANNED_PROBABILITY) * np.array([0.01, 0.5, 0.99]) + np.array(
    [[0], [_SPANNED_PROBABILITY]]
)
#: The margin on each side of a grid, as a fraction of its width.
_MARGIN_FRACTION = 0.02
#: A density that falls by this factor within half a grid step of an end has a pole there.
_POLE_RATIO = 2


class Estimate(Distribution):
    """An estimate of a density, as `kde` and `density` return it.

    It has the methods of a frozen ``scipy.stats`` distribution, in which point masses count. In a
    notebook it displays itself as a plot, if Matplotlib is installed.
    """

    #: The arguments `min_prominence` and `height_offset` of `find_modes`.
    _mode_thresholds = (1e-2, 1e-3)
    #: Whether it is derived from a joint estimate, so that its point masses are not the sample's.
    _is_derived = False

    def __init__(self, prepared: PreparedSample, curve: Curve, *point_masses: Array) -> None:
        """`point_masses` are the scaled locations and the probabilities of any point masses."""
        super().__init__(prepared.variable, curve, *point_masses)
        self._prepared = prepared

    @cached_property
    def recording(self) -> Findings:
        """The rounding, heaping, point masses and effective sample size of the data."""
        return build_findings(self._prepared)

    @np.errstate(all="ignore")
    def modes(self) -> Array:
        """Find the local maxima of `pdf`. A bound can be one; a point mass is not.

        Maxima from numerical error are excluded, but not those from sampling noise.
        `KernelEstimate.band` helps to recognise those.

        Returns
        -------
        numpy.ndarray
            The locations of the modes, highest first.
        """
        sample = self._variable.sample
        bounds = self._variable.bounds
        locations = find_modes(self._curve, *self._mode_thresholds, self._variable.period)
        # Only a given bound can put a mode beyond the data.
        low = sample.low if bounds.low == -np.inf else bounds.low
        high = sample.high if bounds.high == np.inf else bounds.high
        return self._scaling.invert(locations.clip(low, high))

    @np.errstate(all="ignore")
    def hdi(self, mass: float = 0.95) -> Array:
        """Find the highest-density region: the shortest set that holds a given probability.

        Point masses are included first, largest first.

        Parameters
        ----------
        mass : float
            The probability of the region.

        Returns
        -------
        numpy.ndarray
            A row ``(low, high)`` per interval, from left to right. An isolated point mass is a row
            with equal ends. With a period, an arc through zero makes two rows.

        References
        ----------
        Hyndman (1996), Computing and graphing highest density regions.
        """
        probability = validate_fraction(mass, "mass")
        order = np.argsort(-self._mass_probabilities)
        included = order[: self._mass_probabilities[order].cumsum().searchsorted(probability) + 1]
        remainder = probability - self._mass_probabilities[included].sum()
        intervals = np.empty((0, 2))
        if remainder > 0:
            intervals = find_highest_density_region(
                self._curve, remainder / self._curve_probability
            )
        locations = self._mass_locations[included, None]
        is_covered = ((intervals[:, 0] <= locations) & (locations <= intervals[:, 1])).any(axis=1)
        rows = np.vstack((intervals, locations[~is_covered].repeat(2, axis=1)))
        return self._scaling.invert(rows[rows[:, 0].argsort()])

    @np.errstate(all="ignore")
    def grid(
        self, size: int = DEFAULT_GRID_SIZE, limits: tuple[float, float] | None = None
    ) -> tuple[Array, Array]:
        """Evaluate `pdf` at evenly spaced points.

        Parameters
        ----------
        size : int
            The number of points.
        limits : (low, high), optional
            The first and last point. By default the grid spans the density, less any tails so long
            that it would not resolve the rest. It warns if it resolves under 98%.

        Returns
        -------
        t, density : numpy.ndarray
        """
        return self._evaluate_grid(self._pdf, size, limits)

    def _get_masses(self) -> dict[float, float]:
        locations = self._scaling.invert(self._mass_locations).tolist()
        return dict(zip(locations, self._mass_probabilities.tolist(), strict=True))

    def _evaluate_grid(
        self, function: Callable[[Array], Array], size: int, limits: ArrayLike | None
    ) -> tuple[Array, Array]:
        """Return evenly spaced points in the data's units, and `function` of the scaled points."""
        size = validate_integer(size, "size", 2, MAX_POINT_COUNT)
        if limits is None:
            low, high = self._choose_grid_limits(size)
        else:
            low, high = self._variable.validate_limits(limits)
        t = np.arange(float(size))  # `np.linspace` would take a tenth of a small call
        t *= (high - low) / (size - 1)
        t += low
        t[-1] = high
        values = np.empty(size)
        for block in split_into_blocks(size, self._block_size):
            values[block] = function(t[block])
        return self._scaling.invert(t), values

    def _choose_grid_limits(self, size: int) -> tuple[float, float]:
        quantiles = self._interpolate_quantiles(GRID_PROBABILITIES)
        lag = int(_MAX_STEP_PROBABILITY * len(quantiles))
        max_width = max(size, DEFAULT_GRID_SIZE) * (quantiles[lag:] - quantiles[:-lag]).min()
        lows, highs = self._interpolate_quantiles(_SPAN_PROBABILITIES)
        shortest = (highs - lows).argmin()
        low, high = lows[shortest], highs[shortest]
        if high - low > max_width:
            low, high = trim_tails(low, high, quantiles, max_width)
        low, high = self._add_margin(low, high, _MARGIN_FRACTION * (high - low))
        bounds = self._curve.bounds
        if bounds[0] < low and high < bounds[1]:
            return low, high
        low = max(low, bounds[0])
        high = min(high, bounds[1])
        # A point on a pole would outweigh all the others, so it moves inwards by half a step.
        half_step = (high - low) / size / 2
        heights = self._curve.pdf(np.array([low, low + half_step, high - half_step, high]))
        return (
            low + half_step * (heights[0] > _POLE_RATIO * heights[1]),
            high - half_step * (heights[3] > _POLE_RATIO * heights[2]),
        )

    def _add_margin(self, low: float, high: float, margin: float) -> tuple[float, float]:
        """Widen `(low, high)` by `margin`, within the given bounds. A period is taken whole."""
        bounds = self._variable.bounds
        if self._variable.period:
            return bounds
        return max(low - margin, bounds.low), min(high + margin, bounds.high)

    @np.errstate(all="ignore")
    def plot(
        self,
        ax: Axes | None = None,
        limits: tuple[float, float] | None = None,
        *,
        fill: bool = False,
        log_scale: bool | float = False,
        orientation: Literal["vertical", "horizontal"] = "vertical",
        cumulative: bool = False,
        **style: Any,
    ) -> Axes:
        """Draw the estimate with Matplotlib.

        A point mass is a stem, labelled with the fraction of the observations at its value. A pole
        is cut off. If the data were a named Series, the name labels the value axis.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default the current axes.
        limits : (low, high), optional
            The range of values to draw. The default holds at least 90% of the curve and any
            distant cluster, but no outlier or far tail.
        fill : bool
            Shade the area under the curve.
        log_scale : bool or float
            Draw the density of the logarithm, to base 10 or to this base, on a logarithmic axis.
            Any probability below 0 is left out.
        orientation : {"vertical", "horizontal"}
            The direction in which the density is drawn.
        cumulative : bool
            Draw `cdf` instead of `pdf`.
        **style
            Properties of the line, such as ``color`` and ``label``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        validate_choice(orientation, "orientation", "vertical", "horizontal")
        masses = self._get_masses()
        density = build_axis_density(self, self._variable, masses, validate_log_scale(log_scale))
        if self._is_derived:
            density = replace(density, observed_fractions=masses)
        return draw_density(
            ax,
            density,
            validate_plot_limits(limits, self._variable, density),
            name=self._variable.name,
            fill=validate_boolean(fill, "fill"),
            is_horizontal=orientation == "horizontal",
            cumulative=validate_boolean(cumulative, "cumulative"),
            style=style,
        )

    def _describe_fit(self) -> str:
        """Return one line on what this estimate is, for its display in a notebook."""
        return "Estimated density"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        summary = f"{self._describe_fit()}; {self.recording}".removesuffix("; ")
        return render_thumbnail(self.plot, summary) if find_spec("matplotlib") else {}


def trim_tails(low: float, high: float, quantiles: Array, max_width: float) -> tuple[float, float]:
    """Return the interval of at most `max_width` that holds most of the equally likely `quantiles`.

    If that holds too few of them, return `(low, high)`.
    """
    stops = quantiles.searchsorted(quantiles + max_width, "right")
    start = (stops - np.arange(len(quantiles))).argmax()
    probability = (stops[start] - start) / len(quantiles)
    if probability < _MIN_RESOLVED_PROBABILITY:
        warn_caller(
            f"a grid of this size resolves only {probability:.1%} of the probability, which is "
            f"under {_MIN_RESOLVED_PROBABILITY:.0%}; pass a larger size or limits=, or call pdf"
        )
    if probability < _MIN_KEPT_PROBABILITY:
        return low, high
    return float(quantiles[start]), float(quantiles[stops[start] - 1])
