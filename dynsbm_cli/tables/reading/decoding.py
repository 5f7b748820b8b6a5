"""From bytes to blocks of whole rows in UTF-8."""

import codecs
from collections.abc import Callable, Iterator

import numpy as np

from dynsbm_cli.runtime.errors import InputError

BLOCK_BYTES = 1 << 22
# In order of preference. Among all the world's code pages, a few accents cannot decide.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]


class TextBlocks:
    def __init__(self, read: Callable[[int], bytes], name: str, encoding: str | None) -> None:
        self._read, self._name = read, name
        self.encoding = encoding and _known(encoding)  # None while all has been ASCII

    def __iter__(self) -> Iterator[bytes]:
        rest = b""
        for number, block in enumerate(self._utf8()):
            if number == 0:
                block = block.removeprefix(codecs.BOM_UTF8)
                if block[:1024].count(0) > 3:
                    raise self._unreadable()
            end = whole_rows(block, open_quote=rest.count(b'"') % 2)
            if end:
                yield b"".join([rest, memoryview(block)[:end]])
            rest = block[end:] if end else rest + block
            if len(rest) > 16 * BLOCK_BYTES:
                raise InputError(f"{self._name} has a line of over 64 MB; name a table of rows.")
        if rest:
            yield rest + b"\n"

    def _utf8(self) -> Iterator[bytes]:
        decoder = None
        while block := self._read(BLOCK_BYTES):
            if not self.encoding and not block.isascii():
                self.encoding = self._detect(block)
            if self.encoding in (None, "utf-8"):
                yield block
                continue
            decoder = decoder or codecs.getincrementaldecoder(str(self.encoding))()
            try:
                yield decoder.decode(block, final=len(block) < BLOCK_BYTES).encode()
            except UnicodeError:
                raise InputError(
                    f"{self._name} is not {self.encoding} text; name its encoding with --encoding."
                ) from None

    def _detect(self, block: bytes) -> str:
        from charset_normalizer import from_bytes

        end = len(block)
        while len(block) == BLOCK_BYTES and end and block[end - 1] > 127:
            end -= 4  # a full block may end within a character
        found = from_bytes(block[:end], cp_isolation=_ENCODINGS, threshold=100)
        if not found:
            raise self._unreadable()
        return _known(min((match.encoding for match in found), key=_ENCODINGS.index))

    def _unreadable(self) -> InputError:
        return InputError(
            f"{self._name} is neither Parquet nor text in a usual encoding; if it is text, "
            "name its encoding with --encoding, as in utf-16-le."
        )


def count_byte(block: bytes, byte: bytes) -> int:
    """Ten times as quick as `bytes.count`, in slices that stay in the cache."""
    data, step = np.frombuffer(block, np.uint8), 1 << 17
    slices = (data[first : first + step] for first in range(0, len(data), step))
    return sum(int(np.count_nonzero(part == byte[0])) for part in slices)


def whole_rows(block: bytes, open_quote: int = 0) -> int:
    """Where the last whole row ends, or 0. A line break between quotes ends none."""
    ending = b"\n" if b"\n" in block else b"\r"
    last = end = block.rfind(ending) + 1
    if b'"' in block or open_quote:
        quotes = open_quote + count_byte(block, b'"') - block.count(b'"', end)
        while quotes % 2 and end and last - end < 1 << 20:
            end, later = block.rfind(ending, 0, end - 1) + 1, end
            quotes -= block.count(b'"', end, later)
        if quotes % 2 or not end:  # a lone quote inside a value
            return last
    return end


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(
            f"--encoding {encoding} is unknown; try utf-8, utf-16 or cp1252."
        ) from None
