"""The options that `impact`, `resample` and `changes` share, and their way into a `Question`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dynsbm_cli.commands.options import MODEL, option
from dynsbm_cli.runtime.errors import InputError

if TYPE_CHECKING:
    from dynsbm_cli.impact.plan import Plan, Question
    from dynsbm_cli.network.network import Network
    from dynsbm_cli.network.timeline import Timeline

_LEAST_ALPHA = 1e-6
MOST_DRAWS = 1_000_000


def _alpha(alpha: float) -> float:
    if not _LEAST_ALPHA <= alpha <= 0.5:
        raise typer.BadParameter(f"{alpha:g} is no error rate from 0.000001 to 0.5; 0.05 is usual.")
    return alpha


def _length(help: str) -> Any:
    return option(MODEL, f"{help}: a number of windows, or as 2w.", metavar="LENGTH")


Events = Annotated[
    list[str] | None,
    option(MODEL, "The first time that an event affects; repeat for several.", metavar="TIME"),
]
EventModel = Annotated[
    Literal["level", "drift", "both"],
    option(MODEL, "What an event may change in the impact model."),
]
Alpha = Annotated[float, option(MODEL, "The error rate.", callback=_alpha, metavar="X")]
Season = Annotated[str | None, _length("A cycle (the week or day by default; 0 for none)")]
Skip = Annotated[str | None, _length("Leave out this long from each event")]
Horizon = Annotated[str | None, _length("Judge up to this long from each event")]
Membership = Annotated[
    Literal["before", "after", "current"] | None,
    option(MODEL, "Whose labels count, if they change: before by default, current if fitted."),
]


def draws_option(help: str) -> Any:
    return option(MODEL, help, "--J", "--j", "-J", min=1, max=MOST_DRAWS, metavar="N")


def enough_draws(J: int | None, usual: int, alpha: float) -> int:
    """Each tail needs a draw of its own."""
    fewest = math.ceil(2 / alpha - 1 - 1e-9)
    if (J or max(usual, MOST_DRAWS)) < fewest:
        raise InputError(
            f"--alpha {alpha:g} needs at least {fewest:,} draws, which is more than "
            f"{J or MOST_DRAWS:,}; raise --J or --alpha."
        )
    return J or max(usual, fewest)


def plan_for(
    network: Network,
    question: Question,
    season: str | None,
    at: list[str] | None = None,
    skip: str | None = None,
    horizon: str | None = None,
) -> Plan:
    """Complete `question` with the options that depend on the data's clock."""
    from dataclasses import replace

    from dynsbm_cli.impact.plan import make_plan
    from dynsbm_cli.tables.reading.times import locate

    timeline = network.timeline
    cycle, left_out, reach = (
        None if text is None else _windows(timeline, text, name)
        for name, text in (("--season", season), ("--skip", skip), ("--horizon", horizon))
    )
    if reach == 0:
        raise InputError("--horizon 0 leaves nothing to judge; give 1 window or more.")
    events = tuple(sorted({locate(timeline, text) for text in at or ()}))
    timed = replace(question, events=events, season=cycle, skip=left_out or 0, horizon=reach)
    return make_plan(network, timed)


def describe_plan(network: Network, plan: Plan) -> dict[str, Any]:
    """For run.json."""
    question, times = plan.question, network.timeline.times
    events = [times[first] for first in question.events]
    return {"events": events, "alpha": question.alpha, "season": plan.season}


def _windows(timeline: Timeline, text: str, name: str) -> float:
    from dynsbm_cli.network.grid import Grid

    if text.strip().replace(".", "", 1).isdecimal():
        return float(text)
    try:
        seconds = Grid.parse(timeline.grid.clock, text).seconds
    except InputError:
        seconds = None
    if not seconds or not timeline.seconds:
        calendar = ", or a length such as 2w" if timeline.seconds else ""
        raise InputError(
            f"{name} {text} is not a usable length; give a number of windows{calendar}."
        )
    return seconds / timeline.seconds
