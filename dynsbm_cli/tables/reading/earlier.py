"""Reading a longer history as an earlier run read its own, and finding that run's place in it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from dynsbm_cli.network.grid import Grid
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import Input, ReadOptions
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.columns import ROLES
from dynsbm_cli.tables.reading.times import option_tick
from dynsbm_cli.tables.run import Run, run_in

_KEPT = ("window", "start", "empty", "timezone", "directed", "bipartite")


def options_from_run(run: Run, given: ReadOptions) -> ReadOptions:
    """The options that put new rows on the run's grid. Refuses any that contradict the run.

    `--end` is not inherited, since the history grows; how the text is written may change too.
    """
    read = run.info.get("input")
    if not read:
        raise InputError(f"A {run.info['command']} run read no edge list; name the run of a fit.")
    earlier, columns = read["options"], read["files"][0]["columns"]
    settled: dict[str, Any] = {name: read.get(name) or earlier[name] for name in _KEPT}
    found = {role: column["name"] or str(column["position"]) for role, column in columns.items()}
    for name in (*_KEPT, *ROLES):
        now, then = getattr(given, name), (settled | found).get(name)
        if now and now != earlier[name] and not _agrees(run, name, now, then):
            flag = f"--{name}" if now is True else f"--{name} {now}"
            fact = f"used --{name} {then}" if then else f"had no --{name}"
            raise InputError(
                f"{flag} contradicts the run, which {fact}; leave it out, or fit afresh."
            )
    # Columns that were found unaided are found again, in whatever file holds the history now.
    inherited = {name: earlier[name] for name in (*ROLES, "delimiter", "encoding", "header")}
    inherited |= {name: earlier.get(name) for name in ("sheet", "time_unit", "time_format")}
    inherited |= {name: earlier.get(name, "none") for name in ("until", "separator")}
    inherited["date_order"] = read["date_order"]
    inherited["nodes"] = earlier["nodes"] and Path(earlier["nodes"])
    settled |= {name: value for name, value in inherited.items() if getattr(given, name) is None}
    return replace(given, origin=read["origin"], **settled)


def windows_of_labels(labels: Input, given: ReadOptions) -> ReadOptions:
    """Labels from a run bring its windows with them, unless the user sets others."""
    read = (run := run_in(labels)) and run.info.get("input")
    if not read or given.window or given.timezone:
        return given
    origin = None if given.start else read["origin"]
    return replace(given, window=read["window"], origin=origin, timezone=read["timezone"])


def _agrees(run: Run, name: str, now: Any, then: Any) -> bool:
    if now == then or not then:
        return now == then or (name, now) == ("timezone", "UTC")
    grid = run.timeline.grid
    if name == "window":
        return Grid.parse(grid.clock, now).window == grid.window
    if name == "start":
        return option_tick(now, grid.clock, "--start") == option_tick(then, grid.clock, "--start")
    if name in ROLES:
        position = run.info["input"]["files"][0]["columns"][name]["position"]
        return now == str(position) or names.key(now) == names.key(then)
    return False


def check_same_clock(run: Run, network: Network) -> None:
    """Refuse times that would fall on other windows than the run's."""
    then, now = (
        f"dates in {clock.zone or 'UTC'}" if clock.calendar else "plain numbers"
        for clock in (run.timeline.grid.clock, network.timeline.grid.clock)
    )
    if now != then:
        raise InputError(f"The times are {now}, and the run's are {then}; write them alike.")
