"""Monte Carlo conditional maximum likelihood, by guarded Newton steps.

At the maximum, simulated statistics equal the observed ones on average. Each round simulates
every step at the current coefficients, and moves towards that. The last round is long enough for
the target effective sample size, and is reweighted to its own maximum.
"""

import numpy as np

from dynsbm_cli.thergm.ergm.estimates import Estimates
from dynsbm_cli.thergm.ergm.rounds import PILOT_SWEEPS, Round, simulate_round
from dynsbm_cli.thergm.ergm.sampler import Runaway, State
from dynsbm_cli.thergm.ergm.swings import Maximum, maximum, newton

DEGENERATE = (
    "degenerate: simulated networks jump far from the observed ones; "
    "try gwesp or gwdegree with a smaller decay in place of triangles and stars"
)
UNSETTLED = "not converged: the sampler mixes too slowly; try fewer terms or --estimate cmple"

# Effective sample sizes: the aim, what ends a fit, and what must do if work runs out.
_AIM, _ENOUGH, _LEAST = 600, 350, 20
_DRIFTING = 6  # the effective size that batch means find in a mere trend
_ROUNDS, _RETREATS, _FULL_ROUNDS = 30, 8, 8
_NEAR, _CLOSE = 0.3, 1.0  # distances at which a step needs only reweighting, or one more round
_REWEIGHTINGS = 4


def fit_cmle(
    states: list[State], start: Maximum, safe: np.ndarray, ties: int, rng: np.random.Generator
) -> tuple[Maximum, int]:
    """Improve the estimates of `start`, and its levels if it has any. Also gives the sweeps of the
    last round. `safe` coefficients are known to simulate well, and an outcome with more than
    `ties` new ties has run away."""
    free, values, levels = start.estimates.ok, start.estimates.values, start.levels
    swinging = states[0].process.intercepts[free] & levels.any()
    best: Round | None = None
    sweeps, retreats, full_rounds = PILOT_SWEEPS, 0, 0.0
    reach, units = np.inf, start.estimates.std_errors[free]  # the longest step, in these units
    for _ in range(_ROUNDS):
        if retreats > _RETREATS or full_rounds > _FULL_ROUNDS:
            break
        try:
            now = simulate_round(states, values, levels, free, sweeps, ties, rng)
            full_rounds += sweeps / now.affordable
        except Runaway:
            now = None
        if now is None or (best and _overshot(best, now, free)):
            back = ((best.values if best else np.where(free, safe, values)) - values) / 2
            values, retreats = values + back, retreats + 1
            levels = (levels + best.levels) / 2 if best else levels
            reach = np.abs(back[free] / units).max() / 2
            continue
        best, effective, derivatives = now, now.effective_size(), now.derivatives()
        ahead = newton(derivatives, levels[:, free], swinging)
        moves = ahead.levels - levels[:, free]
        distance = max(ahead.distance(derivatives, moves), 1e-9)
        beyond_noise = distance - 2 * np.sqrt(
            (free.sum() / len(states) + swinging.sum()) / effective
        )
        longest = sweeps > 0.7 * now.affordable
        near = beyond_noise < _NEAR * (2 if longest else 1)
        if near and effective >= (_LEAST if longest else _ENOUGH):
            return _reweighted(now, start.estimates, swinging, states[0].process.intercepts), sweeps
        if longest and effective < _DRIFTING:
            break
        # A retreat hints at rare outcomes, which only longer runs meet.
        wanted = _AIM if beyond_noise < _CLOSE else (4 * free.sum() + 20) * 2**retreats
        most = now.affordable * (3 if near and longest else 1)
        sweeps = int(np.clip(sweeps * wanted / effective, PILOT_SWEEPS, most))
        # Far from the data the information is a poor guide, so steps shorten.
        length = min(1, np.sqrt(4 / distance), reach / np.abs(ahead.step / units).max(initial=1e-9))
        values, levels = values.copy(), levels.copy()
        values[free] += length * ahead.step
        levels[:, free] += length * moves
        reach *= 1.2
    failed = Estimates.failed(safe, DEGENERATE if retreats >= _RETREATS // 2 else UNSETTLED)
    return Maximum(failed, np.zeros_like(levels)), sweeps


def _overshot(old: Round, new: Round, free: np.ndarray) -> bool:
    """Whether the likelihood fell along the step, by the trapezium rule on its slope."""
    scores = (old.derivatives().scores + new.derivatives().scores) / 2
    moves = (new.values - old.values + new.levels - old.levels)[:, free]
    # Levels that shrink give up likelihood on purpose, by about a half each.
    return (scores * moves).sum() < -1 - len(moves) * old.levels.any()


def _reweighted(
    last: Round, start: Estimates, swinging: np.ndarray, intercepts: np.ndarray
) -> Maximum:
    """Maximise the importance-sampled likelihood, which factorises over the steps."""
    free, values, levels = start.ok, last.values.copy(), last.levels.copy()
    for _ in range(_REWEIGHTINGS):
        derivatives = last.derivatives((values - last.values + levels - last.levels)[:, free])
        ahead = newton(derivatives, levels[:, free], swinging)
        values[free] += ahead.step
        levels[:, free] = ahead.levels
    swings = ahead if swinging.any() else newton(derivatives, levels[:, free], intercepts[free])
    # Each step's score reaches the estimate only as far as its level does not absorb it.
    passed = np.eye(free.sum()) - ahead.profiled.informations * ahead.variances
    carried = ahead.covariance @ passed
    noise = np.diag((carried @ last.noise() @ carried.mT).sum(0))
    return maximum(values, start.status, levels, ahead, swings, noise)
