"""The rest of the state: the labels' spells, the nodes' spans and the windows' tallies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.groups.tie_ends import Moves, TieEnds
from dynsbm_cli.network.entries import Entries
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network, Spans
from dynsbm_cli.network.nodes import match_rows
from dynsbm_cli.network.presence import spans_of
from dynsbm_cli.tables.files import File, Rows, Stored, batches_of, damaged, unread
from dynsbm_cli.tables.folder import MANIFEST
from dynsbm_cli.tables.history.ties import unpacked
from dynsbm_cli.tables.run import Run, seal
from dynsbm_cli.updates.history import History, Places
from dynsbm_cli.updates.numbers import named
from dynsbm_cli.updates.refit import Labelling
from dynsbm_cli.updates.totals import PairCells, Past

_BATCH = 1 << 18


def history_state(network: Network, labels: Labelling, ends: TieEnds) -> dict[str, Stored]:
    state: dict[str, Stored] = {
        "tally": pa.table(network.timeline.tally._asdict()),  # type: ignore[union-attr]
        "spans": _spans(network),
    }
    for n, level in enumerate(labels.levels, 1):
        totals = {"inside": ends.inside, "outside": ends.outside} if n == labels.level else {}
        state[f"spells_{n}"] = _spells(level, totals)
    return state


def _spans(network: Network) -> Iterator[pa.Table]:
    """Like the spells, made only as they are written."""
    yield pa.table(spans_of(network)._asdict())


def _spells(level: Grouping, totals: dict[str, np.ndarray]) -> Iterator[pa.Table]:
    numbers = np.append(level.names, -1).astype(np.int32)[level.label]
    yield pa.table({"node": level.node, "since": level.since, "label": numbers} | totals)


@dataclass(frozen=True)
class Earlier:
    """A run of `fit-dpl`, as an update reads it."""

    run: Run

    @property
    def facts(self) -> dict[str, Any]:
        return self.run.info["history"]

    def check(self) -> None:
        """All of it, so that damage shows while the log or a copy may still be there."""
        files = [*unread(self.run.tables).values(), *unread(self.run.state).values()]
        opened = [file for file in files if isinstance(file, File)]
        for name in self.run.info["files"] if self.run.folder else ():
            if self.run.folder and self.run.folder / name not in [file.path for file in opened]:
                raise damaged(f"{self.run.folder / name} is missing")
        for file in opened:
            file.check()
        if self.run.info.get("checksums", {}).get(MANIFEST) not in (None, seal(self.run.info)):
            raise damaged(f"its {MANIFEST} is not as it was written")

    @cached_property
    def frame(self) -> Network:
        """Its nodes and snapshots, with no ties."""
        run, snapshots = self.run, self.run.tables["snapshots"]
        timeline = run.timeline
        counts = snapshots["ties"].to_numpy(), snapshots["active"].to_numpy()
        directed, cap = run.info["input"]["directed"], self.facts["weight_cap"]
        return Network(run.ids, timeline, (), *counts, directed, cap, run.first_target)

    def with_rows_of(self, tonight: Network, empty_is_zero: bool) -> History:
        return History.of(self.frame, self.ties, tonight, empty_is_zero)

    def is_all_of(self, history: History, account: dict[str, Any]) -> bool:
        """Whether the history has no row, node, snapshot or attribute that the run lacks."""
        then, now = self.frame.timeline, history.frame.timeline
        known = self.run.info["input"].get("node_file", {}).get("attributes", [])
        return (
            not history.fresh
            and history.frame.N == self.frame.N
            and len(now) == len(then)
            and all(map(np.array_equal, then.tally[2:], now.tally[2:], strict=True))  # type: ignore[index]
            and set(account.get("node_file", {}).get("attributes", [])) <= set(known)
        )

    @property
    def tie_files(self) -> dict[str, Stored]:
        return {name: unread(self.run.state)[name] for name in self.facts["ties"]}

    @cached_property
    def _keys(self) -> np.ndarray:
        stored = self.run.state.get("keys")
        return np.arange(self.frame.N) if stored is None else stored["key"].to_numpy()

    def keys(self, history: History) -> np.ndarray:
        """Of every node of the history; new nodes get the next ones."""
        keys = np.full(history.frame.N, -1, np.int32)
        keys[history.earlier.node] = self._keys
        keys[keys < 0] = np.arange(self.frame.N, history.frame.N)
        return keys

    def ties(self, places: Places, first: int) -> Iterable[Entries]:
        nodes, timeline = np.empty(self.frame.N, np.int32), self.frame.timeline
        nodes[self._keys] = places.node
        windows = timeline.grid.index(timeline.ticks)
        return unpacked(self.tie_files.values(), nodes, windows, places.snapshot, first)

    def labels(self, history: History, K: int | None) -> tuple[Labelling, Past]:
        """In the history's numbering. `K` is the number of labels, if it is fixed."""
        places, frame, shown = history.earlier, history.frame, self.facts["level"]
        levels = []
        for n in range(1, len(self.facts["unused"]) + 1):
            spells = self.run.state[f"spells_{n}"]
            order = np.argsort(places.node[spells["node"]], kind="stable")
            node, since, label, *totals = (column[order] for column in _columns(spells).values())
            node_start = np.searchsorted(places.node[node], np.arange(frame.N + 1))
            level = Grouping(node_start, places.snapshot[since], label, frame.T, frame.ids, True)
            levels.append(named(level, K if n == shown else None))
            if n == shown:
                inside, outside = totals
        node, first, last, seen = _columns(self.run.state["spans"]).values()
        spans = Spans(places.node[node], places.snapshot[first], places.snapshot[last], seen)
        labels = Labelling(tuple(levels), shown, tuple(self.facts["unused"]))
        return labels, Past(labels.grouping, spans, inside, outside)

    def cells(self, history: History, names: pa.Array) -> PairCells:
        """From `blocks` and `sizes`, with groups as positions in `names`."""
        parts = []
        for rows in self.run.batches("blocks", ["block_from", "block_to", "time", "ties"]):
            a, b, _, ties = _columns(rows).values()
            rows = rows.filter((ties > 0) & (history.frame.directed | (a <= b)))
            parts.append([*self._located(history, names, rows.drop_columns("ties")), rows["ties"]])
        sizes, active = self.run.tables["sizes"], np.zeros((history.frame.T, len(names)), np.int64)
        sizes = sizes.filter(np.asarray(sizes["active"]) > 0)
        active[*self._located(history, names, sizes.select(["time", "label"]))] = sizes["active"]
        a, b, snapshot, ties = map(np.concatenate, zip(*parts, strict=True))
        return PairCells(a, b, snapshot, ties, active)

    def moves(self, history: History, names: pa.Array) -> Moves:
        moves = self.run.tables["moves"]
        rows, node = match_rows(history.frame, moves)
        moves = moves.take(rows)
        located = self._located(history, names, moves.select(["time", "block_from", "block_to"]))
        snapshot, left, joined = located
        return Moves(node, snapshot, left, joined, moves["probability"].to_numpy())

    def _located(self, history: History, names: pa.Array, table: pa.Table) -> list[np.ndarray]:
        """Columns of times as snapshots, and of labels as positions."""
        times = self.frame.timeline.times.to_numpy()
        return [
            history.earlier.snapshot[np.searchsorted(times, column)]
            if name == "time"
            else np.searchsorted(names, column)
            for name, column in _columns(table).items()
        ]

    def continued(self, name: str, recent: Rows, since: pa.Scalar) -> Iterator[pa.Table]:
        """The rows of a table before the time `since`, and then `recent`, in few large batches."""
        batches = batches_of(recent)
        first = next(batches)

        def parts() -> Iterator[pa.Table]:
            for rows in batches_of(unread(self.run.tables)[name]):  # type: ignore[arg-type]
                rows = rows.cast(first.schema)
                earlier = pc.less(rows["time"], since)
                yield rows if pc.all(earlier).as_py() else rows.filter(earlier)
            yield first
            yield from batches

        waiting: list[pa.Table] = []
        for rows in parts():
            if waiting and sum(map(len, waiting)) + len(rows) > _BATCH:
                yield pa.concat_tables(waiting)
                waiting = []
            waiting.append(rows)
        yield pa.concat_tables(waiting)


def _columns(table: pa.Table) -> dict[str, np.ndarray]:
    return {name: np.require(table[name], requirements="W") for name in table.column_names}
