"""The log-likelihood of a fitted process, by path sampling.

It is a logistic regression's where pairs are independent. From the best such model, it rises along
a straight path to the fitted coefficients by the integral of the score, which chains estimate.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dynsbm_cli.evaluate.logistic import expit
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm.ergm.design import designs_of, exact_pairs, sampled_share, stack
from dynsbm_cli.thergm.ergm.estimates import regress
from dynsbm_cli.thergm.ergm.rounds import Bounds, Chains, batch_covariance
from dynsbm_cli.thergm.ergm.sampler import BURN_IN, Configuration, Runaway
from dynsbm_cli.thergm.ergm.statistics import SILENT
from dynsbm_cli.thergm.ergm.swings import Maximum

_POINTS = 6  # of the Gauss-Legendre rule
_LEAST_SWEEPS = 8


@dataclass(frozen=True)
class Likelihood:
    log: float = np.nan
    mc_variance: float = 0.0
    parameters: int = 0
    pairs: int = 0  # the observed outcomes that the model decides

    def __add__(self, other: Likelihood) -> Likelihood:
        return Likelihood(*(own + vars(other)[name] for name, own in vars(self).items()))

    @property
    def mc_error(self) -> float:
        """That of AIC and BIC is twice this."""
        return np.nan if np.isnan(self.log) else self.mc_variance**0.5

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.log

    @property
    def bic(self) -> float:
        return self.parameters * np.log(max(self.pairs, 1)) - 2 * self.log


NOTHING_TO_EXPLAIN = Likelihood(0.0)


def log_likelihood(
    states: list[Configuration], fit: Maximum, ties: int, rng: np.random.Generator
) -> Likelihood:
    """With about the sweeps of the fit's last round. Fitted levels are integrated out."""
    process, fitted = states[0].process, fit.coefficients
    start, likelihood = _independent_model(states, fit, rng)
    if process.dependent.any():
        each = max(fit.sweeps // _POINTS, _LEAST_SWEEPS)
        jobs = list(zip(states, start, fitted, rng.spawn(len(states)), strict=True))
        try:
            paths = list(map_tasks(partial(_path, each, ties), jobs, "Likelihood", local=True))
        except Runaway:
            return Likelihood()
        gains = np.array(paths).sum(0)  # points × sweeps
        noise = batch_covariance(np.array(paths).reshape(-1, each, 1)).sum()
        likelihood += Likelihood(gains.mean(1).sum(), noise)
    penalty = fit.swings.penalty if fit.swings and fit.levels.any() else 0
    return likelihood + Likelihood(
        -penalty, 0, int(fit.estimates.ok.sum() + fit.levels.any(0).sum())
    )


def _independent_model(
    states: list[Configuration], fit: Maximum, rng: np.random.Generator
) -> tuple[np.ndarray, Likelihood]:
    """The coefficients of each step at which the path starts, and the likelihood there."""
    own, process = ~states[0].process.dependent, states[0].process.independent()
    states = [Configuration.of(process, state.transition) for state in states]
    most_pairs, start = exact_pairs(states), fit.levels.copy()
    start[:, own] += process.offsets
    design = stack(designs_of(states, most_pairs, rng), process.free, start[:, own])
    values = fit.estimates.values[process.free] if own.all() else regress(design).values
    start[:, np.flatnonzero(own)[process.free]] += values
    # Untied pairs differ little in their chances, and only that spread makes a sample err.
    chance, untied = expit(design.rows @ values + design.offset), design.untied
    spread = untied @ (chance - untied @ chance / max(untied.sum(), 1)) ** 2
    noise = (1 / sampled_share(states, most_pairs) - 1) * spread
    pairs = round(design.tied.sum() + untied.sum())
    return start, Likelihood(design.log_likelihood(values), noise, 0, pairs)


def _path(
    sweeps: int, ties: int, job: tuple[Configuration, np.ndarray, np.ndarray, np.random.Generator]
) -> np.ndarray:
    """points × sweeps: each point's share of one step's gain.

    A rule that nodes have ties comes in by degrees: the weight of a silent node falls from 1 to 0.
    """
    state, start, end, rng = job
    silent, chains, gains = state.process.kinds == SILENT, Chains(state, end, Bounds(ties), rng), []
    points, weights = np.polynomial.legendre.leggauss(_POINTS)
    for left, weight in zip((1 + points) / 2, weights / 2, strict=True):
        slope = np.where(silent, -1 / left, end - start)
        coefficients = np.where(silent, np.log(left), end - left * slope)
        free, imputed = chains.run(coefficients, BURN_IN // 2 + sweeps // 8, sweeps)
        gains.append(weight * (imputed - free) @ slope)
    return np.array(gains)
