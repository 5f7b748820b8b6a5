"""What an update brought and revised."""

from typing import Any

import pyarrow as pa

from dynsbm_cli.report.findings import listed
from dynsbm_cli.report.names import GroupNames
from dynsbm_cli.report.terminal import counted
from dynsbm_cli.tables.run import Run

NOTHING_NEW = "No row is new, so the run is as it was."
_MOST_NAMED = 5


def describe_update(news: dict[str, Any], earlier: Run, groups: pa.Table) -> list[str]:
    """`news` is run.json's `resumed`."""
    late = f", {news['late_ties']:,} of them in earlier snapshots," if news["late_ties"] else ""
    lines = [
        f"Resumed with {counted(news['new_ties'], 'new tie')}{late} and "
        f"{counted(news['new_nodes'], 'new node')}, refitting from {news['refitted_from']}: "
        f"{news['revised']:,} of {counted(news['past_labels'], 'past label')} were revised."
    ]
    if (before := earlier.tables.get("groups")) is not None:
        was, now = _have_ended(before), _have_ended(groups)
        lines += _named("New", groups, [label for label in now if label not in was])
        lines += _named("Ended", groups, [g for g in now if now[g] and was.get(g) is False])
        lines += _named("No longer told apart", before, [g for g in was if g not in now])
    return lines


def _have_ended(groups: pa.Table) -> dict[int, bool]:
    return {
        row["label"]: row["ended"] is not None
        for row in groups.select(["label", "ended"]).to_pylist()
    }


def _named(heading: str, groups: pa.Table, labels: list[int]) -> list[str]:
    names, more = GroupNames(groups), len(labels) - _MOST_NAMED
    words = [names[label] for label in labels[:_MOST_NAMED]] + [f"{more:,} more"] * (more > 0)
    return [f"{heading}: {listed(words)}."] if labels else []
