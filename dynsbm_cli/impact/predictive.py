"""A count against its forecast: the test, and the interval that inverts it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit, xlogy

_WIDEST, _HALVINGS = 16.0, 22  # a search on the log scale, to within 0.001%
_POWER = 0.8


class Predictive(NamedTuple):
    """Arrays of one shape: series × spans, or one span of each series."""

    observed: np.ndarray
    expected: np.ndarray
    exposure: np.ndarray
    past: np.ndarray  # the count before the event
    variance: np.ndarray  # of log(observed / expected)
    noise: np.ndarray  # its part that is the span's own noise
    counting: np.ndarray  # and the part of that which shrinks as counts grow
    freedom: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, *index: np.ndarray | int | slice) -> Self:
        return type(self)(*(array[index] for array in self))

    def score(self, observed: np.ndarray, factor: np.ndarray | float = 1.0) -> np.ndarray:
        """The t statistic of `observed`, if the event multiplied the rate by `factor`.

        Counting noise, before and after, is judged by Poisson's deviance, which holds down to a
        count of 0; all other doubt is normal on the log scale.
        """
        unit = self.counting * self.expected + 1e-12  # the count that varies as one Poisson event
        mean = factor * self.expected / unit + 1e-12
        count = np.maximum(observed / unit, np.minimum(mean, 1) / 2)
        past = np.maximum((self.past + 0.5) / unit, 1 / (self.variance - self.noise + 1e-12))
        pooled = (count + past) / (mean + past)
        deviance = 2 * (xlogy(count, count / (mean * pooled)) - past * np.log(pooled))
        other, distance = (
            np.maximum(self.variance - self.counting - 1 / past, 0),
            np.log(count / mean),
        )
        return distance / np.sqrt(other + (distance**2 + 1e-30) / np.maximum(deviance, 1e-12))

    def p_value(self, factor: np.ndarray | float = 1.0) -> np.ndarray:
        p = 2 * stdtr(self.freedom, -np.abs(self.score(self.observed, factor)))
        return np.where(self.expected > 0, p, 1)

    def factor_bounds(self, alpha: float) -> np.ndarray:
        """The least and the greatest factor that are not rejected."""
        reach = stdtrit(self.freedom, 1 - alpha / 2) * np.array([[-1], [1]])
        bounds = _solve(lambda factor: -self.score(self.observed, factor), reach)
        return np.where(bounds < np.exp(1 - _WIDEST), 0, bounds)

    def detectable(self, alpha: np.ndarray) -> np.ndarray:
        """The share by which the rate must fall to be rejected four times in five; NaN if none."""
        critical = _solve(
            lambda factor: self.score(factor * self.expected), stdtrit(self.freedom, alpha / 2)
        )
        factor = _solve(
            lambda factor: -self.score(critical * self.expected, factor),
            -stdtrit(self.freedom, _POWER),
        )
        return np.where(critical < np.exp(1 - _WIDEST), np.nan, 1 - factor)


def _solve(rising: Callable[[np.ndarray], np.ndarray], target: np.ndarray) -> np.ndarray:
    """Positive roots by bisection, all at once; SciPy's optimisers take 0.6 s to import."""
    log, step = np.zeros(target.shape), _WIDEST
    for _ in range(_HALVINGS):
        step /= 2
        log += np.where(rising(np.exp(log)) < target, step, -step)
    return np.exp(log)
