"""Users' ids: their one spelling, their order, and finding them among a network's nodes."""

import unicodedata

import numpy as np
import pyarrow as pa

from dynsbm_cli.runtime.jit import kernel

SIDES = ("source", "target")


def take(values: pa.Array, positions: np.ndarray) -> pa.Array:
    """`values.take`, without loading Arrow's compute functions for numbers and times."""
    plain = pa.types.is_integer(values.type) or pa.types.is_timestamp(values.type)
    if plain and not values.null_count:
        return pa.array(values.to_numpy()[positions], values.type)
    return values.take(positions)


def text_buffers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and bytes of a string array, read-only, as kernels take them."""
    _, offsets, data = text.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    data = np.frombuffer(data or b"", np.uint8)
    return read_only(offsets), read_only(data)


def read_only(array: np.ndarray) -> np.ndarray:
    """Arrow's arrays are read-only; if all are, a kernel compiles once."""
    view = array.view()
    view.flags.writeable = False
    return view


def tidy(text: pa.Array) -> pa.Array:
    """Trimmed, in composed Unicode."""
    offsets, data = text_buffers(text)
    if data[offsets[0] : offsets[-1]].max(initial=0) < 128 and _is_trimmed(offsets, data):
        return text
    import pyarrow.compute as pc

    text = pc.utf8_trim_whitespace(text)
    accented = pc.invert(pc.string_is_ascii(text)).fill_null(False)
    if not accented.true_count:
        return text
    distinct = text.filter(accented).dictionary_encode()
    composed = [unicodedata.normalize("NFC", word) for word in distinct.dictionary.to_pylist()]
    return pc.replace_with_mask(
        text, accented, pa.array(composed, text.type).take(distinct.indices)
    )


def plain_integers(text: pa.Array) -> np.ndarray | None:
    """The integers, if all of `text` is written as integers print: 7, not 007, +7 or 7.0."""
    numbers = np.empty(len(text), np.int64)
    plain = not text.null_count and _parse_integers(*text_buffers(text), numbers)
    return numbers if plain else None


def simplest(text: pa.Array) -> pa.Array:
    """Tidy text, as integers if that loses nothing."""
    numbers = plain_integers(text.drop_null())
    return text if numbers is None else text.cast(pa.int64())


@kernel
def _is_trimmed(offsets: np.ndarray, data: np.ndarray) -> bool:
    for row in range(len(offsets) - 1):
        first, end = offsets[row], offsets[row + 1]
        if first < end and (data[np.uint32(first)] <= 32 or data[np.uint32(end - 1)] <= 32):
            return False
    return True


@kernel
def _parse_integers(offsets: np.ndarray, data: np.ndarray, numbers: np.ndarray) -> bool:
    one, ten = np.uint64(1), np.uint64(10)
    for row in range(len(numbers)):
        first, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        if first == end:
            return False
        negative = data[first] == 45
        first += np.uint64(negative)
        if first == end or end - first > 19:
            return False
        if data[first] == 48 and (negative or end - first > one):
            return False
        value = np.uint64(0)
        while first < end:
            digit = np.uint64(data[first]) - np.uint64(48)
            if digit >= ten:
                return False
            value = value * ten + digit
            first += one
        if np.int64(value) < 0:
            return False
        numbers[row] = -np.int64(value) if negative else np.int64(value)
    return True


def positions_in(ids: pa.Array, wanted: pa.Array) -> np.ndarray:
    """Where each of `wanted` stands in `ids`, compared as text; -1 if it does not."""
    import pyarrow.compute as pc

    if ids.type != wanted.type:
        both_integers = pa.types.is_integer(ids.type) and pa.types.is_integer(wanted.type)
        common = pa.int64() if both_integers else pa.string()
        ids, wanted = ids.cast(common), wanted.cast(common)
    return np.array(pc.index_in(wanted, ids).fill_null(-1))
