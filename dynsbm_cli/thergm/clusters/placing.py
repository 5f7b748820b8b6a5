"""The latent space's kernel: how well each node-time fits in each likely cluster, and where."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel
from dynsbm_cli.thergm.clusters.histories import LOST, Links
from dynsbm_cli.thergm.ergm.statistics import TermArrays, pair_statistic

OPTIONS = 4  # clusters tried for each node-time; the first is its own
_SAMPLED = 16  # pairs that stand for a cluster's members, and as many for everyone else
_DAMPING = 0.7


class Space(NamedTuple):
    """Log-odds of a tie = covariates · effects - distance."""

    labels: np.ndarray  # for each node-time
    positions: np.ndarray  # node-times × dimensions
    variances: np.ndarray  # of each position, in each dimension
    centres: np.ndarray  # K × dimensions
    spreads: np.ndarray  # K: σ²
    pull: float  # λ: the share of the way to its centre that a node goes at each step
    effects: np.ndarray


class Strata(NamedTuple):
    """The node-times, and their order by snapshot and cluster, shuffled within each."""

    node: np.ndarray
    time: np.ndarray
    gap: np.ndarray
    ways: int  # possible ties of a pair: 2 if directed
    order: np.ndarray
    bounds: np.ndarray  # where each snapshot's each cluster starts in `order`


class Placed(NamedTuple):
    """For each node-time of a run, and each option."""

    clusters: np.ndarray  # -1 where there are fewer options
    evidence: np.ndarray
    positions: np.ndarray
    variances: np.ndarray
    moments: np.ndarray  # the effects' information, then their score as a last row


@bare_kernel
def tie_log_odds(
    space: Space,
    covariates: TermArrays,
    node: np.ndarray,
    at: int,
    other: int,
    point: np.ndarray,
    x: np.ndarray,
) -> tuple[float, float]:
    """With the node-time `at` at `point`; and the distance. Leaves the pair's covariates in `x`."""
    # Uncertain positions are further apart on average, which also rounds the cone's tip.
    square = len(point) * (space.variances[at] + space.variances[other])
    for axis in range(len(point)):
        square += (point[axis] - space.positions[other, axis]) ** 2
    distance = np.sqrt(square)
    log_odds = -distance
    for column in range(len(space.effects)):
        kind, values = covariates.kinds[column], covariates.values[column]
        x[column] = pair_statistic(kind, values, node[at], node[other])
        log_odds += x[column] * space.effects[column]
    return log_odds, distance


@bare_kernel
def choose_options(
    links: Links,
    gap: np.ndarray,
    labels: np.ndarray,
    first: int,
    votes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Its cluster, then its rivals among its ties and its node's adjacent node-times."""
    for row in range(len(out)):
        at = first + row
        for k in range(len(votes)):
            votes[k] = 0
        for link in range(links.start[at], links.start[at + 1]):
            votes[labels[links.other[link]]] += links.history[link] != LOST
        if gap[at]:
            votes[labels[at - 1]] += 3
        if at + 1 < len(gap) and gap[at + 1]:
            votes[labels[at + 1]] += 3
        best = int(np.int64(labels[at]))
        least = votes[best] / 4
        for option in range(OPTIONS):
            out[row, option], votes[best] = best, 0
            for k in range(len(votes)):
                if votes[k] > votes[best]:
                    best = k
            if votes[best] <= least:
                break


@bare_kernel
def place(
    strata: Strata,
    links: Links,
    covariates: TermArrays,
    space: Space,
    first: int,
    scratch: np.ndarray,
    out: Placed,
) -> None:
    """One Newton step for each option, and the Laplace approximation of its evidence."""
    dimensions, slope = space.positions.shape[1], scratch[0]
    for row in range(len(out.clusters)):
        at = first + row
        for option in range(OPTIONS):
            k, point = out.clusters[row, option], out.positions[row, option]
            if k < 0:
                break
            prior, precision = _prior(strata, space, at, k, option == 0, point, slope)
            moments = out.moments[: len(out.moments) * (option == 0)]
            fit, curvature = _ties(strata, links, covariates, space, at, k, point, scratch, moments)
            variance, length = 1 / (precision + curvature), 0.0
            for axis in range(dimensions):
                length += slope[axis] ** 2
            gain, stride = (
                variance * length / 2,
                min(_DAMPING * variance, 1 / np.sqrt(length + 1e-9)),
            )
            for axis in range(dimensions):
                point[axis] += stride * slope[axis]
            out.evidence[row, option] = prior + fit + gain + dimensions / 2 * np.log(variance)
            out.variances[row, option] = variance


@bare_kernel
def _prior(
    strata: Strata, space: Space, at: int, k: int, own: bool, point: np.ndarray, slope: np.ndarray
) -> tuple[float, float]:
    """Start `point` and `slope`. Returns the log prior there and its precision."""
    positions, centres, rest = space.positions, space.centres, 1 - space.pull
    after = min(at + 1, len(positions) - 1)
    later = (after > at and strata.gap[after] > 0) / space.spreads[space.labels[after]]
    precision, log_prior = 1 / space.spreads[k], 0.0
    for axis in range(len(point)):
        mean = centres[k, axis]
        if strata.gap[at]:
            mean += rest * (positions[at - 1, axis] - mean)
        point[axis] = positions[at, axis] if own else mean
        foreseen = space.pull * centres[space.labels[after], axis] + rest * point[axis]
        behind, ahead = mean - point[axis], positions[after, axis] - foreseen
        slope[axis] = precision * behind + later * rest * ahead
        log_prior -= (precision * behind**2 + later * ahead**2) / 2
    return log_prior + len(point) / 2 * np.log(precision), precision + later * rest**2


@bare_kernel
def _ties(
    strata: Strata,
    links: Links,
    covariates: TermArrays,
    space: Space,
    at: int,
    k: int,
    point: np.ndarray,
    scratch: np.ndarray,
    moments: np.ndarray,
) -> tuple[float, float]:
    """The log-likelihood at `point` and its curvature; adds to the slope and the moments.

    It is the sum of the ties' log-odds, less a sum over all pairs, which a sample stands for.
    """
    slope, x, K = scratch[0], scratch[1], len(space.centres)
    cell = strata.time[at] * K
    low, start, end, high = (
        strata.bounds[cell],
        strata.bounds[cell + k],
        strata.bounds[cell + k + 1],
        strata.bounds[cell + K],
    )
    ties, members, others = links.start[at + 1] - links.start[at], end - start, high - low
    others -= members
    inner, outer, phase = min(members, _SAMPLED), min(others, _SAMPLED), at * 0.6180339887 % 1
    fit = curvature = bend = 0.0
    for term in range(ties + inner + outer):
        if term < ties:
            other, weight = links.other[links.start[at] + term], 0.0
            if links.history[links.start[at] + term] == LOST:
                continue
        elif term < ties + inner:
            weight = members / inner
            other = strata.order[start + np.int64((term - ties + phase) * weight)]
        else:
            weight = others / outer
            spot = low + np.int64((term - ties - inner + phase) * weight)
            other = strata.order[spot + members * (spot >= start)]
        if other == at:
            continue
        log_odds, distance = tie_log_odds(space, covariates, strata.node, at, other, point, x)
        if term < ties:
            fit, residual, information = fit + log_odds, 1.0, 0.0
        else:
            odds = np.exp(min(log_odds, 30.0))
            fit -= strata.ways * weight * np.log1p(odds)
            residual = -strata.ways * weight * odds / (1 + odds)
            information = -residual / (1 + odds)
        curvature += information / len(point)
        bend += residual / distance
        for axis in range(len(point)):
            slope[axis] -= residual * (point[axis] - space.positions[other, axis]) / distance
        for column in range(len(moments) - 1):
            moments[-1, column] += residual * x[column]
            for second in range(len(moments) - 1):
                moments[column, second] += information * x[column] * x[second]
    return fit, curvature + max(bend, 0.0)
