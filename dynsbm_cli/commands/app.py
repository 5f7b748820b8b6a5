"""The list of commands."""

from collections import defaultdict
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import dynsbm_cli
from dynsbm_cli.commands.calls import (
    Call,
    to_file,
    to_folder,
    to_folder_or_alert,
    to_standard_output,
    to_text,
)
from dynsbm_cli.commands.flags import with_flags

# "fit-dpl" is the function `fit_dpl` in `api/fit_dpl.py`. Help lists them in this order.
COMMANDS: dict[str, Call] = {
    "fit-dpl": to_folder,
    "impact": to_folder,
    "resample": to_folder,
    "changes": to_folder_or_alert,
    "init": to_folder,
    "thergm": to_folder,
    "relabel": to_folder,
    "predict": to_folder,
    "simulate": to_folder,
    "score": to_standard_output,
    "show": to_text,
    "report": to_file(".html"),
    "export": to_file(".gexf"),
}


def application(arguments: list[str]) -> typer.Typer:
    """The program. If `arguments` name a command, no other is loaded."""
    app = typer.Typer(
        help=dynsbm_cli.__doc__,
        epilog="Example: dynsbm fit-dpl edges.csv --K 4 --window 1w",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # plain help is quick, and plain errors suit a log
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_program_options)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        function = getattr(dynsbm_cli, name.replace("-", "_"))
        summary = function.__doc__.partition("\n")[0]
        app.command(name, cls=_Command, short_help=summary)(with_flags(function, COMMANDS[name]))
    return app


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """One section for each help panel."""
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if parameter.param_type_name == "argument":
                sections["Arguments"].append((parameter.metavar, parameter.help))  # type: ignore[attr-defined]
            elif record := parameter.get_help_record(ctx):
                sections[getattr(parameter, "rich_help_panel", None) or "Help"].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dynsbm {dynsbm_cli.__version__}")
        raise typer.Exit


def _program_options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    pass
