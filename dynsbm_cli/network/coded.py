"""From checked rows, whose ids are codes, to a `Network`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.build import build_network
from dynsbm_cli.network.expansion import ONGOING, grid_of_durations, in_each_window, within_range
from dynsbm_cli.network.grid import Clock
from dynsbm_cli.network.limits import check_nodes
from dynsbm_cli.network.moments import Moments
from dynsbm_cli.network.network import Network, Ties
from dynsbm_cli.network.numbering import IdBook, Ids, Numbering
from dynsbm_cli.network.packed import Packed
from dynsbm_cli.network.scratch import Kept, Scratch
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.network.windows import Windowing, cut_into_windows
from dynsbm_cli.runtime.errors import NoRows
from dynsbm_cli.runtime.tasks import map_tasks

_BATCH_ROWS = 900_000  # at least, for `build_network`


@dataclass(frozen=True)
class Coded:
    """Rows that are ties, if their time is in range."""

    space: int
    ends: list[Kept]  # the codes of sources and of targets
    moments: Moments
    weights: Kept | None
    until: Moments | None = None  # where a tie has not ended, its onset stands in
    ongoing: Kept | None = None


@dataclass
class CodedRows:
    """`cut` them into windows, then `build`. Each batch's memory is let go as it is used."""

    book: IdBook
    batches: list[Coded] = field(default_factory=list)
    fates: Counter = field(default_factory=Counter)  # rows: how many were read, and why dropped

    def __len__(self) -> int:
        return sum(len(batch.ends[0]) for batch in self.batches)

    def moments(self) -> list[Moments]:
        return [part for batch in self.batches for part in (batch.moments, batch.until) if part]

    def cut(self, clock: Clock, wishes: Windowing) -> tuple[Timeline, str]:
        """Leave a row for each tie in range. Returns as `cut_into_windows` does."""
        self.batches, how = [batch for batch in self.batches if len(batch.ends[0])], ""
        if not (before := len(self)):
            raise NoRows("Every row is a self-loop or lacks an id or a weight; check the columns.")
        if any(batch.until for batch in self.batches):
            wishes, how = self._repeat_in_windows(clock, wishes)
        elif wishes.start is not None or wishes.end is not None:
            clipped = map_tasks(
                partial(_clip, clock, wishes, Scratch()), _drained(self.batches), local=True
            )
            self.batches = [batch for batch in clipped if len(batch.ends[0])]
            self.fates["outside_range"] = before - len(self)
        if not self.batches:
            raise NoRows(
                f"None of the {before:,} rows lies between --start and --end; widen the range."
            )
        times = [partial(_times, clock, batch) for batch in self.batches]
        timeline, chosen = cut_into_windows(times, clock, wishes)
        return timeline, how or chosen

    def build(
        self,
        timeline: Timeline,
        others: Iterable[tuple[int, Ids]],
        directed: bool,
        count_rows: bool,
        keep_rows: bool,
    ) -> Network:
        """`others` are further nodes, with their side. `keep_rows` keeps weighted ones apart."""
        numbering, rows = self._number(others), len(self)
        check_nodes(len(numbering.ids))
        decode = partial(_decode, numbering, timeline, timeline.grid.index(timeline.ticks))
        weighted = [batch for batch in self.batches if keep_rows and batch.weights is not None]
        keep = partial(_entries, decode, timeline.grid.clock, Scratch())
        kept = tuple(map_tasks(keep, _drained(weighted), local=True))
        ties = _regrouped(map_tasks(decode, _drained(self.batches), local=True))
        network = build_network(ties, rows, numbering.ids, timeline, directed, count_rows)
        pa.default_memory_pool().release_unused()
        self.fates["used"] = int(network.tie_counts.sum())
        self.fates["repeated"] = rows - self.fates["used"]
        return replace(network, first_target=numbering.first_target, weighted_rows=kept)

    def _repeat_in_windows(self, clock: Clock, wishes: Windowing) -> tuple[Windowing, str]:
        """Give a tie that lasts a row in each of its windows, which are thereby settled."""
        spans = [_span(clock, wishes, batch) for batch in self.batches]
        inside, onsets, ends = zip(*spans, strict=True)
        scratch, kept = Scratch(), sum(map(len, inside))
        self.fates["outside_range"] = len(self) - kept
        if not kept:
            self.batches = []
            return wishes, ""
        grid, closed, how = grid_of_durations(onsets, ends, clock, wishes)
        self.batches = [
            _taken(batch, own[rows], ticks, scratch)
            for batch, own, onset, end in zip(self.batches, inside, onsets, closed, strict=True)
            for rows, ticks in in_each_window(grid, onset, end)
        ]
        self.fates["read"] += len(self) - kept
        return replace(wishes, window=grid.window, origin=grid.origin), how

    def _number(self, others: Iterable[tuple[int, Ids]]) -> Numbering:
        book = self.book
        del self.book
        listed = [(side, *book.encode(ids)) for side, ids in others]
        book.close()
        for side, space, (codes,) in listed:
            book.mark(side, space, codes)
        list(map_tasks(partial(_mark, book), self.batches, local=True))
        return book.number()


def _clip(clock: Clock, wishes: Windowing, scratch: Scratch, batch: Coded) -> Coded:
    rows, ticks, _ = _span(clock, wishes, batch)
    return _taken(batch, rows, ticks, scratch)


def _span(clock: Clock, wishes: Windowing, batch: Coded) -> tuple[np.ndarray, ...]:
    onset = end = batch.moments.row_ticks(clock)
    if batch.until and batch.ongoing is not None:
        end = np.where(batch.ongoing[:], ONGOING, batch.until.row_ticks(clock))
    return within_range(onset, end, clock, wishes)


def _taken(batch: Coded, rows: np.ndarray, ticks: np.ndarray, scratch: Scratch) -> Coded:
    """These `rows`, at new times."""
    ends = [scratch.keep(end[:][rows]) for end in batch.ends]
    weights = None if batch.weights is None else scratch.keep(batch.weights[:][rows])
    return Coded(batch.space, ends, Moments(True, {None: Packed.of(ticks, scratch)}, []), weights)


def _times(clock: Clock, batch: Coded) -> tuple[np.ndarray, np.ndarray]:
    times = batch.moments.under(clock)
    rows = np.ones(len(times.values)) if times.counts is None else times.counts[:]
    return batch.moments.ticks(clock), rows


def _mark(book: IdBook, batch: Coded) -> None:
    for side, codes in enumerate(batch.ends):
        book.mark(side, batch.space, codes[:])


def _decode(numbering: Numbering, timeline: Timeline, windows: np.ndarray, batch: Coded) -> Ties:
    source, target = (numbering.numbers(side, batch.space, batch.ends[side][:]) for side in (0, 1))
    grid = timeline.grid
    times, held = batch.moments.under(grid.clock), grid.index(batch.moments.ticks(grid.clock))
    if windows[-1] - windows[0] < len(held):  # a table is quicker than a search
        table = np.searchsorted(windows, np.arange(windows[0], windows[-1] + 1))
        snapshots = table.astype(np.int32)[held - windows[0]]
    else:
        snapshots = np.searchsorted(windows, held).astype(np.int32)
    return Ties(
        source, target, times.spread(snapshots), None if batch.weights is None else batch.weights[:]
    )


def _entries(
    decode: Callable[[Coded], Ties], clock: Clock, scratch: Scratch, batch: Coded
) -> tuple[Kept, ...]:
    moment = batch.moments.row_ticks(clock) / (1 if clock.calendar else 10.0**clock.digits)
    *numbers, weight = decode(batch)
    return tuple(map(scratch.keep, (*numbers, np.asarray(weight, np.float32), moment)))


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
