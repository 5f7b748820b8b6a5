"""What `impact`, `resample` and `changes` share: options, and their way into the data."""

import csv
import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

lazy import numpy as np

from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Table, as_input
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import Rows
lazy from dynsbm_cli.blocks.paths.pairs import PairCounts
lazy from dynsbm_cli.blocks.paths.rates import smooth_counts
lazy from dynsbm_cli.blocks.structural.calendar import Background, Calendar, Controls
lazy from dynsbm_cli.network.grid import DAY, Grid
lazy from dynsbm_cli.network.grouping import Grouping
lazy from dynsbm_cli.network.network import Network
lazy from dynsbm_cli.network.timeline import Timeline
lazy from dynsbm_cli.report.names import GroupNames
lazy from dynsbm_cli.report.rate_words import Subjects
lazy from dynsbm_cli.tables.reading.node_tables import read_side_table
lazy from dynsbm_cli.tables.reading.times import option_tick
lazy from dynsbm_cli.tables.results.blocks import grouping_tables

_LEAST_ALPHA = 1e-6
MOST_DRAWS = 1_000_000


def _length(help: str) -> Option:
    return Option(f"{help}: a number of windows, or as 2w.", metavar="LENGTH")


type Events = Annotated[
    Sequence[str] | None,
    Option("The first time that an event affects; repeat for several.", metavar="TIME"),
]
type EventModel = Annotated[
    Literal["level", "drift", "both"],
    Option("What an event may change in the impact model."),
]
type Alpha = Annotated[float, Option("The error rate.", "X", min=_LEAST_ALPHA, max=0.5)]
type Season = Annotated[
    str | None, _length("A cycle (the day, week and year by default; 0 for none)")
]
type Skip = Annotated[str | None, _length("Leave out this long from each event")]
type Horizon = Annotated[str | None, _length("Judge up to this long from each event")]
type Membership = Annotated[
    Literal["before", "after", "current"],
    Option("Hold everyone in their group from before or after the event, or follow them."),
]
type Excluded = Annotated[
    Sequence[str] | None, Option("Leave out this time, both ends included; repeatable.", "FROM..TO")
]
type ControlSeries = Annotated[
    Table | None, Option("A time column, and series that no event touches.", "FILE")
]


def draws_option(help: str) -> Option:
    return Option(help, "N", flags=("--J", "--j", "-J"), min=1, max=MOST_DRAWS)


def enough_draws(J: int | None, usual: int, alpha: float) -> int:
    """Each tail needs a draw of its own."""
    fewest = math.ceil(2 / alpha - 1 - 1e-9)
    if (J or max(usual, MOST_DRAWS)) < fewest:
        raise InputError(
            f"--alpha {alpha:g} needs at least {fewest:,} draws, which is more than "
            f"{J or MOST_DRAWS:,}; raise --J or --alpha."
        )
    return J or max(usual, fewest)


def background_of(
    timeline: Timeline, season: str | None, exclude: Sequence[str] | None, controls: Table | None
) -> Background:
    excluded = [_excluded(timeline, text) for text in exclude or ()]
    series = None if controls is None else _controls(timeline, controls)
    return Background(windows_in(timeline, season, "--season"), excluded, series)


def event_windows(timeline: Timeline, at: Sequence[str] | None) -> dict[int, str]:
    """The window that holds each event, rising, with the event's time as sentences give it."""
    events = {}
    for text in at or ():
        tick = option_tick(text, timeline.grid.clock, "--at")
        window = int(timeline.window_of(np.array([tick]))[0])
        if not timeline.windows[0] <= window <= timeline.windows[-1]:
            raise InputError(
                f"--at {text} is outside the data, whose snapshots start from {timeline.name(0)} "
                f"to {timeline.name(-1)}; give a time among them."
            )
        events[window] = timeline.grid.clock.text(tick)
    return dict(sorted(events.items()))


def named_pairs(grouping: Grouping, pairs: Sequence[str] | None) -> np.ndarray:
    """2 × pairs: the groups' numbers."""
    numbers = {str(label): number for number, label in enumerate(grouping.names.to_pylist())}
    found = []
    for text in pairs or ():
        # A label may hold commas itself, quoted or not.
        cuts = [(text[:at], text[at + 1 :]) for at, mark in enumerate(text) if mark == ","]
        readings = [
            [end.strip() for end in ends]
            for ends in (*csv.reader([text], skipinitialspace=True), *cuts)
        ]
        known = [ends for ends in readings if len(ends) == 2 and numbers.keys() >= set(ends)]
        if not known:
            some = ", ".join([*numbers][:8]) + ", …" * (len(numbers) > 8)
            raise InputError(f"--pair {text} is not two labels, as in A,B or A,A; they are {some}.")
        found.append([numbers[end] for end in known[0]])
    return np.array(found, int).reshape(-1, 2).T


def context(
    job: Job, network: Network, grouping: Grouping, counts: PairCounts, as_fitted: bool = True
) -> tuple[dict[str, Rows], Subjects]:
    """The tables of the grouping that the rates refer to, and its names for sentences."""
    probability = job.fit.probability if job.fit and as_fitted else None
    paths = smooth_counts(counts, network.timeline.elapsed)
    levels = job.fit.levels if job.fit and as_fitted else ()
    tables = grouping_tables(
        network, grouping, probability, paths, levels=levels, earlier=job.labels_run
    )
    names = GroupNames(tables["groups"])
    return tables, Subjects(grouping.names, names, network.directed, bool(network.weight_cap))


def settings(
    timeline: Timeline, calendar: Calendar, alpha: float, events: Sequence[int] = ()
) -> dict[str, Any]:
    """For run.json."""
    return {
        "events": [timeline.starts[window] for window in events],
        "alpha": alpha,
        "season": max(calendar.cycles, default=0.0),
        "cycles": calendar.cycles,
    }


def _excluded(timeline: Timeline, text: str) -> range:
    clock, ends = timeline.grid.clock, text.split("..")
    if len(ends) > 2 or not all(map(str.strip, ends)):
        raise InputError(f"--exclude {text} is not a span of time; write FROM..TO.")
    first, last = (option_tick(end, clock, "--exclude") for end in (ends[0], ends[-1]))
    if last < first:
        raise InputError(f"--exclude {text} ends before it begins; put the earlier time first.")
    if clock.calendar and ":" not in ends[-1] and clock.wall(np.array([last]))[0] % DAY == 0:
        last += DAY - 1  # a date stands for its whole day
    first, last = timeline.window_of(np.array([first, last]))
    return range(first, last + 1)


def _controls(timeline: Timeline, controls: Table) -> Controls:
    table = read_side_table(as_input(controls))
    series = [name for name in table.columns if name != "time"]
    if "time" not in table.columns or not series:
        raise InputError(f"{table.name} needs a time column, and a column for each control series.")
    windows = timeline.window_of(table.ticks(timeline.grid.clock))
    values = np.column_stack([table.numbers(name) for name in series])
    return Controls(windows, np.where(np.isfinite(values), values, np.nan))


def windows_in(timeline: Timeline, text: str | None, name: str) -> float | None:
    """A length, in windows."""
    if text is None:
        return None
    if text.strip().replace(".", "", 1).isdecimal():
        return float(text)
    try:
        seconds = Grid.parse(timeline.grid.clock, text).seconds
    except InputError:
        seconds = None
    if not seconds or not timeline.seconds:
        calendar = ", or a length such as 2w" if timeline.seconds else ""
        raise InputError(
            f"{name} {text} is not a usable length; give a number of windows{calendar}."
        )
    return seconds / timeline.seconds
