from typing import Annotated, Unpack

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
lazy from dynsbm_cli.impact.plan import SHORTEST_PAST, Question
lazy from dynsbm_cli.impact.resample import resample_rates
lazy from dynsbm_cli.report.impact_words import Narrator
lazy from dynsbm_cli.tables.results.impact import context_tables, resample_tables

_USUAL_DRAWS = 200


@command
def resample(
    job: Job,
    edges: Edges,
    *,
    K: BlockCount = None,
    labels: Labels = None,
    J: Annotated[int | None, ask.draws_option("Networks to redraw for each model; 200.")] = None,
    alpha: ask.Alpha = 0.05,
    at: ask.Events = None,
    model: ask.EventModel = "both",
    season: ask.Season = None,
    skip: ask.Skip = None,
    membership: ask.Membership = None,
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Put bands on the block rates, by redrawing and refitting the network.

    Example: dynsbm resample edges.csv --K 4 --J 200
    """
    draws = ask.enough_draws(J, _USUAL_DRAWS, alpha)
    network = job.read(edges)
    past = SHORTEST_PAST if at else 1
    question = Question((), model, alpha=alpha, draws=draws, seed=job.seed, shortest_past=past)
    plan = ask.plan_for(network, question, season, at, skip)
    grouping = job.grouping(network, K, labels)
    with job.timed("resample"):
        found = resample_rates(network, grouping, plan, membership)

    findings = Narrator(network, grouping, plan).resampled(found)
    info = ask.describe_plan(network, plan) | {"J": draws, "findings": findings}
    context = context_tables(network, found.survey, job.fit)
    return job.finish(resample_tables(network, grouping, found) | context, info, summary=findings)
