"""What the tables need of the whole history, without its ties: the run's totals, less what the
snapshots from the cut on brought to them then, plus what they bring now."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.paths.membership import count_members
from dynsbm_cli.blocks.paths.pairs import PairCounts, count_pairs
from dynsbm_cli.groups.tie_ends import Moves, TieEnds, count_tie_ends
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network, Spans
from dynsbm_cli.network.presence import spans_of
from dynsbm_cli.updates.history import History


class PairCells(NamedTuple):
    """The ties of pairs of groups, and each group's active members, by snapshot."""

    block_from: np.ndarray
    block_to: np.ndarray
    snapshot: np.ndarray
    ties: np.ndarray
    active: np.ndarray  # T × K


class Past(NamedTuple):
    """A run's totals, in the numbering of the history's frame."""

    grouping: Grouping
    spans: Spans
    inside: np.ndarray  # of each spell, as in `TieEnds`
    outside: np.ndarray


class Totals(NamedTuple):
    network: Network  # with the counts and spans of all snapshots, and the ties from the cut on
    counts: PairCounts
    ends: TieEnds


def totals_of(network: Network, grouping: Grouping, probability: np.ndarray | None) -> Totals:
    """Of a network that holds all its ties."""
    ends = count_tie_ends(network, grouping, probability)
    return Totals(network, count_pairs(network, grouping), ends)


def carried_totals(
    history: History,
    past: Past,
    cells: PairCells,
    moves: Moves,
    grouping: Grouping,
    probability: np.ndarray,
    cut: int,
) -> Totals:
    """`cells` and `moves` are the run's. `probability` is of the node-times from `cut` on."""
    before, frame = history.network(cut, fresh=False), history.frame
    recent = totals_of(history.network(cut), grouping, probability)
    spans = _spans(past.spans, spans_of(before), spans_of(recent.network), frame.N)
    settled = np.arange(frame.T) < cut
    network = replace(
        recent.network,
        tie_counts=recent.network.tie_counts + frame.tie_counts * settled,
        active_counts=recent.network.active_counts + frame.active_counts * settled,
        spans=spans,
    )
    label = np.searchsorted(grouping.names, past.grouping.names)  # right for all before the cut
    counts = _counts(network, grouping, cells, label, recent.counts, cut)

    spells = replace(grouping, label=np.arange(len(grouping.label), dtype=np.int32))
    spell = spells.at(past.grouping.node, past.grouping.since) + 1
    withdrawn = count_tie_ends(before, past.grouping)

    def carried(total: np.ndarray, less: np.ndarray, more: np.ndarray) -> np.ndarray:
        settled = np.bincount(spell, total - less, len(more) + 1)[1:]
        return (np.maximum(settled, 0) + more).astype(np.float32)

    inside = carried(past.inside, withdrawn.inside, recent.ends.inside)
    outside = carried(past.outside, withdrawn.outside, recent.ends.outside)
    by_group = np.zeros(counts.active.shape)
    for groups in (counts.block_from, counts.block_to):
        np.add.at(by_group, (counts.snapshot, groups[counts.pair]), counts.ties)
    first, last = np.full((2, frame.N), -1, np.int32)
    first[spans.node], last[spans.node] = spans.first, spans.last
    moves = Moves(*(column[moves.snapshot < cut] for column in moves))
    moves = moves._replace(left=label[moves.left], joined=label[moves.joined])
    across = _moves_across(spans_of(recent.network), first, grouping, probability, cut)
    every = Moves(*map(np.concatenate, zip(moves, across, recent.ends.moves, strict=True)))
    order = np.lexsort((every.snapshot, every.node))
    every = Moves(*(column[order] for column in every))
    return Totals(network, counts, TieEnds(inside, outside, by_group, first, last, every))


def _spans(past: Spans, withdrawn: Spans, recent: Spans, N: int) -> Spans:
    first, last, seen = np.full(N, 1 << 30, np.int32), *np.zeros((2, N), np.int32)
    for spans in (past, recent):
        first[spans.node] = np.minimum(first[spans.node], spans.first)
        last[spans.node] = spans.last
        seen[spans.node] += spans.seen
    seen[withdrawn.node] -= withdrawn.seen
    node = np.flatnonzero(seen)
    return Spans(node, first[node], last[node], seen[node])


def _counts(
    network: Network,
    grouping: Grouping,
    cells: PairCells,
    label: np.ndarray,
    recent: PairCounts,
    cut: int,
) -> PairCounts:
    kept, active = cells.snapshot < cut, recent.active.copy()
    a = np.append(label[cells.block_from[kept]], recent.block_from[recent.pair])
    b = np.append(label[cells.block_to[kept]], recent.block_to[recent.pair])
    keys = (a * grouping.K + b) * network.T + np.append(cells.snapshot[kept], recent.snapshot)
    order, ties = np.argsort(keys), np.append(cells.ties[kept], recent.ties)
    lived = np.flatnonzero(cells.active[:cut].any(0))
    active[:cut, label[lived]] = cells.active[:cut, lived]
    members = count_members(network, grouping)
    return PairCounts.of_cells(keys[order], ties[order], members, active, network.directed)


def _moves_across(
    recent: Spans, first: np.ndarray, grouping: Grouping, probability: np.ndarray, cut: int
) -> Moves:
    """From a node's last label before the cut, which counts as certain, to its first after it."""
    left, joined = grouping.at(recent.node, cut - 1), grouping.at(recent.node, recent.first)
    moved = (first[recent.node] < cut) & (left != joined) & (np.minimum(left, joined) >= 0)
    chance = probability[np.cumsum(recent.seen) - recent.seen]
    return Moves(*(column[moved] for column in (recent.node, recent.first, left, joined, chance)))
