"""Tables with a row for a node, or a node and a time: labels, attributes and rosters."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from dynsbm_cli.network.grid import Clock
from dynsbm_cli.network.ids import SIDES, simplest
from dynsbm_cli.network.moments import ticks_on
from dynsbm_cli.network.spelling import respelled
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import Input, ReadOptions, TextOptions, input_name
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Column, Source
from dynsbm_cli.tables.reading.sources import open_sources
from dynsbm_cli.tables.reading.times import column_times
from dynsbm_cli.tables.reading.values import as_text, id_values, is_missing, number_values


@dataclass(frozen=True)
class NodeTable:
    """Each column in batches, by its role or name."""

    name: str
    columns: dict[str, list[Column]]
    is_text: bool

    def ids(self, role: str = "node") -> pa.Array:
        """Integers or text, null where a marker says that there is none."""
        parts = [(pa.array(ids), absent) for ids, absent in map(id_values, self.columns[role])]
        kind = pa.string() if any(ids.type == pa.string() for ids, _ in parts) else pa.int64()
        return pa.concat_arrays([pc.if_else(absent, None, ids.cast(kind)) for ids, absent in parts])

    def values(self, role: str) -> pa.Array:
        """Integers or text, null where missing."""
        parts = self.columns[role]
        if all(pa.types.is_signed_integer(part.values.type) for part in parts):
            return pa.concat_arrays([part.values.cast(pa.int64()) for part in parts])
        text = pa.concat_arrays(list(map(as_text, parts))).dictionary_encode()
        return simplest(respelled(text.dictionary)).take(text.indices)

    def times(self, calendar: Clock) -> pa.Array:
        """Timestamps or numbers."""
        return column_times(self.columns["time"], calendar)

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
        parts = []
        for column in self.columns[role]:
            missing = is_missing(text := as_text(column))
            filled = replace(column, values=pc.if_else(missing, "0", text))
            parts.append(np.where(missing, np.nan, number_values(filled, f"a number for {role}")))
        return np.concatenate(parts)

    def has_sides(self) -> bool:
        return "side" in self.columns and {*self.values("side").unique().tolist()} <= {*SIDES}


def read_node_table(
    given: Input, options: TextOptions, choose: Callable[[Source], dict[str, int]], run_table: str
) -> NodeTable:
    """The columns that `choose` picks."""
    columns: dict[str, list[Column]] = {}
    name = input_name(given)
    text = {option.name: getattr(options, option.name) for option in fields(TextOptions)}
    for source in open_sources([given], ReadOptions(**text), run_table):
        chosen = choose(source)
        if columns and columns.keys() != chosen.keys():
            raise InputError(f"The files in {name} have different columns; name one of them.")
        for read in source.batches(list(chosen.values())):
            if "cut" in (batch := read()).skipped:
                raise InputError(f"The last line of {source.name} is cut short; mend or remove it.")
            for role, column in zip(chosen, _with_ids(batch.columns, list(chosen)), strict=True):
                columns.setdefault(role, []).extend([column] if len(column.values) else [])
    if not columns:
        raise InputError(f"There are no rows in {name}; give a table that has some.")
    return NodeTable(name, columns, source.facts["format"] == "text")


def _with_ids(columns: list[Column], roles: list[str]) -> list[Column]:
    """Without the rows whose node is a marker of a missing one."""
    if "node" not in roles or not (absent := id_values(columns[roles.index("node")])[1]).any():
        return columns
    rows, place = np.flatnonzero(~absent), columns[0].place
    return [Column(column.values.take(rows), lambda at: place(rows[at])) for column in columns]


def read_side_table(given: Input, *ends: str) -> NodeTable:
    """Series or covariates: `time` if there is one, the ids of `ends`, and the rest by name."""

    def choose(source: Source) -> dict[str, int]:
        if source.names is None:
            raise InputError(f"{source.name} needs a header that names its columns.")
        usual = {"node": names.NODES, "source": names.SOURCES, "target": names.TARGETS}
        found = find_named(source, {end: [{end}, usual[end]] for end in ends})
        found |= {} if (at := time_column(source, found)) is None else {"time": at}
        found = with_first_free(source, found, *ends)
        others = (at for at, name in enumerate(source.names) if name and at not in found.values())
        return {source.names[at]: at for at in others} | found

    return read_node_table(given, TextOptions(), choose, "")


def time_column(source: Source, taken: dict[str, int]) -> int | None:
    """The column with a time's name, or else the first of dates."""
    if (named := find_named(source, {"time": names.TIMES})) and named["time"] not in taken.values():
        return named["time"]
    free = (at for at in range(source.width) if at not in taken.values())
    return next((at for at in free if names.mostly(names.is_date, source.words(at))), None)


def find_named(source: Source, wanted: dict[str, list[set[str]]]) -> dict[str, int]:
    """For each role, the first column with a name from its earliest group that has one."""
    found: dict[str, int] = {}
    for role, groups in wanted.items():
        matches = (at for group in groups for at, key in enumerate(source.keys) if key in group)
        if (position := next((at for at in matches if at not in found.values()), None)) is not None:
            found[role] = position
    return found


def with_first_free(source: Source, found: dict[str, int], *roles: str) -> dict[str, int]:
    """Give the `roles` that no name has filled to the first columns that are left."""
    free = [at for at in range(source.width) if at not in found.values()]
    lacking = [role for role in roles if role not in found]
    if len(lacking) > len(free):
        raise InputError(f"{source.name} has {source.listing()}; add a column '{lacking[-1]}'.")
    return found | dict(zip(lacking, free, strict=False))
