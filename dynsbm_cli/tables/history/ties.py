"""Every tie that a run has had, so that late rows and repeats can be told when the log is gone.

Ties lie in a few files that never change. A row of one holds some ties of the window `time`, as
words of 16 or 32 bits: a source, with the top bit set, and then its targets. Nodes go by *keys*,
which follow their order of arrival. A weighted run keeps rows, with their weights and moments.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.entries import Entries
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, Shard
from dynsbm_cli.runtime.jit import kernel
from dynsbm_cli.tables.files import File, Stored, batches_of
from dynsbm_cli.updates.history import logged_rows

_PART = 1 << 17  # words in a row group, which is the least that can be read
_BATCH = 1 << 20  # ties


def first_file(network: Network) -> Iterator[pa.Table]:
    """Of a fit whose keys are its node numbers."""
    keys, windows = np.arange(network.N), _windows(network)
    if network.weighted_rows:
        yield from packed(logged_rows(network), keys, windows)
        return
    for parts in network.map_shards(partial(_packed_shard, network, windows), local=True):
        yield from parts


def with_rows(
    files: Mapping[str, Stored],
    sizes: Mapping[str, int],
    fresh: list[Entries],
    keys: np.ndarray,
    frame: Network,
) -> tuple[dict[str, Stored], dict[str, int]]:
    """The files and their numbers of ties, with `fresh` added. A new file takes in those before
    it that are not twice its size, so that their number grows as a logarithm."""
    kept, size = dict(sizes), sum(len(rows.source) for rows in fresh)
    name, merged = f"ties_{sum(sizes.values()) + size}", []
    while kept and kept[last := next(reversed(kept))] < 2 * size:
        size += kept.pop(last)
        merged.append(batches_of(files[last]))
    added = {name: chain(*merged[::-1], packed(fresh, keys, _windows(frame)))} if size else {}
    return {name: files[name] for name in kept} | added, kept | dict.fromkeys(added, size)


def packed(batches: Iterable[Entries], keys: np.ndarray, windows: np.ndarray) -> Iterator[pa.Table]:
    for rows in batches:
        short = rows.snapshot.astype(np.min_scalar_type(len(windows)))  # which sorts by radix
        rows = rows.where(np.argsort(short, kind="stable"))
        opens = (np.diff(rows.source, prepend=-1) | np.diff(rows.snapshot, prepend=-1)) != 0
        kind, bounds = (
            _word_type(len(keys)),
            np.searchsorted(rows.snapshot, range(len(windows) + 1)),
        )
        sources = keys[rows.source[opens]].astype(kind) | _top_bit(kind)
        words = np.insert(keys[rows.target].astype(kind), np.flatnonzero(opens), sources)
        columns = {"ties": (words, bounds + np.append(0, np.cumsum(opens))[bounds])}
        if rows.weight is not None and rows.moment is not None:
            columns |= {"weights": (rows.weight, bounds), "moments": (rows.moment, bounds)}
        yield from _parts(windows, columns)


def unpacked(
    files: Iterable[Stored],
    nodes: np.ndarray,
    windows: np.ndarray,
    snapshots: np.ndarray,
    first: int,
) -> Iterator[Entries]:
    """The ties from the snapshot `first` on. `nodes` numbers the keys, and `snapshots` the
    stored `windows`."""
    if first > snapshots[-1]:
        return
    wanted, waiting = windows[snapshots >= first].tolist(), []
    for file in files:
        on_disk = isinstance(file, File) and file.batches(None, "time", wanted)
        for table in on_disk or batches_of(file):
            table = table.filter(np.asarray(table["time"]) >= wanted[0])
            wide = np.asarray(table["wide"])
            for part in filter(len, (table.filter(wide), table.filter(~wide))):
                snapshot = snapshots[np.searchsorted(windows, part["time"])]
                waiting.append(_ties(part, nodes, snapshot))
            if sum(len(rows.source) for rows in waiting) >= _BATCH:
                yield Entries.joined(waiting)
                waiting = []
    if waiting:
        yield Entries.joined(waiting)


def _ties(table: pa.Table, nodes: np.ndarray, snapshot: np.ndarray) -> Entries:
    kind = np.dtype(np.uint32 if table["wide"][0].as_py() else np.uint16)
    words, bounds = _values(table["ties"], kind)
    opens = np.flatnonzero(words >= _top_bit(kind))
    targets = np.diff(opens, append=len(words)) - 1
    ties = Entries(
        np.repeat(nodes[words[opens] ^ _top_bit(kind)], targets),
        nodes[np.delete(words, opens)],
        np.repeat(snapshot[np.searchsorted(bounds, opens, "right") - 1], targets),
    )
    if "weights" not in table.column_names:
        return ties
    weight, moment = _values(table["weights"], np.float32), _values(table["moments"], np.float64)
    return ties._replace(weight=weight[0], moment=moment[0])


def _values(column: pa.ChunkedArray, kind: np.dtype | type) -> tuple[np.ndarray, np.ndarray]:
    """The cells' bytes as one vector, and where each cell begins in it."""
    cells = pa.concat_arrays(column.chunks)
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(cells) + 1) // np.dtype(kind).itemsize
    return np.frombuffer(data, kind, bounds[-1]), bounds


def _parts(
    windows: np.ndarray, columns: dict[str, tuple[np.ndarray, np.ndarray]]
) -> Iterator[pa.Table]:
    """Each column is a vector, and where each snapshot begins in it."""
    words, bounds = columns["ties"]
    filled = np.flatnonzero(np.diff(bounds))
    table = {"time": windows[filled], "wide": np.full(len(filled), words.itemsize > 2)}
    for name, (values, begins) in columns.items():
        offsets = np.append(begins[filled], begins[-1]) * np.int64(values.itemsize)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(np.ascontiguousarray(values))]
        table[name] = pa.Array.from_buffers(pa.large_binary(), len(filled), buffers)
    cuts = np.flatnonzero(np.diff(bounds[filled] // _PART, prepend=-1))
    rows = pa.table(table)
    return (rows[first:end] for first, end in pairwise([*cuts, len(filled)]))


def _packed_shard(network: Network, windows: np.ndarray, shard: Shard) -> list[pa.Table]:
    own = np.empty(len(shard.snapshot_of), np.int32)
    bounds = np.zeros(network.T + 1, np.int64)
    kind = _word_type(network.N)
    words = np.empty(len(shard.ties) + len(own), kind)
    _pack(shard, network.directed, int(_top_bit(kind)), own, bounds, words)
    return list(_parts(windows, {"ties": (words, bounds)}))


@kernel
def _pack(
    shard: Shard,
    directed: bool,
    top_bit: int,
    own: np.ndarray,
    bounds: np.ndarray,
    words: np.ndarray,
) -> None:
    """A counting sort, by snapshot, of the ties whose source lies in the shard."""
    first_node, node_start, snapshot_of, tie_start, ties, _ = shard
    for node in range(len(node_start) - 1):
        above = np.uint32((first_node + node) << FLAG_BITS)
        for node_time in range(node_start[node], node_start[node + 1]):
            count = 0
            for tie in range(np.uint64(tie_start[node_time]), np.uint64(tie_start[node_time + 1])):
                count += ties[tie] & INCOMING == 0 if directed else ties[tie] >= above
            own[node_time] = count
            bounds[snapshot_of[node_time]] += count + (count > 0)
    for t in range(1, len(bounds)):
        bounds[t] += bounds[t - 1]
    for node in range(len(node_start) - 2, -1, -1):
        for node_time in range(node_start[node], node_start[node + 1]):
            if own[node_time]:
                slot, tie = bounds[snapshot_of[node_time]], tie_start[node_time + 1]
                end = slot - own[node_time]
                while slot > end:  # undirected, its own ties are its last
                    tie -= 1
                    words[np.uint64(slot - 1)] = ties[np.uint64(tie)] >> FLAG_BITS
                    slot -= ties[np.uint64(tie)] & INCOMING == 0
                words[end - 1] = (first_node + node) | top_bit
                bounds[snapshot_of[node_time]] = end - 1


def _windows(network: Network) -> np.ndarray:
    return network.timeline.grid.index(network.timeline.ticks)


def _word_type(N: int) -> np.dtype:
    return np.dtype(np.uint16 if N <= 1 << 15 else np.uint32)


def _top_bit(kind: np.dtype) -> np.generic:
    return kind.type(1 << 8 * kind.itemsize - 1)
