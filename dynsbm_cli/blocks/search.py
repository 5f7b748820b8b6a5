"""The search for the best labels: a few starts, then split-and-merge moves while they pay.

Effort is set by the size of the network and never by the clock, so reruns agree.
"""

import numpy as np

from dynsbm_cli.blocks.em import State, settle
from dynsbm_cli.blocks.merges import merge_losses
from dynsbm_cli.blocks.model import Habits
from dynsbm_cli.blocks.splits import split_and_merge
from dynsbm_cli.blocks.starts import Anchor, best_anchor, start_from, whole_anchor
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.progress import track
from dynsbm_cli.runtime.seeds import generator

SWEEP_LIMIT = 30
_EFFORT = 600_000  # ties: a network of this size affords one move, and a smaller one more
_MOST_MOVES, _PATIENCE = 24, 6
_OTHER_ANCHORS = (None, 0.2, 0.8)  # all snapshots pooled, then an early one and a late one


def snapshot_at(network: Network, share: float) -> int:
    """The snapshot by which `share` of the ties have been made."""
    ties = np.cumsum(network.tie_counts)
    return int(np.searchsorted(ties, share * ties[-1]))


def _afforded(network: Network, K: int) -> int:
    return int(_EFFORT / (network.tie_counts.sum() + network.T * K**2 + 1))


def best_start(
    network: Network, anchor: Anchor, habits: Habits, chance_repeats: float, seed: int
) -> State:
    """Settle from `anchor`, learning how far to trust ties; small networks try others too."""
    K = anchor.state.K
    best = start_from(network, anchor, habits)
    best = settle(network, best, SWEEP_LIMIT, chance_repeats=chance_repeats)
    for number, share in enumerate(_OTHER_ANCHORS[: _afforded(network, K) // 3]):
        rng = generator(seed, "other start", number)
        if share is None:
            anchor = whole_anchor(network, K, range(network.T), rng)
        else:
            anchor = best_anchor(network, K, snapshot_at(network, share), rng)
        start = start_from(network, anchor, best.habits._replace(hazard=habits.hazard))
        best = max(best, settle(network, start, SWEEP_LIMIT), key=lambda state: state.score)
    return best


def improve(network: Network, state: State, seed: int) -> State:
    """Try moves as the budget allows, and a few more while some block is next to worthless."""
    afforded, failures = min(_afforded(network, state.K), _MOST_MOVES), 0
    for move in track(range(_MOST_MOVES if state.K > 1 else 0), "Trying splits"):
        weak = merge_losses(state.tally).min() < 0.02 * state.score / state.K
        if failures >= _PATIENCE or (move >= afforded and (move >= 5 or failures >= 2 or not weak)):
            break
        trial = split_and_merge(network, state, generator(seed, "split", move))
        failures = 0 if trial.score > state.score + 1 + abs(state.score) / 2000 else failures + 1
        state = max(state, trial, key=lambda state: state.score)
    return state
