"""Coefficients with their errors, and a regression that says which the data cannot give."""

from dataclasses import dataclass, replace
from math import erfc
from typing import NamedTuple

import numpy as np

from dynsbm_cli.evaluate.logistic import Binomials, fit_logistic

OK = "ok"
FIXED = "fixed: an offset's coefficient is given, not estimated"
REDUNDANT = "not identified: constant in this cluster, or a sum of earlier terms"
FRAGILE = "too few ties: over 5% of the bootstrap's panels have no estimate"
SEPARATED = "separation: it predicts some pairs perfectly, so its estimate is infinite"

_RIDGE = 1e-9  # too weak to move an estimate, but it keeps infinite ones finite
_NO_INFORMATION = 1e-5
_ENDLESS = 1e20  # degrees of freedom
_Z = 1.959963984540054  # of a 95% interval


class Spread(NamedTuple):
    """What intervals and p-values rest on: (truth - centre) / error is Student's t."""

    centres: np.ndarray
    errors: np.ndarray
    freedom: np.ndarray


@dataclass(frozen=True)
class Estimates:
    """Where the status is not `OK`, the value only serves to simulate, and errors are void."""

    values: np.ndarray
    std_errors: np.ndarray
    mc_errors: np.ndarray
    status: tuple[str, ...]
    spread: Spread

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        errors: np.ndarray,
        status: tuple[str, ...],
        mc_errors: np.ndarray | None = None,
    ) -> Estimates:
        """With normal intervals. The standard errors will include the Monte Carlo errors."""
        mc_errors = np.zeros(len(values)) if mc_errors is None else mc_errors
        errors = np.hypot(errors, mc_errors)
        spread = Spread(values, errors, np.full(len(values), np.inf))
        return cls(values, errors, mc_errors, status, spread)

    @classmethod
    def failed(cls, values: np.ndarray, status: str) -> Estimates:
        return cls.of(values, np.zeros(len(values)), (status,) * len(values))

    @property
    def ok(self) -> np.ndarray:
        return np.array([status == OK for status in self.status], bool)

    def marked(self, where: np.ndarray, status: str) -> Estimates:
        pairs = zip(self.status, where, strict=True)
        return replace(self, status=tuple(status if flag else own for own, flag in pairs))

    def first(self, count: int) -> Estimates:
        arrays = (array[:count] for array in (self.values, self.std_errors, self.mc_errors))
        spread = Spread(*(array[:count] for array in self.spread))
        return Estimates(*arrays, self.status[:count], spread)  # type: ignore[call-arg, arg-type]

    def intervals(self) -> np.ndarray:
        """2 × coefficients, at 95%, and NaN without an estimate. Each holds its estimate."""
        centres, errors, freedom = self.spread
        freedom = np.minimum(freedom, _ENDLESS)
        reach = errors * np.sqrt(freedom * np.expm1((_Z / _shrinkage(freedom)) ** 2 / freedom))
        ends = np.minimum(centres - reach, self.values), np.maximum(centres + reach, self.values)
        return np.where(self.ok, ends, np.nan)

    def p_values(self) -> np.ndarray:
        centres, errors, freedom = self.spread
        scores = normal_scores(centres / np.where(self.ok, errors, np.nan), freedom)
        return np.array([erfc(score / 2**0.5) for score in scores])


def normal_scores(ratios: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The normal deviates that are as unlikely as these values of Student's t.

    This is Wallace's approximation. It errs on the safe side, by under 1% from 3 degrees of
    freedom, and importing SciPy's function would take as long as many fits.
    """
    freedom = np.minimum(freedom, _ENDLESS)
    return _shrinkage(freedom) * np.sqrt(freedom * np.log1p(ratios**2 / freedom))


def _shrinkage(freedom: np.ndarray) -> np.ndarray:
    return (8 * freedom + 1) / (8 * freedom + 3)


def joined(parts: list[Estimates]) -> Estimates:
    """One after the other."""
    arrays = [(p.values, p.std_errors, p.mc_errors, *p.spread) for p in parts]
    values, errors, mc_errors, *spread = map(np.concatenate, zip(*arrays, strict=True))
    status = tuple(status for part in parts for status in part.status)
    return Estimates(values, errors, mc_errors, status, Spread(*spread))


def regress(design: Binomials) -> Estimates:
    used = _independent_columns(design.rows)
    values, errors = np.zeros((2, len(used)))
    status = np.full(len(used), REDUNDANT, object)
    if used.any():
        # In an orthogonal basis no threshold depends on the covariates' units.
        rows = design.rows[:, used]
        basis = np.linalg.inv(np.linalg.qr(rows, mode="r")) * np.sqrt(len(rows))
        design = design._replace(rows=rows @ basis)
        solution = fit_logistic(design, _RIDGE)
        information, directions = np.linalg.eigh(design.derivatives(solution)[1])
        loadings, flat = basis @ directions, information < _NO_INFORMATION
        values[used] = basis @ solution
        errors[used] = np.sqrt(loadings[:, ~flat] ** 2 @ (1 / information[~flat]))
        drift = np.abs(loadings[:, flat]).sum(1) / np.linalg.norm(loadings, axis=1)
        status[used] = np.where(drift > 1e-3, SEPARATED, OK)
    return Estimates.of(values, errors, tuple(status))


def _independent_columns(rows: np.ndarray) -> np.ndarray:
    """Those that are no sum of earlier ones."""
    used = np.zeros(rows.shape[1], bool)
    if not rows.size:
        return used
    small = np.linalg.qr(rows, mode="r")
    small /= np.maximum(np.linalg.norm(small, axis=0), 1e-300)
    for column in range(len(used)):
        used[column] = True
        used[column] = np.linalg.matrix_rank(small[:, used], 1e-9) == used.sum()
    return used


def inverse(information: np.ndarray) -> np.ndarray:
    """Of one matrix or a stack. A statistic that never moved gets a huge variance, not an error."""
    scale = np.sqrt(np.maximum(np.diagonal(information, 0, -2, -1), 1e-300))
    scales = scale[..., None] * scale[..., None, :]
    return np.linalg.inv(information / scales + 1e-12 * np.eye(scale.shape[-1])) / np.maximum(
        scales, 1e-100
    )


def shrunk_rates(hits: np.ndarray, trials: np.ndarray, copies: np.ndarray | int = 1) -> np.ndarray:
    """Each rate, drawn to the common one as far as Poisson noise explains their spread."""
    common = ((copies * hits).sum() + 0.5) / ((copies * trials).sum() + 1)
    expected = common * trials
    excess = (copies * ((hits - expected) ** 2 - hits)).sum()
    weight = 1 / np.clip(excess / max((copies * expected**2).sum(), 1e-300), 1e-4, 2)
    return common * (hits + weight) / (expected + weight)
