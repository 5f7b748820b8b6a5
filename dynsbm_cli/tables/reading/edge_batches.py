"""The first pass over an edge list: check each batch of rows, and keep it as codes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np
lazy import pyarrow.compute as pc

from dynsbm_cli.network.coded import Coded, CodedRows
from dynsbm_cli.network.expansion import cross_pairs
from dynsbm_cli.network.grid import Clock
from dynsbm_cli.network.limits import check_lists
from dynsbm_cli.network.numbering import IdBook
from dynsbm_cli.network.scratch import Scratch
from dynsbm_cli.runtime.errors import NoRows
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.tables.options import Input, ReadOptions, input_name
from dynsbm_cli.tables.reading import names, values
from dynsbm_cli.tables.reading.batch import Batch, Column
from dynsbm_cli.tables.reading.columns import TIME_PARTS, edge_columns
from dynsbm_cli.tables.reading.sources import open_sources
from dynsbm_cli.tables.reading.times import calendar_of, read_moments


@dataclass
class Scan:
    """What the first pass learns."""

    options: ReadOptions
    rows: CodedRows
    calendar: Clock
    skipped: Counter = field(default_factory=Counter)
    files: list[dict[str, Any]] = field(default_factory=list)
    unused_weight: str | None = None


def scan_edges(inputs: Sequence[Input], options: ReadOptions) -> Scan:
    scan = Scan(options, CodedRows(IdBook(options.bipartite)), calendar_of(options))
    for coded, rows, skipped in map_tasks(call, _tasks(inputs, scan), "Reading", local=True):
        scan.rows.batches += [coded] if coded else []
        scan.rows.fates.update(rows)
        scan.skipped.update(skipped)
        check_lists(scan.rows.fates["read"], scan.rows.fates["written"])
    if not scan.rows.batches:
        named = ", ".join(map(input_name, inputs[:3])).replace("standard input", "Standard input")
        raise NoRows(f"{named} has no rows; give a table of source, target and time.")
    return scan


def _tasks(inputs: Sequence[Input], scan: Scan) -> Iterator[Callable[[], tuple]]:
    scratch, width = Scratch(), 0
    columns: dict[str, int] = {}
    for source in open_sources(inputs, scan.options, "edges"):
        # A file without a header continues the one before it.
        if source.names or source.width != width:
            columns, width = edge_columns(source, scan.options), source.width
        titles = [None if title == "?" else title for title in source.titles]
        if not scan.files:
            scan.calendar = calendar_of(scan.options, source.sample(columns["time"]).type)
            weights = (titles[at] for at, key in enumerate(source.keys) if key in names.WEIGHTS)
            scan.unused_weight = None if "weight" in columns else next(weights, None)
        for read in source.batches(list(columns.values())):
            yield partial(_encode, read, list(columns), scan, scratch)
        named = {role: {"position": at + 1, "name": titles[at]} for role, at in columns.items()}
        scan.files.append({"name": source.name, **source.facts, "columns": named})


def _encode(
    read: Callable[[], Batch], roles: list[str], scan: Scan, scratch: Scratch
) -> tuple[Coded | None, dict[str, int], dict[str, int]]:
    batch, options = read(), scan.options
    columns = dict(zip(roles, batch.columns, strict=True))
    if not (written := len(columns["time"].values)):
        return None, {}, batch.skipped
    values.refuse_totals_row(columns["source"])
    lists = [values.listed(columns[end], options.separator) for end in roles[:2]]
    cells, counts = zip(*lists, strict=True)
    ids, absent = zip(*map(values.id_values, cells), strict=True)
    space, ends = scan.rows.book.encode(*ids)
    weights = values.weight_values(columns["weight"]) if "weight" in columns else None
    row: Any = slice(None)
    if any(count is not None for count in counts):
        row, i, j = cross_pairs(*(np.ones(written, int) if n is None else n for n in counts))
        ends, absent = [ends[0][i], ends[1][j]], (absent[0][i], absent[1][j])
    rows, dropped = {"written": written, "read": len(ends[0])}, np.zeros(len(ends[0]), bool)
    for fate, which in (
        ("missing_id", absent[0] | absent[1]),
        ("self_loops", not options.bipartite and ends[0] == ends[1]),
        ("zero_weight", weights is not None and weights[row] == 0),
    ):
        if np.any(which):
            rows[fate], dropped = int(np.count_nonzero(which & ~dropped)), dropped | which
    if dropped.any():
        row, ends = np.arange(written)[row][~dropped], [end[~dropped] for end in ends]
    onset, how = _whole_time(columns), (scan.calendar, options, scratch, row)
    kept = None if weights is None else scratch.keep(weights[row])
    coded = Coded(space, list(map(scratch.keep, ends)), read_moments(onset, *how), kept)
    if "until" in columns:
        until, ongoing = values.end_values(columns["until"], onset)
        coded = replace(coded, until=read_moments(until, *how), ongoing=scratch.keep(ongoing[row]))
    return coded, rows, batch.skipped


def _whole_time(columns: dict[str, Column]) -> Column:
    time = columns["time"]
    for part in filter(columns.__contains__, TIME_PARTS):
        texts = values.as_text(time), values.as_text(columns[part])
        time = replace(time, values=pc.binary_join_element_wise(*texts, TIME_PARTS[part]))
    return time
