from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dynsbm_cli.commands.options import MODEL, Edges, RunOptions, option
from dynsbm_cli.commands.session import session
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import ReadOptions

if TYPE_CHECKING:
    from dynsbm_cli.network.grouping import Grouping
    from dynsbm_cli.network.network import Network
    from dynsbm_cli.predict.features import Outlook
    from dynsbm_cli.predict.shortlist import Scorer
    from dynsbm_cli.tables.run import Run


def predict(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run of fit-dpl or thergm.")],
    edges: Edges,
    reading: ReadOptions,
    running: RunOptions,
    top: Annotated[
        int | None, option(MODEL, "How many ties to list; 1000.", min=1, metavar="N")
    ] = None,
    pairs: Annotated[
        Path | None, option(MODEL, "Score these sources and targets instead.", metavar="FILE")
    ] = None,
    new: Annotated[bool, option(MODEL, "List only pairs never tied before.", "--new")] = False,
) -> None:
    """List the likeliest ties of the next snapshot, or score given pairs.

    Example: dynsbm predict edges.fit-dpl edges.csv --top 100
    """
    from dynsbm_cli.predict.shortlist import likeliest_pairs
    from dynsbm_cli.report.predictions import describe_predictions
    from dynsbm_cli.tables.reading.earlier import options_from_run
    from dynsbm_cli.tables.results import predictions as tables
    from dynsbm_cli.tables.run import load_run

    if pairs and (top or new):
        raise InputError("--pairs scores every pair that it is given; leave out --top and --new.")
    with session(running) as job:
        fitted = load_run(run)
        if "labels" not in fitted.tables:
            raise InputError(f"{run} holds no labels; name a run of fit-dpl or thergm.")
        network = job.read(edges, options_from_run(fitted, reading))
        grouping = job.labels(run, network)
        ids, nodes = tables.read_pairs(pairs, network) if pairs else (None, None)
        with job.timed("fit"):
            scorer, outlook = _model(fitted, network, grouping, running.seed)
            if nodes is None:
                nodes = likeliest_pairs(network, scorer, outlook, top or 1000, new, running.seed)
            table = tables.predictions_table(network, scorer, nodes, ids)
        findings = describe_predictions(table, bool(pairs))
        job.finish(
            {"predictions": table}, {"K": grouping.K, "findings": findings}, summary=findings
        )


def _model(run: Run, network: Network, grouping: Grouping, seed: int) -> tuple[Scorer, Outlook]:
    from dynsbm_cli.predict.features import outlooks
    from dynsbm_cli.predict.predictor import learn_predictor

    if run.info["command"] != "thergm":
        predictor = learn_predictor(network, grouping, seed)
        return predictor.probability, predictor.outlook

    from dynsbm_cli.tables.results.thergm import load_model
    from dynsbm_cli.thergm.predict import score_pairs

    same_ties = run.tables["snapshots"]["ties"].to_pylist() == network.tie_counts.tolist()
    if not (same_ties and run.ids.equals(network.ids)):
        raise InputError(
            "EDGES differs from what the thergm run was fitted on; give the same rows and --end, "
            "or fit it again."
        )
    return partial(score_pairs, *load_model(run)), outlooks(network, grouping)(network.T - 1)
