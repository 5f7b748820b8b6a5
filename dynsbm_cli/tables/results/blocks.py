"""The tables of a grouping, and the state that lets a block fit be resumed."""


import numpy as np
import pyarrow as pa

from dynsbm_cli.blocks.counts import BlockCounts
from dynsbm_cli.blocks.fit import BlockFit
from dynsbm_cli.blocks.model import Habits
from dynsbm_cli.blocks.resume import Earlier
from dynsbm_cli.blocks.sweep.arrays import FULL_CONFIDENCE
from dynsbm_cli.blocks.sweep.shards import Posteriors
from dynsbm_cli.blocks.trajectories import Trajectories, flows, partners
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.ids import take
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.nodes import node_columns
from dynsbm_cli.tables.results.groups import group_tables
from dynsbm_cli.tables.run import Rows, Run
from dynsbm_cli.tables.schema import BLOCKS, LABELS, SIZES, TRANSITIONS

_LEAST_POSTERIOR = 1e-4  # smaller ones get no row


def grouping_tables(
    network: Network,
    grouping: Grouping,
    counts: BlockCounts,
    paths: Trajectories,
    probability: np.ndarray | None = None,
) -> dict[str, Rows]:
    """Labels, blocks, sizes and transitions. `probability` is T × N floats, or 16-bit."""
    if probability is not None:
        scale = np.float32(FULL_CONFIDENCE if probability.dtype == np.uint16 else 1)
        probability = probability.T[network.active().T].astype(np.float32) / scale
    return {
        **group_tables(network, grouping, probability),
        "blocks": _blocks(network, grouping, counts, paths),
        "sizes": _sizes(network, grouping, counts, paths),
        "transitions": _transitions(network, grouping),
    }


def fit_tables(network: Network, fit: BlockFit, paths: Trajectories) -> dict[str, Rows]:
    tables = grouping_tables(network, fit.grouping, fit.counts, paths, fit.confidence)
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


def pair_columns(network: Network, grouping: Grouping, first: int = 0) -> dict[str, pa.Array]:
    snapshots, rows, columns = np.indices((network.T - first, grouping.K, grouping.K), np.int32)
    return {
        "time": take(network.timeline.times, snapshots.ravel() + first),
        "block_from": take(grouping.names, rows.ravel()),
        "block_to": take(grouping.names, columns.ravel()),
    }


def _blocks(
    network: Network, grouping: Grouping, counts: BlockCounts, paths: Trajectories
) -> pa.Table:
    ties = counts.ties if network.weight_cap else counts.ties.astype(np.int64)
    rates = {"p": paths.p.ravel(), "lambda": (paths.p * partners(counts, network.directed)).ravel()}
    pairs = counts.pairs.astype(np.int64).ravel()
    return BLOCKS(**pair_columns(network, grouping), ties=ties.ravel(), pairs=pairs, **rates)


def _sizes(
    network: Network, grouping: Grouping, counts: BlockCounts, paths: Trajectories
) -> pa.Table:
    snapshots, labels = np.indices(counts.sizes.shape).reshape(2, -1)
    return SIZES(
        time=take(network.timeline.times, snapshots),
        label=take(grouping.names, labels),
        nodes=counts.sizes.ravel(),
        active=counts.active.ravel(),
        pi=paths.pi.ravel(),
    )


def _transitions(network: Network, grouping: Grouping) -> pa.Table:
    nodes = flows(network, grouping.labels, grouping.K)
    leaving = nodes.sum(2, keepdims=True)
    probability = nodes / np.where(leaving > 0, leaving, np.nan)
    columns = pair_columns(network, grouping, first=1)
    return TRANSITIONS(**columns, nodes=nodes.ravel(), probability=probability.ravel())


def fit_state(fit: BlockFit) -> dict[str, np.ndarray]:
    return {"labels": fit.labels, "confidence": fit.confidence, "theta": fit.theta}


def load_earlier(run: Run, network: Network) -> Earlier:
    from dynsbm_cli.tables.reading.earlier import match_nodes, match_snapshots

    fitted = run.info["fit"]
    habits = {name: fitted[name] for name in Habits._fields}
    return Earlier(
        labels=run.state["labels"],
        confidence=run.state["confidence"],
        fingerprints=run.state["fingerprints"],
        habits=Habits(**habits | {"hazard": habits["hazard"] or np.inf}),
        lasting_only=fitted["lasting_only"],
        searched_ties=fitted["searched_ties"],
        nodes=match_nodes(run, network),
        snapshots=match_snapshots(run, network),
    )
