"""The tables that say who is where: labels, nodes, groups and moves."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from dynsbm_cli.groups.naming import name_groups, personal_names
from dynsbm_cli.groups.profiles import (
    GroupProfiles,
    Profiles,
    last_full_snapshot,
    may_return,
    profile,
)
from dynsbm_cli.groups.tie_ends import Moves, TieEnds, node_time_slices, strongest_ties
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.ids import take
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.nodes import node_columns
from dynsbm_cli.network.presence import spans_of, stays
from dynsbm_cli.network.shards import Shard
from dynsbm_cli.tables.run import Rows, Run
from dynsbm_cli.tables.schema import AS_GIVEN, GROUPS, LABELS, MOVES, NODES, Schema

_CORE_SIZE = 5
_FEW_NODES = 600  # which a report can draw one by one
_BATCH = 1 << 17  # nodes


def group_tables(
    network: Network,
    grouping: Grouping,
    probability: np.ndarray | None = None,
    levels: Sequence[Grouping] = (),
    earlier: Run | None = None,
    ends: TieEnds | None = None,
) -> dict[str, Rows]:
    """`probability` has a value for each node-time, in shard order; given labels have none.

    `levels` are nested, finest first, with `grouping` among them. Groups keep the names that they
    have in the run `earlier`. `groups` and `moves` are whole tables; the others come in batches.
    """
    profiles = profile(network, grouping, probability, ends)
    names = name_groups(network, grouping, profiles.groups, _kept_names(network, earlier))
    above = levels[levels.index(grouping) + 1 :] if grouping in levels else ()
    return {
        "labels": labels_table(network, grouping, probability, levels),
        "nodes": _nodes(network, grouping, profiles),
        "groups": _groups(network, grouping, profiles.groups, names, above[0] if above else None),
        "moves": _moves(network, grouping, profiles.moves),
    }


def group_state(network: Network, levels: Sequence[Grouping] = ()) -> dict[str, pa.Table]:
    """What `show` and `report` need beyond the tables: who is still there, how the levels nest,
    and in a small network each node's strongest ties."""
    node, _, end = stays(network)
    present = np.zeros(network.N, bool)
    present[node[end > last_full_snapshot(network.timeline)]] = True
    spans = spans_of(network)
    present[spans.node[may_return(network, spans.first, spans.last)]] = True
    names = personal_names(network)
    state = {"members": pa.table({"present": present} | ({} if names is None else {"name": names}))}
    if len(levels) > 1:
        finest = levels[0]
        labels, spells = np.unique(finest.label, return_index=True)
        when = finest.node[spells[labels >= 0]], finest.since[spells[labels >= 0]]
        state["nesting"] = pa.table(
            {f"level_{n}": _or_null(up.names, up.at(*when)) for n, up in enumerate(levels, 1)}
        )
    if network.N <= _FEW_NODES:
        state["strongest_ties"] = pa.table(strongest_ties(network), ["source", "target"])
    return state


def labels_table(
    network: Network,
    grouping: Grouping,
    probability: np.ndarray | None = None,
    levels: Sequence[Grouping] = (),
) -> Iterator[pa.Table]:
    """By node, and then by time."""
    named = {f"level_{n}": level for n, level in enumerate(levels, 1) if len(levels) > 1}
    schema = Schema(**LABELS.columns, **dict.fromkeys(named, AS_GIVEN))
    slices, times = node_time_slices(network), network.timeline.times

    def rows(shard: Shard) -> pa.Table:
        node, snapshot = shard.node_of(), shard.snapshot_of
        label = grouping.at(node, snapshot)
        chance = np.ones(len(node), np.float32)
        if probability is not None:
            chance = probability[slices[shard.first_node]]
        if label.min(initial=0) < 0:
            node, snapshot, label, chance = (c[label >= 0] for c in (node, snapshot, label, chance))
        shown = take(grouping.names, label)
        return schema(
            **node_columns(network, node),
            time=take(times, snapshot),
            label=shown,
            probability=pa.array(chance),
            **{
                name: shown
                if level is grouping
                else _or_null(level.names, level.at(node, snapshot))
                for name, level in named.items()
            },
        )

    return network.map_shards(rows, local=True)


def _nodes(network: Network, grouping: Grouping, profiles: Profiles) -> Iterator[pa.Table]:
    own, times = profiles.nodes, network.timeline.times
    moves = np.bincount(profiles.moves.node, minlength=network.N).astype(np.int32)
    for first in range(0, network.N, _BATCH):
        nodes = np.arange(first, min(first + _BATCH, network.N))
        last = own.last[nodes]
        yield NODES(
            **node_columns(network, nodes),
            theta=own.theta[nodes],
            moves=moves[nodes],
            label=_or_null(grouping.names, grouping.at(nodes, last % network.T)),
            first=_or_null(times, own.first[nodes]),
            last=_or_null(times, last),
            outside_share=own.outside_share[nodes],
        )


def _groups(
    network: Network,
    grouping: Grouping,
    groups: GroupProfiles,
    names: list[str],
    above: Grouping | None,
) -> pa.Table:
    times, start = network.timeline.times, groups.ranking_start
    places = start[:-1, None] + np.arange(_CORE_SIZE)
    filled = places < start[1:, None]
    offsets = np.append(0, filled.sum(1).cumsum()).astype(np.int32)
    parent = pa.nulls(len(names), grouping.names.type)
    if above:
        parent = _or_null(above.names, above.at(groups.ranking[start[:-1]], groups.last))
    return GROUPS(
        label=take(grouping.names, groups.label),
        name=names,
        parent=parent,
        born=take(times, groups.first),
        ended=_or_null(times, np.where(groups.ended, groups.last + 1, -1)),
        members=groups.members,
        inside_share=groups.inside_share,
        core=pa.ListArray.from_arrays(offsets, take(network.ids, groups.ranking[places[filled]])),
    )


def _moves(network: Network, grouping: Grouping, moves: Moves) -> pa.Table:
    order = np.argsort(moves.snapshot, kind="stable")
    return MOVES(
        **node_columns(network, moves.node[order]),
        time=take(network.timeline.times, moves.snapshot[order]),
        block_from=take(grouping.names, moves.left[order]),
        block_to=take(grouping.names, moves.joined[order]),
        probability=pa.array(moves.probability[order]),
    )


def _kept_names(network: Network, earlier: Run | None) -> dict[int | str, str]:
    """Attributes that the earlier run lacked name the groups afresh."""
    if not earlier or "groups" not in earlier.tables:
        return {}
    known = earlier.info["input"].get("node_file", {}).get("attributes")
    if network.attributes and not known:
        return {}
    groups = earlier.tables["groups"]
    return dict(zip(groups["label"].to_pylist(), groups["name"].to_pylist(), strict=True))


def _or_null(values: pa.Array, positions: np.ndarray) -> pa.Array:
    """`take`, with null for -1."""
    missing = positions < 0
    if not missing.any():
        return take(values, positions)
    if pa.types.is_integer(values.type) or pa.types.is_timestamp(values.type):
        return pa.array(values.to_numpy()[positions], values.type, mask=missing)
    return values.take(pa.array(positions, mask=missing))
