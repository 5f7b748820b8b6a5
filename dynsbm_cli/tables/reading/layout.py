"""The layout of a text table: its delimiter, comments, title and header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

lazy from clevercsv import Detector

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import TextOptions
from dynsbm_cli.tables.reading import names

MARKERS = "#%"
_DELIMITERS = {"comma": ",", "tab": "\t", "\\t": "\t", "semicolon": ";", "space": " ", "bar": "|"}
_SAMPLE_ROWS, _MOST_TITLE_ROWS = 1000, 20

csv.field_size_limit(1 << 26)
_reader = partial(csv.reader, skipinitialspace=True)

type Record = tuple[int, list[str]]
"""A row's first line, counted from 0, and its trimmed values."""


class BadLine(Exception):
    """Its arguments are the line, and what is wrong with it."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    comments: tuple[str, ...] = tuple(MARKERS)  # how comment lines begin

    def seeing(self, lines: list[str]) -> Dialect:
        """A marker that begins ids in `lines` starts a comment only before a space."""
        comments = set(self.comments)
        for marker in _markers_of_ids(lines, self):
            comments = comments - {marker} | {marker + after for after in f" \r\n{marker}"}
        return Dialect(self.delimiter, tuple(sorted(comments)))

    def split(self, line: str) -> list[str]:
        return next(Dialect(self.delimiter, ()).records([line], Counter()), (0, []))[1]

    def records(self, lines: list[str], skipped: Counter) -> Iterator[Record]:
        """The one normalising step: whatever Arrow cannot parse goes through here."""
        first = 0
        row: list[str] = []  # the lines of the row being parsed

        def feed() -> Iterator[str]:
            nonlocal first
            for number, line in enumerate(lines):
                if not row and line.lstrip().startswith(self.comments):
                    skipped["comment"] += 1
                    continue
                if self.delimiter == " ":
                    line = line.replace("\t", " ").strip()
                first = first if row else number
                row.append(line)
                yield line

        for cells in _reader(feed(), delimiter=self.delimiter):
            parts = [cells]
            if len(row) > 1 and self.has_stray_quote(row):
                if self.delimiter != "\t":
                    raise BadLine(first, "with a quote that is never closed; close or remove it")
                # Between tabs, quoting is not the custom: each line is a row.
                parts = [re.sub(r'(?<![^\t])"([^\t]*)"(?!\S)', r"\1", x).split("\t") for x in row]
            row.clear()
            for number, part in enumerate(parts, first):
                if any(cells := list(map(str.strip, part))):
                    yield number, cells
                else:
                    skipped["empty"] += 1

    def has_stray_quote(self, lines: list[str]) -> bool:
        """Whether a value of several lines is not closed well, or has swallowed rows."""
        try:
            row = next(_reader(lines, delimiter=self.delimiter, strict=True))
        except csv.Error:
            return True
        inner = [line.strip().split(self.delimiter) for line in lines[1:] if line.strip()]
        timelike = [at for at, cell in enumerate(row) if names.is_timelike(cell)]
        return len(row) > 2 and all(
            len(cells) >= len(row) and all(names.is_timelike(cells[at]) for at in timelike[:1])
            for cells in inner
        )


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    header: list[str] | None
    width: int
    first_line: int  # of the rows, counted from 0
    rows: list[list[str]]  # a sample
    skipped: Counter = field(default_factory=Counter)  # lines above the rows


def find_layout(lines: list[str], options: TextOptions) -> Layout | None:
    """From a file's first lines. None if they hold no row."""
    delimiter = _given_delimiter(options.delimiter) or _detect_delimiter(lines)
    dialect = Dialect(delimiter).seeing(lines[:_SAMPLE_ROWS])
    records = list(islice(dialect.records(lines, Counter()), _SAMPLE_ROWS))
    if not records:
        return None
    width = Counter(len(cells) for _, cells in reversed(records)).most_common(1)[0][0]
    top = _top_row(records, width, options.header is not False)
    first, body = records[top][1], [cells for _, cells in records[top + 1 :] if len(cells) == width]
    header: list[str] | None = None
    if _is_header(first, body) if options.header is None else options.header:
        if not records[top + 1 :]:
            return None
        header, top = _fitted(first, body, width), top + 1
    elif options.header is None:
        header = _commented_header(lines[: records[top][0]], dialect, width)
    if header is None:  # then a short first row is a fault, not a title
        top = next((row for row in range(top) if _holds_data(records[row][1])), top)
    width, first_line = len(header) if header else width, records[top][0]
    skipped: Counter = Counter()
    above = len(list(dialect.records(lines[:first_line], skipped)))
    skipped["title"] = max(above - bool(header), 0)
    rows = [cells[:width] for _, cells in records[top:] if len(cells) >= width]
    return Layout(dialect, header, width, first_line, rows, skipped)


def delimiter_name(delimiter: str) -> str:
    return next((name for name, char in _DELIMITERS.items() if char == delimiter), delimiter)


def _given_delimiter(text: str | None) -> str | None:
    delimiter = text and _DELIMITERS.get(text.lower(), text)
    if delimiter and (len(delimiter.encode()) > 1 or delimiter in '"\r\n'):
        raise InputError(f"--delimiter {text} is not usable; give one character, or tab or space.")
    return delimiter


def _detect_delimiter(lines: list[str]) -> str:
    # What stands in quotes, line breaks and all, says nothing of the delimiter.
    text = re.sub(r'(?<![^\s,;|])"(?:[^"\t]|"")*+"', "x", "".join(lines[:_SAMPLE_ROWS]))
    rows = [re.sub("[ \0]+", " ", line).strip(" ") for line in text.splitlines()]
    rows = ([row for row in rows if row and row[0] not in MARKERS] or rows)[:40]
    if re.fullmatch(r"[.\d\s]*", "".join(rows)) and any(" " in row for row in rows):
        return " "  # network archives mix spaces with tabs
    # Every row holds the delimiter; the comma of "Smith, Ann" is missing from the header.
    holding = {char: sum(char in row for row in rows) for char in ",\t;|"}
    most = max(*holding.values(), len(rows) / 2)
    candidates = [char for char, count in holding.items() if count == most]
    candidates += " " * (sum(" " in row for row in rows) > most)
    found = candidates[1:] and Detector().detect("\n".join(rows[-30:]), delimiters=candidates)
    return (found and found.delimiter) or [*candidates, ","][0]


def _markers_of_ids(lines: list[str], dialect: Dialect) -> Iterator[str]:
    """The markers that begin ids here, as in hashtags, as opposed to rows commented out."""
    for marker in MARKERS:
        begins_id = re.compile(rf"{marker}[^\s{marker}]").match
        rows = [dialect.split(line) for line in lines if marker in line]
        rows = [cells for cells in rows if len(cells) > 1 and any(map(names.is_timelike, cells))]
        marked = [cells[0][1:] for cells in rows if len(cells) > 2 and begins_id(cells[0])]
        as_source = len(marked) > min(max(2, len(lines) // 10), len(lines) // 2)
        if as_source:
            unmarked = set(re.split(r"[\s,;|]", "".join(lines)))
            as_source = not names.mostly(unmarked.__contains__, marked)
        if as_source or any(begins_id(cells[1]) and cells[0] != marker for cells in rows):
            yield marker


def _known_names(cells: list[str]) -> int:
    return len({names.key(cell) for cell in cells} & names.KNOWN)


def _holds_data(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) > 1 or bool(names.is_number(filled[0]))


def _top_row(records: list[Record], width: int, seek_header: bool) -> int:
    """The first record below any title."""
    rows = [cells for _, cells in records[:_MOST_TITLE_ROWS]]
    for number, cells in enumerate(rows if seek_header else []):
        if _known_names(cells) >= 2 and not any(map(names.is_timelike, cells)):
            return number
        ends = [row[-1] for row in rows[number : number + 2] if len(row) == width]
        if len(ends) == 2 and all(map(names.is_timelike, ends)):  # the rows have begun
            break
    full = (len(cells) >= width - 1 and (width == 1 or _holds_data(cells)) for cells in rows)
    return next((number for number, is_full in enumerate(full) if is_full), 0)


def _is_header(first: list[str], body: list[list[str]]) -> bool:
    """A header has usual names, or words above the columns of numbers and dates."""
    columns = [list(column[:200]) for column in zip(*body, strict=True)]
    pairs = zip(first, columns, strict=False)
    above = [cell for cell, column in pairs if names.mostly(names.is_timelike, column)]
    recurs = any(cell and cell in column for cell, column in zip(first, columns, strict=False))
    if _known_names([cell for cell in first if len(cell) > 1]) >= 2:
        return True
    if any(map(names.is_timelike, above or first)):
        return False
    return bool(_known_names(first) or above) and (not recurs or _known_names(first) >= 2)


def _fitted(header: list[str], body: list[list[str]], width: int) -> list[str]:
    """The header, less a closing delimiter, and with a name for R's column of row numbers."""
    while not header[-1] and len(header) > width:
        header = header[:-1]
    numbered = [cells[0] for cells in body] == [str(row + 1) for row in range(len(body))]
    if len(header) == width - 1 and numbered and any(cells[-1] for cells in body):
        return ["", *header]
    return header


def _commented_header(above: list[str], dialect: Dialect, width: int) -> list[str] | None:
    """Names in a comment, as in "# source target time"."""
    for line in reversed(above):
        cells = dialect.split(re.sub(rf"(?i)^[{MARKERS}]*(fields:?\s)?", "", line.strip()))
        if len(cells) == width and _known_names(cells) >= 2:
            return cells
    return None
