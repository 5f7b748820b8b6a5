"""Logistic regression that says which coefficients the data cannot give."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

OK = "ok"
REDUNDANT = "not identified: constant in this cluster, or a sum of earlier terms"
SEPARATED = "separation: it predicts some pairs perfectly, so its estimate is infinite"

_RIDGE = 1e-9  # too weak to move an estimate, but it keeps infinite ones finite
_NO_INFORMATION = 1e-5


class Design(NamedTuple):
    rows: np.ndarray  # covariates
    tied: np.ndarray  # how many pairs with these covariates have a tie
    untied: np.ndarray  # and how many have none

    def merged(self) -> "Design":
        """The same with each distinct row once."""
        scales = np.array([np.abs(column).max(initial=1e-300) for column in self.rows.T])
        keys = self.rows @ (np.cos(np.arange(1, len(scales) + 1)) / scales)
        order = np.argsort(keys)
        starts = np.flatnonzero(np.diff(keys[order], prepend=-np.inf))
        tied, untied = (np.add.reduceat(counts[order], starts) for counts in self[1:])
        return Design(self.rows[order[starts]], tied, untied)


def stack(designs: list[Design]) -> Design:
    return Design(*map(np.concatenate, zip(*designs, strict=True))).merged()


@dataclass(frozen=True)
class Estimates:
    """Where the status is not `OK`, the value only serves to simulate, and errors are void."""

    values: np.ndarray
    std_errors: np.ndarray
    mc_errors: np.ndarray
    status: tuple[str, ...]
    bootstrap_errors: np.ndarray | None = None

    @property
    def ok(self) -> np.ndarray:
        return np.array([status == OK for status in self.status])

    @property
    def interval_errors(self) -> np.ndarray:
        """The errors that intervals and p-values rest on."""
        return self.std_errors if self.bootstrap_errors is None else self.bootstrap_errors

    @classmethod
    def failed(cls, values: np.ndarray, status: str) -> "Estimates":
        return cls(values, np.zeros(len(values)), np.zeros(len(values)), (status,) * len(values))


def joined(parts: list[Estimates]) -> Estimates:
    """One after the other."""
    arrays = [(p.values, p.std_errors, p.mc_errors, p.interval_errors) for p in parts]
    values, errors, mc_errors, interval_errors = map(np.concatenate, zip(*arrays, strict=True))
    status = tuple(status for part in parts for status in part.status)
    return Estimates(values, errors, mc_errors, status, interval_errors)


def expit(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))


def logit(hits: np.ndarray | float, trials: np.ndarray | float) -> np.ndarray:
    """The log-odds of a hit, with half a hit and half a miss added."""
    return np.log((hits + 0.5) / (trials - hits + 0.5))


def fit_logistic(design: Design) -> Estimates:
    used = _independent_columns(design.rows)
    values, errors = np.zeros((2, len(used)))
    status = np.full(len(used), REDUNDANT, object)
    if used.any():
        # In an orthogonal basis no threshold depends on the covariates' units.
        rows = design.rows[:, used]
        basis = np.linalg.inv(np.linalg.qr(rows, mode="r")) * np.sqrt(len(rows))
        solution, information, directions = _newton(design._replace(rows=rows @ basis))
        loadings, flat = basis @ directions, information < _NO_INFORMATION
        values[used] = basis @ solution
        errors[used] = np.sqrt(loadings[:, ~flat] ** 2 @ (1 / information[~flat]))
        drift = np.abs(loadings[:, flat]).sum(1) / np.linalg.norm(loadings, axis=1)
        status[used] = np.where(drift > 1e-3, SEPARATED, OK)
    return Estimates(values, errors, np.zeros(len(used)), tuple(status))


def _independent_columns(rows: np.ndarray) -> np.ndarray:
    """Those that are no sum of earlier ones."""
    small = np.linalg.qr(rows, mode="r")
    small /= np.maximum(np.linalg.norm(small, axis=0), 1e-300)
    used = np.zeros(rows.shape[1], bool)
    for column in range(len(used)):
        used[column] = True
        used[column] = np.linalg.matrix_rank(small[:, used], 1e-9) == used.sum()
    return used


def _newton(design: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The maximum, and the eigenvalues and eigenvectors of the information there."""
    rows, tied, untied = design

    def loss(values: np.ndarray) -> float:
        log_odds = rows @ values
        fit = tied @ np.logaddexp(0, -log_odds) + untied @ np.logaddexp(0, log_odds)
        return fit + _RIDGE * values @ values / 2

    values = rows.mean(0) * logit(tied.sum(), tied.sum() + untied.sum())
    current = loss(values)
    for _ in range(100):
        log_odds = rows @ values
        chance, rest = expit(log_odds), expit(-log_odds)
        score = (tied * rest - untied * chance) @ rows - _RIDGE * values
        weights = (tied + untied) * chance * rest
        information, directions = np.linalg.eigh((rows.T * weights) @ rows)
        step = directions @ (score @ directions / (np.maximum(information, 0) + _RIDGE))
        if score @ step < 1e-12:
            return values + step * (np.abs(step).max() < 1e-3), information, directions
        while (trial := loss(values + step)) > current * (1 + 1e-12):
            step /= 2
        values, current = values + step, trial
    return values, information, directions


def shrunk_rates(hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Each rate, drawn to the common one as far as Poisson noise explains their spread."""
    common = (hits.sum() + 0.5) / (trials.sum() + 1)
    expected = common * trials
    excess = (((hits - expected) ** 2 - hits).sum()) / max((expected**2).sum(), 1e-300)
    weight = 1 / np.clip(excess, 1e-4, 2)
    return common * (hits + weight) / (expected + weight)
