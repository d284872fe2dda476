"""A method with its validated options, to run on one sample or on many."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from math import inf

import numpy as np

from bwlib._api.diagnostics import check_bandwidth, check_batch_bandwidths
from bwlib._api.options import (
    MAX_DERIVATIVE,
    MAX_POINT_COUNT,
    get_by_name,
    validate_integer,
    validate_positive_number,
    validate_tolerance,
)
from bwlib._api.warnings import warn_caller
from bwlib._data.arrays import Array
from bwlib._data.summaries import SampleBatch
from bwlib._data.variable import Variable
from bwlib._selectors.options import Selection, SelectorOptions
from bwlib._selectors.prepared_sample import PreparedSample
from bwlib._selectors.registry import METHODS, Method
from bwlib.kernels import KERNELS

MAX_STAGES = 5

#: A key of `METHODS`, or the caller's function from a sample to its bandwidth.
MethodLike = str | Callable[..., float]


class Selector:
    """It returns bandwidths in the data's units, for the requested kernel."""

    def __init__(
        self, method: MethodLike, kernel: str, tol: float, derivative: int = 0, stages: int = 2
    ) -> None:
        self._function = method if callable(method) else None
        if callable(method):
            self.name = getattr(method, "__name__", type(method).__name__)
            self.method = Method(method, "The caller's function")  # type: ignore[arg-type]
        else:
            self.method = get_by_name(METHODS, method, "method")
            self.name = method.lower()
        derivative = validate_integer(derivative, "derivative", -1, MAX_DERIVATIVE)
        is_for_cdf = self.method.target != "density" and derivative <= 0
        self.options = SelectorOptions(
            get_by_name(KERNELS, kernel, "kernel"),
            -1 if is_for_cdf else derivative,
            validate_integer(stages, "stages", 0, MAX_STAGES),
            validate_tolerance(tol),
        )
        if stages != 2 and self.name not in ("dpi", "pbpi"):
            raise ValueError(f"{stages=} needs method 'dpi' or 'pbpi', got {self.name!r}")
        if derivative and not (is_for_cdf or self.method.derivatives):
            names = ", ".join(name for name, entry in METHODS.items() if entry.derivatives)
            raise ValueError(
                f"method={self.name!r} does not take {derivative=}; choose from {names}"
            )
        self.options.kernel.check_derivative(derivative)
        #: The methods select for the Gaussian kernel. This factor converts to the requested one.
        self._kernel_factor = self.options.kernel.canonical_factor(self.options.derivative)

    @np.errstate(all="ignore")  # searches reach infinities by design, so the result is checked
    def _select_by_name(self, prepared: PreparedSample) -> Selection[float]:
        if self.method.allows_for_coarsening:
            h, messages = self.method.select(prepared, self.options)
        else:
            sample = prepared.reflected_sample
            h, messages = self.method.select(sample, self.options)
            derivative = self.options.derivative
            messages = messages or check_bandwidth(sample.subsample, sample.n, h, derivative)
        h = float(h * self._kernel_factor * prepared.variable.scaling.unit)
        if not 0 < h < inf:
            raise ValueError(f"the bandwidth must fit in a float, got {h}; rescale x")
        return Selection(h, messages)

    def select(self, prepared: PreparedSample) -> Selection[float]:
        """Select the bandwidth of one sample."""
        prepared.variable.check_nondegenerate()
        if not self._function:
            return self._select_by_name(prepared)
        h = _call_with_sample(self._function, prepared.variable)
        return Selection(validate_positive_number(h, f"the result of {self.name}"))

    def select_batch(self, batch: SampleBatch) -> Selection[Array]:
        """Select the bandwidths of all rows at once. The method must be a reference rule."""
        h, messages = self.method.select(batch, self.options)
        checks = check_batch_bandwidths(batch.sorted_rows, h, self.options.derivative)
        return Selection(h * self._kernel_factor, messages or checks)

    def issue_warnings(self, messages: Iterable[str]) -> None:
        """Issue each different message once."""
        for message in sorted(set(messages)) if messages else ():
            warn_caller(f"{self.name}: {message}")


_get_cached_selector = lru_cache(64)(Selector)


def get_selector(
    method: MethodLike, kernel: str, tol: float, derivative: int = 0, stages: int = 2
) -> Selector:
    """Return a `Selector`, from a cache if the options are plain strings and numbers."""
    has_names = type(method) is type(kernel) is str
    is_plain = has_names and type(tol) is float and type(derivative) is type(stages) is int
    return (_get_cached_selector if is_plain else Selector)(method, kernel, tol, derivative, stages)


def _call_with_sample(function: Callable[..., float], variable: Variable) -> float:
    """Call `function` on a copy of the observations, with `weights=` if they are weighted."""
    sample = variable.sample
    if sample.counts is not None and sample.observation_count > MAX_POINT_COUNT:
        raise ValueError(
            f"counts must sum to at most {MAX_POINT_COUNT:,} for a callable method, "
            f"got {sample.observation_count:,.0f}; use a named method"
        )
    repeats = 1 if sample.counts is None else sample.counts.astype(np.intp)
    x = variable.scaling.invert(sample.x).repeat(repeats)
    if sample.importance is None:
        return function(x)
    return function(x, weights=sample.importance.repeat(repeats))
