"""The tuned constants. tests/tuning/fit_joint.py shows the error around each on the design set."""

from typing import NamedTuple


class JointConstants(NamedTuple):
    """The constants of the bivariate fit."""

    #: The lattice has about this many nodes on a side at n = 1,000, times (n / 1000) ** exponent.
    lattice_side: float = 48.0
    lattice_exponent: float = 0.15
    #: It is refined if the smallest bandwidth's likelihood is best by this many nats per row.
    refinement_gain: float = 0.03
    #: The ratio of successive bandwidths.
    bandwidth_ratio: float = 1.6
    #: A local fit's penalty in nats, times its whitened bandwidth, and a mixture's per parameter.
    bandwidth_penalty: float = 1.2
    parameter_penalty: float = 1.5
    #: Leaving a point out lowers a marginal's estimate by about this over n times its bandwidth.
    marginal_leverage: float = 0.9
    #: The smallest bandwidth, and the smallest standard deviation, per rounding step.
    bandwidth_per_step: float = 0.6
    std_per_step: float = 0.4


CONSTANTS = JointConstants()
