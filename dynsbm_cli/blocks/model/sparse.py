"""Square matrices by rows, as in SciPy's CSR, which kernels cannot take and is slow to import."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import kernel


class Triplets(NamedTuple):
    row: np.ndarray  # int32
    column: np.ndarray  # int32
    value: np.ndarray  # float32


class Sparse(NamedTuple):
    start: np.ndarray  # int64: each row's first entry, then the end
    column: np.ndarray  # int32, rising within a row
    value: np.ndarray  # float32

    def rows(self) -> np.ndarray:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.start) - 1, dtype=np.int32), np.diff(self.start))

    def entries(self) -> Triplets:
        return Triplets(self.rows(), self.column, self.value)

    def row_sums(self, values: np.ndarray | None = None) -> np.ndarray:
        return run_sums(self.value if values is None else values, self.start)

    def only(self, kept: np.ndarray) -> Sparse:
        places = np.flatnonzero(kept)
        return Sparse(np.searchsorted(places, self.start), self.column[places], self.value[places])


def run_sums(values: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The sum of `values` from each `start` to the next."""
    sums, filled = np.zeros(len(start) - 1), np.flatnonzero(np.diff(start))
    sums[filled] = np.add.reduceat(values, start[filled])
    return sums


def summed(size: int, *parts: Triplets) -> Sparse:
    """The matrix whose entries are those of `parts`, with repeats added up."""
    joined = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    row, column, value = joined
    starts = np.zeros((2, size + 2), np.int64)
    spare = np.empty(len(row), np.int32), np.empty(len(row), np.float32)
    matrix = Sparse(starts[1, :-1], np.empty_like(spare[0]), np.empty_like(spare[1]))
    _sort_and_add(row, column, value, starts, *spare, matrix.column, matrix.value)
    filled = slice(matrix.start[-1])
    return Sparse(matrix.start, matrix.column[filled].copy(), matrix.value[filled].copy())


@kernel
def _sort_and_add(
    row: np.ndarray,
    column: np.ndarray,
    value: np.ndarray,
    starts: np.ndarray,
    spare_row: np.ndarray,
    spare_value: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    """Counting sorts by column and then by row, after which repeats lie side by side."""
    size = starts.shape[1] - 2
    for entry in range(len(row)):
        starts[0, column[entry] + 2] += 1
        starts[1, row[entry] + 2] += 1
    for index in range(2, size + 2):
        starts[0, index] += starts[0, index - 1]
        starts[1, index] += starts[1, index - 1]
    for entry in range(len(row)):
        place = starts[0, column[entry] + 1]
        starts[0, column[entry] + 1] += 1
        spare_row[place], spare_value[place] = row[entry], value[entry]
    for index in range(size):
        for entry in range(starts[0, index], starts[0, index + 1]):
            place = starts[1, spare_row[entry] + 1]
            starts[1, spare_row[entry] + 1] += 1
            columns[place], values[place] = index, spare_value[entry]
    filled = begin = 0
    for index in range(size):
        previous, total = -1, 0.0
        for entry in range(begin, starts[1, index + 1]):
            if columns[entry] != previous:
                previous, total = columns[entry], 0.0
                filled += 1
            total += values[entry]
            columns[filled - 1], values[filled - 1] = previous, total
        begin, starts[1, index + 1] = starts[1, index + 1], filled


@kernel
def value_at(matrix: Sparse, row: int, column: int | np.int64) -> float:
    low, high = matrix.start[row], matrix.start[row + 1]
    while low < high:
        middle = (low + high) >> 1
        if matrix.column[middle] == column:
            return matrix.value[middle]
        low, high = (middle + 1, high) if matrix.column[middle] < column else (low, middle)
    return 0.0


def values_at(matrix: Sparse, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    size = len(matrix.start)
    keys, wanted = (
        np.append(matrix.rows().astype(int) * size + matrix.column, size**2),
        rows.astype(int) * size + columns,
    )
    places = np.searchsorted(keys, wanted)
    return np.append(matrix.value, 0)[places] * (keys[places] == wanted)
