"""Every score of a set of labels that the truth or the ties allow."""

from dataclasses import asdict, dataclass

import numpy as np

from dynsbm_cli.evaluate.agreement import misclustering, nmi, snapshot_nmi, switch_scores
from dynsbm_cli.evaluate.modularity import modularity
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError


@dataclass(frozen=True)
class Scores:
    overall: dict[str, float | None]
    by_snapshot: dict[str, np.ndarray]


def score_labels(
    grouping: Grouping,
    known: Grouping | None,
    node: np.ndarray,
    snapshot: np.ndarray,
    network: Network | None,
) -> Scores:
    """Of these node-times, which are sorted by node and time. With `network`, they are its own."""
    labels = grouping.at(node, snapshot)
    truth = None if known is None else known.at(node, snapshot)
    wanted = len(labels) if network else int((labels >= 0).sum())
    scored = labels >= 0 if truth is None else (labels >= 0) & (truth >= 0)
    if not scored.any():
        raise InputError(
            "The labels share no node and time with --truth or --edges; write ids and times alike."
        )
    overall: dict[str, float | None] = {}
    by_snapshot = {}
    if truth is not None:
        by_snapshot["nmi"] = snapshot_nmi(truth, labels, snapshot, grouping.T)
        overall["global_nmi"] = nmi(truth, labels)
        overall["local_nmi"] = _mean(by_snapshot["nmi"])
        overall["misclustering"] = misclustering(truth, labels)
    switches = asdict(switch_scores(labels if truth is None else truth, labels, node))
    overall |= {
        f"switch_{name}": switches[name] for name in switches if truth is not None or name == "rate"
    }
    if network:
        by_snapshot["modularity"] = modularity(network, grouping)
        overall["modularity"] = _mean(by_snapshot["modularity"])
    nodes, node_times = int(np.count_nonzero(np.diff(node[scored], prepend=-1))), int(scored.sum())
    counts = {"nodes": nodes, "node_times": node_times, "unscored": wanted - node_times}
    return Scores(overall | counts, by_snapshot)


def _mean(values: np.ndarray) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))
