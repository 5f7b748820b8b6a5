"""Goodness of fit: simulated against observed snapshots, for THERGM and its working model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm.clusters.latent import LatentFit, fit_latent
from dynsbm_cli.thergm.clusters.node_times import Visits
from dynsbm_cli.thergm.clusters.working import block_draws, degree_parameters, latent_draws
from dynsbm_cli.thergm.ergm.census import census, choose_origins
from dynsbm_cli.thergm.ergm.sampler import Runaway
from dynsbm_cli.thergm.ergm.specification import covariates_of
from dynsbm_cli.thergm.ergm.transitions import Snapshot, snapshots_of
from dynsbm_cli.thergm.fit import ThergmFit, ThergmOptions
from dynsbm_cli.thergm.model import Model
from dynsbm_cli.thergm.simulate import draw_step

MOST_LATENT_NODES = 30_000  # drawing from the latent space looks at every pair of active nodes
_STEPS = 6  # spread evenly over the panel
_DRAWS, _DRAWN_TIES = (20, 50), 4_000_000  # large networks get fewer draws

Census = dict[str, np.ndarray]
Draws = Callable[[int], Iterable[Snapshot]]  # of the snapshot with this number


@dataclass(frozen=True)
class Comparison:
    """Shares of nodes, ties or pairs with each value, over the snapshots compared."""

    model: str
    statistic: str
    observed: np.ndarray
    simulated: np.ndarray  # draws × values

    @property
    def distance(self) -> float:
        """Total variation between the observed shares and the mean simulated ones."""
        return float(np.abs(self.observed - self.simulated.mean(0)).sum() / 2)


def check_size(network: Network, options: ThergmOptions) -> None:
    if options.working_model == "latent" and network.active_counts.max() > MOST_LATENT_NODES:
        raise InputError(
            f"--gof with the latent space takes up to {MOST_LATENT_NODES:,} active nodes a "
            f"snapshot, and there are {network.active_counts.max():,}; add --working-model blocks."
        )


def goodness_of_fit(network: Network, options: ThergmOptions, fit: ThergmFit) -> list[Comparison]:
    """THERGM is left out if it fills the network with ties."""
    steps = fit.steps[np.unique(np.linspace(0, len(fit.steps) - 1, _STEPS).round().astype(int))]
    count = int(np.clip(_DRAWN_TIES / max(network.tie_counts[steps].sum(), 1), *_DRAWS))
    origins = [
        choose_origins(fit.snapshots[t], generator(options.seed, "origins", t)) for t in steps
    ]
    observed = [
        census(fit.snapshots[t], network.directed, own)
        for t, own in zip(steps, origins, strict=True)
    ]

    jobs = [
        (int(t), own, draw) for t, own in zip(steps, origins, strict=True) for draw in range(count)
    ]
    task = partial(_simulated_census, fit.model, fit.snapshots, options.seed)
    try:
        drawn = {"thergm": list(map_tasks(task, jobs, "Simulating", local=True))}
    except Runaway:
        drawn = {}
    draws = _working_draws(network, options, fit, count)
    alone = map_tasks(
        partial(_working_censuses, draws, network.directed),
        list(zip(steps, origins, strict=True)),
        "Working model",
        local=True,
    )
    drawn[options.working_model] = [one for step in alone for one in step]
    return [
        Comparison(model, statistic, shares[0], shares[1:])
        for model, censuses in drawn.items()
        for statistic, shares in _shares(
            [observed, *(censuses[d::count] for d in range(count))]
        ).items()
    ]


def _simulated_census(
    model: Model, snapshots: list[Snapshot], seed: int, job: tuple[int, np.ndarray, int]
) -> Census:
    t, origins, draw = job
    drawn = draw_step(model, snapshots[t - 1], snapshots[t].labels, generator(seed, "gof", t, draw))
    return census(drawn, model.directed, origins)


def _working_censuses(draws: Draws, directed: bool, job: tuple[int, np.ndarray]) -> list[Census]:
    t, origins = job
    return [census(drawn, directed, origins) for drawn in draws(t)]


def _working_draws(network: Network, options: ThergmOptions, fit: ThergmFit, count: int) -> Draws:
    rng = partial(generator, options.seed, "working model")
    if options.working_model == "latent":
        latent = (fit.clusters and fit.clusters.latent) or _latent_around(network, fit, rng())
        return lambda t: latent_draws(
            latent, t, fit.snapshots[t].labels, network.directed, count, rng(t)
        )
    own = snapshots_of(network, fit.clusters.working_labels) if fit.clusters else fit.snapshots
    theta = degree_parameters(own)
    return lambda t: block_draws(own[t], theta, network.directed, count, rng(t))


def _latent_around(network: Network, fit: ThergmFit, rng: np.random.Generator) -> LatentFit:
    """Where stage 1 was skipped, a latent space that starts from the labels used."""
    node_times, covariates = Visits.of(network), covariates_of(fit.model.processes, network.N)
    labels = np.maximum(fit.grouping.labels[node_times.time, node_times.node], 0)
    return fit_latent(node_times, labels, fit.model.K, covariates, rng)


def _shares(panels: list[list[Census]]) -> dict[str, np.ndarray]:
    """For each statistic, a row for each panel: its snapshots' counts, added and normalised."""
    shares = {}
    for statistic in panels[0][0]:
        width = max(len(one[statistic]) for panel in panels for one in panel)
        counts = np.zeros((len(panels), width))
        for row, panel in zip(counts, panels, strict=True):
            for one in panel:
                row[: len(one[statistic])] += one[statistic]
        shares[statistic] = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    return shares
