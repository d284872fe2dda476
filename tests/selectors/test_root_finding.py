"""The root search on a grid, against roots in closed form."""

import numpy as np
import pytest

from bwlib._selectors.root_finding import find_root_on_grid

GRID = np.linspace(-1, 1, 17)


@pytest.mark.parametrize("tol", [1e-2, 1e-5, 1e-9])
@pytest.mark.parametrize("steepness", [0.1, 5, 1000])
@pytest.mark.parametrize("root", [-0.99, -0.25, 0, 0.337, 0.97])
def test_find_root_on_grid_any_steepness_meets_tol(root, steepness, tol):
    actual = find_root_on_grid(lambda u: np.tanh(steepness * (root - u)), GRID, 0.0, tol)
    assert actual == pytest.approx(root, abs=tol)


@pytest.mark.parametrize(("start", "expected"), [(-0.9, -0.6), (-0.1, -0.6), (0.2, 0.7), (1, 0.7)])
def test_find_root_on_grid_with_two_roots_follows_steps_from_start(start, expected):
    actual = find_root_on_grid(lambda u: (0.7 - u) * (u - 0.05) * (u + 0.6), GRID, start, 1e-6)
    assert actual == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("root", [-3, 3])
def test_find_root_on_grid_with_root_outside_takes_last_step(root):
    assert find_root_on_grid(lambda u: root - u, GRID, 0.0, 1e-3) == pytest.approx(root)
