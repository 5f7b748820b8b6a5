"""A simulated network as tables, with the ids and times that its user asked for."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import batched, chain

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.grid import Clock, Grid
from dynsbm_cli.network.network import Ties
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.schema import AS_GIVEN, Schema

EDGES = Schema(source=AS_GIVEN, target=AS_GIVEN, time=AS_GIVEN)
TRUTH = Schema(node=AS_GIVEN, time=AS_GIVEN, label=AS_GIVEN)

_BATCH = 1 << 20
_GIVEN_NAMES = """Ada Amir Ana Bao Ben Chloé Dara Diego Elif Emeka Farah Finn Grace Hana Ines Ivan
Jonas Kai Lena Luca Maya Mei Nia Noor Omar Priya Rosa Sam Tariq Yuki Zoe"""
_FAMILY_NAMES = """Abe Berg Costa Diaz Eze Fox Gray Haddad Ito Jones Khan Kim Lund Meyer Moreau
Novak Okafor Park Quinn Rao Rossi Sato Silva Tan Usman Vega Wong Yilmaz Zhou"""


def simulated_tables(
    labels: Iterable[np.ndarray],
    ties: Iterable[Ties],
    times: pa.Array,
    ids: pa.Array | None,
    names: pa.Array | None = None,
) -> dict[str, Iterator[pa.Table]]:
    """The edges and each snapshot's true labels, in batches. What has no names is numbered."""
    return {"edges": _edges(ties, ids, times), "truth": _truth(labels, ids, names, times)}


def made_up_names(N: int) -> pa.Array:
    """Distinct names. The lists' lengths share no factor, so every combination comes up."""
    given, family = _GIVEN_NAMES.split(), _FAMILY_NAMES.split()
    combinations = len(given) * len(family)
    suffixes = ["", *(f" {turn + 2}" for turn in range(N // combinations))]
    return pa.array(
        f"{given[i % len(given)]} {family[i % len(family)]}{suffixes[i // combinations]}"
        for i in range(N)
    )


def snapshot_times(T: int, start: datetime | None, window: str | None) -> pa.Array:
    """Steps from 1, or else a calendar, which by default has weeks and starts with 2024."""
    if not start and not window:
        return pa.array(np.arange(1, T + 1, dtype=np.int32))
    grid = Grid.parse(Clock("date"), window or "1w")
    start = start or datetime(2024, 1, 1)
    if T * (grid.seconds or 0) > (datetime.max - start).total_seconds():
        raise InputError("The calendar would pass the year 9999; choose a shorter --window.")
    origin = int(np.datetime64(start, "us").view(np.int64))
    ticks = Grid(grid.clock, grid.step, grid.months, origin).start(np.arange(T))
    times = grid.clock.array(ticks)
    days = times.cast(pa.date32(), safe=False)
    return days if days.cast(times.type).equals(times) else times


def _edges(batches: Iterable[Ties], ids: pa.Array | None, times: pa.Array) -> Iterator[pa.Table]:
    for source, target, snapshot, weight in batches:
        table = EDGES(
            source=_named(source, ids), target=_named(target, ids), time=times.take(snapshot)
        )
        yield table if weight is None else table.append_column("weight", pa.array(weight))


def _truth(
    labels: Iterable[np.ndarray], ids: pa.Array | None, names: pa.Array | None, times: pa.Array
) -> Iterator[pa.Table]:
    first, rows = 0, iter(labels)
    head = next(rows)
    for some in map(np.array, batched(chain([head], rows), _BATCH // len(head) + 1, strict=False)):
        snapshot, node = np.nonzero(some >= 0)
        label = _named(some[snapshot, node], names)
        yield TRUTH(node=_named(node, ids), time=times.take(first + snapshot), label=label)
        first += len(some)


def _named(numbers: np.ndarray, names: pa.Array | None) -> np.ndarray | pa.Array:
    return numbers.astype(np.int32, copy=False) if names is None else names.take(numbers)
