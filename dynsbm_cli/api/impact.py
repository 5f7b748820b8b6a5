from collections.abc import Sequence
from typing import Annotated, Unpack

from dynsbm_cli.api import questions as ask
from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option
from dynsbm_cli.api.options import BlockCount, EdgeKeywords, Edges, Labels
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.impact.assess import assess
lazy from dynsbm_cli.impact.plan import Question, make_plan
lazy from dynsbm_cli.report.impact_words import Narrator
lazy from dynsbm_cli.tables.results.impact import impact_tables


@command
def impact(
    job: Job,
    edges: Edges,
    *,
    at: ask.Events = None,
    K: BlockCount = None,
    labels: Labels = None,
    pair: Annotated[
        Sequence[str] | None,
        Option("Two groups whose ties you expect to change; repeatable.", "A,B"),
    ] = None,
    exclude: ask.Excluded = None,
    controls: ask.ControlSeries = None,
    model: ask.EventModel = "both",
    alpha: ask.Alpha = 0.05,
    J: Annotated[int | None, ask.draws_option("Take the bands from this many draws.")] = None,
    season: ask.Season = None,
    skip: ask.Skip = None,
    horizon: ask.Horizon = None,
    membership: ask.Membership = "current",
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Test whether an event changed who deals with whom.

    Example: dynsbm impact edges.csv --at 2024-03-04 --labels teams.csv --window 1w
    """
    if not at:
        raise InputError(
            "Give the event's time with --at, or look for dates with `dynsbm changes`."
        )
    draws = J and ask.enough_draws(J, J, alpha)
    network = job.read(edges, count_rows=True)
    timeline, events = network.timeline, ask.event_windows(network.timeline, at)
    if (reach := ask.windows_in(timeline, horizon, "--horizon")) == 0:
        raise InputError("--horizon 0 leaves nothing to judge; give 1 window or more.")
    background = ask.background_of(timeline, season, exclude, controls)
    left_out = ask.windows_in(timeline, skip, "--skip") or 0
    question = Question(
        tuple(events), background, model, left_out, reach, membership, alpha, draws, job.seed
    )
    plan = make_plan(timeline, question)
    grouping = job.grouping(network, K, labels)
    with job.timed("impact"):
        found = assess(network, grouping, plan, ask.named_pairs(grouping, pair))

    context, subjects = ask.context(
        job, network, found.grouping, found.counts, found.grouping is grouping
    )
    findings = Narrator(timeline, plan, found.counts, subjects).impact(found, events)
    info = ask.settings(timeline, plan.calendar, alpha, question.events) | {
        "membership": membership,
        "significant": sum(verdicts.significant.sum() for verdicts in found.verdicts),
        "placebo_significant": found.placebo and found.placebo.significant.sum(),
        "findings": findings,
    }
    return job.finish(impact_tables(timeline, plan, found) | context, info, summary=findings)
