"""What a reader asks of each node and each group, from the network and its labels alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynsbm_cli.groups.tie_ends import Moves, TieEnds, count_tie_ends
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.presence import Memberships, memberships
from dynsbm_cli.network.timeline import Timeline

_ABSENCE = 0.1  # of its time in the log: a member silent for longer than this has left
_BATCH = 1 << 20


class NodeProfiles(NamedTuple):
    """N each."""

    theta: np.ndarray
    outside_share: np.ndarray  # NaN with no ties
    first: np.ndarray  # the first snapshot with a tie, or -1
    last: np.ndarray


class GroupProfiles(NamedTuple):
    """For each group that ever has a member, by rising label."""

    label: np.ndarray
    first: np.ndarray  # snapshot
    last: np.ndarray
    ended: np.ndarray  # bool
    members: np.ndarray  # present in its last snapshot
    inside_share: np.ndarray
    ranking_start: np.ndarray  # each group's first place in `ranking`, then the end
    ranking: np.ndarray  # the nodes with its label in its last snapshot, most inside ties first


@dataclass(frozen=True)
class Profiles:
    nodes: NodeProfiles
    groups: GroupProfiles
    moves: Moves


def profile(
    network: Network,
    grouping: Grouping,
    probability: np.ndarray | None = None,
    ends: TieEnds | None = None,
) -> Profiles:
    ends = ends or count_tie_ends(network, grouping, probability)
    periods = memberships(network, grouping)
    sizes = _sizes(periods, network.T, grouping.K)
    expected = expected_degrees(ends.by_group / np.maximum(sizes, 1), periods, network.N)
    _prolong(periods, grouping, may_return(network, ends.first, ends.last))
    sizes = _sizes(periods, network.T, grouping.K)
    del periods
    nodes = _nodes(grouping, ends, expected)
    return Profiles(nodes, _groups(network, grouping, ends, sizes), ends.moves)


def expected_degrees(mean_degree: np.ndarray, periods: Memberships, N: int) -> np.ndarray:
    """N: the ties that an average member of each node's groups has while the node is present.
    `mean_degree` is T × K."""
    so_far, expected = np.pad(mean_degree.cumsum(0), ((1, 0), (0, 0))), np.zeros(N)
    for row in range(0, len(periods.node), _BATCH):
        node, label, first, end = (column[row : row + _BATCH] for column in periods)
        np.add.at(expected, node, so_far[end, label] - so_far[first, label])
    return expected


def _nodes(grouping: Grouping, ends: TieEnds, expected: np.ndarray) -> NodeProfiles:
    """θ is the degree over the expected one, scaled to mean 1. It takes the place of `expected`."""
    (degree, outside), node = np.zeros((2, grouping.N), np.float32), grouping.node
    np.add.at(outside, node, ends.outside)
    np.add.at(degree, node, ends.inside + ends.outside)
    theta = np.divide(degree, expected, out=expected, where=expected > 0)
    theta /= theta.mean() or 1
    return NodeProfiles(theta, _share(outside, degree), ends.first, ends.last)


def may_return(network: Network, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Whether nodes first and last seen then still count as members. Silence comes in runs, such
    as a holiday, so one who is missing from the last rates need not have left."""
    silence = last_full_snapshot(network.timeline) - last
    return (silence <= _ABSENCE * (last - first + 1)) & (last >= 0) & (network.roster is None)


def _prolong(periods: Memberships, grouping: Grouping, chosen: np.ndarray) -> None:
    """Let the chosen nodes' last periods reach the end, if their labels do."""
    last = np.append(periods.node[1:] != periods.node[:-1], True)
    rows = np.flatnonzero(last & (periods.end < grouping.T) & chosen[periods.node])
    kept = grouping.at(periods.node[rows], grouping.T - 1) == periods.label[rows]
    periods.end[rows[kept]] = grouping.T


def last_full_snapshot(timeline: Timeline) -> int:
    """Silence after it shows no departure: those snapshots are partial or stray."""
    return int(np.flatnonzero(timeline.testable).max(initial=0))


def _sizes(periods: Memberships, T: int, K: int) -> np.ndarray:
    joining, leaving = (
        np.bincount(snapshot * np.int64(K) + periods.label, minlength=(T + 1) * K)
        for snapshot in (periods.first, periods.end)
    )
    return (joining - leaving).reshape(T + 1, K)[:T].cumsum(0)


def _groups(
    network: Network, grouping: Grouping, ends: TieEnds, sizes: np.ndarray
) -> GroupProfiles:
    """A stray date neither begins nor ends a group, and a partial snapshot ends none."""
    timeline, lives = network.timeline, sizes > 0
    label, dated = np.flatnonzero(lives.any(0)), lives & (timeline.status != "stray")[:, None]
    lives = np.where(dated.any(0), dated, lives)
    first, last = lives.argmax(0), network.T - 1 - lives[::-1].argmax(0)
    inside, outside = (
        np.bincount(grouping.label + 1, part, grouping.K + 1)[1:][label]
        for part in (ends.inside, ends.outside)
    )
    spells = _spells_at(grouping, np.where(lives.any(0), last, -1))
    # The bits of a positive float rise with it, so one key sorts by group and falling ties.
    key = (grouping.label[spells].astype(np.int64) << 32) - ends.inside[spells].view(np.int32)
    spells = spells[np.argsort(key, kind="stable")]
    del key
    return GroupProfiles(
        label=label,
        first=first[label],
        last=last[label],
        ended=last[label] < last_full_snapshot(timeline),
        members=sizes[last[label], label],
        inside_share=_share(inside, inside + outside),
        ranking_start=np.append(np.searchsorted(grouping.label[spells], label), len(spells)),
        ranking=grouping.node[spells],
    )


def _spells_at(grouping: Grouping, snapshots: np.ndarray) -> np.ndarray:
    """The spells that cover their own group's snapshot, of which -1 is none."""
    opens = np.zeros(len(grouping.label) + 1, bool)
    opens[grouping.node_start] = True
    since = np.where(opens[:-1], 0, grouping.since)
    until = np.where(opens[1:], grouping.T, np.roll(grouping.since, -1))
    wanted = np.append(snapshots, -1).astype(np.int32)[grouping.label]
    return np.flatnonzero((since <= wanted) & (wanted < until)).astype(np.int32)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 0, dtype=float)
