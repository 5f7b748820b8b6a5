"""`groups`, `nodes`, `moves` and `sizes` for a run that holds labels and no account of its ties:
a simulation, a relabelling, or a run of format 1."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.tables.schema import GROUPS, MOVES, NODES


def tables_from_labels(labels: pa.Table) -> dict[str, pa.Table]:
    """A node is present where it has a row. What only ties could tell is null."""
    labels = labels.filter(pc.is_valid(labels["label"])) if labels["label"].null_count else labels
    (names, label), (times, snapshot), (ids, node) = (
        _encoded(labels[column]) for column in ("label", "time", "node")
    )
    if "side" in labels.column_names:
        node = node + len(ids) * _encoded(labels["side"])[1]
    rows = np.argsort(node.astype(np.int64) * len(times) + snapshot, kind="stable")
    node, snapshot, label = node[rows], snapshot[rows], label[rows]
    opens = np.diff(node, prepend=-1) != 0
    first, last = np.flatnonzero(opens), np.flatnonzero(np.append(opens[1:], True))
    moved = np.flatnonzero(~opens & (np.diff(label, prepend=-1) != 0))
    moved = moved[np.argsort(snapshot[moved], kind="stable")]

    def keys(chosen: np.ndarray) -> dict[str, pa.Array]:
        columns = [name for name in ("node", "side") if name in labels.column_names]
        return {name: labels[name].take(rows[chosen]) for name in columns}

    T, K = len(times), len(names)
    sizes = np.bincount(snapshot * np.int64(K) + label, minlength=T * K).reshape(T, K)
    end = T - (sizes[::-1] > 0).argmax(0)
    chance = pa.nulls(len(moved))
    if "probability" in labels.column_names:
        before, after = (labels["probability"].take(rows[moved - step]) for step in (1, 0))
        chance = pc.multiply(before, after)
    return {
        "groups": GROUPS(
            label=names,
            name=[name if isinstance(name, str) else f"group {name}" for name in names.to_pylist()],
            parent=pa.nulls(K, names.type),
            born=times.take((sizes > 0).argmax(0)),
            ended=times.take(pa.array(end, mask=end == T)),
            members=sizes[end - 1, np.arange(K)],
            inside_share=pa.nulls(K),
            core=pa.array([[]] * K, pa.list_(ids.type)),
        ),
        "nodes": NODES(
            **keys(first),
            theta=pa.nulls(len(first)),
            moves=np.bincount(node[moved], minlength=node[-1] + 1)[node[first]],
            label=names.take(label[last]),
            first=times.take(snapshot[first]),
            last=times.take(snapshot[last]),
            outside_share=pa.nulls(len(first)),
        ),
        "moves": MOVES(
            **keys(moved),
            time=times.take(snapshot[moved]),
            block_from=names.take(label[moved - 1]),
            block_to=names.take(label[moved]),
            probability=chance,
        ),
        "sizes": pa.table(
            {
                "time": times.take(np.arange(T).repeat(K)),
                "label": names.take(np.tile(np.arange(K), T)),
                "nodes": sizes.ravel(),
            }
        ),
    }


def _encoded(column: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct values in order, and where each cell stands among them."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("us"))
    values = pc.unique(column).sort()
    return values, pc.index_in(column, values).to_numpy()
