"""The sampler's kernel: Gibbs sweeps that node-time every tie, but only some of the untied pairs.

An untied pair is visited with some chance q. If p is its chance of a tie given the rest, it then
gains one with chance min(p, q) / q, and a tie ends with chance min(p, q) / odds. That keeps
detailed balance for any q, and is an exact Gibbs update wherever p ≤ q. So a sweep costs a few
times the number of ties, and its result is nearly independent of the last.
"""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel
from dynsbm_cli.thergm.ergm.graph import WORK, Graph, holds, is_full, set_tie
from dynsbm_cli.thergm.ergm.statistics import Statistics, change_statistics

_VISIT_WORK = 16  # a node-time costs about as much as looking at so many neighbours


class Stratum(NamedTuple):
    """Pairs that share a chance of being visited. A *slot* is a pair's place in the stratum."""

    size: int
    listed: bool  # the slots are the pairs in `numbers`; otherwise all pairs, and those are skipped
    numbers: np.ndarray
    old: bool  # whether the pairs were tied a step before
    tied: np.ndarray  # the rising slots of the ties, then spare room
    filled: np.ndarray  # one cell: the number of ties


class Sampler(NamedTuple):
    graph: Graph
    layers: int
    statistics: Statistics
    coefficients: np.ndarray
    spare: np.ndarray  # scratch, as long as the longest `tied`
    change: np.ndarray  # scratch, for one pair's change statistics


@bare_kernel
def add_ties(graph: Graph, i: np.ndarray, j: np.ndarray) -> None:
    for tie in range(len(i)):
        set_tie(graph, i[tie], j[tie], True)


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
    sampler: Sampler,
    strata: tuple[Stratum, ...],
    chances: np.ndarray,
    rng: np.random.Generator,
    most_work: int,
    shifts: np.ndarray,
) -> int:
    """Add each sweep's change of the statistics to a row of `shifts`, until `most_work` is done.

    Returns the number of sweeps, or -1 if the ties outgrew their room.
    """
    for sweep in range(len(shifts)):
        if sampler.graph.meter[WORK] >= most_work:
            return sweep
        for index in range(len(strata)):
            if not _sweep(sampler, strata[index], chances[index], rng, shifts[sweep]):
                return -1
    return len(shifts)


@bare_kernel
def _sweep(
    sampler: Sampler, stratum: Stratum, chance: float, rng: np.random.Generator, shift: np.ndarray
) -> bool:
    """Visit the ties and a random share of the other slots, in order. False if out of room."""
    size, listed, numbers, old, ties, filled = stratum
    mean_gap = -1 / np.log1p(-chance)
    seen = kept = 0
    offered = slot = -1
    while True:
        if offered == slot:
            offered += 1 + int(rng.standard_exponential() * mean_gap)
        next_tie = ties[seen] if seen < filled[0] else size
        slot = min(offered, next_tie)
        if slot >= size:
            break
        tied = slot == next_tie
        seen += tied
        if listed or tied or not holds(numbers, 0, len(numbers), slot):
            sampler.spare[kept] = slot
            number = numbers[slot] if listed else slot
            kept += _update(sampler, number, tied, old, chance, rng.random(), shift)
            if kept >= len(ties) or is_full(sampler.graph):
                return False
    for tie in range(kept):
        ties[tie] = sampler.spare[tie]
    filled[0] = kept
    return True


@bare_kernel
def _update(
    sampler: Sampler,
    number: int,
    tied: bool,
    old: bool,
    chance: float,
    luck: float,
    shift: np.ndarray,
) -> bool:
    """Visit one pair. Returns whether it is tied afterwards."""
    graph, layers, statistics, coefficients, _, change = sampler
    offset = int(np.int64(np.uint64(number) // np.uint64(graph.n)))
    i = number - offset * graph.n
    j = i + offset + 1 - graph.n * (i + offset + 1 >= graph.n)
    graph.meter[WORK] += _VISIT_WORK

    change_statistics(graph, statistics, i, j, tied, old, change)
    log_odds = 0.0
    for column in range(len(change)):
        log_odds += coefficients[column] * change[column]
    odds = np.exp(min(max(log_odds, -300.0), 300.0))
    if luck * (odds if tied else chance) >= min(odds / (1 + odds), chance):
        return tied
    for layer in range(layers):
        set_tie(graph, i + layer * graph.n, j + layer * graph.n, tied == (old and layer > 0))
    for column in range(len(change)):
        shift[column] += -change[column] if tied else change[column]
    return not tied
