"""When the structure changed, with no date given."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynsbm_cli.impact.likeness import likeness_of
from dynsbm_cli.impact.lineage import History, find_origins
from dynsbm_cli.impact.mixture import SMALLEST_P
from dynsbm_cli.impact.plan import SHORTEST_PAST, Plan
from dynsbm_cli.impact.series import PAIR, SWITCH_RATE, VOLUME, Series, Survey, survey, switch_doubt
from dynsbm_cli.impact.shifts import find_shifts
from dynsbm_cli.network.network import Grouping, Network

RATE, BIRTH, END, SPLIT, MERGE = "rate", "birth", "end", "split", "merge"
_NEARBY = 3  # snapshots on either side of a date, over which volumes are compared


class Change(NamedTuple):
    snapshot: int  # the first that shows it
    kind: str
    block_from: int  # -1 for none
    block_to: int
    p_adjusted: float
    relative: float = np.nan


@dataclass(frozen=True)
class Changes:
    survey: Survey
    found: list[Change]  # in order of time
    tested: int  # series


def find_changes(
    network: Network, grouping: Grouping, plan: Plan, soft_moves: np.ndarray | None = None
) -> Changes:
    """Every series and every block at every date is one test of a single family."""
    seen, alpha = survey(network, grouping, soft_moves=soft_moves), plan.question.alpha
    series = seen.series
    tested = (series.seen.sum(0) >= SHORTEST_PAST) & ~series.scant & ~series.constant
    tests = (tested.sum() + grouping.K) * plan.usable.sum()
    doubt = np.outer(_doubt(series) * grouping.fitted, series.measure == SWITCH_RATE)

    found = _lineage(network, grouping, seen, np.flatnonzero(plan.usable), tests)
    for lot in series.parts(tested):
        shifts = find_shifts(series.take(lot), plan.design, alpha / tests, doubt[:, lot])
        for s, t, size, p_value in zip(lot[shifts.series], *shifts[1:], strict=True):
            kind = RATE if series.measure[s] == PAIR else str(series.measure[s])
            blocks = series.block_from[s], series.block_to[s]
            found.append(Change(t, kind, *blocks, p_value * tests, np.expm1(min(size, 50))))
    found = sorted(change for change in found if change.p_adjusted < alpha)
    return Changes(seen, found, int(tested.sum()))


def _lineage(
    network: Network, grouping: Grouping, seen: Survey, snapshots: np.ndarray, tests: int
) -> list[Change]:
    likeness = (
        likeness_of(seen.blocks, snapshots, seen.unit, network.directed)
        if grouping.fitted
        else None
    )
    arrays = grouping.labels, network.active(), seen.blocks.active
    labels, active, sizes = (array[snapshots] for array in arrays)
    history, found = History(labels, active, sizes, likeness), []
    for t, parent, block, p_value in find_origins(history):
        kind = BIRTH if parent < 0 else SPLIT
        found.append(Change(snapshots[t], kind, parent, block, max(p_value * tests, SMALLEST_P)))
    for t, heir, block, p_value in find_origins(history.reversed()):
        kind = END if heir < 0 else MERGE
        found.append(Change(snapshots[-t], kind, block, heir, max(p_value * tests, SMALLEST_P)))
    return found


def _doubt(series: Series) -> np.ndarray:
    """T: what the change of volume around each date does to a fitted switch rate."""
    [volume] = np.flatnonzero(series.measure == VOLUME)
    seen, doubt = series.seen[:, volume], np.zeros(len(series.counts))
    padded = np.pad(series.counts[seen, volume] + 1, _NEARBY, mode="edge")
    sums = np.convolve(padded, np.ones(_NEARBY), "valid")
    doubt[seen] = switch_doubt(sums[_NEARBY:-1] / sums[: -_NEARBY - 1])
    return doubt
