"""From the labels of a few snapshots to those of all."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from dynsbm_cli.blocks.em import State, begin, settle, step
from dynsbm_cli.blocks.model import CHANGED, Habits, Tally
from dynsbm_cli.blocks.search.merges import names_like
from dynsbm_cli.blocks.search.starts import Anchor, whole_anchor
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.pooling import degrees

_NEWCOMERS = 0.7  # the share of unknown nodes beyond which labels do not spread reliably


def start_from(network: Network, anchor: Anchor, habits: Habits, rng: np.random.Generator) -> State:
    """Everyone's labels at all times."""
    labels = np.full((network.T, network.N), -1, np.int16)
    labels[anchor.times.start : anchor.times.stop, anchor.nodes] = anchor.state.labels
    # That a wide pool served best shows that labels last.
    habits = habits._replace(hazard=0.5 / len(anchor.times))
    return spread(network, begin(network, labels, anchor.state.K, habits, anchor.times), rng)


def spread(
    network: Network, state: State, rng: np.random.Generator, until: range | None = None
) -> State:
    """Filter the labels of `state.times` forwards and then backwards, through `until`.

    Each stride starts from the nearest labels, and is short enough that most of them still hold.
    """
    until = until or range(network.T)
    start = settle(network, replace(state, tally=state.tally.pooled()), 3, 0.03)
    labels, known, habits = state.labels, state.times, start.habits
    for forwards in (True, False):
        now = replace(start, habits=habits)
        while known.stop < until.stop if forwards else known.start > until.start:
            stride = int(np.clip(0.4 / now.habits.hazard, 1, len(known)))
            if forwards:
                edge, new = known.stop - 1, range(known.stop, min(known.stop + stride, until.stop))
            else:
                edge, new = known.start, range(max(known.start - stride, until.start), known.start)
            labels[new.start : new.stop] = labels[edge]
            _seed_newcomers(network, labels, new, state.K, rng)
            now = _stride(network, replace(now, times=new))
            known, habits = (
                range(min(known.start, new.start), max(known.stop, new.stop)),
                now.habits,
            )
    place_unreached(network, labels[until.start : until.stop])
    return begin(network, labels, state.K, habits, until)


def _seed_newcomers(
    network: Network, labels: np.ndarray, times: range, K: int, rng: np.random.Generator
) -> None:
    """Where few of the active nodes are known, one label would flood the rest: cluster them."""
    edge = labels[times.start]
    if (edge < 0).sum() < _NEWCOMERS * network.active_counts[times].max():
        return
    nodes = np.flatnonzero(degrees(network, times))
    unknown = edge[nodes] < 0
    if unknown.sum() > max(_NEWCOMERS * len(nodes), 5 * K):
        anchor = whole_anchor(network, K, times, rng)
        own, known = anchor.state.labels[0], edge[anchor.nodes]
        new = (own >= 0) & (known < 0)
        names = names_like(own, known, K)
        labels[times.start : times.stop, anchor.nodes[new]] = names[own[new]]


def _stride(network: Network, state: State) -> State:
    """Sweep new snapshots, with rates that stay near those behind: first guesses are noisy."""
    behind, visits = state.tally, network.active_counts[state.times].sum()
    # Some neighbours have moved. Unless the rates allow for it, a vague block explains them best.
    moved = -np.expm1(-state.habits.hazard * (len(state.times) + 1) / 2)
    state = replace(state, tally=_blend(behind, behind.by_chance(), min(moved, 0.6)))
    for _ in range(12):
        state = step(network, state)
        state = replace(state, tally=_blend(state.tally, behind, 0.5))
        if state.tally.sums[CHANGED] <= 0.05 * visits:
            break
    return state


def _blend(tally: Tally, other: Tally, share: float) -> Tally:
    ends, members = (
        np.float32(share) * (b - a) + a for a, b in zip(tally[:2], other[:2], strict=True)
    )
    return tally._replace(ends=ends, members=members)


def place_unreached(network: Network, labels: np.ndarray) -> None:
    """A node that no evidence reaches joins the largest block, of its own side if there are two."""
    for side in np.split(labels, [network.first_target] if network.first_target else [], axis=1):
        # A label found late serves the times before, and one found early the times after.
        for earlier, later in pairwise(side):
            np.copyto(later, earlier, where=later < 0)
        for later, earlier in pairwise(side[::-1]):
            np.copyto(earlier, later, where=earlier < 0)
        side[:, side[0] < 0] = np.bincount(side[0][side[0] >= 0], minlength=1).argmax()
