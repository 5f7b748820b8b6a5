"""A block fit in a few sentences, and its scalars for run.json."""

from typing import Any

import numpy as np

from dynsbm_cli.blocks.fit import BlockFit
from dynsbm_cli.blocks.paths.rates import RatePaths
from dynsbm_cli.blocks.resume import Resumed
from dynsbm_cli.blocks.sweep.arrays import FULL_CONFIDENCE
from dynsbm_cli.blocks.trajectories import moves
from dynsbm_cli.network.network import Network
from dynsbm_cli.report.terminal import counted

_SIZES_LISTED = 12


def describe_blocks(network: Network, fit: BlockFit) -> list[str]:
    sizes = [f"{label}: {size:,}" for label, size in enumerate(fit.counts.sizes[-1])]
    more = f", and {fit.K - _SIZES_LISTED} more" if fit.K > _SIZES_LISTED else ""
    lines = [f"{counted(fit.K, 'block')}; final sizes {', '.join(sizes[:_SIZES_LISTED])}{more}."]
    if fit.k_scores is not None and fit.K == 1:
        lines.append("No block structure was found: no K above 1 explains the ties better.")
    elif fit.k_scores is not None:
        lines.append(f"K was chosen from the data, of 1 to {len(fit.k_scores)}.")
    if fit.lasting_only:
        lines.append("The blocks show in the ties that last; ties of one snapshot were not used.")
    if unused := int(np.count_nonzero(fit.counts.sizes.max(0) == 0)):
        lines.append(f"The ties leave {counted(unused, 'block')} empty; try a smaller --K or auto.")
    if network.T > 1 and fit.K > 1:
        moved = moves(fit.labels)
        movers = int(np.count_nonzero(moved))
        lines.append(
            f"{counted(movers, 'node')} moved ({movers / network.N:.1%}), "
            f"{counted(int(moved.sum()), 'time')} in all."
        )
    sure = np.count_nonzero(fit.confidence >= 0.9 * FULL_CONFIDENCE) / network.active_counts.sum()
    return [*lines, f"{sure:.1%} of labels have a probability of 0.9 or more."]


def describe_ending(fit: BlockFit) -> str:
    if fit.converged:
        return f"Converged: {fit.stopped}."
    return f"Not converged after {counted(fit.sweeps, 'sweep')}; raise --iterations or lower --K."


def describe_resumption(network: Network, resumed: Resumed) -> str:
    return (
        f"Resumed, refitting from {network.timeline.name(resumed.first_refitted)}: "
        f"{resumed.revised:,} of {counted(resumed.past_labels, 'past label')} were revised."
    )


def fitted_scalars(fit: BlockFit, paths: RatePaths) -> dict[str, Any]:
    """A χ of null is a path held constant."""
    return {
        "converged": fit.converged,
        "stopped": fit.stopped,
        "sweeps": fit.sweeps,
        "stay_rate": fit.stay_rate,
        "lasting_only": fit.lasting_only,
        **fit.habits._asdict(),
        **paths.penalties,
    }
