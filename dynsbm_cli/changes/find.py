"""Every change in a grouping's pair counts, under one error rate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import pdtrc

from dynsbm_cli.blocks.paths.lifecycle import SPAN, group_events
from dynsbm_cli.blocks.paths.pairs import PairCounts
from dynsbm_cli.blocks.structural.calendar import SHORTEST_PAST, Background, Calendar
from dynsbm_cli.blocks.structural.series import (
    FEWEST,
    PairSeries,
    Rest,
    Series,
    move_series,
    ratio,
    tie_unit,
)
from dynsbm_cli.changes.breaks import find_breaks
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.tasks import map_tasks

RATE, MIX, VOLUME, SWITCH_RATE = "rate", "mix", "volume", "switch_rate"
LIFECYCLE = "birth", "end", "split", "merge"

# Each kind's part of the error rate.
_SHARES = {RATE: 0.3, MIX: 0.4, VOLUME: 0.1, SWITCH_RATE: 0.1}
_LIFECYCLE_SHARE = 0.1
_NEAR = 4  # snapshots on either side over which pairs are compared


class ChangeOptions(NamedTuple):
    alpha: float = 0.05
    background: Background = Background()
    since: int = 0  # the first snapshot that is reported, and paid for
    fitted: bool = True  # the labels were; their moves are blurred


class Change(NamedTuple):
    snapshot: int  # the first that shows it
    kind: str
    block_from: int  # -1 for none
    block_to: int
    p_adjusted: float
    before: float = np.nan  # the mean rate since the series last changed
    after: float = np.nan  # that rate after the jump


@dataclass(frozen=True, eq=False)
class Changes:
    found: list[Change]  # in order of time
    tested: int  # series
    calendar: Calendar


def find_changes(
    counts: PairCounts, timeline: Timeline, options: ChangeOptions, ties: float = 0
) -> Changes:
    """`ties` is their number in all snapshots, which gives weighted counts their unit."""
    calendar = Calendar.of(timeline, options.background)
    pairs = PairSeries.of(counts, calendar, tie_unit(counts, ties))
    busy, dates = pairs.busy(), int(calendar.usable[max(options.since, 1) :].sum()) or 1
    rest = Rest.of(pairs, busy, busy[:0], calendar.usable)
    volume = calendar.spread(np.bincount(counts.snapshot, counts.ties, counts.T)) / pairs.unit
    moves, total = move_series(counts.members, calendar, options.fitted), [np.array([-1])]

    search = partial(_shifts, counts, calendar, options.alpha, dates)
    rates = search(RATE, pairs.batches(busy), pairs.__getitem__)
    compared = pairs.batches(busy) if len(busy) > 2 else []
    mixes = search(MIX, compared, lambda batch: rest.against(pairs[batch], batch >= 0))
    volumes = search(VOLUME, total, lambda _: Series.single(volume))
    switches = search(SWITCH_RATE, total, lambda _: moves)
    if options.fitted:  # with fewer ties a fit misses more moves, or makes up more
        switches = [change for change in switches if not _follows(change, volumes)]
    visible = calendar.usable & np.roll(timeline.testable, 1)
    events = [
        event
        for event in _lifecycle(counts, dates)
        if event.p_adjusted <= options.alpha and visible[event.snapshot]
    ]
    shifts = _apart_from(rates + _new_mixes(mixes, rates, pairs), events)
    found = sorted(events + shifts + volumes + switches)
    return Changes([it for it in found if it.snapshot >= options.since], len(busy) + 2, calendar)


def _shifts(
    counts: PairCounts,
    calendar: Calendar,
    alpha: float,
    dates: int,
    kind: str,
    batches: list[np.ndarray],
    series_of: Callable[[np.ndarray], Series],
) -> list[Change]:
    """`batches` are of pairs, or -1 for a total."""
    price = sum(map(len, batches)) * dates / _SHARES[kind]

    def search(batch: np.ndarray) -> list[Change]:
        series = series_of(batch).during(calendar.usable)
        long = np.count_nonzero(series.exposure, axis=1) >= SHORTEST_PAST
        batch, series = batch[enough := long & (series.counts.sum(1) >= FEWEST)], series[enough]
        breaks = find_breaks(series, calendar, alpha / price) if batch.size else []
        return [
            Change(period, kind, *_ends(counts, batch[s]), p_value * price, before, after)
            for s, period, p_value, before, after in breaks
        ]

    return [*chain.from_iterable(map_tasks(search, batches, "Searching", local=True))]


def _ends(counts: PairCounts, pair: int) -> tuple[int, int]:
    return (int(counts.block_from[pair]), int(counts.block_to[pair])) if pair >= 0 else (-1, -1)


def _lifecycle(counts: PairCounts, dates: int) -> list[Change]:
    """The p-value is the chance that so many join or leave one group at the usual turnover."""
    sizes, flows = counts.members.sizes, counts.members.flows
    stayers = np.bincount(
        flows.snapshot, flows.nodes * (flows.block_from == flows.block_to), counts.T
    )
    everyone = sizes.sum(1)
    turnover = np.median(ratio(everyone - stayers + 1, np.maximum(everyone, 1))[1:])
    price = 2 * counts.K * dates / _LIFECYCLE_SHARE
    return [
        Change(*event[:4], price * pdtrc(0.8 * event.nodes - 1, turnover * event.nodes))
        for event in group_events(counts.members)
    ]


def _follows(change: Change, volumes: list[Change]) -> bool:
    return any(abs(change.snapshot - volume.snapshot) < SPAN for volume in volumes)


def _apart_from(shifts: list[Change], events: list[Change]) -> list[Change]:
    """A group's rates change when it splits or merges, which is no further news."""
    near = {
        (event.snapshot + lag, group)
        for event in events
        for lag in range(1 - SPAN, SPAN)
        for group in (event.block_from, event.block_to)
    }
    return [
        shift
        for shift in shifts
        if near.isdisjoint((shift.snapshot, group) for group in shift[2:4])
    ]


def _new_mixes(mixes: list[Change], rates: list[Change], pairs: PairSeries) -> list[Change]:
    """Those that no rate tells already, and that do not merely mirror a large pair's change."""
    told = {(rate.snapshot + lag, *rate[2:4]) for rate in rates for lag in (-1, 0, 1)}
    mixes = [mix for mix in mixes if (mix.snapshot, *mix[2:4]) not in told]
    busy = pairs.busy()
    sample, period = pairs[busy[:: len(busy) // 256 + 1]], np.arange(len(pairs.calendar))

    def shifts(series: Series, t: int) -> np.ndarray:
        after, before = (
            series.during(pairs.calendar.usable & (start <= period) & (period < start + _NEAR))
            for start in (t, t - _NEAR)
        )
        return np.log(
            (after.counts.sum(1) + 0.5)
            / (ratio(after.exposure.sum(1), before.exposure.sum(1)) * before.counts.sum(1) + 0.5)
        )

    def departs(mix: Change) -> bool:
        own = pairs[pairs.counts.find(*np.array(mix[2:4])[:, None])]
        departure = shifts(own, mix.snapshot)[0] - np.median(shifts(sample, mix.snapshot))
        return departure / np.log((mix.after + 1e-9) / (mix.before + 1e-9)).clip(-2, 2) > 0.25

    return list(filter(departs, mixes))
