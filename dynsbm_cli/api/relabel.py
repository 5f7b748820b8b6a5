from typing import Annotated, Unpack

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Table, as_input
from dynsbm_cli.api.options import LabelsArgument, TableKeywords
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.report.terminal import counted
lazy from dynsbm_cli.tables.reading.labels import read_label_table
lazy from dynsbm_cli.tables.results.relabelled import Relabelled


@command
def relabel(
    job: Job,
    labels: LabelsArgument,
    *,
    to: Annotated[
        Table | None, Option("Then name the groups as these labels do.", metavar="LABELS")
    ] = None,
    **_: Unpack[TableKeywords],
) -> Run:
    """Make any tool's labels mean the same from one snapshot to the next.

    Example: dynsbm relabel leiden.csv --to departments.csv
    """
    given = read_label_table(as_input(labels), job.reading)
    if not given.dated and to is None:
        raise InputError(f"{given.name} has no times to align; add a column 'time', or give --to.")
    posteriors = given.run.tables.get("posteriors") if given.run else None
    with job.timed("fit"):
        result = Relabelled.over_time(given, posteriors)
        if to is not None:
            result = result.named_as(read_label_table(as_input(to), job.reading))
    K, (before, after) = len(result.names), result.switch_rates()
    method = "posteriors" if posteriors else "overlap"
    findings = [
        f"Aligned {counted(result.frame.T, 'snapshot')} by {method} into {counted(K, 'label')}.",
        f"{after:.1%} of labels differ from the node's last one; it was {before:.1%}.",
    ]
    info = {"K": K, "method": method, "switch_rate": after, "findings": findings}
    return job.finish(result.tables(), info, summary=findings)
