from pathlib import Path
from typing import Annotated, Any, Unpack

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Table, as_input
from dynsbm_cli.api.options import (
    BlockCount,
    EdgeKeywords,
    Edges,
)
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import input_name
from dynsbm_cli.tables.run import Run, require_run
lazy from dynsbm_cli.blocks.fit import FitOptions, fit_blocks
lazy from dynsbm_cli.blocks.paths.rates import rate_paths
lazy from dynsbm_cli.blocks.resume import fingerprints, resume_fit
lazy from dynsbm_cli.network.limits import check_blocks
lazy from dynsbm_cli.report import blocks as words
lazy from dynsbm_cli.runtime.memory import require_memory
lazy from dynsbm_cli.tables.reading.earlier import options_from_run
lazy from dynsbm_cli.tables.results.blocks import fit_state, fit_tables, load_earlier


def _penalty(what: str) -> Option:
    return Option(f"Penalty on steps of {what}; learnt by default.", min=0, metavar="X")


@command
def fit_dpl(
    job: Job,
    edges: Edges,
    *,
    K: BlockCount = None,
    resume: Annotated[
        Table | None,
        Option("Update this run, or start it; the default --out.", metavar="RUN"),
    ] = None,
    init: Annotated[Table | None, Option("Start from these labels.", metavar="LABELS")] = None,
    label_memory: Annotated[
        bool | None,
        Option(
            "Let a node's past and future inform its label (the default).",
            flags=("--label-memory/--no-label-memory",),
        ),
    ] = None,
    chi1: Annotated[float | None, _penalty("the blocks' log shares")] = None,
    chi2: Annotated[float | None, _penalty("the log rates")] = None,
    iterations: Annotated[
        int | None, Option("Most sweeps after the start; 30.", min=1, metavar="M")
    ] = None,
    posteriors: Annotated[bool, Option("Write every label's probability.")] = False,
    **_: Unpack[EdgeKeywords],
) -> Run:
    """Find the groups, who moved, and how ties between groups changed.

    Example: dynsbm fit-dpl edges.csv --K 4 --window 1w
    """
    model: dict[str, Any] = {"K": K, "label_memory": label_memory, "chi1": chi1, "chi2": chi2}
    if run := _earlier_run(resume):
        job.reading, model = options_from_run(run, job.reading), _agreed(model, run.info["model"])
    model["label_memory"] = model["label_memory"] is not False
    options = FitOptions(**model, seed=job.seed, iterations=iterations, posteriors=posteriors)

    network = job.read(edges)
    start = job.labels(init, network) if init is not None and not run else None
    check_blocks(network, max(options.K or 0, start.K if start else 0) or None)
    if posteriors:
        size = 8 * network.active_counts.sum() * (options.K or 1)
        require_memory(size, "Keeping every posterior", "leave out --posteriors")
    info: dict[str, Any] = {}
    with job.timed("read"):
        earlier = load_earlier(run, network) if run else None
    with job.timed("fit"):
        if earlier:
            resumed = resume_fit(network, options, earlier)
            fit, searched = resumed.fit, resumed.searched_ties
            info["resumed"] = {"past_labels": resumed.past_labels, "revised": resumed.revised}
            job.summary.append(words.describe_resumption(network, resumed))
        else:
            fit = fit_blocks(network, options, start.labels if start else None)
            searched = network.tie_counts.sum()

    paths = rate_paths(network, fit.grouping, options.chi1, options.chi2)
    job.fit, tables = fit, fit_tables(network, fit, paths, run)
    findings = words.describe_fit(network, fit, tables, K)
    (job.summary if fit.converged else findings).append(words.describe_ending(fit))
    scalars = words.fitted_scalars(fit, paths) | {"searched_ties": searched}
    info |= {"K": fit.K, "model": model | {"K": fit.K}, "fit": scalars, "findings": findings}
    state = fit_state(fit) | {"fingerprints": fingerprints(network)}
    return job.finish(tables, info, state, findings)


def _earlier_run(resume: Table | None) -> Run | None:
    """None on the first night, when there is nothing there yet."""
    if resume is None:
        return None
    folder = as_input(resume)
    if isinstance(folder, Path) and not folder.is_file() and not any(folder.glob("*")):
        return None
    run = require_run(folder)
    if run.info["command"] != "fit-dpl":
        raise InputError(
            f"{input_name(folder)} is a run of {run.info['command']}; resume one of fit-dpl."
        )
    return run


def _agreed(given: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
    for name, value in given.items():
        if value is not None and value != earlier[name]:
            then = "learnt" if earlier[name] is None else earlier[name]
            raise InputError(
                f"--{name.replace('_', '-')} {value} contradicts the run, where it is {then}; "
                "leave it out, or fit afresh."
            )
    return dict(earlier)
