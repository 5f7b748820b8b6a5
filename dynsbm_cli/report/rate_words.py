"""Words for what changed and by how much, which `impact` and `changes` share."""

import math
from dataclasses import dataclass

import pyarrow as pa

from dynsbm_cli.blocks.structural.calendar import Calendar
from dynsbm_cli.report.names import GroupNames

_FOLD = 9  # a relative rise from which it reads better as a factor
_TOTALS = {
    "volume": "the volume of ties",
    "active": "the number of active nodes",
    "switch_rate": "the rate of moves between groups",
    "rows": "the number of rows",
    "outside_share": "the share of ties that cross groups",
}


@dataclass(frozen=True)
class Subjects:
    labels: pa.Array  # of each group number
    names: GroupNames
    directed: bool
    weighted: bool = False

    def group(self, number: int) -> str:
        return self.names[self.labels[number].as_py()]

    def of(self, measure: str, block_from: int = -1, block_to: int = -1) -> str:
        if block_from < 0:
            return "the total weight" if measure == "rows" and self.weighted else _TOTALS[measure]
        one, other = (self.labels[number].as_py() for number in (block_from, block_to))
        return f"ties {self.names.pair(one, other, self.directed)}"


def cycles_allowed(calendar: Calendar) -> list[str]:
    lengths = " and ".join(f"{round(cycle, 1):g}" for cycle in calendar.cycles)
    subject = "Cycles of {} windows are" if len(calendar.cycles) > 1 else "A cycle of {} windows is"
    return [f"{subject.format(lengths)} allowed for."] if lengths else []


def moved(relative: float | None) -> str:
    """None is a rise from nothing, which has no ratio."""
    if relative is None:
        return "rose from zero"
    if relative == -1:
        return "fell to zero"
    return f"{'fell' if relative < 0 else 'rose'} {size(relative, relative)}"


def size(relative: float, like: float) -> str:
    """Without its sign, and as a factor if `like` is large."""
    return (
        f"{1 + relative:,.{int(relative < _FOLD)}f}-fold"
        if like >= _FOLD
        else percent(abs(relative))
    )


def percent(share: float) -> str:
    """With enough digits that neither a small change reads as none, nor a large fall as all."""
    if not 0 < share < 0.99999:
        return f"{share:,.0%}"
    digits = -math.floor(math.log10(min(share, 10 * (1 - share)))) - 1
    return f"{share:.{min(max(digits, 0), 4)}%}"
