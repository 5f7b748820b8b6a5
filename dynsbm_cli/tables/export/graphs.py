"""The network of nodes, or of groups, as batches that any format can write."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.blocks.paths.pairs import count_pairs
from dynsbm_cli.groups.naming import personal_names
from dynsbm_cli.groups.profiles import profile
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.ids import SIDES
from dynsbm_cli.network.network import Network, Ties, shard_ties
from dynsbm_cli.network.presence import memberships, stays
from dynsbm_cli.network.timeline import Timeline

_BATCH = 1 << 15
_RESERVED = {"id", "label", "start", "end", "spells", "weight"}  # by readers of graphs


class Periods(NamedTuple):
    """Runs of snapshots, sorted by the row of a batch that they belong to."""

    row: np.ndarray
    first: np.ndarray
    end: np.ndarray


@dataclass(frozen=True)
class Elements:
    """A batch of vertices or edges."""

    keys: dict[str, pa.Array]  # id and label, or source and target
    values: dict[str, pa.Array]  # for all time, or the latest
    periods: Periods  # when each exists
    changing: dict[str, tuple[Periods, pa.Array]] = field(default_factory=dict)


@dataclass(frozen=True)
class Exportable:
    directed: bool
    timeline: Timeline
    vertices: Iterable[Elements]
    edges: Iterable[Elements]


def node_graph(network: Network, grouping: Grouping, names: pa.Array) -> Exportable:
    """`names` has the name of each group."""
    ids = network.ids.cast(pa.string())
    if network.first_target is not None:  # an id may stand on both sides
        ids = pc.binary_join_element_wise(_sides(network), ids, ":")
    edges = (_edges(ids, ties, network.timeline) for ties in _node_ties(network))
    return Exportable(
        network.directed, network.timeline, _nodes(network, grouping, ids, names), edges
    )


def group_graph(network: Network, grouping: Grouping, names: pa.Array) -> Exportable:
    """Ties inside a group are a loop."""
    counts, ids = count_pairs(network, grouping), grouping.names.cast(pa.string())
    groups = profile(network, grouping).groups
    sizes = counts.members.sizes[:, groups.label]
    row, snapshot = np.nonzero(sizes.T)
    vertices = Elements(
        {"id": ids.take(groups.label), "label": names.take(groups.label)},
        {"members": pa.array(groups.members), "inside_share": _reals(groups.inside_share)},
        _runs(row, snapshot, network.timeline),
        {"members": (Periods(row, snapshot, snapshot + 1), pa.array(sizes[snapshot, row]))},
    )
    cells = counts.block_from[counts.pair], counts.block_to[counts.pair], counts.snapshot
    batches = _by_source(Ties(*cells, counts.ties))
    edges = (_edges(ids, ties, network.timeline, with_path=True) for ties in batches)
    return Exportable(network.directed, network.timeline, [vertices], edges)


def node_rows(network: Network, grouping: Grouping, names: pa.Array) -> Iterator[pa.Table]:
    """Each tie in each snapshot, with the groups of both its ends."""
    for ties in _node_ties(network):
        labels = [grouping.at(end, ties.snapshot) for end in ties[:2]]
        labels = [pa.array(label, mask=label < 0) for label in labels]
        yield pa.table(
            _tie_columns(network.ids, ties, network.timeline)
            | {f"{end}_label": grouping.names.take(k) for end, k in zip(SIDES, labels, strict=True)}
            | {f"{end}_group": names.take(k) for end, k in zip(SIDES, labels, strict=True)}
        )


def group_rows(network: Network, grouping: Grouping, names: pa.Array) -> Iterator[pa.Table]:
    """Each pair of groups in each snapshot in which it has ties."""
    counts = count_pairs(network, grouping)
    cells = counts.block_from[counts.pair], counts.block_to[counts.pair], counts.snapshot
    for ties in _by_source(Ties(*cells, counts.ties)):
        named = {f"{end}_group": names.take(k) for end, k in zip(SIDES, ties[:2], strict=True)}
        yield pa.table(_tie_columns(grouping.names, ties, network.timeline) | named)


def _tie_columns(ids: pa.Array, ties: Ties, timeline: Timeline) -> dict[str, pa.Array]:
    columns = {"source": ids.take(ties.source), "target": ids.take(ties.target)}
    columns["time"] = timeline.times.take(ties.snapshot)
    return columns | ({} if ties.weight is None else {"weight": pa.array(ties.weight)})


def _node_ties(network: Network) -> Iterator[Ties]:
    for handle in network.shards:
        ties = shard_ties(handle.load(), network.directed)
        yield from _by_source(ties._replace(weight=None) if network.weight_cap is None else ties)


def _by_source(ties: Ties) -> Iterator[Ties]:
    """At least one batch; none parts the ties of a source."""
    starts = np.unique(np.append(0, np.searchsorted(ties.source, ties.source[::_BATCH])))
    for first, end in zip(starts, [*starts[1:], len(ties.source)], strict=True):
        yield Ties._make(None if column is None else column[first:end] for column in ties)


def _edges(ids: pa.Array, ties: Ties, timeline: Timeline, with_path: bool = False) -> Elements:
    """One edge for each pair, weighed by its ties at all times."""
    order = np.lexsort((ties.snapshot, ties.target, ties.source))
    source, target, snapshot = (column[order] for column in ties[:3])
    weight = np.ones(len(order)) if ties.weight is None else ties.weight[order].astype(float)
    opens = (np.diff(source, prepend=-1) != 0) | (np.diff(target, prepend=-1) != 0)
    row = np.cumsum(opens) - 1
    return Elements(
        {"source": ids.take(source[opens]), "target": ids.take(target[opens])},
        {"weight": pa.array(np.bincount(row, weight), pa.float64())},
        _runs(row, snapshot, timeline),
        {"ties": (Periods(row, snapshot, snapshot + 1), pa.array(weight))} if with_path else {},
    )


def _runs(row: np.ndarray, snapshot: np.ndarray, timeline: Timeline) -> Periods:
    """Snapshots that follow on, with no empty window between them, form one period."""
    opens = (np.diff(row, prepend=-1) != 0) | (np.diff(timeline.windows[snapshot], prepend=0) != 1)
    return Periods(row[opens], snapshot[opens], snapshot[np.roll(opens, -1)] + 1)


def _nodes(
    network: Network, grouping: Grouping, ids: pa.Array, names: pa.Array
) -> Iterator[Elements]:
    own, present, held = (
        profile(network, grouping).nodes,
        stays(network),
        memberships(network, grouping),
    )
    latest = grouping.at(np.arange(network.N), own.last % network.T)
    titles = {"group": names, "group_label": grouping.names}
    values = {key: given.take(pa.array(latest, mask=latest < 0)) for key, given in titles.items()}
    values |= {"theta": _reals(own.theta), "outside_share": _reals(own.outside_share)}
    if network.first_target is not None:
        values["side"] = _sides(network)
    for name, given in network.attributes.items():
        name += " (given)" * (name in values or name.lower() in _RESERVED)
        values[name] = (
            _reals(given) if given.dtype.kind == "f" else pa.array(given, mask=given == "")
        )
    shown = network.ids.cast(pa.string())
    if (personal := personal_names(network)) is not None:
        shown = pc.if_else(personal == "", shown, pa.array(personal))
    for first in range(0, network.N, _BATCH):
        batch = slice(first, first + _BATCH)
        a, b = (slice(*np.searchsorted(p.node, [first, first + _BATCH])) for p in (present, held))
        periods = Periods(held.node[b] - first, held.first[b], held.end[b])
        yield Elements(
            {"id": ids[batch], "label": shown[batch]},
            {name: column[batch] for name, column in values.items()},
            Periods(present.node[a] - first, present.first[a], present.end[a]),
            {key: (periods, given.take(held.label[b])) for key, given in titles.items()},
        )


def _sides(network: Network) -> pa.Array:
    return pa.array(SIDES).take((np.arange(network.N) >= (network.first_target or 0)).view(np.int8))


def _reals(values: np.ndarray) -> pa.Array:
    return pa.array(values, pa.float64(), from_pandas=True)
