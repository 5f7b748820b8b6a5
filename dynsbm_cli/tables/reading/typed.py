"""Tables whose columns have types: Parquet files, Delta tables, and tables in memory."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
lazy import deltalake

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.reading.batch import Batch, Column, Source, reading

BATCH_ROWS = 1 << 20
_SAMPLE_ROWS = 2000

type Read = Callable[[list[int], int], Iterator[list[pa.Array]]]
"""Gives these columns, about so many rows at a time."""


def open_parquet(file: IO[bytes], name: str) -> Iterator[Source]:
    with reading(name):
        parquet = pq.ParquetFile(
            file, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
    titles = parquet.schema_arrow.names
    # Spark, Hive and Impala store instants as INT96, which names no zone.
    instants = {column.path for column in parquet.schema if column.physical_type == "INT96"}

    def column(batch: pa.RecordBatch, title: str) -> pa.Array:
        values = batch.column(batch.schema.names.index(title))
        return (
            values.view(pa.timestamp("us", values.type.tz or "UTC"))
            if title in instants
            else values
        )

    def read(wanted: list[int], rows: int) -> Iterator[list[pa.Array]]:
        for batch in parquet.iter_batches(rows, columns=list({titles[at] for at in wanted})):
            yield [column(batch, titles[at]) for at in wanted]

    if parquet.metadata.num_rows:
        yield _source(name, "parquet", titles, read)


def open_delta(folder: Path) -> Iterator[Source]:
    """The table's current version, as its log has it."""

    def read(wanted: list[int], rows: int) -> Iterator[list[pa.Array]]:
        with reading(str(folder), Exception):  # its library has errors of many kinds
            scan = pa.RecordBatchReader.from_stream(table.scan(list({titles[at] for at in wanted})))
            for parts in batched(filter(len, scan), rows // 8192 + 1, strict=False):
                yield [pa.concat_arrays([part[titles[at]] for part in parts]) for at in wanted]

    with reading(str(folder), Exception), _with_format_options(folder.resolve()) as complete:
        table = deltalake.DeltaTable(complete)
        titles = [field.name for field in table.schema().fields]
        partitions = tuple(map(titles.index, table.metadata().partition_columns))
        if next(read([0], 1), None):
            yield replace(_source(str(folder), "delta", titles, read), supplied=partitions)


@contextmanager
def _with_format_options(folder: Path) -> Iterator[Path]:
    """The library refuses a log without its format's empty options, so show it a mended one."""
    first, bare = Path("_delta_log", f"{0:020}.json"), rb'("format": ?\{"provider": ?"parquet")\}'
    log = (folder / first).read_bytes() if (folder / first).is_file() else b""
    if not re.search(bare, log):
        yield folder
        return
    with TemporaryDirectory(prefix="dynsbm-") as links:
        shutil.copytree(folder, links, copy_function=os.symlink, dirs_exist_ok=True)
        (links / first).unlink()
        (links / first).write_bytes(re.sub(bare, rb'\1,"options":{}}', log))
        yield Path(links)


def open_frame(frame: Any, name: str) -> Iterator[Source]:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        # pandas, one column at a time, so that an unused one of odd objects does no harm.
        indexed = any(frame.index.names) or frame.index.dtype.kind == "M"
        frame = frame.reset_index(allow_duplicates=True) if indexed else frame
        titles, column = list(map(str, frame.columns)), cache(partial(_pandas_column, frame))
    elif hasattr(frame, "__arrow_c_stream__"):
        with reading(name):
            frame = pa.table(frame)
        titles, column = frame.column_names, frame.column
    else:
        raise InputError(f"Cannot read {name}; give a path, or a pandas, Polars or Arrow table.")

    def read(wanted: list[int], rows: int) -> Iterator[list[pa.Array]]:
        for first in range(0, len(frame), rows):
            yield [column(at).slice(first, rows).combine_chunks() for at in wanted]

    if len(frame):
        yield _source(name, "table", titles, read)


def _pandas_column(frame: Any, position: int) -> pa.ChunkedArray:
    values = frame.iloc[:, position]
    values = values.dt.to_timestamp() if values.dtype.name.startswith("period") else values
    try:
        return pa.table({"": pa.array(values, from_pandas=True)})[0]
    except pa.ArrowException, OverflowError:  # numbers among text, as a CSV file would hold them
        return pa.table({"": pa.array(values.astype("string"))})[0]


def _source(name: str, kind: str, titles: list[str], read: Read) -> Source:
    def batch(arrays: list[pa.Array], first: int) -> Batch:
        return Batch([Column(_plain(a), lambda row: f"{name}, row {first + row}") for a in arrays])

    def batches(wanted: list[int]) -> Iterator[Callable[[], Batch]]:
        first = 1
        with reading(name):
            for arrays in read(wanted, BATCH_ROWS):
                yield partial(batch, arrays, first)
                first += len(arrays[0])

    def sample(position: int) -> pa.Array:
        with reading(name):
            return _plain(next(read([position], _SAMPLE_ROWS))[0][:_SAMPLE_ROWS])

    return Source(name, {"format": kind}, titles, cache(sample), batches)


def _plain(array: pa.Array) -> pa.Array:
    """One layout for each kind of value."""
    if pa.types.is_dictionary(array.type):
        array = _plain(array.dictionary).take(array.indices)
    return array.cast(pa.string()) if array.type in (pa.large_string(), pa.string_view()) else array
