"""A sweep over a range of times: one task for each shard, and their tallies added up."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.model import Habits, Model, Tally, empty_model, empty_tally, lanes
from dynsbm_cli.blocks.sweep.arrays import Findings, Setting, Work
from dynsbm_cli.blocks.sweep.nodes import sweep_nodes
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import Shard


class Posteriors(NamedTuple):
    """Full posteriors, for the visits of one shard."""

    node: np.ndarray
    snapshot: np.ndarray
    probability: np.ndarray  # visits × K


class _Asked(NamedTuple):
    confidence: bool
    posteriors: bool


def sweep(
    network: Network,
    labels: np.ndarray,
    times: range,
    model: Model,
    habits: Habits,
    confidence: np.ndarray | None = None,
    posteriors: list[Posteriors] | None = None,
    hold: bool = False,
) -> Tally:
    """Update `labels` in place within `times`, and fill `confidence` and `posteriors` if given.

    The labels just outside `times` bind the chain's ends. -1 is a label not known yet, which is no
    evidence. A model of one snapshot serves them all.
    """
    inside = slice(times.start, times.stop)
    seen = labels[max(times.start - 1, 0) : times.stop + 1].copy()
    cap = network.weight_cap or 1.0
    setting = Setting(times.start, times.stop, network.timeline.elapsed, cap, hold, *habits)
    asked = _Asked(confidence is not None, posteriors is not None)
    total = empty_tally(*model.log_affinity.shape[:3])
    results = network.map_shards(partial(_sweep_shard, setting, seen, model, asked))
    for handle, (found, tally, full) in zip(network.shards, results, strict=True):
        nodes = slice(handle.first_node, handle.first_node + found.labels.shape[1])
        labels[inside, nodes] = found.labels
        for into, part in zip(total, tally, strict=True):
            into += part
        if confidence is not None:
            confidence[inside, nodes] = found.confidence
        if posteriors is not None:
            posteriors.append(Posteriors(full[0], full[1], found.posteriors))
    return total


def count(network: Network, labels: np.ndarray, times: range, K: int, habits: Habits) -> Tally:
    """The tally of the labels as they are."""
    model = empty_model(len(times), 1 + network.directed, K)
    return sweep(network, labels, times, model, habits, hold=True)


def _sweep_shard(
    setting: Setting, labels: np.ndarray, model: Model, asked: _Asked, shard: Shard
) -> tuple[Findings, Tally, tuple[np.ndarray, ...]]:
    R, lead, K = setting.last - setting.first, min(setting.first, 1), model.log_affinity.shape[2]
    nodes = slice(shard.first_node, shard.first_node + len(shard.node_start) - 1)
    own = labels[lead : lead + R, nodes].copy()
    found = Findings(
        labels=own,
        confidence=np.zeros((R * asked.confidence, own.shape[1]), np.uint16),
        posteriors=np.zeros((len(shard.snapshot_of) * asked.posteriors, K), np.float32),
    )
    tally = empty_tally(*model.log_affinity.shape[:3])
    most_ties = int(np.diff(shard.tie_start[shard.node_start]).max())
    rows = [np.empty((R + 3, lanes(K)), np.float32) for _ in range(6)]
    flat = [array.reshape(-1, lanes(K)) for array in (model.log_affinity, tally.ends)]
    each_tie = [np.empty(most_ties, kind) for kind in (np.int16, np.uint32, np.float32)]
    work = Work(*flat, *each_tie, *rows)
    sweep_nodes(shard, setting, labels, model, work, found, tally)
    return found, tally, (shard.node_of(), shard.snapshot_of) if asked.posteriors else ()
