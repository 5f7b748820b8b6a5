"""The list of commands."""

from importlib import import_module
from typing import Annotated

import typer

import dynsbm_cli
from dynsbm_cli.commands.options import with_shared_options

# "fit-dpl" is the function `fit_dpl` in `commands/fit_dpl.py`. Help lists them in this order.
COMMANDS: list[str] = [
    # One line each.
    "fit-dpl",
    "init",
    "relabel",
    "simulate",
    "score",
]


def application(arguments: list[str]) -> typer.Typer:
    """The program. If `arguments` name a command, no other is loaded."""
    app = typer.Typer(
        help=dynsbm_cli.__doc__,
        epilog="Example: dynsbm fit-dpl edges.csv --K 4 --window 1w",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_program_options)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        identifier = name.replace("-", "_")
        command = getattr(import_module(f"dynsbm_cli.commands.{identifier}"), identifier)
        app.command(name)(with_shared_options(name, command))
    return app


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
