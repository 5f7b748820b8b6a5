"""A table of labels, with its posteriors if it has any, on its way to new names."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.blocks.relabel import align_labels, align_posteriors, renaming_to
from dynsbm_cli.evaluate.agreement import by_snapshot, switch_scores
from dynsbm_cli.evaluate.matching import overlap_of
from dynsbm_cli.network.label_rows import distinct, distinct_node_times, node_times_of
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.nodes import node_columns
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.reading.labels import LabelTable
from dynsbm_cli.tables.run import Rows
from dynsbm_cli.tables.schema import AS_GIVEN, COUNT, LABELS, Schema

RENAMINGS = Schema(time=AS_GIVEN, given=AS_GIVEN, label=AS_GIVEN, nodes=COUNT)
_BATCH = 1 << 20


@dataclass(frozen=True)
class Relabelled:
    """The vectors have an entry for each node-time that has a label, by node and then time."""

    source: LabelTable
    frame: Network
    row: np.ndarray  # of the source
    node: np.ndarray
    snapshot: np.ndarray
    given: np.ndarray  # positions in `given_names`
    given_names: pa.Array
    label: np.ndarray  # positions in `names`
    names: pa.Array
    posteriors: pa.Table | None  # its labels are positions in `names`

    @classmethod
    def over_time(cls, source: LabelTable, posteriors: pa.Table | None) -> Self:
        frame = source.frame()
        grouping = source.on(frame).grouping
        node, snapshot, row = distinct_node_times(source.table, frame)
        given = grouping.at(node, snapshot)
        row, node, snapshot, given = [x[given >= 0] for x in (row, node, snapshot, given)]
        if posteriors is None:
            label = align_labels(node, snapshot, given)
            K = int(label.max()) + 1
        else:
            # The labels join their posteriors, with no weight, to be renamed alike.
            weighed = (posteriors[name].to_numpy() for name in ("label", "probability"))
            own = node, snapshot, grouping.names.to_numpy()[given], np.zeros(len(node), np.float32)
            joined = list(
                map(np.append, own, (*node_times_of(posteriors, frame), *weighed), strict=True)
            )
            K = int(joined[2].max()) + 1
            label, renamed = np.split(
                align_posteriors(joined[0], joined[1], joined[2], joined[3], K), [len(node)]
            )
            posteriors = _with_labels(posteriors, pa.array(renamed))
        return cls(
            source,
            frame,
            row,
            node,
            snapshot,
            given,
            grouping.names,
            label,
            pa.array(np.arange(K)),
            posteriors,
        )

    def named_as(self, reference: LabelTable) -> Self:
        """Groups that match none of the reference's get names that it does not use."""
        # Labels without times are set against the reference's latest.
        frame = (
            self.frame
            if self.source.dated
            else replace(self.frame, timeline=reference.frame().timeline)
        )
        known = reference.on(frame, backdated=False).grouping
        labels, taken = (
            known.at(self.node, self.snapshot + frame.T - self.frame.T),
            distinct(reference.table["label"]),
        )
        if not (labels >= 0).any():
            raise InputError(
                f"{self.source.name} and {reference.name} share no node and time; write them alike."
            )
        renaming = renaming_to(self.label, labels, len(self.names), known.K)
        if pa.types.is_integer(taken.type):
            spare: Iterator = count(max(pc.max(taken).as_py(), known.names[-1].as_py()) + 1)
        else:
            used = set(taken.to_pylist())
            spare = (name for name in map("new {}".format, count(1)) if name not in used)
        names = pa.concat_arrays([known.names, pa.array(islice(spare, len(renaming)), taken.type)])
        return replace(self, names=names.take(renaming))

    def switch_rates(self) -> list[float]:
        """Before and after."""
        return [
            switch_scores(labels, labels, self.node).rate for labels in (self.given, self.label)
        ]

    def tables(self) -> dict[str, Rows]:
        steps = by_snapshot(self.snapshot, self.frame.T)
        cells = [overlap_of(self.given[rows], self.label[rows]) for rows in steps]
        old, new, nodes = map(np.concatenate, zip(*cells, strict=True))
        snapshot = np.repeat(np.arange(len(cells)), [len(step.row) for step in cells])
        renamings = RENAMINGS(
            time=self.frame.timeline.times.take(snapshot),
            given=self.given_names.take(old),
            label=self.names.take(new),
            nodes=nodes,
        )
        batches = np.split(np.concatenate(steps), range(_BATCH, len(self.node), _BATCH))
        tables: dict[str, Rows] = {"labels": map(self._labels, batches), "renamings": renamings}
        if self.posteriors:
            names = self.names.take(self.posteriors["label"])
            tables["posteriors"] = _with_labels(self.posteriors, names)
        return tables

    def _labels(self, rows: np.ndarray) -> pa.Table:
        table = self.source.table
        known = "probability" in table.column_names
        return LABELS(
            **node_columns(self.frame, self.node[rows]),
            time=self.frame.timeline.times.take(self.snapshot[rows]),
            label=self.names.take(self.label[rows]),
            probability=table["probability"].take(self.row[rows]) if known else pa.nulls(len(rows)),
        )


def _with_labels(table: pa.Table, labels: pa.Array) -> pa.Table:
    return table.set_column(table.column_names.index("label"), "label", labels)
