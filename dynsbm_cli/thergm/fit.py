"""Both stages: from a network to its clusters and the model of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from dynsbm_cli.network.covariates import NO_DYADS, Dyads
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm.ergm.estimate import ClusterFit, Estimator, fit_cluster
from dynsbm_cli.thergm.ergm.estimates import Estimates, joined
from dynsbm_cli.thergm.ergm.likelihood import NOTHING_TO_EXPLAIN, Likelihood
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.specification import Process, calls_of, specify
from dynsbm_cli.thergm.ergm.transitions import Transition
from dynsbm_cli.thergm.model import Model
from dynsbm_cli.thergm.observed import Observed
from dynsbm_cli.thergm.outside import OUTSIDE_TERMS, Outside, fit_outside
from dynsbm_cli.thergm.pooled import Pooled, pool
from dynsbm_cli.thergm.stage_one import StageOne, stage_one
from dynsbm_cli.thergm.step import Step


@dataclass(frozen=True)
class ThergmOptions:
    formulas: Mapping[str, str]  # by part
    K: int | None = None  # None chooses it
    working_model: str = "latent"  # or "blocks"
    estimate: str = "cmle"  # or "cmple"
    seed: int = 0
    periods: Mapping[str, int] = field(default_factory=dict)  # of the times that formulas name


@dataclass(frozen=True)
class ThergmFit:
    found: StageOne
    observed: Observed
    steps: dict[int, Step]  # those that were fitted, by the snapshot that each leads to
    model: Model
    inside: list[ClusterFit]
    outside: Outside
    pooled: Pooled | None  # if there are several clusters

    @property
    def grouping(self) -> Grouping:
        return self.found.grouping

    @property
    def terms(self) -> list[tuple[str, str]]:
        """The part and name of each estimate."""
        columns = [column for process in self.model.processes for column in process.columns]
        return [(column.part, column.name) for column in columns] + list(OUTSIDE_TERMS)

    @property
    def estimates(self) -> list[Estimates]:
        """For each cluster, of `terms`."""
        both = zip(self.inside, self.outside.estimates, strict=True)
        return [joined([fit.estimates, outside]) for fit, outside in both]

    @property
    def likelihood(self) -> Likelihood:
        """Of the ties inside all clusters."""
        return sum((fit.likelihood for fit in self.inside), NOTHING_TO_EXPLAIN)


def fit_thergm(
    network: Network, options: ThergmOptions, given: Grouping | None = None, dyads: Dyads = NO_DYADS
) -> ThergmFit:
    if network.T < 2:
        raise InputError(
            "thergm models changes between snapshots, and there is only one; "
            "use a narrower --window, or name the time column with --time."
        )
    population = _population(network, options, given, dyads)
    processes = specify(options.formulas, population)
    found = (
        StageOne(given)
        if given
        else stage_one(network, options.K, options.working_model, processes, options.seed)
    )
    observed, K = Observed(network, found.grouping, population), found.grouping.K
    steps = {int(t): observed.step(t) for t in fitted_steps(network)}
    estimator = Estimator(options.estimate, network.listed is not None, options.seed)
    inside = _stage_two(processes, estimator, list(steps.values()), K)
    outside = fit_outside(list(steps.values()), K)
    model = Model(
        population,
        options.formulas,
        coefficients=np.array([fit.estimates.values for fit in inside]),
        outside=np.array([fit.values for fit in outside.estimates]),
        between=outside.between,
        transition=outside.transition,
        period=int(observed.periods[-1]),
        unlisted=observed.unlisted,
        attendance=observed.attendance(steps),
    )
    return ThergmFit(
        found, observed, steps, model, inside, outside, pool(inside) if K > 1 else None
    )


def _population(
    network: Network, options: ThergmOptions, given: Grouping | None, dyads: Dyads
) -> Population:
    """With only the attributes that the formulas read, since a run stores them."""
    everything = Population(
        network.directed and network.first_target is None,
        network.first_target,
        network.attributes,
        network.changes,
        dyads,
        options.periods,
        np.bincount(given.node[given.label >= 0], None, network.N) > 0 if given else None,
    )
    specify(options.formulas, everything)  # an error here can list the attributes that exist
    read = {call.argument for call in calls_of(options.formulas)}
    attributes = {name: own for name, own in network.attributes.items() if name in read}
    changes = {name: own for name, own in network.changes.items() if name in read}
    return replace(everything, attributes=attributes, changes=changes)


def fitted_steps(network: Network) -> np.ndarray:
    """A partial snapshot would pass for a wave of lost ties, so it is left out if others remain."""
    whole = network.timeline.testable
    steps = np.flatnonzero(whole[1:] & whole[:-1]) + 1
    return steps if len(steps) else np.arange(1, network.T)


def _stage_two(
    processes: tuple[Process, ...], estimator: Estimator, steps: list[Step], K: int
) -> list[ClusterFit]:
    """Clusters are the tasks, but one that holds most ties shares out its transitions instead."""
    clusters: list[list[Transition]] = [[] for _ in range(K)]
    for step in steps:
        for cluster, transition in step.transitions().items():
            clusters[cluster].append(transition)
    task = partial(fit_cluster, processes, estimator)
    ties = np.array([sum(len(one.after) for one in own) for own in clusters])
    giant = 2 * ties > ties.sum()
    small = [job for job in enumerate(clusters) if not giant[job[0]]]
    fits = iter(list(map_tasks(task, small, "Clusters")))
    return [task(job) if giant[job[0]] else next(fits) for job in enumerate(clusters)]
