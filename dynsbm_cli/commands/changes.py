from dynsbm_cli.commands import questions as ask
from dynsbm_cli.commands.options import BlockCount, Edges, Labels, RunOptions
from dynsbm_cli.commands.session import session
from dynsbm_cli.tables.options import ReadOptions


def changes(
    edges: Edges,
    reading: ReadOptions,
    running: RunOptions,
    K: BlockCount = None,
    labels: Labels = None,
    alpha: ask.Alpha = 0.05,
    season: ask.Season = None,
) -> None:
    """Find when rates shifted, and when groups were born, ended, split or merged.

    Example: dynsbm changes edges.csv --K 4 --window 1w
    """
    with session(running) as job:
        from dynsbm_cli.impact.changes import find_changes
        from dynsbm_cli.impact.plan import Question
        from dynsbm_cli.report.impact_words import Narrator
        from dynsbm_cli.tables.results.impact import changes_table, context_tables

        network = job.read(edges, reading)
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
        job.finish(tables | context_tables(network, found.survey, job.fit), info, summary=findings)
