"""Mixtures of normal distributions, whose tails are summed rather than sampled."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import kernel

SMALLEST_P = 1e-300


class Mixture(NamedTuple):
    """One for each series. Arrays are series × components; each row's weights add up to 1."""

    weights: np.ndarray
    means: np.ndarray
    sds: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> "Mixture":
        """From arrays that broadcast to series × any further axes."""
        arrays = np.broadcast_arrays(weights, means, np.sqrt(variances))
        return cls(*(np.array(array, order="C").reshape(len(weights), -1) for array in arrays))

    @property
    def mean(self) -> np.ndarray:
        return (self.weights * self.means).sum(1)

    def p_value(self) -> np.ndarray:
        """Twice the smaller of the chances of lying above and below 0."""
        above, below = np.empty((2, len(self.weights)))
        _tails(*self, above, below)
        return np.clip(2 * np.minimum(above, below), SMALLEST_P, 1)

    def interval(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Equal tails, so it leaves out 0 just when `p_value` is below `alpha`."""
        mirrored = self._replace(means=-self.means)
        return -mirrored._upper(alpha / 2), self._upper(alpha / 2)

    def _upper(self, tail: float) -> np.ndarray:
        spread = (self.weights * np.hypot(self.sds, self.means - self.mean[:, None])).sum(1)
        bound = self.mean - NormalDist().inv_cdf(tail) * spread
        _solve_tail(*self, tail, spread, bound)
        return bound


@kernel
def _tails(
    weights: np.ndarray, means: np.ndarray, sds: np.ndarray, above: np.ndarray, below: np.ndarray
) -> None:
    for s in range(len(weights)):
        above[s] = below[s] = 0.0
        for c in range(weights.shape[1]):
            far = math.erfc(abs(means[s, c]) / sds[s, c] / math.sqrt(2)) / 2
            above[s] += weights[s, c] * (1 - far if means[s, c] > 0 else far)
            below[s] += weights[s, c] * (far if means[s, c] > 0 else 1 - far)


@kernel
def _solve_tail(
    weights: np.ndarray,
    means: np.ndarray,
    sds: np.ndarray,
    tail: float,
    spread: np.ndarray,
    bound: np.ndarray,
) -> None:
    """Newton's method on the log of the upper tail; an overshoot halves the longest step."""
    for s in range(len(weights)):
        reach, previous = spread[s], 0.0
        for _ in range(100):
            above = density = 1e-300
            for c in range(weights.shape[1]):
                if weights[s, c] > 1e-5 * tail:
                    z = (bound[s] - means[s, c]) / sds[s, c]
                    above += weights[s, c] * math.erfc(z / math.sqrt(2)) / 2
                    density += weights[s, c] * math.exp(-z * z / 2) / sds[s, c]
            excess = math.log(above / tail)
            step = excess * above * math.sqrt(2 * math.pi) / density
            reach /= 2 if excess * previous < 0 else 1
            bound[s] += max(-reach, min(step, reach))
            previous = excess
            if abs(excess) < 0.005:
                break
