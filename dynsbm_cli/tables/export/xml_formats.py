"""GEXF and GraphML, spelled a batch at a time. All text goes through `_escaped`."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.tables.export.graphs import Elements, Exportable, Periods

XML_START = '<?xml version="1.0" encoding="UTF-8"?>\n<!-- exported by dynsbm -->\n'

_DAY = 86_400_000_000  # microseconds
_ESCAPES = {ord(c): f"&#{ord(c)};" for c in "\t\n\r"} | str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
)
# XML 1.0 cannot hold these at all, so they are spelled out.
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in (*range(32), 0xFFFE, 0xFFFF)} | _ESCAPES
_SPECIAL = r'[\x00-\x1f&<>"\x{FFFE}\x{FFFF}]'

type Text = str | pa.Array


def gexf(graph: Exportable) -> Iterator[bytes]:
    """Version 1.2, whose periods include both their ends."""
    starts, ends = _bounds(graph.timeline)

    def during(element: str, periods: Periods, count: int, *more: Text) -> pa.Array:
        times = ' start="', starts.take(periods.first), '" end="', ends.take(periods.end - 1)
        offsets = np.searchsorted(periods.row, np.arange(count + 1)).astype(np.int32)
        each = _joined(f"<{element}", *more, *times, '"/>')
        return pc.binary_join(pa.ListArray.from_arrays(offsets, each), "")

    def spelled(element: str, batch: Elements, first_id: int) -> bytes:
        count, keys, values = _count(batch), batch.keys, list[Text]()
        if element == "edge":
            keys = {"id": pa.array(np.arange(count) + first_id), **keys, **batch.values}
        for key, name in enumerate(_gexf_attributes(batch)):
            if name in batch.changing:
                periods, path = batch.changing[name]
                marks = f' for="{key}" value="', _escaped(path), '"'
                values.append(during("attvalue", periods, count, *marks))
            else:
                value = _escaped(batch.values[name])
                values.append(_joined(f'<attvalue for="{key}" value="', value, '"/>'))
        spells = during("spell", batch.periods, count)
        parts = (
            _wrapped("attvalues", _joined(*values) if values else ""),
            _wrapped("spells", spells),
        )
        return _lines(f"<{element}", *_pairs(keys), ">", *parts, f"</{element}>\n")

    (vertex, vertices), (edge, edges) = _peeked(graph.vertices), _peeked(graph.edges)
    # Gephi reads times of day under "date" too, and networkx knows no "dateTime".
    timeformat = "date" if graph.timeline.grid.clock.calendar else "double"
    yield (
        f'{XML_START}<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'
        f'<graph mode="dynamic" defaultedgetype="{_kind(graph)}" timeformat="{timeformat}">\n'
        f"{_declared('node', vertex)}{_declared('edge', edge)}"
    ).encode()
    for element, batches in (("node", vertices), ("edge", edges)):
        yield f"<{element}s>\n".encode()
        written = 0
        for batch in batches:
            yield spelled(element, batch, written)
            written += _count(batch)
        yield f"</{element}s>\n".encode()
    yield b"</graph>\n</gexf>\n"


def _gexf_attributes(batch: Elements) -> dict[str, pa.Array]:
    """An edge's weight is no attribute in GEXF."""
    fixed = batch.values if "id" in batch.keys else {}
    return fixed | {name: path for name, (_, path) in batch.changing.items()}


def _declared(element: str, batch: Elements) -> str:
    text = ""
    for mode in ("static", "dynamic"):
        lines = [
            f'<attribute id="{key}" title="{name.translate(_ESCAPES)}" type="{_type(values)}"/>\n'
            for key, (name, values) in enumerate(_gexf_attributes(batch).items())
            if (name in batch.changing) == (mode == "dynamic")
        ]
        if lines:
            text += f'<attributes class="{element}" mode="{mode}">\n{"".join(lines)}</attributes>\n'
    return text


def graphml(graph: Exportable) -> Iterator[bytes]:
    """GraphML has no time: each element has its latest values, and when it is first and last."""
    starts, _ = _bounds(graph.timeline)

    def data(batch: Elements) -> dict[str, pa.Array]:
        row, first, end = batch.periods
        low, high = (np.searchsorted(row, np.arange(_count(batch)), s) for s in ("left", "right"))
        shown = {"label": batch.keys["label"]} if "label" in batch.keys else {}
        seen = {"first": np.append(first, 0)[low], "last": np.append(end - 1, 0)[high - 1]}
        times = {name: starts.take(pa.array(t, mask=low == high)) for name, t in seen.items()}
        return shown | times | batch.values

    (vertex, vertices), (edge, edges) = _peeked(graph.vertices), _peeked(graph.edges)
    declared = (
        f'<key id="{element}{key}" for="{element}" attr.name="{name.translate(_ESCAPES)}" '
        f'attr.type="{_type(values)}"/>\n'
        for element, batch in (("node", vertex), ("edge", edge))
        for key, (name, values) in enumerate(data(batch).items())
    )
    yield (
        f'{XML_START}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n{"".join(declared)}'
        f'<graph edgedefault="{_kind(graph)}">\n'
    ).encode()
    for element, batches in (("node", vertices), ("edge", edges)):
        for batch in batches:
            keys = {name: values for name, values in batch.keys.items() if name != "label"}
            values = (
                _joined(f'<data key="{element}{key}">', _escaped(column), "</data>")
                for key, column in enumerate(data(batch).values())
            )
            yield _lines(f"<{element}", *_pairs(keys), ">", *values, f"</{element}>\n")
    yield b"</graph>\n</graphml>\n"


def _bounds(timeline: Timeline) -> tuple[pa.Array, pa.Array]:
    """Each snapshot's first and last moment: a day, a millisecond, or the numbers' last digit."""
    grid, starts = timeline.grid, timeline.ticks
    after = grid.start(grid.index(starts) + 1)
    if not grid.clock.calendar:
        return _escaped(grid.clock.array(starts)), _escaped(grid.clock.array(after - 1))
    wall = np.concatenate([grid.clock.wall(starts), grid.clock.wall(after)])
    if (wall % _DAY).any():
        moments = np.concatenate([starts, after - 1]).astype("M8[us]")
        text = np.datetime_as_string(moments, "ms", "UTC" if grid.clock.zone else "naive")
    else:
        text = np.datetime_as_string((wall // _DAY).astype("M8[D]") - np.repeat([0, 1], len(after)))
    return pa.array(text[: len(starts)]), pa.array(text[len(starts) :])


def _escaped(values: pa.Array) -> pa.Array:
    if values.type != pa.string():
        return values.cast(pa.string())
    special = pc.match_substring_regex(values, _SPECIAL).fill_null(False)
    safe = [text.translate(_ESCAPES) for text in values.filter(special).to_pylist()]
    return pc.replace_with_mask(values, special, pa.array(safe, pa.string())) if safe else values


def _joined(*parts: Text) -> pa.Array:
    """Empty wherever a part is null."""
    return pc.binary_join_element_wise(*parts, "").fill_null("")


def _wrapped(element: str, inside: Text) -> Text:
    """The schema allows no empty list."""
    if isinstance(inside, str):
        return inside
    return _joined(f"<{element}>", pc.if_else(pc.equal(inside, ""), None, inside), f"</{element}>")


def _pairs(keys: dict[str, pa.Array]) -> Iterator[Text]:
    for name, values in keys.items():
        yield from (f' {name}="', _escaped(values), '"')


def _lines(*parts: Text) -> bytes:
    lines = _joined(*parts)
    whole = pa.ListArray.from_arrays([0, len(lines)], lines)
    return pc.binary_join(whole, "")[0].as_buffer().to_pybytes()


def _peeked(batches: Iterable[Elements]) -> tuple[Elements, Iterator[Elements]]:
    first = next(rest := iter(batches))
    return first, chain([first], rest)


def _count(batch: Elements) -> int:
    return len(next(iter(batch.keys.values())))


def _kind(graph: Exportable) -> str:
    return "directed" if graph.directed else "undirected"


def _type(values: pa.Array) -> str:
    if pa.types.is_integer(values.type):
        return "long"
    return "double" if pa.types.is_floating(values.type) else "string"
