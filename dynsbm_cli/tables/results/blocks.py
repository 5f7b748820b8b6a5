"""The tables of a grouping, and the state that lets a block fit be resumed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dynsbm_cli.blocks.fit import BlockFit
from dynsbm_cli.blocks.paths.rates import RatePaths, rate_paths
from dynsbm_cli.blocks.sweep.shards import Posteriors
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.ids import take
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.nodes import node_columns
from dynsbm_cli.tables.results.groups import group_tables
from dynsbm_cli.tables.results.paths import path_tables
from dynsbm_cli.tables.run import Rows, Run
from dynsbm_cli.tables.schema import LABELS

_LEAST_POSTERIOR = 1e-4  # smaller ones get no row


def grouping_tables(
    network: Network,
    grouping: Grouping,
    probability: np.ndarray | None = None,
    paths: RatePaths | None = None,
    levels: Sequence[Grouping] = (),
    earlier: Run | None = None,
) -> dict[str, Rows]:
    """The tables of every run that has groups. `group_tables` explains the arguments."""
    paths = paths or rate_paths(network, grouping)
    groups = group_tables(network, grouping, probability, levels, earlier)
    return groups | path_tables(network.timeline.times, grouping.names, paths)


def fit_tables(network: Network, fit: BlockFit) -> dict[str, Rows]:
    tables = grouping_tables(network, fit.grouping, fit.probability, levels=fit.levels)
    return tables | evidence_tables(network, fit)


def evidence_tables(network: Network, fit: BlockFit) -> dict[str, Rows]:
    """The posteriors and the scores of each K, if the fit has them."""
    tables: dict[str, Rows] = {}
    if fit.posteriors:
        tables["posteriors"] = (_posteriors(network, part) for part in fit.posteriors)
    if fit.k_scores is not None:
        tried = np.arange(1, len(fit.k_scores) + 1)
        tables["k_scores"] = pa.table({"K": tried, "score": fit.k_scores, "chosen": tried == fit.K})
    return tables


def _posteriors(network: Network, part: Posteriors) -> pa.Table:
    node_times, labels = np.nonzero(part.probability >= _LEAST_POSTERIOR)
    return LABELS(
        **node_columns(network, part.node[node_times]),
        time=take(network.timeline.times, part.snapshot[node_times]),
        label=labels,
        probability=part.probability[node_times, labels],
    )
