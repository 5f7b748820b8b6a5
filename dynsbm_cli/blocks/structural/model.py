"""The structural model of a batch of log rates, with its variances integrated over a grid.

The series of a batch share what they show of the grid and of their scale (empirical Bayes).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln, softmax, zeta

from dynsbm_cli.blocks.paths.kalman import Variances
from dynsbm_cli.blocks.structural.regression import Ending, Regression, regress
from dynsbm_cli.blocks.structural.working import Working

_SLOW_SHARES = (0.0, 0.3, 0.6, 0.9)
_WALKS, _WIDEST_WALK = 6, 10.0
# The prior chance of no walk at all. A network's pace nearly always wanders; its mix need not.
_STILL_RATE, _STILL_MIX = 0.1, 0.5
_DRIFTING = 0.25  # the prior chance of a drift
_MOST_PEERS = 50  # other series count as at most this many, and as this many degrees of freedom
_UNLIKE = 0.01  # the prior chance that a series is unlike its batch
_NEGLIGIBLE = 0.002  # a grid point that no series gives this chance is dropped


class Hyperparameters(NamedTuple):
    slow_share: float
    walk: float  # a step's variance as a share of the typical noise


@dataclass(frozen=True, eq=False)
class Structure:
    """Each point of the grid stands twice: without a drift, and with one."""

    working: Working
    grid: list[Hyperparameters]
    endings: list[Ending]  # at each point of the grid
    chances: np.ndarray  # grid × 2 × series: the posterior
    scales: np.ndarray  # the same: what variances are to be multiplied by
    squares: np.ndarray  # the same: the sums of squares that give the scales
    freedom: np.ndarray  # series: the scale's degrees of freedom

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The posterior mean of `values`, which are grid × 2 × series × n."""
        return np.einsum("gds,gdsn->sn", self.chances, values)

    def regressions(self) -> Iterator[Regression]:
        """At each point of the grid, up to the last period seen."""
        return _regressions(self.working, self.grid)

    def typical(self, drift: bool = False) -> tuple[Regression, np.ndarray]:
        """The regression on all periods at each series' posterior mean variances, and its scale."""
        weights = (self.chances * self.scales).sum(1)
        scale = weights.sum(0)
        slow_share, walk = np.array(self.grid).T @ weights / scale
        variances = self.working.variances(slow_share, walk[:, None])
        drifts = drift | (self.chances[:, 1].sum(0) > _DRIFTING)
        return regress(self.working.columns, variances, drifts), scale


def fit_structure(working: Working) -> Structure:
    seen, design = working.seen, working.design
    span = np.ptp(design.windows[design.seen]) + 2
    # The narrowest walk moves about as far, over the whole span, as the mean is uncertain.
    walks = [0.0, *np.geomspace(min(10 / span**2, 0.05), _WIDEST_WALK, _WALKS)]
    grid = [Hyperparameters(*point) for point in product(_SLOW_SHARES, walks)]
    still = _STILL_MIX if working.series.relative else _STILL_RATE
    by_walk = [(1 - still) / _WALKS if point.walk else still for point in grid]
    prior = np.outer(by_walk, [1 - _DRIFTING, _DRIFTING])[..., None] / len(_SLOW_SHARES)
    fits = [(fit.squares, fit.log_determinant, fit.ending()) for fit in _regressions(working, grid)]
    squares, log_determinant = np.stack([fit[:2] for fit in fits], axis=1)

    freedom = (seen.sum(1) - working.breaks.sum(1) - design.columns.shape[1]).clip(1)
    dispersion, typical = working.dispersion[:, 0], working.typical[:, 0]
    # In Poisson's units. A steady past cannot show that counts are much steadier than that.
    squares = np.maximum(squares * dispersion, freedom / (1 + typical)) + (dispersion < 1)
    peers = _peers(working)
    common, weight = _common_scale(squares, freedom, peers)
    squares, freedom = squares + weight * common, freedom + weight
    evidence = gammaln(freedom / 2) - gammaln(weight / 2)
    evidence += (weight * np.log(weight * common) - freedom * np.log(squares) - log_determinant) / 2

    others = (evidence.sum(-1, keepdims=True) - evidence) * peers / max(len(seen) - 1, 1)
    shared = softmax(np.log(prior) + others, axis=(0, 1))
    chances = softmax(np.log((1 - _UNLIKE) * shared + _UNLIKE * prior) + evidence, axis=(0, 1))
    kept = np.flatnonzero(chances.max((1, 2)) > _NEGLIGIBLE)
    chances = chances[kept] / chances[kept].sum((0, 1))
    squares, freedom = squares[kept] / dispersion, freedom[kept]
    return Structure(
        working, [grid[g] for g in kept], [fits[g][2] for g in kept], chances,
        squares / freedom, squares, (chances * freedom).sum((0, 1)),
    )  # fmt: skip


def _regressions(working: Working, grid: list[Hyperparameters]) -> Iterator[Regression]:
    end = np.flatnonzero(working.design.seen)[-1] + 1
    for point in grid:
        noise, steps, slow_share, fading = working.variances(*point)
        variances = Variances(noise[:, :end], steps[:, :end], slow_share, fading[:end])
        yield regress(working.columns[:, :end], variances, np.array([[0.0], [1.0]]))


def _peers(working: Working) -> float:
    """How many independent series the others are worth. Those that swing together count once."""
    others = len(working.seen) - 1
    errors = (working.series.counts - working.expected) / np.sqrt(working.expected) * working.seen
    errors /= np.linalg.norm(errors, axis=1, keepdims=True) + 1e-300
    correlation = ((errors.sum(0) ** 2).sum() - others - 1) / max(others * (others + 1), 1)
    alike = np.clip(correlation, 0, 1) ** 2
    return min(others * (1 - alike) / (1 + others * alike), _MOST_PEERS)


def _common_scale(
    squares: np.ndarray, freedom: np.ndarray, peers: float
) -> tuple[np.ndarray, np.ndarray]:
    """The scales' prior and its degrees of freedom, by moments of their logs (Smyth 2004)."""
    logs = np.log(squares / 2) - digamma(freedom / 2)
    excess = (
        logs.var(-1, keepdims=True) * len(freedom) / max(len(freedom) - 1, 1)
        - zeta(2, freedom / 2).mean()
    )
    weight = np.minimum(2 / np.maximum(excess, 1e-9) + 1, min(4 * peers, _MOST_PEERS)) + 1e-6
    mean = logs.mean(-1, keepdims=True)
    return np.exp(mean - 1 / np.maximum(weight, 2) * (excess > 0)), weight
