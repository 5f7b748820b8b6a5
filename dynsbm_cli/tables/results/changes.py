"""The table of `changes`."""

import numpy as np
import pyarrow as pa

from dynsbm_cli.changes.find import Change
from dynsbm_cli.network.ids import take
from dynsbm_cli.tables.results.paths import names_or_null
from dynsbm_cli.tables.schema import CHANGES


def changes_table(times: pa.Array, names: pa.Array, changes: list[Change]) -> pa.Table:
    def column(name: str, kind: type) -> np.ndarray:
        return np.array([getattr(change, name) for change in changes], kind)

    return CHANGES(
        time=take(times, column("snapshot", int)),
        kind=[change.kind for change in changes],
        **{end: names_or_null(names, column(end, int)) for end in ("block_from", "block_to")},
        p_adjusted=column("p_adjusted", float),
    )
