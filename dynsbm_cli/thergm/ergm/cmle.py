"""Monte Carlo conditional maximum likelihood, by guarded Newton steps.

At the maximum, simulated statistics equal the observed ones on average. Each round simulates
every step at the current coefficients, and moves towards that. The last round is long enough for
the target effective sample size, and is reweighted to its own maximum.

Near a phase transition, chains drift slowly between sparse and dense outcomes, and no round is long
enough. The model is then *tapered*: outcomes are drawn towards each step's observed number of ties.
Simulated statistics must still equal the observed ones, so elsewhere that would change little.
"""

from dataclasses import replace

import numpy as np

from dynsbm_cli.thergm.ergm.estimates import Estimates
from dynsbm_cli.thergm.ergm.rounds import PILOT_SWEEPS, Bounds, Chains, Round, simulate_round
from dynsbm_cli.thergm.ergm.sampler import BURN_IN, Configuration, Runaway
from dynsbm_cli.thergm.ergm.swings import Maximum, maximum, newton

DEGENERATE = (
    "degenerate: simulated networks jump far from the observed ones; "
    "try gwesp or gwdegree with a smaller decay in place of triangles and stars"
)
UNSETTLED = "not converged: the sampler mixes too slowly; try fewer terms or --estimate cmple"

# Effective sample sizes: the aim, what ends a fit, and what must do if work runs out.
_AIM, _ENOUGH, _LEAST = 450, 220, 20
_DRIFTING = 10  # batch means find nearly such an effective size in a mere trend
_PILOT_DRAWS = 256  # over all steps, so that long panels need fewer sweeps
_ROUNDS, _RETREATS, _RUNAWAYS, _FULL_ROUNDS = 30, 8, 3, 10
_NEAR, _CLOSE = 0.3, 1.0  # distances at which a step needs only reweighting, or one more round
_REWEIGHTINGS = 4
_CHECKED_STEPS = 8


def fit_cmle(
    states: list[Configuration],
    start: Maximum,
    safe: np.ndarray,
    ties: int,
    rng: np.random.Generator,
) -> Maximum:
    """Improve the estimates of `start`, and its levels if it has any.

    `safe` coefficients are known to simulate well, and an outcome with more than
    `ties` new ties has run away."""
    free, values, levels = start.estimates.ok, start.estimates.values, start.levels
    swinging = states[0].process.intercepts[free] & levels.any()
    best: Round | None = None
    fewest = int(np.clip(_PILOT_DRAWS / len(states), PILOT_SWEEPS / 4, PILOT_SWEEPS))
    sweeps, retreats, runaways, full_rounds, bounds = fewest, 0, 0, 0.0, Bounds(ties)
    reach, units = np.inf, start.estimates.std_errors[free]  # the longest step, in these units
    for _ in range(_ROUNDS):
        if retreats > _RETREATS or full_rounds > _FULL_ROUNDS:
            break
        try:
            now = simulate_round(states, values, levels, free, sweeps, bounds, rng)
            full_rounds += sweeps / now.affordable
        except Runaway:
            now, runaways = None, runaways + 1
            # Where rounds are cheap, the coefficients may just have been too bold.
            patience = 1 if best and best.affordable == PILOT_SWEEPS else _RUNAWAYS
            if runaways >= patience and not bounds.tapered:
                bounds, best, retreats, reach = Bounds(ties, tapered=True), None, 0, np.inf
                continue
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
            found = _reweighted(now, start.estimates, swinging, states[0].process.intercepts)
            if bounds.tapered and _explodes(states, found, ties, rng):
                runaways += _RUNAWAYS
                break
            return replace(found, sweeps=sweeps, tapered=bounds.tapered)
        if longest and effective < _DRIFTING:
            if bounds.tapered:
                break
            bounds, best = Bounds(ties, tapered=True), None
            continue
        # A retreat hints at rare outcomes, which only longer runs meet.
        rough = (4 * free.sum() + 20) * fewest / PILOT_SWEEPS
        wanted = _AIM if beyond_noise < _CLOSE else rough * 2**retreats
        most = now.affordable * (np.clip(1.5 * _LEAST / effective, 1, 3) if near and longest else 1)
        sweeps = int(np.clip(sweeps * wanted / effective, fewest, most))
        # Far from the data the information is a poor guide, so steps shorten.
        length = min(1, np.sqrt(4 / distance), reach / np.abs(ahead.step / units).max(initial=1e-9))
        values, levels = values.copy(), levels.copy()
        values[free] += length * ahead.step
        levels[:, free] += length * moves
        reach *= 1.2
    failed = Estimates.failed(safe, DEGENERATE if retreats + runaways >= _RUNAWAYS else UNSETTLED)
    return Maximum(failed, np.zeros_like(levels))


def _explodes(
    states: list[Configuration], fit: Maximum, ties: int, rng: np.random.Generator
) -> bool:
    """Whether half the steps run away without the taper, so that the fit describes nothing."""
    tried, failures = range(0, len(states), len(states) // _CHECKED_STEPS + 1), 0
    for step in tried:
        own = fit.coefficients[step]
        try:
            Chains(states[step], own, Bounds(ties), rng).run(own, BURN_IN, PILOT_SWEEPS)
        except Runaway:
            failures += 1
    return 2 * failures >= len(tried)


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
