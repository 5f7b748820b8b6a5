"""The rows of a log, as a run remembers them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np


class Entries(NamedTuple):
    """Ties, as in `Ties`. Weights add up, so weighted rows stay apart, each with its own time."""

    source: np.ndarray
    target: np.ndarray
    snapshot: np.ndarray
    weight: np.ndarray | None = None
    moment: np.ndarray | None = None  # float64: microseconds, or the time column's own numbers

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = (column for column in zip(*parts, strict=True) if column[0] is not None)
        return cls(*map(np.concatenate, columns))

    def where(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self if column is not None))
