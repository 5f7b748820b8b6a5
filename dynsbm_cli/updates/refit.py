"""Refitting the recent snapshots, and joining their labels to those of the past.

The *period* that is fitted begins with some snapshots of context, whose stored labels stand. Its
labels are taken from the *cut* on.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dynsbm_cli.blocks.fit import BlockFit, FitOptions, fit_blocks
from dynsbm_cli.evaluate.agreement import nmi
from dynsbm_cli.evaluate.matching import overlap_of
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network, Spans
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.updates.history import History
from dynsbm_cli.updates.numbers import inherited_numbers, named, numbers_at

# A period is long enough for moves to show, and for nine in ten of the nodes with new ties to have
# as many ties in it as settle a label, or all that they ever had.
_SHORTEST_PERIOD, _SETTLING_TIES, _MOST_NODES = 16, 40, 0.9
_FEW_TIES = 50_000  # fitting these takes no longer than starting the program
_TOLERATED = 0.005  # the share of the context that may belong to groups now seen otherwise


class Labelling(NamedTuple):
    """Nested groupings, finest first."""

    levels: tuple[Grouping, ...]
    level: int  # the one shown, from 1
    unused: tuple[int, ...]  # for each, the lowest number that no group has ever had
    probability: np.ndarray | None = None  # of the node-times that were fitted last

    @property
    def grouping(self) -> Grouping:
        return self.levels[self.level - 1]


@dataclass(frozen=True)
class Refit:
    fit: BlockFit  # of `period`
    period: Network
    numbers: np.ndarray  # of the groups of `fit`
    cut: int
    labels: Labelling  # of the whole history
    revised: int  # node-times whose label changed


def period_start(history: History, spans: Spans, degree: np.ndarray) -> int:
    """Where to begin, given each node's span and its number of tie ends so far."""
    changed = history.changed
    touched = np.zeros(history.frame.N, bool)
    for rows in history.fresh:
        touched[rows.source] = touched[rows.target] = True
    known = np.flatnonzero(touched[spans.node])
    age = np.maximum(changed - spans.first[known], 0)
    needed = age * np.minimum(_SETTLING_TIES / np.maximum(degree[spans.node[known]], 1e-9), 1)
    reach = np.quantile(needed, _MOST_NODES) if known.size else 0
    return changed - max(_SHORTEST_PERIOD, int(reach))


def refit(
    history: History,
    earlier: Labelling,
    spans: Spans,
    first: int,
    options: FitOptions,
    whole: Callable[[], Network],
) -> Refit:
    """Fit from the snapshot `first`, or further back until the fit agrees with its context."""
    frame, changed = history.frame, history.changed
    while first > 0 and frame.tie_counts[:first].sum() > _FEW_TIES:
        seen = [spans.node[spans.last >= first], *(e for rows in history.fresh for e in rows[:2])]
        nodes = np.flatnonzero(np.bincount(np.concatenate(seen))).astype(np.int32)
        period, start = history.period(first, nodes), _cut_out(earlier.grouping, nodes, first)
        fit = fit_blocks(period, replace(options, K=options.K and start.K, level=None), start)
        joining = _Joining(earlier, spans, period, nodes, first, options.K)
        if joining.agrees(fit, cut := (first + changed) // 2):
            return joining.joined(fit, cut)
        first -= frame.T - first
    period = whole()
    joining = _Joining(earlier, spans, period, np.arange(frame.N, dtype=np.int32), 0, options.K)
    try:
        return joining.joined(fit_blocks(period, options), 0)
    except InputError:  # the level asked for is gone, which must not stop the nightly job
        return joining.joined(fit_blocks(period, replace(options, level=None)), 0)


def _cut_out(grouping: Grouping, nodes: np.ndarray, first: int) -> Grouping:
    """The labels of rising `nodes` from the snapshot `first` on, among the groups that they use."""
    later = np.flatnonzero((grouping.since > first) & np.isin(grouping.node, nodes))
    node = np.append(np.arange(len(nodes)), np.searchsorted(nodes, grouping.node[later]))
    since = np.append(np.zeros(len(nodes), int), grouping.since[later] - first)
    label = np.append(grouping.at(nodes, first), grouping.label[later])
    rows = np.argsort(node, kind="stable")
    rows = rows[label[rows] >= 0]
    shape = len(nodes), grouping.T - first
    used = named(
        Grouping.of_rows(node[rows], since[rows], label[rows], *shape, grouping.names, True)
    )
    return replace(used, names=pa.array(np.arange(used.K)))


class _Joining:
    def __init__(
        self,
        earlier: Labelling,
        spans: Spans,
        period: Network,
        nodes: np.ndarray,
        first: int,
        K: int | None,
    ) -> None:
        self.earlier, self.spans, self.period, self.K = earlier, spans, period, K
        parts = period.map_shards(lambda shard: (shard.node_of(), shard.snapshot_of), local=True)
        self.own = node, snapshot = tuple(map(np.concatenate, zip(*parts, strict=True)))
        self.node, self.snapshot = nodes[node], snapshot + np.int32(first)

    def agrees(self, fit: BlockFit, cut: int) -> bool:
        """Whether the context has the groups that it had. Single nodes may well differ."""
        numbers, labels, before = self._numbered(fit.grouping, self.earlier.level - 1, self.K)
        context = (self.snapshot < cut) & (labels >= 0) & (before >= 0)
        now, then = numbers[labels[context]], before[context]
        new, old, shared = overlap_of(now, then)
        smaller = np.minimum(np.bincount(now)[new], np.bincount(then)[old])
        return shared[(new != old) & (3 * shared > smaller)].sum() <= _TOLERATED * len(now)

    def joined(self, fit: BlockFit, cut: int) -> Refit:
        """A period keeps to the run's levels; the whole history has its own."""
        shown = self.earlier.level - 1
        numbers, labels, before = self._numbered(fit.grouping, shown, self.K)
        if cut:
            by_level = self._in_stored_levels(fit, np.append(numbers, -1)[labels])
            stored = range(len(by_level))
            levels = [self._continued(self.earlier.levels[n], by_level[n], cut) for n in stored]
        else:
            stored = range(shown - fit.level + 1, shown - fit.level + 1 + len(fit.levels))
            levels = []
            for n, level in zip(stored, fit.levels, strict=True):
                own = numbers if n == shown else self._numbered(level, n, None)[0]
                levels.append(replace(level, label=np.append(own, -1)[level.label]))
        pairs = list(zip(stored, levels, strict=True))
        now = Labelling(
            tuple(named(level, self.K if n == shown else None) for n, level in pairs),
            stored.index(shown) + 1,
            tuple(max(self._unused(n), int(level.label.max()) + 1) for n, level in pairs),
            np.asarray(fit.probability)[self.snapshot >= cut],
        )
        return Refit(
            fit, self.period, numbers, cut, now, self._revised(numbers[labels] != before, cut)
        )

    def _in_stored_levels(self, fit: BlockFit, shown: np.ndarray) -> list[np.ndarray]:
        """The node-times' numbers at each of the run's levels, given those at the one shown.

        A finer level is the fit's most like it. At a coarser, a group goes where most of it was.
        """
        by_level = []
        for n, stored in enumerate(self.earlier.levels):
            before = numbers_at(stored, self.node, self.snapshot)
            known = before >= 0
            if n < self.earlier.level - 1:
                finer = fit.levels[: fit.level]
                likeness = [nmi(before[known], it.at(*self.own)[known]) for it in finer]
                numbers, labels, _ = self._numbered(finer[np.argmax(likeness)], n, None)
                by_level.append(numbers[labels])
            elif n == self.earlier.level - 1:
                by_level.append(shown)
            else:
                groups, child = np.unique(by_level[-1], return_inverse=True)
                group, parent, shared = overlap_of(child[known], before[known])
                parents, rising = np.full(len(groups), -1), np.argsort(shared, kind="stable")
                parents[group[rising]] = parent[rising]
                parents[parents < 0] = self._unused(n) + np.arange(np.count_nonzero(parents < 0))
                by_level.append(parents[child])
        return by_level

    def _numbered(self, level: Grouping, stored: int, K: int | None) -> tuple[np.ndarray, ...]:
        """Its groups' numbers, and the node-times' labels and earlier numbers."""
        labels = level.at(*self.own)
        before = np.full(len(labels), -1)
        if 0 <= stored < len(self.earlier.levels):
            before = numbers_at(self.earlier.levels[stored], self.node, self.snapshot)
        unused = K or self._unused(stored)
        return inherited_numbers(labels, before, level.K, unused, bool(K)), labels, before

    def _unused(self, stored: int) -> int:
        unused = self.earlier.unused
        return unused[stored] if 0 <= stored < len(unused) else 0

    def _continued(self, past: Grouping, numbers: np.ndarray, cut: int) -> Grouping:
        began = np.full(past.N, cut)
        began[self.spans.node] = self.spans.first
        node, since = past.node, past.since
        kept, taken = (since < cut) & (began[node] < cut), self.snapshot >= cut
        node, since = (
            np.append(node[kept], self.node[taken]),
            np.append(since[kept], self.snapshot[taken]),
        )
        label = np.append(np.append(past.names, -1)[past.label[kept]], numbers[taken])
        rows = np.argsort(node, kind="stable")
        return Grouping.of_rows(
            node[rows], since[rows], label[rows], past.N, past.T, past.names, True
        )

    def _revised(self, differs: np.ndarray, cut: int) -> int:
        first, last = np.full((2, self.earlier.grouping.N), -1, np.int32)
        first[self.spans.node], last[self.spans.node] = self.spans.first, self.spans.last
        node, snapshot = self.node[differs], self.snapshot[differs]
        return int(
            np.count_nonzero((np.maximum(first[node], cut) <= snapshot) & (snapshot <= last[node]))
        )
