"""Opening what the user names: files, folders, lake tables, standard input, tables in memory."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePath
from urllib.parse import unquote

import pyarrow as pa

from dynsbm_cli.runtime.errors import InputError, NoRows
from dynsbm_cli.tables.folder import read_manifest
from dynsbm_cli.tables.options import Input, ReadOptions, input_name
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Batch, Column, Source, reading
from dynsbm_cli.tables.reading.containers import Container, is_data
from dynsbm_cli.tables.reading.typed import open_delta, open_frame
from dynsbm_cli.tables.run import Run

_OTHER_LAKES = {"metadata/*.metadata.json": "an Iceberg", ".hoodie": "a Hudi"}


def open_sources(inputs: Sequence[Input], options: ReadOptions, wanted: str) -> Iterator[Source]:
    """Each table in turn, open until the next is asked for. `wanted` names a run's table."""
    found = [part for given in inputs for part in _parts(given, wanted)]
    dates = {names.date_in(str(part)) for part in found if isinstance(part, Path)}
    paths = [given.parts for given in inputs if isinstance(given, Path)]
    root = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))
    for part in found:
        for source in _open(part, options, wanted):
            folders = [unquote(name).partition("=") for name in PurePath(source.name).parts[:-1]]
            supplied = {key: value for key, equals, value in folders[root:] if equals}
            if wanted == "edges" and (date := names.date_in(source.name)):
                supplied[names.FILE_DATE] = date
                apart = bool(dates - {date}) or f"={date[:4]}" in source.name
                source = replace(source, dated_apart=apart)
            yield _with_columns(source, supplied)


def _parts(given: Input, wanted: str) -> list[Input]:
    if isinstance(given, Run):
        if wanted not in given.tables:
            raise InputError(f"A {given.info['command']} run has no {wanted}; give a table.")
        return [given.tables[wanted]]
    if not isinstance(given, Path) or str(given) == "-" or not os.path.isdir(given):
        return [given]
    if read_manifest(given):
        return [given / f"{wanted}.parquet"]
    if lake := next((up for up in given.resolve().parents if (up / "_delta_log").is_dir()), None):
        raise InputError(f"{given} is part of a Delta table, with its removed rows; name {lake}.")
    with reading(str(given)):
        files: list[Input] = list(_walk(given))
    if not files:
        raise NoRows(f"The folder {given} holds no data files; name a Parquet or text file.")
    return files


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir() or (path / "_delta_log").is_dir():
        yield path
    elif kinds := [kind for mark, kind in _OTHER_LAKES.items() if any(path.glob(mark))]:
        raise InputError(
            f"{path} is {kinds[0]} table, whose files also hold deleted rows; export it as Parquet."
        )
    elif not read_manifest(path):
        for child in sorted(path.iterdir()):
            yield from _walk(child) if is_data(child.name) else ()


def _open(part: Input, options: ReadOptions, wanted: str) -> Iterator[Source]:
    name = input_name(part)
    if not isinstance(part, Path):
        yield from open_frame(part, name)
    elif str(part) == "-":
        if not sys.stdin or sys.stdin.closed or sys.stdin.isatty():
            raise InputError("There is no table on standard input; pipe one in, or name a file.")
        yield from Container(options, wanted).open(sys.stdin.buffer, name)
    elif os.path.isdir(part):
        yield from open_delta(part)
    else:
        with reading(name), part.open("rb") as file:
            yield from Container(options, wanted).open(file, name)


def _with_columns(source: Source, supplied: dict[str, str]) -> Source:
    """Add columns that have one value in all rows."""
    added = {key: value for key, value in supplied.items() if key not in source.titles}
    values = dict(enumerate(added.values(), source.width))

    def read(task: Callable[[], Batch], positions: list[int]) -> Batch:
        batch = task()
        stored, first = iter(batch.columns), batch.columns[0]
        constant = partial(pa.repeat, size=len(first.values))
        columns = [
            Column(constant(values[at]), first.place) if at in values else next(stored)
            for at in positions
        ]
        return replace(batch, columns=columns)

    def batches(positions: list[int]) -> Iterator[Callable[[], Batch]]:
        for task in source.batches([at for at in positions if at not in values] or [0]):
            yield partial(read, task, positions)

    return replace(
        source,
        titles=[*source.titles, *added],
        sample=lambda at: pa.array([values[at]]) if at in values else source.sample(at),
        batches=batches,
        supplied=(*source.supplied, *values),
    )
