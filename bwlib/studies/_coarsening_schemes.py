"""Coarsening schemes for simulated samples, and the true error of estimates from their output."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from itertools import product
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from bwlib.studies._results import RESULTS_DIRECTORY
from bwlib.studies._runner import BEST
from bwlib.studies.densities import HELD_OUT, MARRON_WAND, Density, FloatArray


class Rows(NamedTuple):
    """Values in units of the density's standard deviation, and which belong to point masses."""

    x: FloatArray
    is_mass: NDArray[np.bool_]
    #: The other rows come from the density truncated to these limits.
    limits: tuple[float, float] = (-np.inf, np.inf)


#: A scheme never changes its argument.
Scheme = Callable[[Rows, Generator], Rows]


def _map_values(function: Callable[[FloatArray, Generator], FloatArray]) -> Scheme:
    """Build the scheme that applies `function` to the values."""
    return lambda rows, rng: rows._replace(x=function(rows.x, rng))


def _select_rows(draw_indices: Callable[[int, Generator], NDArray[np.intp]]) -> Scheme:
    """Build the scheme that keeps the rows which `draw_indices` returns for their number."""

    def apply(rows: Rows, rng: Generator) -> Rows:
        indices = draw_indices(len(rows.x), rng)
        return rows._replace(x=rows.x[indices], is_mass=rows.is_mass[indices])

    return apply


def _round_to_step(x: FloatArray, step: FloatArray | float) -> FloatArray:
    return np.round(x / step) * step


def compose(*schemes: Scheme) -> Scheme:
    """Apply `schemes` in order."""
    return lambda rows, rng: reduce(lambda result, scheme: scheme(result, rng), schemes, rows)


def round_to(*steps: float, probabilities: tuple[float, ...] | None = None) -> Scheme:
    """Round each row to one of `steps`, drawn with `probabilities`. A step of 0 is exact."""

    def apply(x: FloatArray, rng: Generator) -> FloatArray:
        step = rng.choice(steps, len(x), p=probabilities)
        return np.where(step > 0, _round_to_step(x, np.where(step > 0, step, 1)), x)

    return _map_values(apply)


def keep_digits(digit_count: int, offset: float = 0) -> Scheme:
    """Keep `digit_count` significant digits of each value plus `offset`."""

    def apply(x: FloatArray, _: Generator) -> FloatArray:
        exponent = np.floor(np.log10(abs(x + offset) + 1e-300))
        return _round_to_step(x + offset, 10 ** (exponent + 1 - digit_count)) - offset

    return _map_values(apply)


def round_arcsinh(step: float, scale: float) -> Scheme:
    """Round on a scale that is linear near zero and logarithmic beyond `scale`."""
    return _map_values(
        lambda x, _: scale * np.sinh(_round_to_step(np.arcsinh(x / scale), step / scale))
    )


def group_in_brackets(first_width: float, growth: float) -> Scheme:
    """Replace values by the midpoints of brackets, each `growth` times as wide as the last."""

    def apply(x: FloatArray, _: Generator) -> FloatArray:
        edges = x.min() + first_width * (growth ** np.arange(200) - 1) / (growth - 1)
        above = edges.searchsorted(x, "right")
        return (edges[above - 1] + edges[above]) / 2

    return _map_values(apply)


def add_jitter(std: float) -> Scheme:
    """Add normal noise with the standard deviation `std`."""
    return _map_values(lambda x, rng: x + rng.normal(0, std, len(x)))


def add_round_off_error(magnitude: float = 1e3) -> Scheme:
    """Add and then subtract a random number of up to `magnitude`."""

    def apply(x: FloatArray, rng: Generator) -> FloatArray:
        offsets = rng.uniform(0, magnitude, len(x))
        return x + offsets - offsets

    return _map_values(apply)


def centre_groups(group_count: int) -> Scheme:
    """Shift each of `group_count` groups of rows to have the overall mean."""

    def apply(x: FloatArray, _: Generator) -> FloatArray:
        groups = np.arange(len(x)) % group_count
        return x - (np.bincount(groups, x) / np.bincount(groups))[groups] + x.mean()

    return _map_values(apply)


def resample(ratio: float = 1) -> Scheme:
    """Draw the rows with replacement from the first 1 / `ratio` of them."""
    return _select_rows(lambda size, rng: rng.integers(int(size / ratio), size=size))


def repeat_rows(probability: float) -> Scheme:
    """Repeat the previous row with this `probability`, as a rejected Metropolis step does."""
    return _select_rows(
        lambda size, rng: np.maximum.accumulate(np.arange(size) * (rng.random(size) > probability))
    )


def impute(probability: float, statistic: Callable[[FloatArray], float]) -> Scheme:
    """Replace each row, with this `probability`, by a `statistic` of all: a point mass."""

    def apply(rows: Rows, rng: Generator) -> Rows:
        is_replaced = rng.random(len(rows.x)) < probability
        x = np.where(is_replaced, statistic(rows.x), rows.x)
        return rows._replace(x=x, is_mass=rows.is_mass | is_replaced)

    return apply


def clip_to_quantiles(low: float, high: float) -> Scheme:
    """Move the values beyond the quantiles `low` and `high` to them, which makes point masses."""

    def apply(rows: Rows, _: Generator) -> Rows:
        lower, upper = np.quantile(rows.x, (low, high), method="nearest")
        x = rows.x.clip(lower, upper)
        return Rows(x, rows.is_mass | (x != rows.x), (lower, upper))

    return apply


_ROUND_FINELY = round_to(1 / 12)
#: The schemes to which the constants were fitted. Steps are in standard deviations.
DESIGN_SCHEMES: dict[str, Scheme] = {
    "exact": compose(),
    "rounded finely": _ROUND_FINELY,
    "rounded coarsely": round_to(0.4),
    "some off the grid": round_to(1 / 12, 0, probabilities=(0.97, 0.03)),
    "some on half steps": round_to(1 / 8, 1 / 16, probabilities=(0.94, 0.06)),
    "two precisions": round_to(0.02, 0.2),
    "heaps": round_to(0.08, 0.4, 0.8, probabilities=(0.7, 0.2, 0.1)),
    "two units": round_to(0.1, 0.254, probabilities=(0.7, 0.3)),
    "significant digits": keep_digits(2),
    "transformed": round_arcsinh(0.08, 1),
    "brackets": group_in_brackets(0.1, 1.12),
    "rounded, jittered": compose(_ROUND_FINELY, add_jitter(1e-6)),
    "rounded, round-off error": compose(_ROUND_FINELY, add_round_off_error()),
    "rounded, centred": compose(_ROUND_FINELY, centre_groups(2)),
    "rounded, imputed": compose(_ROUND_FINELY, impute(0.03, np.mean)),
    "resampled": resample(),
    "rounded, resampled": compose(_ROUND_FINELY, resample()),
    "repeated": repeat_rows(0.6),
    "point mass": impute(0.3, lambda _: 0),
    "mass with round-off error": compose(impute(0.6, lambda _: 0), add_round_off_error()),
    "clipped": clip_to_quantiles(0.05, 0.9),
    "rounded to a quarter": round_to(0.25),
    "half exact": round_to(0, 0.3),
    "three units": round_to(0.05, 0.11, 0.317),
    "heaps, resampled": compose(round_to(0.05, 0.25, probabilities=(0.6, 0.4)), resample(2)),
    "digits with an offset": keep_digits(2, 9),
    "digits, repeated": compose(keep_digits(2), repeat_rows(0.5)),
    "transformed, jittered": compose(round_arcsinh(0.05, 0.5), add_jitter(1e-4)),
    "brackets, point mass": compose(group_in_brackets(0.05, 1.08), impute(0.2, np.min)),
    "rounded, wider jitter": compose(round_to(0.2), add_jitter(2e-3)),
    "centred in five groups": compose(round_to(0.15), centre_groups(5)),
    "rounded, median imputed": compose(round_to(0.1), impute(0.1, np.median)),
    "rounded, clipped": compose(round_to(0.06), clip_to_quantiles(0, 0.92)),
    "resampled, jittered": compose(resample(3), add_jitter(1e-8)),
    "point mass, resampled": compose(impute(0.15, np.median), resample()),
    "heaps, clipped": compose(
        round_to(0.07, 0.35, probabilities=(0.65, 0.35)), clip_to_quantiles(0.03, 0.95)
    ),
    "heaps, imputed": compose(
        round_to(0.06, 0.3, probabilities=(0.75, 0.25)), impute(0.08, np.mean)
    ),
    "two units, clipped": compose(round_to(0.08, 0.176), clip_to_quantiles(0.04, 1)),
    "brackets, repeated": compose(group_in_brackets(0.06, 1.06), repeat_rows(0.3)),
    "transformed, resampled": compose(round_arcsinh(0.12, 1.5), resample(1.5)),
    "digits, point mass": compose(keep_digits(2, 5), impute(0.12, np.max)),
    "two precisions, jittered": compose(round_to(0.04, 0.2), add_jitter(3e-4)),
    "rounded, minimum imputed": compose(round_to(0.15), impute(0.25, np.min)),
    "heaps, repeated": compose(round_to(0.05, 0.5, probabilities=(0.8, 0.2)), repeat_rows(0.25)),
    "two units, imputed": compose(round_to(0.07, 0.154), impute(0.06, np.mean)),
    "transformed, clipped": compose(round_arcsinh(0.06, 2), clip_to_quantiles(0, 0.88)),
    "digits, resampled": compose(keep_digits(2, 6), resample(1.3)),
    "partly exact, point mass": compose(
        round_to(0, 0.2, probabilities=(0.3, 0.7)), impute(0.15, np.max)
    ),
}
#: Schemes to which no constant is fitted.
VALIDATION_SCHEMES: dict[str, Scheme] = {
    "heaps, maximum imputed": compose(
        round_to(0.05, 0.25, probabilities=(0.7, 0.3)), impute(0.1, np.max)
    ),
    "two units, repeated": compose(round_to(0.06, 0.132), repeat_rows(0.35)),
    "digits, imputed": compose(keep_digits(2, 4), impute(0.05, np.mean)),
    "brackets, clipped": compose(group_in_brackets(0.04, 1.04), clip_to_quantiles(0.1, 1)),
    "centred, resampled": compose(round_to(0.12), centre_groups(3), resample(1.2)),
    "transformed, point mass": compose(round_arcsinh(0.1, 0.8), impute(0.2, lambda _: 0)),
}
#: One smooth mode, two modes, a long tail and a sharp peak.
DENSITIES: dict[str, Density] = {
    "gaussian": MARRON_WAND["gaussian"],
    "skewed_bimodal": MARRON_WAND["skewed_bimodal"],
    "gamma": HELD_OUT["gamma"],
    "kurtotic_unimodal": MARRON_WAND["kurtotic_unimodal"],
}

#: The sample sizes of the book's study, and its trials for each list of schemes.
STUDY_SIZES = (300, 3000)
STUDY_SETS = {"training": (DESIGN_SCHEMES, 3), "validation": (VALIDATION_SCHEMES, 12)}
#: The errors of peers that the book does not install, from tests/benchmarks/coarsened.py.
PEERS_PATH = RESULTS_DIRECTORY / "coarsened_peers.csv.gz"

#: The error is integrated over this many bins, which span this many standard deviations.
_BIN_COUNT = 2**13
_SPAN = 32
_BIN_WIDTH = _SPAN / _BIN_COUNT
#: The bandwidths, in standard deviations, at which the error is computed.
_BANDWIDTHS = np.geomspace(2 * _BIN_WIDTH, 2, 81)
_OMEGA = 2 * np.pi * np.fft.rfftfreq(_BIN_COUNT, _BIN_WIDTH)
_KERNEL_TRANSFORMS = np.exp(-0.5 * np.minimum(np.outer(_BANDWIDTHS, _OMEGA), 20) ** 2)
_SQUARED_TRANSFORMS = _KERNEL_TRANSFORMS**2


class CoarsenedSample:
    """A sample `x` of size `n` from `density`, after `scheme`, and the true error of estimates.

    A point mass has no density. So a bandwidth is scored by the kernel estimate from the other
    rows, against their own part of `density`.
    """

    def __init__(self, density: Density, scheme: Scheme, n: int, rng: Generator) -> None:
        mean, variance = density.cumulants()[:2]
        std = np.sqrt(variance)
        rows = scheme(Rows(density.sample(n, rng) / std, np.zeros(n, bool)), rng)
        self.x = std * rows.x
        #: The fraction of the rows that belong to point masses.
        self.mass_fraction = rows.is_mass.mean()
        #: The bandwidths at which the error is computed. Between them it is interpolated.
        self.bandwidths = std * _BANDWIDTHS
        origin = mean / std - _SPAN / 2
        edges = origin + (np.arange(_BIN_COUNT + 1) - 0.5) * _BIN_WIDTH
        probabilities = np.diff(density.cdf(std * edges.clip(*rows.limits)))
        probabilities /= probabilities.sum()
        self._bin_width = std * _BIN_WIDTH
        self._bin_centres = std * (edges[:-1] + _BIN_WIDTH / 2)
        self._true_pdf = probabilities / self._bin_width

        positions = (rows.x[~rows.is_mass] - origin).clip(0, _SPAN) / _BIN_WIDTH
        bins, fractions = np.divmod(positions, 1)
        nodes = np.r_[bins, bins + 1].astype(int) % _BIN_COUNT
        binned = np.bincount(nodes, np.r_[1 - fractions, fractions], _BIN_COUNT) / len(positions)
        observed, true = np.fft.rfft([binned, probabilities])
        # By Parseval's identity. The frequency zero, which this counts twice, has no error.
        squares = _SQUARED_TRANSFORMS @ abs(observed) ** 2 + np.sum(abs(true) ** 2)
        products = _KERNEL_TRANSFORMS @ (observed * true.conj()).real
        self._log_errors = np.log((squares - 2 * products) * 2 / (_SPAN * std))

    def compute_kde_ise(self, h: ArrayLike) -> FloatArray:
        """Compute the ISE at `h`. It grows as 1 / h below `bandwidths`, and is flat above."""
        errors = np.exp(np.interp(np.log(h), np.log(self.bandwidths), self._log_errors))
        return errors * np.maximum(self.bandwidths[0] / np.asarray(h), 1)

    def compute_curve_ise(self, pdf: Callable[[FloatArray], Any]) -> float:
        """Compute the ISE of `pdf`, which is fitted to every row and leaves out the masses."""
        conditional_pdf = pdf(self._bin_centres) / (1 - self.mass_fraction)
        return float(np.sum((conditional_pdf - self._true_pdf) ** 2) * self._bin_width)


def draw_coarsened_samples(
    schemes: Mapping[str, Scheme], sizes: Iterable[int], trials: int
) -> Iterable[tuple[tuple[str, str, int], list[CoarsenedSample]]]:
    """Yield each (scheme, density, size) with its samples, which are seeded by those names."""
    for n, scheme, density in product(sizes, schemes, DENSITIES):
        rng = np.random.default_rng(crc32(f"{scheme} {density} {n}".encode()))
        samples = [
            CoarsenedSample(DENSITIES[density], schemes[scheme], n, rng) for _ in range(trials)
        ]
        yield (scheme, density, n), samples


def simulate_coarsening(
    methods: Mapping[str, Callable[[FloatArray], Any]],
    schemes: Mapping[str, Scheme],
    sizes: Iterable[int],
    trials: int,
) -> pd.DataFrame:
    """Return the ISE of each method on each sample, in the format that `excess` takes.

    A method returns a bandwidth, or an estimate with a `pdf`. The baseline is the best fixed
    bandwidth for each scheme, density and size. The column `scheme` names the scheme.
    """
    records = []
    for (scheme, density, n), samples in draw_coarsened_samples(schemes, sizes, trials):
        bandwidths = samples[0].bandwidths
        errors = [sample.compute_kde_ise(bandwidths) for sample in samples]
        best_h = bandwidths[np.sum(errors, axis=0).argmin()]
        for (trial, sample), label in product(enumerate(samples), [BEST, *methods]):
            result = best_h if label == BEST else methods[label](sample.x)
            is_curve = hasattr(result, "pdf")
            loss = (
                sample.compute_curve_ise(result.pdf) if is_curve else sample.compute_kde_ise(result)
            )
            records.append(
                (scheme, f"{density}, {scheme}", n, "gaussian", trial, label, float(loss))
            )
    columns = ["scheme", "density", "n", "kernel", "trial", "method", "loss"]
    return pd.DataFrame(records, columns=columns)


def run_study(methods: Mapping[str, Callable[[FloatArray], Any]]) -> pd.DataFrame:
    """Run `simulate_coarsening` on each of `STUDY_SETS`, which the column `set` names."""
    return pd.concat(
        simulate_coarsening(methods, schemes, STUDY_SIZES, trials).assign(set=name)
        for name, (schemes, trials) in STUDY_SETS.items()
    )
