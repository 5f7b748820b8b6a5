"""The regressors of a path: a drift, cycles, controls, and what events do to level and drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dynsbm_cli.blocks.structural.calendar import Calendar
from dynsbm_cli.blocks.structural.series import Series

type Shift = Literal["level", "drift", "both"]

_HARMONICS = 26  # of each cycle, at most: enough to draw one week of a year
_MOST_WAVES = 32
# Prior sds on the log scale, wider than what data show. A drift's is over its whole span.
_DRIFT_SD, _WAVE_SD, _CONTROL_SD, _SHIFT_SD = 1.0, 1.0, 3.0, 5.0


@dataclass(frozen=True, eq=False)
class Design:
    """Column 0 is the drift. Columns are scaled so that each coefficient has a variance of 1."""

    windows: np.ndarray  # of each period
    seen: np.ndarray  # the periods that are fitted
    columns: np.ndarray  # periods × columns
    terms: dict[tuple[str, int], np.ndarray]  # by "level" or "drift" and window: as weights


def design_for(
    series: Series,
    calendar: Calendar,
    seen: np.ndarray,
    breaks: Sequence[int] = (),
    shift: Shift = "both",
) -> Design:
    """`breaks` are the windows at which new regimes begin."""
    first, last = calendar.windows[seen][[0, -1]]
    # A stray date, decades away, is drawn as if it were next to the rest.
    ends = calendar.windows[calendar.usable][[0, -1]]
    windows = calendar.windows.clip(ends[0] - 1, ends[1] + 1)
    paths = {("drift", 0): (windows - first, _DRIFT_SD / max(last - first, 1))}
    for start in (start for start in breaks if first < start <= last):
        since = windows - start
        if shift != "drift":
            paths["level", start] = since >= 0, _SHIFT_SD
        if shift != "level":
            ramp = np.maximum(since + (shift == "drift"), 0)
            paths["drift", start] = ramp, _SHIFT_SD / (last - start + 1)
    known = np.column_stack(
        [*(path * sd for path, sd in paths.values()), calendar.controls * _CONTROL_SD]
    )
    waves = _strong_waves(series.during(seen), calendar, known)
    columns = np.hstack([known, waves * _WAVE_SD])
    units = zip(paths.items(), np.eye(columns.shape[1]), strict=False)
    return Design(windows, seen, columns, {term: unit * sd for (term, (_, sd)), unit in units})


def _strong_waves(series: Series, calendar: Calendar, known: np.ndarray) -> np.ndarray:
    """The sines and cosines that the series show, by forward selection on their log rates."""
    frequencies = [
        harmonic / cycle
        for cycle in calendar.cycles
        for harmonic in range(1, min(int(cycle // 2), _HARMONICS) + 1)
    ]
    angles = 2 * np.pi * np.outer(calendar.windows, np.unique(np.round(frequencies, 12)))
    waves, seen = np.hstack([np.cos(angles), np.sin(angles)]), series.exposure > 0
    periods = seen.any(0)
    if not waves.size or periods.sum() < 3:
        return waves[:, :0]
    logs = np.log((series.counts + 0.5) / np.where(seen, series.exposure, 1))
    logs = np.where(
        seen, logs - (logs * seen).sum(1, keepdims=True) / seen.sum(1, keepdims=True).clip(1), 0
    )

    def residuals(of: np.ndarray, on: np.ndarray) -> np.ndarray:
        return of - on @ np.linalg.lstsq(on, of, rcond=1e-8)[0]

    # Half a difference roughly whitens both a walk and noise.
    y, x, base = (
        part[periods][1:] - part[periods][:-1] / 2
        for part in (logs.T, waves, np.column_stack([np.ones(len(known)), known]))
    )
    y, x = residuals(y, base), residuals(x, base)
    freedom = len(y) - base.shape[1] - np.linalg.matrix_rank(x, 1e-6)
    left = residuals(y, x) if freedom >= 4 else y
    y = y / np.sqrt((left**2).sum(0) / (freedom if freedom >= 4 else len(y)) + 1e-9)
    # Akaike's price for a coefficient, and that of the search, which more series make surer.
    price = 2 + 2 * np.log(x.shape[1]) / np.sqrt(len(series))
    chosen: list[int] = []
    while len(chosen) < min(_MOST_WAVES, len(y) // 2):
        gain = ((x.T @ y) ** 2).mean(1) / ((x**2).sum(0) + 1e-3)
        if gain.max() < price:
            break
        chosen.append(best := int(gain.argmax()))
        x = x - np.outer(x[:, best], x[:, best] @ x / (x[:, best] @ x[:, best]))
    return waves[:, chosen]
