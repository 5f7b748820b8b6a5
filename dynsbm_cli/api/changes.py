import math
import os
from collections.abc import Callable
from contextlib import nullcontext
from typing import Annotated, Any, Unpack

lazy import numpy as np

from dynsbm_cli.api import questions as ask
from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Tables
from dynsbm_cli.api.options import BlockCount, EdgeKeywords, Labels
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import STANDARD_STREAM
from dynsbm_cli.tables.run import Run, run_in
lazy from dynsbm_cli.api.grouped import of_edges, of_run
lazy from dynsbm_cli.blocks.structural.calendar import SHORTEST_PAST
lazy from dynsbm_cli.changes.find import Change, ChangeOptions, Changes, find_changes
lazy from dynsbm_cli.changes.watch import last_whole, level_of_look, without_open_window
lazy from dynsbm_cli.network.timeline import Timeline
lazy from dynsbm_cli.report.change_words import describe_change, describe_changes
lazy from dynsbm_cli.report.rate_words import Subjects
lazy from dynsbm_cli.tables.alerts import read_watch, write_watch
lazy from dynsbm_cli.tables.folder import locked
lazy from dynsbm_cli.tables.reading.times import option_tick
lazy from dynsbm_cli.tables.results.changes import changes_table


@command
def changes(
    job: Job,
    edges: Annotated[Tables, Option("An edge list, or a run that has groups.", "EDGES|RUN")],
    *,
    K: BlockCount = None,
    labels: Labels = None,
    alpha: ask.Alpha = 0.05,
    season: ask.Season = None,
    exclude: ask.Excluded = None,
    controls: ask.ControlSeries = None,
    since: Annotated[
        str | None, Option("Search from this time, or this far back from the end, as 1w.", "TIME")
    ] = None,
    alert: Annotated[
        bool, Option("Print only changes not told before, and exit with status 3 if there are any.")
    ] = False,
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Find when rates shifted, and when groups were born, ended, split or merged.

    Example: dynsbm changes edges.csv --K 4 --window 1w
    """
    run = grouped_run(job.given["edges"])
    grouped = of_run(job, run, alert) if run else of_edges(job, edges, K, labels)
    timeline = without_open_window(grouped.timeline) if alert else grouped.timeline
    background = ask.background_of(timeline, season, exclude, controls)
    first = None if since is None else _first_snapshot(timeline, since)

    def search(level: float, start: int) -> Changes:
        options = ChangeOptions(level, background, start, job.info["labels_fitted"])
        with job.timed("changes"):
            return find_changes(grouped.counts, timeline, options, grouped.ties)

    def finish(found: list[Change], findings: list[str], info: dict[str, Any]) -> Run:
        tables = {"changes": changes_table(timeline.times, grouped.subjects.labels, found)}
        info |= {"changes": len(found), "findings": findings}
        return job.finish(tables | grouped.tables, info, grouped.state, findings)

    if alert:
        return _alert(job, run, grouped.subjects, timeline, first, search, finish)
    found = search(alpha, first or 0)
    findings = describe_changes(found, timeline, grouped.subjects)
    return finish(found.found, findings, ask.settings(timeline, found.calendar, alpha))


def grouped_run(inputs: list[Any]) -> Run | None:
    """The one input, if it is a run with groups and not a simulated edge list."""
    run = run_in(inputs[0]) if len(inputs) == 1 else None
    return run if run and "blocks" in run.tables else None


def _first_snapshot(timeline: Timeline, since: str) -> int:
    """A length goes back from the end of the last whole snapshot."""
    try:
        tick = option_tick(since, timeline.grid.clock, "--since")
    except InputError:
        if not since.strip()[-1:].isalpha() and not since.isdecimal():
            raise
        length = math.ceil(ask.windows_in(timeline, since, "--since") or 0)
        return int(
            np.searchsorted(timeline.windows, timeline.windows[last_whole(timeline)] + 1 - length)
        )
    return int(timeline.first_from(np.array([tick]))[0])


def _alert(
    job: Job,
    run: Run | None,
    subjects: Subjects,
    timeline: Timeline,
    since: int | None,
    search: Callable[[float, int], Changes],
    finish: Callable[[list[Change], list[str], dict[str, Any]], Run],
) -> Run:
    """Looks are remembered in the run that is watched, or else in the one that is written."""
    folder = run.folder if run else None
    if not (folder and os.access(folder, os.W_OK)) and job.out != STANDARD_STREAM:
        if folder and not job.out:
            raise InputError(f"Cannot note alerts in {folder}; name a folder for them with --out.")
        folder = job.out
    with locked(folder) if folder else nullcontext():
        watch, news = read_watch(folder), []
        start = watch.search_from(timeline, since)
        if timeline.testable.sum() >= SHORTEST_PAST:  # the first nights have nothing to tell
            found = search(level_of_look(job.given["alpha"], timeline, start), start).found
            whole = [change for change in found if timeline.testable[change.snapshot]]
            news = watch.news(whole, timeline, subjects.labels)
        told = [f"At {timeline.name(it.snapshot)}: {describe_change(it, subjects)}." for it in news]
        result = finish(news, told, {"alpha": job.given["alpha"], "events": []})
        if folder:
            write_watch(watch.after(start, news, timeline, subjects.labels), folder)
    return result
