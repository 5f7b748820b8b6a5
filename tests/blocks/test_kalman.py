"""The filter, the smoother and the regression, against the same model as one dense Gaussian."""

import numpy as np
import pytest

from dynsbm_cli.blocks.paths.kalman import FADING, VAGUE, Variances
from dynsbm_cli.blocks.structural.regression import regress

rng = np.random.default_rng(0)
WINDOWS = np.array([0, 1, 2, 5, 6, 7, 8, 10, 11])
T, SHARE = len(WINDOWS), 0.6
NOISE, STEPS = rng.uniform(0.1, 1, (2, T)) * [~np.isin(range(T), [0, 4]), np.ones(T)]
VALUES, X = rng.normal(size=T), rng.normal(size=(T, 2))
FIT = regress(
    np.column_stack([VALUES, X])[None],
    Variances(NOISE[None], STEPS[None], np.array([SHARE]), FADING ** np.diff(WINDOWS, prepend=0)),
)

SUMS = np.tril(np.ones((T, T)))
PATH = VAGUE + SUMS * STEPS @ SUMS.T + X @ X.T
SLOW = FADING ** np.abs(WINDOWS[:, None] - WINDOWS) * np.sqrt(np.outer(NOISE, NOISE))
SEEN = np.ix_(NOISE > 0, NOISE > 0)
COVARIANCE = (PATH + SHARE * SLOW + (1 - SHARE) * np.diag(NOISE))[SEEN]
INVERSE = np.zeros((T, T))
INVERSE[SEEN] = np.linalg.inv(COVARIANCE)


def test_likelihood():
    assert FIT.squares[0] == pytest.approx(VALUES @ INVERSE @ VALUES)
    assert FIT.log_determinant[0] == pytest.approx(np.linalg.slogdet(COVARIANCE)[1])


def test_path():
    mean, variance = FIT.path()
    assert mean[0] == pytest.approx(PATH @ INVERSE @ VALUES)
    assert variance[0] == pytest.approx(np.diag(PATH - PATH @ INVERSE @ PATH))


def test_further_steps():
    score, information = FIT.steps()
    assert score[0] == pytest.approx(SUMS.T @ INVERSE @ VALUES)
    assert information[0] == pytest.approx(np.diag(SUMS.T @ INVERSE @ SUMS))


def test_a_forecast_of_the_last_period_is_its_path():
    forecast = FIT.ending().forecast(np.array([[[1.0, 0.0]]]), X[None, -1:])
    assert np.ravel(forecast) == pytest.approx([part[0, -1] for part in FIT.path()])
