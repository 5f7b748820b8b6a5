"""The files of a run: tables as Parquet and arrays as .npy, each checked before it is believed."""

import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from dynsbm_cli.runtime.errors import InputError

type Rows = pa.Table | Iterable[pa.Table]
"""A table, whole or in at least one batch."""
type Stored = np.ndarray | Rows | File

_ROW_GROUP = 1 << 18
_REPETITIVE = ("label", "block_from", "block_to", "side", "model", "status")


class File:
    """Opened with its run, so that a later run in the same folder cannot mix with it."""

    def __init__(self, path: Path, checksum: str | None) -> None:
        self.path, self.checksum = path, checksum  # format 1 has no checksums
        self._handle = pa.OSFile(str(path))
        self._checked = False

    def check(self) -> pa.NativeFile:
        """The contents, once they are known to be as they were written."""
        contents = self._handle.get_stream(0, self._handle.size())
        if self.checksum and not self._checked and _checksum(contents) != self.checksum:
            raise damaged(f"{self.path} is not as it was written")
        self._checked = True
        return self._handle

    def read(self) -> np.ndarray | pa.Table:
        with self._opened() as file:
            if self.path.suffix == ".npy":
                return np.load(pa.BufferReader(file.read_at(file.size(), 0)), allow_pickle=False)
            return pq.ParquetFile(file).read()

    def batches(
        self, columns: list[str] | None, key: str = "", among: Sequence[Any] = ()
    ) -> Iterator[pa.Table]:
        """Those whose column `key` has no value `among` these may be left out."""
        with self._opened() as file:
            table = pq.ParquetFile(file)
            for part in range(table.num_row_groups):
                if among:
                    column = table.schema_arrow.get_field_index(key)
                    held = table.metadata.row_group(part).column(column).statistics
                    if held and held.has_min_max:
                        low, high = held.min, held.max
                        if not any(low <= value <= high for value in among):
                            continue
                yield table.read_row_group(part, columns)

    def is_at(self, path: Path) -> bool:
        return path.exists() and os.path.samestat(path.stat(), os.fstat(self.check().fileno()))

    @contextmanager
    def _opened(self) -> Iterator[pa.NativeFile]:
        try:
            yield self.check()
        except OSError, ValueError, EOFError:
            raise damaged(f"{self.path} is unreadable") from None


def damaged(fault: str) -> InputError:
    return InputError(
        f"The run is damaged: {fault}; restore the folder from a copy, or make the run again."
    )


class Files(Mapping[str, Any]):
    """Tables or arrays by their file's name without its ending, each read on first use."""

    def __init__(self, folder: Path, files: Iterable[File]) -> None:
        self._folder = folder
        self.files = {file.path.stem: file for file in files}
        self._read: dict[str, Any] = {}

    def file(self, name: str) -> File:
        if name not in self.files:
            raise InputError(
                f"The run {self._folder} has no '{name}'; name a run of the command that writes it."
            )
        return self.files[name]

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            self._read[name] = self.file(name).read()
        return self._read[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self.files else default

    def __contains__(self, name: object) -> bool:
        return name in self.files

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)


def unread(contents: Mapping[str, Any]) -> Mapping[str, Stored]:
    """A run's tables or state, with what is on disk left there."""
    return contents.files if isinstance(contents, Files) else contents


def batches_of(rows: Rows | File) -> Iterator[pa.Table]:
    if isinstance(rows, File):
        rows = rows.batches(None)
    for batch in [rows] if isinstance(rows, pa.Table | pa.RecordBatch) else rows:
        yield pa.table(batch) if isinstance(batch, pa.RecordBatch) else batch


def whole(stored: Stored) -> np.ndarray | pa.Table:
    if isinstance(stored, File):
        return stored.read()
    return stored if isinstance(stored, np.ndarray) else pa.concat_tables(batches_of(stored))


def write_file(stored: Stored, stem: str, new: Path, folder: Path) -> tuple[str, str]:
    """Write to `new`, unless `folder` has this very file. Returns its name and its checksum."""
    if isinstance(stored, File):
        name = stem + stored.path.suffix
        if stored.checksum and stored.is_at(folder / name):
            return name, stored.checksum
        with (new / name).open("wb") as copy:
            shutil.copyfileobj(stored.check().get_stream(0, stored.check().size()), copy)
    elif isinstance(stored, np.ndarray):
        np.save(new / (name := f"{stem}.npy"), stored, allow_pickle=False)
    else:
        write_parquet(stored, new / (name := f"{stem}.parquet"))
    with (new / name).open("rb") as written:
        return name, _checksum(written)


def write_parquet(rows: Rows, path: Path) -> None:
    batches = batches_of(rows)
    first = next(batches)
    # Differences are quicker to write than a dictionary, and smaller for sorted numbers.
    deltas = {
        column.name: "DELTA_BINARY_PACKED"
        for column in first.schema
        if pa.types.is_integer(column.type) or pa.types.is_timestamp(column.type)
    }
    settings = {
        "column_encoding": deltas,
        "use_dictionary": [name for name in _REPETITIVE if name not in deltas],
        "write_statistics": ["time", "block_from"],
    }
    with pq.ParquetWriter(path, first.schema, compression="snappy", **settings) as writer:
        writer.write_table(first, _ROW_GROUP)
        for batch in batches:
            writer.write_table(batch, _ROW_GROUP)


def _checksum(file: Any) -> str:
    crc = 0
    while block := file.read(1 << 20):
        crc = zlib.crc32(block, crc)
    return f"{crc:08x}"
