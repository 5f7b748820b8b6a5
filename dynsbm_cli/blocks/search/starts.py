"""Starts: cluster a few pooled snapshots around an anchor, as many as held-out ties favour."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.em import State, begin, settle
from dynsbm_cli.blocks.habits import weight_unit
from dynsbm_cli.blocks.model import Habits, Smoothing, estimate
from dynsbm_cli.blocks.search.merges import merge_down
from dynsbm_cli.blocks.search.spectral import spectral_labels
from dynsbm_cli.blocks.sweep.shards import count
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.pooling import busiest, pool

_WIDENING = 4


class Anchor(NamedTuple):
    times: range
    nodes: np.ndarray
    state: State  # of the pooled graph on those nodes
    gain: float  # nats for each held-out tie


def static_fit(graph: Network, K: int, rng: np.random.Generator) -> State:
    """Algorithm 1 from a spectral start with spare blocks, which are merged away on the way."""
    labels = spectral_labels(graph, min(K + max(int(0.4 * K), 3), graph.N), rng, K)
    habits = Habits(weight_unit=weight_unit(graph))
    state = begin(graph, labels[None], max(labels.max() + 1, K), habits)
    return settle(graph, merge_down(settle(graph, state, 2), K), 2)


def snapshot_at(network: Network, share: float) -> int:
    """The snapshot by which `share` of the ties have been made."""
    ties = np.cumsum(network.tie_counts)
    return int(np.searchsorted(ties, share * ties[-1]))


def around(snapshot: int, width: int, T: int) -> range:
    first = int(np.clip(snapshot - width // 2, 0, max(T - width, 0)))
    return range(first, min(first + width, T))


def tie_budget(network: Network) -> int:
    """How many ties a pooled graph may hold: a fixed share of the work, once that is large."""
    return max(1_500_000, int(network.tie_counts.sum()) // 20)


def best_anchor(network: Network, K: int, snapshot: int, rng: np.random.Generator) -> Anchor:
    """Widen the pool around `snapshot` for as long as its held-out ties are predicted better."""
    best = wider = _try_anchor(network, K, snapshot, 1, rng)
    while len(wider.times) < network.T and not _decisive(network, best):
        wider = _try_anchor(network, K, snapshot, _WIDENING * len(wider.times), rng)
        if best.gain <= 0 or best.state.score <= 0:  # nothing has been found yet
            best = max(wider, best, key=lambda anchor: anchor.state.score)
        elif wider.gain > 1.02 * best.gain:
            best = wider
        else:
            break
    return best


def _decisive(network: Network, anchor: Anchor) -> bool:
    """Whether nearly everyone is placed with next to no doubt, so that no pool could do better."""
    tally = anchor.state.tally
    return anchor.gain > 0 and tally.label_information() > 0.95 * network.N * tally.entropy()


def _try_anchor(
    network: Network, K: int, snapshot: int, width: int, rng: np.random.Generator
) -> Anchor:
    times = around(snapshot, width, network.T)
    graph, nodes = pool(network, times, busiest(network, times, tie_budget(network)), "training")
    state = static_fit(graph, K, rng)
    held_out, _ = pool(network, range(snapshot, snapshot + 1), nodes, "held out")
    model, _ = estimate(state.tally, graph.timeline.windows, Smoothing())
    ends = count(held_out, state.labels, range(1), K, Habits()).ends
    # Measured against the snapshot's own mix of blocks: knowing who is active then is no gain.
    mix = (ends.sum(3, keepdims=True) + 1e-9) / (ends.sum((2, 3), keepdims=True) + 1e-9 * K)
    by_chance = np.log((mix * np.exp(model.log_affinity)).sum(2, keepdims=True))
    gain = (ends * (model.log_affinity - by_chance)).sum() / max(held_out.tie_counts[0], 1)
    return Anchor(times, nodes, state, float(gain))


def whole_anchor(network: Network, K: int, times: range, rng: np.random.Generator) -> Anchor:
    """The anchor on `times`, with no ties held out."""
    graph, nodes = pool(network, times, busiest(network, times, tie_budget(network)))
    return Anchor(times, nodes, static_fit(graph, K, rng), np.nan)
