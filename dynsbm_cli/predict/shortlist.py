"""The likeliest ties, found among the pairs worth scoring when there are too many to score all."""

import math
from collections.abc import Callable

import numpy as np

from dynsbm_cli.network.network import Network
from dynsbm_cli.predict.features import Covariates
from dynsbm_cli.predict.history import CONTACT, LATELY, RECENT, PastTies, have_met
from dynsbm_cli.runtime.memory import require_memory
from dynsbm_cli.runtime.seeds import generator

_SHORTEST_LIST = 100_000

Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""The chance of a tie for each source and target."""


def likeliest_pairs(
    network: Network, scorer: Scorer, covariates: Covariates, count: int, new: bool, seed: int
) -> np.ndarray:
    """2 × `count` pairs, the likeliest first. If `new`, only those never tied."""
    size = min(max(_SHORTEST_LIST, 2 * count), len(covariates.labels) ** 2)
    require_memory(400 * size, f"--top {count}", "ask for fewer")
    pairs = _shortlist(covariates, size, new, generator(seed, "shortlist"))
    pairs = pairs[:, ~have_met(network, *pairs)] if new else pairs
    return pairs[:, np.argsort(-scorer(*pairs), kind="stable")[:count]]


def _shortlist(
    covariates: Covariates, size: int, new: bool, rng: np.random.Generator
) -> np.ndarray:
    """2 × pairs, distinct and sorted: about `size` of each kind; `new` skips the old ties."""
    history, N = covariates.history, len(covariates.labels)
    busy = history.activity[:, :, RECENT] + history.activity[:, :, LATELY] / 4 + 1e-6
    busy *= covariates.eligible[:, None]
    closeness = history.strength[:, CONTACT] * np.sqrt(busy.sum(1))[history.partner]
    kinds = [_busiest(covariates, busy, size), _open_triangles(history, closeness, 2 * size, rng)]
    if not new:
        closeness *= np.repeat(np.sqrt(busy.sum(1)), history.partners)
        closest = _largest(closeness, 2 * size)
        kinds.append(np.array([history.owners(closest), history.partner[closest]]))
    pairs = np.hstack(kinds).astype(np.int64)
    source, target = pairs if history.directed else np.sort(pairs, axis=0)
    keys = np.sort((source * N + target)[covariates.allows(source, target)])
    return np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], N))


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` largest values; of equal ones, the first."""
    if count >= len(values):
        return np.arange(len(values))
    least = np.partition(values, -count)[-count]
    return np.append(np.flatnonzero(values > least), np.flatnonzero(values == least))[:count]


def _busiest(covariates: Covariates, busy: np.ndarray, size: int) -> np.ndarray:
    """All pairs of the most active nodes: overall, and of each group with its favourite group."""
    nodes, split = np.arange(len(busy)), covariates.first_target
    ends, pairs = (nodes[:split], nodes[split:]), []
    for labels, favourite in (
        (0 * nodes, np.zeros(1, int)),
        (covariates.labels, covariates.affinity.favourites()),
    ):
        K, ranked, sizes = len(favourite), [], []
        for side, members in enumerate(end[labels[end] >= 0] for end in ends):
            ranked.append(members[np.lexsort((-busy[members, side], labels[members]))])
            sizes.append(np.bincount(labels[members], minlength=K))
        each, reach = max(2 * size // K, 1), sizes[1][favourite]
        senders = np.minimum(sizes[0], np.maximum(math.isqrt(each), each // np.maximum(reach, 1)))
        receivers = np.minimum(reach, each // np.maximum(senders, 1) + 1)
        group = np.repeat(np.arange(K), senders * receivers)
        i, j = np.divmod(
            np.arange(len(group)) - _starts(senders * receivers)[group], receivers[group]
        )
        pairs.append(
            [
                ranked[0][_starts(sizes[0])[group] + i],
                ranked[1][_starts(sizes[1])[favourite[group]] + j],
            ]
        )
    return np.hstack(pairs)


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts) - counts


def _open_triangles(
    history: PastTies, closeness: np.ndarray, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Two partners of one node, drawn the more often the closer they are to it."""
    ladder = np.append(0, np.cumsum(closeness, dtype=float))
    floor, height = ladder[history.start[:-1]], np.diff(ladder[history.start])
    weight = height**2 / np.maximum(history.partners, 1) * (history.partners > 1) + 1e-300
    middle = np.repeat(np.arange(len(weight)), rng.multinomial(draws, weight / weight.sum()))
    rungs = floor[middle] + rng.random((2, draws)) * height[middle]
    return history.partner.take(np.searchsorted(ladder, rungs, "right") - 1, mode="clip")
