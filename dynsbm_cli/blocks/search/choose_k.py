"""Choosing K: fit more blocks than the data bear, and score each K on the way down by merges."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.em import State
from dynsbm_cli.blocks.model import Tally
from dynsbm_cli.blocks.search.merges import merge_down, merge_once
from dynsbm_cli.blocks.search.starts import Anchor, best_anchor, tie_budget, whole_anchor
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.pooling import Fold, degrees, pool

MOST_BLOCKS = 400


class Choice(NamedTuple):
    state: State
    scores: np.ndarray  # for 1, 2, ... blocks: nats gained over one block, net of their cost


def generous_anchor(
    network: Network, guess: int, snapshot: int, rng: np.random.Generator
) -> Anchor:
    """An anchor with a few more blocks than its own ties support."""
    most = max(min(MOST_BLOCKS, network.N // 2, int(np.sqrt(5e6 / network.T))), 1)
    anchor = best_anchor(network, min(guess, most), snapshot, rng)
    while True:
        K = anchor.state.K
        supported = int(_scores(anchor.state.tally).argmax()) + 1
        if supported <= 0.85 * K or most <= K:
            spare = min(supported + max(3, supported // 6), most)
            if spare > K:
                return whole_anchor(network, spare, anchor.times, rng)
            return anchor._replace(state=merge_down(anchor.state, spare))
        anchor = whole_anchor(network, min(int(2.5 * K), most), anchor.times, rng)


def choose_k(network: Network, state: State, fewest: int = 1) -> Choice:
    scores = _scores(state.tally, *_repetition(network, state.tally))
    return Choice(
        merge_down(state, fewest + int(scores[fewest - 1 :].argmax()), pooled=True), scores
    )


def _scores(tally: Tally, usual: float = 1.0, heavy: float = 1.0) -> np.ndarray:
    """The likelihood of constant affinities, less the labels' length and BIC for the rates.

    A pair is one witness however often it is seen. So the likelihood is divided by the `usual`
    number of ties of a pair, and the noise in it grows with that of a tie's pair, which is `heavy`.
    """
    directed, likelihoods, entropies = tally.ends.shape[1] == 2, [], []
    witnesses = tally.ends.sum() / 2 / heavy
    label_length = tally.label_information()
    tally, by_chance = tally.pooled(), tally.by_chance().pooled()
    while True:
        ends, expected = tally.ends.astype(float) + 1e-12, by_chance.ends.astype(float) + 1e-12
        likelihoods.append((ends * np.log(ends / expected)).sum() / 2)
        entropies.append(tally.entropy())
        if tally.K == 1:
            break
        tally, names = merge_once(tally)
        by_chance = by_chance.renamed(names)
    K = np.arange(len(likelihoods), 0, -1)
    labels = label_length * np.array(entropies) / max(entropies[0], 1e-9)
    rates = (K - 1) ** 2 if directed else K * (K - 1) / 2
    scores = (np.array(likelihoods) - usual * labels) / heavy - rates * np.log1p(witnesses) / 2
    return scores[::-1]


def _repetition(network: Network, tally: Tally) -> tuple[float, float]:
    """The ties that count, for the average pair and for the pair of the average tie."""
    fold: Fold = "all" if network.tie_counts.sum() <= tie_budget(network) else "held out"
    graph, _ = pool(network, range(network.T), None, fold)
    pairs = total = square = 1e-30
    for handle in graph.shards:
        ties = handle.load().weights.astype(float) ** 2
        pairs, total, square = pairs + len(ties), total + ties.sum(), square + ties @ ties
    # The tally has discounted kept ties, and has weights in their unit.
    counted = tally.ends.sum() / max(degrees(network, range(network.T)).sum(), 1e-30)
    return max(counted * total / pairs, 1.0), max(counted * square / total, 1.0)
