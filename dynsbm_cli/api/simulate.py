from datetime import datetime
from typing import Annotated, Literal, Unpack

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Table
from dynsbm_cli.api.options import (
    K_FLAGS,
    RunKeywords,
)
from dynsbm_cli.tables.run import Run
lazy from dynsbm_cli.api.simulations import draw

EVENT, THERGM, TABLES = "Event", "THERGM", "Ids and times"


def _number(help: str, *flags: str, panel: str = "Model") -> Option:
    return Option(help, "N", panel, flags)


def _terms(help: str) -> Option:
    return Option(help, "TERMS", THERGM)


@command
def simulate(
    job: Job,
    *,
    preset: Annotated[
        Literal["synth8000", "synth8000-jump", "synth8000-drift", "thergm"] | None,
        Option("Start from one of the papers' networks."),
    ] = None,
    nodes: Annotated[int | None, _number("Nodes; 600 by default.")] = None,
    K: Annotated[int | None, _number("Blocks; 4 by default.", *K_FLAGS)] = None,
    snapshots: Annotated[int | None, _number("Snapshots; 24 by default.")] = None,
    degree: Annotated[float | None, _number("Mean ties of a node in a snapshot; 12.")] = None,
    contrast: Annotated[float | None, _number("Rate inside blocks over that between; 10.")] = None,
    switch_rate: Annotated[float | None, _number("Share that moves at each step; 0.02.")] = None,
    survival: Annotated[float | None, _number("Chance that a tie lasts a step; 0.")] = None,
    active: Annotated[float | None, _number("Share that takes part in a snapshot; 1.")] = None,
    wander: Annotated[float | None, _number("Deviation of each log rate's steps; 0.")] = None,
    trend: Annotated[float | None, _number("Neighbours gained in a block each step; 0.")] = None,
    sizes: Annotated[
        Literal["equal", "uniform", "uneven"] | None, Option("Block sizes; equal.")
    ] = None,
    hubs: Annotated[
        Literal["none", "tenth", "pareto"] | None, Option("Who has many ties; a tenth.")
    ] = None,
    pattern: Annotated[
        Literal["assortative", "mixed", "cycle"] | None,
        Option("Blocks favour themselves (the default), some a partner, or the next."),
    ] = None,
    directed: Annotated[bool | None, Option("Ties have a direction.")] = None,
    bipartite: Annotated[bool | None, Option("Half the nodes are sources, half targets.")] = None,
    weight: Annotated[float | None, _number("Add weights, of this mean inside blocks.")] = None,
    event: Annotated[
        Literal["none", "jump", "drift", "volume", "move", "split", "merge"] | None,
        Option("What happens.", panel=EVENT),
    ] = None,
    at: Annotated[int | None, _number("First snapshot affected, from 1.", panel=EVENT)] = None,
    effect: Annotated[
        float | None, _number("Neighbours (jump, drift) or a share (volume, move).", panel=EVENT)
    ] = None,
    form: Annotated[str | None, _terms("How ties form, as in dynsbm thergm.")] = None,
    persist: Annotated[str | None, _terms("Which ties last.")] = None,
    cross: Annotated[str | None, _terms("Instead: terms of each snapshot's ties.")] = None,
    change: Annotated[str | None, _terms("With --cross: terms of the pairs that change.")] = None,
    coefficients: Annotated[
        str | None, Option("One for each term, as -5,0.4,2.2.", metavar="LIST", panel=THERGM)
    ] = None,
    fitted: Annotated[
        Table | None,
        Option("Continue the network of this thergm run.", metavar="RUN", panel=THERGM),
    ] = None,
    names: Annotated[bool, Option("Give the nodes made-up names.", panel=TABLES)] = False,
    start: Annotated[
        datetime | None, Option("Use dates, from this one.", metavar="DATE", panel=TABLES)
    ] = None,
    window: Annotated[
        str | None, Option("Use dates, this far apart; 1w.", metavar="LENGTH", panel=TABLES)
    ] = None,
    **_: Unpack[RunKeywords],
) -> Run:
    """Draw a network with known blocks, to try the other commands on.

    Example: dynsbm simulate --nodes 2000 --K 5 --event jump
    """
    tables, info = draw(job.given)
    return job.finish(tables, info, summary=info["findings"])
