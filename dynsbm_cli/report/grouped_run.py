"""A run's groups and members as arrays, for sentences, `show` and the page.

Here a *group* is a row of the `groups` table, and a *member* a row of `nodes`.
"""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from dynsbm_cli.report.markup import exactly
from dynsbm_cli.report.names import GroupNames
from dynsbm_cli.report.times import TimeNames
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.blocks.paths.lifecycle import GroupEvent, group_events
lazy from dynsbm_cli.blocks.paths.membership import Flows, Membership
lazy from dynsbm_cli.tables.results.from_labels import tables_from_labels

_BRIDGE_EXCESS = 0.15  # the least by which a bridge's share of outside ties exceeds its group's


class MoveRows(NamedTuple):
    snapshot: np.ndarray
    left: np.ndarray  # group
    joined: np.ndarray


def has_groups(run: Run) -> bool:
    return "labels" in run.tables or "truth" in run.tables


def numbers(table: pa.Table, column: str) -> np.ndarray:
    """A column as floats, with NaN for null."""
    if pa.types.is_null(table[column].type):
        return np.full(len(table), np.nan)
    return np.asarray(table[column]).astype(float, copy=False)


class GroupedRun:
    def __init__(self, run: Run) -> None:
        self.run, self.tables = run, run.tables
        if "groups" not in run.tables:
            labels = run.tables["labels" if "labels" in run.tables else "truth"]
            made = tables_from_labels(labels)
            if "sizes" in run.tables:
                del made["sizes"]
            self.tables = ChainMap(made, run.tables)  # type: ignore[arg-type]
        self.groups: pa.Table = self.tables["groups"]
        self.labels: list[Any] = self.groups["label"].to_pylist()
        self.names = GroupNames(self.groups)
        self.K = len(self.labels)
        self.directed = bool(run.info.get("input", {}).get("directed"))

    def name(self, group: int) -> str:
        return self.names.plain(self.labels[group])

    def spoken(self, group: int) -> str:
        return self.names[self.labels[group]]

    def group_of(self, labels: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """-1 for null, and for a label that never has a member."""
        known = self.groups["label"]
        numbered = pa.types.is_integer(known.type) and 0 <= self.labels[0] <= self.labels[-1] < 1e7
        if not numbered or labels.null_count:
            return np.asarray(pc.index_in(labels, known).fill_null(-1))
        # Loading Arrow's compute functions would take longer than a fit's whole summary.
        rows = np.full(self.labels[-1] + 3, -1, np.int32)
        rows[np.asarray(known) + 1] = np.arange(self.K)
        return rows.take(np.asarray(labels) + 1, mode="clip")

    @cached_property
    def times(self) -> TimeNames:
        if "snapshots" in self.tables:
            snapshots = self.tables["snapshots"]
            return TimeNames(snapshots["time"].combine_chunks(), snapshots["status"])
        return TimeNames(pc.unique(self.tables["sizes"]["time"]).sort())

    @cached_property
    def sizes(self) -> np.ndarray:
        """T × K."""
        table, sizes = self.tables["sizes"], np.zeros((len(self.times), self.K + 1), np.int64)
        sizes[self.times.place(table["time"]), self.group_of(table["label"])] = table["nodes"]
        return sizes[:, :-1]

    @cached_property
    def ended(self) -> np.ndarray:
        """K: the first snapshot without the group, or -1 if it lives."""
        ended = np.asarray(self.groups["ended"])
        snapshot = np.searchsorted(np.asarray(self.times.times), ended)
        return np.where(np.isnan(ended), -1, snapshot)

    @cached_property
    def size(self) -> np.ndarray:
        """K: its members now, or at its height if it has ended or the whole log has dwindled."""
        members, lives = np.asarray(self.groups["members"]), self.ended < 0
        dwindled = 2 * members[lives].sum() < self.sizes.sum(1).max()
        return np.where(lives & ~dwindled, members, self.sizes.max(0))

    @cached_property
    def largest(self) -> np.ndarray:
        """The groups by falling size, living ones first."""
        return np.lexsort((-self.size, self.ended >= 0))

    @cached_property
    def moves(self) -> MoveRows:
        moves = self.tables["moves"]
        ends = (self.group_of(moves[end]) for end in ("block_from", "block_to"))
        return MoveRows(self.times.place(moves["time"]), *ends)

    @cached_property
    def events(self) -> list[GroupEvent]:
        """Births, ends, splits and merges, with groups in place of labels."""
        if (table := self.tables.get("transitions")) is None:
            return []
        left, joined = (self.group_of(table[end]) for end in ("block_from", "block_to"))
        flows = Flows(self.times.place(table["time"]), left, joined, np.asarray(table["nodes"]))
        flows = Flows(*(column[flows.nodes > 0] for column in flows))
        return group_events(Membership(self.sizes, None, flows))

    @property
    def nodes(self) -> pa.Table:
        return self.tables["nodes"]

    @cached_property
    def latest(self) -> np.ndarray:
        """Each member's latest group, or -1."""
        return self.group_of(self.nodes["label"])

    @cached_property
    def present(self) -> np.ndarray:
        """Whether each member is still there at the end."""
        if "members" in self.run.state:
            return np.asarray(self.run.state["members"]["present"])
        return self.times.place(self.nodes["last"]) == len(self.times) - 1

    @cached_property
    def personal_names(self) -> pa.ChunkedArray | None:
        members = self.run.state.get("members")
        return members["name"] if members and "name" in members.column_names else None

    def member_names(self, members: np.ndarray) -> list[str]:
        ids = [exactly(node) for node in self.nodes["node"].take(members).to_pylist()]
        if self.personal_names is None:
            return ids
        names = self.personal_names.take(members).to_pylist()
        return [f"{exactly(a)} ({b})" if a else b for a, b in zip(names, ids, strict=True)]

    def members_named_in(self, table: pa.Table) -> np.ndarray:
        """The member of each row of a table with `node`, and perhaps `side`."""
        found = np.full(len(table), -1)
        for side in ["source", "target"] if "side" in table.column_names else [None]:
            members, rows = np.arange(len(self.nodes)), np.arange(len(table))
            if side:
                members, rows = (
                    np.flatnonzero(pc.equal(t["side"], side)) for t in (self.nodes, table)
                )
            # Looking the few up among the many spares a hash table of all ids.
            members = members[np.asarray(pc.is_in(self.nodes["node"], table["node"]))[members]]
            ids = self.nodes["node"].take(members)
            found[rows] = members[np.asarray(pc.index_in(table["node"].take(rows), ids))]
        return found

    def moves_of(self, member: int) -> np.ndarray:
        """Rows of `moves`."""
        keys = [key for key in ("node", "side") if key in self.nodes.column_names]
        matches = [pc.equal(self.tables["moves"][key], self.nodes[key][member]) for key in keys]
        return np.flatnonzero(np.all([np.asarray(match) for match in matches], axis=0))

    @cached_property
    def activity(self) -> np.ndarray:
        """About how many ties each member has had."""
        first, last = (self.times.place(self.nodes[end]) for end in ("first", "last"))
        ties = numbers(self.tables["snapshots"], "ties").sum() if "snapshots" in self.tables else 0
        mean_degree = 2 * ties / max(self.sizes.sum(), 1)
        return np.nan_to_num(numbers(self.nodes, "theta")) * (last - first + 1) * mean_degree

    def members_of(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        """Those who are there, and those who fell silent while in it; the most active first."""
        members = np.flatnonzero(self.latest == group)
        members = members[np.argsort(-self.activity[members], kind="stable")]
        return members[self.present[members]], members[~self.present[members]]

    @cached_property
    def bridges(self) -> np.ndarray:
        """Members with clearly more outside ties than is usual in their group, clearest first."""
        usual = np.append(1 - numbers(self.groups, "inside_share"), np.nan)[self.latest]
        excess = numbers(self.nodes, "outside_share") - usual
        # The arcsine of a share's root has a standard error of 1 / (2√n).
        angles = np.arcsin(np.sqrt(np.clip([usual + excess, usual], 0, 1)))
        evidence = 2 * np.sqrt(self.activity) * (angles[0] - angles[1])
        by_chance = np.sqrt(2 * np.log(20 * len(evidence)))  # rarely passed by any of so many
        found = np.flatnonzero((evidence > by_chance) & (excess > _BRIDGE_EXCESS))
        return found[np.argsort(-evidence[found], kind="stable")]

    def tie_ends(self, only: Sequence[int] = ()) -> Iterator[tuple[np.ndarray, ...]]:
        """Batches of a group, another or the same, and the first's ends of ties between them.
        With `only`, batches without those groups may be left out."""
        labels = [] if self.directed else [self.labels[group] for group in only]
        columns = ["block_from", "block_to", "ties"]
        for batch in self.run.batches("blocks", columns, labels) if "blocks" in self.tables else ():
            own, other = (self.group_of(batch[end]) for end in columns[:2])
            ties = numbers(batch, "ties")
            if self.directed:
                yield np.append(own, other), np.append(other, own), np.append(ties, ties)
            else:
                yield own, other, np.where(own == other, 2 * ties, ties)

    def ties_of(self, groups: np.ndarray) -> dict[int, dict[int, float]]:
        """For each of `groups`, its ends of ties to each group, the most first."""
        wanted = np.zeros(self.K + 1, bool)
        wanted[groups] = True
        parts = [(np.empty(0, np.int64), np.empty(0))]
        for own, other, ties in self.tie_ends(groups.tolist()):
            rows = np.flatnonzero(wanted[own])
            rows = rows[ties[rows] > 0]
            parts.append((own[rows] * np.int64(self.K) + other[rows], ties[rows]))
        keys, ties = map(np.concatenate, zip(*parts, strict=True))
        pairs, pair = np.unique(keys, return_inverse=True)
        totals, (own, other) = np.bincount(pair, ties), np.divmod(pairs, self.K)
        found = {}
        for group in groups.tolist():
            rows = np.arange(*np.searchsorted(own, [group, group + 1]))
            rows = rows[np.argsort(-totals[rows], kind="stable")]
            found[group] = dict(zip(other[rows].tolist(), totals[rows].tolist(), strict=True))
        return found
