"""Swings in volume: each step adds a level of its own to `edges`, drawn from N(0, τ²).

Without the levels, a busy step's many triangles pass for closure, and the intervals forget that
other steps would have been busier or quieter. Given each step's score and information, the model
is a linear mixed one. So one routine is the Newton step of the regression and of the Monte Carlo
fit, and also pools the clusters.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dynsbm_cli.thergm.ergm.estimates import FRAGILE, OK, Estimates, Spread, inverse

_CLEAR = 3.09  # the normal quantile of a one-sided p of 0.001
_MOST_ITERATIONS = 30


class Derivatives(NamedTuple):
    """Of each step's log-likelihood, in the coefficients that are being estimated."""

    scores: np.ndarray  # steps × coefficients
    informations: np.ndarray  # steps × coefficients × coefficients


@dataclass(frozen=True)
class Newton:
    """The maximum of the quadratic approximation."""

    step: np.ndarray
    covariance: np.ndarray
    levels: np.ndarray  # steps × coefficients: the new ones
    variances: np.ndarray  # τ² of each coefficient
    profiled: Derivatives  # at the maximum, with the levels integrated out
    penalty: float  # what that integral takes from the log-likelihood
    evidence: float = 0.0  # for any τ² > 0, as a normal quantile

    @property
    def clear(self) -> bool:
        return self.evidence > _CLEAR

    def swing_variances(self, variances: np.ndarray) -> np.ndarray:
        """What levels with these `variances` add to the variance of each estimate."""
        return ((self.covariance @ self.profiled.informations) ** 2).sum(0) @ variances

    def distance(self, derivatives: Derivatives, moves: np.ndarray) -> float:
        """The root mean square over the steps, in the standard errors that each would give alone,
        of this step and these `moves` of the levels."""
        moves = moves + self.step
        return float(
            np.sqrt(abs(np.vecdot(moves, np.matvec(derivatives.informations, moves)).mean()))
        )


def newton(derivatives: Derivatives, levels: np.ndarray, swinging: np.ndarray) -> Newton:
    """From derivatives taken at `levels`. The coefficients that are `swinging` get levels, whose
    variances maximise the restricted likelihood, by Fisher scoring."""
    scores, informations = derivatives
    centred = Derivatives(scores + np.matvec(informations, levels), informations)
    variances, evidence = np.zeros(len(swinging)), 0.0
    found = _at_variances(centred, variances)
    for iteration in range(_MOST_ITERATIONS if swinging.any() and len(scores) > 1 else 0):
        squares, expected, information = (part[swinging] for part in _restricted(found))
        if not iteration:  # a score test; the cube root of χ² is nearly normal
            noise = 2 * information / np.maximum(expected**2, 1e-300) / 9
            evidence = ((np.cbrt(squares / expected) - 1 + noise) / np.sqrt(noise)).max()
        new = np.maximum(variances[swinging] + (squares - expected) / information, 0)
        if np.allclose(new, variances[swinging], 1e-3, 0):
            break
        variances = variances.copy()
        variances[swinging] = new
        found = _at_variances(centred, variances)
    return replace(found, evidence=float(evidence))


def _at_variances(derivatives: Derivatives, variances: np.ndarray) -> Newton:
    scores, informations = derivatives
    own, shrinking = variances > 0, 0.0
    if own.any():
        coupling = informations[:, :, own]
        precision = coupling[:, own] + np.diag(1 / variances[own])
        absorbed = coupling @ np.linalg.inv(precision)
        scores = scores - np.matvec(absorbed, scores[:, own])
        informations = informations - absorbed @ coupling.mT
        shrinking = np.linalg.slogdet(precision * variances[own])[1].sum()
    covariance = inverse(informations.sum(0))
    step = covariance @ scores.sum(0)
    residuals = scores - informations @ step
    levels, profiled = residuals * variances, Derivatives(residuals, informations)
    penalty = (shrinking + (residuals * levels).sum()) / 2
    return Newton(step, covariance, levels, variances, profiled, float(penalty))


def _restricted(found: Newton) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each τ²: the sum of squared residuals, its expectation, and half its variance."""
    residuals, informations = found.profiled
    own = np.diagonal(informations, 0, 1, 2)
    carried = found.covariance @ informations
    fitted = (informations * carried).sum(1)
    products = np.einsum("sik,sjk->kij", carried, informations)
    overlap = np.einsum("kij,kji->k", products, products)
    # Where other terms leave the levels no room, there is nothing to learn of τ².
    idle = (own - fitted).sum(0) < 1e-6 * own.sum(0) + 1e-12
    parts = (
        (residuals**2).sum(0),
        (own - fitted).sum(0),
        (own * (own - 2 * fitted)).sum(0) + overlap,
    )
    return np.where(idle, 0, parts[0]), np.where(idle, 1, parts[1]), np.where(idle, 1, parts[2])


@dataclass(frozen=True)
class Maximum:
    """A fitted process."""

    estimates: Estimates
    levels: np.ndarray  # steps × columns; all 0 unless they were fitted
    last: Newton | None = None  # its last step, in the columns that have estimates, if any has
    swings: Newton | None = None  # the same with levels, if it had none
    sweeps: int = 0  # of the last round, if it took simulation
    tapered: bool = False

    @property
    def coefficients(self) -> np.ndarray:
        """steps × columns."""
        return self.estimates.values + self.levels

    @property
    def fitted(self) -> np.ndarray:
        """The columns of `last` and `swings`."""
        return self.estimates.ok | (np.array(self.estimates.status) == FRAGILE)

    def with_errors(self, errors: np.ndarray) -> Maximum:
        """Intervals from errors that hold for given levels. The freedom is Satterthwaite's."""
        values, ok = self.estimates.values, self.estimates.ok
        added, freedom = np.zeros(len(values)), np.full(len(values), np.inf)
        if self.last and self.swings and (own := self.swings.variances > 0).any():
            added[ok] = self.last.swing_variances(self.swings.variances)
            _, expected, information = (part[own] for part in _restricted(self.swings))
            share = np.maximum(added[ok] / (errors[ok] ** 2 + added[ok] + 1e-300), 1e-4)
            freedom[ok] = (expected**2 / information).min() / share**2
        spread = Spread(values, np.sqrt(errors**2 + added), freedom)
        return replace(self, estimates=replace(self.estimates, spread=spread))


def maximum(
    values: np.ndarray,
    status: tuple[str, ...],
    levels: np.ndarray,
    last: Newton,
    swings: Newton,
    mc_variances: np.ndarray,
) -> Maximum:
    """`last` is the last step of the fit, and `swings` the same with levels if it had none."""
    ok, (errors, noise, within) = np.array(status) == OK, np.zeros((3, len(values)))
    errors[ok], noise[ok] = np.sqrt(np.abs([np.diag(last.covariance), mc_variances]))
    within[ok] = np.sqrt(np.abs(np.diag(last.covariance) - last.swing_variances(last.variances)))
    found = Maximum(Estimates.of(values, errors, status, noise), levels, last, swings)
    return found.with_errors(np.hypot(within, noise))
