from typing import Annotated, Any, Unpack

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Table
from dynsbm_cli.api.options import (
    BlockCount,
    EdgeKeywords,
    Edges,
)
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.api.fitted_run import first_run
lazy from dynsbm_cli.api.update import agreed_model, run_to_update, update
lazy from dynsbm_cli.blocks.fit import FitOptions, fit_blocks
lazy from dynsbm_cli.network.limits import check_blocks


def _penalty(what: str) -> Option:
    return Option(f"Penalty on steps of {what}; learnt by default.", min=0, metavar="X")


@command
def fit_dpl(
    job: Job,
    edges: Edges,
    *,
    K: BlockCount = None,
    level: Annotated[
        int | None,
        Option("Where groups nest, the level to show, 1 being the finest.", "N", min=1),
    ] = None,
    resume: Annotated[
        Table | None,
        Option("Update this run, or start it; the default --out.", metavar="RUN"),
    ] = None,
    init: Annotated[Table | None, Option("Start from these labels.", metavar="LABELS")] = None,
    label_memory: Annotated[
        bool | None,
        Option(
            "Let a node's past and future inform its label (the default).",
            flags=("--label-memory/--no-label-memory",),
        ),
    ] = None,
    chi1: Annotated[float | None, _penalty("the blocks' log shares")] = None,
    chi2: Annotated[float | None, _penalty("the log rates")] = None,
    iterations: Annotated[
        int | None, Option("Most sweeps from a start; 50.", min=1, metavar="M")
    ] = None,
    posteriors: Annotated[bool, Option("Write every label's probability.")] = False,
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Find the groups, who moved, and how ties between groups changed.

    Example: dynsbm fit-dpl edges.csv --K 4 --window 1w
    """
    if K and level:
        raise InputError("--K and --level both set how fine the groups are; leave one out.")
    model: dict[str, Any] = {"K": K, "level": level, "label_memory": label_memory}
    model |= {"chi1": chi1, "chi2": chi2}
    if run := run_to_update(resume):
        model = agreed_model(model, run)
        posteriors |= "posteriors" in run.tables
    model["label_memory"] = model["label_memory"] is not False
    options = FitOptions(**model, seed=job.seed, iterations=iterations, posteriors=posteriors)
    job.info["model"] = model
    if run:
        return update(job, run, edges, options)

    network = job.read(edges, keep_rows=True)
    start = None if init is None else job.labels(init, network)
    check_blocks(network, options.K)
    with job.timed("fit"):
        fit = fit_blocks(network, options, start)
    return first_run(job, network, fit, options)
