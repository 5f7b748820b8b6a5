"""Which snapshots each event is judged on, and which its counterfactual learns from."""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.impact.design import Design, Model, choose_season, cycle_columns, design_for
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError

SHORTEST_PAST = 6  # snapshots


@dataclass(frozen=True)
class Question:
    events: tuple[int, ...] = ()  # the first snapshot that each affects, rising
    model: Model = "both"
    season: float | None = None  # in windows; 0 for none, None for the default
    skip: float = 0  # windows left out from each event on
    horizon: float | None = None  # windows from each event to the end of the period judged
    alpha: float = 0.05
    draws: int = 2000
    seed: int = 0
    shortest_past: int = SHORTEST_PAST  # bands that forecast nothing need less


@dataclass(frozen=True)
class Trial:
    """One event. The masks are over all snapshots."""

    first: int
    before: np.ndarray
    after: np.ndarray
    design: Design  # of its counterfactual


@dataclass(frozen=True)
class Plan:
    question: Question
    windows: np.ndarray
    usable: np.ndarray  # neither partial nor skipped
    season: float
    cycle: np.ndarray

    @property
    def trials(self) -> list[Trial]:
        return [self._trial(*ends) for ends in zip(self.question.events, self._stops, strict=True)]

    @property
    def design(self) -> Design:
        """Of the impact model, or with no events the fitted one."""
        return self._design(self.usable, self.question.model)

    @property
    def placebo(self) -> Trial | None:
        """A false event in the last third of the time before the first, if that is long enough."""
        trial = self.trials[0]
        past = np.flatnonzero(trial.before)
        ready = past[SHORTEST_PAST:]
        ready = ready[self.windows[ready] - self.windows[past[0]] >= 1.5 * self.season]
        judged = min(trial.after.sum(), len(past) // 3, len(ready))
        return self._trial(int(past[-judged]), trial.first) if judged else None

    @property
    def _stops(self) -> list[int]:
        """The snapshot after each period judged."""
        events, reach = list(self.question.events), self.question.horizon or np.inf
        horizons = np.searchsorted(self.windows, self.windows[events] + reach)
        return np.minimum(horizons, [*events[1:], len(self.windows)]).tolist()

    def _trial(self, first: int, stop: int) -> Trial:
        early, late = (self.usable & (np.arange(len(self.windows)) < end) for end in (first, stop))
        return Trial(first, early, late & ~early, self._design(early, "both"))

    def _design(self, seen: np.ndarray, model: Model) -> Design:
        """Every event among the snapshots `seen` is a break, and so is the end of its horizon."""
        breaks = [t for t in sorted({*self.question.events, *self._stops}) if seen[t:].any()]
        return design_for(self.windows, seen, self.cycle, breaks, model)


def make_plan(network: Network, question: Question) -> Plan:
    """Raises unless the data can answer the question."""
    timeline, events = network.timeline, question.events
    windows, usable = timeline.windows, timeline.testable.copy()
    for first in events:
        usable &= (windows < windows[first]) | (windows >= windows[first] + question.skip)
    past = usable & (np.arange(network.T) < min(events, default=network.T))
    if past.sum() < question.shortest_past:
        when = f"come before {timeline.name(events[0])}" if events else "are in the data"
        raise InputError(
            f"Too few whole snapshots {when}: {past.sum()}, where a trend and its noise need "
            f"{question.shortest_past}; give a longer history or a narrower --window."
        )
    season = choose_season(timeline, past, question.season)
    cycle = cycle_columns(windows, season, network.tie_counts * past)
    plan = Plan(question, windows, usable, season, cycle)
    for trial in plan.trials:
        if not trial.after.any():
            raise InputError(
                f"No whole snapshot is left to judge the event at {timeline.name(trial.first)} on; "
                "shorten --skip, lengthen --horizon, or wait for more data."
            )
    return plan
