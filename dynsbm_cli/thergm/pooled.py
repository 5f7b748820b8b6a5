"""Each term over all clusters: a random-effects mean, and Cochran's test that they differ."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtrc

from dynsbm_cli.thergm.ergm.estimate import ClusterFit
from dynsbm_cli.thergm.ergm.estimates import OK, Estimates, joined, normal_scores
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
    rows = [
        (
            *(part[column] for part in (*fit.estimates.spread, fit.estimates.values)),
            fit.swing_variances[column],
        )
        for fit in fits
        if fit.estimates.ok[column]
    ]
    if not rows:
        return Estimates.failed(np.zeros(1), fits[0].estimates.status[column]), 0, *[np.nan] * 3  # type: ignore[return-value]
    centres, errors, freedom, values, swings = np.array(rows).T
    weights, none = errors**-2, np.zeros((len(rows), 1))
    own = Derivatives((weights * centres)[:, None], weights[:, None, None])
    last = newton(own, none, np.ones(1, bool))
    shares = last.profiled.informations.ravel() * last.covariance[0]
    found = maximum(last.step, (OK,), none, last, last, np.zeros(1)).estimates
    # A busy step is busy in every cluster, so what clear swings add does not average out.
    shared = (shares @ np.sqrt(swings)) ** 2 - shares**2 @ swings
    spread = found.spread._replace(errors=np.sqrt(found.spread.errors**2 + shared))
    if shared > found.std_errors[0] ** 2:
        spread = spread._replace(freedom=np.minimum(spread.freedom, np.median(freedom)))
    pooled = Estimates(np.array([shares @ values]), spread.errors, np.zeros(1), (OK,), spread)
    if len(rows) == 1:
        return pooled, 1, np.nan, np.nan, np.nan
    # A ratio whose error rests on few steps counts as the normal one that is as unlikely.
    ratios = normal_scores((centres - np.average(centres, weights=weights)) / errors, freedom)
    q = float(ratios @ ratios)
    return pooled, len(rows), float(last.variances[0] ** 0.5), q, float(chdtrc(len(rows) - 1, q))
