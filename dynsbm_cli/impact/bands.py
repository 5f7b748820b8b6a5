"""Paths of the pairs' rates with their bands, and the shifts in them at each event.

Draws follow the paper's Algorithm 4 on the counts that a refit reads: draw paths, draw noisy rates
around them, refit, and add that refit's error to the real estimate.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from dynsbm_cli.blocks.paths.kalman import VAGUE, filter_paths, smooth_paths
from dynsbm_cli.blocks.paths.pairs import FEW_GROUPS
from dynsbm_cli.blocks.structural.design import design_for
from dynsbm_cli.blocks.structural.holidays import without_holidays
from dynsbm_cli.blocks.structural.model import Structure, fit_structure
from dynsbm_cli.blocks.structural.regression import Regression
from dynsbm_cli.blocks.structural.series import PairSeries
from dynsbm_cli.blocks.structural.working import linearise
from dynsbm_cli.impact.forecast import counterfactual_model
from dynsbm_cli.impact.plan import Plan
from dynsbm_cli.runtime.memory import require_memory
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks

_DRAWS_AT_ONCE = 50
# Slower than a test's. Noise that is taken for a walk widens a forecast, but narrows a band.
_FADING = 0.8


class Shifts(NamedTuple):
    """One term of the impact model, in log rates."""

    event: int  # its window
    term: str
    pair: np.ndarray
    values: np.ndarray  # 4 × pairs: the estimate, its bounds and its p-value


@dataclass(frozen=True, eq=False)
class Bands:
    cells: np.ndarray  # of the pair counts, rising
    bands: dict[str, np.ndarray]  # by model, 3 × cells: the rate and its bounds
    draws: dict[str, np.ndarray]  # by model, draws × cells
    shifts: list[Shifts]


def fit_bands(rates: PairSeries, plan: Plan, keep_draws: bool = False) -> Bands:
    """Among many groups, only the pairs that are busy enough to test have bands."""
    counts, question = rates.counts, plan.question
    pairs = rates.busy() if counts.K > FEW_GROUPS else np.arange(len(counts.block_from))
    cells = counts.cells_of(pairs)[0]
    models = ["impact", "counterfactual"] if question.events else ["fitted"]
    shape = len(models), 3 + (question.draws or 0) * keep_draws, len(cells)
    require_memory(4 * np.prod(shape, dtype=float), f"Keeping {shape[1] - 3:,} draws", "lower --J")
    paths, shifts = np.empty(shape, np.float32), []
    fit = partial(_fit_batch, rates, plan, shape[1])
    for own, values, more in map_tasks(fit, rates.batches(pairs), "Smoothing", local=True):
        paths[..., np.searchsorted(cells, own)] = values
        shifts += more
    bands, draws = (dict(zip(models, part, strict=True)) for part in (paths[:, :3], paths[:, 3:]))
    return Bands(cells, bands, draws, shifts)


def _fit_batch(
    rates: PairSeries, plan: Plan, kept: int, batch: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[Shifts]]:
    series, calendar, question = rates[batch], plan.calendar, plan.question
    cells, column = rates.counts.cells_of(batch)
    period = np.flatnonzero(~calendar.empty)[rates.counts.snapshot[cells]]
    rng = generator(question.seed, "resample", int(batch[0]))

    if question.events:
        series, _ = without_holidays(series, calendar, plan.events[0].before)
    design = design_for(series, calendar, calendar.usable, plan.breaks, question.shift)
    model = fit_structure(linearise(series, design, fading=_FADING))
    paths = [_paths(model, plan, rng)[:kept, column, period]]
    for event in plan.events:
        path = _paths(counterfactual_model(series, calendar, event, _FADING), plan, rng)[
            :kept, column, period
        ]
        # Each event's counterfactual takes over from that event on.
        paths[1:] = [
            np.where(calendar.windows[period] >= event.window, path, paths[1])
            if paths[1:]
            else path
        ]
    values = np.array(paths) * rates.unit
    values[:, :2] *= series.counts.any(1)[column]
    busy = np.isin(batch, rates.busy())
    ceiling = np.inf if rates.counts.ties.dtype.kind == "f" else 1
    return cells, np.minimum(values, ceiling), _shifts(model, plan, batch, busy)


def _paths(model: Structure, plan: Plan, rng: np.random.Generator) -> np.ndarray:
    """(3 + draws) × series × periods: the rates, their bounds, and the draws."""
    (fit, scale), alpha, draws = model.typical(), plan.question.alpha, plan.question.draws
    mean, variance = fit.path()
    if draws:
        lots = np.diff([*range(0, draws, _DRAWS_AT_ONCE), draws])
        errors = np.concatenate([_refit_errors(fit, lot, rng) for lot in lots])
        scales = scale * model.freedom / rng.chisquare(model.freedom, (draws, len(scale)))
        errors *= np.sqrt(scales)[..., None]
        bounds = np.quantile(errors, [alpha / 2, 1 - alpha / 2], 0, method="weibull")
        errors = np.concatenate(
            [[0 * mean, np.minimum(bounds[0], 0), np.maximum(bounds[1], 0)], errors]
        )
    else:
        reach = (stdtrit(model.freedom, 1 - alpha / 2) * np.sqrt(scale))[:, None] * np.sqrt(
            variance
        )
        errors = np.array([0 * mean, -reach, reach])
    return np.exp(model.working.centre + (mean + errors).clip(-30, 30))


def _refit_errors(fit: Regression, draws: int, rng: np.random.Generator) -> np.ndarray:
    """Draws × series × periods: a drawn path less its refit (Durbin and Koopman 2002)."""
    noise, steps, slow_share, fading = (part[..., None] for part in fit.variances)
    S, T, _ = noise.shape
    walk, slow, white = rng.standard_normal((3, S, T, draws), np.float32)
    level = np.cumsum(walk * np.sqrt(steps), axis=1) + np.sqrt(VAGUE) * rng.standard_normal(
        (S, 1, draws)
    )
    for t in range(1, T):
        slow[:, t] = fading[t] * slow[:, t - 1] + np.sqrt(1 - fading[t] ** 2) * slow[:, t]
    share = slow_share[..., None]
    values = level + np.sqrt(noise * share) * slow + np.sqrt(noise * (1 - share)) * white
    refit = smooth_paths(filter_paths(values, fit.variances), fit.variances).level
    # The coefficients' error is independent of the level's, given them.
    coefficients = np.linalg.cholesky(fit.covariance) @ rng.standard_normal(
        (*fit.coefficients.shape, draws)
    )
    return np.moveaxis(level - refit + fit.unexplained @ coefficients, 2, 0)


def _shifts(model: Structure, plan: Plan, batch: np.ndarray, busy: np.ndarray) -> list[Shifts]:
    terms, shifts = model.working.design.terms, []
    fit, scale = model.typical(drift=True)
    for event in plan.question.events:
        wanted = {"level_shift": terms["level", event]} if ("level", event) in terms else {}
        if ("drift", event) in terms:
            change = terms["drift", event]
            before = np.add.reduce(
                [unit for (term, start), unit in terms.items() if term == "drift" and start < event]
            )
            wanted |= {
                "drift_before": before,
                "drift_after": before + change,
                "drift_change": change,
            }
        for term, weights in wanted.items():
            estimate, variance = (part[:, 0] for part in fit.combine(weights[None]))
            error = np.sqrt(scale * variance)
            reach = error * stdtrit(model.freedom, 1 - plan.question.alpha / 2)
            p_value = 2 * stdtr(model.freedom, -np.abs(estimate) / error)
            values = np.where(busy, [estimate, estimate - reach, estimate + reach, p_value], np.nan)
            shifts.append(Shifts(event, term, batch, values))
    return shifts
