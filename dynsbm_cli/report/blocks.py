"""A block fit in a few sentences, and its scalars for run.json."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dynsbm_cli.blocks.fit import BlockFit
from dynsbm_cli.blocks.paths.rates import RatePaths
from dynsbm_cli.network.network import Network
from dynsbm_cli.report.findings import describe_certainty, describe_groups, listed
from dynsbm_cli.report.grouped_run import GroupedRun
from dynsbm_cli.report.terminal import counted
from dynsbm_cli.tables.run import Rows, Run
from dynsbm_cli.updates.refit import Labelling


def describe_fit(
    network: Network, fit: BlockFit | Labelling, tables: Mapping[str, Rows], K: int | None
) -> list[str]:
    """What was found, and how sure it is. `tables` are the run's, and `K` is what was asked."""
    run = GroupedRun(Run({"input": {"nodes": network.N}}, tables).with_network(network))
    lines = describe_groups(run)
    if K is None and run.K == 1:
        lines.append(
            "No block structure was found: no division into groups explains the ties better."
        )
    elif K and (unused := K - run.K) > 0:
        lines.append(f"The ties leave {counted(unused, 'group')} empty; try a smaller --K or auto.")
    if len(fit.levels) > 1:
        counts = [len(np.unique(level.label[level.label >= 0])) for level in fit.levels]
        levels = [f"{count:,} at --level {n}" for n, count in enumerate(counts, 1)]
        lines.append(
            f"Small groups nest in larger ones: {listed(levels)}. This is level {fit.level}."
        )
    return lines + [describe_certainty(np.asarray(fit.probability))] * (run.K > 1)


def describe_ending(fit: BlockFit) -> str:
    if fit.converged:
        return "Converged: labels settled."
    return f"Not converged after {counted(fit.sweeps, 'sweep')}; raise --iterations or lower --K."


def fitted_scalars(fit: BlockFit, paths: RatePaths) -> dict[str, Any]:
    """A χ of null is a path held constant."""
    return {
        "converged": fit.converged,
        "stopped": "labels settled" if fit.converged else "iteration limit",
        "objective": fit.objective,
        "sweeps": fit.sweeps,
        "stay_rate": np.exp(-fit.hazard),
        "hazard": fit.hazard,
        "lasting_only": fit.lasting_only,
        "dispersion": fit.dependence.dispersion,
        "freshness": fit.dependence.repeat_weight,
        **paths.penalties,
    }
