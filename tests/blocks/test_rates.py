import numpy as np
import pytest

from dynsbm_cli.blocks.rates import smooth_rates, step_variance_of
from dynsbm_cli.blocks.smoother import filter_paths

T = 12
WINDOWS = np.array([*range(6), *range(9, 15)])


def test_smoother_equals_a_dense_solve():
    rng = np.random.default_rng(0)
    values, precision, steps = rng.normal(size=T), rng.random(T), rng.random(T) + 0.1
    precision[[0, 5]] = 0
    difference = np.diff(np.eye(T), axis=0)
    joint = np.diag(precision) + difference.T @ np.diag(1 / steps[1:]) @ difference
    filtered = filter_paths(values[:, None], precision[:, None], np.tile(steps[:, None], T))
    mean = filtered.paths()
    assert mean[:, 0] == pytest.approx(np.linalg.solve(joint, precision * values))
    response = filtered.paths(np.eye(T)) - mean
    assert response @ response.T == pytest.approx(np.linalg.inv(joint))


def test_rates_minimise_the_objective():
    """Its gradient, by finite differences, is zero at the paths found."""
    rng, chi = np.random.default_rng(1), 4.0
    exposure = rng.uniform(5, 50, (T, 1))
    counts = rng.poisson(exposure * np.linspace(0.1, 1, T)[:, None])

    def objective(logs):
        penalty = chi * (np.diff(logs[:, 0]) ** 2 / np.diff(WINDOWS)).sum()
        return (exposure * np.exp(logs) - counts * logs).sum() + penalty

    logs = np.log(smooth_rates(counts, exposure, WINDOWS, step_variance_of(chi), rounds=20).rates)
    nudges = 1e-5 * np.eye(T)[:, :, None]
    gradient = [(objective(logs + nudge) - objective(logs - nudge)) / 2e-5 for nudge in nudges]
    assert gradient == pytest.approx(np.zeros(T), abs=1e-4)


@pytest.mark.parametrize("deviation", [0.03, 0.3])
def test_the_step_variance_is_learnt(deviation):
    rng = np.random.default_rng(2)
    exposure = np.full((T, 60), 2000.0)
    counts = rng.poisson(exposure * np.exp(rng.normal(0, deviation, exposure.shape).cumsum(0)))
    learnt = smooth_rates(counts, exposure, np.arange(T)).step_variance
    assert deviation**2 / 3 < learnt < deviation**2 * 3
