"""A table as CSV, for standard output."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dynsbm_cli.tables.run import Rows, batches_of

# A spreadsheet would compute these. A sign or @ before one plain word or number (+4420, -3,
# @ada) can call nothing, and such ids are common, so they pass unchanged. Apostrophes already
# in front count too, which lets the guard be taken off again without doubt.
_FORMULA = r"'*(?:[=\t\r]|[-+@][\pL\pN_.]*[^\pL\pN_.])"


def csv_blocks(rows: Rows) -> Iterator[bytes]:
    """The header, then blocks of whole lines."""
    for number, table in enumerate(batches_of(rows)):
        if number == 0:
            yield f"{','.join(table.column_names)}\n".encode()
        for batch in table.to_batches(1 << 16):
            block = pa.BufferOutputStream()
            printable = pa.table(list(map(_printable, batch.columns)), batch.schema.names)
            csv.write_csv(printable, block, csv.WriteOptions(include_header=False))
            yield block.getvalue().to_pybytes()


def without_guard(text: pa.Array) -> pa.Array:
    """Text as it was before `csv_blocks` guarded it."""
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1")


def _zoned(column: pa.Array) -> pa.Array:
    """Through Python, since Arrow would need the system's zone files."""
    times, ending = column.dictionary_encode(), "Z" if column.type.tz == "UTC" else "%z"
    text = [
        f"{time.replace(tzinfo=None)}{time.strftime(ending)}"
        for time in times.dictionary.to_pylist()
    ]
    return pa.array(text, pa.string()).take(times.indices)


def _printable(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_timestamp(column.type) and column.type.tz:
        return _zoned(column)
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$", "")
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")
    return column
