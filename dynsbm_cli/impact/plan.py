"""Which periods each event is judged on, and which its counterfactual learns from."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dynsbm_cli.blocks.structural.calendar import SHORTEST_PAST, Background, Calendar
from dynsbm_cli.blocks.structural.design import Shift
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.errors import InputError

type Held = Literal["before", "after", "current"]

_GROWTH = 1.3  # from the length of one passing span to the next


class Question(NamedTuple):
    events: tuple[int, ...] = ()  # the first window that each affects, rising
    background: Background = Background()
    shift: Shift = "both"
    skip: float = 0  # windows left out from each event on
    horizon: float | None = None  # windows from each event to the end of the period judged
    membership: Held = "current"
    alpha: float = 0.05
    draws: int | None = None  # for bands; None computes them
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Event:
    """Masks are over the calendar's periods."""

    window: int
    before: np.ndarray
    spans: np.ndarray  # spans × periods: the whole time judged, then parts of it
    breaks: list[int]  # earlier events, and the ends of their horizons

    @property
    def after(self) -> np.ndarray:
        return self.spans[0]

    def shares(self, whole: float) -> np.ndarray:
        """Each span's part of a test's error rate, if the whole time has this much."""
        parts = len(self.spans) - 1
        return np.array([whole, *[(1 - whole) / parts] * parts]) if parts else np.ones(1)


@dataclass(frozen=True, eq=False)
class Plan:
    question: Question
    calendar: Calendar

    @property
    def events(self) -> list[Event]:
        return list(map(self._event, self.question.events, self._stops, strict=True))

    @property
    def breaks(self) -> list[int]:
        return sorted({*self.question.events, *self._stops})

    @property
    def placebo(self) -> Event | None:
        """A false event in the last third of the time before the first, if that is long enough."""
        event, cycles = self.events[0], self.calendar.cycles
        past = self.calendar.windows[event.before]
        ready = past[SHORTEST_PAST:]
        ready = ready[ready - past[0] >= 1.5 * max(cycles, default=0)]
        judged = min(event.after.sum(), len(past) // 3, len(ready))
        return self._event(int(past[-judged]), event.window) if judged else None

    def bounds(self, event: Event) -> tuple[np.ndarray, np.ndarray]:
        """The first window of each span, and the window after its last."""
        windows = self.calendar.windows
        return windows[event.spans.argmax(1)], windows[::-1][event.spans[:, ::-1].argmax(1)] + 1

    @property
    def _stops(self) -> list[int]:
        """The window after each period judged."""
        events = np.array(self.question.events)
        following = np.append(events, self.calendar.windows[-1] + 1)[1:]
        horizons = np.ceil(events + (self.question.horizon or np.inf) - 1e-9)
        return np.minimum(horizons, following).astype(int).tolist()

    def _event(self, window: int, stop: int) -> Event:
        windows, usable = self.calendar.windows, self.calendar.usable
        after = usable & (window <= windows) & (windows < stop)
        spans, rank, count = [after], np.cumsum(after), after.sum()
        if self.question.horizon is None and count > 1:
            # Passing effects show in the first periods, and a gradual one in the last half.
            lengths = np.unique(np.round(_GROWTH ** np.arange(np.log(count) / np.log(_GROWTH))))
            spans += [after & (rank <= length) for length in lengths[lengths < count]]
            spans.append(after & (rank > count // 2))
        breaks = [start for start in self.breaks if start < window]
        return Event(window, usable & (windows < window), np.array(spans), breaks)


def make_plan(timeline: Timeline, question: Question) -> Plan:
    """Raises unless the data can answer the question."""
    events = question.events
    first, fewest = (events[0], SHORTEST_PAST) if events else (None, 1)
    calendar = Calendar.of(timeline, question.background, first, fewest)
    for window in events:
        since = calendar.windows - window
        calendar = calendar.without((since >= 0) & (since < question.skip))
    plan = Plan(question, calendar)
    for event in plan.events:
        if not event.after.any():
            lacking = "give --controls for that time, " if question.background.controls else ""
            raise InputError(
                f"No whole snapshot is left to judge the event at "
                f"{timeline.window_name(event.window)} on; {lacking}shorten --skip or --exclude, "
                "lengthen --horizon, or wait for more data."
            )
    return plan
