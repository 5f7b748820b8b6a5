from typing import Annotated

from dynsbm_cli.commands import questions as ask
from dynsbm_cli.commands.options import BlockCount, Edges, Labels, RunOptions
from dynsbm_cli.commands.session import session
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import ReadOptions

_USUAL_DRAWS = 2000


def impact(
    edges: Edges,
    reading: ReadOptions,
    running: RunOptions,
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
) -> None:
    """Test whether an event changed who deals with whom.

    Example: dynsbm impact edges.csv --at 2024-03-04 --labels teams.csv --window 1w
    """
    if not at:
        raise InputError(
            "Give the event's time with --at, or look for dates with `dynsbm changes`."
        )
    draws = ask.enough_draws(J, _USUAL_DRAWS, alpha)
    with session(running) as job:
        from dynsbm_cli.impact.assess import assess
        from dynsbm_cli.impact.plan import Question
        from dynsbm_cli.report.impact_words import Narrator
        from dynsbm_cli.tables.results.impact import context_tables, impact_tables

        network = job.read(edges, reading)
        question = Question(model=model, alpha=alpha, draws=draws, seed=running.seed)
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
        job.finish(impact_tables(network, grouping, found) | context, info, summary=findings)
