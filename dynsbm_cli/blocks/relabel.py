"""Give groups the same labels from one snapshot to the next.

Each snapshot is matched with what was last known of each node, so a node or a whole group may be
absent for a while. Earlier labels count too, at a discount, so one poor snapshot breaks no chain.
"""

import numpy as np

from dynsbm_cli.evaluate.agreement import by_snapshot
from dynsbm_cli.evaluate.matching import Overlap, match_cells, overlap_of, overlap_of_labels

_MEMORY = np.array([1.0, 0.5, 0.25])  # the weight of a node's last label, the one before, ...
_FLOOR = 1e-6  # stands for probabilities too small to have been kept
_HINT = 1e-9  # a vote that decides only where there is no other


def align_labels(
    node: np.ndarray, snapshot: np.ndarray, label: np.ndarray, K: int | None = None
) -> np.ndarray:
    """Each node-time's label (from 0), renamed by its group's overlap with earlier ones.

    Given `K`, labels are below it and each snapshot is permuted. Otherwise a group that continues
    no earlier one gets a label never used before.
    """
    aligned = np.empty(len(label), np.int32)
    history = np.full((len(_MEMORY), node.max() + 1), -1, np.int32)
    used, steady, last_name = 0, True, np.full(label.max() + 1, -1)
    for rows in filter(len, by_snapshot(snapshot, snapshot.max() + 1)):
        nodes = node[rows]
        (given, own), past = np.unique(label[rows], return_inverse=True), history[:, nodes]
        age, known = np.nonzero(past >= 0)
        votes = [own[known], past[age, known], _MEMORY[age]]
        if steady:  # labels that have meant the same so far hold for groups of new nodes too
            named = own[(last_name[label[rows]] >= 0) & (past[0] < 0)]
            hints = named, last_name[given[named]], np.full(len(named), _HINT)
            votes = list(map(np.append, votes, hints, strict=True))
        names = _renaming(len(given), overlap_of(*votes), used, K)
        steady &= bool(np.all((last_name[given] == names) | (last_name[given] < 0)))
        aligned[rows], last_name[given] = names[own], names
        history[:, nodes] = np.vstack([names[own], past[:-1]])
        used = max(used, int(names.max()) + 1)
    return aligned


def renaming_to(labels: np.ndarray, reference: np.ndarray, K: int, used: int) -> np.ndarray:
    """For each of K labels, its match among the `used` of `reference`, or a number after them."""
    return _renaming(K, overlap_of_labels(labels, reference), used, None)


def align_posteriors(
    node: np.ndarray, snapshot: np.ndarray, label: np.ndarray, probability: np.ndarray, K: int
) -> np.ndarray:
    """Algorithm 3: each row's label, renamed by least KL divergence from the last posteriors.

    Of KL(before ‖ now), only the sum of before · log now depends on the permutation.
    """
    order = np.lexsort((node, snapshot))
    node, label, probability = node[order], label[order], probability[order]
    aligned = np.empty(len(label), np.int32)
    first, count = np.zeros((2, node.max() + 1), np.int64)  # the rows of each node's last posterior
    for rows in filter(len, by_snapshot(snapshot[order], snapshot.max() + 1)):
        given, own = np.unique(label[rows], return_inverse=True)
        earlier = count[node[rows]]
        now = np.repeat(np.arange(len(rows)), earlier)
        before = np.arange(len(now)) + (first[node[rows]] + earlier - np.cumsum(earlier))[now]
        gain = probability[before] * np.log(np.maximum(probability[rows] / _FLOOR, 1))[now]
        hints = np.arange(len(given)), given, np.full(len(given), _HINT)
        votes = map(np.append, (own[now], aligned[before], gain), hints, strict=True)
        aligned[rows] = _renaming(len(given), overlap_of(*votes), K, K)[own]
        nodes, starts, counts = np.unique(node[rows], return_index=True, return_counts=True)
        first[nodes], count[nodes] = rows[starts], counts
    aligned[order] = aligned.copy()
    return aligned


def _renaming(labels: int, overlap: Overlap, used: int, K: int | None) -> np.ndarray:
    """The new name of each label. Unmatched ones get names never used, and then free ones."""
    names = np.full(labels, -1)
    matched = match_cells(overlap)
    names[matched.row] = matched.column
    born = np.flatnonzero(names < 0)
    unused = np.arange(used, min(K or np.inf, used + len(born)), dtype=int)
    if len(born) > len(unused):
        unused = np.append(unused, np.setdiff1d(np.arange(used), matched.column))
    names[born] = unused[: len(born)]
    return names
