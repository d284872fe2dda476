"""The own-data notebook, with its first cell edited as a reader would edit it."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.random import default_rng

import bwlib
from bwlib.studies import report

NOTEBOOK_PATH = Path(__file__).parents[2] / "notebooks" / "own_data.ipynb"
COLUMN_NAME = r"<b>cost</b> in $\nonsense$"
NORMAL = default_rng(0).normal(size=500)
OPTIONAL_TOPICS = {"Rounding", "Heaping", "Point mass", "Lower boundary", "Upper boundary"}


@pytest.fixture
def run_notebook(monkeypatch, tmp_path):
    """A function that runs the notebook on `entries` and returns its namespace.

    The key ``topics`` then maps each topic of the findings to its sentences.
    """
    monkeypatch.setattr(report, "say", lambda text: None)
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")

    def run(entries, last_source="findings = ", **settings):
        table = pd.DataFrame({"id": range(len(entries)), COLUMN_NAME: entries})
        table.to_csv("data.csv", index=False)
        cells = json.loads(NOTEBOOK_PATH.read_text(encoding="utf-8"))["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        for name, value in {"path": "data.csv", "column": COLUMN_NAME, **settings}.items():
            line = f"{name} = {value!r}".replace("\\", r"\\")
            sources[0], edit_count = re.subn(f"(?m)^{name} = .*", line, sources[0])
            assert edit_count == 1
        namespace = {}
        for source in sources:
            exec(source, namespace)
            if last_source in source:
                break
        topics = {}
        for finding in namespace["findings"]:
            topic, sentence = finding.removeprefix("**").split(".** ")
            topics[topic] = topics.get(topic, "") + sentence
        return namespace | {"topics": topics}

    with plt.rc_context():
        yield run


def draw_heaped_heights():
    heights = default_rng(1).normal(172, 9, 2000)
    return np.where(default_rng(2).random(2000) < 0.4, 5 * (heights / 5).round(), heights.round())


def parse_effective_size(topics):
    return int(re.sub(r"\D", "", topics["Effective sample size"]))


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (NORMAL, set()),
        (np.r_[NORMAL, np.nan, np.inf], set()),
        ((10 * NORMAL).round().astype(int), {"Rounding"}),
        (draw_heaped_heights(), {"Rounding", "Heaping"}),
        (np.r_[NORMAL, np.zeros(100)], {"Point mass"}),
        (default_rng(0).uniform(size=2000), {"Lower boundary", "Upper boundary"}),
    ],
)
def test_findings_known_column_has_expected_topics(run_notebook, entries, expected):
    topics = run_notebook(entries)["topics"]
    assert OPTIONAL_TOPICS & set(topics) == expected
    assert f"{bwlib.bandwidth(entries, nan_policy='omit'):.4g}" in topics["Bandwidth"]


@pytest.mark.parametrize("settings", [{}, {"bounds": (0, None)}, {"period": 24}])
def test_notebook_edited_first_cell_runs_to_the_end(run_notebook, settings):
    namespace = run_notebook(12 + NORMAL, "comparison.plot", **settings)
    assert namespace["comparison"]["auto"] == namespace["kernel_fit"].h


def test_notebook_with_two_values_returns_estimate(run_notebook):
    assert run_notebook([-3, 8])["fit"].cdf(2.5) == pytest.approx(0.5, abs=0.01)


def test_findings_given_bound_is_used_and_not_reported(run_notebook):
    topics = run_notebook(abs(NORMAL), bounds=(0, None))["topics"]
    assert "Lower boundary" not in topics
    assert f"{bwlib.bandwidth(abs(NORMAL), bounds=(0, None)):.4g}" in topics["Bandwidth"]


def test_notebook_rounded_waiting_times_keep_the_given_bound(run_notebook):
    fit = run_notebook(default_rng(0).exponential(5, 5000).round(), bounds=(0, None))["fit"]
    assert fit.cdf(-1e-9) == 0
    assert fit.pdf(1.0) == pytest.approx(np.exp(-1 / 5) / 5, rel=0.15)


def test_findings_with_two_clusters_report_two_modes(run_notebook):
    assert "has 2," in run_notebook(np.r_[NORMAL, NORMAL + 6])["topics"]["Modes"]


def test_findings_point_mass_at_the_mode_leaves_one_mode(run_notebook):
    hours = default_rng(0).normal(38, 9, 3000).round()
    hours[:1050] = 40
    topics = run_notebook(hours)["topics"]
    assert "has 1," in topics["Modes"]
    assert f"({np.mean(hours == 40):.1%}) are exactly 40." in topics["Point mass"]


def test_findings_of_adult_hours_report_observed_fraction(run_notebook):
    topics = run_notebook(bwlib.datasets.load("adult")["hours_per_week"])["topics"]
    assert "15,217 rows (46.7%) are exactly 40." in topics["Point mass"]


def test_findings_of_zero_rainfall_report_point_mass_and_no_code(run_notebook):
    topics = run_notebook(bwlib.datasets.load("weather")["precip"])["topics"]
    assert "are exactly 0." in topics["Point mass"]
    assert "missing" not in str(topics)


def test_notebook_missing_code_in_read_options_is_omitted(run_notebook):
    entries = np.r_[NORMAL, np.full(10, -999)]
    assert "10 rows (2.0%) are exactly -999." in run_notebook(entries)["topics"]["Point mass"]
    assert "Point mass" not in run_notebook(entries, read_options={"missing": [-999]})["topics"]


@pytest.mark.parametrize("level_count", [2, 5])
def test_findings_of_ratings_report_distinct_value_count(run_notebook, level_count):
    topics = run_notebook(default_rng(0).integers(level_count, size=500))["topics"]
    assert f"have {level_count} distinct values" in topics["Distinct values"]


def test_findings_tripled_rows_have_the_original_effective_size(run_notebook):
    size = parse_effective_size(run_notebook(NORMAL.repeat(3))["topics"])
    assert size == pytest.approx(len(NORMAL), rel=0.2)


@pytest.mark.parametrize(
    ("seed", "period"),
    [
        *((seed, None) for seed in range(4)),
        *((seed, 360) for seed in range(4)),
    ],
)
def test_findings_independent_rounded_directions_keep_their_size(run_notebook, seed, period):
    directions = np.degrees(default_rng(seed).vonmises(0.5, 1.5, 5000)).round(-1) % 360
    assert parse_effective_size(run_notebook(directions, period=period)["topics"]) > 0.8 * 5000


@pytest.mark.parametrize(("entries", "cause"), [([1, 1], "constant"), (["NA"], "no numbers")])
def test_notebook_unusable_column_raises_with_cause(run_notebook, entries, cause):
    with pytest.raises(ValueError, match=cause):
        run_notebook(entries)
