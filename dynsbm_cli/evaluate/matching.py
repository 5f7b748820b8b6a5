"""How two labellings overlap, and the one-to-one matching of their labels that overlaps most."""

from typing import NamedTuple

import numpy as np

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
    """Cross two T × N arrays where neither is -1; no temporary is larger than a snapshot."""
    parts = []
    for rows, columns in zip(np.atleast_2d(first), np.atleast_2d(second), strict=True):
        both = (rows >= 0) & (columns >= 0)
        parts.append(overlap_of(rows[both], columns[both]))
    return overlap_of(*map(np.concatenate, zip(*parts, strict=True)))


def match(overlap: np.ndarray) -> np.ndarray:
    """For each row of a K × K' matrix its own column, with the largest sum; -1 if none is left."""
    best = overlap.argmax(1)
    if len(set(best.tolist())) == len(best):
        return best
    # The matching in scipy.sparse.csgraph is quicker to import, but can stall for minutes.
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(overlap, maximize=True)
    best[:] = -1
    best[rows] = columns
    return best


def match_cells(overlap: Overlap) -> Overlap:
    """The matched cells: exactly among the largest labels, and greedily among any beyond them."""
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
