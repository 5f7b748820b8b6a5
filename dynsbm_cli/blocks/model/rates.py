"""The M step: affinities and shares from sufficient statistics, and what they cost to state.

An affinity is ties over the ties that degree alone would give. Each side has one with its
own group. That with another group is its *background* times the other's *openness*. All three may
drift. A pair has an affinity of its own, a constant multiple of that, only if its ties pay for it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.model.cells import Cells, by_snapshot
from dynsbm_cli.blocks.model.sparse import Sparse
from dynsbm_cli.blocks.model.statistics import Exposure, Statistics, exposure
from dynsbm_cli.runtime.jit import kernel

_FEWEST_ENDS = 2.5  # fewer never pay for a pair's affinity, so their exposure is not computed


class Partners(NamedTuple):
    """The pairs with an affinity of their own, by the side that a tie leads to."""

    start: np.ndarray  # int64: each side's first pair, then the end
    label: np.ndarray  # int32: the group that favours this side
    ratio: np.ndarray  # float32: over that group's background
    log_ratio: np.ndarray
    entry: np.ndarray  # int64: the pair's place in `Statistics.between`


class Affinities(NamedTuple):
    cells: Cells
    table: np.ndarray  # cells × ways × the columns named below, float32
    partners: Partners


# The affinity with the own group, and the two factors of that with another. LOG_RATIO is the log of
# the first over the other two. Last, the cell's shares of its snapshot's tie ends and nodes.
OWN, BACKGROUND, OPENNESS, LOG_RATIO, LOG_BACKGROUND, LOG_OPENNESS, END_SHARE, NODE_SHARE = range(8)


def pair_costs[Ends: (float, np.ndarray)](ends: Ends, K: int) -> Ends:
    """Naming a partner and stating an affinity, in nats. Each of the two sides bears half."""
    return (np.log(K) + np.log1p(ends) / 2 + 1) / 2


pair_cost = kernel(pair_costs)


def group_cost(statistics: Statistics) -> np.ndarray:
    """K: stating each group's size and affinities, in nats."""
    cells, counts = statistics.cells, statistics.counts
    sizes = np.log(counts.arrivals.sum() + 1) / 2
    return sizes + np.log1p(cells.by_group(counts.volume)).sum(1) / 2


def own_pairs(statistics: Statistics, equally_open: bool = False) -> Statistics:
    """With only the pairs that pay for an affinity of their own left in `between`."""
    counts = statistics.counts
    openness = np.ones(1) if equally_open else _openness(statistics)
    of, rest = _open_ends(statistics, statistics.exposure, openness)
    ends = statistics.by_side(counts.volume - counts.inside)
    room = statistics.by_side(counts.volume * rest)
    ample = statistics.between.only(statistics.between.value > _FEWEST_ENDS)
    expected, chosen = np.empty(len(ample.value)), np.zeros(len(ample.value), bool)
    _expose(of, ample, expected)
    _choose_pairs(ample, expected, ends, room, statistics.K, chosen)
    return replace(statistics, between=ample.only(chosen))


def above_chance(statistics: Statistics) -> Sparse:
    """The pairs that have more ties than degree alone would give, by what an affinity costs."""
    ample = statistics.between.only(statistics.between.value > _FEWEST_ENDS)
    seen, expected = ample.value, np.empty(len(ample.value))
    _expose(statistics.exposure, ample, expected)
    gain = (seen * np.log(seen / (expected + 1e-9)) - seen + expected) / 2
    return ample.only((seen > expected) & (gain > pair_costs(seen, statistics.K)))


@kernel
def _expose(of: Exposure, pairs: Sparse, expected: np.ndarray) -> None:
    for side in range(len(pairs.start) - 1):
        for entry in range(pairs.start[side], pairs.start[side + 1]):
            expected[entry] = exposure(of, side, np.int64(pairs.column[entry]))


@kernel
def _choose_pairs(
    pairs: Sparse,
    expected: np.ndarray,
    ends: np.ndarray,
    room: np.ndarray,
    K: int,
    chosen: np.ndarray,
) -> None:
    """Each pair chosen lowers the background of the rest, so that more may follow."""
    for side in range(len(ends)):
        more = True
        while more:
            more, background = False, (ends[side] + 0.5) / (room[side] + 0.5)
            for entry in range(pairs.start[side], pairs.start[side + 1]):
                seen, usual = pairs.value[entry], background * expected[entry]
                if not chosen[entry] and seen > usual:
                    gain = (seen * np.log(seen / usual) - seen + usual) / 2
                    if gain > pair_cost(seen, K):
                        more = chosen[entry] = True
                        ends[side] = max(ends[side] - seen, 0)
                        room[side] = max(room[side] - expected[entry], 0)


def estimate(statistics: Statistics) -> tuple[Affinities, float]:
    """The rates and their cost, where every pair in `between` has an affinity of its own."""
    cells, counts, pairs = statistics.cells, statistics.counts, statistics.between
    ways, outside = statistics.ways, np.maximum(counts.volume - counts.inside, 0)
    openness, heard = _openness(statistics), statistics.exposure
    of, rest = _open_ends(statistics, heard, openness)

    expected, rows = np.empty(len(pairs.value)), pairs.rows()
    _expose(of, pairs, expected)
    ends = np.maximum(statistics.by_side(outside) - pairs.row_sums(), 0)
    room = np.maximum(statistics.by_side(counts.volume * rest) - pairs.row_sums(expected), 0)
    background = ((ends + 0.5) / (room + 0.5))[rows]
    ratio = (np.maximum(pairs.value, 0) + 0.5) / (expected * background + 0.5)
    _favour_partners(of, pairs, ratio, rest)
    own, own_cost = _drifting(statistics, counts.inside, counts.volume * heard.share)
    background, background_cost = _drifting(statistics, outside, counts.volume * rest)

    # Every end leads somewhere. With shares a sweep behind, a growing group would snowball.
    share = statistics.end_shares
    of, rest = _open_ends(statistics, heard._replace(share=share), openness)
    _favour_partners(of, pairs, ratio, rest)
    total = own * share + background * rest + 1e-30
    # Only its product with the background counts. At a mean of 1, a background of 1 is chance.
    mean = by_snapshot(statistics.snapshots, of.share, statistics.T)[statistics.snapshots]
    mean = np.where(mean > 0, mean, 1)
    own, openness = np.clip(own / total, 1e-6, 1e9), openness / mean
    background = np.clip(background * mean / total, 1e-6, 1e3)
    sizes = np.repeat(statistics.node_shares[:, None], ways, 1)
    logs = np.log(own / background / openness), np.log(background), np.log(openness)
    columns = own, background, openness, *logs, np.minimum(share, 0.999), sizes
    table = np.stack(columns, 2, dtype=np.float32)

    order = np.argsort(pairs.column, kind="stable")
    start = np.searchsorted(pairs.column[order], np.arange(cells.K * ways + 1))
    ratio = ratio[order].astype(np.float32)
    partners = Partners(start, rows[order] // ways, ratio, np.log(ratio), order)
    cost = group_cost(statistics).sum() + pair_costs(np.maximum(pairs.value, 0), cells.K).sum()
    cost += own_cost + background_cost
    return Affinities(cells, table, partners), float(cost)


def _openness(statistics: Statistics) -> np.ndarray:
    """cells × ways: how readily each takes ends of that way from other groups."""
    volume, inside = (ends[:, ::-1] for ends in statistics.counts[:2])
    rest = volume * (1 - statistics.exposure.share[:, ::-1])
    return np.clip(_drifting(statistics, volume - inside, rest)[0], 1e-4, 1e4)


def _open_ends(
    statistics: Statistics, of: Exposure, openness: np.ndarray
) -> tuple[Exposure, np.ndarray]:
    """The exposure to ties between groups, and each cell's to all other groups together."""
    share = of.share * openness
    total = by_snapshot(statistics.snapshots, share, statistics.T)[statistics.snapshots]
    return of._replace(share=share), np.maximum(total - share, 0)


@kernel
def _favour_partners(of: Exposure, pairs: Sparse, ratio: np.ndarray, rest: np.ndarray) -> None:
    """In each cell's share of ends in other groups, count its partners' by their ratios."""
    born, ended, origin = of.cells
    ways = rest.shape[1]
    for side in range(len(pairs.start) - 1):
        for entry in range(pairs.start[side], pairs.start[side + 1]):
            k, way, m = side // ways, side % ways, pairs.column[entry] // ways
            for t in range(max(born[k], born[m]), min(ended[k], ended[m])):
                rest[origin[k] + t, way] += (ratio[entry] - 1) * of.share[origin[m] + t, way]


def _drifting(
    statistics: Statistics, ends: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each cell's affinity, shrunk to its group's times its snapshot's, and the cost of all."""
    cells, snapshots, ends = statistics.cells, statistics.snapshots, np.maximum(ends, 0)
    expected = np.maximum(expected, 0)
    typical = (ends.sum() + 1) / (expected.sum() + 1)
    usual = ((cells.by_group(ends) + 1) / (cells.by_group(expected) + 1 / typical))[cells.groups()]
    in_all = (by_snapshot(snapshots, part, statistics.T) for part in (ends, expected * usual))
    swing, swing_cost = _shrunk(*in_all)
    usual *= swing[snapshots]
    drift, drift_cost = _shrunk(ends, expected * usual)
    return usual * drift, swing_cost + drift_cost


def _shrunk(ends: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, float]:
    """Factors under a gamma prior about 1, whose variance is what chance leaves unexplained, and
    Laplace's Occam factor. A tie has two ends."""
    ties, expected = ends / 2, expected / 2
    variance = ((ties - expected) ** 2 - expected).sum() / ((expected**2).sum() + 1)
    shape = 1 / np.clip(variance, 1e-7, 1)
    factor = (ties + shape) / (expected + shape)
    cost = shape * (factor - 1 - np.log(factor)) + np.log1p(ties / shape) / 2
    return factor, float(cost.sum())
