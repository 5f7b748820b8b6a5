"""A weighted sample of one snapshot's ties and non-ties, with their features a snapshot earlier."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.network.network import Network, shard_ties
from dynsbm_cli.network.shards import Shard
from dynsbm_cli.predict.features import Covariates
from dynsbm_cli.predict.history import LATELY, look_up

ENOUGH_TIES = 40_000
_FEWEST_DRAWS = 4000


class Examples(NamedTuple):
    features: np.ndarray
    known: np.ndarray  # the pair had a tie before
    tied: np.ndarray
    weight: np.ndarray  # how many pairs the example stands for


def draw_examples(
    network: Network, t: int, before: Covariates, rng: np.random.Generator
) -> Examples:
    task = partial(_tie_keys, t, network.N, network.directed)
    keys = np.concatenate(list(network.map_shards(task, local=True)))
    ties = np.array(np.divmod(rng.choice(keys, min(len(keys), ENOUGH_TIES), False), network.N))
    weight = len(keys) / ties.shape[1]
    pairs, others = sample_pairs(before, ties.shape[1], rng)
    key = pairs[0] * network.N + pairs[1]
    untied = keys.take(np.searchsorted(keys, key), mode="clip") != key
    ties = ties[:, before.allows(*ties)]
    past, ones = look_up(before.history, *ties), np.ones(ties.shape[1], bool)
    tied = Examples(before.features(ties[0], ties[1], past), past.known, ones, weight * ones)
    return Examples(*(np.concatenate([a, b[untied]]) for a, b in zip(tied, others, strict=True)))


def sample_pairs(
    covariates: Covariates, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, Examples]:
    """2 × pairs that stand for all, and the same as non-ties.

    Most pairs are plainly unlikely, so these are drawn where ties are: among past partners,
    partners' partners and active nodes. Weights undo that preference.
    """
    history, draws = covariates.history, max(draws, _FEWEST_DRAWS)
    activity, entries = history.activity[:, :, LATELY].sum(1, dtype=float), len(history.partner)
    share = activity / activity.sum() + covariates.eligible / len(activity)
    share /= share.sum()
    entry = rng.integers(entries, size=(2, draws))
    owner = history.owners(entry)
    sibling = rng.integers(history.start[owner[1]], history.start[owner[1] + 1])
    near = np.array([[owner[0], history.partner[sibling]], history.partner[entry]]).reshape(2, -1)
    pairs = np.hstack([near, rng.choice(len(share), (2, 2 * draws), p=share)])
    pairs = pairs[:, covariates.allows(*pairs)]
    pairs = pairs if history.directed else np.sort(pairs, axis=0)
    past = look_up(history, *pairs)
    chance = (past.known + past.shared[:, 1]) / entries + 2 * share[pairs].prod(0)
    weight = 1 / (draws * chance * (1 if history.directed else 2))
    features = covariates.features(pairs[0], pairs[1], past)
    return pairs, Examples(features, past.known, np.zeros(len(weight), bool), weight)


def _tie_keys(t: int, N: int, directed: bool, shard: Shard) -> np.ndarray:
    """The ties of snapshot `t` as source * N + target, rising."""
    source, target, snapshot, _ = shard_ties(shard, directed)
    return source[snapshot == t].astype(np.int64) * N + target[snapshot == t]
