from typing import Annotated

from dynsbm_cli.api.command import command
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Option, Table, as_input
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import require_run
lazy from dynsbm_cli.report.grouped_run import GroupedRun, has_groups
lazy from dynsbm_cli.report.histories import group_history, member_history, overview
lazy from dynsbm_cli.report.lookup import find_group, find_members
lazy from dynsbm_cli.report.terminal import inert


@command
def show(
    job: Job,
    run: Annotated[Table, Option("The folder of any run.")],
    *,
    node: Annotated[str | None, Option("Show this node's history.", "ID", "Subject")] = None,
    group: Annotated[
        str | None, Option("Show this group, by its label or name.", "LABEL", "Subject")
    ] = None,
) -> str:
    """Print a run's findings and groups, one group's members, or one node's history.

    Example: dynsbm show edges.fit-dpl --node "Ada Abe"
    """
    loaded = require_run(as_input(run))
    if node is not None and group is not None:
        raise InputError("--node and --group each choose what to show; leave one out.")
    if not has_groups(loaded):
        if node is not None or group is not None:
            raise InputError(f"A {loaded.info['command']} run has no groups; name one of fit-dpl.")
        return _text(loaded.summary)
    grouped = GroupedRun(loaded)
    if node is not None:
        members = find_members(grouped, node)
        return "\n".join(_text(list(member_history(grouped, member))) for member in members)
    if group is not None:
        return _text(list(group_history(grouped, find_group(grouped, group))))
    return _text(list(overview(grouped)))


def _text(lines: list[str]) -> str:
    return "".join(f"{inert(line)}\n" for line in lines)
