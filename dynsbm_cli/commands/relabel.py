from pathlib import Path
from typing import Annotated

from dynsbm_cli.commands.options import MODEL, RunOptions, option
from dynsbm_cli.commands.score import LabelsArgument
from dynsbm_cli.commands.session import session
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import TextOptions


def relabel(
    labels: LabelsArgument,
    text: TextOptions,
    running: RunOptions,
    to: Annotated[
        Path | None, option(MODEL, "Then name the blocks as these labels do.", metavar="LABELS")
    ] = None,
) -> None:
    """Make any tool's labels mean the same from one snapshot to the next.

    Example: dynsbm relabel leiden.csv --to departments.csv
    """
    from dynsbm_cli.report.terminal import counted
    from dynsbm_cli.tables.reading.label_grid import read_grid
    from dynsbm_cli.tables.results.relabelled import Relabelled

    with session(running) as job:
        given, run = read_grid(labels, text)
        if not given.dated and not to:
            raise InputError(f"{labels} has no times to align; add a column 'time', or give --to.")
        posteriors = run.tables.get("posteriors") if run else None
        with job.timed("fit"):
            result = Relabelled.over_time(given, posteriors)
            if to:
                result = result.named_as(read_grid(to, text)[0])
        K, (before, after) = len(result.grid.names), result.switch_rates()
        method = "posteriors" if posteriors else "overlap"
        findings = [
            f"Aligned {counted(given.frame.T, 'snapshot')} by {method} into {counted(K, 'label')}.",
            f"{after:.1%} of labels differ from the node's last one; it was {before:.1%}.",
        ]
        info = {"K": K, "method": method, "switch_rate": after, "findings": findings}
        job.finish(result.tables(), info, summary=findings)
