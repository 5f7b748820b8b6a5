"""How well labels agree with known ones.

Both hold one label for each node-time, as an integer from 0, or -1 for none. Where their nodes or
snapshots matter and are not given, they are arrays of snapshots × nodes.
"""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.evaluate.matching import match_cells, overlap_of, overlap_of_labels


@dataclass(frozen=True)
class SwitchScores:
    """A switch is a change of label since the node's last scored snapshot."""

    precision: float | None  # these three are None if nobody truly moves
    recall: float | None
    f1: float | None
    rate: float


def nmi(truth: np.ndarray, labels: np.ndarray) -> float:
    """Mutual information over the mean of the two entropies."""
    overlap = overlap_of_labels(truth, labels)
    entropies = sum(_entropy(overlap_of(side, 0 * side, overlap.mass).mass) for side in overlap[:2])
    return max(2 - 2 * _entropy(overlap.mass) / entropies, 0.0) if entropies > 0 else 1.0


def snapshot_nmi(truth: np.ndarray, labels: np.ndarray, snapshot: np.ndarray, T: int) -> np.ndarray:
    """The NMI of each snapshot, or NaN if it has no labels."""
    steps = ((truth[rows], labels[rows]) for rows in by_snapshot(snapshot, T))
    return np.array([nmi(*step) if _scored(*step).any() else np.nan for step in steps])


def local_nmi(truth: np.ndarray, labels: np.ndarray) -> float:
    steps = zip(truth, labels, strict=True)
    return float(np.mean([nmi(*step) for step in steps if _scored(*step).any()]))


def misclustering(truth: np.ndarray, labels: np.ndarray) -> float:
    """The share of labels that are wrong under the one permutation that suits all of them best."""
    overlap = overlap_of_labels(truth, labels)
    return float(1 - match_cells(overlap).mass.sum() / overlap.mass.sum())


def switch_scores(
    truth: np.ndarray, labels: np.ndarray, node: np.ndarray | None = None
) -> SwitchScores:
    """With `node`, the node-times are sorted by it and then by time."""
    scored = _scored(truth, labels).T
    node = np.nonzero(scored)[0] if node is None else node[scored]
    compared = np.diff(node) == 0
    moved, said = (compared & (np.diff(side.T[scored]) != 0) for side in (truth, labels))
    moves, claims, hits = (int(which.sum()) for which in (moved, said, moved & said))
    rate = claims / max(int(compared.sum()), 1)
    if not moves:
        return SwitchScores(None, None, None, rate)
    return SwitchScores(hits / max(claims, 1), hits / moves, 2 * hits / (moves + claims), rate)


def by_snapshot(snapshot: np.ndarray, T: int) -> list[np.ndarray]:
    """The rows of each snapshot, rising."""
    order = np.argsort(snapshot.astype(np.min_scalar_type(T)), kind="stable")  # a radix sort
    return np.split(order, np.cumsum(np.bincount(snapshot, minlength=T))[:-1])


def _scored(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return (truth >= 0) & (labels >= 0)


def _entropy(counts: np.ndarray) -> float:
    shares = counts / counts.sum()
    return float(-(shares * np.log(shares)).sum())
