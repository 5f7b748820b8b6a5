"""Stage 1: the clusters, from a working model and then from how ties form and last."""

from typing import NamedTuple

from dynsbm_cli.blocks.fit import BlockFit, FitOptions, fit_blocks
from dynsbm_cli.blocks.numbering import labels_in
from dynsbm_cli.blocks.persistence import with_survival
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.parts import lasting
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.thergm.clusters.histories import Histories
from dynsbm_cli.thergm.clusters.latent import LatentFit, fit_latent
from dynsbm_cli.thergm.ergm.statistics import TermArrays


class Clusters(NamedTuple):
    fit: BlockFit
    latent: LatentFit | None


def find_clusters(
    network: Network, K: int | None, covariates: TermArrays | None, seed: int
) -> Clusters:
    """The working model is the latent space with `covariates` or, with none, the block fit.

    Both fail where ties between clusters are many but brief. So the refinement also starts from a
    fit to the ties that last, and the likelier result wins.
    """
    options, some = FitOptions(K, seed), lasting(network)
    fits = [fit_blocks(network, options)]
    if some.tie_counts.any() and not fits[0].lasting_only:
        fits.append(fit_blocks(some, options))
    starts = [labels_in(network, fit.grouping) for fit in fits]
    best = with_survival(network, fits[0], starts, K)
    if not covariates or best.grouping.K == 1:
        return Clusters(best, None)
    labels, rng = labels_in(network, best.grouping), generator(seed, "clusters")
    latent = fit_latent(
        Histories.of(network), labels.astype("int16"), best.grouping.K, covariates, rng
    )
    return Clusters(with_survival(network, best, [labels, latent.space.labels], K), latent)
