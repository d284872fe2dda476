"""`kde`: the kernel density estimate with one global bandwidth."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from math import hypot
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bwlib._api.axes import Axis, validate_pooled_sample
from bwlib._api.distribution import compute_mean_and_std
from bwlib._api.estimate import DEFAULT_GRID_SIZE, GRID_PROBABILITIES, Estimate, trim_tails
from bwlib._api.options import (
    MAX_DERIVATIVE,
    create_generator,
    get_by_name,
    validate_boolean,
    validate_fraction,
    validate_integer,
    validate_positive_number,
    validate_tolerance,
)
from bwlib._api.selector import MethodLike, get_selector
from bwlib._data.arrays import Array
from bwlib._data.domain import UNBOUNDED
from bwlib._data.validation import Bounds
from bwlib._selectors.dependence import estimate_global_effective_size
from bwlib._selectors.prepared_sample import PreparedSample
from bwlib._summation.boundary_kernels import infer_supports
from bwlib._summation.confidence_band import build_confidence_band
from bwlib._summation.kernel_curve import POINT_ACCURACY, KernelCurve
from bwlib.kernels import KERNELS

#: The largest step of a grid that resolves the estimate, in standard deviations of the kernel.
_MAX_GRID_STEP = 1.5
#: The time of `band` grows as 1 / (1 - level).
MAX_LEVEL = 0.9999


class KernelEstimate(Estimate):
    """The `Estimate` that `kde` returns.

    Its `pdf` differs from the direct sum by at most ``tol / 1000`` of its maximum. Its `logpdf` and
    `cdf` differ by at most ``tol / 1000``.
    """

    _curve: KernelCurve

    def __init__(
        self, prepared: PreparedSample, h: float, kernel: str, method: str | None, tol: float
    ) -> None:
        variable = prepared.variable
        scaled_h = float(h / variable.scaling.unit)
        curve = KernelCurve(variable.sample, variable.bounds, KERNELS[kernel], scaled_h, tol)
        super().__init__(prepared, curve)
        self._h = h
        self._method = method
        self._mode_thresholds = (tol, 2 / POINT_ACCURACY)
        self._block_size = curve.block_size

    @property
    def h(self) -> float:
        """The bandwidth, in the data's units."""
        return self._h

    @property
    def kernel(self) -> str:
        """The kernel's name."""
        return self._curve.kernel.name

    @property
    def method(self) -> str | None:
        """The method that selected `h`, or None if it was given."""
        return self._method

    def __repr__(self) -> str:
        return f"KernelEstimate(h={self.h:.4g}, kernel={self.kernel!r}, method={self.method!r})"

    def pdf(self, t: ArrayLike, derivative: int = 0) -> float | Array:
        """Evaluate the density, or a derivative of it.

        Parameters
        ----------
        t : array_like
            Points of any shape.
        derivative : int
            The order of the derivative.

        Returns
        -------
        float or numpy.ndarray
            The value at each point.
        """
        return self._evaluate(self._build_derivative(derivative), t, 0.0, 0.0)

    @np.errstate(all="ignore")
    def grid(
        self,
        size: int = DEFAULT_GRID_SIZE,
        limits: tuple[float, float] | None = None,
        derivative: int = 0,
    ) -> tuple[Array, Array]:
        """Evaluate `pdf` at evenly spaced points, to within ``tol`` of its maximum.

        Parameters
        ----------
        size, limits
            As in `Estimate.grid`.
        derivative : int
            The order of the derivative.

        Returns
        -------
        t, density : numpy.ndarray
        """
        return self._evaluate_grid(
            self._build_derivative(derivative, self._curve.tol), size, limits
        )

    def band(
        self, t: ArrayLike, level: float = 0.95, rng: np.random.Generator | int | None = None
    ) -> tuple[float | Array, float | Array]:
        """Compute a simultaneous confidence band for the true density.

        The band allows for the bias of smoothing, so it is not centred on `pdf`. The density
        may jump at a given bound, and at zero if all values have one sign. The band fails at any
        other discontinuity, at a pole, and at modes narrower than the bandwidth.

        Parameters
        ----------
        t : array_like
            Points of any shape.
        level : float
            The approximate probability that a smooth density lies within the band everywhere.
        rng : numpy.random.Generator or int, optional
            A generator or a seed, for the bootstrap.

        Returns
        -------
        low, high : float or numpy.ndarray

        References
        ----------
        Cheng and Chen (2019), Nonparametric inference via bootstrapping the debiased estimator.
        """
        level = validate_fraction(level, "level", MAX_LEVEL)
        coarsening = self._prepared.coarsening
        n = coarsening.effective_size / (1 - sum(coarsening.point_masses.values()))
        if self._prepared.is_chain:
            n = min(n, estimate_global_effective_size(self._variable.unwrap().sample))
        zero = self._scaling.apply(np.zeros(1)).item()
        supports = infer_supports(self._curve.sample, self._curve.bounds, zero, coarsening.step)
        compute_limit = build_confidence_band(
            self._curve, supports, coarsening.heap_spacing, n, level, create_generator(rng)
        )

        def evaluate_limit(side: int, t: Array) -> Array:
            return compute_limit(self._wrap_points(t), side) / self._h

        low, high = (self._evaluate(partial(evaluate_limit, side), t, 0.0, 0.0) for side in (-1, 1))
        return low, high

    def _build_derivative(
        self, derivative: int, tol: float | None = None
    ) -> Callable[[Array], Array]:
        """Return the function from scaled points to this `derivative`, in the data's units."""
        order = validate_integer(derivative, "derivative", 0, MAX_DERIVATIVE)
        self._curve.kernel.check_derivative(order)

        def evaluate(t: Array) -> Array:
            sums = self._curve.compute_sums(self._wrap_points(t), order, tol)
            for _ in range(order + 1):  # one factor at a time, since a power of h may overflow
                sums /= self._h
            return sums

        return evaluate

    def _build_quadrature_rule(self, knots: Array) -> tuple[Array, Array]:
        if self._curve.is_resolved:
            return super()._build_quadrature_rule(knots)
        return self._curve.build_monte_carlo_rule()

    def _describe_fit(self) -> str:
        source = f"selected by {self.method}" if self.method else "as given"
        return f"{self.kernel.capitalize()} kernel, bandwidth {self.h:.4g}, {source}"

    def _draw_values(self, size: int, rng: np.random.Generator) -> Array:
        return self._curve.draw_sample(size, rng)

    @cached_property
    def _mean_and_std(self) -> tuple[float, float]:
        """Without reflection, a draw is an observation plus independent noise from the kernel."""
        sample = self._variable.sample
        curve = self._curve
        if self._variable.bounds != UNBOUNDED:
            return compute_mean_and_std(*self._discretise_distribution())
        mean, std = compute_mean_and_std(sample.x, sample.weights)
        return mean, hypot(std, curve.h * curve.kernel.variance**0.5)

    def _choose_grid_limits(self, size: int) -> tuple[float, float]:
        """Use the sample's quantiles: the estimate's would cost more than the grid itself."""
        sample = self._variable.sample
        curve = self._curve
        max_step = _MAX_GRID_STEP * curve.h * curve.kernel.variance**0.5
        max_width = max(size, DEFAULT_GRID_SIZE) * max_step - 2 * curve.margin
        low, high = float(sample.low), float(sample.high)
        if high - low > max_width:
            quantiles = sample.subsample
            if sample.importance is not None:
                values, probabilities = sample.unique_points
                quantiles = values[probabilities.cumsum().searchsorted(GRID_PROBABILITIES)]
            low, high = trim_tails(low, high, quantiles, max_width)
        return self._add_margin(low, high, curve.margin)


def kde(
    x: ArrayLike,
    bandwidth: MethodLike | float = "auto",
    *,
    kernel: str = "gaussian",
    adjust: float = 1.0,
    bounds: Bounds | None = None,
    period: float | None = None,
    chain: bool = False,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    axis: Axis = "auto",
    nan_policy: Literal["raise", "omit"] = "raise",
    tol: float = 1e-3,
    derivative: int = 0,
) -> KernelEstimate:
    """Estimate the density of one sample, with one bandwidth everywhere.

    Parameters
    ----------
    x, kernel, period, chain, weights, counts, axis, nan_policy
        As in `bandwidth`. ``axis`` must pool all of ``x``. The estimate copies the data.
    bandwidth : str, float or callable
        A key of `METHODS`, a callable as in `bandwidth`, or h itself in the data's units.
        ``"pbpi"`` suits `Estimate.cdf`, since it is a bandwidth for the distribution function.
    adjust : float
        Multiplies the bandwidth.
    bounds : (low, high), optional
        Where the density ends; either may be None. Mass that would fall outside is reflected
        back, and a method selects its bandwidth for the reflected estimate.
    tol : float
        The relative accuracy of the bandwidth and of the estimate's values.
    derivative : int
        Select the bandwidth for this derivative. Pass it to `KernelEstimate.pdf` too, to evaluate
        that.

    Returns
    -------
    KernelEstimate
        The fitted distribution.

    Raises
    ------
    ValueError, TypeError
        As in `bandwidth`.

    Warns
    -----
    BandwidthWarning
        As in `bandwidth`.

    References
    ----------
    Silverman (1986), Density Estimation for Statistics and Data Analysis.

    Examples
    --------
    >>> import bwlib
    >>> fit = bwlib.kde(bwlib.datasets.load("faithful272")["eruptions"], "sj")
    >>> fit.pdf([2.0, 3.0, 4.5]).round(3)
    array([0.493, 0.032, 0.59 ])
    >>> fit.modes().round(2)
    array([4.46, 1.9 ])
    >>> t, f = fit.grid(512)
    >>> float(f.sum() * (t[1] - t[0]))
    1.000
    >>> bwlib.kde([0.1, 0.4, 1.5], 0.5, bounds=(0, None)).cdf(0)
    0.0
    """
    kernel_name = get_by_name(KERNELS, kernel, "kernel").name
    tol = validate_tolerance(tol)
    adjust = validate_positive_number(adjust, "adjust")
    derivative = validate_integer(derivative, "derivative", -1, MAX_DERIVATIVE)
    KERNELS[kernel_name].check_derivative(derivative)
    variable = validate_pooled_sample(x, weights, counts, bounds, period, axis, nan_policy)
    prepared = PreparedSample(variable, validate_boolean(chain, "chain"))
    if isinstance(bandwidth, str) or callable(bandwidth):
        selector = get_selector(bandwidth, kernel, tol, derivative)
        h, messages = selector.select(prepared)
        selector.issue_warnings(messages)
        method = selector.name
    else:
        h = validate_positive_number(bandwidth, "bandwidth", "a method's name, a callable or ")
        method = None
    adjusted_h = validate_positive_number(h * adjust, "the adjusted bandwidth")
    return KernelEstimate(prepared, adjusted_h, kernel_name, method, tol)
