"""What the page's sections on the groups share: colours, ties and the axis of time."""

from functools import cached_property

import numpy as np

from dynsbm_cli.report.charts.plot import TINTS, Axis, Plot
from dynsbm_cli.report.grouped_run import GroupedRun
from dynsbm_cli.report.listings import Listing
from dynsbm_cli.report.markup import Html, grid, note, tag

MOST_GROUPS = 500  # that a page shows
MOST_ROWS = 15


class DrawnGroups:
    def __init__(self, run: GroupedRun, events: list[int]) -> None:
        """`events` are the snapshots to mark."""
        self.run, self.time, self._events = run, Axis.of_time(run.times), np.array(events)
        self.ties = run.ties_of(run.largest[:MOST_GROUPS])

    @cached_property
    def tints(self) -> list[str]:
        """A colour for each group, or else for each parent, if there are enough colours."""
        run = self.run
        kinds = list(range(run.K)) if run.K <= TINTS else run.groups["parent"].to_pylist()
        rank = {kind: n for n, kind in enumerate(dict.fromkeys(kinds[g] for g in run.largest))}
        return [f"c{rank[kind] if len(rank) <= TINTS else 0}" for kind in kinds]

    def between(self, groups: np.ndarray) -> np.ndarray:
        """The ends of ties from each to each."""
        return np.array([[self.ties[a].get(b, 0) for b in groups] for a in groups], float)

    def stream(self, group: int, height: Axis, points: int) -> Plot:
        """The group's size over time; centred on 0 if the axis is."""
        sizes, below = self.run.sizes[:, group], 0.5 * (height.low < 0)
        edges = -below * sizes, (1 - below) * sizes
        plot = Plot(self.time, height, points)
        plot.band(np.arange(len(sizes)), *edges, f"solid {self.tints[group]}")
        return plot.events(self._events)


def listing_table(listing: Listing) -> Html:
    columns = {header: cells for header, cells in listing.columns.items() if any(cells)}
    rows = list(zip(*columns.values(), strict=True))
    rest = note(f"The first {len(rows)} of {listing.total:,}.") if len(rows) < listing.total else ""
    return tag("div", grid(columns, rows), rest)
