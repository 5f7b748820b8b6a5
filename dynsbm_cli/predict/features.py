"""A pair's features: its own ties, shared partners, both ends' activity, and their groups' rate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dynsbm_cli.blocks.paths.pairs import PairCounts, count_pairs
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.predict.affinity import Affinity
from dynsbm_cli.predict.history import DECAYS, LATELY, RECENT, PairHistory, PastTies, pool_history


@dataclass(frozen=True)
class Covariates:
    """All that predictions from one snapshot rest on."""

    history: PastTies
    labels: np.ndarray  # N; -1 is no group
    affinity: Affinity
    eligible: np.ndarray  # N: who can have a tie
    first_target: int | None

    @cached_property
    def node_features(self) -> np.ndarray:
        """N × 2 × 5: as a sender, and as a receiver."""
        history = self.history
        either = np.stack([np.log(history.partners + 0.5), np.log1p(history.silence)], axis=1)
        parts = np.log(history.activity + 0.05), np.repeat(either[:, None], 2, axis=1)
        return np.concatenate(parts, axis=2, dtype=np.float32)

    def allows(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        allowed = (source != target) & self.eligible[source] & self.eligible[target]
        if self.first_target is None:
            return allowed
        sends, receives = source < self.first_target, target >= self.first_target
        return allowed & (sends & receives if self.history.directed else sends == receives)

    def features(self, source: np.ndarray, target: np.ndarray, past: PairHistory) -> np.ndarray:
        """pairs × features, the same either way round unless the two ends have roles."""
        nodes, sent = self.node_features, past.sent
        if self.first_target is not None:
            source, target = np.minimum(source, target), np.maximum(source, target)
        first, second = nodes[source, 0], nodes[target, 1]
        if self.history.directed:
            ends = [first, second, nodes[source, 1, :3], nodes[target, 0, :3]]
            ends += [np.log(past.returned[:, :3] + 0.05)]
        elif self.first_target is None:
            ends = [np.maximum(first, second), np.minimum(first, second)]
        else:
            ends = [first, second]
        return np.column_stack(
            [
                np.ones(len(source)),
                self.affinity.between(self.labels[source], self.labels[target]),
                *ends,
                first[:, RECENT] * second[:, RECENT],
                np.log(sent + 0.05),
                sent[:, RECENT] >= 1,
                np.log1p(past.shared[:, 0]),
                np.log(past.shared[:, 1:] + 0.01),
                np.log1p(past.shared[:, 1:]),
            ]
        )


def covariates_of(network: Network, grouping: Grouping) -> Callable[[int], Covariates]:
    """A function that gives the covariates as of any snapshot."""
    return partial(_covariates_at, network, grouping, count_pairs(network, grouping))


def _covariates_at(network: Network, grouping: Grouping, counts: PairCounts, t: int) -> Covariates:
    history = pool_history(network, t)
    # A node not yet seen is in the network only because it has a tie later.
    eligible = np.ones(network.N, bool) if t == network.T - 1 else history.partners > 0
    if network.roster is not None:
        eligible &= np.isin(np.arange(network.N), network.roster.at(min(t + 1, network.T - 1)))
    affinity = Affinity.of(counts, t, DECAYS[LATELY])
    return Covariates(history, grouping.in_snapshot(t), affinity, eligible, network.first_target)
