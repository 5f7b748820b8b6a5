"""The options that commands share, declared once.

A command is a function whose parameters are its options. A parameter annotated `ReadOptions`,
`TextOptions` or `RunOptions` stands for that whole group:

    def init(edges: Edges, reading: ReadOptions, running: RunOptions, K: BlockCount = None):
        '''One line for the list of commands.

        Example: dynsbm init edges.csv --K 4
        '''
        from dynsbm_cli.blocks... import ...  # here, so that --help stays quick

        with session(running) as job:
            network = job.read(edges, reading)
            with job.timed("fit"):
                ...
            job.finish({"labels": table}, info={"K": K}, summary=["4 blocks."])
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from dynsbm_cli.tables.options import ReadOptions, TextOptions

MODEL = "Model"  # the help panel for a command's own options


def _block_count(text: str) -> int | None:
    if text.lower() == "auto":
        return None
    if not text.isdecimal() or int(text) < 1:
        raise typer.BadParameter(f"{text!r} is neither a whole number from 1 nor 'auto'.")
    return int(text)


def option(panel: str, help: str, *names: str, **settings: Any) -> Any:
    """A Typer option in a help panel, for use in `Annotated`."""
    return typer.Option(*names, help=help, rich_help_panel=panel, **settings)


Edges = Annotated[
    list[Path],
    typer.Argument(
        metavar="EDGES",
        help="Parquet or delimited text: files, a folder, or - for standard input.",
    ),
]
BlockCount = Annotated[
    int | None,
    option(
        MODEL,
        "Number of blocks. Chosen from the data if not given.",
        *("--K", "--k", "-K"),
        parser=_block_count,
        metavar="N|auto",
    ),
]
Labels = Annotated[
    Path | None,
    option(
        MODEL,
        "Use these groups instead of fitting: a run folder, or a table of node and label.",
        "--labels",
        metavar="LABELS",
    ),
]


@dataclass(frozen=True)
class RunOptions:
    out: Path | None = None
    seed: int = 0
    threads: int | None = None
    scheduler: str | None = None
    quiet: bool = False
    json: bool = False
    command: str = ""
    given: dict[str, Any] = field(default_factory=dict)  # every option of the command, by name


def _column(what: str) -> Any:
    return option("Columns", f"{what}, by name or by position from 1.", metavar="COLUMN")


_SHARED = {
    "source": _column("The column of senders"),
    "target": _column("The column of receivers"),
    "time": _column("The column of times"),
    "weight": _column("Weigh ties by this column"),
    "window": option(
        "Time",
        "Length of a snapshot: 30min, 1h, 1d, 1w, 1mo, 1y, or a number in the column's units.",
        metavar="LENGTH",
    ),
    "start": option("Time", "Start of the first window.", metavar="TIME"),
    "end": option("Time", "Leave out this time and all after it.", metavar="TIME"),
    "empty": option("Time", "A window with no ties is missing data (the default) or a zero."),
    "timezone": option(
        "Time", "Where days begin, as Europe/Paris. UTC by default.", metavar="ZONE"
    ),
    "date_order": option("Time", "Whether 01/02/2024 has the day or the month first."),
    "directed": option("Network", "Keep the direction of ties.", "--directed"),
    "bipartite": option("Network", "Sources and targets are separate sets.", "--bipartite"),
    "nodes": option(
        "Network", "Table of nodes and attributes; with a time column, a roster.", metavar="FILE"
    ),
    "delimiter": option("Text files", "One character, or tab or space.", metavar="CHAR"),
    "encoding": option("Text files", "As utf-8 or cp1252.", metavar="NAME"),
    "header": option("Text files", "Whether the first row names columns.", "--header/--no-header"),
    "out": option(
        "Run", "Run folder, or - for the main table as CSV.", "--out", "-o", metavar="DIR"
    ),
    "seed": option("Run", "Seed of all random draws.", min=0, metavar="N"),
    "threads": option("Run", "By default, every core at hand.", min=1, metavar="N"),
    "scheduler": option("Run", "A Dask scheduler, or local to start one.", metavar="ADDRESS"),
    "quiet": option("Run", "Print nothing but errors.", "--quiet", "-q"),
    "json": option("Run", "Print run.json to standard output.", "--json"),
}
_GROUPS = (ReadOptions, TextOptions, RunOptions)


def with_shared_options(name: str, command: Callable[..., None]) -> Callable[..., None]:
    """`command` as Typer needs it, with each group of options spelled out."""
    parameters = inspect.signature(command, eval_str=True).parameters.values()
    groups = {p.name: p.annotation for p in parameters if p.annotation in _GROUPS}
    members = {member.name: (key, member) for key in groups for member in fields(groups[key])}
    shared = [option for option in _SHARED if option in members]

    @wraps(command)
    def run(**given: Any) -> None:
        values: dict[str, dict] = {key: {} for key in groups}
        for option in shared:
            values[members[option][0]][option] = given[option]
        for key, group in groups.items():
            if group is RunOptions:
                values[key] |= {"command": name, "given": given}
        own = {key: value for key, value in given.items() if key not in shared}
        command(**own, **{key: group(**values[key]) for key, group in groups.items()})

    keyword = inspect.Parameter.KEYWORD_ONLY
    spelled = [p.replace(kind=keyword) for p in parameters if p.name not in groups]
    for key in shared:
        member = members[key][1]
        annotation = Annotated[member.type, _SHARED[key]]  # type: ignore[name-defined]
        spelled.append(
            inspect.Parameter(key, keyword, default=member.default, annotation=annotation)
        )
    run.__signature__ = inspect.Signature(spelled)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in spelled}
    return run
