"""The Kalman filter and smoother of the one model of paths, for many series at once.

A value is a level, which follows a random walk, plus noise, of which a share fades slowly as an
AR(1) process and the rest is white. Each series has several columns, which share its variances:
the filter is linear, so regressors and simulated data go through it beside the values.
The recursions are those of Durbin and Koopman, *Time Series Analysis by State Space Methods*.
"""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import kernel

VAGUE = 100.0  # the variance of the first log level, and of a step that frees it from its past
FADING = 0.7  # what is left of the slow noise one window later


class Variances(NamedTuple):
    noise: np.ndarray  # series × T; 0 where there is no value
    steps: np.ndarray  # series × T: of the level's move into each time
    slow_share: np.ndarray  # series: of the noise
    fading: np.ndarray  # T: FADING to the power of the windows since the last time


class Filtered(NamedTuple):
    innovations: np.ndarray  # series × T × columns: each value less its forecast
    gains: np.ndarray  # series × T × 5: the innovation's precision, two gains, two covariances
    state: np.ndarray  # series × 2 × columns: the last level, and slow noise of variance 1
    covariance: np.ndarray  # series × 2 × 2: theirs

    @property
    def precision(self) -> np.ndarray:
        return self.gains[..., 0]


class Smoothed(NamedTuple):
    level: np.ndarray  # series × T × columns
    variance: np.ndarray  # series × T: the level's
    score: np.ndarray  # series × T × columns: of a further step in the level, at each time
    information: np.ndarray  # series × T: about that step


def filter_paths(columns: np.ndarray, variances: Variances) -> Filtered:
    """`columns` is series × T × columns."""
    S, T, C = columns.shape
    filtered = Filtered(
        np.array(columns, float, order="C"),
        np.empty((S, T, 5)),
        np.zeros((S, 2, C)),
        np.empty((S, 2, 2)),
    )
    noise, steps, slow_share, fading = _plain(variances, S, T)
    _forward(noise, steps, slow_share, fading, *filtered)
    return filtered


def smooth_paths(filtered: Filtered, variances: Variances) -> Smoothed:
    score = filtered.innovations.copy()
    S, T, _ = score.shape
    noise, steps, slow_share, fading = _plain(variances, S, T)
    variance, information = np.empty((2, S, T))
    _backward(noise, slow_share, fading, filtered.gains, score, variance, information)
    level = np.cumsum(score * steps[..., None], axis=1) + VAGUE * score[:, :1]
    return Smoothed(level, variance, score, information)


def _plain(variances: Variances, S: int, T: int) -> list[np.ndarray]:
    shapes = (S, T), (S, T), (S,), (T,)
    return [
        np.require(array if np.shape(array) == shape else np.full(shape, array), float, ["C", "W"])
        for array, shape in zip(variances, shapes, strict=True)
    ]


@kernel
def _forward(
    noise: np.ndarray,
    steps: np.ndarray,
    slow_share: np.ndarray,
    fading: np.ndarray,
    columns: np.ndarray,
    gains: np.ndarray,
    state: np.ndarray,
    covariance: np.ndarray,
) -> None:
    """Turns `columns` into innovations."""
    for s in range(len(columns)):
        p00, p01, p11 = VAGUE, 0.0, 1.0
        for t in range(len(fading)):
            phi, loading = fading[t], np.sqrt(slow_share[s] * noise[s, t])
            p00, p01, p11 = p00 + steps[s, t], phi * p01, phi * phi * (p11 - 1) + 1
            m0, m1 = p00 + loading * p01, p01 + loading * p11
            total = m0 + loading * m1 + (1 - slow_share[s]) * noise[s, t]
            precision = 1 / total if noise[s, t] > 0 else 0.0
            k0, k1 = m0 * precision, m1 * precision
            gains[s, t, 0], gains[s, t, 1], gains[s, t, 2] = precision, k0, k1
            gains[s, t, 3], gains[s, t, 4] = p00, p01
            p00, p01, p11 = p00 - k0 * m0, p01 - k0 * m1, p11 - k1 * m1
            for c in range(columns.shape[2]):
                slow = phi * state[s, 1, c]
                innovation = columns[s, t, c] - state[s, 0, c] - loading * slow
                columns[s, t, c] = innovation
                state[s, 0, c] += k0 * innovation
                state[s, 1, c] = slow + k1 * innovation
        covariance[s, 0, 0], covariance[s, 1, 1] = p00, p11
        covariance[s, 0, 1] = covariance[s, 1, 0] = p01


@kernel
def _backward(
    noise: np.ndarray,
    slow_share: np.ndarray,
    fading: np.ndarray,
    gains: np.ndarray,
    columns: np.ndarray,
    variance: np.ndarray,
    information: np.ndarray,
) -> None:
    """Turns the innovations in `columns` into scores."""
    for s in range(len(columns)):
        r = np.zeros((2, columns.shape[2]))
        n00, n01, n11 = 0.0, 0.0, 0.0
        for t in range(len(fading) - 1, -1, -1):
            phi, loading = fading[t], np.sqrt(slow_share[s] * noise[s, t])
            precision, k0, k1 = gains[s, t, 0], gains[s, t, 1], gains[s, t, 2]
            for c in range(columns.shape[2]):
                error = precision * columns[s, t, c] - k0 * r[0, c] - k1 * r[1, c]
                r[0, c], r[1, c] = r[0, c] + error, phi * (r[1, c] + loading * error)
                columns[s, t, c] = r[0, c]
            h0, h1 = n00 * k0 + n01 * k1, n01 * k0 + n11 * k1
            d = precision + k0 * h0 + k1 * h1
            n00 += d - 2 * h0
            n01 += (d - h0) * loading - h1
            n11 += (d * loading - 2 * h1) * loading
            p00, p01 = gains[s, t, 3], gains[s, t, 4]
            variance[s, t] = p00 - p00 * (p00 * n00 + 2 * p01 * n01) - p01 * p01 * n11
            information[s, t] = n00
            n01, n11 = phi * n01, phi * phi * n11
