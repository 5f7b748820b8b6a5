"""The tables `blocks`, `sizes` and `transitions`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from dynsbm_cli.blocks.paths.membership import Flows, Membership
from dynsbm_cli.blocks.paths.pairs import FEW_GROUPS, PairCounts
from dynsbm_cli.blocks.paths.rates import RatePaths
from dynsbm_cli.network.ids import take
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.tables.run import Rows, Run
from dynsbm_cli.tables.schema import BLOCKS, SIZES, TRANSITIONS

_CELL = "time", "block_from", "block_to"
_BATCH = 1 << 16  # cells, at least, but for the last snapshots
_HUGE = 1 << 20  # cells, in batches of which only one at a time is held


def path_tables(times: pa.Array, names: pa.Array, paths: RatePaths) -> dict[str, Rows]:
    """`times` are the snapshots' starts, and `names` the groups'."""
    return {
        "blocks": _blocks(times, names, paths),
        "sizes": _sizes(times, names, paths),
        "transitions": _transitions(times, names, paths.counts.members.flows),
    }


class PairRows:
    """Some cells as a table's rows: by time and pair, and both ways round if undirected."""

    def __init__(self, counts: PairCounts, cells: np.ndarray) -> None:
        pair, snapshot = counts.pair[cells], counts.snapshot[cells]
        a, b = counts.block_from[pair], counts.block_to[pair]
        possible = counts.possible(a, b, snapshot)
        row = np.arange(len(cells))
        if not counts.directed:
            turned = np.flatnonzero(a != b)
            row, a, b = np.append(turned, row), np.append(b[turned], a), np.append(a[turned], b)
        # Short integers sort by radix, and a stable sort leaves `b` in order.
        keys = [key.astype(np.min_scalar_type(key.max(initial=0))) for key in (a, snapshot[row])]
        order = np.lexsort(keys)
        row, a, b = row[order], a[order], b[order]
        self.position, self.snapshot, self.block_from, self.block_to = row, snapshot[row], a, b
        self.possible = possible[row]
        senders = counts.members.sizes.take(self.snapshot * np.int64(counts.K) + a)
        # Λ is P times this: how many nodes of `block_to` a member of `block_from` could tie to.
        self.partners = (self.possible << ((a == b) & (not counts.directed))) / np.maximum(
            senders, 1
        )

    def columns(self, times: pa.Array, names: pa.Array) -> dict[str, pa.Array]:
        return _pair_columns(times, names, self.snapshot, self.block_from, self.block_to)

    def rates(self, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P and Λ of each row, from P of its cells (the last axis); NaN with no possible ties."""
        p = p[..., self.position]
        p[..., self.possible == 0] = np.nan
        return p, p * self.partners


def names_or_null(names: pa.Array, groups: np.ndarray) -> pa.Array:
    """Group -1 is null."""
    return names.take(pa.array(groups, mask=groups < 0))


def counts_of_run(run: Run) -> tuple[PairCounts, pa.Array]:
    """The counts in a run's `blocks`, `sizes` and `transitions`, and the label of each group."""
    blocks, sizes, transitions = (run.tables[name] for name in ("blocks", "sizes", "transitions"))
    times, names = run.timeline.times, sizes["label"].unique()
    T, K = len(times), len(names)

    def numbers(table: pa.Table, *columns: str) -> list[np.ndarray]:
        found = (pc.index_in(table[name], times if name == "time" else names) for name in columns)
        return [column.to_numpy().astype(np.int64) for column in found]

    members, active = np.zeros((2, T, K), np.int64)
    cells = tuple(numbers(sizes, "time", "label"))
    members[cells], active[cells] = sizes["nodes"], sizes["active"]
    nodes = transitions["nodes"].to_numpy()
    flows = Flows(*(column[nodes > 0] for column in (*numbers(transitions, *_CELL), nodes)))
    (t, a, b), ties = numbers(blocks, *_CELL), blocks["ties"].to_numpy()
    directed = bool(run.info["input"]["options"]["directed"])
    rows = np.flatnonzero((ties > 0) & (directed | (a <= b)))
    keys = ((a * K + b) * T + t)[rows]
    order = np.argsort(keys)
    membership = Membership(members, None, flows)
    return PairCounts.of_cells(keys[order], ties[rows[order]], membership, active, directed), names


def _cells_by_time(counts: PairCounts) -> list[np.ndarray]:
    """All cells, in batches of whole snapshots."""
    order = np.argsort(counts.snapshot.astype(np.uint16), kind="stable").astype(np.uint32)
    ends = np.cumsum(np.bincount(counts.snapshot, minlength=counts.T))[:-1]
    return np.split(order, ends[np.diff(ends // _BATCH, prepend=0) > 0])


def _pair_columns(
    times: pa.Array, names: pa.Array, snapshot: np.ndarray, a: np.ndarray, b: np.ndarray
) -> dict[str, pa.Array]:
    return {"time": take(times, snapshot), "block_from": take(names, a), "block_to": take(names, b)}


def _blocks(times: pa.Array, names: pa.Array, paths: RatePaths) -> Iterator[pa.Table]:
    def batch(cells: np.ndarray) -> pa.Table:
        rows = PairRows(paths.counts, cells)
        rates = dict(zip(("p", "lambda"), rows.rates(paths.p[cells]), strict=True))
        ties = paths.counts.ties[cells][rows.position]
        return BLOCKS(**rows.columns(times, names), ties=ties, pairs=rows.possible, **rates)

    batches = _cells_by_time(paths.counts)
    huge = max(map(len, batches)) > _HUGE
    yield from map(batch, batches) if huge else map_tasks(batch, batches, local=True)


def _sizes(times: pa.Array, names: pa.Array, paths: RatePaths) -> pa.Table:
    snapshots, labels = np.indices(paths.pi.shape).reshape(2, -1)
    return SIZES(
        time=take(times, snapshots),
        label=take(names, labels),
        nodes=paths.counts.members.sizes.ravel(),
        active=paths.counts.active.ravel(),
        pi=paths.pi.ravel(),
    )


def _transitions(times: pa.Array, names: pa.Array, flows: Flows) -> pa.Table:
    T, K = len(times), len(names)
    if K <= FEW_GROUPS:
        grid = np.zeros((T - 1, K, K), np.int64)
        grid[flows.snapshot - 1, flows.block_from, flows.block_to] = flows.nodes
        earlier, a, b = np.indices(grid.shape, np.int32).reshape(3, -1)
        flows = Flows(earlier + 1, a, b, grid.ravel())
    origin = flows.snapshot * np.int64(K) + flows.block_from
    leaving = np.bincount(origin, flows.nodes)[origin]
    probability = flows.nodes / np.where(leaving > 0, leaving, np.nan)
    columns = _pair_columns(times, names, *flows[:3])
    return TRANSITIONS(**columns, nodes=flows.nodes, probability=probability)
