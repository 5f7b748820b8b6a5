"""How much two groups have lately tied, beyond what their activity would explain."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynsbm_cli.blocks.paths.pairs import PairCounts

_PRIOR_TIES = 5.0  # a pair with few ties is drawn towards the network's rate


@dataclass(frozen=True)
class Affinity:
    pairs: np.ndarray  # those with ties, as block_from · K + block_to, rising; then K²
    ties: np.ndarray  # of each; an undirected tie counts both ways
    sent: np.ndarray  # K: ties
    received: np.ndarray  # K: shares of all ties

    @classmethod
    def of(cls, counts: PairCounts, t: int, decay: float) -> Self:
        """Of the ties up to snapshot `t`, which fade by `decay` at each step."""
        K, a, b = counts.K, counts.block_from.astype(np.int64), counts.block_to.astype(np.int64)
        fading = np.append(decay ** np.arange(t, -1, -1), np.zeros(counts.T - 1 - t))
        ties = np.bincount(counts.pair, counts.ties * fading[counts.snapshot], len(a))
        if not counts.directed:
            across = a != b
            a, b = np.append(a, b[across]), np.append(b, a[across])
            ties = np.append(np.where(across, ties, 2 * ties), ties[across])
        order = np.argsort(a * K + b)
        sent, received = np.bincount(a, ties, K), np.bincount(b, ties, K) / max(ties.sum(), 1e-9)
        return cls(np.append((a * K + b)[order], K * K), np.append(ties[order], 0), sent, received)

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The log of ties over those expected; 0 if either label is -1."""
        pairs = a.astype(np.int64) * len(self.sent) + b
        found = np.searchsorted(self.pairs, pairs)
        ties, expected = (
            self.ties[found] * (self.pairs[found] == pairs),
            self.sent[a] * self.received[b],
        )
        return np.log((ties + _PRIOR_TIES) / (expected + _PRIOR_TIES)) * ((a >= 0) & (b >= 0))

    def favourites(self) -> np.ndarray:
        """K: the group that each has most affinity for, or itself if it has no ties."""
        a, b = np.divmod(self.pairs[:-1], len(self.sent))
        affinity, best = self.between(a, b), np.full(len(self.sent), -np.inf)
        np.maximum.at(best, a, affinity)
        favourite, top = np.arange(len(best)), affinity == best[a]
        favourite[a[top]] = b[top]
        return favourite
