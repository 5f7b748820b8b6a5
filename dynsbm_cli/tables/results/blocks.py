"""The tables of a grouping."""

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
    if fit.k_scores:
        tried = np.array(sorted(K for K, score in fit.k_scores.items() if np.isfinite(score)))
        scores = np.array([fit.k_scores[K] for K in tried])
        tables["k_scores"] = pa.table(
            {"K": tried, "score": scores, "chosen": tried == fit.grouping.K}
        )
    return tables


def _posteriors(network: Network, part: Posteriors) -> pa.Table:
    return LABELS(
        **node_columns(network, part.node),
        time=take(network.timeline.times, part.snapshot),
        label=part.label,
        probability=part.probability,
    )
