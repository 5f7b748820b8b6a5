"""Block sizes and moves, as labels alone show them."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.evaluate.matching import Overlap


class Moves(NamedTuple):
    """Each change of label since the node's last one, in order of time."""

    snapshot: np.ndarray
    node: np.ndarray
    left: np.ndarray
    joined: np.ndarray


class Membership(NamedTuple):
    sizes: Overlap  # snapshots by blocks
    moves: Moves


def membership_of(labels: np.ndarray) -> Membership:
    """`labels` is T × N; -1 is no label."""
    last, sizes, moves = np.full(labels.shape[1], -1, labels.dtype), [], []
    for t, row in enumerate(labels):
        nodes = np.flatnonzero(row >= 0)
        counts = np.bincount(row[nodes])
        blocks = np.flatnonzero(counts)
        sizes.append((np.full(len(blocks), t), blocks, counts[blocks]))
        moved = nodes[(last[nodes] >= 0) & (last[nodes] != row[nodes])]
        moves.append((np.full(len(moved), t), moved, last[moved], row[moved]))
        last[nodes] = row[nodes]
    joined = (map(np.concatenate, zip(*parts, strict=True)) for parts in (sizes, moves))
    return Membership(Overlap(*next(joined)), Moves(*next(joined)))
