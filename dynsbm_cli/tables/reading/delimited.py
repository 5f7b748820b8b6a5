"""Delimited text. Arrow parses each clean block; any other goes through the normalising step."""

import io
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
from pyarrow import csv

from dynsbm_cli.network.ids import is_filled, text_buffers
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import TextOptions
from dynsbm_cli.tables.reading.batch import Batch, Column, shown
from dynsbm_cli.tables.reading.decoding import TextBlocks, count_byte, whole_rows
from dynsbm_cli.tables.reading.layout import Layout, UnclosedQuote, delimiter_name, find_layout

_HEAD_BYTES = 1 << 18


def open_delimited(
    read: Callable[[int], bytes], name: str, options: TextOptions
) -> "Delimited | None":
    """None if the file has no rows."""
    text = TextBlocks(read, name, options.encoding)
    blocks, start = iter(text), b""
    for block in blocks:
        start += block
        for head in (start[: whole_rows(start[:_HEAD_BYTES])], start):
            with _citing(name, 1, head):
                layout = find_layout(_lines(head), options)
            if layout:
                above = sum(map(len, head.splitlines(keepends=True)[: layout.first_line]))
                return Delimited(name, text, layout, chain([start[above:]], blocks))
    return None


class Delimited:
    def __init__(
        self, name: str, text: TextBlocks, layout: Layout, blocks: Iterator[bytes]
    ) -> None:
        self.name, self.names, self.width = name, layout.header, layout.width
        self._text, self._layout, self._blocks = text, layout, blocks

    @property
    def facts(self) -> dict[str, Any]:
        return {
            "format": "text",
            "delimiter": delimiter_name(self._layout.dialect.delimiter),
            "encoding": self._text.encoding or "utf-8",
            "header": self.names is not None,
        }

    def kind(self, position: int) -> pa.DataType:
        return pa.string()

    def sample(self, position: int) -> pa.Array:
        return pa.array([row[position] for row in self._layout.rows], pa.string())

    def batches(self, positions: list[int]) -> Iterator[Callable[[], Batch]]:
        first = self._layout.first_line + 1
        yield partial(
            self._batch, [pa.array([], pa.string())] * len(positions), [], +self._layout.skipped
        )
        for block in self._blocks:
            lines = _count_lines(block)
            yield partial(self._parse, block, first, lines, positions)
            first += lines

    def _parse(self, block: bytes, first: int, lines: int, positions: list[int]) -> Batch:
        arrays = self._parse_clean(block, lines, positions) if lines else None
        if arrays:
            return self._batch(arrays, range(first, first + lines), {})
        skipped: Counter = Counter()
        numbers, values = [], []
        with _citing(self.name, first, block):
            text = _lines(block)
            for line, cells in self._layout.dialect.seeing(text).records(text, skipped):
                if len(cells) != self.width and (
                    len(cells) < self.width or any(cells[self.width :])
                ):
                    raise self._ragged(first + line, cells)
                numbers.append(first + line)
                values += cells[: self.width]
        arrays = [pa.array(values[position :: self.width], pa.string()) for position in positions]
        return self._batch(arrays, numbers, skipped)

    def _parse_clean(self, block: bytes, lines: int, positions: list[int]) -> list[pa.Array] | None:
        """The columns, if each line is one full row that needs no care."""
        delimiter = self._layout.dialect.delimiter
        if _may_hold_comment(block, self._layout.dialect.comments) or (
            delimiter == " " and b"\t" in block
        ):
            return None
        everything = list(map(str, range(self.width)))
        # Between spaces, an empty value anywhere means a run of them.
        wanted = everything if delimiter == " " else sorted({str(column) for column in positions})
        try:
            table = csv.read_csv(
                pa.BufferReader(block),
                csv.ReadOptions(
                    column_names=everything, use_threads=False, block_size=len(block) + 1
                ),
                csv.ParseOptions(delimiter=delimiter),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()),
                    include_columns=wanted,
                    check_utf8=self._text.encoding is not None,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = dict(zip(wanted, map(_whole, table.columns), strict=True))
        if len(table) != lines or not all(is_filled(part).all() for part in columns.values()):
            return None
        if b'"' in block and b" " in block and any(map(_has_leading_space, columns.values())):
            return None  # after a space, Arrow takes a quote for text
        return [columns[str(position)] for position in positions]

    def _batch(self, arrays: list[pa.Array], lines: range | list[int], skipped: dict) -> Batch:
        name = self.name
        return Batch(
            [Column(array, lambda row: f"{name}, line {lines[row]}") for array in arrays], skipped
        )

    def _ragged(self, line: int, cells: list[str]) -> InputError:
        row = shown(self._layout.dialect.delimiter.join(cells))
        return InputError(
            f"{self.name}, line {line} has {row}, with {len(cells)} of {self.width} columns; mend "
            f"or remove the row, or give --delimiter if it is not {self.facts['delimiter']}."
        )


def _may_hold_comment(block: bytes, comments: tuple[str, ...]) -> bool:
    """Looking for one rare byte is far quicker than looking for two."""
    starts = [start.encode() for start in comments if start[0].encode() in block]
    return block.lstrip().startswith(tuple(starts)) or any(
        before + start in block for start in starts for before in (b"\n", b"\r", b"\n ")
    )


def _has_leading_space(text: pa.Array) -> bool:
    offsets, data = text_buffers(text)
    return bool((data.take(offsets[:-1]) == ord(" ")).any())


def _count_lines(block: bytes) -> int:
    return count_byte(
        block, b"\n" if block.find(b"\n", 0, -1) >= 0 or b"\r" not in block else b"\r"
    )


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _lines(block: bytes) -> list[str]:
    return io.StringIO(block.decode(), newline="").readlines()


@contextmanager
def _citing(name: str, first: int, block: bytes) -> Iterator[None]:
    try:
        yield
    except UnclosedQuote as error:
        line = block.splitlines()[error.args[0]].decode()
        raise InputError(
            f"{name}, line {first + error.args[0]} has {shown(line)}, with a quote that is never "
            "closed; close or remove it."
        ) from None
    except UnicodeDecodeError as error:
        number = first + block.count(b"\n", 0, error.start)
        raise InputError(
            f"{name}, line {number} is not UTF-8 text; name the file's encoding with --encoding."
        ) from None
