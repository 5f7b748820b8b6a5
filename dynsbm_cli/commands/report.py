import logging
from pathlib import Path
from typing import Annotated

import typer

from dynsbm_cli.commands.session import STANDARD_STREAM, print_bytes
from dynsbm_cli.report.terminal import say


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of any run.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="By default <RUN's name>.html; or -."),
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print nothing but errors.")] = False,
) -> None:
    """Show a run as one HTML page that opens offline.

    Example: dynsbm report edges.fit-dpl
    """
    from dynsbm_cli.tables.page_file import check_page, write_page
    from dynsbm_cli.tables.run import load_run

    loaded, name = load_run(run), run.resolve().name
    out = out or Path(f"{name}.html")
    if out != STANDARD_STREAM:
        check_page(out)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # its notes on caches and fonts
    from dynsbm_cli.report.page import page_of

    page = page_of(loaded, name)
    if out == STANDARD_STREAM:
        print_bytes([page.encode(errors="backslashreplace")])
        return
    write_page(page, out)
    if not quiet:
        say(f"Wrote {out}; open it in a browser.")
