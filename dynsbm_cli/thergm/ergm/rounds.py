"""A round: every step simulated at some coefficients, and the derivatives that follow."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm.ergm.sampler import BURN_IN, Chain, Configuration, Limits
from dynsbm_cli.thergm.ergm.swings import Derivatives

PILOT_SWEEPS, _MOST_SWEEPS = 64, 6000
_ROUND_WORK = 1e9  # a few seconds
_CELL_WORK = 100  # charged for each number kept, which bounds memory too
_TAPER = 2.0  # its curvature, in units of what independent pairs would have


class Bounds(NamedTuple):
    ties: int  # an outcome with more new ties has run away
    tapered: bool = False  # whether outcomes are drawn towards the observed number of ties


class Chains:
    """A step's free chain and, if some pairs were not observed, one that imputes only those."""

    def __init__(
        self,
        state: Configuration,
        coefficients: np.ndarray,
        bounds: Bounds,
        rng: np.random.Generator,
    ) -> None:
        limits = Limits(bounds.ties, 4 * _ROUND_WORK + 1e5 * len(state.tied))
        starts = [state, replace(state, imputing=True)][
            : 1 + bool(state.transition.unobserved.size)
        ]
        self.chains = [Chain(start, coefficients, limits, rng) for start in starts]
        formed = len(state.formed)
        kept = len(state.tied) - formed
        variance = 1 + formed + kept * (1 - kept / max(len(state.before), 1))
        for chain in self.chains:
            chain.taper = bounds.tapered * _TAPER / variance

    def run(self, coefficients: np.ndarray, burn_in: int, sweeps: int) -> np.ndarray:
        """2 × sweeps × columns: each chain's statistics, minus the observed."""
        shifts = np.zeros((2, sweeps, len(coefficients)))
        for own, chain in zip(shifts, self.chains, strict=False):
            chain.coefficients = coefficients
            chain.settle(burn_in)
            own[:] = chain.run(sweeps)
        return shifts

    @property
    def work(self) -> int:
        return sum(chain.work for chain in self.chains)


@dataclass(frozen=True)
class Round:
    values: np.ndarray
    levels: np.ndarray  # steps × columns
    shifts: np.ndarray  # chains × steps × sweeps × free columns
    work: int

    @property
    def sweeps(self) -> int:
        return self.shifts.shape[2]

    @property
    def affordable(self) -> int:
        """The sweeps of a full round."""
        return int(np.clip(_ROUND_WORK * self.sweeps / self.work, PILOT_SWEEPS, _MOST_SWEEPS))

    def derivatives(self, moves: np.ndarray | None = None) -> Derivatives:
        """By importance sampling, if the coefficients of each step have made these `moves`."""
        weights = np.ones(self.shifts.shape[:3])
        if moves is not None:
            log_weights = np.matvec(self.shifts, moves)
            weights = np.exp(log_weights - log_weights.max(2, keepdims=True))
        weights /= weights.sum(2, keepdims=True)
        means = np.vecmat(weights, self.shifts)
        centred = np.sqrt(weights)[..., None] * (self.shifts - means[:, :, None])
        covariances = centred.mT @ centred * self.sweeps / (self.sweeps - 1)
        return Derivatives(means[1:].sum(0) - means[0], covariances[0] - covariances[1:].sum(0))

    def noise(self) -> np.ndarray:
        """steps × free × free: the Monte Carlo covariance of each score."""
        return batch_covariance(self.shifts[0] - self.shifts[1:].sum(0))

    def effective_size(self) -> float:
        """That of the statistic that mixes worst."""
        noise = np.maximum(np.diag(self.noise().sum(0)), 1e-300)
        return float(np.clip((self.shifts[0].var(1).sum(0) / noise).min(), 1, self.sweeps))


def batch_covariance(series: np.ndarray) -> np.ndarray:
    """Of the mean of each of steps × sweeps × columns, by batch means."""
    steps, sweeps, columns = series.shape
    length = sweeps // int(np.clip(64 // steps, 4, min(sweeps, 24)))
    batches = series[:, : sweeps // length * length].reshape(steps, -1, length, columns).mean(2)
    centred, count = batches - batches.mean(1, keepdims=True), batches.shape[1]
    return centred.mT @ centred / (count * (count - 1))


class _Job(NamedTuple):
    state: Configuration
    coefficients: np.ndarray
    rng: np.random.Generator


def simulate_round(
    states: list[Configuration],
    values: np.ndarray,
    levels: np.ndarray,
    free: np.ndarray,
    sweeps: int,
    bounds: Bounds,
    rng: np.random.Generator,
) -> Round:
    """May raise `Runaway`."""
    jobs = list(map(_Job, states, values + levels, rng.spawn(len(states)), strict=True))
    done = list(map_tasks(partial(_draw, sweeps, bounds), jobs, "Sampling", local=True))
    chains = 1 + any(state.transition.unobserved.size for state in states)
    shifts = np.stack([own[:chains, :, free] for own, _ in done], 1)
    return Round(values, levels, shifts, sum(work for _, work in done) + _CELL_WORK * shifts.size)


def _draw(sweeps: int, bounds: Bounds, job: _Job) -> tuple[np.ndarray, int]:
    chains = Chains(job.state, job.coefficients, bounds, job.rng)
    return chains.run(job.coefficients, BURN_IN + sweeps // 16, sweeps), chains.work
