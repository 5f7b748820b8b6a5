"""The options that commands share."""

from typing import Annotated, Literal, TypedDict

from dynsbm_cli.api.keywords import Option, Place, Table, Tables
from dynsbm_cli.runtime.errors import InputError

SHARED_PANELS = COLUMNS, TIME, NETWORK, TEXT, RUN = (
    "Columns",
    "Time",
    "Network",
    "Text files",
    "Run",
)


def _block_count(text: str) -> int | None:
    if text.lower() == "auto":
        return None
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f"--K {text!r} is neither a whole number from 1 nor 'auto'.")
    return int(text)


def _column(what: str) -> Option:
    return Option(f"{what}, by name or by position from 1.", "COLUMN", COLUMNS)


K_FLAGS = ("--K", "--k", "-K")

type Edges = Annotated[
    Tables, Option("Files, folders, or - for standard input: text, Parquet, JSON or Excel.")
]
type BlockCount = Annotated[
    int | None,
    Option(
        "Number of blocks. Chosen from the data if not given.",
        "N|auto",
        flags=K_FLAGS,
        parse=_block_count,
    ),
]
type Labels = Annotated[
    Table | None,
    Option(
        "Use these groups instead of fitting: a run folder, or a table of node and label.", "LABELS"
    ),
]
type LabelsArgument = Annotated[Table, Option("A run folder, or a table of node, time and label.")]
type Quiet = Annotated[
    bool, Option("Print nothing but errors.", panel=RUN, flags=("--quiet", "-q"))
]


class RunKeywords(TypedDict, total=False):
    """For any command that makes a run."""

    out: Annotated[
        Place | None,
        Option("Run folder, or - for the main table as CSV.", "DIR", RUN, ("--out", "-o")),
    ]
    seed: Annotated[int, Option("Seed of all random draws.", "N", RUN, min=0)]
    threads: Annotated[int | None, Option("By default, every core at hand.", "N", RUN, min=1)]
    scheduler: Annotated[
        str | None, Option("A Dask scheduler, or local to start one.", "ADDRESS", RUN)
    ]
    quiet: Quiet
    json: Annotated[bool, Option("Print run.json to standard output.", panel=RUN)]


class TextKeywords(TypedDict, total=False):
    """The fields of `TextOptions`."""

    timezone: Annotated[
        str | None, Option("Where days begin, as Europe/Paris. UTC by default.", "ZONE", TIME)
    ]
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        Option("Whether 01/02/2024 has the day or the month first.", panel=TIME),
    ]
    delimiter: Annotated[str | None, Option("One character, or tab or space.", "CHAR", TEXT)]
    encoding: Annotated[str | None, Option("As utf-8 or cp1252.", "NAME", TEXT)]
    header: Annotated[
        bool | None,
        Option("Whether the first row names columns.", panel=TEXT, flags=("--header/--no-header",)),
    ]


class ReadKeywords(TypedDict, total=False):
    """The fields that `ReadOptions` adds to those."""

    source: Annotated[str | None, _column("The column of senders")]
    target: Annotated[str | None, _column("The column of receivers")]
    time: Annotated[str | None, _column("The column of times")]
    weight: Annotated[str | None, _column("Weigh ties by this column")]
    until: Annotated[str | None, _column("A tie lasts up to the time in this column (or none)")]
    separator: Annotated[
        str | None, Option("Stands between several ids in a cell (or none).", "CHAR", COLUMNS)
    ]
    sheet: Annotated[str | None, Option("A workbook's sheet, by name or number.", "NAME", COLUMNS)]
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns", "serial", "number"] | None,
        Option("What times count: from 1970, a spreadsheet's days, or nothing.", panel=TIME),
    ]
    time_format: Annotated[
        str | None, Option("How times are written, as in '%d.%m.%Y %H:%M'.", "PATTERN", TIME)
    ]
    window: Annotated[
        str | None,
        Option(
            "Length of a snapshot: 30min, 1h, 1d, 1w, 1mo, 1y, or a number in the column's units.",
            "LENGTH",
            TIME,
        ),
    ]
    start: Annotated[str | None, Option("Start of the first window.", "TIME", TIME)]
    end: Annotated[str | None, Option("Leave out this time and all after it.", "TIME", TIME)]
    empty: Annotated[
        Literal["missing", "zero"] | None,
        Option("A window with no ties is missing data (the default) or a zero.", panel=TIME),
    ]
    directed: Annotated[bool, Option("Keep the direction of ties.", panel=NETWORK)]
    bipartite: Annotated[bool, Option("Sources and targets are separate sets.", panel=NETWORK)]
    nodes: Annotated[
        Table | None,
        Option("Table of nodes and attributes; with a time column, a roster.", "FILE", NETWORK),
    ]


class EdgeKeywords(ReadKeywords, TextKeywords, RunKeywords):
    """For a command that reads an edge list and makes a run."""


class TableKeywords(TextKeywords, RunKeywords):
    """For one that reads another table."""


DEFAULTS = {"seed": 0, "quiet": True, "json": False, "directed": False, "bipartite": False}
"""Any other shared keyword is None."""
