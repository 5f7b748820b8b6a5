"""The options that `impact`, `resample` and `changes` share, and their way into a `Question`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from dynsbm_cli.api.keywords import Option
from dynsbm_cli.runtime.errors import InputError
lazy from dynsbm_cli.impact.plan import Plan, Question, make_plan
lazy from dynsbm_cli.network.grid import Grid
lazy from dynsbm_cli.network.network import Network
lazy from dynsbm_cli.network.timeline import Timeline
lazy from dynsbm_cli.tables.reading.times import locate

_LEAST_ALPHA = 1e-6
MOST_DRAWS = 1_000_000


def _length(help: str) -> Option:
    return Option(f"{help}: a number of windows, or as 2w.", metavar="LENGTH")


type Events = Annotated[
    Sequence[str] | None,
    Option("The first time that an event affects; repeat for several.", metavar="TIME"),
]
type EventModel = Annotated[
    Literal["level", "drift", "both"],
    Option("What an event may change in the impact model."),
]
type Alpha = Annotated[float, Option("The error rate.", "X", min=_LEAST_ALPHA, max=0.5)]
type Season = Annotated[str | None, _length("A cycle (the week or day by default; 0 for none)")]
type Skip = Annotated[str | None, _length("Leave out this long from each event")]
type Horizon = Annotated[str | None, _length("Judge up to this long from each event")]
type Membership = Annotated[
    Literal["before", "after", "current"] | None,
    Option("Whose labels count, if they change: before by default, current if fitted."),
]


def draws_option(help: str) -> Option:
    return Option(help, "N", flags=("--J", "--j", "-J"), min=1, max=MOST_DRAWS)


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
    at: Sequence[str] | None = None,
    skip: str | None = None,
    horizon: str | None = None,
) -> Plan:
    """Complete `question` with the options that depend on the data's clock."""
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
