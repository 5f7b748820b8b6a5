from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from dynsbm_cli.commands.options import RunOptions, option
from dynsbm_cli.commands.session import STANDARD_STREAM, session
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import ReadOptions

LabelsArgument = Annotated[
    Path, typer.Argument(metavar="LABELS", help="A run folder, or a table of node, time and label.")
]


def score(
    labels: LabelsArgument,
    reading: ReadOptions,
    running: RunOptions,
    truth: Annotated[
        Path | None, option("Against", "Known labels, for NMI and the like.", metavar="LABELS")
    ] = None,
    edges: Annotated[
        list[Path] | None,
        option("Against", "The ties, for modularity; only nodes with a tie count.", metavar="FILE"),
    ] = None,
) -> None:
    """Score labels against known ones, and against the ties.

    Example: dynsbm score edges.fit-dpl --truth departments.csv --edges edges.csv
    """
    from dynsbm_cli.evaluate.scores import score_labels
    from dynsbm_cli.tables.reading.earlier import options_from_run
    from dynsbm_cli.tables.reading.label_grid import read_grid
    from dynsbm_cli.tables.results.scores import score_tables

    if not truth and not edges:
        raise InputError("There is nothing to score against; give --truth, --edges or both.")
    if not running.out and not running.json:
        running = replace(running, out=STANDARD_STREAM)
    with session(running, default_folder=False) as job:
        given, run = read_grid(labels, reading)
        known = read_grid(truth, reading)[0] if truth else None
        if edges:
            fitted = run and "input" in run.info
            frame = job.read(edges, options_from_run(run, reading) if run and fitted else reading)
        else:
            frame = known.frame if known and not given.dated else given.frame
        own = given.labels if frame is given.frame else given.on(frame)
        scores = score_labels(own, known.on(frame) if known else None, frame if edges else None)
        job.finish(score_tables(scores, frame.timeline), {"K": len(given.names), **scores.overall})
