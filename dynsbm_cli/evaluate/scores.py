"""Every score of a set of labels that the truth or the ties allow."""

from dataclasses import asdict, dataclass

import numpy as np

from dynsbm_cli.evaluate.agreement import misclustering, nmi, snapshot_nmi, switch_scores
from dynsbm_cli.evaluate.modularity import modularity
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError


@dataclass(frozen=True)
class Scores:
    overall: dict[str, float | None]
    by_snapshot: dict[str, np.ndarray]


def score_labels(labels: np.ndarray, truth: np.ndarray | None, network: Network | None) -> Scores:
    """The arrays are T × N, with -1 for no label. Given `network`, only nodes with a tie count."""
    wanted = network.active() if network else labels >= 0
    labels = np.where(wanted, labels, -1)
    scored = labels >= 0 if truth is None else (labels >= 0) & (truth >= 0)
    if not scored.any():
        raise InputError(
            "The labels share no node and time with --truth or --edges; write ids and times alike."
        )
    overall: dict[str, float | None] = {}
    by_snapshot = {}
    if truth is not None:
        by_snapshot["nmi"] = snapshot_nmi(truth, labels)
        overall["global_nmi"] = nmi(truth, labels)
        overall["local_nmi"] = _mean(by_snapshot["nmi"])
        overall["misclustering"] = misclustering(truth, labels)
    switches = asdict(switch_scores(labels if truth is None else truth, labels))
    overall |= {
        f"switch_{name}": switches[name] for name in switches if truth is not None or name == "rate"
    }
    if network:
        by_snapshot["modularity"] = modularity(network, labels)
        overall["modularity"] = _mean(by_snapshot["modularity"])
    counts = {"nodes": scored.any(0), "node_times": scored, "unscored": wanted & ~scored}
    return Scores(overall | {name: int(cells.sum()) for name, cells in counts.items()}, by_snapshot)


def _mean(values: np.ndarray) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))
