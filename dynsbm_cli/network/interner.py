"""A growing table that gives each distinct byte string a number.

Arrow's own hash tables cannot be kept from one batch to the next, and rebuilding one of ten
million ids for every batch would take longer than the fit.
"""

import threading

import numpy as np

from dynsbm_cli.runtime.jit import kernel


class Interner:
    """Numbers follow the order of arrival, which varies with the threads: sort before use."""

    def __init__(self) -> None:
        self.count = 0
        self.offsets = np.zeros(1 << 10, np.int64)
        self.data = np.empty(1 << 14, np.uint8)
        self._slots = np.zeros(4 * len(self.offsets), np.uint64)  # a hash, then the number + 1
        self._lock = threading.Lock()

    def codes(self, offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
        hashes, codes = np.empty(len(offsets) - 1, np.uint32), np.empty(len(offsets) - 1, np.int32)
        _hash(offsets, data, hashes)
        row = 0
        with self._lock:
            while True:
                table = self._slots, self.offsets, self.data, self.count
                row, self.count = _intern(offsets, data, hashes, row, *table, codes)
                if row == len(codes):
                    return codes
                self._grow()

    def _grow(self) -> None:
        if self.count + 1 < len(self.offsets):
            self.data = np.concatenate([self.data, self.data])
            return
        self.offsets = np.concatenate([self.offsets, self.offsets])
        slots, self._slots = self._slots, np.zeros(2 * len(self._slots), np.uint64)
        _rehash(slots, self._slots)


@kernel
def _hash(offsets: np.ndarray, data: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        state = np.uint64(0)
        for position in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            state = state * np.uint64(257) + data[position] + np.uint64(1)
        state ^= state >> np.uint64(29)
        hashes[row] = state * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)


@kernel
def _intern(
    offsets: np.ndarray,
    data: np.ndarray,
    hashes: np.ndarray,
    first_row: int,
    slots: np.ndarray,
    known_offsets: np.ndarray,
    known_data: np.ndarray,
    count: int,
    codes: np.ndarray,
) -> tuple[int, int]:
    """Number rows until the table is full. Returns the next row and the new count."""
    one, half, mask = np.uint64(1), np.uint64(32), np.uint64(len(slots) - 1)
    for row in range(first_row, len(codes)):
        first, size = np.uint64(offsets[row]), np.uint64(offsets[row + 1] - offsets[row])
        tag = np.uint64(hashes[row])
        slot = tag & mask
        while slots[slot]:
            if slots[slot] >> half == tag:
                code = (slots[slot] & np.uint64(0xFFFFFFFF)) - one
                known, same = np.uint64(known_offsets[code]), np.uint64(0)
                if np.uint64(known_offsets[code + one]) - known == size:
                    while same < size and known_data[known + same] == data[first + same]:
                        same += one
                    if same == size:
                        codes[row] = code
                        break
            slot = (slot + one) & mask
        else:
            known = np.uint64(known_offsets[count])
            if count + 1 == len(known_offsets) or known + size > len(known_data):
                return row, count
            for position in range(size):
                known_data[known + position] = data[first + position]
            codes[row] = count
            count += 1
            known_offsets[count], slots[slot] = known + size, tag << half | np.uint64(count)
    return len(codes), count


@kernel
def _rehash(old: np.ndarray, new: np.ndarray) -> None:
    mask = np.uint64(len(new) - 1)
    for entry in old:
        if entry:
            slot = entry >> np.uint64(32) & mask
            while new[slot]:
                slot = (slot + np.uint64(1)) & mask
            new[slot] = entry
