"""The weight of each candidate in each bin, by local model averaging.

The bins are grouped into overlapping segments. The best candidate is modelled as a hidden Markov
chain along the segments. A candidate's emission log-likelihood in a segment is its penalised
leave-one-out log-likelihood there, and its weight is its posterior probability. The transition
weights are not normalised, so strictly the chain is a Markov random field.

The transition matrix between two segments is `I + f fᵀ`: keeping a candidate has weight 1, and a
switch from i to j has weight `fᵢ fⱼ`. The *switch factor* f is larger for a smaller bandwidth, so
such a candidate can be chosen over a shorter range. The rank-one form makes a step linear in the
number of candidates.
"""

from math import ceil

import numpy as np
from scipy.linalg.blas import daxpy, ddot

from bwlib._data.arrays import Array
from bwlib._local_likelihood.bins import Bins
from bwlib._local_likelihood.candidates import (
    BOUNDARY,
    FAMILIES,
    HEAVY_TAIL,
    LOWER_POLE,
    UPPER_POLE,
    Candidates,
)
from bwlib._local_likelihood.constants import LocalLikelihoodConstants
from bwlib._local_likelihood.support import End, Support

_BINS_PER_SEGMENT = 5
_MAX_SEGMENT_COUNT = 48
#: The lower limit of a log-likelihood ratio within one segment, which prevents underflow.
_MIN_RELATIVE_LOG_LIKELIHOOD = -200


def _build_segment_memberships(lengths: Array, max_segment_count: int) -> Array:
    """Return the fraction of each bin (column) in each segment (row); `lengths` are in segments."""
    stops = lengths.cumsum()
    count = min(ceil(stops[-1]), max_segment_count)
    positions = ((stops - lengths / 2) * (count / stops[-1])).astype(np.float32)
    # A quadratic B-spline, so that the weights have a continuous slope. It spans three segments.
    distances = abs(positions - np.arange(count + 1, dtype=np.float32)[:, None])
    splines = np.maximum(1.5 - distances, 0) ** 2 - 3 * np.maximum(0.5 - distances, 0) ** 2
    return splines / splines.sum(axis=0)


def compute_bin_log_likelihoods(
    candidates: Candidates, bins: Bins, constants: LocalLikelihoodConstants
) -> Array:
    """Compute `k log(m₋ + ε) + ε log(m + ε) - m` for each candidate in each bin, plus a constant.

    The bin holds k observations. The candidate expects m there, or m₋ with one of them left out.
    With the pseudocount ε = 0, this is the leave-one-out Poisson log-likelihood. The second term is
    the log-likelihood of ε further observations in the bin, which are not left out.
    """
    pseudocount = constants.pseudocount
    # Dividing by the dispersion gives a quasi-likelihood, in units of the local observations.
    counts = (bins.counts / bins.dispersions).astype(np.float32)
    left_out = candidates.left_out_expected_counts + pseudocount
    # An inadmissible candidate scores below one that predicts no observations.
    max_relative_widths = (bins.widths / bins.min_bandwidths).astype(np.float32)
    left_out[candidates.relative_widths > max_relative_widths] = pseudocount**2
    # The constant cancels the terms of order k, whose round-off error would exceed the differences.
    left_out /= counts + 1
    return (
        counts * np.log(left_out)
        + (counts - candidates.expected_counts)
        + pseudocount * np.log(candidates.expected_counts + pseudocount)
    )


def _compute_messages(likelihood: Array, switch_factor: Array) -> Array:
    """Compute each segment's state probabilities, up to a factor, given the earlier segments."""
    # Each message is divided by `filtered · factor`, so the rank-one term is just `factor`.
    # On rows this short, direct BLAS calls take half the time of NumPy's operators.
    state_count = likelihood.shape[1]
    messages = np.empty(likelihood.shape)
    messages[0] = 1
    messages[1:] = switch_factor
    message = messages[0]
    for emission, factor in zip(likelihood, messages[1:], strict=False):
        filtered = message * emission
        # This overwrites `factor` with the next message.
        message = daxpy(filtered, factor, state_count, 1 / ddot(filtered, factor))
    return messages


def compute_state_posterior(log_likelihood: Array, switch_factor: Array) -> Array:
    """Compute the posterior state probabilities by the forward-backward algorithm.

    Parameters
    ----------
    log_likelihood : ndarray of shape (segment_count, state_count)
        Emission log-likelihood of each state in each segment.
    switch_factor : ndarray of shape (segment_count - 1, state_count)
        Rank-one factor of each transition matrix, which is the identity plus its outer square.
    """
    relative = log_likelihood - log_likelihood.max(axis=1, keepdims=True)
    likelihood = np.exp(np.maximum(relative, _MIN_RELATIVE_LOG_LIKELIHOOD))
    forward = _compute_messages(likelihood, switch_factor)
    # The transition matrices are symmetric, so the backward pass is a forward pass in reverse.
    backward = _compute_messages(likelihood[::-1], switch_factor[::-1])[::-1]
    joint = forward * likelihood * backward
    return joint / joint.sum(axis=1, keepdims=True)


def _compute_family_penalties(end: End, constants: LocalLikelihoodConstants) -> list[float]:
    """Return minus the log prior of each family at one end of the data."""
    # A boundary is penalised where there is no bound, and its absence where there is one.
    penalties = [constants.boundary_penalty * end.reached_fraction] * len(FAMILIES)
    penalties[BOUNDARY] = constants.boundary_penalty * (1 - end.reached_fraction)
    penalties[HEAVY_TAIL] += constants.heavy_tail_penalty
    penalties[LOWER_POLE if end.sign < 0 else UPPER_POLE] += constants.boundary_penalty
    return penalties


def compute_candidate_weights(
    candidates: Candidates,
    bins: Bins,
    support: Support,
    period_count: int,
    constants: LocalLikelihoodConstants,
) -> Array:
    """Compute the posterior probability of each candidate (row) in each bin (column).

    `bins` covers `period_count` copies of a periodic sample; the count is 1 for other data.
    """
    inner_edges = bins.edges.clip(*support.extremes)
    inner_widths = inner_edges[1:] - inner_edges[:-1]
    segment_widths = np.maximum(_BINS_PER_SEGMENT * bins.widths, bins.steps)
    max_segment_count = period_count * _MAX_SEGMENT_COUNT
    memberships = _build_segment_memberships(inner_widths / segment_widths, max_segment_count)
    inner_memberships = memberships * (inner_widths / bins.widths).astype(np.float32)

    # The scores are log-likelihoods minus penalties, of shape (segment_count, candidate_count).
    log_scores = memberships @ compute_bin_log_likelihoods(candidates, bins, constants).T
    if np.count_nonzero(bins.steps):
        # Tempering limits the weight of a rounding interval with very many observations.
        counts_per_step = memberships @ (bins.counts * bins.steps) / (memberships @ inner_widths)
        log_scores /= (1 + counts_per_step / constants.max_count_per_step)[:, None]
    # There is one effective parameter per bandwidth, but at most one per expected observation.
    parameter_counts = np.minimum(candidates.relative_widths, candidates.expected_counts)
    log_scores -= constants.complexity_penalty * (inner_memberships @ parameter_counts.T)

    # The prior on the candidates enters at the two ends of the chain.
    log_lengths = np.log(inner_memberships @ candidates.relative_widths.T)  # in bandwidths
    penalties = np.array([_compute_family_penalties(end, constants) for end in support.ends])
    ends = slice(None, None, len(log_scores) - 1)
    log_scores[ends] -= penalties.take(candidates.families, axis=1)
    log_scores[ends] -= constants.small_bandwidth_penalty * log_lengths[ends]

    log_switch_factors = (log_lengths[1:] + log_lengths[:-1]) * (constants.switch_exponent / 4)
    switch_factors = np.exp(log_switch_factors - constants.switch_penalty / 2, dtype=float)
    posterior = compute_state_posterior(log_scores.astype(float), switch_factors)
    return posterior.astype(np.float32).T @ memberships
