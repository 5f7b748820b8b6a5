"""Choosing K: fit more blocks than the data bear, and score each K on the way down by merges."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.em import State
from dynsbm_cli.blocks.habits import weight_unit
from dynsbm_cli.blocks.merges import merge_down, merge_once
from dynsbm_cli.blocks.model import Tally
from dynsbm_cli.blocks.starts import Anchor, best_anchor, tie_budget, whole_anchor
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.pooling import pool

MOST_BLOCKS = 250
_FIRST_GUESS = 16


class Choice(NamedTuple):
    state: State
    scores: np.ndarray  # for 1, 2, ... blocks: nats gained over one block, net of their cost


def generous_anchor(network: Network, snapshot: int, rng: np.random.Generator) -> Anchor:
    """An anchor with a few more blocks than its own ties support."""
    most = max(min(MOST_BLOCKS, network.N // 2, int(np.sqrt(5e6 / network.T))), 1)
    anchor = best_anchor(network, min(_FIRST_GUESS, most), snapshot, rng)
    while True:
        K = anchor.state.K
        supported = int(_scores(anchor.state.tally, 1.0).argmax()) + 1
        if supported <= 0.85 * K or most <= K:
            spare = min(supported + max(3, supported // 6), most)
            if spare > K:
                return whole_anchor(network, spare, anchor.times, rng)
            return anchor._replace(state=merge_down(anchor.state, spare))
        anchor = whole_anchor(network, min(int(2.5 * K), most), anchor.times, rng)


def choose_k(network: Network, state: State) -> Choice:
    scores = _scores(state.tally.pooled(), _repetition(network))
    merged = merge_down(state, int(scores.argmax()) + 1, pooled=True)
    return Choice(merged, scores)


def _scores(tally: Tally, repetition: float) -> np.ndarray:
    """The likelihood of a tally of one snapshot, less BIC for the rates and the labels' length."""
    scores = []
    while True:
        K, ties = tally.K, tally.block_ends()[0, 0].astype(float) + 1e-9
        directed = tally.ends.shape[1] == 2
        by_chance = np.outer(ties.sum(1), ties.sum(0)) / ties.sum()
        once = (1 if directed else 0.5) / repetition
        likelihood = once * (ties * np.log(ties / by_chance)).sum()
        rates = (K - 1) ** 2 if directed else K * (K - 1) / 2
        sizes = tally.members[0, :K].astype(float) + 1e-9
        labels = -(sizes * np.log(sizes / sizes.sum())).sum()
        scores.append(likelihood - rates * np.log1p(once * ties.sum()) / 2 - labels)
        if K == 1:
            return np.array(scores[::-1])
        tally = merge_once(tally)[0]


def _repetition(network: Network) -> float:
    """How many ties a typical tie's pair has in all. A pair is one witness, however often seen."""
    fold = "all" if network.tie_counts.sum() <= tie_budget(network) else "held out"
    graph, _ = pool(network, range(network.T), None, fold)  # type: ignore[arg-type]
    total = square = 1e-30
    for handle in graph.shards:
        ties = handle.load().weights.astype(float) ** 2
        total, square = total + ties.sum(), square + ties @ ties
    return max(square / total / weight_unit(network), 1.0)
