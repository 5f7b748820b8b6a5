"""A column of times, kept small until the windows are known."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.scratch import Kept, Scratch


@dataclass(frozen=True)
class Packed:
    """Runs of equal values if there are `counts`; with `codes`, a dictionary; else each row."""

    values: Kept
    counts: Kept | None = None
    codes: Kept | None = None

    @classmethod
    def of(cls, column: np.ndarray, scratch: Scratch) -> Packed:
        changes = column[1:] != column[:-1]
        if column.size and np.count_nonzero(changes) <= column.size // 16:
            firsts = np.append(0, np.flatnonzero(changes) + 1)
            return cls(*map(scratch.keep, (column[firsts], np.diff(firsts, append=column.size))))
        if column.size > 1 << 16 and np.count_nonzero(np.diff(np.sort(column[:4096]))) < 2048:
            encoded = pa.array(column).dictionary_encode()
            values, codes = encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
            narrow = codes.astype(np.min_scalar_type(len(values)))
            return cls(*map(scratch.keep, (values, np.bincount(codes), narrow)))
        if column.dtype == np.int64 and np.abs(column).max(initial=0) < 1 << 31:
            column = column.astype(np.int32)
        return cls(scratch.keep(column))

    def spread(self, results: np.ndarray) -> np.ndarray:
        """From one result for each of `values` to one for each row."""
        if self.codes is not None:
            return results.take(self.codes[:])
        return results if self.counts is None else np.repeat(results, self.counts[:])
