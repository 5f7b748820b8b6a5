"""From edge lists to a `Network`, with an account of how every row was read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.build import build_network
from dynsbm_cli.network.grid import Clock
from dynsbm_cli.network.limits import check_nodes
from dynsbm_cli.network.network import Network, Ties
from dynsbm_cli.network.numbering import IdBook, Numbering
from dynsbm_cli.network.packed import Packed
from dynsbm_cli.network.scratch import Scratch
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.network.windows import Windowing, cut_into_windows
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.tables.options import Input, ReadOptions
from dynsbm_cli.tables.reading.account import account_of
from dynsbm_cli.tables.reading.edge_batches import Coded, Scan, scan_edges
from dynsbm_cli.tables.reading.roster import NodeFile
from dynsbm_cli.tables.reading.times import option_tick, settle, ticks_of

_BATCH_ROWS = 900_000  # at least, for `build_network`


def read_network(
    paths: Sequence[Input], options: ReadOptions, count_rows: bool = False
) -> tuple[Network, dict[str, Any]]:
    """The network, and the account that run.json keeps as `input`."""
    node_file = None if options.nodes is None else NodeFile(options.nodes, options)
    scan = scan_edges(paths, options)
    typed = (options.window, options.start, options.end, options.origin)
    fractions = any("." in text for text in typed if text)
    clock = settle([batch.moments for batch in scan.batches], scan.calendar, fractions)
    wishes = _wishes(options, clock)
    rows = _keep_in_range(scan, clock, wishes)
    timeline, how = cut_into_windows(
        [partial(_times, clock, batch) for batch in scan.batches], clock, wishes
    )
    numbering = _number_nodes(scan, node_file)
    check_nodes(len(numbering.ids), len(timeline))
    decode = partial(_decode, numbering, timeline, timeline.grid.index(timeline.ticks))
    ties = _regrouped(map_tasks(decode, _drained(scan.batches), local=True))
    network = build_network(ties, rows, numbering.ids, timeline, options.directed, count_rows)
    network = replace(network, first_target=numbering.first_target)
    pa.default_memory_pool().release_unused()
    account = account_of(scan, network, rows, how)
    if node_file:
        network, account["node_file"] = node_file.attach(network)
    return network, account


def _wishes(options: ReadOptions, clock: Clock) -> Windowing:
    start, end, origin = (
        option_tick(text, clock, f"--{name}") if (text := getattr(options, name)) else None
        for name in ("start", "end", "origin")
    )
    if start is not None and end is not None and start >= end:
        raise InputError(
            f"--start {options.start} is not before --end {options.end}; swap or mend them."
        )
    origin = start if origin is None else origin
    return Windowing(options.window, origin, start, end, options.empty == "zero")


def _keep_in_range(scan: Scan, clock: Clock, wishes: Windowing) -> int:
    """Drop the rows outside `--start` and `--end`. Returns how many are left."""
    before = sum(len(batch.ends[0]) for batch in scan.batches)
    if not before:
        raise InputError(
            "Every row is a self-loop or has no weight; check --source, --target and --weight."
        )
    if wishes.start is not None or wishes.end is not None:
        clip = partial(_clipped, clock, wishes, Scratch())
        scan.batches = list(map_tasks(clip, _drained(scan.batches), local=True))
    scan.batches = [batch for batch in scan.batches if len(batch.ends[0])]
    rows = sum(len(batch.ends[0]) for batch in scan.batches)
    if not rows:
        raise InputError(
            f"None of the {before:,} rows lies between --start and --end; widen the range."
        )
    scan.rows["outside_range"] = before - rows
    return rows


def _clipped(clock: Clock, wishes: Windowing, scratch: Scratch, batch: Coded) -> Coded:
    if not len(batch.ends[0]):
        return batch
    times = batch.moments.under(clock)
    ticks = ticks_of(times.values[:], clock)
    inside = np.ones(len(ticks), bool) if wishes.start is None else ticks >= wishes.start
    inside &= True if wishes.end is None else ticks < wishes.end
    kept = times.spread(inside)
    readings = {None: Packed.of(times.spread(times.values[:])[kept], scratch)}
    ends = [scratch.keep(end[:][kept]) for end in batch.ends]
    weights = None if batch.weights is None else scratch.keep(batch.weights[:][kept])
    return Coded(batch.space, ends, replace(batch.moments, readings=readings), weights)  # type: ignore[arg-type]


def _times(clock: Clock, batch: Coded) -> tuple[np.ndarray, np.ndarray]:
    times = batch.moments.under(clock)
    rows = np.ones(len(times.values)) if times.counts is None else times.counts[:]
    return ticks_of(times.values[:], clock), rows


def _number_nodes(scan: Scan, node_file: NodeFile | None) -> Numbering:
    book = scan.book
    listed = [(side, *book.encode(ids)) for side, ids in (node_file.ids() if node_file else [])]
    book.close()
    for side, space, (codes,) in listed:
        book.mark(side, space, codes)
    list(map_tasks(partial(_mark, book), scan.batches, local=True))
    numbering = book.number()
    del scan.book
    return numbering


def _mark(book: IdBook, batch: Coded) -> None:
    for side, codes in enumerate(batch.ends):
        book.mark(side, batch.space, codes[:])


def _decode(numbering: Numbering, timeline: Timeline, windows: np.ndarray, batch: Coded) -> Ties:
    source, target = (numbering.numbers(side, batch.space, batch.ends[side][:]) for side in (0, 1))
    grid = timeline.grid
    times = batch.moments.under(grid.clock)
    held = grid.index(ticks_of(times.values[:], grid.clock))
    if windows[-1] - windows[0] < len(held):  # a table is quicker than a search
        table = np.searchsorted(windows, np.arange(windows[0], windows[-1] + 1))
        snapshots = table.astype(np.int32)[held - windows[0]]
    else:
        snapshots = np.searchsorted(windows, held).astype(np.int32)
    return Ties(
        source, target, times.spread(snapshots), None if batch.weights is None else batch.weights[:]
    )


def _drained(batches: list[Coded]) -> Iterator[Coded]:
    """Each batch, which the list then no longer holds."""
    batches.reverse()
    while batches:
        yield batches.pop()


def _regrouped(batches: Iterable[Ties]) -> Iterator[Ties]:
    """Small batches joined, since every shard visits every batch."""
    waiting: list[Ties] = []
    for batch in batches:
        waiting.append(batch)
        if sum(len(part.source) for part in waiting) >= _BATCH_ROWS:
            yield _joined(waiting)
            waiting = []
    if waiting:
        yield _joined(waiting)


def _joined(parts: list[Ties]) -> Ties:
    if len(parts) == 1:
        return parts[0]
    return Ties(
        *(np.concatenate(column) for column in zip(*parts, strict=True) if column[0] is not None)
    )
