"""A growing table that gives each distinct byte string a number.

Arrow's own hash tables cannot be kept from one batch to the next, and rebuilding one of ten
million ids for every batch would take longer than the fit.
"""

import threading

import numpy as np

from dynsbm_cli.network.ids import words_of
from dynsbm_cli.runtime.jit import inline_kernel, kernel

_MIXER = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio
_AT_ONCE = 512  # rows


class Interner:
    """Numbers follow the order of arrival, which varies with the threads: sort before use."""

    def __init__(self) -> None:
        self.count = 0
        self.offsets = np.zeros(1 << 16, np.int64)
        self.data = np.zeros(1 << 18, np.uint8)
        self._slots = np.zeros(2 * len(self.offsets), np.uint64)  # a hash, then the number + 1
        self._lock = threading.Lock()

    def codes(self, offsets: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The number of each string, given as `text_words`."""
        hashes, codes = np.empty(len(offsets) - 1, np.uint32), np.empty(len(offsets) - 1, np.int32)
        _hash(offsets, words, hashes)
        row, spare = 0, np.empty((2, _AT_ONCE), np.uint64)
        with self._lock:
            _find_known(offsets, words, hashes, *self._table(), spare, codes)
            while True:
                row, self.count = _intern(
                    offsets, words, hashes, row, *self._table(), self.count, codes
                )
                if row == len(codes):
                    return codes
                self._grow()

    def _table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._slots, self.offsets, words_of(self.data)

    def _grow(self) -> None:
        if self.count + 1 < len(self.offsets):
            self.data = np.concatenate([self.data, self.data])
            return
        self.offsets = np.concatenate([self.offsets, self.offsets])
        slots, self._slots = self._slots, np.zeros(2 * len(self._slots), np.uint64)
        _rehash(slots, self._slots)


@inline_kernel
def _leading(word: np.uint64, size: np.uint64) -> np.uint64:
    """The word without the bytes that lie past a string's end."""
    return word << np.uint64(64) - np.uint64(8) * min(size, np.uint64(8))


@kernel
def _hash(offsets: np.ndarray, words: np.ndarray, hashes: np.ndarray) -> None:
    U = np.uint64
    for row in range(len(hashes)):
        state, first, end = U(0), U(offsets[row]), U(offsets[row + 1])
        while first < end:
            state ^= _leading(words[first], end - first)
            state = (state ^ state >> U(32)) * U(_MIXER)
            first += U(8)
        hashes[row] = (state ^ state >> U(29)) * U(_MIXER) >> U(32)


@kernel
def _find_known(
    offsets: np.ndarray,
    words: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    known_offsets: np.ndarray,
    known_words: np.ndarray,
    spare: np.ndarray,
    codes: np.ndarray,
) -> None:
    """The codes that two probes find, else -1. Each step has its own loop, so loads overlap."""
    U = np.uint64
    mask = U(len(slots) - 1)
    for start in range(U(0), U(len(codes)), U(_AT_ONCE)):
        count, longest = min(U(_AT_ONCE), U(len(codes)) - start), U(0)
        for at in range(count):
            tag = U(hashes[start + at])
            near, far = slots[tag & mask], slots[(tag + U(1)) & mask]
            spare[0, at] = (near if near >> U(32) == tag else far) & U(0xFFFFFFFF)
        for at in range(count):
            size = U(offsets[start + at + U(1)] - offsets[start + at])
            code = max(spare[0, at], U(1)) - U(1)
            known = U(known_offsets[code])
            found = (U(known_offsets[code + U(1)]) - known == size) & (spare[0, at] > 0)
            codes[start + at], longest = np.int32(code) if found else -1, max(longest, size)
            spare[0, at], spare[1, at] = known, max(size, U(1)) if found else U(1)
        for done in range(U(0), longest, U(8)):
            for at in range(count):
                byte = min(done, spare[1, at] - U(1))
                changed = words[U(offsets[start + at]) + byte] ^ known_words[spare[0, at] + byte]
                codes[start + at] |= -np.int32(_leading(changed, spare[1, at] - byte) != 0)


@kernel
def _intern(
    offsets: np.ndarray,
    words: np.ndarray,
    hashes: np.ndarray,
    first_row: int,
    slots: np.ndarray,
    known_offsets: np.ndarray,
    known_words: np.ndarray,
    count: int,
    codes: np.ndarray,
) -> tuple[int, int]:
    """Number rows until the table is full. Returns the next row and the new count."""
    U = np.uint64
    mask = U(len(slots) - 1)
    for row in range(max(first_row, 0), len(codes)):
        if codes[row] >= 0:
            continue
        first, size = U(offsets[row]), U(offsets[row + 1] - offsets[row])
        tag = U(hashes[row])
        slot = tag & mask
        while slots[slot]:
            if slots[slot] >> U(32) == tag:
                code = (slots[slot] & U(0xFFFFFFFF)) - U(1)
                known, done = U(known_offsets[code]), U(0)
                different = U(known_offsets[code + U(1)]) - known != size
                while done < size and not different:
                    changed = words[first + done] ^ known_words[known + done]
                    different, done = _leading(changed, size - done) != 0, done + U(8)
                if not different:
                    codes[row] = code
                    break
            slot = (slot + U(1)) & mask
        else:
            known = U(known_offsets[count])
            if count + 1 == len(known_offsets) or known + size >= len(known_words):
                return row, count
            for byte in range(U(0), size, U(8)):
                known_words[known + byte] = words[first + byte]
            codes[row] = count
            count += 1
            known_offsets[count], slots[slot] = known + size, tag << U(32) | U(count)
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
