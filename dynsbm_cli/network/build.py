"""From batches of rows, in any order, to a `Network`: deal rows out to shards, then sort each."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.network import Network, Ties
from dynsbm_cli.network.scratch import Kept, Scratch
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, KEPT, LASTS, ShardHandle
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.jit import kernel
from dynsbm_cli.runtime.tasks import map_tasks

# A sort key is 15 bits of node within its shard, 16 of snapshot, and the tie's 32-bit word.
MAX_SNAPSHOTS = 1 << 16
_MAX_SHARD_BITS = 15

_SMALL_SHARD, _LARGE_SHARD = 12_000, 1_000_000  # rows
_NO_WEIGHTS = np.empty(0, np.float32)


class _Dealt(NamedTuple):
    """One batch's sort keys, grouped by shard."""

    bounds: np.ndarray
    keys: Kept
    weights: Kept


def build_network(
    batches: Iterable[Ties],
    rows: int,
    ids: pa.Array,
    timeline: Timeline,
    directed: bool = False,
    count_rows: bool = False,
) -> Network:
    """Merge repeats, adding their weights, and drop self-loops. `rows` sizes the shards.

    With `count_rows`, an unweighted network remembers how many rows each tie had.
    """
    N, T = len(ids), len(timeline)
    shard_count = max(min(rows / _SMALL_SHARD, 16), rows / _LARGE_SHARD, 1)
    bits = int(np.clip(np.ceil(np.log2(max(N, 1) / shard_count)), 0, _MAX_SHARD_BITS))
    deal = partial(_deal_batch, Scratch(), N, bits, directed)
    dealt = list(map_tasks(deal, batches, "Indexing", local=True))
    fill = partial(_fill_shard, Scratch(), dealt, N, T, bits, count_rows)
    filled = map_tasks(fill, range(0, N, 1 << bits), "Sorting", local=True)
    shards, ends, active = zip(*filled, strict=True)
    ties, cap = np.sum(ends, axis=0) // 2, _weight_cap(shards)
    return Network(ids, timeline, shards, ties, np.sum(active, axis=0), directed, cap)


def network_of(ties: Ties, N: int, T: int, directed: bool = False) -> Network:
    """A network of nodes 0 to N - 1 at times 1 to T."""
    ids = pa.array(np.arange(N))
    return build_network([ties], len(ties.source), ids, Timeline.steps(T), directed)


def _weight_cap(shards: tuple[ShardHandle, ...]) -> float | None:
    """Four times the 90th percentile, so that no single pair outweighs a group."""
    weights = [handle.arrays[-1] for handle in shards]
    stride = sum(map(len, weights)) // 1_000_000 + 1
    sample = np.concatenate([part[:][::stride].copy() for part in weights])
    sample = sample[sample > 0]
    return 4 * float(np.quantile(sample, 0.9)) if sample.size else None


def _deal_batch(scratch: Scratch, N: int, bits: int, directed: bool, batch: Ties) -> _Dealt:
    source, target, snapshot = (np.require(column, np.int32, ["C", "W"]) for column in batch[:3])
    weight = (
        _NO_WEIGHTS if batch.weight is None else np.require(batch.weight, np.float32, ["C", "W"])
    )
    bounds = np.zeros(((N - 1) >> bits) + 2, np.int64)
    keys, weights = np.empty(2 * len(source), np.int64), np.empty(2 * len(weight), np.float32)
    _deal(source, target, snapshot, weight, bits, INCOMING * directed, bounds, keys, weights)
    return _Dealt(bounds, scratch.keep(keys), scratch.keep(weights))


@kernel
def _deal(
    source: np.ndarray,
    target: np.ndarray,
    snapshot: np.ndarray,
    weight: np.ndarray,
    bits: int,
    incoming: int,
    bounds: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray,
) -> None:
    """A counting sort of both ends of each row by shard."""
    for row in range(len(source)):
        if source[row] != target[row]:
            bounds[source[row] >> bits] += 1
            bounds[target[row] >> bits] += 1
    for shard in range(1, len(bounds)):
        bounds[shard] += bounds[shard - 1]
    within = (1 << bits) - 1
    for row in range(len(source)):
        i, j, time = np.int64(source[row]), np.int64(target[row]), np.int64(snapshot[row]) << 32
        if i != j:
            for node, word in ((i, j << FLAG_BITS), (j, i << FLAG_BITS | incoming)):
                slot = bounds[node >> bits] - 1
                bounds[node >> bits] = slot
                keys[slot] = (node & within) << 48 | time | word
                if len(weight):
                    weights[slot] = weight[row]


def _fill_shard(
    scratch: Scratch,
    dealt: list[_Dealt],
    N: int,
    T: int,
    bits: int,
    count_rows: bool,
    first_node: int,
) -> tuple[ShardHandle, np.ndarray, np.ndarray]:
    """The shard, and its tie ends and active nodes in each snapshot."""
    shard = first_node >> bits
    parts = [slice(*batch.bounds[shard : shard + 2]) for batch in dealt]
    keys = np.empty(sum(part.stop - part.start for part in parts), np.int64)
    weights = np.empty(len(keys) * any(len(batch.weights) for batch in dealt), np.float32)
    filled = 0
    for batch, part in zip(dealt, parts, strict=True):
        here = slice(filled, filled := filled + part.stop - part.start)
        keys[here], weights[here] = batch.keys[part], batch.weights[part]
    if weights.size:
        order = np.argsort(keys)
        keys, weights = keys[order], weights[order]
    else:
        keys.sort()

    nodes = min(1 << bits, N - first_node)
    node_start = np.zeros(nodes + 1, np.int64)
    snapshot_of = np.empty(min(len(keys), nodes * T), np.int32)
    tie_start = np.empty(len(snapshot_of) + 1, np.int64)
    ties = np.empty(len(keys), np.uint32)
    count = _index(keys, weights, node_start, snapshot_of, tie_start, ties)
    node_times = node_start[-1]
    snapshot_of, tie_start = snapshot_of[:node_times].copy(), tie_start[: node_times + 1].copy()
    _mark_history(node_start, snapshot_of, tie_start, ties)
    arrays: tuple[np.ndarray, ...] = (
        node_start,
        snapshot_of,
        tie_start,
        ties[:count],
        weights[:count],
    )
    ends = np.bincount(snapshot_of, np.diff(tie_start), T).astype(np.int64)
    rows = None
    if count_rows and not weights.size:
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        rows = scratch.keep(np.diff(firsts, append=len(keys)).astype(np.float32))
    handle = ShardHandle(first_node, tuple(map(scratch.keep, arrays)), rows)
    return handle, ends, np.bincount(snapshot_of, minlength=T)


@kernel
def _index(
    keys: np.ndarray,
    weights: np.ndarray,
    node_start: np.ndarray,
    snapshot_of: np.ndarray,
    tie_start: np.ndarray,
    ties: np.ndarray,
) -> int:
    """Fill the shard's arrays from sorted keys, merging repeats. Returns the ties left."""
    count, node_times, previous, total = 0, 0, -1, 0.0
    for position in range(len(keys)):
        key = keys[position]
        if key != previous:
            if key >> 32 != previous >> 32:
                node_start[(key >> 48) + 1] += 1
                snapshot_of[node_times], tie_start[node_times] = key >> 32 & 0xFFFF, count
                node_times += 1
            ties[count] = key & 0xFFFFFFFF
            count, previous, total = count + 1, key, 0.0
        if len(weights):
            total += weights[position]
            weights[count - 1] = total
    tie_start[node_times] = count
    for node in range(1, len(node_start)):
        node_start[node] += node_start[node - 1]
    return count


@kernel
def _mark_history(
    node_start: np.ndarray, snapshot_of: np.ndarray, tie_start: np.ndarray, ties: np.ndarray
) -> None:
    """Merge each node-time with the one before, flagging the ties that they share."""
    for node in range(len(node_start) - 1):
        for node_time in range(node_start[node] + 1, node_start[node + 1]):
            if snapshot_of[node_time] != snapshot_of[node_time - 1] + 1:
                continue
            old, old_end = np.uint64(tie_start[node_time - 1]), np.uint64(tie_start[node_time])
            new, new_end = old_end, np.uint64(tie_start[node_time + 1])
            while old < old_end and new < new_end:
                before, now = ties[old] >> 2, ties[new] >> 2
                if before == now:
                    ties[old] |= LASTS
                    ties[new] |= KEPT
                old += np.uint64(before <= now)
                new += np.uint64(now <= before)
