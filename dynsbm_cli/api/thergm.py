from dataclasses import asdict
from typing import Annotated, Literal, Unpack

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option
from dynsbm_cli.api.options import (
    BlockCount,
    EdgeKeywords,
    Edges,
    Labels,
)
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.network.limits import check_blocks
lazy from dynsbm_cli.report import thergm_summary as words
lazy from dynsbm_cli.tables.results.thergm import check_tables, fit_state, fit_tables
lazy from dynsbm_cli.thergm.ergm.specification import choose_formulas
lazy from dynsbm_cli.thergm.fit import ThergmOptions, fit_thergm
lazy from dynsbm_cli.thergm.gof import check_size, goodness_of_fit
lazy from dynsbm_cli.thergm.holdout import held_out_auc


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
    formulas = choose_formulas(form, persist, cross, change)
    options = ThergmOptions(formulas, K, working_model, estimate, job.seed)
    network = job.read(edges)
    given = None if labels is None else job.labels(labels, network)
    check_blocks(network, given.K if given else K)
    if gof:
        check_size(network, options)
    with job.timed("fit"):
        fit = fit_thergm(network, options, given)

    tables, findings = fit_tables(network, fit), words.describe_fit(fit)
    info = {
        "K": fit.model.K,
        "labels_fitted": fit.grouping.fitted,
        "model": asdict(options) | {"K": fit.model.K, "directed": network.directed},
        "fit": words.fitted_scalars(fit),
    }
    if gof:
        with job.timed("gof"):
            comparisons = goodness_of_fit(network, options, fit)
            aucs = held_out_auc(network, options, given)
        tables |= check_tables(comparisons, aucs)
        findings += words.describe_checks(comparisons, aucs)
        info |= {"gof": words.misfits(comparisons), "auc": aucs}
    return job.finish(tables, info | {"findings": findings}, fit_state(fit), findings)
