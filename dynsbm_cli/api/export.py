from pathlib import Path
from typing import Annotated, Unpack

lazy import pyarrow as pa

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job, input_paths
from dynsbm_cli.api.keywords import Option, Place, Table, as_input
from dynsbm_cli.api.options import RUN, Edges, Quiet, ReadKeywords, TextKeywords
from dynsbm_cli.tables.options import STANDARD_STREAM
from dynsbm_cli.tables.run import require_run
lazy from dynsbm_cli.report.names import GroupNames
lazy from dynsbm_cli.tables.export.files import check_export, write_export
lazy from dynsbm_cli.tables.export.graphs import group_rows, node_rows
lazy from dynsbm_cli.tables.reading.earlier import options_from_run

type Exported = pa.Table | None  # an alias is not evaluated, so --help loads no Arrow


class ExportKeywords(ReadKeywords, TextKeywords):
    """How EDGES is read, where that differs from the run."""


@command
def export(
    job: Job,
    run: Annotated[Table, Option("A run that has groups.")],
    edges: Edges,
    *,
    groups: Annotated[bool, Option("Write the network of groups.", panel=RUN)] = False,
    out: Annotated[
        Place | None,
        Option(
            "A .gexf, .graphml, .csv or .parquet file, or - for CSV; <RUN's name>.gexf by default.",
            "FILE",
            RUN,
            ("--out", "-o"),
        ),
    ] = None,
    quiet: Quiet = True,
    **_: Unpack[ExportKeywords],
) -> Exported:
    """Write the network with its groups, for Gephi, igraph, networkx or a spreadsheet.

    Example: dynsbm export edges.fit-dpl edges.csv -o network.gexf
    """
    loaded = require_run(as_input(run))
    if out and out != STANDARD_STREAM:
        check_export(Path(out), input_paths(job.given))
    network = job.read(
        edges, options_from_run(loaded, job.reading) if "input" in loaded.info else None
    )
    grouping = job.grouping(network, None, loaded)
    known = GroupNames(loaded.tables.get("groups"))
    names = pa.array(map(known.plain, grouping.names.to_pylist()), pa.string())
    if out and out != STANDARD_STREAM:
        write_export(Path(out), network, grouping, names, groups)
        job.say(*job.summary, f"Wrote {out}.")
        return None
    rows = (group_rows if groups else node_rows)(network, grouping, names)
    if not out:
        return pa.concat_tables(rows)
    job.print_table(rows)
    job.say(*job.summary)
    return None
