"""The posterior of each series' two variances, on a grid, and the paths that follow from it.

A cell of the grid is a split and a scale. The split divides the variance of one step between
noise, which passes, and the walk, which stays; each split costs one pass of the filter. The scale
multiplies both, which changes no mean and so needs no further pass.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from dynsbm_cli.blocks.smoother import Regression
from dynsbm_cli.impact.mixture import Mixture
from dynsbm_cli.impact.paths import PathModel, Reading

_SCALES = 16
_SPLIT_SPACING = 1.6  # between neighbouring ratios of the walk's sd to the noise's
_LARGEST_RATIO = 6.0
_USUAL_STEP_SD = 0.5  # the scale of a half-t prior, which matters only where counts are small
_OWN_PRIOR = 1.0  # the fixed prior counts for as much as this many other series
_FEW_PEERS = 10  # fewer than this would mostly echo each other
_SHARING_ROUNDS = 20
_COUNTS_ALONE = 2.0  # the prior mass of "no noise but the counts'", in units of log scale
_PURE_WALK = 0.15  # the prior mass added to the largest split


@dataclass(frozen=True)
class Posterior:
    model: PathModel
    splits: np.ndarray  # splits: the walk's share
    scales: np.ndarray  # series × splits × scales
    weights: np.ndarray  # series × splits × scales
    readings: list[np.ndarray]  # what was read of each split's fit: series × splits × ...
    surprises: np.ndarray  # T × series: errors of one-step forecasts; each column has length 1

    @property
    def white(self) -> np.ndarray:
        """Each cell's multiple of the guessed noise."""
        return self.scales * (1 - self.splits[:, None])

    @property
    def step(self) -> np.ndarray:
        """Each cell's variance of the walk over one window."""
        return self.scales * 2 * self.splits[:, None] * self.model.noise[:, None, None]

    def average(self, cells: np.ndarray) -> np.ndarray:
        return (self.weights * cells).sum((1, 2))

    def mixture(
        self, means: np.ndarray, variances: np.ndarray, more: np.ndarray | float = 0
    ) -> Mixture:
        """Over the grid, of means and variances read at scale 1 (series × splits)."""
        return Mixture.of(self.weights, means[..., None], variances[..., None] * self.scales + more)

    def band(self, alpha: float) -> np.ndarray:
        """3 × T × series: each rate and its bounds, at the variances' posterior means."""
        white = self.average(self.white)
        mean, variance = self.model.regress(white, self.average(self.step), _moments)
        pull, own = self._passing(white)
        mean += pull * (self.model.values - mean)
        margin = -NormalDist().inv_cdf(alpha / 2) * np.sqrt((1 - pull) ** 2 * variance + own)
        return np.exp(np.minimum([mean, mean - margin, mean + margin], 500))

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """T × series: one draw of the variances, and then of the rates."""
        count = len(self.weights)
        ladder = self.weights.reshape(count, -1).cumsum(1)
        cell = np.arange(count), (ladder[:, :-1] < rng.random((count, 1))).sum(1)
        white, step = (cells.reshape(count, -1)[cell] for cells in (self.white, self.step))
        streams = int(rng.integers(1 << 62))
        [path] = self.model.regress(
            white, step, lambda fit, part: (fit.draw(np.random.default_rng([streams, part.start])),)
        )
        pull, own = self._passing(white)
        path += pull * (self.model.values - path) + np.sqrt(own) * rng.standard_normal(path.shape)
        return np.exp(np.minimum(path, 500))

    def _passing(self, white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Noise beyond the counts' is in the rate: its share of a residual, and its variance."""
        extra = self.model.beyond_counts(white)
        pull = self.model.seen * extra / (extra + self.model.count_variance)
        return pull, (1 - pull) * extra


def infer(model: PathModel, read: Reading | None = None) -> Posterior:
    """`read` takes what is wanted from each split's fit."""
    past, splits = model.until(model.end), split_grid(model)
    squares, freedom, sharpness, *readings = fit_splits(past, splits, read)
    scales, weights = weigh_cells(model, splits, squares, freedom, sharpness)
    surprises, peers = _surprises(past), model.pooled
    if peers.sum() > 1:
        sizes = -np.log(model.typical(model.count_variance))[peers]
        weights[peers] = _pool(weights[peers], split_prior(splits), sizes, surprises[:, peers])
    return Posterior(model, splits, scales, weights, readings, surprises)


def fit_splits(model: PathModel, splits: np.ndarray, read: Reading | None) -> list[np.ndarray]:
    """Squares, freedom, sharpness and then the readings, each series × splits × ..."""

    def summary(fit: Regression, part: slice) -> tuple[np.ndarray, ...]:
        return fit.squares, fit.freedom, fit.log_sharpness, *(read(fit, part) if read else ())

    fits = [model.regress(1 - split, 2 * split * model.noise, summary) for split in splits]
    return [np.moveaxis(np.array(arrays), -1, 0) for arrays in zip(*fits, strict=True)]


def split_grid(model: PathModel) -> np.ndarray:
    """Reaches down to a walk too slow to show within the series."""
    span = np.ptp(model.design.windows[model.seen.any(1)]) + 1
    count = np.ceil(np.log(_LARGEST_RATIO * span) / np.log(_SPLIT_SPACING)) + 1
    ratios = _LARGEST_RATIO / _SPLIT_SPACING ** np.arange(count)[::-1]
    return ratios**2 / (2 + ratios**2)


def split_prior(splits: np.ndarray) -> np.ndarray:
    """Leans towards the walk: a short series hides one easily, and then a forecast is too sure."""
    angles = np.arctan(np.sqrt(2 * splits / (1 - splits)))
    edges = (angles[1:] + angles[:-1]) / np.pi
    return np.diff([0, *(1 - _PURE_WALK) * edges**2, 1])


def weigh_cells(
    model: PathModel,
    splits: np.ndarray,
    squares: np.ndarray,
    freedom: np.ndarray,
    sharpness: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Lay scales over where their posterior lies, from each split's fit, and weigh the cells."""
    freedom = np.maximum(freedom - 1, 0.5)  # a flat prior on the sd costs one
    noise, floor = model.noise[:, None], np.log(model.least_white[:, None] / (1 - splits))
    peak, sd = np.log(squares / freedom + 1e-300), np.sqrt(2 / freedom)
    low, high = np.maximum(floor, peak - 4 * sd), np.maximum(floor, peak) + 4 * sd + 12 * sd**2
    width = (high - low)[..., None] / _SCALES
    logs = low[..., None] + width * (np.arange(_SCALES) + 0.5)
    logs = np.concatenate([floor[..., None], logs], -1)
    scales = np.exp(logs)

    log_weights = np.log(np.where(np.arange(_SCALES + 1) > 0, width, _COUNTS_ALONE))
    log_weights -= (freedom[..., None] * logs + squares[..., None] / scales) / 2
    log_weights += (sharpness + np.log(split_prior(splits)))[..., None]
    log_weights -= 2 * np.log1p(scales * (2 * splits * noise)[..., None] / (3 * _USUAL_STEP_SD**2))
    log_weights[model.scant, 1:] = -np.inf
    weights = np.exp(log_weights - log_weights.max((1, 2), keepdims=True))
    return scales, weights / weights.sum((1, 2), keepdims=True)


def _pool(
    weights: np.ndarray, prior: np.ndarray, sizes: np.ndarray, surprises: np.ndarray
) -> np.ndarray:
    """Let each series' prior for its split lean on the others with counts of its size.

    Series that swing together tell the same story, so they count for fewer.
    """
    count = len(sizes)
    likeness = ((surprises.sum(1) ** 2).sum() - (surprises**2).sum()) / (count * (count - 1))
    most = 1 / max(likeness, 1 / count) - 1
    levels, level = np.unique(np.round(2 * sizes) / 2, return_inverse=True)
    near = np.exp(-(np.subtract.outer(levels, levels) ** 2) / 2)
    others = (near @ np.bincount(level))[level] - 1
    trust = np.minimum(others / (others + _FEW_PEERS), most / np.maximum(others, 1e-9))[:, None]
    prior = np.repeat(prior / 2, 2)
    posterior = np.add.reduceat(weights, [0, 1], 2).reshape(count, -1)
    evidence = posterior / prior
    for _ in range(_SHARING_ROUNDS):
        totals = np.zeros((len(levels), len(prior)))
        np.add.at(totals, level, posterior)
        leaning = _OWN_PRIOR * prior + trust * np.maximum((near @ totals)[level] - posterior, 0)
        leaning /= (evidence * leaning).sum(1, keepdims=True)
        posterior = evidence * leaning
    return weights * np.repeat((leaning / prior).reshape(count, -1, 2), [1, _SCALES], 2)


def _surprises(model: PathModel) -> np.ndarray:
    def residuals(fit: Regression, _: slice) -> tuple[np.ndarray]:
        explained = fit.combine(fit.column_surprise)[0]
        return ((fit.walk.surprise - explained) * np.sqrt(fit.walk.surprise_precision),)

    [errors] = model.regress(1, model.noise / 10, residuals)
    return errors / np.maximum(np.linalg.norm(errors, axis=0), 1e-6)


def _moments(fit: Regression, _: slice) -> tuple[np.ndarray, np.ndarray]:
    return fit.moments()
