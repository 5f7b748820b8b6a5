from typing import Unpack

from dynsbm_cli.api import questions as ask
from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.options import (
    BlockCount,
    EdgeKeywords,
    Edges,
    Labels,
)
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.impact.changes import find_changes
lazy from dynsbm_cli.impact.plan import Question
lazy from dynsbm_cli.report.impact_words import Narrator
lazy from dynsbm_cli.tables.results.impact import changes_table, context_tables


@command
def changes(
    job: Job,
    edges: Edges,
    *,
    K: BlockCount = None,
    labels: Labels = None,
    alpha: ask.Alpha = 0.05,
    season: ask.Season = None,
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Find when rates shifted, and when groups were born, ended, split or merged.

    Example: dynsbm changes edges.csv --K 4 --window 1w
    """
    network = job.read(edges)
    plan = ask.plan_for(network, Question(alpha=alpha), season)
    grouping = job.grouping(network, K, labels)
    with job.timed("changes"):
        found = find_changes(network, grouping, plan)

    findings = Narrator(network, grouping, plan).changes(found)
    info = ask.describe_plan(network, plan) | {
        "changes": len(found.found),
        "findings": findings,
    }
    tables = {"changes": changes_table(network, grouping, found)}
    return job.finish(
        tables | context_tables(network, found.survey, job.fit), info, summary=findings
    )
