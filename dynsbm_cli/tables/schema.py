"""The columns of the output tables, declared once."""

from typing import Any

import numpy as np
import pyarrow as pa

# Ids, times and labels keep the type that they have in the user's data.
AS_GIVEN = None
COUNT, REAL, TEXT, FLAG = pa.int64(), pa.float64(), pa.string(), pa.bool_()


class Schema:
    """Call it with one keyword for each column to get the table."""

    def __init__(self, **columns: pa.DataType | None) -> None:
        self.columns = columns

    def __call__(self, **values: Any) -> pa.Table:
        """Columns are arrays or lists; NaN becomes null. A bipartite `side` goes last."""
        columns = self.columns | ({"side": AS_GIVEN} if "side" in values else {})
        if values.keys() != columns.keys():
            raise TypeError(f"columns differ from the schema: {values.keys() ^ columns.keys()}")
        return pa.table({name: _column(values[name], kind) for name, kind in columns.items()})

    def from_rows(self, rows: list[dict[str, Any]]) -> pa.Table:
        """The table of a few rows; a missing key is null."""
        return self(**{name: [row.get(name) for row in rows] for name in self.columns})


def _column(values: Any, kind: pa.DataType | None) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values if kind in (AS_GIVEN, values.type) else values.cast(kind)
    if isinstance(values, np.ndarray) and kind in (COUNT, REAL) and values.dtype.kind in "biu":
        values = values.astype(np.int64 if kind == COUNT else np.float64, copy=False)
    elif isinstance(values, np.ndarray) and kind == REAL:
        values = values.astype(np.float64, copy=False)
    return pa.array(values, kind, from_pandas=True)


_PAIR = {"block_from": AS_GIVEN, "block_to": AS_GIVEN}


def _reals(names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names.split(), REAL)


LABELS = Schema(node=AS_GIVEN, time=AS_GIVEN, label=AS_GIVEN, probability=pa.float32())
SNAPSHOTS = Schema(time=AS_GIVEN, status=TEXT, active=COUNT, ties=COUNT)
NODES = Schema(
    node=AS_GIVEN,
    theta=REAL,
    moves=COUNT,
    label=AS_GIVEN,
    first=AS_GIVEN,
    last=AS_GIVEN,
    outside_share=REAL,
)
GROUPS = Schema(
    label=AS_GIVEN,
    name=TEXT,
    parent=AS_GIVEN,
    born=AS_GIVEN,
    ended=AS_GIVEN,
    members=COUNT,
    inside_share=REAL,
    core=AS_GIVEN,
)
MOVES = Schema(node=AS_GIVEN, time=AS_GIVEN, **_PAIR, probability=pa.float32())
BLOCKS = Schema(time=AS_GIVEN, **_PAIR, ties=AS_GIVEN, pairs=COUNT, **_reals("p lambda"))
SIZES = Schema(time=AS_GIVEN, label=AS_GIVEN, nodes=COUNT, active=COUNT, pi=REAL)
TRANSITIONS = Schema(time=AS_GIVEN, **_PAIR, nodes=COUNT, probability=REAL)
BANDS = Schema(
    time=AS_GIVEN,
    **_PAIR,
    model=TEXT,
    **_reals("p p_lower p_upper lambda lambda_lower lambda_upper"),
)
EFFECTS = Schema(
    event=AS_GIVEN,
    measure=TEXT,
    **_PAIR,
    **_reals("observed counterfactual effect effect_lower effect_upper relative"),
    **_reals("p_value p_adjusted"),
    significant=FLAG,
    status=TEXT,
    **_reals("relative_lower relative_upper"),
    since=AS_GIVEN,
    until=AS_GIVEN,
    detectable=REAL,
)
COEFFICIENTS = Schema(
    label=AS_GIVEN,
    part=TEXT,
    term=TEXT,
    **_reals("estimate std_error mc_error lower upper p_value"),
    status=TEXT,
)
CHANGES = Schema(time=AS_GIVEN, kind=TEXT, **_PAIR, p_adjusted=REAL)
