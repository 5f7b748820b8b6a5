"""A label follows its members: it is cut where they part from it, and linked where they go on."""

import numpy as np

from dynsbm_cli.blocks.model.beliefs import CERTAIN, ODDS_BITS, labels_of
from dynsbm_cli.blocks.model.cells import cells_of, lives
from dynsbm_cli.blocks.model.events import moves
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.evaluate.matching import overlap_of
from dynsbm_cli.runtime.jit import kernel

# A group goes on if it keeps this share of the members that groups then keep, on its smaller side.
_CONTINUITY = 0.25
_WHOLE = 0.6  # of its members; a group that keeps fewer may not be the larger part of its split


def relinked(graph: Graph, beliefs: np.ndarray) -> np.ndarray:
    """The beliefs themselves if every label holds. Labels may be left with gaps."""
    born, ended = lives(graph, beliefs)
    cells = cells_of(born, np.maximum(ended, born))
    members, carried = np.zeros((2, cells.size + 1), np.int64)
    _count_carried(graph.node_start, graph.snapshot_of, beliefs, cells.origin, members, carried)
    seen = np.flatnonzero(members)
    now, carried, group = members[seen], carried.cumsum()[seen], cells.groups()[seen]
    t, before = cells.snapshots()[seen], np.roll(now, 1)
    goes_on = np.diff(group, prepend=-1) == 0
    kept, could = (np.bincount(t, x * goes_on, graph.T) for x in (carried, np.minimum(now, before)))
    usual = np.minimum(kept / np.maximum(could, 1), 1)

    # Cut wherever many members are new or gone, and let the largest flows link the pieces again.
    begins = ~goes_on | (carried <= _WHOLE * usual[t] * np.maximum(now, before))
    piece_of = np.zeros(cells.size, np.int32)
    piece_of[seen] = np.cumsum(begins) - 1
    first, last = np.flatnonzero(begins), np.flatnonzero(np.roll(begins, -1))
    pieces = beliefs.copy()
    _rename_cells(graph.snapshot_of, cells.origin, piece_of, pieces)
    moved = moves(graph, pieces)
    earlier, later, nodes = overlap_of(labels_of(pieces[moved - 1]), labels_of(pieces[moved]))
    least = _CONTINUITY * usual[t[first[later]]] * np.minimum(now[last[earlier]], now[first[later]])
    offers = np.flatnonzero((t[last[earlier]] < t[first[later]]) & (nodes >= least))
    parent, has_heir = np.arange(len(first)), np.zeros(len(first), bool)
    for offer in offers[np.argsort(-nodes[offers], kind="stable")]:
        if not has_heir[earlier[offer]] and parent[later[offer]] == later[offer]:
            parent[later[offer]], has_heir[earlier[offer]] = earlier[offer], True
    while (parent[parent] != parent).any():
        parent = parent[parent]
    if (parent == np.searchsorted(group[first], group[first])).all():
        return beliefs
    piece_of[seen] = np.unique(parent, return_inverse=True)[1][piece_of[seen]]
    pieces[:] = beliefs
    _rename_cells(graph.snapshot_of, cells.origin, piece_of, pieces)
    return pieces


@kernel
def _count_carried(
    node_start: np.ndarray,
    snapshot_of: np.ndarray,
    beliefs: np.ndarray,
    origin: np.ndarray,
    members: np.ndarray,
    carried: np.ndarray,
) -> None:
    """The running sum of `carried` is a cell's nodes that were in its group before, and stay."""
    for node in range(len(node_start) - 1):
        for place in range(node_start[node], node_start[node + 1]):
            label = beliefs[place] >> ODDS_BITS
            if label >= 0:
                members[origin[label] + snapshot_of[place]] += 1
                if place > node_start[node] and beliefs[place - 1] >> ODDS_BITS == label:
                    carried[origin[label] + snapshot_of[place - 1] + 1] += 1
                    carried[origin[label] + snapshot_of[place] + 1] -= 1


@kernel
def _rename_cells(
    snapshot_of: np.ndarray, origin: np.ndarray, names: np.ndarray, beliefs: np.ndarray
) -> None:
    for place in range(len(beliefs)):
        if beliefs[place] >= 0:
            name = names[origin[beliefs[place] >> ODDS_BITS] + snapshot_of[place]]
            beliefs[place] = name << ODDS_BITS | beliefs[place] & CERTAIN
