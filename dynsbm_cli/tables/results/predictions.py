"""Pairs to score, and the table of predictions."""

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.ids import SIDES, take
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.nodes import find_nodes
from dynsbm_cli.predict.history import have_met
from dynsbm_cli.predict.shortlist import Scorer
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import Input, TextOptions
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Source
from dynsbm_cli.tables.reading.node_tables import find_named, read_node_table
from dynsbm_cli.tables.schema import AS_GIVEN, FLAG, REAL, Schema

PREDICTIONS = Schema(
    source=AS_GIVEN, target=AS_GIVEN, time=AS_GIVEN, probability=REAL, tied_before=FLAG
)


def read_pairs(path: Input, network: Network) -> tuple[list[pa.Array], np.ndarray]:
    """The two columns of ids, and 2 × pairs of node numbers, -1 for an unknown id."""
    table = read_node_table(path, TextOptions(), _pair_columns, "predictions")
    ids = [table.ids(side) for side in SIDES]
    return ids, np.array([find_nodes(network, *end) for end in zip(ids, SIDES, strict=True)])


def predictions_table(
    network: Network,
    scorer: Scorer,
    nodes: np.ndarray,
    ids: list[pa.Array] | None,
) -> pa.Table:
    """A row for each of 2 × pairs of `nodes`, whose `ids` are needed if any is unknown."""
    known = np.minimum(*nodes) >= 0
    probability, tied_before = np.full(len(known), np.nan), np.zeros(len(known), bool)
    probability[known] = scorer(*nodes[:, known])
    tied_before[known] = have_met(network, *nodes[:, known])
    source, target = ids or (take(network.ids, end) for end in nodes)
    time = pa.repeat(network.timeline.following(1)[0], len(known))
    return PREDICTIONS(
        source=source, target=target, time=time, probability=probability, tied_before=tied_before
    )


def _pair_columns(source: Source) -> dict[str, int]:
    if source.width < 2:
        raise InputError(f"{source.name} has {source.listing()}; it needs a source and a target.")
    found = find_named(source, {"source": [names.SOURCES], "target": [names.TARGETS]})
    return found if len(found) == 2 else {"source": 0, "target": 1}
