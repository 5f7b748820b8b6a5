"""Delimited text. Arrow parses each clean block; any other goes through the normalising step."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from dynsbm_cli.network.ids import is_filled
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import TextOptions
from dynsbm_cli.tables.reading.batch import Batch, Column, Source, shown
from dynsbm_cli.tables.reading.layout import BadLine, Layout, delimiter_name, find_layout

_HEAD_BYTES = 1 << 16
_ESCAPED_QUOTE = re.compile(rb'\\"(?:[^",;|\t\r\n]|"\r?\n)')  # which no doubling of quotes gives
_SHAPE = str.maketrans("012345678", "999999999")


def open_delimited(
    lines: Iterator[bytes], name: str, facts: dict[str, Any], options: TextOptions
) -> Iterator[Source]:
    """Nothing, if the file has no rows."""
    blocks, start, layout = _whole_rows(lines), b"", None
    while not layout and len(start) < 1 << 24 and (block := next(blocks, None)):
        start += block
        for head in (start[: _rows_end(start[:_HEAD_BYTES])], start):
            try:
                layout = layout or find_layout(_lines(head, "replace"), options)
            except BadLine as fault:
                raise _refusal(name, 1, head, *fault.args) from None
    if not layout:
        return
    above = sum(
        len(line[0])
        for line in islice(re.finditer(rb"[^\r\n]*(\r?\n|\r)", start), layout.first_line)
    )
    facts |= {"delimiter": delimiter_name(layout.dialect.delimiter), "header": bool(layout.header)}
    parser = _Parser(name, layout, bool(layout.header) and start.startswith(b'"'))
    yield Source(
        name,
        facts,
        layout.header or ["?"] * layout.width,
        lambda at: pa.array([row[at] for row in layout.rows], pa.string()),
        partial(parser.batches, chain([start[above:]], blocks)),
    )


@dataclass(frozen=True)
class _Parser:
    name: str
    layout: Layout
    quotes_text: bool  # as R does, so that a bare NA is no text

    def batches(self, blocks: Iterator[bytes], wanted: list[int]) -> Iterator[Callable[[], Batch]]:
        first, none = self.layout.first_line + 1, [pa.array([], pa.string())] * len(wanted)
        yield partial(self._batch, none, [], +self.layout.skipped)
        for block in blocks:
            lines = _count(block, b"\n")
            if block.isspace() or (not lines and self._is_cut(block, wanted)):
                yield partial(
                    self._batch, none, [], {"cut" if block.strip() else "empty": lines or 1}
                )
            else:
                yield partial(self._parse, block, first, lines, wanted)
            first += lines

    def _is_cut(self, line: bytes, wanted: list[int]) -> bool:
        """Whether a last line with no end stops short of what the rows above it look like."""
        text = " ".join(line.decode(errors="replace").splitlines())
        cells, rows = self.layout.dialect.split(text), self.layout.rows
        if len(rows) < 10 or len(cells) != self.layout.width:
            return len(rows) >= 10 and 0 < len(cells) < self.layout.width
        own, above = cells[-1].translate(_SHAPE), {row[-1].translate(_SHAPE) for row in rows}
        begun = any(len(shape) >= 8 and shape.startswith(own) for shape in above) or not own
        return len(cells) - 1 in wanted and own not in above and begun

    def _parse(self, block: bytes, first: int, lines: int, wanted: list[int]) -> Batch:
        dialect, width = self.layout.dialect, self.layout.width
        if self.quotes_text and b"N" in block and _count(block, b'"') >= 2 * lines:
            block = re.sub(rb"NA(?<![^\s,;|]NA)(?![^\r\n\t,;|])", rb"\\N", block)
        if arrays := self._parse_clean(block, wanted):
            if len(arrays[0]) == lines and not _needs_care(block, dialect.comments):
                return self._batch(arrays, range(first, first + lines), {})
            if len(arrays[0]) < lines and len(arrays[0]) == len(starts := self._row_starts(block)):
                return self._batch(arrays, (first + starts).tolist(), {})
        skipped: Counter = Counter()
        numbers, values, text = [], [], _lines(block, "surrogateescape")
        try:
            for line, cells in dialect.seeing(text).records(text, skipped):
                if len(cells) < width or any(cells[width:]):
                    raise BadLine(
                        line,
                        f"with {len(cells)} of {width} columns; mend or remove the row, or give "
                        f"--delimiter if it is not {delimiter_name(dialect.delimiter)}",
                    )
                numbers.append(first + line)
                values += cells[:width]
            arrays = [pa.array(values[at::width], pa.string()) for at in wanted]
        except BadLine as fault:
            raise _refusal(self.name, first, block, *fault.args) from None
        except UnicodeEncodeError as error:
            line = numbers[values.index(error.object) // width] - first
            reason = "which is not UTF-8 text; mend it, or give --encoding"
            raise _refusal(self.name, first, block, line, reason) from None
        return self._batch(arrays, numbers, skipped)

    def _parse_clean(self, block: bytes, positions: list[int]) -> list[pa.Array] | None:
        """The columns, if each row is full."""
        if (delimiter := self.layout.dialect.delimiter) == " " and b"\t" in block:
            return None
        everything = list(map(str, range(self.layout.width)))
        # Between spaces, an empty value anywhere means a run of them.
        wanted = everything if delimiter == " " else sorted({str(column) for column in positions})
        types, accents = dict.fromkeys(wanted, pa.string()), not block.isascii()
        try:
            table = csv.read_csv(
                pa.BufferReader(block),
                csv.ReadOptions(use_threads=False, block_size=1 << 30, column_names=everything),
                csv.ParseOptions(delimiter=delimiter),
                csv.ConvertOptions(column_types=types, include_columns=wanted, check_utf8=accents),
            )
        except pa.ArrowInvalid:
            return None
        columns = {key: table[key].chunk(0) for key in wanted if table[key].num_chunks == 1}
        full = columns and all(is_filled(column).all() for column in columns.values())
        return [columns[str(position)] for position in positions] if full else None

    def _row_starts(self, block: bytes) -> np.ndarray:
        """The line on which each row begins, where values have several; none if in doubt."""
        data, dialect = np.frombuffer(block, np.uint8), self.layout.dialect
        quotes, ends, marks = (np.flatnonzero(data == ord(c)) for c in f'"\n{dialect.delimiter}')
        last = np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0)
        first, begins = np.append(0, last + 1)[:-1], np.append(0, ends + 1)
        if np.isin(data[begins[first]], list(b"#% ")).any() or ord(" ") in data[quotes[::2] - 1]:
            return first[:0]
        is_full = np.diff(np.searchsorted(marks, begins))[last] >= self.layout.width - 1
        suspects = (
            block[begins[a] : begins[b + 1]]
            for a, b in zip(first[is_full], last[is_full], strict=True)
            if a < b
        )
        return (
            first[:0]
            if any(dialect.has_stray_quote(_lines(row, "replace")) for row in suspects)
            else first
        )

    def _batch(self, arrays: list[pa.Array], lines: Sequence[int], skipped: dict) -> Batch:
        columns = [Column(array, lambda row: f"{self.name}, line {lines[row]}") for array in arrays]
        return Batch(columns, skipped)


def _whole_rows(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Blocks that end outside quotes, with a quote after a backslash written as two."""
    rest, escapes = b"", False
    for block in blocks:
        if b"\\" in block and (escapes := escapes or bool(_ESCAPED_QUOTE.search(block))):
            block = re.sub(rb'\\[\\"]', lambda pair: pair[0].replace(b'\\"', b'""'), block)
        block = rest + block
        end = _rows_end(block)
        yield from filter(None, [block[:end]])
        rest = block[end:]
    yield from filter(None, [rest])


def _rows_end(block: bytes) -> int:
    """Where the last whole row ends. A line break between quotes ends none."""
    last = end = block.rfind(b"\n") + 1
    quotes = b'"' in block and _count(block, b'"') - block.count(b'"', end)
    while quotes % 2 and end and last - end < 1 << 20:
        end, later = block.rfind(b"\n", 0, end - 1) + 1, end
        quotes -= block.count(b'"', end, later)
    return last if quotes % 2 or not end else end  # a lone quote inside a value


def _count(block: bytes, byte: bytes) -> int:
    """Ten times as quick as `bytes.count`, in slices that stay in the cache."""
    data, step = np.frombuffer(block, np.uint8), 1 << 17
    slices = (data[first : first + step] for first in range(0, len(data), step))
    return sum(int(np.count_nonzero(part == byte[0])) for part in slices)


def _needs_care(block: bytes, comments: tuple[str, ...]) -> bool:
    """Arrow knows no comments, and takes a quote after a space for text."""
    # Looking for one rare byte is far quicker than looking for two.
    starts = [start.encode() for start in comments if start[0].encode() in block]
    found = (before + start in block for start in starts for before in (b"\n", b"\r", b"\n "))
    spaced = b'"' in block and b" " in block and re.search(rb' "(?<=[\n ,;|\t] ")', block)
    return block[:80].lstrip().startswith(tuple(starts)) or any(found) or bool(spaced)


def _lines(block: bytes, errors: str) -> list[str]:
    return io.StringIO(block.decode(errors=errors), newline="").readlines()


def _refusal(name: str, first: int, block: bytes, line: int, reason: str) -> InputError:
    text = shown(block.splitlines()[line].decode(errors="replace"))
    return InputError(f"{name}, line {first + line} has {text}, {reason}.")
