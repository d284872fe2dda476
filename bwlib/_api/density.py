"""`density`: the locally adaptive local-likelihood estimate."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bwlib._api.axes import Axis, validate_pooled_sample
from bwlib._api.estimate import Estimate
from bwlib._api.findings import Findings, build_findings, get_point_mass_locations
from bwlib._api.options import validate_boolean, validate_positive_number
from bwlib._coarsening import Coarsening
from bwlib._data.arrays import Array, split_into_blocks
from bwlib._data.sample import Sample
from bwlib._data.validation import Bounds
from bwlib._data.variable import Variable
from bwlib._local_likelihood import (
    CONSTANTS,
    LocalLikelihoodConstants,
    LogSpline,
    fit_local_likelihood,
)
from bwlib._selectors.prepared_sample import PreparedSample

#: `logpdf` counts a point mass within this fraction of the resolution, to allow for near ties.
_POINT_MASS_TOLERANCE = 1e-3
#: The curve is fitted again if matching it changes the point masses by more than this over √n.
_MAX_UNFITTED_CHANGE = 0.15
_MAX_FIT_COUNT = 12
#: A mode needs this effective number of observations between the adjacent minima.
_MIN_MODE_SIZE = 1.5
#: It also needs a relative prominence of this over √n, clipped to the range.
_MODE_PROMINENCE_COEFFICIENT = 2.5
_MODE_PROMINENCE_RANGE = (0.01, 0.05)


class LocalEstimate(Estimate):
    """The `Estimate` that `density` returns: a continuous part, and any point masses."""

    _curve: LogSpline

    @property
    def bounds(self) -> Bounds:
        """The ends of the continuous part, given or estimated; None for an unbounded tail.

        A probability of about 1/n lies outside an estimated endpoint, and almost none beyond zero
        or a point mass at which the data end.
        """
        given = self._variable.bounds
        ends = self._scaling.invert(
            np.where(np.isfinite(given), given, self._curve.bounds)
        ).tolist()
        low, high = (end if np.isfinite(end) else None for end in ends)
        return low, high

    @property
    def masses(self) -> dict[float, float]:
        """The probability of each point mass, by its value. The continuous part has the rest."""
        return self._get_masses()

    @cached_property
    def recording(self) -> Findings:
        """The rounding, heaping, point masses and effective sample size of the data."""
        return replace(build_findings(self._prepared), masses=self.masses)

    def __repr__(self) -> str:
        low, high = ("None" if end is None else f"{end:.4g}" for end in self.bounds)
        masses = ", ".join(f"{value:.6g}: {mass:.3g}" for value, mass in self.masses.items())
        return f"LocalEstimate(bounds=({low}, {high}), masses={{{masses}}})"

    def logpdf(self, t: ArrayLike) -> float | Array:
        """Evaluate the log-likelihood of values. It is finite everywhere within the given bounds.

        It equals ``log(pdf(t))``, except at a point mass. There it adds the mass's probability per
        unit of resolution: the rounding interval, or for exact data the median gap between values.

        Parameters
        ----------
        t : array_like
            Points of any shape.

        Returns
        -------
        float or numpy.ndarray
            The log-likelihood of each point.
        """
        return super().logpdf(t)

    def _logpdf(self, t: Array) -> Array:
        values = super()._logpdf(t)
        locations = self._mass_locations
        if not len(locations):
            return values
        points = self._wrap_points(t)
        nearest = (locations[:-1] + np.diff(locations) / 2).searchsorted(points)
        widths = self._mass_widths[nearest]
        is_mass = abs(points - locations[nearest]) <= _POINT_MASS_TOLERANCE * widths
        log_masses = np.log(self._mass_probabilities[nearest]) - np.log(widths * self._scaling.unit)
        return np.where(is_mass, np.logaddexp(values, log_masses.astype(float)), values)

    @cached_property
    def _mass_widths(self) -> Array:
        """The resolution of the data at each point mass."""
        coarsening = self._prepared.coarsening
        values = np.append(coarsening.continuous_sample.x, [*coarsening.point_masses])
        values.sort()
        gaps = np.diff(values)
        locations = self._mass_locations
        if self._variable.period:
            locations = self._prepared.unwrapped_bounds.map_inside(locations)
        widths = coarsening.get_interval_widths(locations)
        return np.where(widths > 0, widths, np.median(gaps[gaps > 0], overwrite_input=True))

    @np.errstate(all="ignore")
    def modes(self) -> Array:
        """Find the local maxima of `pdf`. A bound can be one; a point mass is not.

        A maximum counts if it rises by 1% to 5% above its surroundings, the more so the smaller the
        sample, and if more than one observation lies between the minima on either side of it.

        Returns
        -------
        numpy.ndarray
            The locations of the modes, highest first.
        """
        locations = super().modes()
        if len(locations) == 1:
            return locations
        order = locations.argsort()
        knots = self._curve.knots
        log_densities = self._curve.logpdf(knots)
        peaks = knots.searchsorted(self._scaling.apply(locations[order]))
        minima = [
            start + log_densities[start : stop + 1].argmin() for start, stop in pairwise(peaks)
        ]
        sizes = self._count_observations(knots[minima])
        is_supported = (sizes >= _MIN_MODE_SIZE)[order.argsort()]
        is_supported[0] |= not is_supported.any()
        return locations[is_supported]

    def _count_observations(self, cuts: Array) -> Array:
        """Compute Kish's effective size of the continuous sample between adjacent `cuts`."""
        sample = self._prepared.coarsening.continuous_sample
        probabilities = _get_row_probabilities(sample)
        sums = np.zeros((2, len(cuts) + 1))
        for block in split_into_blocks(len(probabilities)):
            intervals = cuts.searchsorted(self._wrap_points(sample.x[block]))
            totals = probabilities[block]
            weights = totals if sample.counts is None else totals / sample.counts[block]
            sums[0] += np.bincount(intervals, totals, len(cuts) + 1)
            sums[1] += np.bincount(intervals, totals * weights, len(cuts) + 1)
        return sums[0] ** 2 / sums[1]

    @property
    def _mode_thresholds(self) -> tuple[float, float]:  # type: ignore[override]
        size = self._prepared.coarsening.continuous_sample.n
        prominence = np.clip(_MODE_PROMINENCE_COEFFICIENT / size**0.5, *_MODE_PROMINENCE_RANGE)
        return prominence, Estimate._mode_thresholds[1]

    def local_bandwidth(self, t: ArrayLike) -> float | Array:
        """Evaluate the standard deviation of the local fits' Gaussian window.

        Each window fits a log-quadratic, so it is several times as wide as `kde`'s bandwidth.

        Parameters
        ----------
        t : array_like
            Points of any shape.

        Returns
        -------
        float or numpy.ndarray
            The bandwidth at each point.
        """
        return self._evaluate(self._evaluate_bandwidth, t, np.nan, np.nan)

    def _evaluate_bandwidth(self, t: Array) -> Array:
        return np.asarray(self._curve.bandwidth(self._wrap_points(t)) * self._scaling.unit, float)

    def _interpolate_quantiles(self, p: ArrayLike) -> Array:
        return np.interp(np.asarray(p), self._curve.node_cdf, self._curve.nodes)

    def _describe_fit(self) -> str:
        h = self._evaluate_bandwidth(self._interpolate_quantiles(np.linspace(0.05, 0.95, 19)))
        parts = [f"Local bandwidths from {h.min():.3g} to {h.max():.3g}"]
        for verb, end in zip(("starts", "ends"), self.bounds, strict=True):
            if end is not None and not self._variable.period:
                parts.append(f"{verb} at {end:.4g}")
        return "; ".join(parts)


@np.errstate(all="ignore")
def fit_local_estimate(
    prepared: PreparedSample,
    adjust: float,
    bounds: Bounds | None = None,
    constants: LocalLikelihoodConstants = CONSTANTS,
) -> LocalEstimate:
    """Fit the continuous part of a prepared sample, and attach its point masses.

    `bounds` is the caller's argument, in which an infinite bound differs from None.
    """
    # The effective size of a chain comes from its order, which `chain=True` vouches for.
    coarsening = prepared.coarsening
    if prepared.is_chain:
        coarsening = coarsening._replace(design_effect=1.0)
    soft_bounds = _infer_soft_bounds(prepared, (None, None) if bounds is None else bounds)
    for _ in range(_MAX_FIT_COUNT):
        curve = fit_local_likelihood(
            coarsening,
            prepared.variable.bounds,
            soft_bounds=soft_bounds,
            adjust=adjust,
            period=prepared.variable.period,
            constants=constants,
        )
        if not coarsening.point_masses:
            return LocalEstimate(prepared, curve)
        probabilities = _match_observed_fractions(coarsening, curve, prepared.variable)
        changes = abs(probabilities - [*coarsening.point_masses.values()])
        if changes.sum() * prepared.variable.sample.n**0.5 < _MAX_UNFITTED_CHANGE:
            break
        coarsening = _transfer_rows(coarsening, probabilities)
    return LocalEstimate(prepared, curve, get_point_mass_locations(prepared), probabilities)


def _get_row_probabilities(sample: Sample) -> Array:
    """Return `sample.weights`, as a broadcast number if they are equal."""
    row_count = len(sample.values)
    return np.broadcast_to(1 / row_count, row_count) if sample.weights is None else sample.weights


def _transfer_rows(coarsening: Coarsening, probabilities: Array) -> Coarsening:
    """Move rows between the point masses and the continuous sample, to approach `probabilities`."""
    sample = coarsening.continuous_sample
    locations, previous = np.array([*coarsening.point_masses.items()]).T
    indices = sample.x.searchsorted(locations).clip(max=len(sample.x) - 1)
    counts = np.ones(len(sample.x)) if sample.counts is None else sample.counts.copy()
    fractions = _get_row_probabilities(sample)[indices]
    row_probabilities = (1 - previous.sum()) * fractions / counts[indices]
    moved = np.minimum(np.rint((probabilities - previous) / row_probabilities), counts[indices] - 1)
    np.subtract.at(counts, indices, moved)
    n = sample.n * counts.sum() / sample.observation_count
    return coarsening._replace(
        continuous_sample=Sample(sample.x, sample.importance, counts, n=n, is_sorted=True),
        point_masses=dict(zip(locations, previous + moved * row_probabilities, strict=True)),
    )


def _match_observed_fractions(
    coarsening: Coarsening, curve: LogSpline, variable: Variable
) -> Array:
    """Compute the probabilities of the point masses, given the fitted continuous part.

    Where the continuous part keeps some rows at a mass's value, the two together get the observed
    fraction of that value's interval.
    """
    locations, probabilities = np.array([*coarsening.point_masses.items()]).T
    sample = coarsening.continuous_sample  # it is sorted, since point masses were removed
    x = sample.x
    indices = x.searchsorted(locations)
    previous, values, following = x.take([indices - 1, indices, indices + 1], mode="clip")
    is_shared = values == locations
    if not np.count_nonzero(is_shared):
        return probabilities
    # The interval extends halfway to each neighbour, and at least half a step.
    gaps = np.array([values - previous, following - values])
    widths = np.maximum(np.where(gaps > 0, gaps, gaps.max(axis=0)), coarsening.step)
    ends = (locations + widths * np.array([[-0.5], [0.5]])).ravel()
    cdf = curve.cdf(variable.bounds.map_inside(ends) if variable.period else ends).reshape(2, -1)
    # On a circle an interval may contain zero, which makes the difference negative.
    fitted = (cdf[1] - cdf[0]) % 1 * is_shared
    weights = _get_row_probabilities(sample)
    starts, stops = x.searchsorted(ends).reshape(2, -1)
    observed = is_shared * [weights[rows].sum() for rows in map(slice, starts, stops)]
    if observed.sum() >= 1 or fitted.sum() >= 1:
        return probabilities
    continuous_probability = 1 - probabilities.sum()
    rescaled = continuous_probability * (1 - observed.sum()) / (1 - fitted.sum())
    matched = probabilities + continuous_probability * observed - rescaled * fitted
    return matched if (matched > 0).all() else probabilities


def _infer_soft_bounds(prepared: PreparedSample, bounds: Bounds) -> tuple[float, float]:
    """Return the nearest point mass, or zero, beyond each end of the continuous part.

    Zero counts only if no value lies beyond it and `bounds` has None on that side.
    """
    coarsening = prepared.coarsening
    rows = prepared.variable.sample
    zero = prepared.variable.scaling.apply(np.zeros(1)).item()
    result = []
    for sign, bound, extreme, continuous_extreme in (
        (1, bounds[0], rows.low, coarsening.continuous_sample.low),
        (-1, bounds[1], rows.high, coarsening.continuous_sample.high),
    ):
        limits = [
            sign * mass
            for mass in coarsening.point_masses
            if sign * (continuous_extreme - mass) > 0
        ]
        if bound is None and sign * (extreme - zero) >= 0:
            # A rounded zero stands for an interval that extends half a step beyond it.
            half_step = coarsening.step / 2 * (extreme == zero)
            limits.append(sign * zero - half_step)
        result.append(sign * max(limits, default=-np.inf))
    return result[0], result[1]


def density(
    x: ArrayLike,
    *,
    adjust: float = 1.0,
    bounds: Bounds | None = None,
    period: float | None = None,
    chain: bool = False,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    point_masses: ArrayLike | Literal["auto"] = "auto",
    axis: Axis = "auto",
    nan_policy: Literal["raise", "omit"] = "raise",
) -> LocalEstimate:
    """Estimate the density of one sample, by locally adaptive local likelihood.

    It finds boundaries and point masses, and allows for rounding, heaping and duplicated rows.

    Parameters
    ----------
    x, period, chain, weights, counts, axis, nan_policy
        As in `bandwidth`. ``axis`` must pool all of ``x``. The estimate copies the data.
    adjust : float
        Multiplies every local bandwidth, though none grows much wider than the data. It must be at
        least 0.05.
    bounds : (low, high), optional
        Where the density ends; either may be None. The curve may slope, vanish or grow without
        limit there. With None, data of one sign get almost no probability beyond zero; an infinite
        bound turns that off.
    point_masses : "auto" or sequence of float
        The values of ``x`` that are point masses. By default they are detected, and an empty
        sequence turns detection off.

    Returns
    -------
    LocalEstimate
        The fitted distribution.

    Raises
    ------
    ValueError
        If ``x`` is constant, ``adjust`` is below 0.05, or a point mass is not a value of ``x``.

    References
    ----------
    Hjort and Jones (1996) and Loader (1996) define the local-likelihood fits that are averaged.

    Examples
    --------
    >>> import bwlib, numpy as np
    >>> rain = np.random.default_rng(0).exponential(size=5000)
    >>> rain[:2000] = 0
    >>> fit = bwlib.density(rain, bounds=(0, None))
    >>> fit.masses
    {0.0: 0.4}
    >>> fit.pdf([0.0, 1.0]).round(1)
    array([0.6, 0.2])
    >>> fit.ppf(0.25)
    0.0
    """
    adjust = validate_positive_number(adjust, "adjust")
    variable = validate_pooled_sample(x, weights, counts, bounds, period, axis, nan_policy)
    variable.check_nondegenerate()
    is_auto = isinstance(point_masses, str) and point_masses == "auto"
    if not is_auto and (point_masses is None or isinstance(point_masses, str | bool | np.bool_)):
        raise ValueError(
            f"point_masses must be 'auto' or a sequence of values, got {point_masses!r}; "
            "pass () to turn detection off"
        )
    given_masses = None if is_auto else point_masses
    prepared = PreparedSample(variable, validate_boolean(chain, "chain"), given_masses)
    return fit_local_estimate(prepared, adjust, bounds)
