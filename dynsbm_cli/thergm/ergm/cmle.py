"""Monte Carlo conditional maximum likelihood, by guarded Newton steps.

At the maximum, simulated statistics equal the observed ones on average. Each round simulates
every transition at the current coefficients, and steps towards that. The last round is long
enough for the target effective sample size, and is reweighted to its own maximum.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm.ergm.logistic import Estimates
from dynsbm_cli.thergm.ergm.sampler import Chain, Limits, Runaway, State

DEGENERATE = (
    "degenerate: simulated networks jump far from the observed ones; "
    "try gwesp or gwdegree with a smaller decay in place of triangles and stars"
)
UNSETTLED = "not converged: the sampler mixes too slowly; try fewer terms or --estimate cmple"

# Effective sample sizes: the aim, what ends a fit, and what must do if work runs out.
_AIM, _ENOUGH, _LEAST = 1000, 400, 20
_DRIFTING = 6  # the effective size that batch means find in a mere trend
_ROUNDS, _RETREATS, _FULL_ROUNDS = 30, 8, 8
_PILOT_SWEEPS, _MOST_SWEEPS = 64, 6000
_ROUND_WORK = 1e9  # a few seconds
_CELL_WORK = 100  # charged for each number kept, which bounds memory too
_NEAR, _CLOSE = 0.4, 2.0  # standard errors: a step needs only reweighting, or one more round


class _Draws(NamedTuple):
    shifts: np.ndarray  # sweeps × columns: simulated statistics minus the observed
    work: int


@dataclass(frozen=True)
class _Round:
    values: np.ndarray
    shifts: np.ndarray  # transitions × sweeps × free columns
    work: int

    @property
    def score(self) -> np.ndarray:
        return -self.shifts.mean(1).sum(0)

    @property
    def information(self) -> np.ndarray:
        return _covariance(self.shifts)

    @property
    def affordable(self) -> int:
        """The sweeps of a full round."""
        sweeps = _ROUND_WORK * self.shifts.shape[1] / self.work
        return int(np.clip(sweeps, _PILOT_SWEEPS, _MOST_SWEEPS))

    def score_noise(self) -> np.ndarray:
        """The score's Monte Carlo covariance, by batch means."""
        transitions, sweeps, columns = self.shifts.shape
        length = sweeps // int(np.clip(64 // transitions, 4, 24))
        batches = self.shifts[:, : sweeps // length * length].reshape(
            transitions, -1, length, columns
        )
        return _covariance(batches.mean(2)) / batches.shape[1]

    def effective_size(self) -> float:
        """That of the statistic that mixes worst."""
        noise = np.maximum(np.diag(self.score_noise()), 1e-300)
        return float(np.clip((np.diag(self.information) / noise).min(), 1, self.shifts.shape[1]))


def _covariance(shifts: np.ndarray) -> np.ndarray:
    """Of the sum over the transitions, which are independent."""
    centred = (shifts - shifts.mean(1, keepdims=True)).reshape(-1, shifts.shape[2])
    return centred.T @ centred / (shifts.shape[1] - 1)


def _inverse(information: np.ndarray) -> np.ndarray:
    """A statistic that never moved gets a huge variance, not an error."""
    scale = np.sqrt(np.maximum(np.diag(information), 1e-8))
    scales = np.outer(scale, scale)
    return np.linalg.inv(information / scales + 1e-9 * np.eye(len(scale))) / scales


def fit_cmle(
    states: list[State], start: Estimates, safe: np.ndarray, ties: int, rng: np.random.Generator
) -> Estimates:
    """Improve the coefficients that `start` has. `safe` ones are known to simulate well.

    An outcome with more than `ties` new ties has run away.
    """
    free, values = start.ok, start.values
    best: _Round | None = None
    sweeps, retreats, full_rounds = _PILOT_SWEEPS, 0, 0.0
    reach, units = np.inf, start.std_errors[free]  # the longest step allowed, in the start's errors
    for _ in range(_ROUNDS):
        if retreats > _RETREATS or full_rounds > _FULL_ROUNDS:
            break
        now = _simulate(states, values, free, sweeps, ties, rng)
        full_rounds += sweeps / now.affordable if now else 0
        if now is None or (best and _overshot(best, now, free)):
            back = ((best.values if best else np.where(free, safe, values)) - values) / 2
            values, retreats = values + back, retreats + 1
            reach = np.abs(back[free] / units).max() / 2
            continue
        best, effective = now, now.effective_size()
        step = _inverse(now.information) @ now.score
        distance = np.sqrt(max(now.score @ step, 1e-18))
        beyond_noise = distance - 2 * np.sqrt(len(step) / effective)
        longest = sweeps > 0.7 * now.affordable
        near = beyond_noise < _NEAR * (2 if longest else 1)
        if near and effective >= (_LEAST if longest else _ENOUGH):
            return _reweighted(now, start)
        if longest and effective < _DRIFTING:
            break
        # A retreat hints at rare outcomes, which only longer runs meet.
        wanted = _AIM if beyond_noise < _CLOSE else (4 * len(step) + 20) * 2**retreats
        most = now.affordable * (3 if near and longest else 1)
        sweeps = int(np.clip(sweeps * wanted / effective, _PILOT_SWEEPS, most))
        # Far from the data the information is a poor guide, so steps shorten.
        values = values.copy()
        values[free] += step * min(1, np.sqrt(8 / distance), reach / np.abs(step / units).max())
        reach *= 1.2
    return Estimates.failed(safe, DEGENERATE if retreats >= _RETREATS // 2 else UNSETTLED)


def _overshot(old: _Round, new: _Round, free: np.ndarray) -> bool:
    """Whether the likelihood fell along the step, by the trapezium rule on its slope."""
    return (old.score + new.score) @ (new.values - old.values)[free] / 2 < -1


def _simulate(
    states: list[State],
    values: np.ndarray,
    free: np.ndarray,
    sweeps: int,
    ties: int,
    rng: np.random.Generator,
) -> _Round | None:
    jobs = list(zip(states, rng.spawn(len(states)), strict=True))
    try:
        done = list(map_tasks(partial(_draw, values, sweeps, ties), jobs, "Sampling", local=True))
    except Runaway:
        return None
    shifts = np.array([draw.shifts[:, free] for draw in done])
    return _Round(values, shifts, sum(draw.work for draw in done) + _CELL_WORK * shifts.size)


def _draw(
    values: np.ndarray, sweeps: int, ties: int, job: tuple[State, np.random.Generator]
) -> _Draws:
    state, rng = job
    chain = Chain(state, values, Limits(ties, 4 * _ROUND_WORK + 1e5 * len(state.tied)), rng)
    chain.settle()
    chain.run(sweeps // 16)
    return _Draws(chain.run(sweeps), chain.work)


def _reweighted(last: _Round, start: Estimates) -> Estimates:
    """Maximise the importance-sampled likelihood, which factorises over the transitions."""
    step = np.zeros(last.shifts.shape[2])
    for _ in range(5):
        log_weights = last.shifts @ step
        weights = np.exp(log_weights - log_weights.max(1, keepdims=True))[..., None]
        weights /= weights.sum(1, keepdims=True)
        means = (weights * last.shifts).sum(1, keepdims=True)
        centred = (np.sqrt(weights) * (last.shifts - means)).reshape(-1, len(step))
        covariance = _inverse(centred.T @ centred)
        step -= covariance @ means.sum((0, 1))
    values, errors, noise = last.values.copy(), *np.zeros((2, len(last.values)))
    values[start.ok] += step
    mc_variances = np.diag(covariance @ last.score_noise() @ covariance)
    noise[start.ok] = np.sqrt(mc_variances)
    errors[start.ok] = np.sqrt(np.diag(covariance) + mc_variances)
    return replace(start, values=values, std_errors=errors, mc_errors=noise)
