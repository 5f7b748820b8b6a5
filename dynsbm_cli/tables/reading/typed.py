"""Tables whose columns have types: Parquet files, and tables in memory."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import Frame
from dynsbm_cli.tables.reading.batch import Batch, Column, reading

BATCH_ROWS = 1 << 20
_SAMPLE_ROWS = 2000


@dataclass
class Typed:
    name: str
    facts: dict[str, Any]
    names: list[str] | None
    read: Callable[[list[int], int], Iterator[list[pa.Array]]]  # these columns, so many rows a time

    def __post_init__(self) -> None:
        self.width = len(self.names or [])

    def kind(self, position: int) -> pa.DataType:
        return self.sample(position).type

    def sample(self, position: int) -> pa.Array:
        with reading(self.name):
            return _plain(next(self.read([position], _SAMPLE_ROWS))[0])

    def batches(self, positions: list[int]) -> Iterator[Callable[[], Batch]]:
        first = 1
        with reading(self.name):
            for arrays in self.read(positions, BATCH_ROWS):
                yield partial(self._batch, arrays, first)
                first += len(arrays[0])

    def _batch(self, arrays: list[pa.Array], first: int) -> Batch:
        name = self.name
        return Batch([Column(_plain(a), lambda row: f"{name}, row {first + row}") for a in arrays])


def open_parquet(file: IO[bytes], name: str, partitions: dict[str, str]) -> Typed | None:
    if not file.seekable():  # Parquet is read from its end
        pipe, file = file, tempfile.TemporaryFile(prefix="dynsbm-")  # noqa: SIM115
        shutil.copyfileobj(pipe, file)
        file.flush()
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    stored = parquet.schema_arrow.names
    names = stored + [key for key in partitions if key not in stored]

    def read(positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        wanted = [names[position] for position in positions]
        for batch in parquet.iter_batches(rows, columns=list(set(wanted) & set(stored))):
            yield [
                batch[key] if key in stored else pa.repeat(partitions[key], len(batch))
                for key in wanted
            ]

    return Typed(name, {"format": "parquet"}, names, read) if parquet.metadata.num_rows else None


def open_frame(frame: Frame, name: str) -> Typed | None:
    table: Any = frame
    if isinstance(frame, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        # One column at a time, so that an unused one of odd objects does no harm.
        table = table.reset_index(allow_duplicates=True) if any(table.index.names) else table
        names, column = list(map(str, table.columns)), cache(partial(_pandas_column, table))
    elif hasattr(frame, "__arrow_c_stream__"):
        with reading(name):
            table = pa.table(frame)
        names, column = table.column_names, table.column
    else:
        raise InputError(f"Cannot read {name}; give a path, or a pandas, Polars or Arrow table.")

    def read(positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        for first in range(0, len(table), rows):
            yield [column(at).slice(first, rows).combine_chunks() for at in positions]

    return Typed(name, {"format": "table"}, names, read) if len(table) else None


def _pandas_column(frame: Any, position: int) -> pa.ChunkedArray:
    values = frame.iloc[:, position]
    try:
        return pa.table({"": pa.array(values, from_pandas=True)})[0]
    except (pa.ArrowException, OverflowError):  # numbers among text, as a CSV would hold them
        return pa.table({"": pa.array(values.astype("string"))})[0]


def _plain(array: pa.Array) -> pa.Array:
    """One layout for each kind of value."""
    if pa.types.is_dictionary(array.type):
        array = _plain(array.dictionary).take(array.indices)
    if array.type in (pa.large_string(), pa.string_view()):
        array = array.cast(pa.string())
    return array
