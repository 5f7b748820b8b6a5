"""What is measured in each period: the pairs' ties, and the totals of the whole network."""

from dataclasses import dataclass, replace

import numpy as np

from dynsbm_cli.blocks.paths.membership import count_members
from dynsbm_cli.blocks.paths.pairs import count_pairs
from dynsbm_cli.blocks.structural.calendar import Calendar
from dynsbm_cli.blocks.structural.series import PairSeries, Series, move_series, tie_unit
from dynsbm_cli.impact.plan import Plan
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import ShardHandle

RATE, MIX = "p", "mix"
VOLUME, ACTIVE, SWITCH_RATE = "volume", "active", "switch_rate"
ROWS, OUTSIDE_SHARE = "rows", "outside_share"


def held_grouping(grouping: Grouping, plan: Plan) -> Grouping:
    """With everyone held in their group from before or after the first event, if so asked."""
    if plan.question.membership == "current" or not plan.question.events:
        return grouping
    calendar, node = plan.calendar, grouping.node
    period = np.searchsorted(calendar.windows, plan.question.events[0]) - (
        plan.question.membership == "before"
    )
    held = grouping.in_snapshot(calendar.snapshot[period])
    # Those with no label then take their first.
    labelled, first = np.unique(node[grouping.label >= 0], return_index=True)
    held[labelled] = np.where(
        held[labelled] < 0, grouping.label[grouping.label >= 0][first], held[labelled]
    )
    label = np.where(grouping.label < 0, -1, held[node])
    return Grouping.of_rows(
        node, grouping.since, label, grouping.N, grouping.T, grouping.names, grouping.fitted
    )


def rate_series(network: Network, grouping: Grouping, calendar: Calendar) -> PairSeries:
    counts = count_pairs(network, grouping).listed()
    return PairSeries.of(counts, calendar, tie_unit(counts, network.tie_counts.sum()))


@dataclass(frozen=True, eq=False)
class Measures:
    rates: PairSeries  # of ties, or their capped weights
    intensities: PairSeries  # the same, but an unweighted tie counts by the root of its rows
    totals: dict[str, tuple[Series, float]]  # each with what a count of 1 stands for
    moves: Series


def measure(network: Network, grouping: Grouping, held: Grouping, calendar: Calendar) -> Measures:
    """Ties follow `held`, and moves `grouping`."""
    rates = intensities = rate_series(network, held, calendar)
    counts, spread = rates.counts, calendar.spread
    rows = sum(_rows(handle, network.T) for handle in network.shards)
    if network.weight_cap is None and np.sum(rows) > network.tie_counts.sum():
        shards = tuple(map(_by_root_of_rows, network.shards))
        intensities = rate_series(
            replace(network, shards=shards, weight_cap=np.inf), held, calendar
        )

    crosses = (counts.block_from != counts.block_to)[counts.pair]
    volume, outside = (
        spread(np.bincount(counts.snapshot, ties, counts.T), 0) / rates.unit
        for ties in (counts.ties, counts.ties * crosses)
    )
    row_unit = float(np.sum(rows) / network.tie_counts.sum()) if network.weight_cap else 1.0
    totals = {
        VOLUME: (Series.single(volume), rates.unit),
        ACTIVE: (Series.single(spread(counts.active.sum(1), 0)), 1.0),
        ROWS: (Series.single(spread(np.asarray(rows), 0) / row_unit), row_unit),
        OUTSIDE_SHARE: (Series.single(outside, volume), 1.0),
    }
    members = counts.members if held is grouping else count_members(network, grouping)
    return Measures(rates, intensities, totals, move_series(members, calendar, grouping.fitted))


def _rows(handle: ShardHandle, T: int) -> np.ndarray:
    """T: the input rows, or their weights, of a shard's half of each tie."""
    shard = handle.load()
    rows = shard.weights if handle.rows is None else handle.rows[:]
    reached = (
        np.append(0, np.cumsum(rows, dtype=float))[shard.tie_start]
        if rows.size
        else shard.tie_start
    )
    return np.bincount(shard.snapshot_of, np.diff(reached), T) / 2


def _by_root_of_rows(handle: ShardHandle) -> ShardHandle:
    """So a fall in messages shows, but no chatty pair stands for its whole group."""
    assert handle.rows is not None
    return replace(handle, arrays=(*handle.arrays[:-1], np.sqrt(handle.rows[:])), rows=None)
