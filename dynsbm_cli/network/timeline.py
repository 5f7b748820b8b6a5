"""Windows of time, and which of them are snapshots."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Timeline:
    """Models see T snapshots. An empty window is no snapshot, but it keeps its place in time."""

    starts: pa.Array  # of every window, empty ones too: timestamps or numbers
    windows: np.ndarray  # T: the window of each snapshot, rising
    status: np.ndarray  # T: "observed", or "partial" or "stray", which tests leave out
    seconds: float | None = None  # a window's usual length, for calendar times

    @classmethod
    def steps(cls, T: int) -> "Timeline":
        """Snapshots numbered 1 to T."""
        return cls(pa.array(np.arange(1, T + 1)), np.arange(T), np.full(T, "observed"))

    def __len__(self) -> int:
        return len(self.windows)

    @property
    def times(self) -> pa.Array:
        """The start of each snapshot."""
        return self.starts.take(self.windows)

    @property
    def testable(self) -> np.ndarray:
        return self.status == "observed"
