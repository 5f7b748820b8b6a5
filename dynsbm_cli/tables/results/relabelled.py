"""A table of labels, with its posteriors if it has any, on its way to new names."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.blocks.relabel import Posterior, align_labels, align_posteriors, renaming_to
from dynsbm_cli.evaluate.agreement import switch_scores
from dynsbm_cli.evaluate.matching import overlap_of
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.reading.label_grid import LabelGrid, cells_of
from dynsbm_cli.tables.run import Rows
from dynsbm_cli.tables.schema import AS_GIVEN, COUNT, Schema

RENAMINGS = Schema(time=AS_GIVEN, given=AS_GIVEN, label=AS_GIVEN, nodes=COUNT)


@dataclass(frozen=True)
class Relabelled:
    given: LabelGrid
    grid: LabelGrid
    posteriors: pa.Table | None = None  # its labels are positions in `grid.names`

    @classmethod
    def over_time(cls, given: LabelGrid, posteriors: pa.Table | None) -> Relabelled:
        if posteriors is None:
            labels = align_labels(given.labels)
            names = pa.array(np.arange(labels.max() + 1))
            return cls(given, replace(given, labels=labels, names=names))
        snapshot, node = cells_of(given.frame, posteriors)
        label, probability = (posteriors[name].to_numpy() for name in ("label", "probability"))
        order = np.argsort(snapshot, kind="stable")
        by_time = np.split(order, np.searchsorted(snapshot[order], np.arange(1, given.frame.T)))
        steps = [Posterior(node[rows], label[rows], probability[rows]) for rows in by_time]
        numbers = given.names.to_numpy()
        K = int(max(label.max(), numbers.max())) + 1
        renaming = align_posteriors(steps, given.frame.N, K)
        renamed = np.take_along_axis(renaming, numbers[given.labels], 1)
        labels = np.where(given.labels < 0, -1, renamed)
        grid = replace(given, labels=labels, names=pa.array(np.arange(K)))
        return cls(given, grid, _with_labels(posteriors, pa.array(renaming[snapshot, label])))

    def named_as(self, reference: LabelGrid) -> Relabelled:
        """Blocks that match none of the reference's get names that it does not use."""
        grid, taken = self.grid, reference.names
        known = replace(reference, dated=reference.dated and grid.dated).on(grid.frame)
        if not ((known >= 0) & (grid.labels >= 0)).any():
            raise InputError(
                f"{grid.source} and {reference.source} share no node and time; write them alike."
            )
        renaming = renaming_to(grid.labels, known, len(grid.names), len(taken))
        if pa.types.is_integer(taken.type):
            spare: Iterator = count(pc.max(taken).as_py() + 1)
        else:
            used = set(taken.to_pylist())
            spare = (name for name in map("new {}".format, count(1)) if name not in used)
        names = pa.concat_arrays([taken, pa.array(islice(spare, len(renaming)), taken.type)])
        return replace(self, grid=replace(grid, names=names.take(renaming)))

    def switch_rates(self) -> list[float]:
        """Before and after."""
        return [switch_scores(grid.labels, grid.labels).rate for grid in (self.given, self.grid)]

    def tables(self) -> dict[str, Rows]:
        steps = zip(self.given.labels, self.grid.labels, strict=True)
        cells = [overlap_of(old[old >= 0], new[old >= 0]) for old, new in steps]
        old, new, nodes = map(np.concatenate, zip(*cells, strict=True))
        snapshot = np.repeat(np.arange(len(cells)), [len(step.row) for step in cells])
        renamings = RENAMINGS(
            time=self.grid.frame.timeline.times.take(snapshot),
            given=self.given.names.take(old),
            label=self.grid.names.take(new),
            nodes=nodes,
        )
        tables: dict[str, Rows] = {"labels": self.grid.tables(), "renamings": renamings}
        if self.posteriors:
            names = self.grid.names.take(self.posteriors["label"])
            tables["posteriors"] = _with_labels(self.posteriors, names)
        return tables


def _with_labels(table: pa.Table, labels: pa.Array) -> pa.Table:
    return table.set_column(table.column_names.index("label"), "label", labels)
