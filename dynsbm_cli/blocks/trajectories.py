"""Smoothed paths of P, Λ and π, and the flows between blocks, from everyone's labels."""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.blocks.counts import BlockCounts
from dynsbm_cli.blocks.model import Smoothing
from dynsbm_cli.blocks.rates import pair_classes, smooth_rates, smooth_shares
from dynsbm_cli.network.network import Network


@dataclass(frozen=True)
class Trajectories:
    p: np.ndarray  # T × K × K: ties per pair, NaN where there are no pairs
    pi: np.ndarray  # T × K
    share_variance: float  # of the steps of log π
    rate_variances: tuple[float, ...]  # of those of log P, inside blocks and between them


def smooth_trajectories(
    network: Network, counts: BlockCounts, smoothing: Smoothing
) -> Trajectories:
    windows, p, variances = network.timeline.windows, np.empty(counts.ties.shape), []
    for cells in pair_classes(counts.sizes.shape[1], network.directed):
        paths = smooth_rates(
            counts.ties[:, cells], counts.pairs[:, cells], windows, smoothing.rates, 8
        )
        p[:, cells] = paths.rates * counts.ties[:, cells].any(0)
        if not network.directed:
            p.transpose(0, 2, 1)[:, cells] = p[:, cells]
        variances.append(paths.step_variance)
    if network.weight_cap is None:
        p = np.minimum(p, 1)
    pi, variance = smooth_shares(counts.sizes, windows, smoothing.shares)
    return Trajectories(np.where(counts.pairs > 0, p, np.nan), pi, variance, tuple(variances))


def partners(counts: BlockCounts, directed: bool) -> np.ndarray:
    """T × K × K: how many nodes of the second block a member of the first could tie to.

    Λ is P times this.
    """
    ends = 1 if directed else 1 + np.eye(counts.sizes.shape[1])
    return counts.pairs * ends / np.maximum(counts.sizes, 1)[:, :, None]


def flows(network: Network, labels: np.ndarray, K: int) -> np.ndarray:
    """(T - 1) × K × K: the nodes present in one block, and in another one snapshot later."""
    counted = np.zeros((network.T - 1, K, K), np.int64)
    for t, into in enumerate(counted):
        both = (labels[t] >= 0) & (labels[t + 1] >= 0)
        if network.present is not None:
            both &= network.present[t] & network.present[t + 1]
        cells = labels[t, both].astype(np.int32) * K + labels[t + 1, both]
        into[:] = np.bincount(cells, minlength=K * K).reshape(K, K)
    return counted


def moves(labels: np.ndarray) -> np.ndarray:
    """N: how often each node changed block."""
    total = np.zeros(labels.shape[1], np.int32)
    for t in range(1, len(labels)):
        total += (labels[t] != labels[t - 1]) & (labels[t] >= 0) & (labels[t - 1] >= 0)
    return total
