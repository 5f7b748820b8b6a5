"""Conditional maximum pseudo-likelihood: a logistic regression on change statistics."""

from dataclasses import replace
from functools import partial

import numpy as np

from dynsbm_cli.evaluate.logistic import Binomials, expit
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm.ergm.design import ROUGH_PAIRS, designs_of, stack
from dynsbm_cli.thergm.ergm.estimates import FIXED, FRAGILE, Estimates, Spread, inverse, regress
from dynsbm_cli.thergm.ergm.sampler import Chain, Configuration, Limits
from dynsbm_cli.thergm.ergm.specification import Process
from dynsbm_cli.thergm.ergm.swings import Derivatives, Maximum, maximum, newton

_REPLICATES = 200
LONG_PANEL = 20  # from so many steps, their spread gives the intervals
_BOOTSTRAP_TIES = 4_000_000  # over all replicates; larger clusters get fewer, down to 30
_MOST_STEPS, _LONGEST_STEP = 50, 1.5  # of the levels, in log-odds


def fit_cmple(process: Process, designs: list[Binomials], share: float = 1) -> Maximum:
    """With the same `edges` at every step. Standard errors are the regression's own, and the Monte
    Carlo error is that of looking at only this `share` of the untied pairs."""
    design = stack(designs, process.free, process.offsets)
    fit, values = regress(design), process.offsets.copy()
    errors, noise = np.zeros((2, len(values)))
    status = np.full(len(values), FIXED, object)
    values[process.free], errors[process.free] = fit.values, fit.std_errors
    status[process.free] = fit.status
    estimates, levels = (
        Estimates.of(values, errors, tuple(status)),
        np.zeros((len(designs), len(values))),
    )
    ok = estimates.ok
    if not ok.any():
        return Maximum(estimates, levels)
    derivatives = _derivatives(designs, values + levels, ok)
    last = newton(derivatives, levels[:, ok], np.zeros(ok.sum(), bool))
    swings = newton(derivatives, levels[:, ok], process.intercepts[ok])
    if share < 1:
        chance = expit(design.rows @ fit.values + design.offset)
        influence = design.rows[:, fit.ok] @ inverse(derivatives.informations.sum(0))
        noise[ok] = np.sqrt((1 / share - 1) * design.untied @ (influence * chance[:, None]) ** 2)
    found = Maximum(Estimates.of(values, errors, tuple(status), noise), levels, last, swings)
    return found.with_errors(found.estimates.std_errors)


def with_levels(process: Process, designs: list[Binomials], steady: Maximum) -> Maximum:
    """The same regression, with a level for each step."""
    values, levels, ok = steady.estimates.values.copy(), steady.levels.copy(), steady.estimates.ok
    if not ok.any():
        return steady
    for _ in range(_MOST_STEPS):
        derivatives = _derivatives(designs, values + levels, ok)
        last = newton(derivatives, levels[:, ok], process.intercepts[ok])
        moves = last.levels - levels[:, ok]
        length = min(1, _LONGEST_STEP / np.abs(moves).max(initial=1e-9))
        values[ok] += length * last.step
        levels[:, ok] += length * moves
        if last.distance(derivatives, moves) < 1e-3:
            break
    noise = steady.estimates.mc_errors[ok] ** 2
    return maximum(values, steady.estimates.status, levels, last, last, noise)


def _derivatives(designs: list[Binomials], coefficients: np.ndarray, ok: np.ndarray) -> Derivatives:
    each = (one.derivatives(own) for one, own in zip(designs, coefficients, strict=True))
    scores, informations = map(np.array, zip(*each, strict=True))
    return Derivatives(scores[:, ok], informations[:, ok][:, :, ok])


def with_dependence(
    states: list[Configuration], fit: Maximum, limits: Limits, rng: np.random.Generator
) -> Maximum:
    """Intervals that allow for the dependence between pairs, which the regression ignores."""
    if len(states) >= LONG_PANEL:
        return _jackknife(fit)
    ties = sum(len(state.tied) for state in states)
    count = int(np.clip(_BOOTSTRAP_TIES // max(ties, 1), 30, _REPLICATES))
    redraw = partial(_simulated, states, fit, limits)
    fits = list(map_tasks(redraw, rng.spawn(count), "Bootstrap", local=True))
    draws = np.ma.masked_array([one.values for one in fits], [~one.ok for one in fits])
    fit = fit.with_errors(draws.std(0, ddof=1).filled(0))
    fragile = fit.estimates.ok & (draws.count(0) < 0.95 * count)
    return replace(fit, estimates=fit.estimates.marked(fragile, FRAGILE))


def _jackknife(fit: Maximum) -> Maximum:
    """From the change in the estimate when each step is left out, by one Newton step."""
    assert fit.last
    scores, informations = fit.last.profiled
    moves, steps = np.matvec(inverse(informations.sum(0) - informations), scores), len(scores)
    values, errors = fit.estimates.values, np.zeros(len(fit.estimates.values))
    errors[fit.estimates.ok] = np.sqrt((steps - 1) * moves.var(0))
    errors = np.hypot(errors, fit.estimates.mc_errors)
    spread = Spread(values, errors, np.full(len(values), steps - 1.0))
    return replace(fit, estimates=replace(fit.estimates, spread=spread))


def _simulated(
    states: list[Configuration], fit: Maximum, limits: Limits, rng: np.random.Generator
) -> Estimates:
    outcomes = []
    for state, coefficients in zip(states, fit.coefficients, strict=True):
        chain = Chain(state, coefficients, limits, rng)
        chain.settle()
        outcomes.append(chain.state())
    process, designs = states[0].process, designs_of(outcomes, ROUGH_PAIRS, rng)
    steady = fit_cmple(process, designs)
    return (with_levels(process, designs, steady) if fit.levels.any() else steady).estimates
