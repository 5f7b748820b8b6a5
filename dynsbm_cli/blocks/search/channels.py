"""Which evidence to heed: that a pair is tied and how heavily, or only how heavily."""

from dynsbm_cli.blocks.model.evidence import prepared
from dynsbm_cli.blocks.search.pooling import pool
from dynsbm_cli.blocks.search.starts import WIDENING, around_middle, static_fit
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.seeds import generator

_TIES = 200_000
_FAR_BETTER = 1.3  # ranks of weights are the less robust of the two, so they must win clearly


def weighed(network: Network) -> Network:
    """`prepared`, without presence if ties fall anywhere, for it then only dilutes the weights."""
    both = prepared(network)
    if network.weight_cap is None:
        return both
    alone = prepared(network, presence=0)
    return alone if _static_score(alone) > _FAR_BETTER * max(_static_score(both), 0) else both


def _static_score(network: Network) -> float:
    graph = pool(network, around_middle(network, 2 * WIDENING), budget=_TIES).graph
    return static_fit(graph, 2, generator(0, "channels"), faint=False).score if graph.ends else 0
