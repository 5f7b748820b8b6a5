"""Where bulky arrays wait: in memory while they are few, then in a memory-mapped file."""

import mmap
import tempfile
import threading
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

MEMORY_BUDGET = 256 << 20


@dataclass(frozen=True, eq=False)
class Spilled:
    """A vector in a scratch file. Slicing maps it, and the mapping ends with the slice."""

    file: IO[bytes]
    offset: int
    dtype: np.dtype
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, part: slice) -> np.ndarray:
        first, last, _ = part.indices(self.size)
        if first >= last:
            return np.empty(0, self.dtype)
        start = self.offset + first * self.dtype.itemsize
        lead = start % mmap.ALLOCATIONGRANULARITY
        length = lead + (last - first) * self.dtype.itemsize
        # A private mapping is writable, so kernels see the same array type as in memory.
        view = mmap.mmap(self.file.fileno(), length, access=mmap.ACCESS_COPY, offset=start - lead)
        return np.frombuffer(view, self.dtype, offset=lead)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self[:],)


Kept = np.ndarray | Spilled
"""Either way, `kept[:]` is the array."""


class Scratch:
    """Keeps vectors. Its files have no names, so they vanish however the process ends."""

    def __init__(self) -> None:
        self._held = 0
        self._own = threading.local()  # a file for each thread, since writers of one take turns
        self._lock = threading.Lock()

    def keep(self, vector: np.ndarray) -> Kept:
        with self._lock:
            self._held += vector.nbytes
            if self._held <= MEMORY_BUDGET or not vector.size:
                return vector
        if not hasattr(self._own, "file"):
            self._own.file = tempfile.TemporaryFile(prefix="dynsbm-")  # noqa: SIM115
        file = self._own.file
        offset = file.seek(-file.tell() % 64, 1)
        file.write(np.ascontiguousarray(vector).data)
        file.flush()
        return Spilled(file, offset, vector.dtype, vector.size)
