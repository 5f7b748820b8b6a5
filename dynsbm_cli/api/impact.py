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
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.impact.assess import assess
lazy from dynsbm_cli.impact.plan import Question
lazy from dynsbm_cli.report.impact_words import Narrator
lazy from dynsbm_cli.tables.results.impact import context_tables, impact_tables

_USUAL_DRAWS = 2000


@command
def impact(
    job: Job,
    edges: Edges,
    *,
    at: ask.Events = None,
    K: BlockCount = None,
    labels: Labels = None,
    model: ask.EventModel = "both",
    alpha: ask.Alpha = 0.05,
    J: Annotated[int | None, ask.draws_option("Joint draws of all the tests; 2000.")] = None,
    season: ask.Season = None,
    skip: ask.Skip = None,
    horizon: ask.Horizon = None,
    membership: ask.Membership = None,
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Test whether an event changed who deals with whom.

    Example: dynsbm impact edges.csv --at 2024-03-04 --labels teams.csv --window 1w
    """
    if not at:
        raise InputError(
            "Give the event's time with --at, or look for dates with `dynsbm changes`."
        )
    draws = ask.enough_draws(J, _USUAL_DRAWS, alpha)
    network = job.read(edges)
    question = Question(model=model, alpha=alpha, draws=draws, seed=job.seed)
    plan = ask.plan_for(network, question, season, at, skip, horizon)
    grouping = job.grouping(network, K, labels)
    with job.timed("impact"):
        found = assess(network, grouping, plan, membership)

    findings = Narrator(network, grouping, plan).impact(found)
    info = ask.describe_plan(network, plan) | {
        "membership": found.membership,
        "significant": sum(verdicts.significant.sum() for verdicts in found.verdicts),
        "placebo_significant": found.placebo and found.placebo.significant.sum(),
        "findings": findings,
    }
    context = context_tables(network, found.survey, job.fit)
    return job.finish(impact_tables(network, grouping, found) | context, info, summary=findings)
