"""Logistic regression, by Newton's method."""

from typing import NamedTuple

import numpy as np

_TOLERANCE = 1e-12  # of twice the gain that a further step promises
_MOST_STEPS = 100


class Binomials(NamedTuple):
    rows: np.ndarray  # covariates
    tied: np.ndarray  # how many pairs with these covariates have a tie; any weights will do
    untied: np.ndarray  # and how many have none
    offset: np.ndarray | float = 0.0  # added to each row's log-odds

    def log_likelihood(self, values: np.ndarray) -> float:
        log_odds = self.rows @ values + self.offset
        soft = np.log1p(np.exp(-np.abs(log_odds)))
        losses = soft + np.maximum(-log_odds, 0), soft + np.maximum(log_odds, 0)
        return -float(self.tied @ losses[0] + self.untied @ losses[1])

    def derivatives(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The score and the information."""
        log_odds = self.rows @ values + self.offset
        chance, rest = expit(log_odds), expit(-log_odds)
        weights = (self.tied + self.untied) * chance * rest
        score = (self.tied * rest - self.untied * chance) @ self.rows
        return score, (self.rows.T * weights) @ self.rows


def expit(log_odds: np.ndarray | float) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))


def logit(hits: np.ndarray | float, trials: np.ndarray | float) -> np.ndarray:
    """The log-odds of a hit, with half a hit and half a miss added."""
    return np.log((hits + 0.5) / (trials - hits + 0.5))


def fit_logistic(design: Binomials, ridge: np.ndarray | float) -> np.ndarray:
    """The coefficients that maximise the log-likelihood less Σ ridge · coefficient² / 2.

    A tiny ridge moves no estimate, but keeps infinite ones finite.
    """
    rows, tied, untied, offset = design
    penalty = np.diag(np.broadcast_to(ridge, rows.shape[1]))

    def objective(values: np.ndarray) -> float:
        return design.log_likelihood(values) - values @ penalty @ values / 2

    # Start as near as the covariates allow to one rate for all.
    plain = np.full(len(rows), logit(tied.sum(), tied.sum() + untied.sum())) - offset
    values = np.linalg.lstsq(rows.T @ rows + penalty, plain @ rows)[0]
    current = objective(values)
    for _ in range(_MOST_STEPS):
        score, information = design.derivatives(values)
        score -= penalty @ values
        step = np.linalg.lstsq(information + penalty, score, rcond=1e-18)[0]
        if score @ step < _TOLERANCE:
            return values + step * (np.abs(step).max() < 1e-3)
        while (trial := objective(values + step)) < current * (1 + _TOLERANCE):
            step /= 2
        values, current = values + step, trial
    return values
