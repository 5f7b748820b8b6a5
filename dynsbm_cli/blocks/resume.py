"""Carrying an earlier fit on to a longer history, refitting only what changed."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dynsbm_cli.blocks import em
from dynsbm_cli.blocks.fit import BlockFit, FitOptions, finish, fit_blocks
from dynsbm_cli.blocks.model import Habits
from dynsbm_cli.blocks.search.best import Found
from dynsbm_cli.blocks.search.sides import unpaired
from dynsbm_cli.blocks.search.spread import spread
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.parts import lasting
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, Shard
from dynsbm_cli.runtime.jit import kernel
from dynsbm_cli.runtime.seeds import generator

# The first nights' blocks rest on few ties, so they are sought afresh each time the ties double.
_GROWTH = 2


@dataclass(frozen=True)
class Earlier:
    """An earlier fit, in its own numbering, and where its nodes and snapshots are now."""

    labels: np.ndarray
    confidence: np.ndarray
    fingerprints: np.ndarray
    habits: Habits
    lasting_only: bool
    searched_ties: int  # how many ties there were when the blocks were last sought
    nodes: np.ndarray  # the new number of each, or -1
    snapshots: np.ndarray

    def carried(self, values: np.ndarray, network: Network, missing: int) -> np.ndarray:
        """T × N `values` in the new numbering."""
        carried = np.full((network.T, network.N), missing, values.dtype)
        known = np.flatnonzero(self.nodes >= 0)
        for row, t in zip(values, self.snapshots, strict=True):
            if t >= 0:
                carried[t, self.nodes[known]] = row[known]
        return carried


@dataclass(frozen=True)
class Resumed:
    fit: BlockFit
    first_refitted: int
    searched_ties: int
    past_labels: int  # that both fits give
    revised: int


def resume_fit(network: Network, options: FitOptions, earlier: Earlier) -> Resumed:
    labels = earlier.carried(earlier.labels, network, -1)
    confidence = earlier.carried(earlier.confidence, network, 0)
    past, before = confidence > 0, labels.copy()
    ties, searched = int(network.tie_counts.sum()), earlier.searched_ties
    if ties >= _GROWTH * searched or not past.any():
        fit = fit_blocks(network, options, names_from=np.where(past, labels, -1))
        first, searched = 0, ties
    else:
        # A new tie bears on the labels before it for as long as labels tend to last.
        lead = int(np.clip(0.25 / earlier.habits.hazard, 2, 10))
        first = 0 if options.posteriors else max(_first_changed(network, earlier) - lead, 0)
        confidence[first:] = 0
        fit = _refit(network, options, earlier, labels, confidence, first)
    past &= fit.confidence > 0
    revised = np.count_nonzero(past & (fit.labels != before))
    return Resumed(fit, first, searched, int(np.count_nonzero(past)), int(revised))


def _refit(
    network: Network,
    options: FitOptions,
    earlier: Earlier,
    labels: np.ndarray,
    confidence: np.ndarray,
    first: int,
) -> BlockFit:
    assert options.K
    last = max(int(earlier.snapshots.max()), first)
    for t in range(max(first, 1), last + 1):
        np.copyto(labels[t], labels[t - 1], where=labels[t] < 0)
    evidence = lasting(network) if earlier.lasting_only else network
    labels, names = unpaired(network, labels, options.K)
    state = em.begin(evidence, labels, len(names), earlier.habits, range(first, last + 1))
    state = spread(evidence, state, generator(options.seed, "spread"), range(first, network.T))
    np.copyto(labels[:first], labels[first], where=labels[:first] < 0)
    found = Found(evidence, replace(state, smoothing=options.smoothing), None)
    fit = finish(network, found, names, options, confidence)
    # A few snapshots tell less about how often labels change than the whole history did.
    return replace(fit, habits=earlier.habits)


def _first_changed(network: Network, earlier: Earlier) -> int:
    numbers = np.full(network.N, -1, np.int32)
    numbers[earlier.nodes[earlier.nodes >= 0]] = np.flatnonzero(earlier.nodes >= 0)
    shared = min(network.T, len(earlier.snapshots))
    same = fingerprints(network, numbers)[:shared] == earlier.fingerprints[:shared]
    same &= earlier.snapshots[:shared] == np.arange(shared)
    return int(np.append(same, False).argmin())


def fingerprints(network: Network, numbers: np.ndarray | None = None) -> np.ndarray:
    """T: a hash of each snapshot's ties, with the nodes known by `numbers`."""
    numbers = np.arange(network.N, dtype=np.int32) if numbers is None else numbers
    return np.sum(list(network.map_shards(partial(_hash_shard, network.T, numbers))), axis=0)


def _hash_shard(T: int, numbers: np.ndarray, shard: Shard) -> np.ndarray:
    hashes = np.zeros(T, np.int64)
    _hash_ties(shard, numbers, shard.weights.view(np.int32), hashes)
    return hashes


@kernel
def _hash_ties(shard: Shard, numbers: np.ndarray, weights: np.ndarray, hashes: np.ndarray) -> None:
    first_node, node_start, snapshot_of, tie_start, ties, _ = shard
    for node in range(len(node_start) - 1):
        own = np.int64(numbers[first_node + node]) << 32
        for node_time in range(node_start[node], node_start[node + 1]):
            total = 0
            for tie in range(np.uint64(tie_start[node_time]), np.uint64(tie_start[node_time + 1])):
                word = own + np.int64(numbers[np.uint64(ties[tie] >> FLAG_BITS)]) * 8
                word = (word + (ties[tie] & INCOMING)) * 0x2545F4914F6CDD1D
                word += weights[tie] if len(weights) else 0
                total += (word ^ word >> 29) * (word | 1)
            hashes[snapshot_of[node_time]] += total
