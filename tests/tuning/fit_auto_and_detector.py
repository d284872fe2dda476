"""Fit the constants of `auto` and of the coarsening detector on their design sets.

    python tests/tuning/fit_auto_and_detector.py [{auto,detector} [NAME ...]]

It searches one constant at a time (by default, all), prints each score, and ends with the best
values. A change must lower the score by `MIN_GAIN`, so round values stay unless they matter.
"""

import sys
from functools import partial

import numpy as np

from bwlib import bandwidth
from bwlib._coarsening import constants as detector
from bwlib._coarsening import detect_coarsening
from bwlib._data.domain import UNBOUNDED
from bwlib._data.sample import Sample
from bwlib._selectors import spectral
from bwlib._selectors.options import SelectorOptions
from bwlib.studies import _point_mass_cases as cases
from bwlib.studies import draw, ise
from bwlib.studies._coarsening_schemes import DESIGN_SCHEMES, draw_coarsened_samples
from bwlib.studies._design import generate_design_set

FACTORS = (0.8, 1.25)
MIN_GAIN = 0.003
#: A false point mass in 0.25% of samples, or missing 5% of each true one, costs 1% of ISE.
FALSE_MASS_COST = 4
MISSED_MASS_COST = 0.2


def build_cell(samples, losses, bandwidths):
    """Return the samples, their ISE functions, and the total ISE of the best fixed bandwidth."""
    return samples, losses, sum(loss(bandwidths) for loss in losses).min()


def build_exact_cells():
    for name, density in generate_design_set(135).items():
        for n in (50, 300, 2000):
            samples = draw(density, name, n, 4)
            bandwidths = bandwidth(samples[0]) * np.geomspace(1 / 8, 8, 41)
            yield build_cell(samples, [ise(density, x) for x in samples], bandwidths)


def build_coarsened_cells():
    for _, samples in draw_coarsened_samples(DESIGN_SCHEMES, (300, 3000, 30_000), 3):
        losses = [sample.compute_kde_ise for sample in samples]
        yield build_cell([sample.x for sample in samples], losses, samples[0].bandwidths)


def compute_log_ise_ratio(cells, auto_constants, detector_constants):
    """Return the mean log of `auto`'s ISE over that of the best fixed bandwidth."""

    def select(x):
        coarsening = detect_coarsening(Sample(x), constants=detector_constants)
        return spectral.select_auto(coarsening, UNBOUNDED, SelectorOptions(), auto_constants)

    ratios = [
        sum(loss(select(x)) for x, loss in zip(samples, losses, strict=True)) / best_loss
        for samples, losses, best_loss in cells
    ]
    return np.log(ratios).mean()


def build_counted_sample(x):
    """Return `x` as unique values with counts, so that no trial sorts it again."""
    values, counts = np.unique(x, return_counts=True)
    return Sample(values, None, counts.astype(float), is_sorted=True)


def build_mass_cases():
    """Return samples, each with the total probability of its point masses."""
    rng = np.random.default_rng(0)
    clean = [
        (x, 0)
        for density in cases.CLEAN_DENSITIES.values()
        for x in cases.draw_clean_rounded_samples(density, 150, rng)
    ]
    known = [
        (cases.draw_sample_with_masses(name, n, rng), sum(masses.values()))
        for name, (_, masses) in cases.MASS_CASES.items()
        for n in np.geomspace(100, 10_000, 20).astype(int)
    ]
    coarsened = [
        (sample.x, sample.mass_fraction)
        for _, samples in draw_coarsened_samples(DESIGN_SCHEMES, (300, 3000), 3)
        for sample in samples
    ]
    return [(build_counted_sample(x), probability) for x, probability in clean + known + coarsened]


def score_detector(cells, mass_cases, constants):
    """Add the costs of false and missed point masses to the log ISE ratio."""
    actual, expected = np.transpose(
        [
            (sum(detect_coarsening(sample, constants=constants).point_masses.values()), probability)
            for sample, probability in mass_cases
        ]
    )
    has_masses = expected > 0
    missed_fractions = (1 - actual[has_masses] / expected[has_masses]).clip(0)
    mass_cost = FALSE_MASS_COST * np.mean(actual[~has_masses] > 0)
    mass_cost += MISSED_MASS_COST * missed_fractions.mean()
    return compute_log_ise_ratio(cells, spectral.CONSTANTS, constants) + mass_cost


def search_coordinates(score, constants, names):
    """Scale each of `names` by `FACTORS`, until no change gains `MIN_GAIN`."""
    best_score = score(constants)
    print(f"current: {best_score:.4f}")
    is_improved = True
    while is_improved:
        is_improved = False
        for name in names:
            for factor in FACTORS:
                value = getattr(constants, name) * factor
                is_integer = type(constants).__annotations__[name] is int
                trial = constants._replace(**{name: round(value) if is_integer else value})
                trial_score = score(trial)
                print(f"{name} = {getattr(trial, name):.4g}: {trial_score:.4f}", flush=True)
                if trial_score < best_score - MIN_GAIN:
                    constants = trial
                    best_score = trial_score
                    is_improved = True
    return constants


@np.errstate(all="ignore")
def main(algorithm, *names):
    cells = list(build_coarsened_cells())
    if algorithm == "auto":
        cells += build_exact_cells()
        constants = spectral.CONSTANTS
        score = partial(compute_log_ise_ratio, cells, detector_constants=detector.CONSTANTS)
    else:
        constants = detector.CONSTANTS
        score = partial(score_detector, cells, build_mass_cases())
    print(search_coordinates(score, constants, names or constants._fields))


if __name__ == "__main__":
    if not sys.argv[1:]:
        main("auto")
        main("detector")
    elif sys.argv[1] in ("auto", "detector"):
        main(*sys.argv[1:])
    else:
        sys.exit(__doc__)
