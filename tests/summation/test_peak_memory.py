"""Peak memory follows the size of the inputs, and not their range or the options."""

import sys
import tracemalloc

import numpy as np
import pytest
import scipy.signal  # noqa: F401 (`modes` imports it, which is no part of a call's memory)

from bwlib import bandwidth, compare, density, estimate_joint_density, kde

pytestmark = pytest.mark.filterwarnings("ignore::bwlib.BandwidthWarning")

SIZE = 10**6
NORMAL = np.random.default_rng(0).standard_normal(SIZE)
UNIFORM = np.random.default_rng(1).random(SIZE)
SKEWED = np.exp(3 * NORMAL)
HUGE_OUTLIER = np.append(NORMAL, 1e300)
LOWEST_OUTLIER = np.append(NORMAL, -sys.float_info.max)
ZERO_INFLATED = np.where(UNIFORM < 0.1, 0.0, NORMAL)
RESAMPLED = np.random.default_rng(2).choice(NORMAL, SIZE)
COUNTS = np.random.default_rng(3).integers(1, 4, SIZE)
CAUCHY = np.random.default_rng(4).standard_cauchy(SIZE)
POLE = NORMAL**2
ALL_OPTIONS = {"weights": UNIFORM, "counts": COUNTS, "period": 3, "chain": True}

#: Each call, and the number of its input or output arrays of `SIZE` values.
CALLS = {
    "skewed ppf": (lambda: kde(SKEWED).ppf(0.5), 1),
    "skewed modes": (lambda: kde(SKEWED).modes(), 1),
    "skewed hdi": (lambda: kde(SKEWED).hdi(), 1),
    "skewed cdf": (lambda: kde(SKEWED).cdf(SKEWED), 2),
    "skewed compact cdf": (lambda: kde(SKEWED, kernel="tricube").cdf(SKEWED[:1000]), 1),
    "weighted ppf": (lambda: kde(SKEWED, weights=UNIFORM).ppf(0.5), 2),
    "cdf at many points": (lambda: kde(NORMAL[:1000]).cdf(NORMAL), 1),
    "sf at many points": (lambda: kde(NORMAL[:1000]).sf(NORMAL), 1),
    "many reflections": (lambda: kde(UNIFORM[:1000], 1, bounds=(0, 1)).pdf(UNIFORM), 1),
    "period at many points": (lambda: kde(UNIFORM[:1000], period=1).pdf(UNIFORM), 1),
    "long grid": (lambda: kde(NORMAL[:1000]).grid(SIZE), 1),
    "band": (lambda: kde(NORMAL).band(NORMAL[:100]), 1),
    "weighted band": (lambda: kde(NORMAL, weights=UNIFORM).band(NORMAL[:100]), 2),
    "band at many points": (lambda: kde(NORMAL[:1000]).band(NORMAL), 2),
    "huge outlier": (lambda: kde(HUGE_OUTLIER).ppf(0.5), 1),
    "lowest outlier": (lambda: kde(LOWEST_OUTLIER).ppf(0.5), 1),
    "lscv with outlier": (lambda: bandwidth(LOWEST_OUTLIER, "lscv"), 1),
    "bandwidth with bounds": (lambda: bandwidth(SKEWED, bounds=(0, None)), 1),
    "compare with bounds": (lambda: compare(UNIFORM, bounds=(0, 1)), 1),
    "compare with outlier": (lambda: compare(LOWEST_OUTLIER), 1),
    "period": (lambda: kde(NORMAL, period=3), 1),
    "period on resample": (lambda: kde(RESAMPLED, period=3), 1),
    "sj with period": (lambda: kde(NORMAL, "sj", period=3), 1),
    "sj with period and counts": (lambda: kde(NORMAL, "sj", period=3, counts=COUNTS), 2),
    "compare with period": (lambda: compare(NORMAL, ["sj", "auto"], period=3), 1),
    "bound at pole": (lambda: kde(POLE, bounds=(0, None)), 1),
    "all options": (lambda: kde(NORMAL, **ALL_OPTIONS), 3),
    "point mass": (lambda: kde(ZERO_INFLATED), 1),
    "weighted point mass": (lambda: kde(ZERO_INFLATED, weights=UNIFORM), 2),
    "density with outlier": (lambda: density(HUGE_OUTLIER), 1),
    "skewed entropy": (lambda: kde(SKEWED).entropy(), 1),
    "bounded variance": (lambda: kde(CAUCHY, 0.01, bounds=(CAUCHY.min(), None)).var(), 1),
    "far sf": (lambda: kde(NORMAL).sf([5, 5.5, 6]), 1),
    "logpdf beside outlier": (lambda: kde(HUGE_OUTLIER).logpdf([9e299, 1e300, 2e300]), 1),
    "bounded sample": (lambda: kde(UNIFORM[:1000], bounds=(0, 1)).sample(SIZE), 1),
    "joint with point mass": (lambda: estimate_joint_density(ZERO_INFLATED, CAUCHY), 2),
}


@pytest.mark.parametrize("name", CALLS)
def test_call_million_values_uses_at_most_six_times_inputs(name):
    call, array_count = CALLS[name]
    tracemalloc.start()
    try:
        call()
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes <= 6 * array_count * NORMAL.nbytes
