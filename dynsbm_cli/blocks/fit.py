"""The dynamic block fit, from a network to labels, their probabilities and degree parameters."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dynsbm_cli.blocks import em
from dynsbm_cli.blocks.counts import BlockCounts, count_blocks
from dynsbm_cli.blocks.habits import first_habits
from dynsbm_cli.blocks.model import CHANGED, Habits, Smoothing
from dynsbm_cli.blocks.rates import step_variance_of
from dynsbm_cli.blocks.relabel import align_labels
from dynsbm_cli.blocks.search.best import Found, search
from dynsbm_cli.blocks.search.merges import merge_down, names_like, rename
from dynsbm_cli.blocks.search.sides import paired, unpaired
from dynsbm_cli.blocks.search.spread import place_unreached, spread
from dynsbm_cli.blocks.sweep.shards import Posteriors
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.pooling import degrees
from dynsbm_cli.runtime.seeds import generator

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
    confidence: np.ndarray  # T × N: each node-time's probability, out of FULL_CONFIDENCE
    counts: BlockCounts
    theta: np.ndarray  # N: the degree parameters, with mean 1
    habits: Habits
    sweeps: int
    stopped: str
    lasting_only: bool  # ties of a single snapshot were left out of the evidence
    posteriors: list[Posteriors] | None = None
    k_scores: np.ndarray | None = None
    probability: np.ndarray | None = None  # for each node-time, in shard order
    level: int = 1

    @property
    def levels(self) -> tuple[Grouping, ...]:
        return (self.grouping,)

    @property
    def grouping(self) -> Grouping:
        return Grouping.of_grid(self.labels, pa.array(np.arange(self.K)), fitted=True)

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
    start: Grouping | np.ndarray | None = None,
    names_from: np.ndarray | None = None,
) -> BlockFit:
    """Fit from the labels `start`, or else search. The blocks found are numbered to agree with
    the labels `names_from`, or else by falling size. Both are T × N, with -1 for no label."""
    start = start.labels if isinstance(start, Grouping) else start
    if start is None:
        found = search(network, options.K, options.seed, options.label_memory)
        found, names = _named(network, found, options.K, names_from)
    else:
        found, names = _given_start(network, options, start)
    state = replace(found.state, sweeps=0)
    if not options.label_memory:
        forgetful = Habits(hazard=np.inf, weight_unit=state.habits.weight_unit)
        state = em.begin(network, state.labels, state.K, forgetful)
    if state.smoothing != options.smoothing:
        state = replace(state, smoothing=options.smoothing, stopped=em.LIMITED)
    return finish(network, found._replace(state=state), names, options)


def _named(
    network: Network, found: Found, K: int | None, names_from: np.ndarray | None
) -> tuple[Found, np.ndarray]:
    """The label that users see for each block."""
    state, K = found.state, K or found.state.K
    state, names = paired(network, state, K) if state.K > K else (state, np.arange(state.K))
    if names_from is None:
        sizes = np.bincount(names, state.tally.members.sum(0)[: state.K])
        order = np.argsort(np.argsort(-sizes, kind="stable"))
    else:
        order = names_like(rename(state.labels, names), names_from, K)
    return found._replace(state=state), order[names]


def _given_start(
    network: Network, options: FitOptions, start: np.ndarray
) -> tuple[Found, np.ndarray]:
    K, (habits, repeats) = max(int(start.max()) + 1, options.K or 1), first_habits(network)
    labels, names = unpaired(
        network, _aligned(start, K) if options.relabel else start.copy(), K
    )
    if (network.active() & (labels < 0)).any():
        state = em.begin(network, labels, len(names), habits)
        state = spread(network, state, generator(options.seed, "spread"))
    else:
        place_unreached(network, labels)
        state = em.begin(network, labels, len(names), habits)
    if options.K and options.K < K:
        state, names = merge_down(state, options.K), np.arange(options.K)
    return Found(network, state, repeats), names


def finish(
    network: Network,
    found: Found,
    names: np.ndarray,
    options: FitOptions,
    confidence: np.ndarray | None = None,
) -> BlockFit:
    """Settle if need be, make a last sweep that records probabilities, and name the blocks."""
    evidence, state, repeats, k_scores = found
    limit = (options.iterations or SWEEP_LIMIT) - 1
    if state.stopped == em.LIMITED and options.label_memory:
        state = em.settle(evidence, state, limit, chance_repeats=repeats)
    elif state.stopped == em.LIMITED:
        state = em.settle(evidence, state, limit, between=_relabel if options.relabel else None)
    confidence = np.zeros(state.labels.shape, np.uint16) if confidence is None else confidence
    posteriors: list[Posteriors] | None = [] if options.posteriors else None
    state = em.step(evidence, state, confidence, posteriors)

    K, labels = options.K or int(names.max()) + 1, rename(state.labels, names)
    if posteriors:
        naming = np.eye(K, dtype=np.float32)[names]
        posteriors = [part._replace(probability=part.probability @ naming) for part in posteriors]
    counts = count_blocks(network, labels, K)
    return BlockFit(
        K=K,
        labels=labels,
        confidence=confidence,
        counts=counts,
        theta=degree_parameters(network, labels, counts),
        habits=state.habits,
        sweeps=state.sweeps,
        stopped=state.stopped if state.tally.sums[CHANGED] else em.SETTLED,
        lasting_only=evidence is not network,
        posteriors=posteriors,
        k_scores=k_scores,
        probability=(confidence.T[network.active().T] / 65535).astype(np.float32),
    )


def continue_labels(network: Network, grouping: Grouping, since: int) -> Grouping:
    """Keep the labels before the snapshot `since`, and fit the rest."""
    labels = grouping.labels.copy()
    labels[since:] = fit_blocks(network, FitOptions(None, relabel=False), grouping).labels[since:]
    return Grouping.of_grid(labels, grouping.names, fitted=True)


def _relabel(network: Network, state: em.State) -> em.State:
    labels = _aligned(np.where(network.active(), state.labels, -1), state.K)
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


def _aligned(labels: np.ndarray, K: int) -> np.ndarray:
    (snapshot, node), aligned = np.nonzero(labels >= 0), labels.copy()
    aligned[snapshot, node] = align_labels(node, snapshot, labels[snapshot, node], K)
    return aligned
