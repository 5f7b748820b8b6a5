"""Opening what the user names: files, folders and standard input, in any format."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.folder import read_manifest
from dynsbm_cli.tables.options import TextOptions
from dynsbm_cli.tables.reading.batch import Batch, Column, Source

BATCH_ROWS = 1 << 20
_SAMPLE_ROWS = 2000
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_CODECS |= {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
_OTHER_FORMATS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ", b"ARROW1", b"SQLite format")


def open_sources(paths: Sequence[Path], options: TextOptions, run_table: str) -> Iterator[Source]:
    """Each file in turn, open until the next is asked for. Of a run folder, only `run_table`."""
    files = [found for path in paths for found in _files(path, run_table)]
    for path, partitions in files:
        name = "standard input" if str(path) == "-" else str(path)
        with reading(name):
            file = _standard_input() if str(path) == "-" else path.open("rb")
        with file:
            with reading(name):
                source = _open(file, name, partitions, options)
            if source:
                yield source


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Within this block, a failure is the file's fault."""
    try:
        yield
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
        raise InputError(
            f"Cannot read {name} ({reason}); check its name, and that it is whole."
        ) from None


def _standard_input() -> IO[bytes]:
    if not sys.stdin or sys.stdin.closed or sys.stdin.isatty():
        raise InputError("There is no table on standard input; pipe one in, or name a file.")
    return sys.stdin.buffer


def _files(path: Path, run_table: str) -> list[tuple[Path, dict[str, str]]]:
    """The data files at `path`, each with the values that its `key=value` folders give it."""
    if str(path) == "-" or not os.path.isdir(path):
        return [(path, {})]
    if read_manifest(path):
        return [(path / f"{run_table}.parquet", {})]
    with reading(str(path)):
        files = list(_walk(path, {}))
    if not files:
        raise InputError(f"The folder {path} holds no data files; name a Parquet or text file.")
    return files


def _walk(folder: Path, partitions: dict[str, str]) -> Iterator[tuple[Path, dict[str, str]]]:
    for path in sorted(folder.iterdir()):
        if path.name.lower().startswith((".", "_", "readme", "license")):
            continue
        if not path.is_dir():
            yield path, partitions
        elif not read_manifest(path):
            key, equals, value = map(unquote, path.name.partition("="))
            yield from _walk(path, partitions | {key: value} if equals else partitions)


def _open(file: Any, name: str, partitions: dict[str, str], options: TextOptions) -> Source | None:
    """The format is told by the first bytes, whatever the name says. None if there are no rows."""
    magic = file.peek(16)
    if magic.startswith(b"PAR1"):
        source = _Parquet(file, name, partitions)
        return source if source.file.metadata.num_rows else None
    if magic.startswith(_OTHER_FORMATS):
        raise InputError(f"{name} is a workbook, archive or database; save it as CSV or Parquet.")
    from dynsbm_cli.tables.reading.delimited import open_delimited

    for start, codec in _CODECS.items():
        if magic.startswith(start):
            file = pa.CompressedInputStream(file, codec)
    return open_delimited(partial(_read, file, name), name, options)


def _read(file: IO[bytes], name: str, size: int) -> bytes:
    with reading(name):
        return file.read(size)


class _Parquet:
    def __init__(self, file: IO[bytes], name: str, partitions: dict[str, str]) -> None:
        if not file.seekable():  # Parquet is read from its end
            pipe, file = file, tempfile.TemporaryFile(prefix="dynsbm-")  # noqa: SIM115
            shutil.copyfileobj(pipe, file)
            file.flush()
        self.file = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        self.name = name
        self.facts: dict[str, Any] = {"format": "parquet"}
        stored = self.file.schema_arrow.names
        self._partitions = {key: value for key, value in partitions.items() if key not in stored}
        self._names = stored + list(self._partitions)
        self.names: list[str] | None = self._names
        self.width = len(self._names)

    def kind(self, position: int) -> pa.DataType:
        return [*self.file.schema_arrow.types, *[pa.string()] * self.width][position]

    def sample(self, position: int) -> pa.Array:
        return next(self._arrays([position], _SAMPLE_ROWS))[0]

    def batches(self, positions: list[int]) -> Iterator[Callable[[], Batch]]:
        first = 1
        for arrays in self._arrays(positions, BATCH_ROWS):
            yield partial(self._batch, arrays, first)
            first += len(arrays[0])

    def _batch(self, arrays: list[pa.Array], first: int) -> Batch:
        name = self.name
        return Batch([Column(array, lambda row: f"{name}, row {first + row}") for array in arrays])

    def _arrays(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        names = [self._names[position] for position in positions]
        stored = [name for name in dict.fromkeys(names) if name not in self._partitions]
        with reading(self.name):
            for batch in self.file.iter_batches(rows, columns=stored):
                yield [self._plain(batch, name) for name in names]

    def _plain(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        """One layout for each kind of value."""
        if name in self._partitions:
            return pa.repeat(self._partitions[name], len(batch))
        array = batch[name]
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if array.type in (pa.large_string(), pa.string_view()):
            array = array.cast(pa.string())
        return array
