from dataclasses import asdict
from typing import Annotated, Any, Literal

from dynsbm_cli.commands.options import MODEL, BlockCount, Edges, Labels, RunOptions, option
from dynsbm_cli.commands.session import session
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import ReadOptions


def _formula(help: str) -> Any:
    return option(MODEL, help, metavar="TERMS")


def thergm(
    edges: Edges,
    reading: ReadOptions,
    running: RunOptions,
    K: BlockCount = None,
    labels: Labels = None,
    working_model: Annotated[
        Literal["latent", "blocks"], option(MODEL, "The model that first finds the clusters.")
    ] = "latent",
    form: Annotated[str | None, _formula('How ties form; "edges + gwesp(0.5)".')] = None,
    persist: Annotated[str | None, _formula('Which ties last; "edges".')] = None,
    cross: Annotated[str | None, _formula("Instead: terms of each snapshot's ties.")] = None,
    change: Annotated[
        str | None, _formula('With --cross: terms of the pairs that change; "edges", or "none".')
    ] = None,
    estimate: Annotated[
        Literal["cmle", "cmple"], option(MODEL, "Monte Carlo likelihood, or pseudo-likelihood.")
    ] = "cmle",
    gof: Annotated[
        bool, option(MODEL, "Check the fit by simulation and on the last snapshot.", "--gof")
    ] = False,
) -> None:
    """Find clusters, and how ties form and last inside each.

    Example: dynsbm thergm edges.csv --K 3 --form "edges + gwesp(0.5)" --gof
    """
    if K and labels:
        raise InputError("--K and --labels both set the groups; leave one out.")
    with session(running) as job:
        from dynsbm_cli.network.limits import check_blocks
        from dynsbm_cli.report import thergm_summary as words
        from dynsbm_cli.tables.results.thergm import check_tables, fit_state, fit_tables
        from dynsbm_cli.thergm.ergm.specification import choose_formulas
        from dynsbm_cli.thergm.fit import ThergmOptions, fit_thergm

        formulas = choose_formulas(form, persist, cross, change)
        options = ThergmOptions(formulas, K, working_model, estimate, running.seed)
        network = job.read(edges, reading)
        given = job.labels(labels, network) if labels else None
        check_blocks(network, given.K if given else K)
        if gof:
            from dynsbm_cli.thergm.gof import check_size, goodness_of_fit
            from dynsbm_cli.thergm.holdout import held_out_auc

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
        job.finish(tables, info | {"findings": findings}, fit_state(fit), findings)
