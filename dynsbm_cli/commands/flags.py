"""A function of the library as Typer needs it: each keyword a flag."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from dynsbm_cli.api.keywords import Keyword, Place, Table, Tables
from dynsbm_cli.api.options import SHARED_PANELS
from dynsbm_cli.commands.calls import Call, Function
lazy from dynsbm_cli.runtime.machine import size_arrow_pools

_ON_THE_COMMAND_LINE: dict[Any, Any] = {Table: Path, Tables: list[Path], Place: Path}


def with_flags(function: Function, call: Call) -> Callable[..., None]:
    def run(**given: Any) -> None:
        size_arrow_pools(given.get("threads"))
        with suppress(BrokenPipeError):  # as after `| head`: the reader has all that it wants
            call(function, given)

    keywords = map(Keyword.of, inspect.signature(function).parameters.values())
    parameters = list(map(_parameter, sorted(keywords, key=_place_in_help)))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__doc__ = function.__doc__
    return run


def _place_in_help(keyword: Keyword) -> int:
    panel = keyword.option.panel
    return SHARED_PANELS.index(panel) if panel in SHARED_PANELS else -1


def _parameter(keyword: Keyword) -> inspect.Parameter:
    option, kind = keyword.option, keyword.kind
    if get_origin(kind) is Sequence:
        kind = list[get_args(kind)[0]]  # type: ignore[index,misc]
    kind = str if option.parse else _ON_THE_COMMAND_LINE.get(kind, kind)
    if keyword.positional:
        flag = typer.Argument(metavar=option.metavar or keyword.flag, help=option.help)
    else:
        flag = typer.Option(
            *(option.flags or [keyword.flag]),
            help=option.help,
            metavar=option.metavar,
            rich_help_panel=option.panel,
        )
    return inspect.Parameter(
        keyword.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if keyword.name == "quiet" else keyword.default,  # commands do speak
        annotation=Annotated[kind | None if keyword.default is None else kind, flag],
    )
