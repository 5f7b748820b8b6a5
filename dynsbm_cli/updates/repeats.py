"""Telling new rows from those that a run has already had."""

from collections.abc import Callable, Iterable

import numpy as np

from dynsbm_cli.network.entries import Entries

type Batches = Callable[[], Iterable[Entries]]

_ROUNDING = 1e-6  # of a sum of float32 weights


def unseen(given: Batches, stored: Batches, T: int, directed: bool) -> list[Entries]:
    """The rows of `given` that `stored` lacks. Only snapshots that differ are held at once."""
    (theirs, held), (ours, _) = (_fingerprints(rows(), T, directed) for rows in (stored, given))
    fresh = [rows.where(~held[rows.snapshot]) for rows in given()]
    if (differs := held & (theirs != ours) & (ours != 0)).any():
        new, old = (
            Entries.joined([rows.where(differs[rows.snapshot]) for rows in batches()])
            for batches in (given, stored)
        )
        fresh.append(_difference(new, old, directed))
    return [rows for rows in fresh if len(rows.source)]


def _fingerprints(
    batches: Iterable[Entries], T: int, directed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each snapshot, a hash of its rows in any order, and whether it has any."""
    sums, held = np.zeros(T, np.uint64), np.zeros(T, bool)
    for rows in batches:
        np.add.at(sums, rows.snapshot, _with_weights(_pairs_at_times(rows, directed), rows))
        held[rows.snapshot] = True
    return sums, held


def _difference(new: Entries, old: Entries, directed: bool) -> Entries:
    """A weighted row is a repeat if one with its ends, time and weight is still unmatched."""
    ours, theirs = _pairs_at_times(new, directed), _pairs_at_times(old, directed)
    if new.weight is None or old.weight is None:
        return new.where(~np.isin(ours, theirs))
    fresh = ~np.isin(_numbered(_with_weights(ours, new)), _numbered(_with_weights(theirs, old)))
    # A file that lists all the pairs of some time again states their totals, which may have grown.
    restated = ~np.isin(np.asarray(new.moment), np.asarray(old.moment)[~np.isin(theirs, ours)])
    pair = np.unique(np.append(ours, theirs), return_inverse=True)[1]
    growth, unmatched = (
        np.bincount(pair, np.append(added, removed))[pair[: len(ours)]]
        for added, removed in ((new.weight, -old.weight), (new.weight * fresh, 0 * old.weight))
    )
    share = np.where(restated & fresh, growth / np.maximum(unmatched, 1e-300), fresh)
    return new._replace(weight=(new.weight * share).astype(np.float32)).where(share > _ROUNDING)


def _pairs_at_times(rows: Entries, directed: bool) -> np.ndarray:
    one, other = rows.source, rows.target
    if not directed:
        one, other = np.minimum(one, other), np.maximum(one, other)
    time = rows.snapshot if rows.moment is None else rows.moment.view(np.int64)
    return _mixed(_mixed(one.astype(np.uint64) << 32 | other.astype(np.uint64)) + time.astype("u8"))


def _with_weights(hashes: np.ndarray, rows: Entries) -> np.ndarray:
    return hashes if rows.weight is None else _mixed(hashes + rows.weight.view(np.uint32))


def _numbered(hashes: np.ndarray) -> np.ndarray:
    """Equal ones told apart as the first, the second and so on."""
    order = np.argsort(hashes, kind="stable")
    turn = np.empty(len(hashes), np.uint64)
    turn[order] = np.arange(len(order)) - np.searchsorted(hashes[order], hashes[order])
    return _mixed(hashes) + turn


def _mixed(words: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words = (words ^ words >> shift) * np.uint64(factor)
    return words ^ words >> 31
