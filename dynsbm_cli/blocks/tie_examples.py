"""A weighted sample of one snapshot's ties and non-ties, with their features a snapshot earlier."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.history import LATELY, look_up
from dynsbm_cli.blocks.tie_features import Outlook
from dynsbm_cli.network.network import Network, shard_ties
from dynsbm_cli.network.shards import Shard

ENOUGH_TIES = 40_000
_FEWEST_DRAWS = 4000


class Examples(NamedTuple):
    features: np.ndarray
    known: np.ndarray  # the pair had a tie before
    tied: np.ndarray
    weight: np.ndarray  # how many pairs the example stands for


def draw_examples(network: Network, t: int, before: Outlook, rng: np.random.Generator) -> Examples:
    """Most pairs are plainly unlikely, so non-ties are drawn where they are hard to tell from ties:
    among past partners, partners' partners and active nodes. Weights undo that preference.
    """
    history, N, entries = before.history, network.N, len(before.history.partner)
    task = partial(_tie_keys, t, N, network.directed)
    keys = np.concatenate(list(network.map_shards(task, local=True)))
    ties = rng.choice(keys, min(len(keys), ENOUGH_TIES), replace=False)
    draws = max(len(ties), _FEWEST_DRAWS)
    activity, seen = history.activity[:, :, LATELY].sum(1, dtype=float), history.partners > 0
    share = (activity / activity.sum() + seen / seen.sum()) / 2
    entry = rng.integers(entries, size=(2, draws))
    owner = history.owners(entry)
    sibling = rng.integers(history.start[owner[1]], history.start[owner[1] + 1])
    ends = rng.choice(N, (2, 2 * draws), p=share)
    source = np.concatenate([ties // N, owner[0], history.partner[sibling], ends[0]])
    target = np.concatenate([ties % N, *history.partner[entry], ends[1]])
    if not network.directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    key, tied = source * N + target, np.arange(len(source)) < len(ties)
    untied = keys.take(np.searchsorted(keys, key), mode="clip") != key
    wanted = before.allows(source, target) & (tied | untied)
    source, target, tied = source[wanted], target[wanted], tied[wanted]
    past = look_up(history, source, target)
    chance = (past.known + past.shared[:, 1]) / entries + 2 * share[source] * share[target]
    expected = draws * chance * (1 if network.directed else 2)
    weight = np.where(tied, len(keys) / len(ties), 1 / expected)
    return Examples(before.features(source, target, past), past.known, tied, weight)


def _tie_keys(t: int, N: int, directed: bool, shard: Shard) -> np.ndarray:
    """The ties of snapshot `t` as source * N + target, rising."""
    source, target, snapshot, _ = shard_ties(shard, directed)
    return source[snapshot == t].astype(np.int64) * N + target[snapshot == t]
