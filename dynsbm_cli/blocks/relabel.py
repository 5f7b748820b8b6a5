"""Give blocks the same labels from one snapshot to the next.

Each snapshot is matched with what was last known of each node, so a node or a whole block may be
absent for a while. Earlier labels count too, at a discount, so one poor snapshot breaks no chain.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynsbm_cli.evaluate.matching import Overlap, match, match_cells, overlap_of, overlap_of_labels

_MEMORY = np.array([1.0, 0.5, 0.25])  # the weight of a node's last label, the one before, ...
_FLOOR = 1e-6  # stands for probabilities too small to have been kept


class Posterior(NamedTuple):
    """One snapshot's probabilities; those left out are next to 0."""

    node: np.ndarray
    label: np.ndarray
    probability: np.ndarray


def align_labels(labels: np.ndarray, K: int | None = None) -> np.ndarray:
    """Rename the blocks of each snapshot of `labels` (T × N, -1 for no label) by their overlap.

    Given `K`, labels are below it and each snapshot is permuted. Otherwise a block that continues
    no earlier one gets a label never used before.
    """
    aligned = np.full(labels.shape, -1, labels.dtype if K else np.int32)
    history = np.full((len(_MEMORY), labels.shape[1]), -1, np.int32)
    used, steady, last_name = 0, True, np.full(int(labels.max()) + 1, -1)
    for t, row in enumerate(labels):
        nodes = np.flatnonzero(row >= 0)
        own, past = row[nodes], history[:, nodes]
        age, known = np.nonzero(past >= 0)
        votes = own[known], past[age, known], _MEMORY[age]
        if steady:  # labels that have meant the same so far hold for blocks of new nodes too
            named = own[(last_name[own] >= 0) & (past[0] < 0)]
            hints = named, last_name[named], np.full(len(named), 0.1 / len(row))
            votes = tuple(map(np.append, votes, hints))  # type: ignore[assignment]
        renamed = _renaming(own, overlap_of(*votes), used, K)[own]
        steady &= bool(np.all((last_name[own] == renamed) | (last_name[own] < 0)))
        aligned[t, nodes] = last_name[own] = renamed
        history[:, nodes] = np.vstack([renamed, past[:-1]])
        used = max(used, int(renamed.max(initial=-1)) + 1)
    return aligned


def renaming_to(labels: np.ndarray, reference: np.ndarray, K: int, used: int) -> np.ndarray:
    """For each of K labels, its match among the `used` of `reference`, or a number after them."""
    return _renaming(np.arange(K), overlap_of_labels(labels, reference), used, None)


def align_posteriors(posteriors: Sequence[Posterior], N: int, K: int) -> np.ndarray:
    """Algorithm 3: T × K, each label's new name, by least KL divergence from the last posteriors.

    Of KL(before ‖ now), only the sum of before · log now depends on the permutation.
    """
    from scipy.sparse import csr_array

    names, before = np.empty((len(posteriors), K), np.int32), csr_array((N, K))
    for t, (node, label, probability) in enumerate(posteriors):
        log_now = np.log(np.maximum(probability, _FLOOR) / _FLOOR)
        agreement = (csr_array((log_now, (label, node)), (K, N)) @ before).toarray()
        names[t] = match(agreement + 1e-9 * np.eye(K))  # without evidence, a label stays
        absent = np.bincount(node, minlength=N) == 0
        now = csr_array((probability, (node, names[t, label])), (N, K))
        before = before.multiply(absent[:, None]).tocsr() + now
    return names


def _renaming(own: np.ndarray, overlap: Overlap, used: int, K: int | None) -> np.ndarray:
    """The new name of each label. Unmatched ones get names never used, and then free ones."""
    sizes = np.bincount(own)
    names = np.full(len(sizes), -1)
    matched = match_cells(overlap)
    names[matched.row] = matched.column
    born = np.flatnonzero((sizes > 0) & (names < 0))
    unused = np.arange(used, K or used + len(born))
    if len(born) > len(unused):
        unused = np.append(unused, np.setdiff1d(np.arange(used), matched.column))
    names[born] = unused[: len(born)]
    return names
