"""How two labellings overlap, and the one-to-one matching of their labels that overlaps most."""

from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

MAX_EXACT = 2000  # labels a side; the assignment is cubic in them


class Overlap(NamedTuple):
    """The non-zero cells of a contingency table, by row and then column."""

    row: np.ndarray
    column: np.ndarray
    mass: np.ndarray


def overlap_of(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray | None = None) -> Overlap:
    """Cross two vectors of integers from 0, in memory that grows with their length alone."""
    width = int(columns.max(initial=0)) + 1
    keys = rows.astype(np.int64) * width + columns
    if keys.max(initial=0) <= 4 * len(keys):
        counts = np.bincount(keys, weights)
        cells = np.flatnonzero(counts)
        return Overlap(*np.divmod(cells, width), counts[cells])
    cells, cell = np.unique(keys, return_inverse=True)
    return Overlap(*np.divmod(cells, width), np.bincount(cell, weights))


def overlap_of_labels(first: np.ndarray, second: np.ndarray) -> Overlap:
    """Cross two arrays of labels where neither is -1."""
    both = (first >= 0) & (second >= 0)
    return overlap_of(first[both], second[both])


def match(overlap: np.ndarray) -> np.ndarray:
    """For each row of a K × K' matrix its own column, with the largest sum; -1 if none is left."""
    best = overlap.argmax(1)
    if len(set(best.tolist())) == len(best):
        return best
    # The matching in scipy.sparse.csgraph is quicker to import, but can stall for minutes.
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    best[:] = -1
    best[rows] = columns
    return best


def match_cells(overlap: Overlap) -> Overlap:
    """The cells of the best matching.

    A cell that outweighs the best other of its row and of its column together is in it. That
    usually leaves few.
    """
    parts = []
    while len(overlap.mass):
        rivals = sum(_best_other(side, overlap.mass) for side in overlap[:2])
        if not (sure := overlap.mass > rivals).any():
            break
        parts.append(Overlap(*(part[sure] for part in overlap)))
        free = ~np.isin(overlap.row, parts[-1].row) & ~np.isin(overlap.column, parts[-1].column)
        overlap = Overlap(*(part[free] for part in overlap))
    parts.append(_match_rest(overlap) if len(overlap.mass) else overlap)
    return Overlap(*map(np.concatenate, zip(*parts, strict=True)))


def _best_other(labels: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """For each cell, the largest mass among the others with its label."""
    order = np.lexsort((-mass, labels))
    leads = np.diff(labels[order], prepend=-1) != 0
    best = mass[order[leads]][np.cumsum(leads) - 1]
    second = np.append(np.where(leads, 0, mass[order])[1:], 0)
    others = np.empty(len(mass))
    others[order] = np.where(leads, second, best)
    return others


def _match_rest(overlap: Overlap) -> Overlap:
    """Exactly among the largest labels, and greedily among any beyond them."""
    (rows, row), (columns, column) = (_by_size(side, overlap.mass) for side in overlap[:2])
    large = np.flatnonzero((row < MAX_EXACT) & (column < MAX_EXACT))
    matrix = np.zeros((min(rows, MAX_EXACT), min(columns, MAX_EXACT)))
    matrix[row[large], column[large]] = overlap.mass[large]
    chosen = large[match(matrix)[row[large]] == column[large]].tolist() if large.size else []
    taken_rows, taken_columns = set(row[chosen]), set(column[chosen])
    free = np.flatnonzero(~np.isin(row, row[chosen]) & ~np.isin(column, column[chosen]))
    for cell in free[np.argsort(-overlap.mass[free], kind="stable")]:
        if row[cell] not in taken_rows and column[cell] not in taken_columns:
            chosen.append(cell)
            taken_rows.add(row[cell])
            taken_columns.add(column[cell])
    return Overlap(*(part[chosen] for part in overlap))


def _by_size(labels: np.ndarray, count: np.ndarray) -> tuple[int, np.ndarray]:
    """How many labels there are, and each cell's label as a rank, the largest first."""
    label = np.unique(labels, return_inverse=True)[1]
    order = np.argsort(-np.bincount(label, count), kind="stable")
    return len(order), np.argsort(order)[label]
