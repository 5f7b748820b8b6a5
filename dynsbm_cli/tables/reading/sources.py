"""Opening what the user names: files, folders and standard input, in any format."""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.folder import read_manifest
from dynsbm_cli.tables.options import Input, TextOptions, input_name
from dynsbm_cli.tables.reading.batch import Source, reading
from dynsbm_cli.tables.reading.typed import open_frame, open_parquet
from dynsbm_cli.tables.run import Run

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_CODECS |= {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
_OTHER_FORMATS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ", b"ARROW1", b"SQLite format")


def open_sources(inputs: Sequence[Input], options: TextOptions, run_table: str) -> Iterator[Source]:
    """Each file in turn, open until the next is asked for. Of a run folder, only `run_table`."""
    files = [found for given in inputs for found in _files(given, run_table)]
    for path, partitions in files:
        name = input_name(path)
        if not isinstance(path, Path):
            yield from filter(None, [open_frame(path, name)])
            continue
        with reading(name):
            file = _standard_input() if str(path) == "-" else path.open("rb")
        with file:
            with reading(name):
                source = _open(file, name, partitions, options)
            if source:
                yield source


def _standard_input() -> IO[bytes]:
    if not sys.stdin or sys.stdin.closed or sys.stdin.isatty():
        raise InputError("There is no table on standard input; pipe one in, or name a file.")
    return sys.stdin.buffer


def _files(path: Input, run_table: str) -> Sequence[tuple[Input, dict[str, str]]]:
    """The data files at `path`, each with the values that its `key=value` folders give it."""
    if isinstance(path, Run):
        if run_table not in path.tables:
            raise InputError(f"A {path.info['command']} run has no {run_table}; give a table.")
        return [(path.tables[run_table], {})]
    if not isinstance(path, Path) or str(path) == "-" or not os.path.isdir(path):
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
        return open_parquet(file, name, partitions)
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
