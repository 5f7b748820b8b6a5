"""JSON objects, one on each line or all in an array. Numbers stay text, as in a CSV file."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.reading.batch import Batch, Column, Source, reading

_LARGEST_ARRAY = 1 << 27  # bytes; an array is parsed whole
_parse = partial(json.loads, parse_int=str, parse_float=str, parse_constant=str)


def open_json(blocks: Iterator[bytes], name: str, facts: dict[str, Any]) -> Iterator[Source]:
    start = next(blocks)
    is_array = start.lstrip().startswith(b"[")
    while is_array and (block := next(blocks, None)):
        if len(start := start + block) > _LARGEST_ARRAY:
            raise InputError(f"{name} is an array of over 128 MB; write one object on each line.")
    with reading(name):
        array = dict(enumerate(_parse(start.decode(errors="replace")), 1)) if is_array else None
        head = array or _objects(start[: start.find(b"\n", 1 << 18) + 1 or None], name, 1)
        rows = list(head.values())[:1000]
        paths = list(dict.fromkeys(path for row in rows for path in _paths(row)))

    def read(block: bytes, first: int, wanted: list[int]) -> Batch:
        is_cut = not array and first > 1 and not block.endswith((b"\n", b"}")) and block.strip()
        with reading(name):
            found = array or ({} if is_cut else _objects(block, name, first))
            numbers, unit = list(found), "object" if array else "line"
            arrays = [_column(list(found.values()), paths[at]) for at in wanted]
        columns = [
            Column(values, lambda row: f"{name}, {unit} {numbers[row]}") for values in arrays
        ]
        return Batch(columns, {"cut": 1} if is_cut else {})

    def batches(wanted: list[int]) -> Iterator[Callable[[], Batch]]:
        first = 1
        for block in chain([start], blocks):
            yield partial(read, block, first, wanted)
            first += block.count(b"\n")

    facts["format"] = "json"
    yield Source(
        name, facts, list(map(".".join, paths)), lambda at: _column(rows, paths[at]), batches
    )


def _objects(block: bytes, name: str, first: int) -> dict[int, Any]:
    """By line."""
    numbered = enumerate(block.decode(errors="replace").split("\n"), first)
    lines = {number: line for number, line in numbered if line.lstrip()[:1] not in "/#`"}
    try:
        return dict(zip(lines, _parse(f"[{',\n'.join(lines.values())}]"), strict=True))
    except json.JSONDecodeError as error:
        line = list(lines)[error.lineno - 1]
        raise InputError(f"{name}, line {line} is no JSON object ({error.msg}); mend it.") from None


def _paths(value: Any) -> list[tuple[str, ...]]:
    if not isinstance(value, dict):
        return [()]
    return [(key, *path) for key, inner in value.items() for path in _paths(inner)]


def _column(values: list[Any], path: tuple[str, ...]) -> pa.Array:
    """Text, or lists of it."""
    for key in path:
        values = [value.get(key) if type(value) is dict else None for value in values]
    if list not in (kinds := set(map(type, values))):
        return pa.array(_texts(values) if kinds - {str} else values, pa.string())
    lists = [_texts(value if type(value) is list else [value]) for value in values]
    return pa.array(lists, pa.list_(pa.string()))


def _texts(values: list[Any]) -> list[str | None]:
    """An object or a flag is no id, time or weight."""
    return [value if type(value) is str else None for value in values]
