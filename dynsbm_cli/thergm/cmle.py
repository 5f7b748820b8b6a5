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
from dynsbm_cli.thergm.logistic import Estimates
from dynsbm_cli.thergm.sampler import Chain, Limits, Runaway, State

DEGENERATE = (
    "degenerate: simulated networks jump far from the observed ones; "
    "try gwesp or gwdegree with a smaller decay in place of triangles and stars"
)
UNSETTLED = "not converged: the sampler mixes too slowly; try fewer terms or --estimate cmple"

EFFECTIVE_SIZE = 1000
_LEAST_EFFECTIVE_SIZE = 50
_ROUNDS, _RETREATS = 30, 8
_PILOT_SWEEPS, _MOST_SWEEPS = 64, 20_000
_ROUND_WORK = 1.5e9  # a few seconds
_NEAR = 1.0  # in standard errors: a step so short needs only reweighting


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
        return float(min((np.diag(self.information) / noise).min(), self.shifts.shape[1]))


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
    sweeps, retreats, reach, spent = _PILOT_SWEEPS, 0, 1.0, 0.0
    for _ in range(_ROUNDS):
        now = _simulate(states, values, free, sweeps, ties, rng)
        if now is None or (best and _overshot(best, now, free)):
            retreats, reach, sweeps = retreats + 1, reach / 2, min(sweeps, 4 * _PILOT_SWEEPS)
            if retreats > _RETREATS:
                break
            values = (values + (best.values if best else np.where(free, safe, values))) / 2
            continue
        best, effective, spent = now, now.effective_size(), spent + now.work
        covariance = _inverse(now.information)
        step = covariance @ now.score
        distance = np.sqrt(max(now.score @ step, 0))
        affordable = int(np.clip(_ROUND_WORK * sweeps / now.work, 2 * _PILOT_SWEEPS, _MOST_SWEEPS))
        if distance < _NEAR and (effective >= 0.7 * EFFECTIVE_SIZE or sweeps >= 0.8 * affordable):
            if effective < _LEAST_EFFECTIVE_SIZE:
                break
            return _reweighted(now, start)
        if spent > 10 * now.work * affordable / sweeps:
            break
        close = distance < 2 * _NEAR + 2 * np.sqrt(len(step) / max(effective, 1))
        wanted = (EFFECTIVE_SIZE if close else 4 * len(step) + 20) / max(effective, 1) * sweeps
        sweeps = int(np.clip(wanted, _PILOT_SWEEPS, affordable))
        # Far from the data the information is a poor guide, so steps shorten.
        values = values.copy()
        values[free] += step * min(1, reach * np.sqrt(8 / max(distance, 1e-9)))
        reach = min(1.5 * reach, 1)
    reason = DEGENERATE if retreats > _RETREATS // 2 else UNSETTLED
    return Estimates.failed(safe, reason)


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
    draws = list(map_tasks(partial(_draw, values, sweeps, ties), jobs, local=True))
    done = [draw for draw in draws if draw]
    if len(done) < len(draws):
        return None
    shifts = np.array([draw.shifts[:, free] for draw in done])
    return _Round(values, shifts, sum(draw.work for draw in done) + 1)


def _draw(
    values: np.ndarray, sweeps: int, ties: int, job: tuple[State, np.random.Generator]
) -> _Draws | None:
    state, rng = job
    chain = Chain(state, values, Limits(ties, 4 * _ROUND_WORK + 1e5 * len(state.tied)), rng)
    try:
        chain.settle()
        chain.run(sweeps // 16)
        return _Draws(chain.run(sweeps), chain.work)
    except Runaway:
        return None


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
