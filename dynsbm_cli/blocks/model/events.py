"""A split or a merge is one event, not many moves: it is named once, and then who took part."""

import numpy as np

from dynsbm_cli.blocks.model.beliefs import ODDS_BITS, confidences_of
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.model.statistics import Statistics
from dynsbm_cli.evaluate.matching import overlap_of


def moves(graph: Graph, beliefs: np.ndarray) -> np.ndarray:
    """The node-times whose label is not that of the node's last, both being known."""
    moved = np.append(False, (beliefs[1:] ^ beliefs[:-1]) >> ODDS_BITS != 0)
    moved[graph.node_start[graph.node_start < graph.size]] = False
    places = np.flatnonzero(moved)
    return places[(beliefs[places] >= 0) & (beliefs[places - 1] >= 0)]


def event_cost(movers: np.ndarray, members: np.ndarray, statistics: Statistics) -> np.ndarray:
    """Naming two groups, a snapshot and which of the first's members moved, in nats."""
    members = np.maximum(members, movers) + 1e-9
    share = np.clip(movers / members, 1e-9, 1 - 1e-9)
    who = -members * (share * np.log(share) + (1 - share) * np.log1p(-share))
    return who + np.log(statistics.K**2 * statistics.T * (members + 1))


def move_cost(hazard: float, share: np.ndarray) -> np.ndarray:
    """A single move to a group with that share of the nodes, in nats."""
    return -np.log(-np.expm1(-hazard) * share)


def events_saving(
    graph: Graph, beliefs: np.ndarray, statistics: Statistics, hazard: float
) -> float:
    """The nats by which events cost less than their moves would one by one."""
    places, origin = moves(graph, beliefs), statistics.cells.origin
    places = places[confidences_of(beliefs[places]) * confidences_of(beliefs[places - 1]) > 0.25]
    cells = (
        origin[beliefs[at] >> ODDS_BITS] + graph.snapshot_of[at] for at in (places - 1, places)
    )
    left, joined, movers = overlap_of(*cells)
    apart = movers * move_cost(hazard, statistics.node_shares[joined])
    together = event_cost(movers, statistics.counts.members[left, 0], statistics)
    return float(np.maximum(apart - together, 0).sum())
