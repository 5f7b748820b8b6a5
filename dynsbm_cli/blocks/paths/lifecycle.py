"""Births, ends, splits and merges of groups, from the flows of their members."""

from typing import Literal, NamedTuple

import numpy as np

from dynsbm_cli.blocks.paths.membership import Flows, Membership

SPAN = 3  # snapshots over which a group may fill or empty
_REMNANT = 0.2  # a group that carries over at most this share of its members is another group
_FEWEST = 3  # members that make a group


class GroupEvent(NamedTuple):
    """A birth has no `block_from` and an end no `block_to`: they are -1."""

    snapshot: int  # the first that shows it
    kind: Literal["birth", "end", "split", "merge"]
    block_from: int  # the group that ended, split, or was absorbed
    block_to: int  # the group that was born, split off, or took the other in
    nodes: int  # the members of the new or former group


class _Start(NamedTuple):
    snapshot: int
    nodes: int
    origin: int  # the group that gave it the most members, or -1
    share: float  # of its members that came from there


def group_events(members: Membership) -> list[GroupEvent]:
    """In order of time. A group that only changes its label has no event."""
    T, (snapshot, block_from, block_to, nodes) = len(members.sizes), members.flows
    starts = _starts(members.sizes, members.flows)
    # An end is a start with time reversed.
    ends = {
        group: [end._replace(snapshot=T - end.snapshot) for end in found]
        for group, found in _starts(
            members.sizes[::-1], Flows(T - snapshot, block_to, block_from, nodes)
        ).items()
    }
    events = []
    for own, opposite in ((starts, ends), (ends, starts)):
        for group, found in own.items():
            for start in found:
                if any(_renames(start, other, group) for other in opposite.get(start.origin, ())):
                    continue
                origin = start.origin if start.share > 0.5 else -1
                if own is starts:
                    event = GroupEvent(start.snapshot, "birth", origin, group, start.nodes)
                    events.append(event._replace(kind="split") if origin >= 0 else event)
                else:
                    event = GroupEvent(start.snapshot, "end", group, origin, start.nodes)
                    events.append(event._replace(kind="merge") if origin >= 0 else event)
    return sorted(events)


def _renames(start: _Start, other: _Start, group: int) -> bool:
    together = abs(start.snapshot - other.snapshot) < SPAN
    return together and other.origin == group and max(start.share, other.share) > 0.5


def _starts(sizes: np.ndarray, flows: Flows) -> dict[int, list[_Start]]:
    """When each label filled after being nearly empty, or passed to other members."""
    T, K = sizes.shape
    stay = flows.block_from == flows.block_to
    carried = np.zeros_like(sizes)
    carried[flows.snapshot[stay], flows.block_to[stay]] = flows.nodes[stay]
    moves = Flows(*(column[~stay] for column in flows))
    cell = moves.block_to * np.int64(T) + moves.snapshot
    order = np.argsort(cell, kind="stable")
    cell, origins, movers = cell[order], moves.block_from[order], moves.nodes[order]
    joined = np.bincount(cell, movers, K * T).reshape(K, T).T

    full = sizes.copy()
    for step in range(1, SPAN):
        np.maximum(full[:-step], sizes[step:], out=full[:-step])
    remnant = _REMNANT * full
    fills = (np.roll(sizes, 1, axis=0) <= remnant) & (sizes > remnant)
    passes = (carried <= remnant) & (joined > full / 2)
    begins = (fills | passes) & (full >= _FEWEST)
    begins[0] = False

    starts: dict[int, list[_Start]] = {}
    for group, t in np.argwhere(begins.T).tolist():
        if group in starts and t - starts[group][-1].snapshot < SPAN:
            continue
        gains = sizes[t : t + SPAN, group] - carried[t : t + SPAN, group]
        rows = slice(*np.searchsorted(cell, [group * T + t, group * T + t + len(gains)]))
        sources, which = np.unique(origins[rows], return_inverse=True)
        given = np.append(np.bincount(which, movers[rows], len(sources)), 0)
        origin, share = np.append(sources, -1)[given.argmax()], given.max() / full[t, group]
        start = _Start(t + int(gains.argmax()), int(full[t, group]), int(origin), float(share))
        starts.setdefault(group, []).append(start)
    return starts
