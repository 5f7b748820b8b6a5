"""Text that is not the id that it seems: a number as a float prints, a null, or a list."""

import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from dynsbm_cli.network.ids import plain_integers, text_buffers
from dynsbm_cli.runtime.jit import kernel

NULL_MARKERS = (r"\N", "NULL", "null", "(null)", "None", "NaN", "nan", "<NA>", "N/A", "#N/A")
ROUNDED = r"^\d[.,]\d+E\+[1-9]\d$|^\d(\.\d+)?e\+(1[6-9]|[2-9]\d)$|^[1-9]\d{16,}\.0$"
"""A long number after a spreadsheet or a float has lost its last digits."""

_AS_FLOAT = r"^-?(0|[1-9]\d*)\.00?$|^\d(\.\d+)?e\+(0\d|1[0-5])$"  # as pandas and R print integers
_MOST_COMPARED = 200_000  # ids
_MARKER_SIZES = np.zeros((256, 256), np.uint8)  # by the first two bytes
for _marker in (*NULL_MARKERS, "NA"):
    _MARKER_SIZES[ord(_marker[0]), ord(_marker[1])] = len(_marker)


def may_be_respelled(text: pa.Array) -> bool:
    """A quick look, which nearly all names pass."""
    return _any_suspect(*text_buffers(text), _MARKER_SIZES)


def respelled(words: pa.Array) -> pa.Array:
    """`7.0` as `7`, and null for a marker. `NA`, being a name too, is one only among integers."""
    floats = pc.match_substring_regex(words, _AS_FLOAT)
    integers = [f"{Decimal(word).normalize():f}" for word in words.filter(floats).to_pylist()]
    words = pc.replace_with_mask(words, floats, pa.array(integers, pa.string()))
    words = pc.if_else(pc.is_in(words, pa.array(["", *NULL_MARKERS])), None, words)
    without = pc.if_else(pc.equal(words, "NA"), None, words)
    others = without.drop_null()
    return without if len(others) and plain_integers(others) is not None else words


def list_among(ids: pa.Array) -> tuple[str, str] | None:
    """An id that seems to list others, and its separator: its parts are ids or mail addresses."""
    for separator in ";,|" if ids.type == pa.string() else "":
        if ord(separator) not in text_buffers(ids)[1]:
            continue
        cells = ids.filter(pc.match_substring(ids, separator)).to_pylist()
        cells = cells[:: len(cells) // 1000 + 1]
        parts = [[part.strip(" []{}'\"") for part in cell.split(separator)] for cell in cells]
        words = pa.array([word for some in parts for word in some], pa.string())
        known = set(words.filter(pc.is_in(words, ids)).to_pylist())
        known |= {word for some in parts for word in some if re.search(r"\w@\w", word)}
        # No name holds a semicolon or begins with a bracket, but "Smith, Jo" is one person.
        known |= {
            word
            for cell, some in zip(cells, parts, strict=True)
            for word in some
            if "; " in cell or cell[0] in "[{"
        }
        lists = [
            cell
            for cell, some in zip(cells, parts, strict=True)
            if len(known & set(some) - {""}) > 1
        ]
        if 2 * len(lists) > len(cells):
            return lists[0], separator
    return None


def lookalikes(ids: pa.Array) -> list[str]:
    """Two ids that differ only in case, in their letters' width or by a last period, if any do."""
    if ids.type != pa.string():
        return []
    keys = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(ids[:_MOST_COMPARED], "NFKC")), ".")
    key = keys.dictionary_encode().indices.to_numpy()
    alike = (
        ids.take(np.flatnonzero(key == shared)).unique()
        for shared in np.flatnonzero(np.bincount(key) > 1)[:100]
    )
    return next((some.to_pylist()[:2] for some in alike if len(some) > 1), [])


@kernel
def _any_suspect(offsets: np.ndarray, data: np.ndarray, marker_sizes: np.ndarray) -> bool:
    for row in range(len(offsets) - 1):
        first, size = np.uint32(offsets[row]), offsets[row + 1] - offsets[row]
        if size < 2:
            continue
        lead = data[first]
        if marker_sizes[lead, data[first + np.uint32(1)]] == size:
            return True
        if lead <= 57 and size > 2:  # it may be a number: look for .0, .00 or +12 at its end
            third, second, last = (
                data[first + size - 3],
                data[first + size - 2],
                data[first + size - 1],
            )
            if third == 43 or (last == 48 and (second == 46 or (second == 48 and third == 46))):
                return True
    return False
