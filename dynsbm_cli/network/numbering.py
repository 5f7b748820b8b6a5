"""From ids to node numbers, in batches. Numbers follow the sorted ids, never the rows' order.

While reading, an id gets a code in one of three spaces: a small integer is its own code, and
other integers and text are interned. Once all are known, the codes in use are ranked.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.ids import read_only, simplest, text_words
from dynsbm_cli.network.interner import Interner
from dynsbm_cli.runtime.jit import kernel

type Ids = np.ndarray | pa.Array
"""Integers, or tidy text."""

_SMALL, _WIDE, _TEXT = range(3)
_SMALL_LIMIT = 1 << 25


@dataclass(frozen=True)
class Numbering:
    ids: pa.Array
    first_target: int | None
    _tables: list[list[np.ndarray]]  # by side, then space

    def numbers(self, side: int, space: int, codes: np.ndarray) -> np.ndarray:
        numbers = np.empty(len(codes), np.int32)
        _look_up(self._tables[side % len(self._tables)][space], read_only(codes), numbers)
        return numbers


class IdBook:
    """`encode` every id, `mark` those that are nodes, then `number` them."""

    def __init__(self, bipartite: bool) -> None:
        self._wide, self._text = Interner(), Interner()
        self._largest = [0]  # of the small integers in each batch
        self._used: list[list[np.ndarray]] = [[] for _ in range(1 + bipartite)]

    def encode(self, *columns: Ids) -> tuple[int, list[np.ndarray]]:
        """One space for all `columns`, so that equal codes mean equal ids, and their codes."""
        if not all(isinstance(column, np.ndarray) for column in columns):
            return _TEXT, [self._text.codes(*text_words(_as_text(ids))) for ids in columns]
        largest = max(int(ids.max(initial=0)) for ids in columns)
        if largest < _SMALL_LIMIT and min(ids.min(initial=0) for ids in columns) >= 0:
            self._largest.append(largest)
            return _SMALL, [ids.astype(np.int32, copy=False) for ids in columns]
        return _WIDE, [self._wide.codes(*text_words(_as_bytes(ids))) for ids in columns]

    def close(self) -> None:
        """Call between the last `encode` and the first `mark`."""
        for used in self._used:
            sizes = max(self._largest) + 1, self._wide.count, self._text.count
            used += [np.zeros(size, bool) for size in sizes]

    def mark(self, side: int, space: int, codes: np.ndarray) -> None:
        _mark(read_only(codes), self._used[side % len(self._used)][space])

    def number(self) -> Numbering:
        codes = [[np.flatnonzero(marks) for marks in used] for used in self._used]
        values = [self._values(*used) for used in codes]
        if any(isinstance(part, pa.Array) for parts in values for part in parts):
            values = [list(map(_as_text, parts)) for parts in values]
        ids: list[pa.Array] = []
        tables = []
        for used, parts in zip(codes, values, strict=True):
            distinct, ranks = _rank(parts)
            by_space = np.split(ranks + sum(map(len, ids)), np.cumsum(list(map(len, used)))[:-1])
            tables.append(list(map(_table, used, by_space, strict=True)))
            ids.append(distinct)
        return Numbering(pa.concat_arrays(ids), len(ids[0]) if ids[1:] else None, tables)

    def _values(self, small: np.ndarray, wide: np.ndarray, text: np.ndarray) -> list[Ids]:
        """The ids that the codes of each space stand for."""
        values = [small, self._wide.data.view(np.int64)[wide]]
        if not text.size:
            return [*values, text]
        buffers = map(pa.py_buffer, (self._text.offsets, self._text.data))
        known = pa.LargeStringArray.from_buffers(self._text.count, *buffers)
        words = simplest(known.take(text).cast(pa.string()))
        return [*values, words if words.type == pa.string() else words.to_numpy()]


def _as_text(ids: Ids) -> pa.Array:
    return pa.array(ids).cast(pa.string()) if isinstance(ids, np.ndarray) else ids


def _as_bytes(integers: np.ndarray) -> pa.Array:
    offsets = np.arange(0, 8 * len(integers) + 1, 8, dtype=np.int32)
    buffers = map(pa.py_buffer, (offsets, integers.astype(np.int64, copy=False)))
    return pa.Array.from_buffers(pa.binary(), len(integers), [None, *buffers])


def _rank(parts: list[Ids]) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids in order, and the place of each given one among them."""
    if isinstance(parts[0], np.ndarray):
        integers: np.ndarray = np.concatenate(parts)
        distinct, ranks = np.unique(integers, return_inverse=True)
        return pa.array(distinct), ranks
    import pyarrow.compute as pc

    words = pa.concat_arrays(parts)
    ranks = pc.rank(words, tiebreaker="dense").to_numpy().astype(np.int64) - 1
    holders = np.empty(ranks.max(initial=-1) + 1, np.int64)
    holders[ranks] = np.arange(len(ranks))
    return words.take(holders), ranks


def _table(codes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    table = np.zeros(codes.max(initial=0) + 1, np.int32)
    table[codes] = numbers
    return table


@kernel
def _mark(codes: np.ndarray, used: np.ndarray) -> None:
    for row in range(len(codes)):
        if not used[np.uint32(codes[row])]:  # reading alone keeps the threads' caches valid
            used[np.uint32(codes[row])] = True


@kernel
def _look_up(table: np.ndarray, codes: np.ndarray, numbers: np.ndarray) -> None:
    for row in range(len(codes)):
        numbers[row] = table[np.uint32(codes[row])]
