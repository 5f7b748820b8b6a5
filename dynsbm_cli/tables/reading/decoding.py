"""From bytes to blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any
lazy from statistics import mode

lazy from charset_normalizer import from_bytes

from dynsbm_cli.runtime.errors import InputError

BLOCK_BYTES = 1 << 22
# In order of preference. Among all the world's code pages, a few accents cannot decide.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]


def text_blocks(read: Callable[[int], bytes], name: str, facts: dict[str, Any]) -> Iterator[bytes]:
    """A last line that has no end comes by itself. Fills in the `encoding` of `facts`."""
    rest, first = b"", True
    for block in _utf8(read, name, facts):
        block, first = block.removeprefix(codecs.BOM_UTF8) if first else block, False
        if block.find(b"\n", 0, -1) < 0 and b"\r" in block[:-2]:  # as old Macs end lines
            block = block.replace(b"\r", b"\n")
        if end := block.rfind(b"\n") + 1:
            yield b"".join([rest, memoryview(block)[:end]])
        rest = block[end:] if end else rest + block
        if len(rest) > 1 << 26:
            raise InputError(f"{name} has a line of over 64 MB; name a table of rows.")
    yield from filter(None, [rest])


def _utf8(read: Callable[[int], bytes], name: str, facts: dict[str, Any]) -> Iterator[bytes]:
    decoder, settled = None, bool(facts["encoding"])
    try:
        "".encode(encoding := codecs.lookup(facts["encoding"] or "utf-8").name)
        while block := read(BLOCK_BYTES):
            if not settled and not block.isascii():
                encoding = _encoding_of(block)
                settled = encoding != "cp1252"  # any bytes at all can be that
            facts["encoding"] = encoding
            if encoding != "utf-8":
                decoder = decoder or codecs.getincrementaldecoder(encoding)()
                block = decoder.decode(block, final=len(block) < BLOCK_BYTES).encode()
            if block[:1024].count(0) > 3:
                raise LookupError
            yield block
    except LookupError, ValueError:
        raise InputError(
            f"{name} is not {facts['encoding'] or 'UTF-8'} text, nor in another known format; "
            "name its encoding with --encoding, as in cp1252 or utf-16-le."
        ) from None


def _encoding_of(block: bytes) -> str:
    """By the commonest accent, so that one damaged character does not decide."""
    accents = (found[0] for found in islice(re.finditer(rb"[\x80-\xff]+", block), 200))
    wide = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    sample = block[:8] if wide else mode(accents)
    found = from_bytes(sample, cp_isolation=_ENCODINGS[0 if wide else 2 :], threshold=100)
    return codecs.lookup(min((match.encoding for match in found), key=_ENCODINGS.index)).name
