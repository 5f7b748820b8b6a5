"""What a fit is asked for, and what it gives."""

from dataclasses import dataclass, replace

import numpy as np

from dynsbm_cli.blocks.em import SWEEP_LIMIT, begin, step
from dynsbm_cli.blocks.levels import Levels
from dynsbm_cli.blocks.model.beliefs import certain, labels_of
from dynsbm_cli.blocks.model.evidence import Dependence
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.numbering import as_before, by_activity, by_side, grouping_of, labels_in
from dynsbm_cli.blocks.sweep.arrays import WHOLE
from dynsbm_cli.blocks.sweep.shards import Posteriors
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network


@dataclass(frozen=True)
class FitOptions:
    K: int | None  # None chooses it
    seed: int = 0
    level: int | None = None  # from 1; None chooses it
    label_memory: bool = True
    iterations: int | None = None  # the most sweeps from a start
    chi1: float | None = None  # the penalty on steps of log π; None learns it
    chi2: float | None = None  # on steps of the log rates
    posteriors: bool = False

    @property
    def limit(self) -> int:
        return self.iterations or SWEEP_LIMIT


@dataclass(frozen=True)
class BlockFit:
    levels: tuple[Grouping, ...]  # finest first, nested
    level: int  # the one shown, from 1
    probability: np.ndarray  # float32: of its label, for each node-time in shard order
    objective: float  # nats gained over a single group
    hazard: float
    dependence: Dependence
    lasting_only: bool  # ties of a single snapshot were left out of the evidence
    sweeps: int
    converged: bool
    posteriors: list[Posteriors]
    k_scores: dict[int, float]  # the best objective that the search met with each K, if it chose

    @property
    def grouping(self) -> Grouping:
        return self.levels[self.level - 1]


def concluded(
    network: Network,
    graph: Graph,
    levels: Levels,
    shown: int,
    options: FitOptions,
    start: Grouping | None = None,
) -> BlockFit:
    """Number the groups: as in `start`, or by activity."""
    state, labels = levels.state, levels.labels
    if shown != levels.usual:
        state = replace(begin(graph, certain(labels[shown]), state.hazard), sweeps=state.sweeps)
    if not len(state.probability):
        held = step(graph, state, family=np.arange(state.K))
        state = replace(held, score=held.score * (held.K > 1), converged=levels.state.converged)
    labels[shown] = labels_of(state.beliefs)

    groupings, posteriors = [], []
    for level, own in enumerate(labels):
        apart = by_side(network, graph, own)
        split = apart is not own and np.count_nonzero(np.bincount(apart)) <= (options.K or np.inf)
        own = apart if split else own
        if start and level == shown:
            numbers = as_before(own, labels_in(network, start), start.K, options.K)
        else:
            numbers = by_activity(own)
        groupings.append(grouping_of(graph, own, numbers, options.K or 0))
        for part in state.posteriors if level == shown else ():
            label = 2 * part.label + (part.node >= network.first_target) if split else part.label
            rows = np.isin(label, np.flatnonzero(np.bincount(own)))
            node, snapshot, _, probability = (column[rows] for column in part)
            posteriors.append(Posteriors(node, snapshot, numbers[label[rows]], probability))
    return BlockFit(
        levels=tuple(groupings),
        level=shown + 1,
        probability=state.probability / np.float32(WHOLE),
        objective=state.score,
        hazard=state.hazard,
        dependence=Dependence(),
        lasting_only=False,
        sweeps=state.sweeps,
        converged=state.converged,
        posteriors=posteriors,
        k_scores={},
    )
