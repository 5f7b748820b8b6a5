"""A sweep: one task for each shard, and their findings joined."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.model.rates import END_SHARE, OWN, Affinities
from dynsbm_cli.blocks.model.statistics import CellCounts, no_counts
from dynsbm_cli.blocks.sweep.arrays import CHANGED, LANES, Findings, Parameters, work_for
from dynsbm_cli.blocks.sweep.nodes import sweep_nodes
from dynsbm_cli.blocks.sweep.survival import SurvivalCounts, no_survival_counts, survival_of
from dynsbm_cli.network.shards import Shard

_LEAST_POSTERIOR = 1e-4  # smaller ones are not kept


class Posteriors(NamedTuple):
    """A row for each likely label of each node-time in a shard."""

    node: np.ndarray
    snapshot: np.ndarray
    label: np.ndarray
    probability: np.ndarray


class Heard(NamedTuple):
    """What a sweep starts from."""

    beliefs: np.ndarray
    earlier: np.ndarray  # the beliefs that `beliefs` were formed from; empty if none
    survival: SurvivalCounts | None  # None leaves that channel out


class Swept(NamedTuple):
    beliefs: np.ndarray
    probability: np.ndarray
    counts: CellCounts
    pairs: np.ndarray  # ends of each pair in `Partners`
    survival: SurvivalCounts
    sums: np.ndarray
    posteriors: list[Posteriors]


def sweep(graph: Graph, heard: Heard, model: Parameters) -> Swept:
    cells, _, partners = model.rates
    whole = Swept(
        np.empty(graph.size, np.int32),
        np.empty(graph.size, np.uint16),
        no_counts(cells.size, graph.ways),
        np.zeros(len(partners.label)),
        no_survival_counts(),
        np.zeros(CHANGED + 1),
        [],
    )
    revealed, done = np.zeros((cells.size, graph.ways)), 0
    for found, survival, kept in graph.map(partial(_sweep_shard, heard, model, graph.posteriors)):
        own = slice(done, done := done + len(found.beliefs))
        whole.beliefs[own], whole.probability[own] = found.beliefs, found.probability
        totals = *whole.counts, *whole.survival, whole.pairs, whole.sums, revealed
        parts = *found.counts, *survival, found.pairs, found.sums, found.revealed
        for total, part in zip(totals, parts, strict=True):
            total += part
        whole.posteriors.extend(kept)
    _complete(whole, model.rates, revealed.clip(0))
    return whole


def _complete(whole: Swept, rates: Affinities, revealed: np.ndarray) -> None:
    """Ends whose labels are in doubt are missing at random: they fall as the revealed ones do."""
    (cells, table, partners), (volume, inside, _, _) = rates, whole.counts
    usual, ways = table[..., OWN] * table[..., END_SHARE], volume.shape[1]
    inside[:] = volume * np.clip((inside + 0.01 * usual) / (revealed + 0.01), 0, 1)
    scale = (cells.by_group(volume) + 0.1) / (cells.by_group(revealed) + 0.1)
    led_to = np.repeat(np.arange(scale.size), np.diff(partners.start))
    whole.pairs[:] *= scale[partners.label, ways - 1 - led_to % ways]


def _sweep_shard(
    heard: Heard, model: Parameters, posteriors: bool, shard: Shard, first: int
) -> tuple[Findings, SurvivalCounts, list[Posteriors]]:
    (cells, table, partners), size = model.rates, len(shard.snapshot_of)
    own = slice(first, first + size)
    found = Findings(
        heard.beliefs[own].copy(),
        no_counts(cells.size, table.shape[1]),
        np.zeros((cells.size, table.shape[1])),
        np.zeros(len(partners.label)),
        np.zeros(CHANGED + 1),
        np.zeros(size, np.uint16),
        np.full((size * posteriors, LANES), -1, np.int32),
        np.zeros((size * posteriors, LANES), np.float32),
    )
    steps, ties = (np.diff(x).max() for x in (shard.node_start, shard.tie_start[shard.node_start]))
    survival = heard.survival and survival_of(heard.survival, steps)
    work = work_for(cells.K, steps, ties)
    sweep_nodes(shard, first, heard.beliefs, heard.earlier[own], model, survival, work, found)
    counts = survival.counts if survival else no_survival_counts()
    if not posteriors:
        return found, counts, []
    likely = place, _ = np.nonzero((found.posteriors >= _LEAST_POSTERIOR) & (found.lanes >= 0))
    rows = shard.node_of()[place], shard.snapshot_of[place], found.lanes[likely]
    kept = Posteriors(*rows, found.posteriors[likely].clip(max=1))
    return found._replace(lanes=np.empty(0), posteriors=np.empty(0)), counts, [kept]
