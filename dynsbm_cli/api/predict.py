from functools import partial
from typing import Annotated, Unpack

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Table, as_input
from dynsbm_cli.api.options import (
    EdgeKeywords,
    Edges,
)
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import input_name
from dynsbm_cli.tables.run import Run, require_run
lazy from dynsbm_cli.network.grouping import Grouping
lazy from dynsbm_cli.network.network import Network
lazy from dynsbm_cli.predict.features import Covariates, covariates_of
lazy from dynsbm_cli.predict.predictor import learn_predictor
lazy from dynsbm_cli.predict.shortlist import Scorer, likeliest_pairs
lazy from dynsbm_cli.report.predictions import describe_predictions
lazy from dynsbm_cli.tables.reading.earlier import options_from_run
lazy from dynsbm_cli.tables.results import predictions as tables
lazy from dynsbm_cli.tables.results.thergm_model import load_model
lazy from dynsbm_cli.thergm.predict import score_pairs


@command
def predict(
    job: Job,
    run: Annotated[Table, Option("A run of fit-dpl or thergm.")],
    edges: Edges,
    *,
    top: Annotated[int | None, Option("How many ties to list; 1000.", min=1, metavar="N")] = None,
    pairs: Annotated[
        Table | None, Option("Score these sources and targets instead.", metavar="FILE")
    ] = None,
    new: Annotated[bool, Option("List only pairs never tied before.")] = False,
    **_: Unpack[EdgeKeywords],
) -> Run:
    """List the likeliest ties of the next snapshot, or score given pairs.

    Example: dynsbm predict edges.fit-dpl edges.csv --top 100
    """
    if pairs is not None and (top or new):
        raise InputError("--pairs scores every pair that it is given; leave out --top and --new.")
    fitted = require_run(as_input(run))
    if "labels" not in fitted.tables:
        raise InputError(
            f"{input_name(as_input(run))} holds no labels; name a run of fit-dpl or thergm."
        )
    network = job.read(edges, options_from_run(fitted, job.reading))
    grouping = job.labels(run, network)
    ids, nodes = (None, None) if pairs is None else tables.read_pairs(as_input(pairs), network)
    with job.timed("fit"):
        scorer, covariates = _model(fitted, network, grouping, job.seed)
        if nodes is None:
            nodes = likeliest_pairs(network, scorer, covariates, top or 1000, new, job.seed)
        table = tables.predictions_table(network, scorer, nodes, ids)
    findings = describe_predictions(table, pairs is not None)
    return job.finish(
        {"predictions": table}, {"K": grouping.K, "findings": findings}, summary=findings
    )


def _model(run: Run, network: Network, grouping: Grouping, seed: int) -> tuple[Scorer, Covariates]:
    if run.info["command"] != "thergm":
        predictor = learn_predictor(network, grouping, seed)
        return predictor.probability, predictor.covariates

    same_ties = run.tables["snapshots"]["ties"].to_pylist() == network.tie_counts.tolist()
    if not (same_ties and run.ids.equals(network.ids)):
        raise InputError(
            "EDGES differs from what the thergm run was fitted on; give the same rows and --end, "
            "or fit it again."
        )
    return partial(score_pairs, *load_model(run)), covariates_of(network, grouping)(network.T - 1)
