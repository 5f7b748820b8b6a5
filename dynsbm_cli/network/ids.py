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


def text_words(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of a string array, and the `words_of` its bytes."""
    offsets, data = text_buffers(text)
    padded = np.concatenate([data[: offsets[-1]], np.zeros(16, np.uint8)])
    return offsets, read_only(words_of(padded))


def words_of(data: np.ndarray) -> np.ndarray:
    """A view with the 8 bytes from each position as one number, for kernels to load at once."""
    return np.ndarray(len(data) - 7, "<u8", data, strides=(1,))


def is_filled(text: pa.Array) -> np.ndarray:
    offsets = text_buffers(text)[0]
    return offsets[1:] > offsets[:-1]


def read_only(array: np.ndarray) -> np.ndarray:
    """Arrow's arrays are read-only; if all are, a kernel compiles once."""
    view = array.view()
    view.flags.writeable = False
    return view


def tidy(text: pa.Array) -> pa.Array:
    """Trimmed, in composed Unicode, with plain spaces for the no-break ones of copied text."""
    offsets, data = text_buffers(text)
    if data[offsets[0] : offsets[-1]].max(initial=0) < 128 and _is_trimmed(offsets, data):
        return text
    import pyarrow.compute as pc

    text = pc.utf8_trim_whitespace(text)
    accented = pc.invert(pc.string_is_ascii(text)).fill_null(False)
    if not accented.true_count:
        return text
    distinct = text.filter(accented).dictionary_encode()
    words = pc.replace_substring(distinct.dictionary, "\N{NO-BREAK SPACE}", " ").to_pylist()
    composed = [unicodedata.normalize("NFC", word) for word in words]
    return pc.replace_with_mask(
        text, accented, pa.array(composed, text.type).take(distinct.indices)
    )


def plain_integers(text: pa.Array) -> np.ndarray | None:
    """The integers, if all of `text` is written as integers print: 7, not 007, +7 or 7.0."""
    if text.null_count or (len(text) and not text[0].as_py().lstrip("-").isdigit()):
        return None
    offsets, words = text_words(text)
    groups = min(-(-int(np.diff(offsets).max(initial=0)) // 8), 3)
    numbers, spare = np.empty(len(text), np.int64), np.empty(len(text), np.uint64)
    return numbers if _parse_integers(offsets, words, groups, spare, numbers) else None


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
def _parse_integers(
    offsets: np.ndarray, words: np.ndarray, groups: int, spare: np.ndarray, numbers: np.ndarray
) -> bool:
    """Eight digits at a time, in loops without branches, so that they vectorise."""
    U = np.uint64
    faults, signed = U(0), False
    for row in range(len(numbers)):
        spare[row] = words[np.uint32(offsets[row])]
    for row in range(len(numbers)):
        size, lead = offsets[row + 1] - offsets[row], spare[row] & U(0xFF)
        negative = lead == U(45)
        leading_zero = ((lead == U(48)) & (size > 1)) | (spare[row] & U(0xFFFF) == U(0x302D))
        faults |= U((size <= negative) | (size > 19 + negative) | leading_zero)
        signed |= negative
        numbers[row] = 0
    for after in range(8 * groups - 8, -8, -8):  # digits to the right of this group
        if groups > 1:
            for row in range(len(numbers)):
                spare[row] = words[np.uint32(max(offsets[row], offsets[row + 1] - after - 8))]
        for row in range(len(numbers)):
            left = offsets[row + 1] - offsets[row] - after
            word = spare[row] ^ U(0x3030303030303030)
            word ^= U(0x1D) * U((word & U(0xFF) == U(0x1D)) & (left <= 8))  # a sign counts as 0
            word = word << U(64 - 8 * min(left, 8) & 63) if left > 0 else U(0)
            faults |= (word | word + U(0x0606060606060606)) & U(0xF0F0F0F0F0F0F0F0)
            word = word * U(10 << 8 | 1) >> U(8) & U(0x00FF00FF00FF00FF)
            word = word * U(100 << 16 | 1) >> U(16) & U(0x0000FFFF0000FFFF)
            numbers[row] = U(numbers[row]) * U(10**8) + (word * U(10_000 << 32 | 1) >> U(32))
    for row in range(len(numbers) if signed or groups > 2 else 0):
        faults |= U(numbers[row] < 0)
        numbers[row] *= -1 if words[np.uint32(offsets[row])] & U(0xFF) == U(45) else 1
    return faults == 0


def positions_in(ids: pa.Array, wanted: pa.Array) -> np.ndarray:
    """Where each of `wanted` stands in `ids`, compared as text; -1 if it does not."""
    import pyarrow.compute as pc

    if ids.type != wanted.type:
        both_integers = pa.types.is_integer(ids.type) and pa.types.is_integer(wanted.type)
        common = pa.int64() if both_integers else pa.string()
        ids, wanted = ids.cast(common), wanted.cast(common)
    if len(ids) <= 8 * len(wanted):
        return np.array(pc.index_in(wanted, ids).fill_null(-1))
    among = np.flatnonzero(pc.is_in(ids, wanted))  # which hashes the shorter list
    return np.append(among, -1).astype(np.int32)[pc.index_in(wanted, ids.take(among)).fill_null(-1)]
