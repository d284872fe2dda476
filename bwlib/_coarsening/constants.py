"""The tuned constants of the coarsening detector."""

from typing import NamedTuple


class DetectorConstants(NamedTuple):
    """Pass a modified copy as `constants=` to `detect_coarsening` to vary them."""

    # Shared by several steps.
    #: Ties that raise the mean multiplicity by less than this are ignored.
    min_excess_multiplicity: float = 0.05
    #: This many similar features are attributed to coarsening, and fewer to the distribution.
    family_size: int = 4
    #: Two gaps are equal if they differ by less than this fraction.
    gap_tolerance: float = 0.05
    #: A value's neighbour is found by skipping this fraction of its own count in rows.
    skipped_fraction: float = 0.15
    #: Evidence counts in part from its threshold, and in full from this multiple of it.
    ramp_ratio: float = 1.4
    #: The z-score of the confidence limits on counts and on the noise level.
    confidence_z_score: float = 2
    #: The z-score that overturns a presumption: that a frequent extreme value is a pole, that no
    #: tie on an even grid is a duplicate, and that every tie elsewhere is one.
    significance_z_score: float = 2.7

    # Near ties.
    #: A gap is tiny below this fraction of the local mean gap.
    tiny_gap_ratio: float = 0.01
    #: A cluster is one value if its span is below this fraction of the gaps around it.
    round_off_span_ratio: float = 1e-6
    jitter_span_ratio: float = 0.2
    #: Jitter puts at least this fraction of the gaps inside clusters. Chance puts a seventh.
    min_jittered_fraction: float = 0.25
    #: A cluster or a grid value absorbs nearby rows that add at most this fraction to it.
    max_off_grid_fraction: float = 0.05

    # Point masses.
    #: A point mass exceeds the adjacent counts by this ratio and by this z-score.
    min_mass_ratio: float = 1.5
    mass_z_score: float = 4
    #: Inside a grid it may be a narrow peak, and needs this ratio.
    min_peak_ratio: float = 2.4
    #: Beside a more frequent value or among heaps it needs this ratio.
    min_flank_ratio: float = 4
    #: Its z-score is also this multiple of the z-scores of the other values.
    min_z_score_ratio: float = 5
    #: A pole of the density gives a value at most this multiple of its neighbour's count.
    max_pole_ratio: float = 10
    #: The exponent of a pole's distribution function rises by at most this, across the data.
    pole_exponent_rise: float = 1.0
    #: Heaps take the same share of the rows around them, within this fraction.
    heap_share_tolerance: float = 0.15

    # Rounding and heaping.
    #: A heap exceeds its neighbours by this z-score.
    heap_z_score: float = 1.5
    #: A step or a heap spacing is shared by this fraction of the rows. The tuning script prefers
    #: 0.375 by a little, but the ties on sparse grids in real data would then pass for duplicates.
    min_modal_gap_fraction: float = 0.3
    #: A value with this many independent observations has no empty grid point beside it.
    min_filled_count: float = 4

    # The noise floor.
    #: The end of a band over its start: to hold one alias peak, and to hold two.
    band_ratio: float = 2.2
    wide_band_ratio: float = 3.2
    #: A band's mean power is above the noise from this multiple of it.
    detection_power_ratio: float = 1.25
    #: The spectral weight is 1 less this power of the fraction of the power that coarsening adds.
    weight_exponent: float = 8
    #: The minimum standard error of the logarithm of the noise level.
    min_log_error: float = 0.15
    #: The design effect exceeds 1 by at most this multiple of what the harmonic mean count does.
    max_design_effect_ratio: float = 4
    #: Fewer unique values cannot separate the noise from the density's own power.
    min_resolved_value_count: float = 14


CONSTANTS = DetectorConstants()


def compute_ramp(ratio: float, constants: DetectorConstants) -> float:
    """Map a statistic over its threshold to [0, 1], so that one more row changes little."""
    return min(max((ratio - 1) / (constants.ramp_ratio - 1), 0.0), 1.0)
