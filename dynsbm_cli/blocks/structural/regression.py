"""Paths with regressors, by generalised least squares on the Kalman filter's innovations."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.paths.kalman import Filtered, Smoothed, Variances, filter_paths, smooth_paths


class Ending(NamedTuple):
    """All that a forecast needs of a regression."""

    state: np.ndarray  # series × 2: the last level and slow noise
    state_covariance: np.ndarray  # given the coefficients
    regressor_state: np.ndarray  # series × 2 × regressors: what the filter made of each regressor
    coefficients: np.ndarray
    covariance: np.ndarray

    def forecast(
        self, loadings: np.ndarray, regressors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Means and variances of `loadings` × state + `regressors` × coefficients."""
        mean = np.matvec(loadings, self.state) + np.matvec(regressors, self.coefficients)
        unexplained = regressors - loadings @ self.regressor_state
        variance = np.vecdot(unexplained @ self.covariance, unexplained)
        return mean, variance + np.vecdot(loadings @ self.state_covariance, loadings)


@dataclass(frozen=True, eq=False)
class Regression:
    """Variances are up to each series' scale."""

    columns: np.ndarray  # series × periods × (1 + regressors); the values come first
    variances: Variances
    filtered: Filtered
    coefficients: np.ndarray  # series × regressors
    covariance: np.ndarray  # theirs
    squares: np.ndarray  # series: the weighted sum of squared residuals
    log_determinant: np.ndarray  # series: of the values' covariance

    @cached_property
    def smoothed(self) -> Smoothed:
        return smooth_paths(self.filtered, self.variances)

    @property
    def unexplained(self) -> np.ndarray:
        """What of each regressor the level does not take up."""
        return self.columns[..., 1:] - self.smoothed.level[..., 1:]

    def path(self) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance of the level plus the regression."""
        mean, variance = self.combine(self.unexplained)
        return self.smoothed.level[..., 0] + mean, np.maximum(self.smoothed.variance, 0) + variance

    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The score and the information of a further step in the level, at each period."""
        score = self.smoothed.score
        explained, lost = self.combine(score[..., 1:])
        return score[..., 0] - explained, self.smoothed.information - lost

    def ending(self) -> Ending:
        state = self.filtered.state
        own = state[..., 0] - np.matvec(state[..., 1:], self.coefficients)
        return Ending(
            own, self.filtered.covariance, state[..., 1:], self.coefficients, self.covariance
        )

    def combine(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and variances of `weights` (series × n × regressors) × coefficients."""
        mean = np.matvec(weights, self.coefficients)
        return mean, np.vecdot(weights @ self.covariance, weights)


def regress(
    columns: np.ndarray, variances: Variances, drift: np.ndarray | float = 1.0
) -> Regression:
    """Coefficients have standard normal priors, but the first has the variance `drift`.

    `drift` may have an axis before that of the series, which the results then have too.
    """
    filtered = filter_paths(columns, variances)
    innovations, precision = filtered.innovations, filtered.precision
    gram = np.ascontiguousarray(innovations.mT) * precision[:, None] @ innovations
    log_determinant = -np.log(np.where(precision > 0, precision, 1)).sum(1)
    first = np.arange(columns.shape[2] - 1) == 0
    prior = np.where(first, np.maximum(drift, 1e-12)[..., None], 1)
    posterior = gram[:, 1:, 1:] + np.eye(len(first)) / prior[..., None]
    covariance, log_volume = _inverse(posterior)
    coefficients = np.matvec(covariance, gram[:, 1:, 0])
    squares = np.maximum(gram[:, 0, 0] - np.vecdot(coefficients, gram[:, 1:, 0]), 0)
    log_determinant = log_determinant + log_volume + np.log(prior[..., 0])
    return Regression(
        columns, variances, filtered, coefficients, covariance, squares, log_determinant
    )


def _inverse(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the log determinants. Most have one entry, on which a call of LAPACK is wasted."""
    if matrices.shape[-1] == 1:
        return 1 / matrices, np.log(matrices[..., 0, 0])
    return np.linalg.inv(matrices), np.linalg.slogdet(matrices)[1]
