"""Counts as Gaussian observations of log rates, ready for the smoother."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dynsbm_cli.blocks.smoother import BREAK, Regression, regress_paths
from dynsbm_cli.impact.design import BEND, DRIFT, Design
from dynsbm_cli.impact.series import PAIR, Series
from dynsbm_cli.runtime.tasks import map_tasks

Reading = Callable[[Regression, slice], tuple[np.ndarray, ...]]
"""What to keep of the regression of a slice of the series; each array has series last."""

_LINEAR_BELOW = 2.0  # smaller counts enter almost linearly, and larger ones by their log
_LONGEST_REACH = 10.0  # how far beyond its log a lone count may land
_GUIDE_VARIANCE = (
    0.05  # of the extra noise, and five times that of a step, when finding expected counts
)
_GUIDE_ROUNDS = 3
_SCANT_PRIOR_PRECISION = 25.0
_BEND_SHARE = 1 / 3  # no trend holds exactly, so a forecast doubts this share of it
_CELLS_PER_TASK = 1 << 20


@dataclass(frozen=True)
class PathModel:
    """Log rate = a random walk + regressors + noise. Arrays are T × series, or series."""

    design: Design
    values: np.ndarray
    expected: np.ndarray  # a smooth guide to the counts
    seen: np.ndarray
    count_variance: np.ndarray
    freshness: np.ndarray  # the share of each count that is not carried over
    extra: np.ndarray  # a first guess at the variance beyond the counts' own
    scant: np.ndarray  # too few counts to learn a drift or a walk from
    pooled: np.ndarray  # may learn from the others how much of its variance is a walk
    coefficients: np.ndarray  # columns × series: a first guess
    breaks: np.ndarray | bool = False  # where a series alone starts afresh

    @cached_property
    def noise(self) -> np.ndarray:
        """Each series' typical variance of an observation: the unit of its variances."""
        return self.typical(self.count_variance + self.extra)

    def typical(self, variances: np.ndarray) -> np.ndarray:
        weights = self.seen / (self.count_variance + self.extra)
        return (weights * variances).sum(0) / weights.sum(0)

    @property
    def least_white(self) -> np.ndarray:
        """The count noise that shows from one step to the next, as a share of `noise`."""
        own = self.typical(self.count_variance)
        whole_numbers = np.minimum(own, self.typical(self.expected**-2.0))
        return np.maximum(own * self.freshness, whole_numbers) / self.noise

    def beyond_counts(self, white: np.ndarray) -> np.ndarray:
        """What is left of `white` times the guessed noise, without that of the counts."""
        return np.maximum(white * self.noise - self.typical(self.count_variance), 0)

    def moves(self) -> tuple[np.ndarray, np.ndarray]:
        """Each residual less the last one seen, and its count variance; 0 where there is none."""
        times = np.arange(len(self.seen))[:, None]
        latest = np.roll(np.maximum.accumulate(np.where(self.seen, times, -1)), 1, 0)
        joined = self.seen & np.logical_not(self.breaks) & (latest >= 0) & (times > 0)
        residuals = self.values - self.design.columns @ self.coefficients
        before, variance = (
            np.take_along_axis(a, latest, 0) for a in (residuals, self.count_variance)
        )
        return joined * (residuals - before), joined * (variance + self.count_variance)

    @property
    def end(self) -> int:
        """The snapshot after the last one seen."""
        return int(np.flatnonzero(self.seen.any(1))[-1]) + 1

    def until(self, stop: int) -> "PathModel":
        design = Design(
            self.design.windows[:stop], self.design.columns[:stop], self.design.readings
        )
        names = "values", "expected", "seen", "count_variance"
        return replace(self, design=design, **{name: vars(self)[name][:stop] for name in names})

    def regress(
        self, white: np.ndarray | float, step: np.ndarray, read: Reading
    ) -> list[np.ndarray]:
        """Fit with `white` times the guessed noise, and a variance of `step` for each window."""
        columns, windows = self.design.columns, self.design.windows
        precision = self.seen / (white * (self.count_variance + self.extra))
        steps = np.outer(np.diff(windows, prepend=windows[0]), step) + BREAK * self.breaks
        prior = np.ones((len(step), columns.shape[1]))
        prior[self.scant, DRIFT] = _SCANT_PRIOR_PRECISION
        drift = self.design.drift_before(np.inf) @ self.coefficients
        prior[:, BEND] = 1 / ((_BEND_SHARE * drift) ** 2 + 1e-12)

        def fit(part: slice) -> tuple[np.ndarray, ...]:
            arrays = self.values[:, part], precision[:, part], steps[:, part]
            return read(regress_paths(*arrays, columns, prior[part]), part)

        size = _CELLS_PER_TASK // columns.size + 1
        parts = [slice(first, first + size) for first in range(0, len(step), size)]
        fits = map_tasks(fit, parts, local=True) if parts[1:] else map(fit, parts)
        return [np.concatenate(arrays, -1) for arrays in zip(*fits, strict=True)]


def path_model(series: Series, design: Design, breaks: np.ndarray | bool = False) -> PathModel:
    """Each series must have been seen at least once."""
    seen, counts = series.seen, series.counts
    exposure = np.where(seen, series.exposure, series.exposure.max(0))
    follows = seen & np.roll(seen, 1, 0)
    follows[0] = False
    mean_count = (counts.sum(0) + 0.5) / seen.sum(0)
    renewed = (((counts - series.kept) * follows).sum(0) + 0.5) / ((counts * follows).sum(0) + 0.5)
    freshness = np.clip(1 / mean_count, renewed, 1)  # no count is surer than ± 1

    guide, scant = np.full(len(series), _GUIDE_VARIANCE), series.scant
    unknown = np.zeros((design.columns.shape[1], len(series)))
    pooled = (series.measure == PAIR) & ~scant

    def around(expected: np.ndarray) -> PathModel:
        values = _working_log(counts, expected, freshness) - np.log(exposure)
        variance = freshness / expected
        return PathModel(
            design,
            values,
            expected,
            seen,
            variance,
            freshness,
            guide,
            scant,
            pooled,
            unknown,
            breaks,
        )

    model = around(exposure * (counts.sum(0) + 0.5) / series.exposure.sum(0))
    for _ in range(_GUIDE_ROUNDS):
        step = guide / 5 * ~scant + 1e-9
        path, coefficients = model.regress(1, step, _guide)
        lowest = np.minimum(mean_count, 1) / 20
        expected = np.clip(exposure * np.exp(path), lowest, counts.max(0) + 1)
        model = around(np.where(scant, model.expected, expected))
    model = replace(model, coefficients=coefficients)
    return replace(model, extra=_extra_variance(model))


def log_share(expected: np.ndarray) -> np.ndarray:
    """How far counts of this size enter by their log, from 0 to 1."""
    return expected / (expected + _LINEAR_BELOW)


def _working_log(counts: np.ndarray, expected: np.ndarray, freshness: np.ndarray) -> np.ndarray:
    """An estimate of the log of the mean count that is unbiased even where most counts are 0."""
    shifted = expected + _LINEAR_BELOW
    departure = np.log((counts + _LINEAR_BELOW) / shifted) / log_share(expected)
    departure = np.minimum(departure, np.log1p(counts / expected) + _LONGEST_REACH)
    return np.log(expected) + departure + freshness / (2 * shifted)


def _guide(fit: Regression, _: slice) -> tuple[np.ndarray, np.ndarray]:
    return np.minimum(fit.moments()[0], 500), fit.coefficients.T


def _extra_variance(model: PathModel) -> np.ndarray:
    """How far each value departs from the one before, beyond what counts explain."""
    moves, variance = model.moves()
    weights = (variance > 0) / (variance + 2 * model.extra) ** 2
    return np.maximum((weights * (moves**2 - variance)).sum(0) / (2 * weights.sum(0) + 1e-300), 0)
