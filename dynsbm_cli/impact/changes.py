"""When the structure changed, with no date given."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.counts import count_blocks
from dynsbm_cli.impact.likeness import Likeness, likeness_of
from dynsbm_cli.impact.lineage import History, find_origins
from dynsbm_cli.impact.mixture import SMALLEST_P
from dynsbm_cli.impact.plan import SHORTEST_PAST, Plan
from dynsbm_cli.impact.series import (
    ACTIVE,
    PAIR,
    SWITCH_RATE,
    VOLUME,
    Series,
    Survey,
    survey,
    volume_doubt,
)
from dynsbm_cli.impact.shifts import find_shifts
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network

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


def find_changes(network: Network, grouping: Grouping, plan: Plan) -> Changes:
    """Every series and every block at every date is one test of a single family."""
    seen, alpha = survey(network, grouping), plan.question.alpha
    series = seen.series
    tested = (series.seen.sum(0) >= SHORTEST_PAST) & ~series.scant & ~series.constant
    tested &= series.measure != ACTIVE
    tests = (tested.sum() + grouping.K) * plan.usable.sum()
    doubt = np.outer(_doubt(series) * grouping.fitted, series.measure == SWITCH_RATE)

    found = _lineage(network, seen, plan, tests)
    for lot in series.parts(tested):
        shifts = find_shifts(series.take(lot), plan.design, alpha / tests, doubt[:, lot])
        for s, t, size, p_value in zip(lot[shifts.series], *shifts[1:], strict=True):
            kind = RATE if series.measure[s] == PAIR else str(series.measure[s])
            blocks = series.block_from[s], series.block_to[s]
            found.append(Change(t, kind, *blocks, p_value * tests, np.expm1(min(size, 50))))
    return Changes(seen, sorted(found), int(tested.sum()))


def _lineage(network: Network, seen: Survey, plan: Plan, tests: int) -> list[Change]:
    grouping, snapshots = seen.grouping, np.flatnonzero(plan.usable)
    arrays = grouping.labels, network.active(), seen.blocks.active
    labels, active, sizes = (array[snapshots] for array in arrays)
    ties = partial(_likeness, network, seen) if grouping.fitted else None
    history, level = History(labels, active, sizes, snapshots, ties), plan.question.alpha / tests
    found = []
    for t, parent, block, p_value in find_origins(history, level):
        kind = BIRTH if parent < 0 else SPLIT
        found.append(Change(snapshots[t], kind, parent, block, max(p_value * tests, SMALLEST_P)))
    for t, heir, block, p_value in find_origins(history.reversed(), level):
        kind = END if heir < 0 else MERGE
        found.append(Change(snapshots[-t], kind, block, heir, max(p_value * tests, SMALLEST_P)))
    return found


def _likeness(
    network: Network, seen: Survey, snapshots: np.ndarray, fixed: np.ndarray | None
) -> Likeness:
    blocks = seen.blocks
    if fixed is not None:
        labels = np.full_like(seen.grouping.labels, -1)
        labels[snapshots] = fixed
        blocks = count_blocks(network, labels, seen.grouping.K)
    return likeness_of(blocks, snapshots, seen.unit, network.directed)


def _doubt(series: Series) -> np.ndarray:
    """T: what the change of volume around each date does to a fitted switch rate."""
    [volume] = np.flatnonzero(series.measure == VOLUME)
    seen, doubt = series.seen[:, volume], np.zeros(len(series.counts))
    padded = np.pad(series.counts[seen, volume] + 1, _NEARBY, mode="edge")
    sums = np.convolve(padded, np.ones(_NEARBY), "valid")
    doubt[seen] = volume_doubt(sums[_NEARBY:-1] / sums[: -_NEARBY - 1])
    return doubt
