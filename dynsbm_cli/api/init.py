from typing import Annotated, Unpack

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option
from dynsbm_cli.api.options import (
    BlockCount,
    EdgeKeywords,
    Edges,
)
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.blocks.fit import initial_labels
lazy from dynsbm_cli.network.limits import check_blocks
lazy from dynsbm_cli.report.blocks import describe_fit
lazy from dynsbm_cli.report.terminal import counted
lazy from dynsbm_cli.tables.results.blocks import fit_tables


@command
def init(
    job: Job,
    edges: Edges,
    *,
    K: BlockCount = None,
    pool: Annotated[
        int | None,
        Option("Snapshots to cluster together; chosen by default.", min=1, metavar="N"),
    ] = None,
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Find starting labels by spectral clustering, aligned over time.

    Example: dynsbm init edges.csv --K 4 --window 1w
    """
    network = job.read(edges)
    check_blocks(network, K)
    with job.timed("fit"):
        fit, pool = initial_labels(network, K, pool, job.seed)
    K = fit.grouping.K
    tables = fit_tables(network, fit)
    findings = [
        f"Clustered {counted(pool, 'snapshot')} at a time.",
        *describe_fit(network, fit, tables, K),
    ]
    info = {"K": K, "pool": pool, "findings": findings}
    return job.finish(tables, info, summary=findings)
