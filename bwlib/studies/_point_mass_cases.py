"""Samples with known point masses, and rounded samples with none, for scoring the detector."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from scipy import stats

from bwlib.studies.densities import HELD_OUT, MARRON_WAND, Density, FloatArray

_DENSITIES = MARRON_WAND | HELD_OUT
#: Densities with a separate peak that is narrower than many of the steps. Rounding gathers such a
#: peak on one or two values, which is just what a point mass looks like.
NARROW_PEAK_DENSITIES: dict[str, Density] = {
    name: _DENSITIES[name]
    for name in (
        "asymmetric_claw",
        "smooth_comb",
        "discrete_comb",
        "distant_pair",
        "distant_spike",
        "three_scales",
    )
}
#: The book's other densities, and some with poles.
CLEAN_DENSITIES: dict[str, Density] = {
    **{name: _DENSITIES[name] for name in _DENSITIES if name not in NARROW_PEAK_DENSITIES},
    "log-normal(2)": Density(stats.lognorm(2)),
    "gamma(0.5)": Density(stats.gamma(0.5)),
    "gamma(0.3)": Density(stats.gamma(0.3)),
    "Weibull(0.5)": Density(stats.weibull_min(0.5)),
    "beta(0.5, 0.5)": Density(stats.arcsine()),
    "beta(0.3, 0.3)": Density(stats.beta(0.3, 0.3)),
    "beta(0.5, 1)": Density(stats.beta(0.5, 1)),
}


def draw_clean_rounded_samples(
    density: Density, count: int, rng: Generator
) -> Iterator[FloatArray]:
    """Yield `count` samples of 30 to 30,000 values, alternately rounded and truncated.

    The step is between 0.005 and 1 interquartile range. Both it and the size are log-uniform.
    """
    for index in range(count):
        x = density.sample(int(30 * 1000 ** rng.random()), rng)
        step = stats.iqr(x) * 0.005 * 200 ** rng.random()
        yield np.floor(x / step + index % 2 / 2)


def _round_normal(std: float) -> Callable[[int, Generator], FloatArray]:
    return lambda n, rng: rng.normal(0, std, n).round()


#: By name: a generator of the continuous rows, and the probability of each point mass.
MASS_CASES: dict[str, tuple[Callable[[int, Generator], FloatArray], dict[float, float]]] = {
    "zeros and a code of -1": (lambda n, rng: rng.exponential(size=n), {-1: 0.15, 0: 0.3}),
    "the same, rounded": (lambda n, rng: rng.exponential(size=n).round(1), {-1: 0.15, 0: 0.3}),
    "inflated at 0 and 1": (lambda n, rng: rng.beta(2, 2, n), {0: 0.48, 1: 0.48}),
    "six evenly spaced": (
        lambda n, rng: rng.normal(0, 1.25, n),
        dict.fromkeys(np.arange(6) - 2.5, 0.06),
    ),
    "four on a grid": (_round_normal(10), {-15: 0.16, -4: 0.13, 3: 0.1, 17: 0.08}),
    "two adjacent on a grid": (_round_normal(10), {3: 0.2, 4: 0.15}),
    "codes 97, 98 and 99": (_round_normal(10), {97: 0.04, 98: 0.08, 99: 0.06}),
    "zero-inflated Poisson": (lambda n, rng: rng.poisson(3, n).astype(float), {0: 0.3}),
    "zeros at a rounded pole": (lambda n, rng: rng.gamma(0.5, size=n).round(2), {0: 0.5}),
    "imputed between grid values": (_round_normal(10), {0.37: 0.05}),
}


def draw_sample_with_masses(name: str, n: int, rng: Generator) -> FloatArray:
    """Draw `n` rows of `MASS_CASES[name]`, with each mass at its expected count."""
    draw_continuous, masses = MASS_CASES[name]
    mass_rows = np.repeat(list(masses), np.rint(n * np.array(list(masses.values()))).astype(int))
    return np.r_[draw_continuous(n - len(mass_rows), rng), mass_rows]
