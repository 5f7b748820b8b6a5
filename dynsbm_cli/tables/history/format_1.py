"""Updating a run of format 1, which kept its labels but not its ties."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dynsbm_cli.network.network import Network, Spans
from dynsbm_cli.network.timeline import Tally
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.history.state import Earlier
from dynsbm_cli.tables.reading.labels import read_labels
from dynsbm_cli.updates.history import History
from dynsbm_cli.updates.refit import Labelling
from dynsbm_cli.updates.totals import Past


class Format1(Earlier):
    """To it every row is new, so the history is fitted afresh, and numbered as before."""

    @property
    def facts(self) -> dict[str, Any]:
        return {"ties": {}, "searched_ties": 0, "weight_cap": None}

    @cached_property
    def frame(self) -> Network:
        frame, none = super().frame, Tally(*np.empty((4, 0), np.int64))
        return replace(frame, timeline=replace(frame.timeline, tally=none))

    def with_rows_of(self, tonight: Network, empty_is_zero: bool) -> History:
        past, timeline = self.frame, tonight.timeline
        windows = (line.grid.index(line.ticks).tolist() for line in (past.timeline, timeline))
        then, now = next(windows), dict(zip(next(windows), tonight.tie_counts, strict=True))
        for snapshot, window in enumerate(then):
            if now.get(window, -1) < past.tie_counts[snapshot]:
                raise InputError(
                    f"EDGES lacks ties that the run had at {past.timeline.name(snapshot)}, and a "
                    "run of dynsbm 0.1 keeps none; give the whole history this once, or fit afresh."
                )
        return super().with_rows_of(tonight, empty_is_zero)

    def labels(self, history: History, K: int | None) -> tuple[Labelling, Past]:
        grouping, last = read_labels(self.run, history.frame)
        node = np.unique(grouping.node)
        spans = Spans(node, *np.full((3, len(node)), [[0], [last], [1]]))
        none = np.zeros(len(grouping.label))
        return Labelling((grouping,), 1, (grouping.K,)), Past(grouping, spans, none, none)
