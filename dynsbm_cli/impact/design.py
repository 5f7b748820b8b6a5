"""The regressors of a rate path: a drift, a cycle, and what events do to level and drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.errors import InputError

Model = Literal["level", "drift", "both"]

# The first two columns: the drift, and a change in it once the data end, which no data inform.
DRIFT, BEND = 0, 1

_DAY, _WEEK = 86_400, 604_800
_HARMONICS = 12
# Prior sds on the log scale, far wider than what data show. A drift's is over its whole span.
_DRIFT_SD, _CYCLE_SD, _SHIFT_SD = 2.0, 1.0, 5.0


@dataclass(frozen=True)
class Design:
    windows: np.ndarray  # T
    columns: np.ndarray  # T × columns, scaled so that each coefficient's prior is standard normal
    readings: dict[tuple[str, int], np.ndarray]  # by term and snapshot: weights on coefficients

    def drift_before(self, snapshot: float) -> np.ndarray:
        """The weights that give the drift in force just before `snapshot`."""
        drifts = [
            unit for (term, t), unit in self.readings.items() if term == "drift" and t < snapshot
        ]
        return np.sum(drifts, axis=0)


def design_for(
    windows: np.ndarray,
    seen: np.ndarray,
    cycle: np.ndarray,
    breaks: Sequence[int] = (),
    model: Model = "both",
) -> Design:
    """`seen` masks the snapshots to be fitted; `breaks` are the first snapshots of new regimes."""
    last = windows[seen][-1]
    terms = {
        ("drift", 0): (windows - windows[0], _DRIFT_SD / max(np.ptp(windows[seen]), 1)),
        ("bend", 0): (np.maximum(windows - last, 0), 1.0),
    }
    for first in breaks:
        since = windows - windows[first]
        if model != "drift":
            terms["level", first] = (since >= 0, _SHIFT_SD)
        if model != "level":
            span = max(last - windows[first], 0) + 1
            terms["drift", first] = (np.maximum(since + (model == "drift"), 0), _DRIFT_SD / span)
    columns = np.column_stack([*(path * sd for path, sd in terms.values()), cycle * _CYCLE_SD])
    units = np.eye(columns.shape[1])
    readings = {key: unit * sd for (key, (_, sd)), unit in zip(terms.items(), units, strict=False)}
    return Design(windows, columns, readings)


def choose_season(timeline: Timeline, seen: np.ndarray, asked: float | None) -> float:
    """The cycle's length in windows, 0 for none: by default the week or the day, if seen twice."""
    span = np.ptp(timeline.windows[seen]) + 1
    if asked is None:
        lengths = [seconds / timeline.seconds for seconds in (_WEEK, _DAY) if timeline.seconds]
        # The days off that end the second cycle may be empty, and so no snapshots.
        empty = np.diff(timeline.windows[seen]).max(initial=1) - 1
        return next((n for n in lengths if 2 <= n <= (span + min(empty, n / 2)) / 2), 0.0)
    if asked and not 2 <= asked <= span / 2:
        raise InputError(
            f"--season is {asked:g} windows, but a cycle must last 2 windows or more and fit twice "
            f"into the {span:,} that it is learnt from; shorten it, or use --season 0 for none."
        )
    return asked


def cycle_columns(windows: np.ndarray, season: float, volume: np.ndarray) -> np.ndarray:
    """Sines and cosines. A long cycle keeps the harmonics that are strongest in `volume`."""
    harmonics = np.arange(1, min(int(season // 2), 500) + 1)
    waves = np.exp(2j * np.pi * np.outer(windows, harmonics / (season or 1)))
    if len(harmonics) > _HARMONICS:
        seen = volume > 0
        logs = np.log(volume[seen])
        logs -= np.polyval(np.polyfit(windows[seen], logs, 1), windows[seen])
        waves = waves[:, np.argsort(-np.abs(logs @ waves[seen]), kind="stable")[:_HARMONICS]]
    columns = np.hstack([waves.real, waves.imag])
    return columns[:, np.abs(columns).max(0) > 1e-6]
