from typing import Unpack

from dynsbm_cli.api import questions as ask
from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.options import BlockCount, EdgeKeywords, Edges, Labels
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.blocks.paths.pairs import count_pairs
lazy from dynsbm_cli.changes.find import ChangeOptions, find_changes
lazy from dynsbm_cli.report.change_words import describe_changes
lazy from dynsbm_cli.tables.results.changes import changes_table


@command
def changes(
    job: Job,
    edges: Edges,
    *,
    K: BlockCount = None,
    labels: Labels = None,
    alpha: ask.Alpha = 0.05,
    season: ask.Season = None,
    exclude: ask.Excluded = None,
    controls: ask.ControlSeries = None,
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Find when rates shifted, and when groups were born, ended, split or merged.

    Example: dynsbm changes edges.csv --K 4 --window 1w
    """
    network = job.read(edges)
    timeline = network.timeline
    background = ask.background_of(timeline, season, exclude, controls)
    grouping = job.grouping(network, K, labels)
    with job.timed("changes"):
        counts = count_pairs(network, grouping)
        options = ChangeOptions(alpha, background, fitted=grouping.fitted)
        found = find_changes(counts, timeline, options, network.tie_counts.sum())

    context, subjects = ask.context(job, network, grouping, counts)
    findings = describe_changes(found, timeline, subjects)
    info = ask.settings(timeline, found.calendar, alpha) | {
        "changes": len(found.found),
        "findings": findings,
    }
    tables = {"changes": changes_table(timeline.times, grouping.names, found.found)}
    return job.finish(tables | context, info, summary=findings)
