"""The search for the best labels: a few starts, then split-and-merge moves while they pay.

Effort is set by the size of the network and never by the clock, so reruns agree.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.choose_k import choose_k, generous_anchor
from dynsbm_cli.blocks.em import LIMITED, State, settle
from dynsbm_cli.blocks.habits import first_habits
from dynsbm_cli.blocks.merges import merge_losses
from dynsbm_cli.blocks.model import Habits
from dynsbm_cli.blocks.splits import split_and_merge
from dynsbm_cli.blocks.starts import (
    Anchor,
    around,
    best_anchor,
    snapshot_at,
    start_from,
    whole_anchor,
)
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.pooling import lasting
from dynsbm_cli.runtime.progress import track
from dynsbm_cli.runtime.seeds import generator

_SWEEPS = 12
_SWEEPS_WITH_SPARES = 3  # spare blocks never settle, and a few sweeps show what they are worth
_EFFORT = 600_000  # ties: a network of this size affords one move, and a smaller one more
_MOST_MOVES, _PATIENCE = 24, 6
_OTHER_ANCHORS = (None, 0.2, 0.8)  # all snapshots pooled, then an early one and a late one


class Found(NamedTuple):
    evidence: Network  # the ties that the labels rest on
    state: State
    chance_repeats: float | None  # None holds fixed how much ties count
    k_scores: np.ndarray | None = None


def search(network: Network, K: int | None, seed: int, survival: bool) -> Found:
    """Find K blocks, or choose K. With `survival`, blocks may be told by which ties last."""
    habits, repeats = first_habits(network)
    found = _search(network, K, seed, habits, repeats)
    if survival and network.T > 2 and repeats < 0.5:
        durable = lasting(network)
        if _static_gain(durable, K, seed) > 1.25 * max(_static_gain(network, K, seed), 0):
            # Fewer ties that explain more: the fleeting ones hide the blocks.
            other = _search(durable, K, seed, *first_habits(durable))
            found = max(found, other, key=lambda found: found.state.score)
    return found


def _static_gain(network: Network, K: int | None, seed: int) -> float:
    times = around(snapshot_at(network, 0.5), 4, network.T)
    return whole_anchor(network, K or min(4, network.N), times, generator(seed, "gain")).state.score


def _search(network: Network, K: int | None, seed: int, habits: Habits, repeats: float) -> Found:
    middle, rng, k_scores = snapshot_at(network, 0.5), generator(seed, "start"), None
    if K:
        anchor = best_anchor(network, K, middle, rng)
        settled = _best_start(network, anchor, habits, repeats, seed, _SWEEPS)
    else:
        anchor = generous_anchor(network, middle, rng)
        state = _best_start(network, anchor, habits, repeats, seed, _SWEEPS_WITH_SPARES)
        state, k_scores = choose_k(network, _improve(network, state, seed, spares=True))
        settled = settle(network, state, _SWEEPS, chance_repeats=repeats)
    state = _improve(network, settled, seed)
    if state is not settled:  # how far to trust ties was learnt on other labels
        state = replace(state, stopped=LIMITED)
    return Found(network, state, repeats, k_scores)


def _afforded(network: Network, K: int) -> int:
    return int(_EFFORT / (network.tie_counts.sum() + network.T * K**2 + 1))


def _best_start(
    network: Network, anchor: Anchor, habits: Habits, repeats: float, seed: int, limit: int
) -> State:
    """Settle from `anchor`, learning how far to trust ties; small networks try others too."""
    K = anchor.state.K
    best = settle(network, start_from(network, anchor, habits), limit, chance_repeats=repeats)
    for number, share in enumerate(_OTHER_ANCHORS[: _afforded(network, K) // 3]):
        rng = generator(seed, "other start", number)
        if share is None:
            anchor = whole_anchor(network, K, range(network.T), rng)
        else:
            anchor = best_anchor(network, K, snapshot_at(network, share), rng)
        other = settle(
            network, start_from(network, anchor, best.habits._replace(hazard=0.1)), limit
        )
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
        state = max(state, trial, key=lambda state: state.score)
    return state
