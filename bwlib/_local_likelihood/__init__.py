"""Locally adaptive density estimation by local likelihood and local model averaging.

`fitting.fit_local_likelihood` runs these steps, each of which has a module:

1. `observations`, `bins`: bin the sample on an uneven grid that is fine where the data are dense.
2. `support`: locate the boundaries of the data.
3. `candidates`: in every bin, evaluate local-likelihood fits (`formulas`, `local_moments`) for a
   grid of bandwidths and for several transformations of the data.
4. `model_averaging`: weight the candidates in each bin by their posterior probability under a
   hidden Markov model, whose emissions are leave-one-out likelihoods.
5. `log_spline`: interpolate the logarithm of the weighted mean, and add `tails`.
6. `constraints`, `agreement`: test the fit against the empirical distribution, and correct it.

The *extremes* are the smallest and largest values, and a *radius* is the distance from the median
to one. A *bound* is given by the caller; a *soft bound* is inferred from zero or a point mass; a
*boundary* is where the density ends abruptly, given or estimated. In `LogSpline`, the given bounds
are `limits`. A *spacing* is the mean distance between adjacent observations at an end of the data,
and an *edge* is the end of a bin.

Four mechanisms shape a tail. Within the bins, which extend three radii beyond the data:

- The `HEAVY_TAIL` candidates can follow a power law.
- The `BOUNDARY` candidates decay within a few spacings of an estimated boundary.
- Beyond the data, a Gaussian factor multiplies the weighted mean if the tail is light, and a power
  law is its lower limit if the tail is heavy.

Beyond the bins, a generalised Pareto `Tail` continues the density.

`constants` holds the tuned constants. Numerical tolerances stand in the modules that use them.
"""

from bwlib._local_likelihood.constants import CONSTANTS, LocalLikelihoodConstants
from bwlib._local_likelihood.fitting import fit_local_likelihood
from bwlib._local_likelihood.log_spline import LogSpline

__all__ = ["CONSTANTS", "LocalLikelihoodConstants", "LogSpline", "fit_local_likelihood"]
