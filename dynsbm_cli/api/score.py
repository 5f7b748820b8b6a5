from typing import Annotated, Unpack

lazy import numpy as np

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Table, Tables, as_input
from dynsbm_cli.api.options import EdgeKeywords, LabelsArgument
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.evaluate.scores import score_labels
lazy from dynsbm_cli.network.label_rows import distinct_node_times
lazy from dynsbm_cli.tables.reading.earlier import options_from_run
lazy from dynsbm_cli.tables.reading.labels import read_label_table
lazy from dynsbm_cli.tables.results.scores import score_tables


@command
def score(
    job: Job,
    labels: LabelsArgument,
    *,
    truth: Annotated[
        Table | None, Option("Known labels, for NMI and the like.", "LABELS", "Against")
    ] = None,
    edges: Annotated[
        Tables | None,
        Option("The ties, for modularity; only nodes with a tie count.", "FILE", "Against"),
    ] = None,
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Score labels against known ones, and against the ties.

    Example: dynsbm score edges.fit-dpl --truth departments.csv --edges edges.csv
    """
    if truth is None and not edges:
        raise InputError("There is nothing to score against; give --truth, --edges or both.")
    reading = job.reading
    given = read_label_table(as_input(labels), reading)
    known = None if truth is None else read_label_table(as_input(truth), reading)
    if edges:
        if given.run and "input" in given.run.info:
            reading = options_from_run(given.run, reading)
        frame = job.read(edges, reading)
        parts = frame.map_shards(lambda shard: (shard.node_of(), shard.snapshot_of), local=True)
        node, snapshot = map(np.concatenate, zip(*parts, strict=True))
    else:
        rows = known if known and not given.dated else given
        frame = rows.frame()
        node, snapshot = distinct_node_times(rows.table, frame)[:2]
    own = given.on(frame, backdated=False).grouping
    true = known.on(frame, backdated=False).grouping if known else None
    scores = score_labels(own, true, node, snapshot, frame if edges else None)
    return job.finish(score_tables(scores, frame.timeline), {"K": own.K, **scores.overall})
