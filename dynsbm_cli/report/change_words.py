"""What `changes` found, in plain sentences."""

from collections import defaultdict

from dynsbm_cli.changes.find import LIFECYCLE, MIX, RATE, Change, Changes
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.report.rate_words import Subjects, cycles_allowed, moved
from dynsbm_cli.report.terminal import counted

_MOST_DATES, _MOST_ON_A_DATE = 20, 4


def describe_changes(changes: Changes, timeline: Timeline, subjects: Subjects) -> list[str]:
    dates: dict[int, list[Change]] = defaultdict(list)
    for change in sorted(
        changes.found, key=lambda c: (c.kind not in LIFECYCLE, c.kind in (RATE, MIX), c.p_adjusted)
    ):
        dates[change.snapshot].append(change)
    lines = [
        f"{counted(len(changes.found), 'change')} at {counted(len(dates), 'date')}:"
        if dates
        else f"No change was found in {changes.tested:,} series, or in which groups exist."
    ]
    clearest = sorted(dates, key=lambda t: min(change.p_adjusted for change in dates[t]))
    for t in sorted(clearest[:_MOST_DATES]):
        told = [describe_change(change, subjects) for change in dates[t][:_MOST_ON_A_DATE]]
        if more := len(dates[t][_MOST_ON_A_DATE:]):
            told.append(f"and {more:,} more")
        lines.append(f"At {timeline.name(t)}: {'; '.join(told)}.")
    if len(dates) > _MOST_DATES:
        lines.append("These are the clearest dates; changes.parquet has them all.")
    return lines + cycles_allowed(changes.calendar)


def describe_change(change: Change, subjects: Subjects) -> str:
    """A clause, with no date."""
    if change.kind in LIFECYCLE:
        one, other = (
            subjects.group(max(group, 0)) for group in (change.block_from, change.block_to)
        )
        clauses = (
            f"{other} was born",
            f"{one} ended",
            f"{other} split from {one}",
            f"{one} merged into {other}",
        )
        return clauses[LIFECYCLE.index(change.kind)]
    relative = change.after / change.before - 1 if change.before else None
    against = " against the rest of the network" * (change.kind == MIX)
    return (
        f"{subjects.of(change.kind, change.block_from, change.block_to)} {moved(relative)}{against}"
    )
