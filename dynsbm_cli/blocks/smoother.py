"""The one smoother of paths: many random walks at once, each seen through Gaussian noise.

Arrays are T × series. `precision` is that of each observation, 0 where there is none. `steps[t]`
is the variance of the move from t - 1 to t: 0 holds a path still, and a huge one is a break.
The filter is linear in `values`, so drifts and cycles are fitted by filtering their columns too.
"""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.runtime.jit import kernel


@dataclass(frozen=True)
class Filtered:
    """What is known of each level from the observations up to its time, from a flat prior."""

    level: np.ndarray
    information: np.ndarray  # the level's precision
    surprise: np.ndarray  # each value minus its forecast
    surprise_precision: np.ndarray  # 0 where there is no value or no forecast
    steps: np.ndarray

    def log_evidence(self) -> np.ndarray:
        """Each series' log-likelihood with its path integrated out, up to a constant."""
        weight = self.surprise_precision
        log_weight = np.log(np.where(weight > 0, weight, 1))
        return (log_weight - weight * self.surprise**2).sum(0) / 2

    def paths(self, shocks: np.ndarray | None = None) -> np.ndarray:
        """The posterior mean paths or, given standard normal `shocks`, a posterior draw."""
        paths = np.zeros_like(self.level) if shocks is None else np.array(shocks, float, order="C")
        _backward(self.level, self.information, self.steps, paths)
        return paths


def filter_paths(values: np.ndarray, precision: np.ndarray, steps: np.ndarray) -> Filtered:
    """The three arrays are broadcast together; time is the first axis of two."""
    arrays = [np.array(a, float, order="C") for a in np.broadcast_arrays(values, precision, steps)]
    level, information, surprise, weight = np.empty((4, *arrays[0].shape))
    _forward(arrays[0], arrays[1], arrays[2], level, information, surprise, weight)
    return Filtered(level, information, surprise, weight, arrays[2])


@kernel
def _forward(
    values: np.ndarray,
    precision: np.ndarray,
    steps: np.ndarray,
    level: np.ndarray,
    information: np.ndarray,
    surprise: np.ndarray,
    weight: np.ndarray,
) -> None:
    for t in range(len(values)):
        for s in range(values.shape[1]):
            forecast = level[t - 1, s] if t else 0.0
            known = information[t - 1, s] / (1 + steps[t, s] * information[t - 1, s]) if t else 0.0
            information[t, s] = known + precision[t, s]
            gain = precision[t, s] / max(information[t, s], 1e-300)
            surprise[t, s], weight[t, s] = values[t, s] - forecast, known * gain
            level[t, s] = forecast + gain * surprise[t, s]


@kernel
def _backward(
    level: np.ndarray, information: np.ndarray, steps: np.ndarray, paths: np.ndarray
) -> None:
    """Turns the shocks in `paths` into paths."""
    last = len(level) - 1
    for s in range(level.shape[1]):
        paths[last, s] = level[last, s] + paths[last, s] / np.sqrt(
            max(information[last, s], 1e-300)
        )
    for t in range(last - 1, -1, -1):
        for s in range(level.shape[1]):
            pull = 1 / (1 + steps[t + 1, s] * information[t, s])
            mean = level[t, s] + pull * (paths[t + 1, s] - level[t, s])
            paths[t, s] = mean + paths[t, s] * np.sqrt(steps[t + 1, s] * pull)
