"""Merging the blocks that differ least. Too many blocks, merged, beat the right number at once."""

from dataclasses import replace

import numpy as np

from dynsbm_cli.blocks.em import LIMITED, State
from dynsbm_cli.blocks.model import Tally
from dynsbm_cli.evaluate.matching import match


def merge_losses(tally: Tally) -> np.ndarray:
    """K × K: about how many nats of likelihood a merge loses, net of what shorter labels save.

    The likelihood ratio of two blocks' mixes of ties is taken by their Hellinger distance.
    """
    R, _, K, _ = tally.ends.shape
    ends = tally.block_ends().transpose(0, 2, 1, 3).reshape(R, K, -1)
    totals = ends.sum(2, keepdims=True) + np.float32(1e-9)
    roots, others = np.sqrt(ends / totals), totals.transpose(0, 2, 1)
    distance = 2 - 2 * roots @ roots.transpose(0, 2, 1)
    loss = (2 * distance * (totals * others / (totals + others))).sum(0, dtype=float)
    sizes = tally.members[:, :K].mean(0, dtype=float) + 1e-9
    both, alone = sizes[:, None] + sizes, sizes * np.log(sizes)
    loss -= both * np.log(both) - alone[:, None] - alone
    np.fill_diagonal(loss, np.inf)
    return loss


def merge_once(tally: Tally, pairs: int = 1) -> tuple[Tally, np.ndarray]:
    """The tally after the cheapest merges that share no block, and each label's new name."""
    losses, names = merge_losses(tally), np.arange(tally.K)
    for _ in range(pairs):
        pair = sorted(divmod(int(losses.argmin()), tally.K))
        names[pair] = pair[0]
        losses[pair] = losses[:, pair] = np.inf
    names = np.unique(names, return_inverse=True)[1]
    return tally.renamed(names), names


def merge_down(state: State, K: int, pooled: bool = False) -> State:
    """Merge until K blocks are left, judging by each snapshot's ties or by all of them `pooled`."""
    if state.K <= K:
        return state
    tally, names = state.tally.pooled() if pooled else state.tally, np.arange(state.K)
    while tally.K > K:
        tally, renamed = merge_once(tally, max((tally.K - K) // 8, 1))  # a round costs K³
        names = renamed[names]
    labels, tally = rename(state.labels, names), state.tally.renamed(names)
    return replace(state, labels=labels, tally=tally, stopped=LIMITED)


def names_like(labels: np.ndarray, others: np.ndarray, K: int) -> np.ndarray:
    """The renaming of `labels` that agrees best with `others`; -1 is no label in either."""
    both = (labels >= 0) & (others >= 0)
    cells = labels[both].astype(np.int32) * K + others[both]
    return match(np.bincount(cells, minlength=K * K).reshape(K, K))


def rename(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    """`names[labels]`, where -1 stays -1. Row by row, since indexing widens to 64 bits."""
    names, renamed = np.append(names, -1).astype(np.int16), np.empty_like(labels)
    for row, into in zip(labels, renamed, strict=True):
        np.take(names, row, out=into, mode="wrap")
    return renamed
