"""Each term over all clusters: a random-effects mean, and Cochran's test that they differ."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtrc

from dynsbm_cli.thergm.ergm.estimate import ClusterFit
from dynsbm_cli.thergm.ergm.estimates import OK, Estimates, Spread, joined, normal_scores
from dynsbm_cli.thergm.ergm.swings import Derivatives, maximum, newton


class Pooled(NamedTuple):
    """One entry for each column of the model."""

    estimates: Estimates
    clusters: np.ndarray  # how many have an estimate
    spread: np.ndarray  # the standard deviation of their true coefficients
    q: np.ndarray
    p_differ: np.ndarray


def pool(fits: list[ClusterFit]) -> Pooled:
    columns = [_pool(fits, column) for column in range(len(fits[0].estimates.values))]
    estimates, *others = zip(*columns, strict=True)
    return Pooled(joined(list(estimates)), *map(np.array, others))


def _pool(fits: list[ClusterFit], column: int) -> tuple[Estimates, int, float, float, float]:
    rows = [fit for fit in fits if fit.estimates.status[column] == OK]
    if not rows:
        failed = Estimates.failed(np.zeros(1), fits[0].estimates.status[column])
        return failed, 0, np.nan, np.nan, np.nan
    centres, errors, freedom, values = np.array(
        [[part[column] for part in (*fit.estimates.spread, fit.estimates.values)] for fit in rows]
    ).T
    weights, none = errors**-2, np.zeros((len(rows), 1))
    own = Derivatives((weights * centres)[:, None], weights[:, None, None])
    last = newton(own, none, np.ones(1, bool))
    shares = last.profiled.informations.ravel() * last.covariance[0]
    found = maximum(last.step, (OK,), none, last, last, np.zeros(1)).estimates
    shared, steps = _shared_variance(rows, shares, column)
    variance = found.spread.errors**2 + shared
    # As much again of each cluster's own variance rests on the same few steps.
    share = np.clip(shared / max(1 - shares @ shares, 1e-9) / variance, 1e-9, 1)
    own_freedom = freedom if len(rows) == 1 else found.spread.freedom
    spread = Spread(
        last.step, np.sqrt(variance), np.minimum(own_freedom, max(steps - 1, 1) / share**2)
    )
    pooled = Estimates(np.array([shares @ values]), spread.errors, np.zeros(1), (OK,), spread)
    if len(rows) == 1:
        return pooled, 1, np.nan, np.nan, np.nan
    # A ratio whose error rests on few steps counts as the normal one that is as unlikely.
    ratios = normal_scores((centres - np.average(centres, weights=weights)) / errors, freedom)
    q = float(ratios @ ratios)
    return pooled, len(rows), float(last.variances[0] ** 0.5), q, float(chdtrc(len(rows) - 1, q))


def _shared_variance(fits: list[ClusterFit], shares: np.ndarray, column: int) -> tuple[float, int]:
    """A busy step may be busy in every cluster, and that does not average out. Gives what the
    covariances between clusters add to the variance of their mean, and the number of steps."""
    _, step = np.unique(np.concatenate([fit.periods for fit in fits]), return_inverse=True)
    own = np.concatenate(
        [w * fit.influences[:, column] for w, fit in zip(shares, fits, strict=True)]
    )
    totals = np.bincount(step, own)
    steps = len(totals)
    return max(totals @ totals - own @ own, 0) * steps / max(steps - 1, 1), steps
