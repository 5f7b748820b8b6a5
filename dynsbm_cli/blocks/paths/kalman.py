"""The Kalman filter and smoother for many random walks at once, each seen through Gaussian noise.

Arrays are T × series. `precision` is that of each observation, 0 where there is none, and
`steps[t]` is the variance of the move from t - 1 to t. The first level has a flat prior.
"""

import numpy as np

from dynsbm_cli.runtime.jit import kernel


def smooth_walks(
    values: np.ndarray, precision: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean paths, and each series' log evidence up to a constant."""
    level, weight, steps = (
        np.array(array, float, order="C") for array in np.broadcast_arrays(values, precision, steps)
    )
    squares = np.zeros(level.shape[1])
    _smooth(level, weight, steps, np.empty_like(level), squares)
    return level, (np.log(np.where(weight > 0, weight, 1)).sum(0) - squares) / 2


@kernel
def _smooth(
    level: np.ndarray,
    weight: np.ndarray,
    steps: np.ndarray,
    information: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Turns values into levels, and their precisions into those of the innovations."""
    for t in range(len(level)):
        for s in range(level.shape[1]):
            forecast = level[t - 1, s] if t else 0.0
            known = information[t - 1, s] / (1 + steps[t, s] * information[t - 1, s]) if t else 0.0
            information[t, s] = known + weight[t, s]
            gain, innovation = weight[t, s] / (information[t, s] + 1e-300), level[t, s] - forecast
            level[t, s], weight[t, s] = forecast + gain * innovation, known * gain
            squares[s] += weight[t, s] * innovation * innovation
    for t in range(len(level) - 2, -1, -1):
        for s in range(level.shape[1]):
            pull = 1 / (1 + steps[t + 1, s] * information[t, s])
            level[t, s] += pull * (level[t + 1, s] - level[t, s])
