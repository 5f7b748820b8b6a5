"""Split-and-merge moves, which mend what sweeps cannot: two groups that share one label."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.em import State, begin, settle
from dynsbm_cli.blocks.habits import weight_unit
from dynsbm_cli.blocks.model import Habits
from dynsbm_cli.blocks.search.merges import merge_down, merge_losses
from dynsbm_cli.blocks.search.spectral import spectral_labels
from dynsbm_cli.blocks.search.starts import around
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.pooling import pool

_AT_ONCE = 3


class Split(NamedTuple):
    gain: float
    block: int
    leavers: np.ndarray


def split_and_merge(network: Network, state: State, rng: np.random.Generator) -> State:
    """Split the most promising blocks of a random period, merge back to K; better or worse."""
    T, K = network.T, state.K
    middle = int(rng.choice(T, p=network.tie_counts / network.tie_counts.sum()))
    times = around(middle, int(np.clip(rng.uniform(0.05, 0.5) / state.habits.hazard, 1, T)), T)
    found = [_bisect(network, state.labels[middle], block, times, rng) for block in range(K)]
    splits = sorted((split for split in found if split.gain > 0), key=lambda split: -split.gain)
    if not (splits := splits[:_AT_ONCE]):
        return state
    labels = state.labels.copy()
    for label, split in enumerate(splits, K):
        # A group may have been born or have ended, so the split need not reach either end.
        first, last = rng.choice([0, times.start]), rng.choice([times.stop, T])
        theirs = labels[first:last, split.leavers]
        labels[first:last, split.leavers] = np.where(theirs == split.block, label, theirs)
    trial = settle(network, begin(network, labels, K + len(splits), state.habits), 4)
    return settle(network, merge_down(trial, K), 6)


def _bisect(
    network: Network, labels: np.ndarray, block: int, times: range, rng: np.random.Generator
) -> Split:
    """Ties to other blocks are left out, so a weak division shows that the start overlooked."""
    members = np.flatnonzero(labels == block)
    if len(members) < 4:
        return Split(-np.inf, block, members)
    graph, _ = pool(network, times, members)
    halves = spectral_labels(graph, 2, rng)
    if halves.max() != 1:
        return Split(-np.inf, block, members)
    tally = begin(graph, halves[None], 2, Habits(weight_unit=weight_unit(graph))).tally
    smaller = np.bincount(halves[halves >= 0]).argmin()
    return Split(merge_losses(tally)[0, 1], block, members[halves == smaller])
