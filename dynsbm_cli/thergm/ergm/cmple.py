"""Conditional maximum pseudo-likelihood: a logistic regression on change statistics."""

from dataclasses import replace
from functools import partial

import numpy as np

from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm.ergm.logistic import Design, Estimates, expit, fit_logistic, stack
from dynsbm_cli.thergm.ergm.pairs import among, sample_below, without
from dynsbm_cli.thergm.ergm.sampler import Chain, Limits, State
from dynsbm_cli.thergm.ergm.statistics import EDGES

FRAGILE = "too few ties: over 5% of the bootstrap's panels have no estimate"

EXACT_CELLS = 20_000_000  # up to so many pairs × steps × coefficients, no pair is left out
ROUGH_PAIRS = 20_000  # enough for a start, or for one bootstrap replicate
_UNTIED_PER_TIE = 8
_REPLICATES = 200
LONG_PANEL = 20  # from so many transitions, the bootstrap resamples them
_BOOTSTRAP_TIES = 4_000_000  # over all replicates; larger clusters get fewer, down to 30


def designs_of(states: list[State], most_pairs: int, rng: np.random.Generator) -> list[Design]:
    """Each transition's pairs. Beyond `most_pairs`, a sample stands for the untied ones."""
    jobs = list(zip(states, rng.spawn(len(states)), strict=True))
    return list(map_tasks(partial(_design, _share(states, most_pairs)), jobs, local=True))


def _share(states: list[State], most_pairs: int) -> float:
    """The share of untied pairs that are looked at."""
    if all(column.kind == EDGES for column in states[0].process.columns):
        most_pairs = 0  # all pairs are alike
    wanted = max(most_pairs, _UNTIED_PER_TIE * sum(len(state.formed) for state in states))
    return min(wanted / max(sum(state.untied for state in states), 1), 1)


def _design(share: float, job: tuple[State, np.random.Generator]) -> Design:
    state, rng = job
    chosen, weights = [state.tied], [np.zeros(len(state.tied))]
    for size, listed, numbers, old, slots, (count,) in state.strata(0):
        wanted = size if old else int(share * size) + _UNTIED_PER_TIE * (count + 30)
        picked = without(sample_below(size, wanted, rng), slots[:count])
        picked = numbers[picked] if listed else without(picked, numbers)
        untied = size - count - (0 if listed else len(numbers))
        chosen.append(picked)
        weights.append(np.full(len(picked), untied / max(len(picked), 1)))
    pairs = np.concatenate(chosen)
    rows = state.change_statistics(pairs)
    return Design(rows, among(pairs, state.tied).astype(float), np.concatenate(weights)).merged()


def fit_cmple(states: list[State], designs: list[Design], most_pairs: int) -> Estimates:
    """Standard errors are the regression's own. The Monte Carlo error is that of sampling pairs."""
    design = stack(designs)
    fit = fit_logistic(design)
    share = _share(states, most_pairs)
    if share == 1 or all(column.kind == EDGES for column in states[0].process.columns):
        return fit
    rows, chance = design.rows[:, fit.ok], expit(design.rows @ fit.values)
    information = (rows.T * ((design.tied + design.untied) * chance * (1 - chance))) @ rows
    influence = rows @ np.linalg.pinv(information) * chance[:, None]
    errors = np.zeros(len(fit.values))
    errors[fit.ok] = np.sqrt((1 / share - 1) * design.untied @ influence**2)
    return replace(fit, std_errors=np.hypot(fit.std_errors, errors), mc_errors=errors)


def bootstrap(
    states: list[State], fit: Estimates, limits: Limits, rng: np.random.Generator
) -> Estimates:
    """Add the spread of the estimate over panels resampled by transition or simulated."""
    ties = sum(len(state.tied) for state in states)
    count = int(np.clip(_BOOTSTRAP_TIES // max(ties, 1), 30, _REPLICATES))
    if len(states) >= LONG_PANEL:
        picks = rng.integers(len(states), size=(count, len(states)))
        resample = partial(_resampled, designs_of(states, ROUGH_PAIRS, rng))
        fits = list(map_tasks(resample, picks, "Bootstrap", local=True))
    else:
        redraw = partial(_simulated, states, fit.values, limits)
        fits = list(map_tasks(redraw, rng.spawn(count), "Bootstrap", local=True))
    draws = np.ma.masked_array([one.values for one in fits], [~one.ok for one in fits])
    fragile = fit.ok & (draws.count(0) < 0.95 * count)
    status = tuple(FRAGILE if flag else own for own, flag in zip(fit.status, fragile, strict=True))
    return replace(fit, bootstrap_errors=draws.std(0, ddof=1).filled(0), status=status)


def _resampled(designs: list[Design], picks: np.ndarray) -> Estimates:
    return fit_logistic(stack([designs[pick] for pick in picks]))


def _simulated(
    states: list[State], coefficients: np.ndarray, limits: Limits, rng: np.random.Generator
) -> Estimates:
    outcomes = []
    for state in states:
        chain = Chain(state, coefficients, limits, rng)
        chain.settle()
        outcomes.append(chain.state())
    share = _share(outcomes, ROUGH_PAIRS)
    return fit_logistic(stack([_design(share, (outcome, rng)) for outcome in outcomes]))
