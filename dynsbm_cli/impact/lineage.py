"""Births and splits of blocks. Ends and merges are the same with time reversed.

A fit with a fixed K has labels to spare when there are fewer blocks. It leaves one nearly empty
or cuts a block in arbitrary halves, so for fitted labels the ties must bear out each finding.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dynsbm_cli.impact.likeness import SPAN, Likeness

_FEWEST_MEMBERS = 3
_NEARLY_EMPTY = 0.1  # of a block's usual share of the active nodes
_RENEWED = 0.4  # of its usual share of members who were there already
_HEAD_START = 0.2  # the most of its members that a newborn block may have had already
_SETTLED = 0.8  # of the size that a new block reaches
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
    snapshots: np.ndarray  # T: their numbers in the network
    # The likeness of blocks in some snapshots, with labels held fixed if given. Labels that were
    # not fitted have none, and are taken at their word.
    ties: Callable[[np.ndarray, np.ndarray | None], Likeness] | None

    def reversed(self) -> "History":
        labels, active, sizes = self.labels[::-1], self.active[::-1], self.sizes[::-1]
        return History(labels, active, sizes, self.snapshots[::-1], self.ties)

    @cached_property
    def likeness(self) -> Likeness:
        assert self.ties
        return self.ties(self.snapshots, None)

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

    def settled(self, t: int, block: int) -> int:
        """When a block that began to fill at `t` has most of its members."""
        sizes = self.sizes[t : t + SPAN, block]
        return min(t + max(int((sizes >= _SETTLED * sizes.max()).argmax()), 1), len(self.sizes) - 1)

    def flows(self, t: int, later: int) -> np.ndarray:
        """(K + 1) × K: who passed from each block before `t` to each; newcomers are last."""
        K = self.sizes.shape[1]
        was, now = self.sources(max(t - self.blur, 0), later)
        return np.bincount(was % (K + 1) * K + now, minlength=(K + 1) * K).reshape(K + 1, K)

    @property
    def blur(self) -> int:
        """How many snapshots back a member's earlier block is sure."""
        return _BLUR if self.ties else 1


def find_origins(history: History, level: float) -> list[Origin]:
    """The findings whose own p-value is below `level`, each once."""
    starts = [*_emerging(history), *_renewed(history)]
    leads = [_explain(history, *start) for start in starts if start[-1] < level]
    found: list[Origin] = []
    for origin in sorted(filter(None, [*leads, *_parting(history)]), key=lambda o: o.p_value):
        if origin.p_value < level and not any(_same(history, origin, other) for other in found):
            found.append(origin)
    return found


def _same(history: History, one: Origin, other: Origin) -> bool:
    """The same block at much the same time, or the same two parts under twin labels."""
    if abs(one.snapshot - other.snapshot) > _BLUR:
        return False
    twins = np.eye(history.sizes.shape[1], dtype=bool)
    if history.ties:
        later = history.settled(one.snapshot, one.block)
        filled = history.populated[later]
        twins |= ~history.likeness.distinct(slice(later, later + SPAN)) & np.outer(filled, filled)
    crossed = twins[one.parent, other.block] and twins[one.block, other.parent]
    return twins[one.block, other.block] or (crossed and min(one.parent, other.parent) >= 0)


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
    later = history.settled(t, block)
    flows = history.flows(t, later)
    parent, others = int(flows[:-1, block].argmax()), np.arange(flows.shape[1]) != block
    if parent == block or 2 * flows[parent, block] <= flows[:, block].sum():
        absorbed = flows[:-1, block] * others * (2 * flows[:-1, block] > flows[:-1].sum(1))
        if 2 * absorbed.sum() > flows[:, block].sum():
            return None  # whole blocks merged under a new label
        was, now = history.sources(t - 1, min(t + 1, later))
        if np.sum((was == block) & (now == block)) > _HEAD_START * np.sum(now == block):
            return None  # a small block grew
        elders = others & history.populated[t - 1] & history.populated[later]
        if history.ties and not history.likeness.distinct(slice(t, t + SPAN))[block, elders].all():
            return None
        return Origin(t, -1, block, p_value)
    left = flows[parent] * others
    if left.max() < _SMALLEST_PART * flows[parent].sum():
        return None  # the block only changed its label
    if not history.ties:
        return Origin(t, parent, block, p_value)
    split = _date_of_split(history, t, later, block, int(left.argmax()))
    return split and Origin(split[0], parent, block, p_value)


def _parting(history: History) -> Iterator[Origin]:
    """Two labels whose ties were alike and then are not."""
    if not history.ties:
        return
    likeness, (T, K) = history.likeness, history.sizes.shape
    gain = np.zeros((T, K, K), np.float32)
    for t in range(_SETTLING, T - 1):
        before, after = slice(max(t - SPAN, 0), t), slice(t, t + SPAN)
        filled = history.populated[before.start : after.stop].mean(0) > 0.9
        parted = np.triu(np.outer(filled, filled), 1) & likeness.parted(before, after)
        gain[t] = parted * (likeness.excess(after) - likeness.excess(before))
    for t, one, other in np.argwhere(gain):
        nearby = max(t - SPAN, 0)
        if t != nearby + gain[nearby : t + SPAN, one, other].argmax():
            continue
        distances = likeness.distance[:, one, other]
        later = t + int(
            (distances * history.populated[:, [one, other]].all(1))[t : t + SPAN].argmax()
        )
        if split := _date_of_split(history, t, later, one, other):
            smaller, larger = sorted((one, other), key=history.sizes[later].__getitem__)
            yield Origin(split[0], larger, smaller, split[1])


def _date_of_split(
    history: History, t: int, later: int, one: int, other: int
) -> tuple[int, float] | None:
    """When the two blocks' members, as they are `later`, began to differ in ties, and a p-value.

    A fit is slow or hasty to move many nodes at once, but the ties of fixed sets are not.
    """
    assert history.ties
    span = np.arange(max(t - SPAN, 0), min(later + SPAN, len(history.sizes)))
    likeness = history.ties(history.snapshots[span], history.labels[later])
    distances = np.sqrt(likeness.distance[:, one, other])
    early = np.arange(1, len(span))
    shortfall = early * distances.mean() - distances.cumsum()[:-1]
    cut = int((shortfall / np.sqrt(early * early[::-1])).argmax()) + 1
    before, after = slice(max(cut - SPAN, 0), cut), slice(cut, cut + SPAN)
    joined = likeness.distinct(before) & ~likeness.distinct(after) & history.populated[later]
    if not likeness.parted(before, after)[one, other] or joined[[one, other]].any():
        return None  # nothing parted, or some members only moved to a third block
    return int(span[cut]), _chance_of_gap(distances[:cut], distances[cut:])


def _chance_of_so_few(count: float, trials: float, chance: float) -> float:
    """Chernoff's bound on a binomial's lower tail."""
    seen, due = np.array([count, trials - count]), trials * np.array([chance, 1 - chance])
    return float(np.exp(-seen @ np.log((seen + 1e-12) / (due + 1e-12)))) if count < due[0] else 1.0


def _chance_of_gap(early: np.ndarray, late: np.ndarray) -> float:
    """A bound on the p-value of the two-sample t test."""
    within = early.var() * len(early) + late.var() * len(late)
    both = np.append(early, late)
    return float((within / (both.var() * len(both))) ** (len(both) / 2 - 1))
