"""The tuned constants of `density`."""

from typing import NamedTuple


class LocalLikelihoodConstants(NamedTuple):
    """The constants of the fit. Penalties are in nats.

    Those of the model average minimise the error on random densities (`make tune`). Those of the
    boundaries, tails and agreement test were set by inspection, so that the fit stays near the
    empirical distribution function and light tails have moments near the sample's.
    """

    #: Penalty per effective parameter, which is one per bandwidth that a candidate covers.
    complexity_penalty: float = 0.47
    #: Penalty at each end of the data for a bandwidth that is e times smaller.
    small_bandwidth_penalty: float = 0.3
    #: Penalty for a pole, for a boundary where no bound was given, and for ignoring a given bound.
    boundary_penalty: float = 2.0
    #: Penalty at each end of the data for the heavy-tail transformation.
    heavy_tail_penalty: float = 2.5
    #: Penalty for a switch between two candidates whose bandwidths equal the segment's length.
    switch_penalty: float = 3.8
    #: The odds of a switch grow as this power of the segment's length in bandwidths.
    switch_exponent: float = 0.9
    #: Added to each expected count, so that one outlier gives no candidate zero likelihood.
    pseudocount: float = 0.1
    #: The number of observations in a window at which the log-quadratic terms are shrunk by half.
    shrinkage_count: float = 2.0
    #: The odds of shrinkage fall as this power of the number of observations in the window.
    shrinkage_exponent: float = 1.5
    #: Rounding biases the fits, so a rounding interval counts as at most this many observations.
    max_count_per_step: float = 3000
    #: A gap in the data gets the probability of at least this many observations for each bin...
    min_gap_count_per_bin: float = 0.025
    #: ...up to this many in all.
    min_long_gap_count: float = 0.5
    #: The heavy-tail transformation is linear within this many interquartile ranges of the median.
    linear_core_in_iqr: float = 0.85
    #: The smallest bandwidth on a logarithmic scale.
    min_log_scale_bandwidth: float = 0.12
    #: Beyond an estimated boundary, the density falls as this power of the distance.
    boundary_decay_exponent: float = 5
    #: The mean spacing at an end of the data is taken over this many spacings.
    end_spacing_count: int = 5
    #: The distance to a bound is measured in the mean of that many spacings or this, if larger.
    bound_spacing_count: int = 20
    #: A bound within this many spacings of the data is a boundary; at twice as many it is not.
    #: Data that do reach a bound stop further from it in under 1% of samples.
    max_boundary_distance: float = 8
    #: An estimated boundary is reported if the density rises by less than this factor...
    max_boundary_rise: float = 1.5
    #: ...over this many spacings from the extreme value.
    boundary_rise_spacing_count: int = 10
    #: A tail is heavy if its estimated shape exceeds this over (number of spacings)^(3/2).
    tail_shape_threshold: float = 4.5
    #: A heavy tail also extends this many times as far as an exponential one.
    min_heavy_tail_extent: float = 1.8
    #: Beyond the data, a light tail is tapered by a factor e at this many `Support.radii`.
    taper_width: float = 0.7
    #: The taper vanishes as the shape of the tail rises to this.
    untapered_tail_shape: float = 0.25
    #: The scale of an exponential tail beyond the bins, in `Support.radii`.
    light_tail_scale: float = 0.25
    #: An interval of probability p is corrected if its z-score exceeds `√(2 log(e / p))` plus this.
    z_score_margin: float = 0.6
    #: The distribution function stays within `a + b / √n` of the empirical one, for these (a, b).
    max_ecdf_distance: tuple[float, float] = (0.013, 1.2)
    #: Smoothing of reported heaps may add at most this to that distance...
    max_heap_distance: float = 0.035
    #: ...if they are more than this many steps apart.
    min_heap_spacing_in_steps: float = 3.5
    #: Otherwise, probability that moves within a reported interval may raise the distance to this.
    max_step_distance: float = 0.045
    #: On an irregular grid, the probability within this many `min_scale` of a cut is not tested.
    irregular_radius: float = 0.3
    #: A grid is irregular as `min_scale` rises from this many rounding intervals to one more.
    regular_min_scale_in_steps: float = 2.0
    #: The dispersion of weights and duplicates is averaged over this many bins on each side.
    dispersion_radius: int = 14
    #: Families of `candidates` to leave out, which is for ablation studies.
    excluded_families: tuple[int, ...] = ()


CONSTANTS = LocalLikelihoodConstants()
