"""The counterfactual of each series' count in each span, from the time before the event alone."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from dynsbm_cli.blocks.paths.kalman import FADING
from dynsbm_cli.blocks.structural.calendar import Calendar
from dynsbm_cli.blocks.structural.design import design_for
from dynsbm_cli.blocks.structural.holidays import without_holidays
from dynsbm_cli.blocks.structural.model import Structure, fit_structure
from dynsbm_cli.blocks.structural.series import Series, ratio
from dynsbm_cli.blocks.structural.working import linearise
from dynsbm_cli.impact.plan import Event
from dynsbm_cli.impact.predictive import Predictive

# Matching the whole spread of the grid's variances left false alarms well below alpha.
_GRID_DOUBT = 0.5


def counterfactual_model(
    series: Series, calendar: Calendar, event: Event, fading: float = FADING
) -> Structure:
    design = design_for(series, calendar, event.before, event.breaks, "level")
    return fit_structure(linearise(series, design, fading=fading))


class _Future(NamedTuple):
    """What the time ahead adds to the variance of each span's log total: series × spans."""

    walk: np.ndarray  # for each unit of the hyperparameter
    turnover: np.ndarray
    white: np.ndarray  # if all noise were white
    slow: np.ndarray  # if all were slow
    carried: np.ndarray  # the weight on the last slow noise that is known
    regressors: np.ndarray  # series × spans × regressors: their weighted means


def forecast(
    series: Series, calendar: Calendar, event: Event, ceiling: float = np.inf
) -> Predictive:
    """No rate is forecast above `ceiling`."""
    series, holidays = without_holidays(series, calendar, event.before)
    model = counterfactual_model(series, calendar, event)
    ahead = slice(np.flatnonzero(event.before)[-1] + 1, np.flatnonzero(event.after)[-1] + 1)
    spans, exposure = event.spans[:, ahead], series.exposure[:, ahead]
    rate, noise = _mean_path(model, ahead)
    expected = (exposure * np.minimum(rate, ceiling))[:, None] * spans
    weights = ratio(expected, expected.sum(2, keepdims=True))

    # Tails are heavier where the past's were, and a past cannot vouch for a time as long as itself.
    reach = spans.cumsum(1).argmax(1) / event.before.sum()
    doubt = model.working.heavy_tails / np.sqrt(spans.sum(1)) + np.clip(reach - 0.5, 0, 1) / 2
    variance, own_noise, freedom = _as_t(model, _future(model, ahead, weights, noise), doubt)
    # A part of the time must stand out from the past's holidays.
    passing = holidays * (weights**2).sum(2) * (np.arange(len(spans)) > 0)
    return Predictive(
        observed=series.counts[:, ahead] @ spans.T,
        expected=expected.sum(2),
        exposure=exposure @ spans.T,
        past=np.outer(series.counts @ event.before, np.ones(len(spans))),
        variance=variance + model.working.lasting + passing,
        noise=own_noise,
        counting=own_noise / np.maximum(model.working.dispersion, 1),
        freedom=freedom,
    )


def _mean_path(model: Structure, ahead: slice) -> tuple[np.ndarray, np.ndarray]:
    """Series × periods: the rates to expect, and the variance of their noise."""
    working, design = model.working, model.working.design
    slow_share = np.array(model.grid)[:, :1, None, None]
    states = np.array([ending.state for ending in model.endings])
    level, slow = model.mean(states[..., :1]), model.mean(states[..., 1:] * np.sqrt(slow_share))
    coefficients = model.mean(np.array([ending.coefficients for ending in model.endings]))
    rate = np.exp(working.centre + (level + coefficients @ design.columns[ahead].T).clip(-20, 20))
    noise = working.noise(working.series.exposure[:, ahead] * rate)
    left = working.fading ** (design.windows[ahead] - design.windows[ahead.start - 1])
    return rate * np.exp((slow * np.sqrt(noise) * left).clip(-5, 5)), noise


def _future(model: Structure, ahead: slice, weights: np.ndarray, noise: np.ndarray) -> _Future:
    """`weights` is series × spans × periods: each period's part of a span's total."""
    working, design = model.working, model.working.design
    gaps = np.diff(design.windows[ahead.start - 1 : ahead.stop])
    remaining = np.cumsum(weights[..., ::-1], axis=2)[..., ::-1] ** 2
    carried, slow = np.zeros((2, *weights.shape[:2]))
    for t, fading in reversed(list(enumerate(working.fading**gaps))):
        carried += weights[..., t] * np.sqrt(noise[:, t, None])
        slow += (1 - fading**2) * carried**2
        carried *= fading
    return _Future(
        walk=remaining @ gaps * working.dispersion / working.typical,
        turnover=np.matvec(remaining, working.series.turnover[:, ahead]),
        white=np.matvec(weights**2, noise),
        slow=slow,
        carried=carried,
        regressors=weights @ design.columns[ahead],
    )


def _as_t(model: Structure, future: _Future, doubt: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mixture over the grid as one t, whose log variance has the same mean, and a variance
    that is greater by `doubt`: its squared scale, the part that is noise, and its freedom."""
    means, variances, noises = np.empty((3, *model.chances.shape, future.white.shape[1]))
    for g, ((slow_share, walk), ending) in enumerate(zip(model.grid, model.endings, strict=True)):
        loadings = np.stack([np.ones(future.white.shape), np.sqrt(slow_share) * future.carried], 2)
        means[g], estimation = ending.forecast(loadings, future.regressors)
        noises[g] = slow_share * future.slow + (1 - slow_share) * future.white
        variances[g] = estimation + walk * future.walk + future.turnover + noises[g]
    scales, own = model.scales[..., None], model.freedom[:, None]
    variances = variances * scales + (means - model.mean(means)) ** 2
    logs = np.log(variances + 1e-300)
    doubt = doubt + model.mean((logs - model.mean(logs)) ** 2) * _GRID_DOUBT
    freedom = 1 + 1 / (1 / (own - 1).clip(0.01) + doubt / 2)
    variance = np.exp(model.mean(logs) + _log_bias(own) - _log_bias(freedom))
    return variance, variance * model.mean(ratio(noises * scales, variances)), freedom


def _log_bias(freedom: np.ndarray) -> np.ndarray:
    """How far the mean log of an uncertain variance lies above the log of its t scale."""
    return np.log(freedom / 2) - digamma(freedom / 2)
