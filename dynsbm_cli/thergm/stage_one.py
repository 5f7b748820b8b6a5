"""What the rest of THERGM asks of stage 1: the clusters, and draws from its working model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.thergm.ergm.specification import Process, covariates_of
from dynsbm_cli.thergm.ergm.transitions import Snapshot
from dynsbm_cli.thergm.observed import Observed
lazy from dynsbm_cli.blocks.fit import FitOptions, fit_blocks
lazy from dynsbm_cli.thergm.clusters.find import find_clusters
lazy from dynsbm_cli.thergm.clusters.histories import Histories
lazy from dynsbm_cli.thergm.clusters.latent import LatentFit, fit_latent
lazy from dynsbm_cli.thergm.clusters.working import block_draws, degree_parameters, latent_draws

MOST_LATENT_NODES = 30_000  # drawing from the latent space looks at every pair of active nodes

type Draws = Callable[[int], Iterable[Snapshot]]  # of the snapshot with this number


@dataclass(frozen=True)
class StageOne:
    grouping: Grouping
    probability: np.ndarray | None = None  # of each node-time's label
    latent: LatentFit | None = None


def stage_one(
    network: Network, K: int | None, working_model: str, processes: tuple[Process, ...], seed: int
) -> StageOne:
    if K == 1:
        zeros = np.zeros(network.N, np.int32)
        rows = np.arange(network.N), zeros, zeros
        return StageOne(Grouping.of_rows(*rows, network.N, network.T, pa.array([0]), True))
    if network.first_target is not None:
        blocks = fit_blocks(network, FitOptions(K, seed))
        return StageOne(blocks.grouping, blocks.probability)
    covariates = covariates_of(processes, network.N) if working_model == "latent" else None
    fit, latent = find_clusters(network, K, covariates, seed)
    return StageOne(fit.grouping, fit.probability, latent)


def check_size(network: Network, working_model: str) -> None:
    largest = network.active_counts.max()
    if working_model == "latent" and network.first_target is None and largest > MOST_LATENT_NODES:
        raise InputError(
            f"--gof with the latent space takes up to {MOST_LATENT_NODES:,} active nodes a "
            f"snapshot, and there are {largest:,}; add --working-model blocks."
        )


def working_draws(
    network: Network,
    observed: Observed,
    found: StageOne,
    working_model: str,
    processes: tuple[Process, ...],
    count: int,
    seed: int,
) -> Draws | None:
    """`count` draws of a snapshot from the working model alone. There is none for two modes."""
    rng, directed = partial(generator, seed, "working model"), network.directed
    if network.first_target is not None:
        return None
    if working_model == "latent":
        latent = found.latent or _latent_around(network, found.grouping, processes, rng())
        return lambda t: latent_draws(
            latent, t, observed.snapshot(t).labels, directed, count, rng(t)
        )
    theta = degree_parameters([observed.snapshot(t) for t in range(network.T)])
    return lambda t: block_draws(observed.snapshot(t), theta, directed, count, rng(t))


def _latent_around(
    network: Network, grouping: Grouping, processes: tuple[Process, ...], rng: np.random.Generator
) -> LatentFit:
    """Where stage 1 was skipped, a latent space that starts from the labels used."""
    histories = Histories.of(network)
    labels = np.maximum(grouping.at(histories.node, histories.time), 0).astype(np.int16)
    return fit_latent(histories, labels, grouping.K, covariates_of(processes, network.N), rng)
