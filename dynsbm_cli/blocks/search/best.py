"""The search for the best labels: a few starts, then split-and-merge moves while they pay.

Effort is set by the size of the network and never by the clock, so reruns agree.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.em import LIMITED, State, settle
from dynsbm_cli.blocks.habits import FirstHabits, first_habits
from dynsbm_cli.blocks.search.choose_k import choose_k, generous_anchor
from dynsbm_cli.blocks.search.merges import merge_losses
from dynsbm_cli.blocks.search.splits import split_and_merge
from dynsbm_cli.blocks.search.spread import start_from
from dynsbm_cli.blocks.search.starts import (
    Anchor,
    around,
    best_anchor,
    snapshot_at,
    whole_anchor,
)
from dynsbm_cli.network.build import MAX_SNAPSHOTS
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.parts import lasting, period
from dynsbm_cli.runtime.progress import track
from dynsbm_cli.runtime.seeds import generator

_SWEEPS = 12
_SWEEPS_WITH_SPARES = 3  # spare blocks never settle, and a few sweeps show what they are worth
_SNAPSHOTS_FOR_K = 120  # over many more, a spare label drifts from one group to another
_EFFORT = 600_000  # ties: a network of this size affords one move, and a smaller one more
_MOST_MOVES, _PATIENCE = 24, 6
# Where in the history, and how many snapshots to pool.
_OTHER_ANCHORS = ((0.5, MAX_SNAPSHOTS), (0.2, 4), (0.8, 1), (0.6, 12), (0.35, 1), (0.65, 2))


class Found(NamedTuple):
    evidence: Network  # the ties that the labels rest on
    state: State
    chance_repeats: float | None  # None holds fixed how much ties count
    k_scores: np.ndarray | None = None


def search(network: Network, K: int | None, seed: int, survival: bool) -> Found:
    """Find K blocks, or choose K. With `survival`, blocks may be told by which ties last."""
    found = _search(network, K, seed, first_habits(network))
    if survival and network.T > 2 and found.state.habits.freshness < 0.5:
        durable = lasting(network)
        if _static_gain(durable, K, seed) > 1.25 * max(_static_gain(network, K, seed), 0):
            # Fewer ties that explain more: the fleeting ones hide the blocks.
            other = _search(durable, K, seed, first_habits(durable))
            found = max(found, other, key=lambda found: found.state.score)
    return found


def _static_gain(network: Network, K: int | None, seed: int) -> float:
    times = around(snapshot_at(network, 0.5), 4, network.T)
    return whole_anchor(network, K or min(4, network.N), times, generator(seed, "gain")).state.score


def _search(network: Network, K: int | None, seed: int, first: FirstHabits) -> Found:
    if K is None:
        # A faint structure of a few blocks is lost among many, so it gets a second look.
        found = _search_all_k(network, 16, seed, first)
        return found if found.state.K > 1 else _search_all_k(network, 3, seed, first)
    middle, rng = snapshot_at(network, 0.5), generator(seed, "start")
    if network.first_target is None or K == 1:
        state = _best_start(network, best_anchor(network, K, middle, rng), first, seed, _SWEEPS)
        return Found(network, _improve(network, state, seed), first.repeats)
    anchor = best_anchor(network, min(2 * K, network.N), middle, rng)  # each side may have K
    return _merged_down(network, anchor, K, seed, first)._replace(k_scores=None)


def _search_all_k(network: Network, guess: int, seed: int, first: FirstHabits) -> Found:
    middle = snapshot_at(network, 0.5)
    anchor = generous_anchor(network, guess, middle, generator(seed, "start"))
    near = around(middle, max(_SNAPSHOTS_FOR_K, 4 * len(anchor.times)), network.T)
    if len(near) == network.T:
        return _merged_down(network, anchor, 1, seed, first)
    chosen = _search_all_k(period(network, near), guess, seed, first)
    anchor = best_anchor(network, chosen.state.K, middle, generator(seed, "start"))
    state = _improve(network, _best_start(network, anchor, first, seed, _SWEEPS), seed)
    return Found(network, state, first.repeats, chosen.k_scores)


def _merged_down(
    network: Network, anchor: Anchor, fewest: int, seed: int, first: FirstHabits
) -> Found:
    """From an anchor with spare blocks to as many as the ties bear."""
    state = _best_start(network, anchor, first, seed, _SWEEPS_WITH_SPARES)
    state, k_scores = choose_k(network, _improve(network, state, seed, spares=True), fewest)
    state = settle(network, state, _SWEEPS, chance_repeats=first.repeats)
    return Found(network, _improve(network, state, seed), first.repeats, k_scores)


def _afforded(network: Network, K: int) -> int:
    return int(_EFFORT / (network.tie_counts.sum() + network.T * K**2 + 1))


def _best_start(
    network: Network, anchor: Anchor, first: FirstHabits, seed: int, limit: int
) -> State:
    """Settle from `anchor`, learning how far to trust ties; small networks try others too."""
    K = anchor.state.K
    best = start_from(network, anchor, first.habits, generator(seed, "spread"))
    best = settle(network, best, limit, chance_repeats=first.repeats)
    for number, (share, width) in enumerate(_OTHER_ANCHORS[: _afforded(network, K) // 3]):
        rng = generator(seed, "other start", number)
        anchor = whole_anchor(
            network, K, around(snapshot_at(network, share), width, network.T), rng
        )
        other = settle(network, start_from(network, anchor, best.habits, rng), limit)
        if other.score > best.score:
            best = replace(other, stopped=LIMITED)
    return best


def _improve(network: Network, state: State, seed: int, spares: bool = False) -> State:
    """Try moves as the budget allows, and a few more while some block is next to worthless."""
    afforded, failures = min(_afforded(network, state.K), _MOST_MOVES), 0
    for move in track(range(_MOST_MOVES if state.K > 1 else 0), "Trying splits"):
        weak = not spares and merge_losses(state.tally).min() < 0.02 * state.score / state.K
        mending = weak and move < 5 and failures < 2
        if not mending and (move >= afforded or failures >= _PATIENCE):
            break
        trial = split_and_merge(network, state, generator(seed, "split", move))
        failures = 0 if trial.score > state.score + 1 + abs(state.score) / 2000 else failures + 1
        if trial.score > state.score:
            state = replace(trial, stopped=LIMITED)  # trust in ties was learnt on other labels
    return state
