"""Births and splits of blocks. Ends and merges are the same with time reversed.

A fit with a fixed K has labels to spare when there are fewer blocks. It leaves one nearly empty
or cuts a block in arbitrary halves, so for fitted labels the ties must bear out each finding.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dynsbm_cli.impact.likeness import SPAN, Likeness

_FEWEST_MEMBERS = 3
_NEARLY_EMPTY = 0.1  # of a block's usual share of the active nodes
_RENEWED = 0.4  # of its usual share of members who were there already
_SMALLEST_PART = 0.1  # of a block that splits
_BLUR = 2  # a fit dates each member's move only this well
_SETTLING = 2  # snapshots that must come before a finding


class Origin(NamedTuple):
    snapshot: int
    parent: int  # -1 for a birth
    block: int
    p_value: float


@dataclass(frozen=True)
class History:
    labels: np.ndarray  # T × N
    active: np.ndarray  # T × N
    sizes: np.ndarray  # T × K: active members
    likeness: Likeness | None  # given labels are taken at their word

    def reversed(self) -> "History":
        likeness = self.likeness and self.likeness.reversed()
        return History(self.labels[::-1], self.active[::-1], self.sizes[::-1], likeness)

    @cached_property
    def first_seen(self) -> np.ndarray:
        return self.active.argmax(0)

    @cached_property
    def populated(self) -> np.ndarray:
        shares = self.sizes / np.maximum(self.sizes.sum(1, keepdims=True), 1)
        usual = np.sort(shares, 0)[-min(3, len(shares))]
        return (self.sizes >= _FEWEST_MEMBERS) & (shares >= _NEARLY_EMPTY * usual)

    def sources(self, earlier: int, later: int) -> tuple[np.ndarray, np.ndarray]:
        """The two labels of the nodes active at `later`; the first is -1 for a newcomer."""
        here = self.active[later] & (self.labels[later] >= 0)
        was = np.where(self.first_seen <= earlier, self.labels[earlier], -1)
        return was[here].astype(np.int64), self.labels[later, here]

    def flows(self, t: int) -> np.ndarray:
        """(K + 1) × K: the members who passed from each block to each; newcomers are last."""
        K = self.sizes.shape[1]
        was, now = self.sources(max(t - _BLUR, 0), min(t + _BLUR - 1, len(self.labels) - 1))
        return np.bincount(was % (K + 1) * K + now, minlength=(K + 1) * K).reshape(K + 1, K)


def find_origins(history: History) -> list[Origin]:
    """Each finding once, with its own p-value."""
    found: list[Origin] = []
    fresh = (_explain(history, *start) for start in (*_emerging(history), *_renewed(history)))
    for origin in (*filter(None, fresh), *_parting(history)):
        if not any(_same(origin, other) for other in found):
            found.append(origin)
    return found


def _same(one: Origin, other: Origin) -> bool:
    blocks = {one.parent, one.block} == {other.parent, other.block}
    return abs(one.snapshot - other.snapshot) <= _BLUR and (blocks or one.block == other.block)


def _emerging(history: History) -> Iterator[tuple[int, int, float]]:
    """Labels that fill up after being nearly empty: since the start, or for long."""
    populated, sizes = history.populated, history.sizes
    for t, block in np.argwhere(populated[1:] & ~populated[:-1]) + np.array([1, 0]):
        before, after = slice(max(t - SPAN, 0), t), slice(t, t + SPAN)
        if (
            t >= _SETTLING
            and not populated[before, block].any()
            and populated[after, block].mean() > 0.5
        ):
            early, late = sizes[before].sum(0), sizes[after].sum(0)
            share = early.sum() / (early.sum() + late.sum())
            yield t, block, _chance_of_so_few(early[block], early[block] + late[block], share)


def _renewed(history: History) -> Iterator[tuple[int, int, float]]:
    """Labels that pass to new members."""
    (T, K), sizes = history.sizes.shape, history.sizes
    stayed = np.zeros((T, K))
    for t in range(_BLUR, T):
        was, now = history.sources(t - _BLUR, t)
        stayed[t] = np.bincount(now[was == now], minlength=K)
    rest = sizes.sum(1, keepdims=True) - sizes
    of_others = (stayed.sum(1, keepdims=True) - stayed + 1) / (rest + 1)
    usual = np.minimum(stayed[_BLUR:].sum(0) / (sizes[_BLUR:].sum(0) + 1), of_others).clip(max=0.95)
    low = history.populated & (stayed < _RENEWED * usual * sizes) & (usual > 0.5)
    low[:_SETTLING] = False
    for t, block in np.argwhere(low[1:] & ~low[:-1]) + np.array([1, 0]):
        if history.populated[t - _BLUR : t, block].any():
            yield t, block, _chance_of_so_few(stayed[t, block], sizes[t, block], usual[t, block])


def _explain(history: History, t: int, block: int, p_value: float) -> Origin | None:
    """A new block is a split if most of it left one other, and else a birth."""
    flows, after = history.flows(t), slice(t, t + SPAN)
    others = (np.arange(flows.shape[1]) != block) & (history.populated[after].mean(0) > 0.5)
    if history.likeness and not history.likeness.distinct(after)[block, others].any():
        return None
    parent = int(flows[:-1, block].argmax())
    if parent == block or 2 * flows[parent, block] <= flows[:, block].sum():
        lone = not history.likeness or history.likeness.distinct(after)[block, others].all()
        return Origin(t, -1, block, p_value) if lone else None
    left = flows[parent] * (np.arange(flows.shape[1]) != block)
    if left.max() < _SMALLEST_PART * flows[parent].sum():
        return None  # the block only changed its label
    if history.likeness and not history.likeness.distinct(after)[block, left.argmax()]:
        return None
    return Origin(t, parent, block, p_value)


def _parting(history: History) -> Iterator[Origin]:
    """Two labels whose ties were alike and then are not, and whose members stayed with them."""
    likeness, (T, K) = history.likeness, history.sizes.shape
    if likeness is None:
        return
    gain = np.zeros((T, K, K))
    for t in range(_SETTLING, T - 1):
        before, after = slice(max(t - SPAN, 0), t), slice(t, t + SPAN)
        early, late = likeness.excess(before), likeness.excess(after)
        filled = history.populated[before.start : after.stop].mean(0) > 0.9
        parted = likeness.distinct(after) & (early < late / 4) & np.outer(filled, filled)
        count = len(likeness.distance[before]), len(likeness.distance[after])
        gain[t] = np.triu(parted, 1) * (late - early) * np.sqrt(np.prod(count) / sum(count))
    for t, one, other in np.argwhere(gain):
        if t != max(t - SPAN, 0) + gain[max(t - SPAN, 0) : t + SPAN, one, other].argmax():
            continue
        flows, before = history.flows(t)[:, [one, other]], slice(max(t - SPAN, 0), t)
        stayed = (flows[[one, other]].sum(0) > flows.sum(0) / 2).all()
        if stayed and not likeness.distinct(before)[one, other]:
            distances = np.sqrt(likeness.distance[:, one, other])
            p_value = _chance_of_gap(distances[before], distances[t : t + SPAN])
            larger, smaller = (
                (one, other) if flows[:, 0].sum() >= flows[:, 1].sum() else (other, one)
            )
            yield Origin(t, larger, smaller, p_value)


def _chance_of_so_few(count: float, trials: float, chance: float) -> float:
    """Chernoff's bound on a binomial's lower tail."""
    seen, due = np.array([count, trials - count]), trials * np.array([chance, 1 - chance])
    return float(np.exp(-seen @ np.log((seen + 1e-12) / (due + 1e-12)))) if count < due[0] else 1.0


def _chance_of_gap(early: np.ndarray, late: np.ndarray) -> float:
    """A bound on the p-value of the two-sample t test."""
    within = early.var() * len(early) + late.var() * len(late)
    both = np.append(early, late)
    return float((within / (both.var() * len(both))) ** (len(both) / 2 - 1))
