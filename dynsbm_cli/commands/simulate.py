from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from dynsbm_cli.commands.options import MODEL, RunOptions, option
from dynsbm_cli.commands.session import session

EVENT, THERGM, TABLES = "Event", "THERGM", "Ids and times"


def _number(help: str, *names: str, panel: str = MODEL) -> Any:
    return option(panel, help, *names, metavar="N")


def _terms(help: str) -> Any:
    return option(THERGM, help, metavar="TERMS")


def simulate(
    running: RunOptions,
    preset: Annotated[
        Literal["synth8000", "synth8000-jump", "synth8000-drift", "thergm"] | None,
        option(MODEL, "Start from one of the papers' networks."),
    ] = None,
    nodes: Annotated[int | None, _number("Nodes; 600 by default.")] = None,
    K: Annotated[int | None, _number("Blocks; 4 by default.", "--K", "--k", "-K")] = None,
    snapshots: Annotated[int | None, _number("Snapshots; 24 by default.")] = None,
    degree: Annotated[float | None, _number("Mean ties of a node in a snapshot; 12.")] = None,
    contrast: Annotated[float | None, _number("Rate inside blocks over that between; 10.")] = None,
    switch_rate: Annotated[float | None, _number("Share that moves at each step; 0.02.")] = None,
    survival: Annotated[float | None, _number("Chance that a tie lasts a step; 0.")] = None,
    active: Annotated[float | None, _number("Share that takes part in a snapshot; 1.")] = None,
    wander: Annotated[float | None, _number("Deviation of each log rate's steps; 0.")] = None,
    trend: Annotated[float | None, _number("Neighbours gained in a block each step; 0.")] = None,
    sizes: Annotated[
        Literal["equal", "uniform", "uneven"] | None, option(MODEL, "Block sizes; equal.")
    ] = None,
    hubs: Annotated[
        Literal["none", "tenth", "pareto"] | None, option(MODEL, "Who has many ties; a tenth.")
    ] = None,
    pattern: Annotated[
        Literal["assortative", "mixed", "cycle"] | None,
        option(MODEL, "Blocks favour themselves (the default), some a partner, or the next."),
    ] = None,
    directed: Annotated[bool | None, option(MODEL, "Ties have a direction.", "--directed")] = None,
    bipartite: Annotated[
        bool | None, option(MODEL, "Half the nodes are sources, half targets.", "--bipartite")
    ] = None,
    weight: Annotated[float | None, _number("Add weights, of this mean inside blocks.")] = None,
    event: Annotated[
        Literal["none", "jump", "drift", "volume", "move", "split", "merge"] | None,
        option(EVENT, "What happens."),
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
        str | None, option(THERGM, "One for each term, as -5,0.4,2.2.", metavar="LIST")
    ] = None,
    fitted: Annotated[
        Path | None, option(THERGM, "Continue the network of this thergm run.", metavar="RUN")
    ] = None,
    names: Annotated[bool, option(TABLES, "Give the nodes made-up names.", "--names")] = False,
    start: Annotated[
        datetime | None, option(TABLES, "Use dates, from this one.", metavar="DATE")
    ] = None,
    window: Annotated[
        str | None, option(TABLES, "Use dates, this far apart; 1w.", metavar="LENGTH")
    ] = None,
) -> None:
    """Draw a network with known blocks, to try the other commands on.

    Example: dynsbm simulate --nodes 2000 --K 5 --event jump
    """
    with session(running) as job:
        from dynsbm_cli.commands.simulations import draw

        tables, info = draw(running)
        job.finish(tables, info, summary=info["findings"])
