"""Stage 1: the clusters, from a working model and then the joint refinement."""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.blocks.fit import FitOptions, fit_blocks
from dynsbm_cli.blocks.search.spectral import spectral_labels
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.network import Network, Ties
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.thergm.clusters.latent import LatentFit, fit_latent
from dynsbm_cli.thergm.clusters.refine import Refined, refine
from dynsbm_cli.thergm.clusters.visits import LASTED, Visits
from dynsbm_cli.thergm.ergm.statistics import Statistics

_POOLED_STEPS = 4


@dataclass(frozen=True)
class Clusters:
    K: int
    labels: np.ndarray  # T × N, after the refinement
    probability: np.ndarray  # T × N
    working_labels: np.ndarray  # T × N, from the working model alone
    latent: LatentFit | None


def find_clusters(
    network: Network, K: int | None, covariates: Statistics | None, seed: int
) -> Clusters:
    """The working model is the latent space with `covariates` or, with none, the block fit.

    Both count a lasting tie at every step, and fail where ties between clusters are many but
    brief. So the refinement also starts from the ties that last, and the likelier result wins.
    """
    visits, rng = Visits.of(network), generator(seed, "clusters")
    blocks = fit_blocks(network, FitOptions(K, seed))
    start = blocks.labels[visits.time, visits.node]
    best, working = refine(visits, start, blocks.K), blocks.labels
    lasting = _lasting_ties(visits, network.N)
    if lasting.tie_counts.any():
        for count in _sizes_to_try(lasting, K, blocks.K, seed):
            other = _fill(spectral_labels(lasting, count, rng)[visits.node], count, rng)
            if (rival := refine(visits, other, count)).beats(best):
                start, best = other, rival

    latent, otherwise = None, np.minimum(blocks.labels, best.K - 1)
    if covariates and best.K > 1:
        latent = fit_latent(visits, start, best.K, covariates, rng)
        working = visits.spread(latent.space.labels, otherwise)
        if (rival := refine(visits, latent.space.labels, best.K)).beats(best):
            best = rival
    return Clusters(
        best.K,
        visits.spread(best.labels, otherwise),
        _chances(visits, best, network.N),
        working,
        latent,
    )


def _lasting_ties(visits: Visits, N: int) -> Network:
    """One snapshot: the ties that lasted, in the few steps that have most of them."""
    lasted = visits.links.history == LASTED
    own, other = visits.link_owner[lasted], visits.links.other[lasted]
    time = visits.time[own]
    last = np.convolve(np.bincount(time, minlength=visits.T), np.ones(_POOLED_STEPS)).argmax()
    chosen = (last - _POOLED_STEPS < time) & (time <= last) & (own < other)
    ends = visits.node[own[chosen]], visits.node[other[chosen]]
    return network_of(Ties(*ends, np.zeros(chosen.sum(), np.int32)), N, 1)


def _sizes_to_try(lasting: Network, K: int | None, chosen: int, seed: int) -> list[int]:
    """If K is not given, the lasting ties may suggest another number than the block fit."""
    sizes = {chosen} if K else {chosen, fit_blocks(lasting, FitOptions(None, seed)).K}
    return [size for size in sorted(sizes) if 1 < size < lasting.active_counts[0]]


def _fill(labels: np.ndarray, K: int, rng: np.random.Generator) -> np.ndarray:
    return np.where(labels < 0, rng.integers(K, size=len(labels)), labels).astype(np.int16)


def _chances(visits: Visits, refined: Refined, N: int) -> np.ndarray:
    probability = np.zeros((visits.T, N), np.float32)
    probability[visits.time, visits.node] = refined.probability
    return probability
