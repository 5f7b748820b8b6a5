"""A run's network and tonight's as one: its nodes, its snapshots, and the ties of any period."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.network.build import build_network
from dynsbm_cli.network.entries import Entries
from dynsbm_cli.network.ids import positions_in
from dynsbm_cli.network.network import Network, Ties, shard_ties
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.network.windows import joined_timeline
from dynsbm_cli.updates.repeats import unseen


class Places(NamedTuple):
    """Where one network's nodes and snapshots stand in a larger one."""

    node: np.ndarray
    snapshot: np.ndarray

    def of(self, ties: Entries) -> Entries:
        ends = {"source": self.node[ties.source], "target": self.node[ties.target]}
        return ties._replace(**ends, snapshot=self.snapshot[ties.snapshot])


@dataclass(frozen=True)
class History:
    frame: Network  # every node and snapshot, with the run's counts and no ties
    earlier: Places  # of the run's
    given: Places  # of tonight's
    tonight: Network
    stored: Callable[[int], Iterable[Entries]]  # the run's ties from a snapshot of the frame on

    @classmethod
    def of(
        cls,
        past: Network,
        stored: Callable[[Places, int], Iterable[Entries]],
        tonight: Network,
        empty_is_zero: bool,
    ) -> Self:
        timeline = joined_timeline(past.timeline, tonight.timeline, empty_is_zero)
        ids, first_target, numbers = _joined_ids(past, tonight)
        earlier, given = (
            Places(nodes, _snapshots(network.timeline, timeline))
            for nodes, network in zip(numbers, (past, tonight), strict=True)
        )
        ties, active = np.zeros((2, len(timeline)), np.int64)
        ties[earlier.snapshot], active[earlier.snapshot] = past.tie_counts, past.active_counts
        attributes = {}
        for name, values in tonight.attributes.items():
            attributes[name] = np.full(
                len(ids), np.nan if values.dtype.kind == "f" else "", values.dtype
            )
            attributes[name][given.node] = values
        frame = Network(
            ids, timeline, (), ties, active, past.directed, past.weight_cap, first_target
        )
        return cls(
            replace(frame, attributes=attributes), earlier, given, tonight, partial(stored, earlier)
        )

    @cached_property
    def fresh(self) -> list[Entries]:
        """Tonight's rows that the run has not had."""
        stored = partial(self.stored, self.given.snapshot[0])
        return unseen(self._given, stored, self.frame.T, self.frame.directed)

    @property
    def changed(self) -> int:
        """The first snapshot with a fresh row, or else the last."""
        return min((int(rows.snapshot.min()) for rows in self.fresh), default=self.frame.T - 1)

    def network(self, first: int, *, fresh: bool = True) -> Network:
        """The frame with its ties from the snapshot `first` on, or with the run's alone."""
        built = self._built(self._ties(first, fresh), first, self.frame.ids, self.frame.timeline)
        return replace(
            built, first_target=self.frame.first_target, attributes=self.frame.attributes
        )

    def period(self, first: int, nodes: np.ndarray) -> Network:
        """A network of its own, of these rising `nodes` and the snapshots from `first` on."""
        frame, timeline = self.frame, self.frame.timeline
        places = Places(np.zeros(frame.N, np.int32), np.arange(frame.T, dtype=np.int32) - first)
        places.node[nodes] = np.arange(len(nodes))
        own = replace(timeline, windows=timeline.windows[first:], status=timeline.status[first:])
        built = self._built(map(places.of, self._ties(first)), first, frame.ids.take(nodes), own)
        sources = frame.first_target and int(np.searchsorted(nodes, frame.first_target))
        return replace(built, first_target=sources)

    def _built(
        self, ties: Iterable[Entries], first: int, ids: pa.Array, timeline: Timeline
    ) -> Network:
        rows = self.frame.tie_counts[first:].sum() + sum(len(part.source) for part in self.fresh)
        built = build_network(
            (Ties(*part[:4]) for part in ties), rows, ids, timeline, self.frame.directed
        )
        return replace(built, weight_cap=self.frame.weight_cap) if first else built

    def _ties(self, first: int, fresh: bool = True) -> Iterator[Entries]:
        added = (rows.where(rows.snapshot >= first) for rows in self.fresh if fresh)
        return chain(self.stored(first), added)

    def _given(self) -> Iterator[Entries]:
        return map(self.given.of, logged_rows(self.tonight))


def logged_rows(network: Network) -> Iterator[Entries]:
    """What a run must remember: each tie, or each row where weights add up."""
    if network.weighted_rows:
        return (Entries(*(column[:] for column in rows)) for rows in network.weighted_rows)
    ties = network.map_shards(partial(shard_ties, directed=network.directed), local=True)
    return (Entries(*part[:3]) for part in ties)


def _snapshots(own: Timeline, whole: Timeline) -> np.ndarray:
    return np.searchsorted(whole.grid.index(whole.ticks), own.grid.index(own.ticks)).astype(
        np.int32
    )


def _joined_ids(past: Network, tonight: Network) -> tuple[pa.Array, int | None, list[np.ndarray]]:
    """In order, as one reading of both would number them, and the numbers of each one's nodes."""
    kind = past.ids.type if past.ids.type == tonight.ids.type else pa.string()
    sides: list[pa.Array] = []
    numbers: list[list[np.ndarray]] = [[], []]
    for old, new in zip(_sides(past, kind), _sides(tonight, kind), strict=True):
        found = positions_in(old, new)
        ids = pa.concat_arrays([old, new.filter(found < 0)])
        found[found < 0] = np.arange(len(old), len(ids))
        order, number = np.array(pc.sort_indices(ids)), np.empty(len(ids), np.int32)
        number[order] = np.arange(len(ids)) + sum(map(len, sides))
        sides.append(ids.take(order))
        numbers[0].append(number[: len(old)])
        numbers[1].append(number[found])
    first_target = len(sides[0]) if sides[1:] else None
    return pa.concat_arrays(sides), first_target, list(map(np.concatenate, numbers))


def _sides(network: Network, kind: pa.DataType) -> list[pa.Array]:
    ids, split = network.ids.cast(kind), network.first_target
    return [ids] if split is None else [ids[:split], ids[split:]]
