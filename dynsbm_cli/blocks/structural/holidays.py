"""Passing outliers in the past, such as holidays, by median polish."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dynsbm_cli.blocks.structural.calendar import Calendar
from dynsbm_cli.blocks.structural.series import Series

_OUTLYING = 4.0  # standard deviations
_REACH = 3  # periods on either side in a running median, and so the longest holiday


def without_holidays(
    series: Series, calendar: Calendar, past: np.ndarray
) -> tuple[Series, np.ndarray]:
    """The series with no exposure in the outliers of `past`, and the variance that they add."""
    periods = np.flatnonzero(past)
    if len(periods) <= 2 * _REACH + 1:
        return series, np.zeros((len(series), 1))
    counts, exposure = series.counts[:, periods] + 1, series.exposure[:, periods]
    logs = np.log(counts / np.where(exposure > 0, exposure * series.during(past).rate + 1, np.nan))
    errors = _polished(logs, calendar.windows[periods], calendar.cycles)
    scaled = errors * np.sqrt(counts * np.exp(-errors))  # in Poisson's standard deviations
    outlying = _outlying(errors, 0) & _outlying(scaled, 1)
    # A control that stands out too may be the cause.
    controls = calendar.controls[periods].T
    outlying &= ~_outlying(_polished(controls, calendar.windows[periods], ()), 1e-9).any(0)
    kept = np.ones(series.counts.shape, bool)
    kept[:, periods] = ~outlying
    variance = (np.where(outlying, errors, 0).clip(-1, 1) ** 2).mean(1, keepdims=True)
    return series.during(kept), variance


def _polished(values: np.ndarray, windows: np.ndarray, cycles: tuple[float, ...]) -> np.ndarray:
    """Less each phase's median, and a running one. That follows a lasting shift, and it takes the
    last value for the start of one."""
    level = np.zeros(values.shape)
    for _ in range(2 if cycles else 1):
        errors = values - level
        for cycle in cycles:
            turn, phase = (part.astype(int) for part in np.divmod(windows - windows[0], cycle))
            table = np.full((len(values), phase.max() + 1, turn.max() + 1), np.nan)
            table[:, phase, turn] = errors
            errors = errors - _quantile(table, 0.5)[:, phase]
        padded = np.pad(errors + level, ((0, 0), (_REACH, 0)), "reflect")
        padded = np.pad(padded, ((0, 0), (0, _REACH)), "edge")
        errors, level = (
            errors + level,
            _quantile(sliding_window_view(padded, 2 * _REACH + 1, 1), 0.5),
        )
    return errors - level


def _outlying(errors: np.ndarray, least_sd: float) -> np.ndarray:
    # Four in five normal values lie within 1.28 sd, and a median's residuals are a little smaller.
    sd = np.maximum(_quantile(np.abs(errors), 0.8) / 1.2, least_sd)
    return np.abs(errors) > _OUTLYING * sd[:, None]


def _quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Along the last axis, ignoring NaN, which NumPy does one row at a time."""
    ordered = np.sort(values)
    place = share * (np.count_nonzero(ordered == ordered, axis=-1, keepdims=True) - 1)
    low, high = (
        np.take_along_axis(ordered, end(place).astype(int), -1) for end in (np.floor, np.ceil)
    )
    return (low + high)[..., 0] / 2
