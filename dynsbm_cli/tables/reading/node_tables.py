"""Tables with a row for a node, or a node and a time: labels, attributes and rosters."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.grid import Clock
from dynsbm_cli.network.ids import SIDES, simplest
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import Input, TextOptions, input_name
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Column, Source
from dynsbm_cli.tables.reading.columns import listing, sample_text
from dynsbm_cli.tables.reading.sources import open_sources
from dynsbm_cli.tables.reading.times import column_ticks
from dynsbm_cli.tables.reading.values import as_text, id_values, is_missing, number_values


@dataclass(frozen=True)
class NodeTable:
    """Each column in batches, by its role or name."""

    name: str
    columns: dict[str, list[Column]]
    is_text: bool

    def ids(self, role: str = "node") -> pa.Array:
        parts = [id_values(column) for column in self.columns[role]]
        if all(isinstance(part, np.ndarray) for part in parts):
            return pa.array(np.concatenate(parts).astype(np.int64, copy=False))
        return pa.concat_arrays([pa.array(part).cast(pa.string()) for part in parts])

    def values(self, role: str) -> pa.Array:
        """Integers or text, null where empty."""
        import pyarrow.compute as pc

        parts = self.columns[role]
        if all(pa.types.is_signed_integer(part.values.type) for part in parts):
            return pa.concat_arrays([part.values.cast(pa.int64()) for part in parts])
        text = pa.concat_arrays(list(map(as_text, parts)))
        return simplest(pc.if_else(pc.equal(text, ""), None, text))

    def times(self, calendar: Clock) -> pa.Array:
        """Timestamps or numbers."""
        clock, ticks = column_ticks(self.columns["time"], calendar)
        return clock.array(ticks)

    def ticks(self, clock: Clock) -> np.ndarray:
        """Each row's time on a network's clock."""
        return ticks_on(clock, self.times(replace(clock, unit="date", digits=0)), self.name)

    def snapshots(self, timeline: Timeline) -> np.ndarray:
        """The snapshot whose window holds each row's time, or -1."""
        index = timeline.grid.index
        windows, held = index(timeline.ticks), index(self.ticks(timeline.grid.clock))
        found = np.minimum(np.searchsorted(windows, held), len(windows) - 1)
        return np.where(windows[found] == held, found, -1)

    def numbers(self, role: str) -> np.ndarray:
        """Floats, with NaN where a value is missing. Any other text is refused."""
        import pyarrow.compute as pc

        parts = []
        for column in self.columns[role]:
            missing = is_missing(text := as_text(column))
            filled = replace(column, values=pc.if_else(missing, "0", text))
            parts.append(np.where(missing, np.nan, number_values(filled, f"a number for {role}")))
        return np.concatenate(parts)

    def has_sides(self) -> bool:
        return "side" in self.columns and set(self.values("side").unique().to_pylist()) <= set(
            SIDES
        )


def read_node_table(
    given: Input, options: TextOptions, choose: Callable[[Source], dict[str, int]], run_table: str
) -> NodeTable:
    """The columns that `choose` picks."""
    columns: dict[str, list[Column]] = {}
    name = input_name(given)
    for source in open_sources([given], options, run_table):
        chosen = choose(source)
        if columns and columns.keys() != chosen.keys():
            raise InputError(f"The files in {name} have different columns; name one of them.")
        for read in source.batches(list(chosen.values())):
            for role, column in zip(chosen, read().columns, strict=True):
                columns.setdefault(role, []).extend([column] if len(column.values) else [])
    if not columns:
        raise InputError(f"There are no rows in {name}; give a table that has some.")
    return NodeTable(name, columns, source.facts["format"] == "text")


def read_side_table(given: Input, *ends: str) -> NodeTable:
    """Series or covariates: `time` if there is one, the ids of `ends`, and the rest by name."""

    def choose(source: Source) -> dict[str, int]:
        if source.names is None:
            raise InputError(f"{source.name} needs a header that names its columns.")
        usual = {"node": names.NODES, "source": names.SOURCES, "target": names.TARGETS}
        found = find_named(source, {end: [{end}, usual[end]] for end in ends})
        found |= {} if (at := time_column(source, found)) is None else {"time": at}
        found = with_first_free(source, found, *ends)
        taken = found.values()
        return {
            name: at for at, name in enumerate(source.names) if name and at not in taken
        } | found

    return read_node_table(given, TextOptions(), choose, "")


def time_column(source: Source, taken: dict[str, int]) -> int | None:
    """The column with a time's name, or else the first of dates."""
    if (named := find_named(source, {"time": names.TIMES})) and named["time"] not in taken.values():
        return named["time"]
    free = (at for at in range(source.width) if at not in taken.values())
    return next((at for at in free if names.mostly(names.is_date, sample_text(source, at))), None)


def find_named(source: Source, wanted: dict[str, list[set[str]]]) -> dict[str, int]:
    """For each role, the first column with a name from its earliest group that has one."""
    keys = list(map(names.key, source.names or []))
    found: dict[str, int] = {}
    for role, groups in wanted.items():
        matches = (at for group in groups for at, key in enumerate(keys) if key in group)
        if (position := next((at for at in matches if at not in found.values()), None)) is not None:
            found[role] = position
    return found


def with_first_free(source: Source, found: dict[str, int], *roles: str) -> dict[str, int]:
    """Give the `roles` that no name has filled to the first columns that are left."""
    free = [at for at in range(source.width) if at not in found.values()]
    lacking = [role for role in roles if role not in found]
    if len(lacking) > len(free):
        raise InputError(f"{source.name} has {listing(source)}; add a column '{lacking[-1]}'.")
    return found | dict(zip(lacking, free, strict=False))


def ticks_on(clock: Clock, times: pa.Array, name: str) -> np.ndarray:
    """Times from another table as ticks of a network's clock."""
    values = np.asarray(times)
    if values.dtype.kind == "M" and clock.calendar:
        ticks = values.astype("M8[us]").view(np.int64)
        return ticks if times.type.tz else clock.instant(ticks)
    if values.dtype.kind != "M" and not clock.calendar:
        return clock.scaled(values)
    if values.dtype.kind == "i" and values.min() >= 1000 and values.max() <= 9999:  # years
        return clock.instant((values - 1970).astype("M8[Y]").astype("M8[us]").view(np.int64))
    kinds = ["dates", "plain numbers"][:: -1 if clock.calendar else 1]
    raise InputError(
        f"The times in {name} are {kinds[0]}, and the edge list's are {kinds[1]}; write both alike."
    )
