"""Finding the member or the group that a user means, or the nearest matches."""

import difflib
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.report.grouped_run import GroupedRun
from dynsbm_cli.report.markup import exactly
from dynsbm_cli.runtime.errors import InputError

_MOST_MATCHES, _SHORTLIST, _MOST_PIECES = 5, 2000, 10


def find_members(run: GroupedRun, typed: str) -> np.ndarray:
    """By id, or else by name. In a bipartite run, an id may name one on each side."""
    known = [run.nodes["node"].cast(pa.string())]
    known += [] if run.personal_names is None else [run.personal_names]
    return _find(typed, known, "node")


def find_group(run: GroupedRun, typed: str) -> int:
    """By label, or else by name."""
    known = [run.groups["label"].cast(pa.string()), run.groups["name"]]
    return int(_find(typed, known, "group")[0])


def _find(typed: str, known: list[pa.ChunkedArray], what: str) -> np.ndarray:
    typed = unicodedata.normalize("NFC", typed.encode(errors="replace").decode().strip())
    for texts in known:
        if (rows := np.flatnonzero(pc.equal(texts, typed))).size:
            return rows
    near = sorted((match for texts in known for match in _scored(typed, texts)), reverse=True)
    matches = list(dict.fromkeys(f"'{exactly(text)}'" for _, text in near))[:_MOST_MATCHES]
    examples = ", ".join(f"'{exactly(text)}'" for text in known[0][:3].to_pylist())
    hint = f"the nearest are {', '.join(matches)}" if matches else f"it has ones like {examples}"
    raise InputError(f"The run has no {what} '{exactly(typed)}'; {hint}.")


def _scored(typed: str, texts: pa.ChunkedArray) -> list[tuple[float, str]]:
    """The texts that resemble `typed` or hold it, whatever their case and accents."""
    typed = _folded(typed)[:100]
    if len(texts) > _SHORTLIST:  # those with most of its pieces, and about its length
        lower, width = pc.utf8_lower(texts), max(2, len(typed) // _MOST_PIECES + 1)
        starts = np.linspace(0, max(len(typed) - width, 0), _MOST_PIECES).round().astype(int)
        pieces = {typed[start : start + width] for start in starts}
        score = sum(np.asarray(pc.match_substring(lower, piece)).view(np.int8) for piece in pieces)
        distance = np.abs(np.asarray(pc.utf8_length(texts)) - len(typed)) / 4 - score
        texts = texts.take(np.argpartition(distance, _SHORTLIST)[:_SHORTLIST])
    matcher, found = difflib.SequenceMatcher(b=typed), []
    for text in texts.to_pylist():
        matcher.set_seq1(folded := _folded(text[:100]))
        # The same letters in another order are the commonest slip.
        likeness = (matcher.ratio() + matcher.quick_ratio()) / 2 + (typed in folded) / 2
        found += [(likeness, text)] if likeness > 0.65 and text else []
    return found


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
