"""The refinement's kernels: counts of ties by kind of pair, and what they say about each label."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel
from dynsbm_cli.thergm.clusters.visits import LASTED, NEW, Links

# The kinds of visit. An arrival had no tie a snapshot before. A pair has its ends' higher kind.
STEADY, RENEWED, ARRIVED = range(3)


class Labelled(NamedTuple):
    """The visits, with what is now believed of each."""

    links: Links
    time: np.ndarray
    labels: np.ndarray
    kinds: np.ndarray


class Rates(NamedTuple):
    forming: np.ndarray  # incoming × kind × the other's cluster × own cluster
    log_forming: np.ndarray
    reach: np.ndarray  # T × own kind × own cluster: the sum of `forming` over all active nodes
    home: np.ndarray  # the part of `reach` that lies in the own cluster
    log_fates: np.ndarray  # T × kind × lost or not × same cluster or not
    weights: np.ndarray  # of new ties and of old ones, below 1 where they are overdispersed


@bare_kernel
def count_ties(state: Labelled, formed: np.ndarray, old: np.ndarray, fates: np.ndarray) -> None:
    """`formed` and `old` are kind × K × K; `fates` is laid out as `log_fates`."""
    links, time, labels, kinds = state
    for visit in range(len(labels)):
        for link in range(links.start[visit], links.start[visit + 1]):
            other, history = links.other[link], links.history[link]
            kind, k, m = max(kinds[visit], kinds[other]), labels[visit], labels[other]
            if links.incoming[link]:
                continue
            if history == NEW:
                formed[kind, k, m] += 1
            else:
                old[kind, k, m] += 1
                fates[time[visit], kind, history - LASTED, np.int64(k == m)] += 1


@bare_kernel
def weigh_labels(
    state: Labelled,
    rates: Rates,
    first: int,
    free: np.ndarray,
    logs: np.ndarray,
    misfit: np.ndarray,
) -> None:
    """Fill `logs`: each visit's log-likelihood, if steady and if renewed, in each cluster.

    `misfit` gains the squared residuals and the variances of the new ties and of the old.
    """
    for row in range(len(logs)):
        visit = first + row
        for option in (STEADY, RENEWED):
            own = ARRIVED if state.kinds[visit] == ARRIVED else option
            forming = _weigh_new(state, rates, visit, own, free, logs[row, option])
            lasting = _weigh_old(state, rates, visit, own, logs[row, option])
            if own == state.kinds[visit]:
                for channel, (residual, variance) in enumerate((forming, lasting)):
                    misfit[channel, 0] += residual**2
                    misfit[channel, 1] += variance


@bare_kernel
def _weigh_new(
    state: Labelled, rates: Rates, visit: int, own: int, free: np.ndarray, logs: np.ndarray
) -> tuple[float, float]:
    """New ties count by where they go, not by their number, which varies for other reasons.

    Returns the residual and variance of the number that stay in the visit's cluster.
    """
    links, time, labels, kinds = state
    t, label, weight = time[visit], labels[visit], rates.weights[0]
    for k in range(len(logs)):
        free[k] = rates.reach[t, own, k]
    home, new, inside = rates.home[t, own, label], 0, 0
    for way in range(len(rates.forming)):  # no node can tie to itself
        home -= _take(free, rates.forming[way, max(own, kinds[visit]), label], label)
    for link in range(links.start[visit], links.start[visit + 1]):
        other, way = links.other[link], links.incoming[link]
        kind, m = max(own, kinds[other]), labels[other]
        if links.history[link] == NEW:
            new, inside = new + 1, inside + (m == label)
            for k in range(len(logs)):
                logs[k] += weight * rates.log_forming[way, kind, m, k]
        else:  # nor form a tie that it had
            home -= _take(free, rates.forming[way, kind, m], label) * (m == label)
    for k in range(len(logs)):
        logs[k] -= weight * new * np.log(max(free[k], 1e-3 * rates.reach[t, own, k]))
    share = min(max(home / max(free[label], 1e-30), 0.0), 1.0)
    return inside - new * share, new * share * (1 - share)


@bare_kernel
def _take(free: np.ndarray, rates: np.ndarray, label: int) -> float:
    for k in range(len(free)):
        free[k] -= rates[k]
    return rates[label]


@bare_kernel
def _weigh_old(
    state: Labelled, rates: Rates, visit: int, own: int, logs: np.ndarray
) -> tuple[float, float]:
    """Returns the residual and variance of the number of ties that lasted."""
    links, time, labels, kinds = state
    common = residual = variance = 0.0
    for link in range(links.start[visit], links.start[visit + 1]):
        other, history = links.other[link], links.history[link]
        if history != NEW:
            fates, m = rates.log_fates[time[visit], max(own, kinds[other])], labels[other]
            apart, together = fates[history - LASTED, 0], fates[history - LASTED, 1]
            common += apart
            logs[m] += rates.weights[1] * (together - apart)
            chance = np.exp(fates[0, np.int64(m == labels[visit])])
            residual += (history == LASTED) - chance
            variance += chance * (1 - chance)
    for k in range(len(logs)):
        logs[k] += rates.weights[1] * common
    return residual, variance
