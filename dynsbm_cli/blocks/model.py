"""What a sweep is given and what it returns, and the M step that leads from one to the other.

Arrays over a node's own label are padded to `lanes(K)` columns, so that their loops vectorise.
R is the number of snapshots swept. D is 1, or 2 for outgoing and incoming ties.
"""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.rates import pair_classes, smooth_rates, smooth_shares


class Habits(NamedTuple):
    """The model's scalars."""

    hazard: float = 0.1  # fresh draws of a label per window; infinite without label memory
    freshness: float = 1.0  # how much a kept tie counts, where a new one counts 1
    dispersion: float = 0.0  # the correlation among a node's ties, which discounts their evidence
    weight_unit: float = 1.0  # the weight that counts as one tie


class Smoothing(NamedTuple):
    """Variances of the steps of log π and of the log rates; None learns one from the data."""

    shares: float | None = None
    rates: float | None = None


class Model(NamedTuple):
    log_affinity: np.ndarray  # R × D × K × lanes: evidence for each label from a tie to block k
    moments: np.ndarray  # R × D × lanes × 2: its mean and variance among that label's own ties
    shares: np.ndarray  # R × lanes: π, the chance of each label at a first appearance
    arrivals: np.ndarray  # lanes: the chance of each label at a fresh draw


class Tally(NamedTuple):
    """Expected counts, which add up over shards."""

    ends: np.ndarray  # R × D × K × lanes: ties from each label to neighbours in block k
    members: np.ndarray  # R × lanes: visits
    volumes: np.ndarray  # R × D × lanes: ties that lead to each block, by the labels now chosen
    arrivals: np.ndarray  # lanes: fresh draws
    sums: np.ndarray  # indexed by the names below

    @property
    def K(self) -> int:
        return self.ends.shape[2]

    def block_ends(self) -> np.ndarray:
        """R × D × K × K, by own label and then the neighbour's."""
        return self.ends[..., : self.K].transpose(0, 1, 3, 2)

    def entropy(self) -> float:
        """Of the blocks' shares of all visits, in nats."""
        sizes = self.members[:, : self.K].sum(0, dtype=float) + 1e-9
        return float(-np.average(np.log(sizes / sizes.sum()), weights=sizes))

    def label_information(self) -> float:
        """The nats by which the ties have narrowed the labels down: their description length."""
        return max(float(self.sums[EVIDENCE] - self.sums[LOG_LIKELIHOOD]), 0.0)

    def pooled(self) -> "Tally":
        """All snapshots as one."""
        ends, members, volumes = self.ends.sum(0), self.members.mean(0), self.volumes.sum(0)
        return self._replace(ends=ends[None], members=members[None], volumes=volumes[None])

    def by_chance(self) -> "Tally":
        """As if, in each snapshot, a tie's two ends were in blocks independently."""
        neighbours = _shares(self.ends.sum(3) + np.float32(1e-9))[..., None]
        return self._replace(ends=neighbours * self.ends.sum(2, keepdims=True))

    def renamed(self, names: np.ndarray) -> "Tally":
        """With label k called `names[k]`; labels of one name are merged."""
        K, new = self.K, int(names.max()) + 1
        into = np.zeros((lanes(K), lanes(new)), np.float32)
        into[np.arange(K), names] = 1
        ends = into[:K, :new].T @ self.ends @ into
        members, volumes, arrivals = self.members @ into, self.volumes @ into, self.arrivals @ into
        return Tally(ends, members, volumes, arrivals, self.sums)


LOG_LIKELIHOOD, EVIDENCE, REDRAWS, CHANCES, EXCESS, EXCESS_ROOM, CHANGED = range(7)


def lanes(K: int) -> int:
    return -(-K // 8) * 8


def empty_tally(R: int, D: int, K: int) -> Tally:
    width = lanes(K)
    ends, members, volumes, arrivals = _zeros((R, D, K, width), (R, width), (R, D, width), (width,))
    return Tally(ends, members, volumes, arrivals, np.zeros(CHANGED + 1))


def empty_model(R: int, D: int, K: int) -> Model:
    width = lanes(K)
    return Model(*_zeros((R, D, K, width), (R, D, width, 2), (R, width), (width,)))


def _zeros(*shapes: tuple[int, ...]) -> list[np.ndarray]:
    return [np.zeros(shape, np.float32) for shape in shapes]


def estimate(tally: Tally, windows: np.ndarray, smoothing: Smoothing) -> tuple[Model, float]:
    """The model that minimises the objective given expected counts, and its cost in nats."""
    R, D, K, _ = tally.ends.shape
    ends = tally.block_ends()
    # Were each block's share of the neighbours a sweep out of date, a growing block would snowball.
    mass = _shares(tally.volumes[..., :K] + np.float32(1e-9))
    by_chance = tally.by_chance().block_ends()
    # Each tie was tallied from both its ends.
    ties, by_chance = ((x[:, 0] + x[:, -1].transpose(0, 2, 1)) / 2 for x in (ends, by_chance))
    affinity, complexity = _smooth_affinity(ties, by_chance, D == 2, windows, smoothing.rates)

    model = empty_model(R, D, K)
    model.log_affinity[..., K:] = -25  # below any real value, so that padding is never the peak
    for way, rates in enumerate((affinity, affinity.transpose(0, 2, 1))[:D]):
        rates = rates / (rates @ mass[:, way, :, None])
        logs = np.log(rates)
        model.log_affinity[:, way, :, :K] = logs.transpose(0, 2, 1)
        mean, square = ((rates * x) @ mass[:, way, :, None] for x in (logs, logs * logs))
        model.moments[:, way, :K] = np.concatenate([mean, square - mean**2], axis=2)

    sizes = tally.members[:, :K].astype(float)
    model.shares[:, :K] = smooth_shares(sizes, windows, smoothing.shares)[0]
    model.arrivals[:K] = _shares(tally.arrivals[:K] + 1)
    return model, complexity


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(-1, keepdims=True)


def _smooth_affinity(
    ties: np.ndarray,
    by_chance: np.ndarray,
    directed: bool,
    windows: np.ndarray,
    step_variance: float | None,
) -> tuple[np.ndarray, float]:
    """Each block pair's ties relative to chance, as a smooth path."""
    R, K, _ = ties.shape
    affinity, complexity = np.empty(ties.shape, np.float32), 0.0
    for cells, once in zip(pair_classes(K, directed), (1 if directed else 0.5, 1), strict=True):
        counts, exposure = (once * x[:, cells].astype(float) for x in (ties, by_chance))
        # One imagined tie at the typical affinity keeps an empty block ready for members.
        typical = max((counts.sum() + 1) / (exposure.sum() + 1), 1e-3)
        paths = smooth_rates(counts + 1 / R, exposure + 1 / R / typical, windows, step_variance)
        affinity[:, cells] = np.maximum(paths.rates, 1e-9)
        if not directed:
            affinity.transpose(0, 2, 1)[:, cells] = affinity[:, cells]
        complexity += paths.complexity
    return affinity, complexity
