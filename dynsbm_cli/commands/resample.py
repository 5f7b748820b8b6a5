from typing import Annotated

from dynsbm_cli.commands import questions as ask
from dynsbm_cli.commands.options import BlockCount, Edges, Labels, RunOptions
from dynsbm_cli.commands.session import session
from dynsbm_cli.tables.options import ReadOptions

_USUAL_DRAWS = 200


def resample(
    edges: Edges,
    reading: ReadOptions,
    running: RunOptions,
    K: BlockCount = None,
    labels: Labels = None,
    J: Annotated[int | None, ask.draws_option("Networks to redraw for each model; 200.")] = None,
    alpha: ask.Alpha = 0.05,
    at: ask.Events = None,
    model: ask.EventModel = "both",
    season: ask.Season = None,
    skip: ask.Skip = None,
    membership: ask.Membership = None,
) -> None:
    """Put bands on the block rates, by redrawing and refitting the network.

    Example: dynsbm resample edges.csv --K 4 --J 200
    """
    draws = ask.enough_draws(J, _USUAL_DRAWS, alpha)
    with session(running) as job:
        from dynsbm_cli.impact.plan import SHORTEST_PAST, Question
        from dynsbm_cli.impact.resample import resample_rates
        from dynsbm_cli.report.impact_words import Narrator
        from dynsbm_cli.tables.results.impact import context_tables, resample_tables

        network = job.read(edges, reading)
        past = SHORTEST_PAST if at else 1
        question = Question(
            (), model, alpha=alpha, draws=draws, seed=running.seed, shortest_past=past
        )
        plan = ask.plan_for(network, question, season, at, skip)
        grouping = job.grouping(network, K, labels)
        with job.timed("resample"):
            found = resample_rates(network, grouping, plan, membership)

        findings = Narrator(network, grouping, plan).resampled(found)
        info = ask.describe_plan(network, plan) | {"J": draws, "findings": findings}
        context = context_tables(network, found.survey, job.fit)
        job.finish(resample_tables(network, grouping, found) | context, info, summary=findings)
