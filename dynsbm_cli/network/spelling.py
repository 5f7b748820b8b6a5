"""Text that is not the id that it seems: a number as a float prints, a null, or a list."""

import re
from collections import Counter
from decimal import Decimal

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from dynsbm_cli.network.ids import plain_integers, text_buffers
from dynsbm_cli.runtime.jit import kernel

NULL_MARKERS = (r"\N", "NULL", "null", "(null)", "None", "NaN", "nan", "<NA>", "N/A", "#N/A", "-")
_NULL_AMONG_NUMBERS = ("NA", ".", "?")  # elsewhere, NA may be a name
ROUNDED = r"^\d[.,]\d+E\+[1-9]\d$|^\d(\.\d+)?e\+(1[6-9]|[2-9]\d)$|^[1-9]\d{16,}\.0$"
"""A long number after a spreadsheet or a float has lost its last digits."""

# Integers as pandas, R and SQL's decimals print them. Three zeros may be a thousand.
_AS_FLOAT = r"^-?(0|[1-9]\d*)[.,](00?|0{4,})$|^\d(\.\d+)?e\+(0\d|1[0-5])$"
_PLUS, _COMMA, _POINT, _ZERO, _EQUALS = b"+,.0="
_MOST_COMPARED = 200_000  # ids
_MARKER_SIZES = np.zeros((256, 256), np.uint8)  # by the first and the last byte
for _marker in (*NULL_MARKERS, *_NULL_AMONG_NUMBERS):
    _MARKER_SIZES[ord(_marker[0]), ord(_marker[-1])] |= 1 << len(_marker)


def may_be_respelled(text: pa.Array) -> bool:
    """A quick look, which nearly all names pass."""
    return _any_suspect(*text_buffers(text), _MARKER_SIZES)


def respelled(words: pa.Array) -> pa.Array:
    """`7.0` as `7`, a spreadsheet's `="007"` as `007`, and null for a marker."""
    words = pc.replace_substring_regex(words, r'^="([^"]+)"$', r"\1")
    floats = pc.match_substring_regex(words, _AS_FLOAT)
    numbers = (Decimal(word.replace(",", ".")) for word in words.filter(floats).to_pylist())
    integers = pa.array([f"{number:f}".partition(".")[0] for number in numbers], pa.string())
    words = pc.replace_with_mask(words, floats, integers)
    words = pc.if_else(pc.is_in(words, pa.array(["", *NULL_MARKERS])), None, words)
    without = pc.if_else(pc.is_in(words, pa.array(_NULL_AMONG_NUMBERS)), None, words)
    others = without.drop_null()
    return without if len(others) and plain_integers(others) is not None else words


def list_among(ids: pa.Array) -> tuple[str, str] | None:
    """An id that seems to list others, and its separator."""
    for separator in ";,| " if ids.type == pa.string() else "":
        if ord(separator) not in text_buffers(ids)[1]:
            continue
        cells = ids.filter(pc.match_substring(ids, separator))
        cells = cells.take(np.arange(0, len(cells), len(cells) // 1000 + 1)).to_pylist()
        parts = {cell: {part.strip(" []{}'\"") for part in cell.split(separator)} for cell in cells}
        uses = Counter(part for some in parts.values() for part in some if part)
        words = pa.array(list(uses), pa.string())
        # "Smith, Jo" and "Jo Smith" are one person, so a part must show that it is an id.
        known = {
            word
            for word, count in uses.items()
            if re.search(r"\w@\w", word) or (separator == ";" and count > 1)
        }
        known.update(words.filter(pc.is_in(words, ids)).to_pylist() if separator != " " else ())
        lists = [cell for cell in cells if len(parts[cell] & known) > 1 or cell[:2] in ("['", '["')]
        if 2 * len(lists) > len(cells):
            return lists[0], separator.strip() or "space"
    return None


def lookalikes(ids: pa.Array) -> list[str]:
    """Two ids that differ only in case, width, a last period or the name before an address."""
    if ids.type != pa.string():
        return []
    keys = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(ids[:_MOST_COMPARED], "NFKC")), ".")
    keys = pc.replace_substring_regex(keys, r"^.*<(.+@.+)>$", r"\1")
    key = keys.dictionary_encode().indices.to_numpy()
    alike = (
        ids.take(np.flatnonzero(key == shared)).unique()
        for shared in np.flatnonzero(np.bincount(key) > 1)[:100]
    )
    return next((some.to_pylist()[:2] for some in alike if len(some) > 1), [])


@kernel
def _any_suspect(offsets: np.ndarray, data: np.ndarray, marker_sizes: np.ndarray) -> bool:
    one = np.uint32(1)
    for row in range(len(offsets) - 1):
        first, end = np.uint32(offsets[row]), np.uint32(offsets[row + 1])
        if first == end:
            continue
        last = end - one
        if end - first < 8 and marker_sizes[data[first], data[last]] >> (end - first) & 1:
            return True
        if data[first] <= _EQUALS and end - first > 2:  # it may be a number, or a formula
            before = last
            while before > first and data[before] == _ZERO:
                before -= one
            if data[first] == _EQUALS or data[last - one - one] == _PLUS:
                return True
            if before < last and (data[before] == _POINT or data[before] == _COMMA):
                return True
    return False
