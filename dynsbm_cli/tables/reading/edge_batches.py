"""The first pass over an edge list: check each batch of rows, and keep it as codes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from dynsbm_cli.network.grid import Clock
from dynsbm_cli.network.numbering import IdBook
from dynsbm_cli.network.scratch import Kept, Scratch
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.tables.options import Input, ReadOptions, input_name
from dynsbm_cli.tables.reading.batch import Batch, Column, Source
from dynsbm_cli.tables.reading.columns import edge_columns
from dynsbm_cli.tables.reading.sources import open_sources
from dynsbm_cli.tables.reading.times import Moments, calendar_of, read_moments
from dynsbm_cli.tables.reading.values import as_text, id_values, refuse_totals_row, weight_values


@dataclass(frozen=True)
class Coded:
    """Rows that are ties, if their time is in range."""

    space: int
    ends: list[Kept]  # the codes of sources and of targets
    moments: Moments
    weights: Kept | None


@dataclass
class Scan:
    """What the first pass learns. The batches' memory is let go as they are taken out."""

    options: ReadOptions
    book: IdBook
    calendar: Clock
    batches: list[Coded] = field(default_factory=list)
    rows: Counter = field(default_factory=Counter)
    skipped: Counter = field(default_factory=Counter)
    files: list[dict[str, Any]] = field(default_factory=list)


def scan_edges(paths: Sequence[Input], options: ReadOptions) -> Scan:
    scan = Scan(options, IdBook(options.bipartite), calendar_of(options))
    for coded, rows, skipped in map_tasks(
        lambda task: task(), _tasks(paths, scan), "Reading", local=True
    ):
        scan.batches += [coded] if coded else []
        scan.rows.update(rows)
        scan.skipped.update(skipped)
    if not scan.batches:
        named = ", ".join(map(input_name, paths[:3])).replace("standard input", "Standard input")
        raise InputError(f"{named} has no rows; give a table of source, target and time.")
    return scan


def _tasks(paths: Sequence[Input], scan: Scan) -> Iterator[Callable[[], tuple]]:
    scratch, width = Scratch(), 0
    columns: dict[str, int] = {}
    for source in open_sources(paths, scan.options, "edges"):
        # A file without a header continues the one before it.
        if source.names or source.width != width:
            columns, width = edge_columns(source, scan.options), source.width
        if not scan.files:
            scan.calendar = calendar_of(scan.options, source.kind(columns["time"]))
        for read in source.batches(list(columns.values())):
            yield partial(_encode, read, list(columns), scan, scratch)
        scan.files.append({"name": source.name, **source.facts, "columns": _named(source, columns)})


def _named(source: Source, columns: dict[str, int]) -> dict[str, dict[str, Any]]:
    return {
        role: {"position": position + 1, "name": source.names and source.names[position]}
        for role, position in columns.items()
    }


def _encode(
    read: Callable[[], Batch], roles: list[str], scan: Scan, scratch: Scratch
) -> tuple[Coded | None, dict[str, int], dict[str, int]]:
    batch = read()
    columns = dict(zip(roles, batch.columns, strict=True))
    count = len(columns["time"].values)
    if not count:
        return None, {}, batch.skipped
    refuse_totals_row(columns["source"])
    space, ends = scan.book.encode(id_values(columns["source"]), id_values(columns["target"]))
    weights = weight_values(columns["weight"]) if "weight" in columns else None
    dropped = np.zeros(count, bool) if scan.options.bipartite else ends[0] == ends[1]
    rows = {"read": count, "self_loops": int(np.count_nonzero(dropped))}
    if weights is not None:
        dropped |= weights == 0
        rows["zero_weight"] = int(np.count_nonzero(dropped)) - rows["self_loops"]
    kept = ~dropped if dropped.any() else slice(None)
    moments = read_moments(_whole_time(columns), scan.calendar, scratch, kept)
    codes = [scratch.keep(end[kept]) for end in ends]
    return (
        Coded(space, codes, moments, None if weights is None else scratch.keep(weights[kept])),
        rows,
        batch.skipped,
    )


def _whole_time(columns: dict[str, Column]) -> Column:
    if "time_of_day" not in columns:
        return columns["time"]
    import pyarrow.compute as pc

    parts = (as_text(columns[role]) for role in ("time", "time_of_day"))
    return Column(pc.binary_join_element_wise(*parts, " "), columns["time"].place)
