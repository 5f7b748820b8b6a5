"""Both stages: from a network to its clusters and the model of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm.ergm.estimate import fit_cluster
from dynsbm_cli.thergm.ergm.logistic import Estimates, joined, shrunk_rates
from dynsbm_cli.thergm.ergm.specification import Process, covariates_of, specify
from dynsbm_cli.thergm.ergm.transitions import Snapshot, Transition, snapshots_of, split_step
from dynsbm_cli.thergm.model import Model
from dynsbm_cli.thergm.outside import OUTSIDE_TERMS, Outside, fit_outside

if TYPE_CHECKING:
    from dynsbm_cli.thergm.clusters.find import Clusters


@dataclass(frozen=True)
class ThergmOptions:
    formulas: Mapping[str, str]  # by part
    K: int | None = None  # None chooses it
    working_model: str = "latent"  # or "blocks"
    estimate: str = "cmle"  # or "cmple"
    seed: int = 0


@dataclass(frozen=True)
class ThergmFit:
    grouping: Grouping
    clusters: "Clusters | None"  # None if stage 1 was skipped
    model: Model
    estimates: list[Estimates]  # for each cluster, of `terms`
    outside: Outside
    snapshots: list[Snapshot]
    steps: np.ndarray  # the snapshots whose transitions were fitted

    @property
    def terms(self) -> list[tuple[str, str]]:
        """The part and name of each estimate."""
        columns = [column for process in self.model.processes for column in process.columns]
        return [(column.part, column.name) for column in columns] + list(OUTSIDE_TERMS)


def fit_thergm(
    network: Network, options: ThergmOptions, given: Grouping | None = None
) -> ThergmFit:
    _check(network)
    if given:
        network = _without_strangers(network, given)
    processes = specify(options.formulas, network.directed, network.attributes)
    grouping, clusters = (given, None) if given else _stage_one(network, options, processes)
    K, snapshots, steps = grouping.K, snapshots_of(network, grouping.labels), fitted_steps(network)
    pairs = [(snapshots[t - 1], snapshots[t]) for t in steps]
    transitions = zip(*(split_step(*pair, K, network.directed) for pair in pairs), strict=True)
    inside = _stage_two(processes, options, list(map(list, transitions)))
    outside = fit_outside(pairs, K, network.directed)
    read = {column.call.argument for process in processes for column in process.columns}
    model = Model(
        directed=network.directed,
        formulas=options.formulas,
        attributes={name: values for name, values in network.attributes.items() if name in read},
        coefficients=np.array([fit.values for fit in inside]),
        outside=np.array([fit.values for fit in outside.estimates]),
        between=np.minimum(shrunk_rates(outside.formed, outside.untied), 1),
        transition=_transition_matrix(pairs, K),
    )
    estimates = [joined(list(both)) for both in zip(inside, outside.estimates, strict=True)]
    return ThergmFit(grouping, clusters, model, estimates, outside, snapshots, steps)


def _check(network: Network) -> None:
    if network.first_target is not None:
        raise InputError(
            "thergm has no terms for bipartite networks; leave out --bipartite, or use fit-dpl."
        )
    if network.T < 2:
        raise InputError(
            "thergm models changes between snapshots, and there is only one; "
            "use a narrower --window, or name the time column with --time."
        )


def _without_strangers(network: Network, given: Grouping) -> Network:
    """Nodes that never have a label need no attributes, so they borrow those of one that has."""
    counted = given.labels.max(0) >= 0
    lender = np.where(counted, np.arange(network.N), counted.argmax())
    return replace(
        network, attributes={name: own[lender] for name, own in network.attributes.items()}
    )


def fitted_steps(network: Network) -> np.ndarray:
    """A partial snapshot would pass for a wave of lost ties, so it is left out if others remain."""
    whole = network.timeline.testable
    steps = np.flatnonzero(whole[1:] & whole[:-1]) + 1
    return steps if len(steps) else np.arange(1, network.T)


def _stage_one(
    network: Network, options: ThergmOptions, processes: tuple[Process, ...]
) -> "tuple[Grouping, Clusters | None]":
    if options.K == 1:
        return Grouping.of_grid(
            np.zeros((network.T, network.N), np.int16), pa.array([0]), True
        ), None
    from dynsbm_cli.thergm.clusters.find import find_clusters

    covariates = covariates_of(processes, network.N) if options.working_model == "latent" else None
    clusters = find_clusters(network, options.K, covariates, options.seed)
    return Grouping.of_grid(clusters.labels, pa.array(np.arange(clusters.K)), True), clusters


def _stage_two(
    processes: tuple[Process, ...], options: ThergmOptions, clusters: list[list[Transition]]
) -> list[Estimates]:
    """Clusters are the tasks, but one that holds most ties shares out its transitions instead."""
    task = partial(fit_cluster, processes, options.estimate, options.seed)
    ties = np.array([sum(len(step.after) for step in steps) for steps in clusters])
    giant = 2 * ties > ties.sum()
    small = [job for job in enumerate(clusters) if not giant[job[0]]]
    fits = iter(list(map_tasks(task, small, "Clusters")))
    return [task(job) if giant[job[0]] else next(fits) for job in enumerate(clusters)]


def _transition_matrix(pairs: list[tuple[Snapshot, Snapshot]], K: int) -> np.ndarray:
    flows = np.zeros((K + 1, K + 1))  # the last row and column take the absent
    for before, after in pairs:
        np.add.at(flows, (before.labels, after.labels), 1)
    flows = flows[:K, :K] + np.diag(flows[:K, :K].sum(1) == 0)
    return flows / flows.sum(1, keepdims=True)
