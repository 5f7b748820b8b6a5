"""The smoother's regressors, against the same model written as one dense Gaussian."""

import numpy as np
import pytest

from dynsbm_cli.blocks.smoother import regress_paths

T = 12


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    precision = rng.uniform(1, 9, (T, 3))
    precision[[0, 5, -2, -1], 1] = 0
    design = np.column_stack([np.arange(T) / T, rng.normal(size=T)])
    steps = rng.uniform(0.01, 0.3, (T, 3))
    return rng.normal(size=(T, 3)), precision, steps, design, rng.uniform(0.1, 2, (3, 2))


def dense(values, precision, steps, design, prior):
    """The posterior of the levels and then the coefficients, and the map to the whole path."""
    differences, path = np.diff(np.eye(T), axis=0), np.hstack([np.eye(T), design])
    information = path.T @ (precision[:, None] * path) + np.diag([*np.zeros(T), *prior])
    information[:T, :T] += differences.T @ (differences / steps[1:, None])
    covariance = np.linalg.inv(information)
    return covariance @ path.T @ (precision * values), covariance, path


@pytest.mark.parametrize("s", range(3))
def test_coefficients_and_paths_match(problem, s):
    values, precision, steps, design, prior = problem
    fit = regress_paths(*problem)
    mean, covariance, path = dense(values[:, s], precision[:, s], steps[:, s], design, prior[s])
    assert fit.coefficients[s] == pytest.approx(mean[T:])
    assert fit.covariance[s] == pytest.approx(covariance[T:, T:])
    assert fit.moments()[0][:, s] == pytest.approx(path @ mean)
    assert fit.moments()[1][:, s] == pytest.approx(np.diag(path @ covariance @ path.T))
    forecast = np.array(fit.forecast(np.tile(design[-1], (3, 1))))[:, s]
    assert forecast == pytest.approx([path[-1] @ mean, path[-1] @ covariance @ path[-1]])


@pytest.mark.parametrize("t", [2, 7])
def test_a_jump_is_one_more_regressor(problem, t):
    values, precision, steps, design, prior = problem
    score, information = regress_paths(*problem).jumps()
    wider = np.column_stack([design, np.arange(T) >= t]), np.pad(prior, ((0, 0), (0, 1)))
    fit = regress_paths(values, precision, steps, *wider)
    assert score[t] / information[t] == pytest.approx(fit.coefficients[:, -1])
    assert 1 / information[t] == pytest.approx(fit.covariance[:, -1, -1])


def test_draws_have_the_posterior_moments(problem):
    fit, rng = regress_paths(*problem), np.random.default_rng(1)
    draws = np.array([fit.draw(rng) for _ in range(3000)])
    mean, variance = fit.moments()
    assert draws.mean(0) == pytest.approx(mean, abs=0.06)
    assert draws.var(0) == pytest.approx(variance, rel=0.12)
