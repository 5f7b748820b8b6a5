"""Sudden shifts in a batch of series: propose breaks freely, then drop the needless ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, logsumexp

from dynsbm_cli.blocks.paths.kalman import VAGUE
from dynsbm_cli.blocks.structural.calendar import Calendar
from dynsbm_cli.blocks.structural.design import Design, design_for
from dynsbm_cli.blocks.structural.model import Structure, fit_structure
from dynsbm_cli.blocks.structural.series import Series
from dynsbm_cli.blocks.structural.working import linearise

_GLARING = 4.0  # robust standard deviations of a step
_PROMISING = 30.0  # a break is proposed at this many times the p-value that it must reach
_MOST_PROPOSALS = 8  # rounds, each of one for every series
_PEERS = 32  # series that stay in every round, to inform the variances of the others


class Break(NamedTuple):
    series: int
    period: int
    p_value: float
    before: float  # the mean rate since the last break
    after: float  # that rate after the jump, net of drift and cycles


def find_breaks(series: Series, calendar: Calendar, level: float) -> list[Break]:
    """Those whose p-value, given the others, is at most `level`."""
    series = series.during(calendar.usable)
    design, seen = _bent(design_for(series, calendar, calendar.usable)), series.exposure > 0
    possible = seen & (np.cumsum(seen, axis=1) > 1)
    breaks, ratios = _glaring(series, design) & possible, np.zeros(seen.shape)
    needed, promising = chdtri(1, [level, min(_PROMISING * level, 0.002)])
    every, jumps = np.arange(len(series)), np.zeros(seen.shape)

    def weigh(chosen: np.ndarray) -> None:
        rows = np.flatnonzero(chosen | (every % (len(every) // _PEERS + 1) == 0))
        model = fit_structure(linearise(series[rows], design, breaks=breaks[rows]))
        ratios[chosen] = (_likelihood_ratios(model) * possible[rows])[chosen[rows]]
        if breaks[chosen].any():
            jumps[chosen] = VAGUE * model.typical()[0].steps()[0][chosen[rows]]

    weigh(every >= 0)
    for _ in range(_MOST_PROPOSALS):
        best = (ratios * ~breaks).argmax(1)
        if not (adding := (ratios * ~breaks)[every, best] > promising).any():
            break
        breaks[adding, best[adding]] = True
        weigh(adding)
    while (failing := breaks & (ratios < needed)).any():
        # The weakest quarter at once: a long series may have hundreds.
        rank = np.where(failing, ratios, np.inf).argsort(1).argsort(1)
        breaks &= ~failing | (rank > (failing.sum(1, keepdims=True) - 1) // 4)
        weigh(failing.any(1))
    return [
        found
        for s in np.flatnonzero(breaks.any(1)).tolist()
        for found in _described(series, s, breaks[s], ratios[s], jumps[s])
    ]


def _bent(design: Design) -> Design:
    """With a curve in the drift, or steady growth would pass for a break in its logarithm."""
    curve = (design.columns[:, :1] - design.columns[design.seen, 0].mean()) ** 2
    return replace(design, columns=np.hstack([design.columns, curve]))


def _glaring(series: Series, design: Design) -> np.ndarray:
    """Steps that stand out among a series' own. The two ends of a dip would hide each other."""
    model = fit_structure(working := linearise(series, design))
    fit, _ = model.typical()
    plain = working.values - fit.coefficients @ design.columns.T
    periods = np.flatnonzero(design.seen)
    plain, seen = plain[:, periods], working.seen[:, periods]
    noise = 1 / (np.maximum(series.counts, working.expected)[:, periods] + 1)
    steps = np.abs(np.diff(plain)) / np.sqrt(noise[:, 1:] + noise[:, :-1])
    steps = np.ma.masked_array(steps, ~(seen[:, 1:] & seen[:, :-1]))
    spread = np.maximum(np.ma.median(steps, axis=1, keepdims=True) / 0.675, 1)
    glaring = np.zeros(series.counts.shape, bool)
    glaring[:, periods[1:]] = (steps > _GLARING * spread).filled(False)
    return glaring


def _likelihood_ratios(model: Structure) -> np.ndarray:
    """Twice the log ratio for a break against none at each period, over the grid of variances."""
    working, logs = model.working, []
    for fit, squares, chances in zip(
        model.regressions(), model.squares, model.chances, strict=True
    ):
        score, information = fit.steps()
        breaks = working.breaks[:, : score.shape[2]]
        information = information.clip(1e-12)
        # A break that is already there has taken up nearly all of its score.
        left = np.where(breaks, (1 - VAGUE * information).clip(1e-9), 1)
        scale = (squares / model.freedom)[..., None]
        explained = score**2 / information / (left + information * working.lasting / scale)
        explained /= squares[..., None]
        change = np.where(breaks, np.log1p(explained), np.log1p(-explained.clip(max=0.999)))
        logs.append(np.log(chances + 1e-300)[..., None] - model.freedom[:, None] / 2 * change)
    ratios = np.zeros(working.breaks.shape)
    ratios[:, : logs[0].shape[2]] = 2 * np.abs(logsumexp(logs, axis=(0, 1)))
    return ratios


def _described(
    series: Series, s: int, breaks: np.ndarray, ratios: np.ndarray, jumps: np.ndarray
) -> list[Break]:
    regime = np.cumsum(breaks)
    rates = np.bincount(regime, series.counts[s]) / np.bincount(regime, series.exposure[s])
    periods, before, after = np.flatnonzero(breaks), rates[:-1], rates[1:]
    after = np.where(before * after > 0, before * np.exp(jumps[periods]), after)
    columns = periods.tolist(), chdtrc(1, ratios[periods]), before, after
    return [Break(s, *row) for row in zip(*columns, strict=True)]
