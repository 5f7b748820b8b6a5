from pathlib import Path
from typing import Annotated

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Place, Table, as_input
from dynsbm_cli.api.options import RUN, Quiet
from dynsbm_cli.tables.options import STANDARD_STREAM
from dynsbm_cli.tables.run import require_run
lazy from dynsbm_cli.report.page import page_of
lazy from dynsbm_cli.report.terminal import print_bytes
lazy from dynsbm_cli.tables.single_file import check_page, write_page


@command
def report(
    job: Job,
    run: Annotated[Table, Option("The folder of any run.")],
    *,
    out: Annotated[
        Place | None, Option("By default <RUN's name>.html; or -.", "FILE", RUN, ("--out", "-o"))
    ] = None,
    quiet: Quiet = True,
) -> str:
    """Show a run as one HTML page that opens offline.

    Example: dynsbm report edges.fit-dpl
    """
    loaded = require_run(as_input(run))
    if out and out != STANDARD_STREAM:
        check_page(Path(out))
    page = page_of(loaded, loaded.folder.resolve().name if loaded.folder else "Run")
    if out == STANDARD_STREAM:
        print_bytes([page.encode(errors="backslashreplace")])
    elif out:
        write_page(page, Path(out))
        job.say(f"Wrote {out}; open it in a browser.")
    return page
