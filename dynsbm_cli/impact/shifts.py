"""Sudden shifts in each series, with no date given.

Breaks are added one at a time while they look promising, since one hides another. Then the
weakest are dropped until each that is left is significant given the others.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dynsbm_cli.impact.design import Design
from dynsbm_cli.impact.mixture import Mixture
from dynsbm_cli.impact.paths import PathModel, path_model
from dynsbm_cli.impact.posterior import fit_splits, split_grid, split_prior, weigh_cells
from dynsbm_cli.impact.series import Series

_PROMISING = 0.3  # a p-value, adjusted for the dates alone
_GLARING = 4.0  # robust sds
_MEDIAN_SQUARE = 0.455  # of a standard normal
_SNAPSHOTS_PER_BREAK, _MOST_ROUNDS = 5, 20


class Shifts(NamedTuple):
    series: np.ndarray
    snapshot: np.ndarray
    size: np.ndarray  # on the log scale
    p_value: np.ndarray


def find_shifts(series: Series, design: Design, level: float, doubt: np.ndarray) -> Shifts:
    """The shifts whose own p-value is below `level`. `doubt` (T × series) adds to variances."""
    breaks = _propose(series, design)
    while True:
        snapshot, which = np.nonzero(breaks)
        size, p_value = np.empty((2, len(which)))
        for lot in series.take(which).parts(np.ones(len(which), bool)):
            own, dates = which[lot], snapshot[lot]
            model = path_model(series.take(own), design, breaks[:, own])
            others = breaks[:, own] & (np.arange(len(breaks))[:, None] != dates)
            _, jump = _best_jump(replace(model, breaks=others), others != breaks[:, own])
            jump = jump._replace(sds=np.sqrt(jump.sds**2 + doubt[dates, own, None]))
            size[lot], p_value[lot] = jump.mean, jump.p_value()
        worst = np.zeros(len(series))
        np.maximum.at(worst, which, p_value)
        weak = (p_value >= level) & (p_value == worst[which])
        if not weak.any():
            return Shifts(which, snapshot, size, p_value)
        breaks[snapshot[weak], which[weak]] = False


def _propose(series: Series, design: Design) -> np.ndarray:
    """T × series: where a break is worth a test."""
    seen, lengths = series.seen, series.seen.sum(0)
    dates = seen & (seen.cumsum(0) > 1)
    room = np.maximum((lengths - design.columns.shape[1]) // _SNAPSHOTS_PER_BREAK, 1)
    breaks, live = _glaring(path_model(series, design), room), np.arange(len(series))
    for _ in range(_MOST_ROUNDS):
        model = path_model(series.take(live), design, breaks[:, live])
        best, jump = _best_jump(model, (dates & ~breaks)[:, live])
        promising = jump.p_value() * lengths[live] < _PROMISING
        breaks[best[promising], live[promising]] = True
        live = live[promising & (room[live] > breaks[:, live].sum(0))]
        if not live.size:
            break
    return breaks


def _glaring(model: PathModel, room: np.ndarray) -> np.ndarray:
    """Steps far larger than most, such as both sides of a spike, which hide each other."""
    moves, variance = model.moves()
    usual = np.nanmedian(np.where(variance > 0, moves**2, np.nan), axis=0) / _MEDIAN_SQUARE
    sizes = moves**2 / (np.maximum(usual, variance * model.freshness) + 1e-12)
    return (sizes > _GLARING**2) & (np.argsort(np.argsort(-sizes, axis=0), axis=0) < room)


def _best_jump(model: PathModel, allowed: np.ndarray) -> tuple[np.ndarray, Mixture]:
    """Each series' likeliest date among those `allowed`, and the posterior of the jump there."""
    splits = split_grid(model)
    *fit, score, information = fit_splits(model, splits, lambda fit, _: fit.jumps())
    information = np.maximum(information, 1e-9)
    squares = np.maximum(fit[0][..., None] - score**2 / information, 0)
    freedom, sharpness = np.maximum(fit[1] - 1, 1), fit[2][..., None] - np.log(information) / 2

    least = model.least_white[:, None] / (1 - splits)
    scale = np.maximum(squares / freedom[..., None], least[..., None])
    evidence = sharpness - (freedom[..., None] * np.log(scale) + squares / scale) / 2
    evidence = (evidence + np.log(split_prior(splits))[:, None]).max(1)
    best = np.where(allowed.T, evidence, -np.inf).argmax(1)

    at = np.arange(len(best)), slice(None), best
    scales, weights = weigh_cells(model, splits, squares[at], freedom, sharpness[at])
    precision = information[at][..., None]
    return best, Mixture.of(weights, score[at][..., None] / precision, scales / precision)
