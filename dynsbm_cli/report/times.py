"""Snapshots' times as people say them."""

from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import pyarrow as pa

from dynsbm_cli.report.markup import exactly


class TimeNames:
    """`times` are the snapshots' starts. Years and months go without their first day."""

    def __init__(self, times: pa.Array, status: pa.Array | None = None) -> None:
        dated = [
            t for t, kind in enumerate(status.to_pylist() if status else []) if kind != "stray"
        ]
        self.span = (dated[0], dated[-1]) if dated else (0, len(times) - 1)  # without stray dates
        self.times, self._starts = times, times.to_pylist()
        self._preposition, self._length = _style(self._starts)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, snapshot: int) -> str:
        return exactly(self._starts[snapshot])[: self._length]

    def at(self, snapshot: int) -> str:
        """As in "in the week of 2024-05-06"."""
        return f"{self._preposition} {self[snapshot]}"

    def place(self, times: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """The snapshot that starts at each time, or else the next. Null counts as the last."""
        if times.null_count:
            times = times.fill_null(self.times[-1])
        return np.searchsorted(np.asarray(self.times), np.asarray(times))


def _style(starts: list) -> tuple[str, int | None]:
    if not isinstance(starts[0], datetime):
        return ("in" if all(1800 < start < 2200 for start in starts) else "at time"), None
    if any(len(exactly(start)) > len("2024-05-06") for start in starts):
        return "at", None
    if len(starts) > 1 and all(start.day == 1 for start in starts):
        return "in", len("2024" if all(start.month == 1 for start in starts) else "2024-05")
    step = min((later - earlier for earlier, later in pairwise(starts)), default=None)
    return "in the week of" if step == timedelta(7) else "on", None
