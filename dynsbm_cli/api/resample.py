from typing import Annotated, Unpack

from dynsbm_cli.api import questions as ask
from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.options import BlockCount, EdgeKeywords, Edges, Labels
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.impact.bands import fit_bands
lazy from dynsbm_cli.impact.measures import held_grouping, rate_series
lazy from dynsbm_cli.impact.plan import Question, make_plan
lazy from dynsbm_cli.report.impact_words import Narrator
lazy from dynsbm_cli.tables.results.impact import resample_tables

_USUAL_DRAWS = 200


@command
def resample(
    job: Job,
    edges: Edges,
    *,
    K: BlockCount = None,
    labels: Labels = None,
    J: Annotated[int | None, ask.draws_option("Draws for each model; 200.")] = None,
    alpha: ask.Alpha = 0.05,
    at: ask.Events = None,
    model: ask.EventModel = "both",
    season: ask.Season = None,
    skip: ask.Skip = None,
    membership: ask.Membership = "current",
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Put bands on the rates of ties between groups, by redrawing and refitting them.

    Example: dynsbm resample edges.csv --K 4 --J 200
    """
    draws = ask.enough_draws(J, _USUAL_DRAWS, alpha)
    network = job.read(edges)
    timeline, events = network.timeline, tuple(ask.event_windows(network.timeline, at))
    background = ask.background_of(timeline, season, None, None)
    left_out = ask.windows_in(timeline, skip, "--skip") or 0
    plan = make_plan(
        timeline,
        Question(events, background, model, left_out, None, membership, alpha, draws, job.seed),
    )
    grouping = job.grouping(network, K, labels)
    with job.timed("resample"):
        held = held_grouping(grouping, plan)
        rates = rate_series(network, held, plan.calendar)
        bands = fit_bands(rates, plan, keep_draws=True)

    context, subjects = ask.context(job, network, held, rates.counts, held is grouping)
    findings = Narrator(timeline, plan, rates.counts, subjects).resampled(bands)
    info = ask.settings(timeline, plan.calendar, alpha, events) | {"J": draws, "findings": findings}
    tables = resample_tables(timeline, held.names, rates.counts, bands)
    return job.finish(tables | context, info, summary=findings)
