"""The dynamic block fit, from a network to labels, their probabilities and degree parameters."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dynsbm_cli.blocks import em
from dynsbm_cli.blocks.counts import BlockCounts, count_blocks
from dynsbm_cli.blocks.habits import first_habits
from dynsbm_cli.blocks.merges import merge_down, rename
from dynsbm_cli.blocks.model import CHANGED, Habits, Smoothing
from dynsbm_cli.blocks.rates import step_variance_of
from dynsbm_cli.blocks.relabel import align_labels, match
from dynsbm_cli.blocks.search import Found, search
from dynsbm_cli.blocks.sweep import Posteriors
from dynsbm_cli.network.network import Grouping, Network
from dynsbm_cli.network.pooling import degrees

SWEEP_LIMIT = 30


@dataclass(frozen=True)
class FitOptions:
    K: int | None  # None chooses it
    seed: int = 0
    label_memory: bool = True
    iterations: int | None = None  # the most sweeps after the start
    chi1: float | None = None  # the penalty on steps of log π; None learns it
    chi2: float | None = None  # on steps of the log rates
    posteriors: bool = False
    relabel: bool = True  # align the labels between sweeps, where they have no memory

    @property
    def smoothing(self) -> Smoothing:
        return Smoothing(step_variance_of(self.chi1), step_variance_of(self.chi2))


@dataclass(frozen=True)
class BlockFit:
    K: int
    labels: np.ndarray  # T × N int16
    confidence: np.ndarray  # T × N: each visit's probability, out of FULL_CONFIDENCE
    counts: BlockCounts
    theta: np.ndarray  # N: the degree parameters, with mean 1
    habits: Habits
    soft_moves: np.ndarray  # T: the expected number of nodes that moved into each snapshot
    sweeps: int
    stopped: str
    lasting_only: bool  # ties of a single snapshot were left out of the evidence
    posteriors: list[Posteriors] | None = None
    k_scores: np.ndarray | None = None

    @property
    def grouping(self) -> Grouping:
        return Grouping(self.labels, pa.array(np.arange(self.K)), fitted=True)

    @property
    def converged(self) -> bool:
        return self.stopped != em.LIMITED

    @property
    def stay_rate(self) -> float:
        """The chance that a label is not drawn afresh in one window."""
        return float(np.exp(-self.habits.hazard))


def fit_blocks(
    network: Network,
    options: FitOptions,
    start: np.ndarray | None = None,
    names_from: np.ndarray | None = None,
) -> BlockFit:
    """Fit from the labels `start`, or else search. The blocks found are numbered to agree with
    the labels `names_from`, or else by falling size. Both are T × N, with -1 for no label."""
    if start is None:
        found = search(network, options.K, options.seed, options.label_memory)
        found = found._replace(state=_numbered(found.state, names_from))
    else:
        found = _given_start(network, options, start)
    state = replace(found.state, sweeps=0)
    if not options.label_memory:
        forgetful = Habits(hazard=np.inf, weight_unit=state.habits.weight_unit)
        state = em.begin(network, state.labels, state.K, forgetful)
    if state.smoothing != options.smoothing:
        state = replace(state, smoothing=options.smoothing, stopped=em.LIMITED)
    return finish(network, found._replace(state=state), options)


def _numbered(state: em.State, names_from: np.ndarray | None) -> em.State:
    K = state.K
    if names_from is None:
        names = np.argsort(np.argsort(-state.tally.members.sum(0)[:K], kind="stable"))
    else:
        known = names_from >= 0
        cells = state.labels[known].astype(np.int32) * K + names_from[known]
        names = match(np.bincount(cells, minlength=K * K).reshape(K, K))
    return replace(state, labels=rename(state.labels, names), tally=state.tally.renamed(names))


def _given_start(network: Network, options: FitOptions, start: np.ndarray) -> Found:
    K, (habits, repeats) = max(int(start.max()) + 1, options.K or 1), first_habits(network)
    labels = align_labels(start, K) if options.relabel else start.copy()
    if (network.active() & (labels < 0)).any():
        state = em.spread(network, em.begin(network, labels, K, habits))
    else:
        em.place_unreached(network, labels)
        state = em.begin(network, labels, K, habits)
    return Found(network, merge_down(state, options.K or K), repeats)


def finish(
    network: Network, found: Found, options: FitOptions, confidence: np.ndarray | None = None
) -> BlockFit:
    """Settle if need be, and make a last sweep that records the probabilities."""
    evidence, state, repeats, k_scores = found
    limit = (options.iterations or SWEEP_LIMIT) - 1
    if state.stopped == em.LIMITED and options.label_memory:
        state = em.settle(evidence, state, limit, chance_repeats=repeats)
    elif state.stopped == em.LIMITED:
        state = em.settle(evidence, state, limit, between=_relabel if options.relabel else None)
    confidence = np.zeros(state.labels.shape, np.uint16) if confidence is None else confidence
    posteriors: list[Posteriors] | None = [] if options.posteriors else None
    state = em.step(evidence, state, confidence, posteriors)
    counts, moves = count_blocks(network, state.labels, state.K), np.zeros(network.T)
    moves[state.times.start : state.times.stop] = state.tally.moves
    return BlockFit(
        K=state.K,
        labels=state.labels,
        confidence=confidence,
        counts=counts,
        theta=degree_parameters(network, state.labels, counts),
        habits=state.habits,
        soft_moves=moves,
        sweeps=state.sweeps,
        stopped=state.stopped if state.tally.sums[CHANGED] else em.SETTLED,
        lasting_only=evidence is not network,
        posteriors=posteriors,
        k_scores=k_scores,
    )


def _relabel(network: Network, state: em.State) -> em.State:
    labels = align_labels(np.where(network.active(), state.labels, -1), state.K)
    if ((labels == state.labels) | (labels < 0)).all():
        return state
    labels = np.where(labels < 0, state.labels, labels)
    return replace(
        state, labels=labels, tally=em.begin(network, labels, state.K, state.habits).tally
    )


def degree_parameters(network: Network, labels: np.ndarray, counts: BlockCounts) -> np.ndarray:
    """Each node's ties over those of an average member of its blocks, scaled to mean 1."""
    inside = np.diagonal(counts.ties, axis1=1, axis2=2)
    ends = counts.ties.sum(2) + (counts.ties.sum(1) if network.directed else inside)
    expected = np.zeros(network.N)
    for t, mean_degree in enumerate(ends / np.maximum(counts.sizes, 1)):
        present = True if network.present is None else network.present[t]
        expected += np.append(mean_degree, 0)[labels[t]] * present
    theta = degrees(network, range(network.T)) / np.maximum(expected, 1e-12) * (expected > 0)
    return theta / max(theta.mean(), 1e-12)
