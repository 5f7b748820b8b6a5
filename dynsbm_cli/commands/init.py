from typing import Annotated

from dynsbm_cli.commands.options import MODEL, BlockCount, Edges, RunOptions, option
from dynsbm_cli.commands.session import session
from dynsbm_cli.tables.options import ReadOptions


def init(
    edges: Edges,
    reading: ReadOptions,
    running: RunOptions,
    K: BlockCount = None,
    pool: Annotated[
        int | None,
        option(MODEL, "Snapshots to cluster together; chosen by default.", min=1, metavar="N"),
    ] = None,
) -> None:
    """Find starting labels by spectral clustering, aligned over time.

    Example: dynsbm init edges.csv --K 4 --window 1w
    """
    with session(running) as job:
        from dynsbm_cli.blocks.fit import FitOptions, fit_blocks
        from dynsbm_cli.blocks.search.initial import best_width, spectral_periods
        from dynsbm_cli.blocks.trajectories import smooth_trajectories
        from dynsbm_cli.network.limits import check_blocks
        from dynsbm_cli.report.blocks import describe_blocks
        from dynsbm_cli.report.terminal import counted
        from dynsbm_cli.tables.results.blocks import fit_state, fit_tables

        network = job.read(edges, reading)
        check_blocks(network, K)
        with job.timed("fit"):
            K = K or fit_blocks(network, FitOptions(None, running.seed)).K
            pool = min(pool or best_width(network, K, running.seed), network.T)
            # One sweep gives the probabilities, and labels whoever the spectral part left out.
            options = FitOptions(K, iterations=1)
            fit = fit_blocks(network, options, spectral_periods(network, K, pool, running.seed))
        tables = fit_tables(
            network, fit, smooth_trajectories(network, fit.counts, options.smoothing)
        )
        findings = [
            f"Clustered {counted(pool, 'snapshot')} at a time.",
            *describe_blocks(network, fit),
        ]
        info = {"K": K, "pool": pool, "findings": findings}
        job.finish(tables, info, fit_state(fit), findings)
