"""The counterfactual of each series' count in each span, from the time before the event alone."""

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


def counterfactual_model(series: Series, calendar: Calendar, event: Event) -> Structure:
    design = design_for(series, calendar, event.before, event.breaks, "level")
    return fit_structure(linearise(series, design))


def forecast(
    series: Series, calendar: Calendar, event: Event, ceiling: float = np.inf
) -> Predictive:
    """No rate is forecast above `ceiling`."""
    series, holidays = without_holidays(series, calendar, event.before)
    model = counterfactual_model(series, calendar, event)
    working, design, chances = model.working, model.working.design, model.chances
    last = np.flatnonzero(event.before)[-1]
    ahead = slice(last + 1, np.flatnonzero(event.after)[-1] + 1)
    columns, windows = design.columns[ahead], design.windows[last : ahead.stop]
    fits = [fit.ending() for fit in model.regressions()]
    slow_share, walk = np.array(model.grid).T

    # The mean path, which gives each period its weight in a span's total.
    coefficients, states = (
        np.array([getattr(fit, part) for fit in fits]) for part in ("coefficients", "state")
    )
    level = (chances * states[..., 0]).sum((0, 1))[:, None]
    path = level + (chances[..., None] * coefficients).sum((0, 1)) @ columns.T
    exposure = series.exposure[:, ahead]
    rate = np.exp(working.centre + path.clip(-20, 20))
    noise = working.noise(exposure * rate)
    slow = np.einsum("gds,gds,g->s", chances, states[..., 1], np.sqrt(slow_share))[:, None]
    rate *= np.exp((slow * np.sqrt(noise) * FADING ** (windows[1:] - windows[0])).clip(-5, 5))
    spans = event.spans[:, ahead]
    expected = (exposure * np.minimum(rate, ceiling))[:, None] * spans
    weights = ratio(expected, expected.sum(2, keepdims=True))  # series × spans × periods

    # What the future adds to the variance of a span's log total, by source.
    remaining = np.cumsum(weights[..., ::-1], axis=2)[..., ::-1] ** 2
    walking = remaining @ np.diff(windows) * working.dispersion / working.typical
    turnover = np.matvec(remaining, series.turnover[:, ahead])
    white = np.matvec(weights**2, noise)
    carried, fading = _slow_noise(weights * np.sqrt(noise)[:, None], FADING ** np.diff(windows))

    means, variances, noises = np.empty((3, *chances.shape, len(spans)))
    for g, fit in enumerate(fits):
        loadings = np.stack([np.ones(carried.shape), np.sqrt(slow_share[g]) * carried], axis=2)
        means[g], estimation = fit.forecast(loadings, weights @ columns)
        noises[g] = slow_share[g] * fading + (1 - slow_share[g]) * white
        variances[g] = estimation + walk[g] * walking + turnover + noises[g]

    def averaged(values: np.ndarray) -> np.ndarray:
        return (chances[..., None] * values).sum((0, 1))

    variances = variances * model.scales[..., None] + (means - averaged(means)) ** 2
    # The mixture over the grid, as the t distribution whose log variance has the same two moments.
    logs = np.log(variances + 1e-300)
    doubt = averaged((logs - averaged(logs)) ** 2)
    doubt += working.heavy_tails / np.sqrt(spans.sum(1))
    # A past cannot show how rates behave over a time that is nearly as long, or longer.
    doubt += np.clip(spans.cumsum(1).argmax(1) / event.before.sum() - 0.5, 0, 1) / 2
    own = model.freedom[:, None]
    freedom = 1 + 1 / (1 / (own - 1).clip(0.01) + doubt / 2)
    variance = np.exp(averaged(logs) + _log_bias(own) - _log_bias(freedom))
    noise = variance * averaged(ratio(noises * model.scales[..., None], variances))
    return Predictive(
        observed=series.counts[:, ahead] @ spans.T,
        expected=expected.sum(2),
        exposure=exposure @ spans.T,
        past=(series.counts @ event.before)[:, None] * np.ones(len(spans)),
        variance=variance
        + working.lasting
        + holidays * (weights**2).sum(2) * (np.arange(len(spans)) > 0),
        noise=noise,
        counting=noise / np.maximum(working.dispersion, 1),
        freedom=freedom,
    )


def _log_bias(freedom: np.ndarray) -> np.ndarray:
    """How far the mean log of an uncertain variance lies above the log of its t scale."""
    return np.log(freedom / 2) - digamma(freedom / 2)


def _slow_noise(loadings: np.ndarray, fading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A weighted sum of future AR(1) values: its weight on the last one, and its variance."""
    carried, variance = np.zeros((2, *loadings.shape[:2]))
    for t in reversed(range(len(fading))):
        carried += loadings[..., t]
        variance += (1 - fading[t] ** 2) * carried**2
        carried *= fading[t]
    return carried, variance
