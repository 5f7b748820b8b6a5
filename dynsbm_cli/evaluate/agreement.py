"""How well labels agree with known ones. Labels are integers from 0; -1 is no label."""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.evaluate.matching import match_cells, overlap_of_labels


@dataclass(frozen=True)
class SwitchScores:
    """A switch is a change of label since the node's last scored snapshot."""

    precision: float | None  # these three are None if nobody truly moves
    recall: float | None
    f1: float | None
    rate: float


def nmi(truth: np.ndarray, labels: np.ndarray) -> float:
    """Mutual information over the mean of the two entropies, of vectors or T × N arrays."""
    overlap = overlap_of_labels(truth, labels)
    entropies = sum(_entropy(np.bincount(side, overlap.mass)) for side in overlap[:2])
    return max(2 - 2 * _entropy(overlap.mass) / entropies, 0.0) if entropies > 0 else 1.0


def snapshot_nmi(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The NMI of each snapshot, or NaN if it has no labels; both arrays are T × N."""
    steps = zip(truth, labels, strict=True)
    return np.array([nmi(*step) if _scored(*step).any() else np.nan for step in steps])


def local_nmi(truth: np.ndarray, labels: np.ndarray) -> float:
    return float(np.nanmean(snapshot_nmi(truth, labels)))


def misclustering(truth: np.ndarray, labels: np.ndarray) -> float:
    """The share of labels that are wrong under the one permutation that suits all of them best."""
    overlap = overlap_of_labels(truth, labels)
    return float(1 - match_cells(overlap).mass.sum() / overlap.mass.sum())


def switch_scores(truth: np.ndarray, labels: np.ndarray) -> SwitchScores:
    """Both arrays are T × N."""
    last = np.full((2, truth.shape[1]), -1)
    chances = moves = claims = hits = 0
    for step in zip(truth, labels, strict=True):
        now, scored = np.array(step), _scored(*step)
        compared = scored & (last[0] >= 0)
        moved, said = compared & (now != last)
        chances, hits = chances + int(compared.sum()), hits + int((moved & said).sum())
        moves, claims = moves + int(moved.sum()), claims + int(said.sum())
        np.copyto(last, now, where=scored)
    rate = claims / max(chances, 1)
    if not moves:
        return SwitchScores(None, None, None, rate)
    return SwitchScores(hits / max(claims, 1), hits / moves, 2 * hits / (moves + claims), rate)


def _scored(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return (truth >= 0) & (labels >= 0)


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())
