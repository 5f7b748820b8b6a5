"""A cell is a group in a snapshot of its life. Short-lived groups thus cost next to nothing."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.model.beliefs import ODDS_BITS
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.runtime.jit import kernel


class Cells(NamedTuple):
    """Arrays of K int64. From `born` to before `ended`, group k at t is cell `origin[k] + t`."""

    born: np.ndarray
    ended: np.ndarray
    origin: np.ndarray

    @property
    def K(self) -> int:
        return len(self.born)

    @property
    def size(self) -> int:
        return int((self.ended - self.born).sum())

    def groups(self) -> np.ndarray:
        """The group of each cell."""
        return np.repeat(np.arange(self.K), self.ended - self.born)

    def snapshots(self) -> np.ndarray:
        """The snapshot of each cell."""
        return np.arange(self.size) - np.repeat(self.origin, self.ended - self.born)

    def by_group(self, values: np.ndarray) -> np.ndarray:
        """Sums over each group's cells."""
        return np.add.reduceat(values, self.origin + self.born, dtype=float)

    def renamed(self, names: np.ndarray) -> Cells:
        """With group k called `names[k]`; groups of one name live as long as any of them."""
        born, ended = np.full(names.max() + 1, self.ended.max()), np.zeros(names.max() + 1, int)
        np.minimum.at(born, names, self.born)
        np.maximum.at(ended, names, self.ended)
        return cells_of(born, ended)


def cells_of(born: np.ndarray, ended: np.ndarray) -> Cells:
    return Cells(born, ended, np.cumsum(ended - born) - ended)


def lives(graph: Graph, beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's first snapshot, and the one after its last; 0 if it has none."""
    K = int(beliefs.max() >> ODDS_BITS) + 1
    born, ended = np.full(K + 1, graph.T), np.zeros(K + 1, np.int64)  # the last takes no label
    _widen(beliefs, graph.snapshot_of, born, ended)
    return born[:K], ended[:K]


@kernel
def _widen(
    beliefs: np.ndarray, snapshot_of: np.ndarray, born: np.ndarray, ended: np.ndarray
) -> None:
    for place in range(len(beliefs)):
        label, t = beliefs[place] >> ODDS_BITS, np.int64(snapshot_of[place])
        born[label], ended[label] = min(born[label], t), max(ended[label], t + 1)


def by_snapshot(snapshots: np.ndarray, values: np.ndarray, T: int) -> np.ndarray:
    """T × ways: sums of cells × ways `values`."""
    return np.column_stack([np.bincount(snapshots, way, T) for way in values.T])
