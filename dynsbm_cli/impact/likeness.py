"""Whether two blocks tie to the same partners, and so are one block under two labels."""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.blocks.counts import BlockCounts

SPAN = 8  # snapshots compared on either side of a date
_SLIGHT = 0.003  # a squared Hellinger distance too small to matter
_GROWTH = 4.0
_OVERFIT = 1.5  # cutting pure noise in two gains about 1.15 over each member's number of ties


@dataclass(frozen=True)
class Likeness:
    """Arrays are T × K × K."""

    distance: np.ndarray  # squared Hellinger, between the blocks' shares of partners
    chance: np.ndarray  # its mean for equal blocks
    weight: np.ndarray  # half the harmonic mean of their tie ends
    degree: np.ndarray  # fresh ties for each member: what holds overfitting back

    def excess(self, span: slice) -> np.ndarray:
        """K × K: the mean distance beyond chance."""
        weight = self.weight[span]
        return (weight * (self.distance - self.chance)[span]).sum(0) / (weight.sum(0) + 1e-300)

    def distinct(self, span: slice) -> np.ndarray:
        """K × K: further apart than noise, and than a fit can push two halves of one block."""
        weight = self.weight[span]
        noise = np.linalg.norm(weight * self.chance[span], axis=0) / (weight.sum(0) + 1e-300)
        overfit = _OVERFIT / (self.degree[span].sum(0) + 1e-300)
        return self.excess(span) > _SLIGHT + overfit + 3 * noise

    def parted(self, before: slice, after: slice) -> np.ndarray:
        """K × K: alike, and then distinct."""
        grew = self.excess(after) > _GROWTH * self.excess(before)
        return grew & self.distinct(after) & ~self.distinct(before)


def likeness_of(
    blocks: BlockCounts, snapshots: np.ndarray, unit: float, directed: bool
) -> Likeness:
    ties, K = blocks.ties[snapshots] / unit, blocks.sizes.shape[1]
    ends = (
        np.concatenate([ties, ties.transpose(0, 2, 1)], 2) if directed else ties * (1 + np.eye(K))
    )
    totals = ends.sum(2)
    roots = np.sqrt(ends / (totals[..., None] + 1e-300))
    distance = np.maximum(1 - roots @ roots.transpose(0, 2, 1), 0)

    def both(values: np.ndarray) -> np.ndarray:
        return values[:, :, None] + values[:, None, :]

    weight = totals[:, :, None] * totals[:, None, :] / (both(totals) + 1e-300)
    chance = np.minimum(both((ends > 0).sum(2)) / (16 * weight + 1e-300), 1)
    renewed = 1 - blocks.kept.sum() / max(blocks.ties.sum(), 1e-300)
    degree = max(renewed, 1 / SPAN) * both(totals) / np.maximum(both(blocks.active[snapshots]), 1)
    # A few members picked from many can be odder than half of them can.
    imbalance = np.abs(np.log((totals[:, :, None] + 1) / (totals[:, None, :] + 1)))
    return Likeness(distance, chance, weight, degree / (1 + imbalance / 2))
