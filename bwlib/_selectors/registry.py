"""The selectors, by name. Each returns a bandwidth for the Gaussian kernel, or its equivalent."""

from collections.abc import Callable
from typing import NamedTuple

from bwlib._selectors import cross_validation, plug_in
from bwlib._selectors import reference_rules as rules
from bwlib._selectors.improved_sheather_jones import select_isj
from bwlib._selectors.lognormal_rule import select_lognormal
from bwlib._selectors.options import Selection, SelectorOptions
from bwlib._selectors.prepared_sample import PreparedSample
from bwlib._selectors.spectral import select_auto


class Method(NamedTuple):
    """An entry of `METHODS`."""

    select: Callable[..., Selection]
    summary: str
    #: Whether it takes `derivative=`.
    derivatives: bool = False
    #: What the bandwidth is optimal for: "density" or "distribution function".
    target: str = "density"
    #: Whether it needs only a sample's `Summaries`, and so can take many samples at once.
    is_rule: bool = False
    #: Whether it takes a `PreparedSample` and allows for its ties, so that it needs no diagnostics.
    allows_for_coarsening: bool = False


def _select_default(prepared: PreparedSample, options: SelectorOptions) -> Selection[float]:
    return Selection(select_auto(prepared.coarsening, prepared.unwrapped_bounds, options))


def _make_rule(select: Callable[..., Selection], summary: str) -> Method:
    return Method(select, summary, derivatives=True, is_rule=True)


#: Every method, by name.
METHODS = {
    "auto": Method(
        _select_default,
        "The default: least expected error, given the sample's spectrum",
        derivatives=True,
        allows_for_coarsening=True,
    ),
    "nrrot": _make_rule(rules.select_nrrot, "Normal reference rule"),
    "srot": _make_rule(rules.select_srot, "Silverman's factor on the standard deviation"),
    "silverman": _make_rule(rules.select_silverman, "Silverman's rule, as R's bw.nrd0"),
    "scott": _make_rule(rules.select_scott, "Scott's rule, as R's bw.nrd"),
    "gca": _make_rule(rules.select_gca, "Gram-Charlier rule, from skewness and kurtosis"),
    "gcak4": _make_rule(rules.select_gcak4, "Gram-Charlier rule with the kurtosis raised by 3"),
    "lognormal": Method(
        select_lognormal, "Log-normal reference rule, matched to the skewness", is_rule=True
    ),
    "stepi": Method(plug_in.select_stepi, "Sheather-Jones, scaled by the standard deviation"),
    "sj": Method(plug_in.select_sj, "Sheather-Jones, as R's bw.SJ"),
    "dpi": Method(plug_in.select_dpi, "Direct plug-in, as KernSmooth's dpik", True),
    "isj": Method(select_isj, "Improved Sheather-Jones"),
    "scv": Method(plug_in.select_scv, "Smoothed cross-validation, as ks's hscv"),
    "lscv": Method(cross_validation.select_lscv, "Least-squares cross-validation", True),
    "bcv": Method(cross_validation.select_bcv, "Biased cross-validation"),
    "pbpi": Method(
        plug_in.select_pbpi,
        "Polansky-Baker plug-in, for the distribution function and not the density",
        target="distribution function",
    ),
}
