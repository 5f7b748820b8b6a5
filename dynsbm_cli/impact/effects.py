"""One event's effects: what was observed after it, against a forecast from before it."""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.impact.design import Design
from dynsbm_cli.impact.mixture import Mixture
from dynsbm_cli.impact.paths import PathModel, log_share, path_model
from dynsbm_cli.impact.posterior import Posterior, infer
from dynsbm_cli.impact.series import Series


@dataclass(frozen=True)
class Comparison:
    """Mean rates over the period judged; one value for each series."""

    counterfactual: np.ndarray
    effect_bounds: np.ndarray  # 2 × series
    relative_bounds: np.ndarray  # 2 × series
    p_value: np.ndarray
    posterior: Posterior  # given the time before the event


def compare(
    before: Series, after: Series, design: Design, alpha: float, doubt: np.ndarray | float = 0.0
) -> Comparison:
    """`doubt` is a further variance of each log ratio, for errors that no path explains."""
    model = path_model(before, design)
    shares, target, offset = _linearise(model, after)
    posterior = infer(model, lambda fit, part: fit.forecast(target[part]))
    means, variances = posterior.readings
    wander, convexity = _wander(posterior, shares)
    exposure = after.exposure.sum(0)
    means = means + (offset + convexity)[:, None]
    means = np.minimum(means, np.log(after.ceiling * exposure)[:, None])
    expected = np.exp(posterior.average(means[..., None]))

    # The cube root matches the Poisson deviance, whose upper tail is longer than the log's.
    total = after.counts.sum(0) + model.freshness / 2
    sampling = model.freshness / (total * np.cbrt(np.minimum(expected / total, 1)))
    passing = sampling + model.extra * (shares**2).sum(0)
    unforeseen = posterior.white * passing[:, None, None] + posterior.step * wander[:, None, None]
    unforeseen += np.reshape(doubt, (-1, 1, 1))
    ratio = posterior.mixture(np.log(total)[:, None] - means, variances, unforeseen)

    bounds = np.array(ratio.interval(alpha))
    observed_share = np.minimum(posterior.average(posterior.white) * passing / _variance(ratio), 1)
    effect = _difference_bounds(total, expected, bounds, observed_share) / exposure
    relative = np.expm1(np.minimum(bounds, 500))
    effect[0] = np.maximum(effect[0], after.rate - after.ceiling)
    relative[0] = np.maximum(relative[0], after.rate / after.ceiling - 1)
    vanished = after.counts.sum(0) == 0
    effect[0, vanished] = np.minimum(effect[0], -expected / exposure)[vanished]
    relative[0, vanished] = -1
    return Comparison(expected / exposure, effect, relative, ratio.p_value(), posterior)


def _linearise(model: PathModel, after: Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log of a total is nearly a weighted mean of logs: its weights, regressors and offset."""
    [known] = model.until(model.end).regress(
        1, model.noise / 100, lambda fit, _: (model.design.columns @ fit.coefficients.T,)
    )
    highest = np.where(after.seen, known, -np.inf).max(0)
    parts = after.exposure * np.exp(np.minimum(known - highest, 0))
    shares = parts / parts.sum(0)
    offset = np.log(parts.sum(0)) + highest - (shares * known).sum(0)
    return shares, shares.T @ model.design.columns, offset


def _wander(posterior: Posterior, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean's variance for each unit of step variance, and the log's loss by convexity."""
    model = posterior.model
    gaps = np.diff(model.design.windows[model.end - 1 :])
    ahead = shares[: model.end - 1 : -1].cumsum(0)[::-1]
    curved = (shares * (1 - shares) * log_share(model.expected)).sum(0)
    spread = model.beyond_counts(posterior.average(posterior.white)) * curved
    spread += posterior.average(posterior.step) * (gaps @ (ahead * (1 - ahead)))
    return gaps @ ahead**2, np.log1p(spread / 2)


def _variance(mixture: Mixture) -> np.ndarray:
    return (mixture.weights * mixture.sds**2).sum(1)


def _difference_bounds(
    observed: np.ndarray, expected: np.ndarray, log_bounds: np.ndarray, observed_share: np.ndarray
) -> np.ndarray:
    """Bounds on a difference that have the signs of those on the log ratio.

    Each margin is shared out between the two terms, by how much each moves the difference.
    """
    margins = log_bounds - np.log(observed / expected)
    least_ratio = np.exp(np.clip(0, *log_bounds))
    length = np.sqrt(least_ratio**2 * observed_share + 1 - observed_share)
    shares = np.array([least_ratio * observed_share, observed_share - 1]) / length
    moves = np.exp(np.minimum(shares[:, None] * margins, 300))
    return observed * moves[0] - expected * moves[1]
