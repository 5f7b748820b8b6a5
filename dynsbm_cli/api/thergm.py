from dataclasses import asdict
from typing import Annotated, Literal, Unpack

lazy import numpy as np

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Table, as_input
from dynsbm_cli.api.options import (
    BlockCount,
    EdgeKeywords,
    Edges,
    Labels,
)
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.network.covariates import FORBIDDEN, NO_DYADS, UNOBSERVED, Dyads, periods
lazy from dynsbm_cli.network.limits import check_blocks
lazy from dynsbm_cli.network.network import Network
lazy from dynsbm_cli.report import thergm_summary as words
lazy from dynsbm_cli.report.names import GroupNames
lazy from dynsbm_cli.report.terminal import counted
lazy from dynsbm_cli.tables.reading.dyads import read_dyads
lazy from dynsbm_cli.tables.reading.times import locate
lazy from dynsbm_cli.tables.results.thergm import check_tables, fit_tables
lazy from dynsbm_cli.tables.results.thergm_model import fit_state
lazy from dynsbm_cli.thergm.ergm.formula import Call
lazy from dynsbm_cli.thergm.ergm.specification import calls_of, choose_formulas
lazy from dynsbm_cli.thergm.fit import ThergmOptions, fit_thergm
lazy from dynsbm_cli.thergm.gof import goodness_of_fit
lazy from dynsbm_cli.thergm.holdout import held_out_auc
lazy from dynsbm_cli.thergm.stage_one import check_size


def _formula(help: str) -> Option:
    return Option(help, metavar="TERMS")


@command
def thergm(
    job: Job,
    edges: Edges,
    *,
    K: BlockCount = None,
    labels: Labels = None,
    working_model: Annotated[
        Literal["latent", "blocks"], Option("The model that first finds the clusters.")
    ] = "latent",
    form: Annotated[str | None, _formula('How ties form; "edges + gwesp(0.5)".')] = None,
    persist: Annotated[str | None, _formula('Which ties last; "edges".')] = None,
    cross: Annotated[str | None, _formula("Instead: terms of each snapshot's ties.")] = None,
    change: Annotated[
        str | None, _formula('With --cross: terms of the pairs that change; "edges", or "none".')
    ] = None,
    dyads: Annotated[
        Table | None, Option("Table of pairs and their covariates, for edgecov.", "FILE")
    ] = None,
    estimate: Annotated[
        Literal["cmle", "cmple"], Option("Monte Carlo likelihood, or pseudo-likelihood.")
    ] = "cmle",
    gof: Annotated[bool, Option("Check the fit by simulation and on the last snapshot.")] = False,
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Find clusters, and how ties form and last inside each.

    Example: dynsbm thergm edges.csv --K 3 --form "edges + gwesp(0.5)" --gof
    """
    if K and labels is not None:
        raise InputError("--K and --labels both set the groups; leave one out.")
    formulas = choose_formulas(form, persist, cross, change, bipartite=job.reading.bipartite)
    network, calls = job.read(edges), list(calls_of(formulas))
    options = ThergmOptions(
        formulas, K, working_model, estimate, job.seed, _periods(network, calls)
    )
    pairs = NO_DYADS if dyads is None else _dyads(job, dyads, network, calls)
    given = None if labels is None else job.labels(labels, network, continued=True)
    check_blocks(network, given.K if given else K)
    if gof:
        check_size(network, working_model)
    with job.timed("fit"):
        fit = fit_thergm(network, options, given, pairs)

    tables = fit_tables(network, fit, job.labels_run)
    findings = words.describe_fit(fit, GroupNames(tables["groups"]))
    info = {
        "K": fit.model.K,
        "labels_fitted": fit.grouping.fitted,
        "model": asdict(options) | {"K": fit.model.K, "directed": network.directed},
        "fit": words.fitted_scalars(fit),
    }
    if gof:
        with job.timed("gof"):
            comparisons = goodness_of_fit(network, options, fit)
            aucs = held_out_auc(network, options, fit, given)
        tables |= check_tables(comparisons, aucs)
        findings += words.describe_checks(comparisons, aucs)
        info |= {"gof": words.misfits(comparisons), "auc": aucs}
    return job.finish(tables, info | {"findings": findings}, fit_state(fit), findings)


def _periods(network: Network, calls: list[Call]) -> dict[str, int]:
    """Of the times that `before` and `after` name."""
    timeline = network.timeline
    own = periods(timeline, timeline.ticks)
    return {
        str(time): int(own[locate(timeline, str(time), f"In a formula, {name}")])
        for name, time, _ in calls
        if name in ("before", "after")
    }


def _dyads(job: Job, table: Table, network: Network, calls: list[Call]) -> Dyads:
    wanted = {FORBIDDEN, UNOBSERVED, *(str(call.argument) for call in calls)}
    with job.timed("read"):
        dyads, unknown = read_dyads(as_input(table), network, wanted)
    count = sum(len(rows.source) for rows in dyads.rows)
    facts = [f"{counted(count, 'row')} of {', '.join(dyads.names)}"]
    if unknown:
        facts.append(f"{unknown:,} more name a node that the network lacks")
    own = np.isin(periods(network.timeline, network.timeline.ticks)[1:], dyads.since)
    if dyads.since.size and not own.all() and dyads.names != (UNOBSERVED,):
        facts.append(
            f"for {counted(int((~own).sum()), 'snapshot')} without rows, the latest ones hold"
        )
    job.summary.append(f"Pairs: {'; '.join(facts)}.")
    return dyads
