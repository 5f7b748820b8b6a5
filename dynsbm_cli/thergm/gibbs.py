"""The sampler's kernel: Gibbs sweeps that visit every tie, but only some of the untied pairs.

An untied pair is visited with some chance q. If p is its chance of a tie given the rest, it then
gains one with chance min(p, q) / q, and a tie ends with chance min(p, q) / odds. That keeps
detailed balance for any q, and is an exact Gibbs update wherever p ≤ q. So a sweep costs a few
times the number of ties, and its result is nearly independent of the last.
"""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel
from dynsbm_cli.thergm.graph import WORK, Graph, holds, is_full, set_tie
from dynsbm_cli.thergm.statistics import Statistics, change_statistics

VISIT_WORK = 16  # a visit costs about as much as looking at so many neighbours


class Stratum(NamedTuple):
    """Pairs that share a chance of being visited. A *slot* is a pair's place in the stratum."""

    size: int
    listed: bool  # the slots are the pairs in `numbers`; otherwise all pairs, and those are skipped
    numbers: np.ndarray
    old: bool  # whether the pairs were tied a step before
    tied: np.ndarray  # the rising slots of the ties, then spare room
    count: np.ndarray  # one cell: the number of ties


@bare_kernel
def _toggle(graph: Graph, layers: int, i: int, j: int, tied: bool, old: bool) -> None:
    for layer in range(layers):
        set_tie(graph, i + layer * graph.n, j + layer * graph.n, tied != (old and layer > 0))


@bare_kernel
def add_ties(graph: Graph, i: np.ndarray, j: np.ndarray) -> None:
    for tie in range(len(i)):
        set_tie(graph, i[tie], j[tie], len(i) > 0)


@bare_kernel
def describe(
    graph: Graph,
    statistics: Statistics,
    i: np.ndarray,
    j: np.ndarray,
    tied: np.ndarray,
    old: np.ndarray,
    out: np.ndarray,
) -> None:
    """The change statistics of each pair."""
    for pair in range(len(out)):
        change_statistics(graph, statistics, i[pair], j[pair], tied[pair], old[pair], out[pair])


@bare_kernel
def run_sweeps(
    graph: Graph,
    layers: int,
    statistics: Statistics,
    coefficients: np.ndarray,
    strata: tuple[Stratum, ...],
    chances: np.ndarray,
    spare: np.ndarray,
    change: np.ndarray,
    rng: np.random.Generator,
    most_work: int,
    shifts: np.ndarray,
) -> int:
    """Add each sweep's change of the statistics to a row of `shifts`, until `most_work` is done.

    Returns the number of sweeps, or -1 if the ties outgrew their room.
    """
    n = graph.n
    for sweep in range(len(shifts)):
        if graph.meter[WORK] >= most_work:
            return sweep
        for index in range(len(strata)):
            size, listed, numbers, old, ties, count = strata[index]
            chance = chances[index]
            mean_gap = -1 / np.log1p(-chance)
            seen = kept = 0
            offered = slot = -1
            while True:
                if offered == slot:
                    offered += 1 + np.int64(rng.standard_exponential() * mean_gap)
                next_tie = ties[seen] if seen < count[0] else size
                slot = min(offered, next_tie)
                if slot >= size:
                    break
                tied = slot == next_tie
                seen += tied
                if not (listed or tied) and holds(numbers, 0, len(numbers), slot):
                    continue
                number = np.uint64(numbers[slot] if listed else slot)
                i = np.int64(number % np.uint64(n))
                j = i + 1 + np.int64(number // np.uint64(n))
                j -= n * (j >= n)

                change_statistics(graph, statistics, i, j, tied, old, change)
                log_odds = 0.0
                for column in range(len(change)):
                    log_odds += coefficients[column] * change[column]
                odds = np.exp(min(max(log_odds, -300.0), 300.0))
                flow = min(odds / (1 + odds), chance)
                if rng.random() * (odds if tied else chance) < flow:
                    tied = not tied
                    _toggle(graph, layers, i, j, tied, old)
                    for column in range(len(change)):
                        shifts[sweep, column] += change[column] if tied else -change[column]

                graph.meter[WORK] += VISIT_WORK
                spare[kept] = slot
                kept += tied
                if kept >= len(ties) or is_full(graph):
                    return -1
            for tie in range(kept):
                ties[tie] = spare[tie]
            count[0] = kept
    return len(shifts)
