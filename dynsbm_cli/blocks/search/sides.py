"""Blocks of a bipartite network. Within the fit each holds one side; users may see them paired.

K may mean K groups in all, or K on each side. So up to K are sought on each, and where that
makes more than K, a group of sources shares a label with the targets that it ties to most.
"""

import numpy as np

from dynsbm_cli.blocks.em import State
from dynsbm_cli.blocks.search.merges import merge_down, rename
from dynsbm_cli.evaluate.matching import match
from dynsbm_cli.network.network import Network


def paired(network: Network, state: State, K: int) -> tuple[State, np.ndarray]:
    """The state with at most K blocks on each side, and the label below K of each."""
    while True:
        sides = np.split(state.labels, [network.first_target or 0], axis=1)
        sizes = [np.bincount(side.ravel(), minlength=state.K) for side in sides]
        sources, targets = (
            np.flatnonzero(own) for own in (sizes[0] >= sizes[1], sizes[0] < sizes[1])
        )
        if max(len(sources), len(targets)) <= K:
            break
        state = merge_down(state, state.K - 1)
    ends = state.tally.pooled().block_ends()[0, 0][np.ix_(sources, targets)]
    affinity = np.zeros((K, K))
    affinity[: len(sources), : len(targets)] = (ends + 1) / np.outer(
        ends.sum(1) + 1, ends.sum(0) + 1
    )
    partner = match(affinity / max(affinity.max(), 1e-300))
    closest = np.argsort(-affinity[np.arange(K), partner], kind="stable")[: max(state.K - K, 0)]
    names = np.arange(state.K)
    names[targets[partner[closest]]] = sources[closest]
    return state, np.unique(names, return_inverse=True)[1]


def unpaired(network: Network, labels: np.ndarray, K: int) -> tuple[np.ndarray, np.ndarray]:
    """Labels that no two sides share, and the name in `labels` of each."""
    if network.first_target is None:
        return labels, np.arange(K)
    apart = labels.copy()
    targets = apart[:, network.first_target :]
    targets[targets >= 0] += K
    used = np.flatnonzero(np.bincount(apart[apart >= 0], minlength=1))
    return rename(apart, np.searchsorted(used, np.arange(2 * K))), used % K
