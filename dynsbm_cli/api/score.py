from typing import Annotated, Unpack

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Table, Tables, as_input
from dynsbm_cli.api.options import (
    EdgeKeywords,
    LabelsArgument,
)
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.evaluate.scores import score_labels
lazy from dynsbm_cli.tables.reading.earlier import options_from_run
lazy from dynsbm_cli.tables.reading.label_grid import read_grid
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
    given, run = read_grid(as_input(labels), reading)
    known = None if truth is None else read_grid(as_input(truth), reading)[0]
    if edges:
        fitted = run and "input" in run.info
        frame = job.read(edges, options_from_run(run, reading) if run and fitted else reading)
    else:
        frame = known.frame if known and not given.dated else given.frame
    own = given.labels if frame is given.frame else given.on(frame)
    scores = score_labels(own, known.on(frame) if known else None, frame if edges else None)
    return job.finish(
        score_tables(scores, frame.timeline), {"K": len(given.names), **scores.overall}
    )
