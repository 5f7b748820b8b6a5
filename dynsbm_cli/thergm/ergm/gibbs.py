"""The sampler's kernel: Gibbs sweeps that visit every tie, but only some of the untied pairs.

An untied pair is visited with some chance q. If p is its chance of a tie given the rest, it then
gains one with chance min(p, q) / q, and a tie ends with chance min(p, q) / odds. That keeps
detailed balance for any q, and is an exact Gibbs update wherever p ≤ q. So a sweep costs a few
times the number of ties, and its result is nearly independent of the last.
"""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel
from dynsbm_cli.thergm.ergm.graph import GAINED, USED, WORK, Adjacency, find, toggle
from dynsbm_cli.thergm.ergm.statistics import PairFacts, TermArrays, change_statistics

_VISIT_WORK = 16  # a visit costs about as much as looking at so many neighbours
_STRIDE = 256  # the pairs to skip are searched in such stretches, which stay in the cache


class Stratum(NamedTuple):
    """Pairs that share a chance of being visited. A *slot* is a pair's place in the stratum."""

    size: int
    listed: bool  # the slots are the pairs in `numbers`; otherwise all pairs, and those are skipped
    numbers: np.ndarray
    old: bool  # whether the pairs were tied a step before
    tied: np.ndarray  # the rising slots of the ties, then spare room
    filled: np.ndarray  # one cell: the number of ties


class Sampler(NamedTuple):
    graph: Adjacency
    layers: int
    sources: int  # the nodes of the first mode, or 0 if there is one mode
    statistics: TermArrays
    facts: PairFacts
    spare: np.ndarray  # scratch, as long as the longest `tied`
    change: np.ndarray  # scratch, for one pair's change statistics


@bare_kernel
def run_sweeps(
    sampler: Sampler,
    strata: tuple[Stratum, ...],
    chances: np.ndarray,
    coefficients: np.ndarray,
    taper: float,
    seed: int,
    most_work: int,
    out: np.ndarray,
) -> int:
    """Add each sweep's change of the statistics to a row of `out`, until `most_work` is done.

    An outcome's log-weight is less by `taper` · (ties gained since the start)² / 2.
    Returns the number of sweeps, or -1 if the ties outgrew their room. With no coefficients, one
    sweep changes nothing, and writes a row of change statistics for each visit instead.
    """
    graph, layers, sources, statistics, facts, spare, change = sampler
    width, draws, visits = sources or graph.n, seed, 0
    for sweep in range(len(out)):
        if graph.meter[WORK] >= most_work or visits:
            return sweep
        for index in range(len(strata)):
            size, listed, numbers, old, ties, filled = strata[index]
            chance = chances[index]
            mean_gap = 1 / np.log1p(-chance)
            seen = kept = skipped = 0
            offered = slot = -1
            while True:
                draws += 2
                if offered == slot:
                    offered += 1 + (int(np.log(_uniform(draws)) * mean_gap) if chance < 1 else 0)
                next_tie = ties[np.uint64(seen)] if seen < filled[0] else size
                slot = offered if offered < next_tie else next_tie
                if slot >= size:
                    break
                tied = slot == next_tie
                seen += tied
                if not (listed or tied):
                    while (
                        skipped + _STRIDE < len(numbers)
                        and numbers[np.uint64(skipped + _STRIDE)] <= slot
                    ):
                        skipped += _STRIDE
                    if find(numbers, skipped, min(_STRIDE, len(numbers) - skipped), slot) >= 0:
                        continue

                number = numbers[np.uint64(slot)] if listed else slot
                offset = int(np.int64(np.uint64(number) // np.uint64(width)))
                i = number - offset * width
                j = sources + offset if sources else i + offset + 1
                j -= graph.n * (j >= graph.n)
                graph.meter[WORK] += _VISIT_WORK
                change_statistics(graph, statistics, facts, i, j, tied, old, change)
                if len(coefficients):
                    pull = -taper * (graph.meter[GAINED] - tied + 0.5)
                    toggles = _toggles(
                        coefficients, change, pull, tied, chance, _uniform(draws + 1)
                    )
                    row, sign = sweep, -1.0 if tied else 1.0
                else:
                    toggles, row, sign, visits = False, visits, 1.0, visits + 1
                if toggles or visits:
                    for column in range(len(change)):
                        out[np.uint64(row), column] += sign * change[column]
                for layer in range(layers * toggles):
                    toggle(graph, i + layer * graph.n, j + layer * graph.n)
                spare[np.uint64(kept)] = slot
                kept += tied != toggles
                graph.meter[GAINED] += toggles * (1 - 2 * tied)
                if kept >= len(ties) or graph.meter[USED] > len(graph.pool):
                    return -1
            for tie in range(kept):
                ties[tie] = spare[tie]
            filled[0] = kept
    return len(out)


@bare_kernel
def _toggles(
    coefficients: np.ndarray,
    change: np.ndarray,
    log_odds: float,
    tied: bool,
    chance: float,
    luck: float,
) -> bool:
    for column in range(len(change)):
        log_odds += coefficients[column] * change[column]
    odds = np.exp(300.0 if log_odds > 300 else log_odds)  # 0 for a pair that cannot be tied
    luck *= odds if tied else chance
    return luck < chance and luck * (1 + odds) <= odds


@bare_kernel
def _uniform(counter: int) -> float:
    """SplitMix64's number for this counter, in (0, 1]. NumPy's generators compile slowly."""
    word = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return (np.int64((word ^ word >> np.uint64(31)) >> np.uint64(11)) + 1) * 2.0**-53  # type: ignore[return-value]
