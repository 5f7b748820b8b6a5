"""What a file holds is told by its first bytes, whatever its name says."""

import csv
import io
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import batched, chain
from typing import IO, Any
lazy import zipfile

import pyarrow as pa
lazy import python_calamine

from dynsbm_cli.network.limits import check_sheet, check_unpacked, expands_fast
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.batch import Source, reading
from dynsbm_cli.tables.reading.decoding import text_blocks
from dynsbm_cli.tables.reading.typed import open_frame, open_parquet
lazy from dynsbm_cli.tables.reading.delimited import open_delimited
lazy from dynsbm_cli.tables.reading.json_rows import open_json

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ": "lzma"}
_CODECS |= {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
_ZIP, _OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DEEPEST = 3  # containers in one another


def is_data(name: str) -> bool:
    return not name.lower().startswith((".", "_", "~$", "readme", "license", "thumbs.db"))


@dataclass
class Container:
    """One file that the user names, with all that it unpacks to."""

    options: ReadOptions
    wanted: str  # the name of the sheet to take, if there is one
    packed: int = 0  # bytes
    unpacked: int = 0

    def open(self, file: Any, name: str, depth: int = 0) -> Iterator[Source]:
        with reading(name, Exception if depth else OSError):  # each codec has its own errors
            magic = file.peek(512)
        if depth > _DEEPEST or magic.startswith(b"SQLite format") or magic[257:262] == b"ustar":
            raise InputError(f"{name} is a database, or a tar or nested archive; unpack its table.")
        codec = next((codec for start, codec in _CODECS.items() if magic.startswith(start)), None)
        blocks = partial(self._read, file, name, depth)
        if not codec and not magic.startswith((b"PAR1", b"ARROW1", _ZIP, _OLD_WORKBOOK)):
            facts = {"format": "text", "encoding": self.options.encoding}
            text = text_blocks(blocks, name, facts)
            first = next(text, b"")
            is_json = re.match(rb'(\s*(//|#|```).*\n)*\s*(\[\s*)?\{\s*"', first)
            opener = open_json if is_json else partial(open_delimited, options=self.options)
            yield from opener(chain([first], text), name, facts)
            return
        if depth or not file.seekable():  # none of these is read in one pass
            file = tempfile.TemporaryFile(prefix="dynsbm-")  # noqa: SIM115
            file.writelines(iter(partial(blocks, 1 << 20), b""))
            file.seek(0)
        self.packed = self.packed or os.fstat(file.fileno()).st_size
        if codec:
            yield from self.open(self._unpacked(file, codec, name), name, depth + 1)
        elif magic.startswith(b"PAR1"):
            yield from open_parquet(file, name)
        elif magic.startswith(b"ARROW1"):
            yield from open_frame(pa.ipc.open_file(file).read_all(), name)
        else:
            with reading(name, zipfile.BadZipFile, python_calamine.CalamineError):
                yield from (self._zip if magic.startswith(_ZIP) else self._sheet)(file, name, depth)

    def _read(self, file: IO[bytes], name: str, depth: int, size: int) -> bytes:
        with reading(name, Exception if depth else OSError):
            block = file.read(size)
        if depth:
            self.unpacked += len(block)
            check_unpacked(name, self.unpacked, self.packed)
        return block

    def _unpacked(self, file: IO[bytes], codec: str, name: str) -> IO[bytes]:
        """Skim a stream while it expands fast: to parse up to the limit takes far longer."""
        stream, before = import_module(f"compression.{codec}").open(file), self.unpacked
        while self._read(stream, name, 1, 1 << 20) and expands_fast(stream.tell(), file.tell()):
            pass
        self.unpacked = before
        stream.seek(0)
        return stream

    def _zip(self, file: IO[bytes], name: str, depth: int) -> Iterator[Source]:
        archive = zipfile.ZipFile(file)
        size, members = sum(entry.file_size for entry in archive.infolist()), archive.namelist()
        is_workbook = not {"[Content_Types].xml", "content.xml"}.isdisjoint(members)
        check_unpacked(name, size, self.packed, is_workbook)
        if is_workbook:
            yield from self._sheet(file, name, depth)
            return
        members = [m for m in members if not m.endswith("/") and all(map(is_data, m.split("/")))]
        for member in sorted(members):
            yield from self.open(archive.open(member), f"{name}/{member}", depth + 1)

    def _sheet(self, file: IO[bytes], name: str, depth: int) -> Iterator[Source]:
        """A workbook's sheet is read as the CSV file that it would be saved as."""
        file.seek(0)
        book = python_calamine.load_workbook(file)
        wanted = (self.options.sheet or self.wanted).casefold()
        titles = [title for title in book.sheet_names if title.casefold() == wanted]
        if not titles and self.options.sheet:
            titles = [title for at, title in enumerate(book.sheet_names, 1) if str(at) == wanted]
        elif not titles:
            visible = python_calamine.SheetVisibleEnum.Visible
            titles = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in titles]
        sheets = [sheet for sheet in sheets if sheet.height]
        sheets = [sheet for sheet in sheets if min(sheet.width, sheet.height) > 1] or sheets
        if len(sheets) != 1:
            remedy = "give --sheet" if self.wanted == "edges" else "save the table by itself"
            raise InputError(f"{name} has the sheets {', '.join(book.sheet_names)}; {remedy}.")
        check_sheet(name, sheets[0].height, sheets[0].width)
        facts = {"format": "workbook", "sheet": sheets[0].name}
        blocks = map(_as_csv, batched(sheets[0].iter_rows(), 50_000, strict=False))
        yield from open_delimited(blocks, name, facts, replace(self.options, delimiter=","))


def _as_csv(rows: tuple[list[Any], ...]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()
