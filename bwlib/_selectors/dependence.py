"""The effective sample size of a Markov chain or a time series.

A slowly mixing chain has a small effective size for the density's broad shape, but a large one for
its fine detail. So the effective size depends on the bandwidth, and the two are solved together.
"""

from bwlib._coarsening import Coarsening
from bwlib._data.sample import Sample
from bwlib._data.variable import Variable
from bwlib._selectors.options import SelectorOptions
from bwlib._selectors.spectral import select_auto
from bwlib._summation.autocorrelation import BatchedSeries

#: The effective size is that of features this many bandwidths wide. It was tuned on
#: autoregressive and Metropolis chains over four normal mixtures.
FEATURE_WIDTH_IN_BANDWIDTHS = 1.5
#: The iteration has converged when it multiplies the effective size by more than this.
_CONVERGENCE_RATIO = 0.9
_MAX_ITERATIONS = 8


def estimate_global_effective_size(sample: Sample) -> float:
    """Estimate the effective size for the density's broad shape, where it is smallest."""
    if sample.low == sample.high:
        return sample.n
    return BatchedSeries(sample).estimate_effective_size(sample.compute_robust_scale())


def solve_effective_size(variable: Variable, coarsening: Coarsening) -> float:
    """Find the largest effective size that agrees with the bandwidth which `auto` selects for it.

    `coarsening` is that of `variable.sample`, and does not yet allow for serial dependence.
    """
    sample = variable.sample
    n = sample.n
    if sample.low == sample.high:
        return n
    series = BatchedSeries(sample)
    if series.estimate_effective_size(sample.compute_robust_scale()) == n:
        return n
    for _ in range(_MAX_ITERATIONS):
        h = select_auto(
            coarsening.limit_efficiency(n / sample.n), variable.bounds, SelectorOptions()
        )
        previous_n = n
        n = series.estimate_effective_size(FEATURE_WIDTH_IN_BANDWIDTHS * h)
        if n > _CONVERGENCE_RATIO * previous_n:
            break
    return n
