"""The one smoother of paths: many random walks at once, each seen through Gaussian noise.

Arrays are T × series. `precision` is that of each observation, 0 where there is none. `steps[t]`
is the variance of the move from t - 1 to t: 0 holds a path still, and a huge one is a break.
The filter is linear in `values`, so drifts and cycles are fitted by filtering their columns too.
"""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.runtime.jit import kernel

BREAK = 1e4  # a step variance that frees a path from its past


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


@dataclass(frozen=True)
class Regression:
    """Walks plus `design` × coefficients. Arrays with a column axis have series first."""

    walk: Filtered  # of the values, with no regressors
    design: np.ndarray  # T × columns
    retention: np.ndarray  # T × series: the share of its forecast that each level retains
    column_level: np.ndarray  # series × T × columns: the filter's level of each regressor
    column_surprise: np.ndarray  # series × T × columns
    coefficients: np.ndarray  # series × columns
    covariance: np.ndarray  # series × columns × columns
    squares: np.ndarray  # series: the weighted sum of squared residuals
    freedom: np.ndarray  # series: its degrees of freedom
    log_sharpness: np.ndarray  # series: the log evidence, but for -squares / 2

    def forecast(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mean and variance of the last level plus `target` (series × columns) × coefficients."""
        mean, variance = self.combine((target - self.column_level[:, -1])[:, None])
        return self.walk.level[-1] + mean[0], variance[0] + 1 / self.walk.information[-1]

    def combine(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Means and variances (n × series) of `weights` (series × n × columns) × coefficients."""
        mean = (weights @ self.coefficients[..., None])[..., 0].T
        return mean, np.einsum("...nc,...nc->n...", weights @ self.covariance, weights)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance of each path, regressors included."""
        pull = self._pull()
        mean, variance = self.combine(self._unexplained(pull))
        own = np.vstack([self.walk.steps[1:] * pull[:-1], 1 / self.walk.information[-1]])
        return self.walk.paths() + mean, variance + _carry(own, pull**2, backwards=True)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """One posterior draw of the paths, regressors included."""
        shocks = rng.standard_normal((*self.coefficients.shape, 1))
        coefficients = self.coefficients[..., None] + np.linalg.cholesky(self.covariance) @ shocks
        paths = self.walk.paths(rng.standard_normal(self.retention.shape))
        return paths + (self._unexplained(self._pull()) @ coefficients)[..., 0].T

    def jumps(self) -> tuple[np.ndarray, np.ndarray]:
        """The score and the information of one further level shift, at each time."""
        weight = self.walk.surprise_precision
        score = _carry(weight * self.walk.surprise, self.retention, backwards=True)
        overlap = _carry(weight.T[..., None] * self.column_surprise, self.retention, backwards=True)
        explained, lost = self.combine(overlap)
        return score - explained, _carry(weight, self.retention**2, backwards=True) - lost

    def _pull(self) -> np.ndarray:
        """How far each level is drawn towards the next; the last one not at all."""
        pull = np.zeros_like(self.retention)
        pull[:-1] = 1 / (1 + self.walk.steps[1:] * self.walk.information[:-1])
        return pull

    def _unexplained(self, pull: np.ndarray) -> np.ndarray:
        """What of each regressor the walk does not take up."""
        return self.design - _carry((1 - pull).T[..., None] * self.column_level, pull, True)


def regress_paths(
    values: np.ndarray,
    precision: np.ndarray,
    steps: np.ndarray,
    design: np.ndarray,
    prior_precision: np.ndarray,
) -> Regression:
    """`filter_paths` with regressors, whose coefficients (series × columns) have normal priors."""
    walk = filter_paths(values, precision, steps)
    gain = precision / np.maximum(walk.information, 1e-300)
    level = _carry(gain.T[..., None] * design, 1 - gain)
    surprise = np.empty_like(level)
    surprise[:, 0] = design[0]
    np.subtract(design[1:], level[:, :-1], out=surprise[:, 1:])

    weight = walk.surprise_precision
    weighted = (weight.T[..., None] * surprise).transpose(0, 2, 1)
    gram = weighted @ surprise + prior_precision[..., None] * np.eye(design.shape[1])
    covariance, overlap = np.linalg.inv(gram), weighted @ walk.surprise.T[..., None]
    coefficients = (covariance @ overlap)[..., 0]
    squares = (weight * walk.surprise**2).sum(0) - (coefficients * overlap[..., 0]).sum(1)
    spent = (1 - prior_precision * covariance.diagonal(0, 1, 2)).sum(1)
    freedom = (weight > 0).sum(0) - (walk.steps >= BREAK).sum(0) - spent
    sharpness = np.log(np.where(weight > 0, weight, 1)).sum(0) - np.linalg.slogdet(gram)[1]
    return Regression(
        walk, design, 1 - gain, level, surprise, coefficients, covariance,
        np.maximum(squares, 0), freedom, sharpness / 2,
    )  # fmt: skip


def _carry(terms: np.ndarray, share: np.ndarray, backwards: bool = False) -> np.ndarray:
    """Each term plus `share` of the running sum; terms are T × series or series × T × columns."""
    sums = np.ascontiguousarray(terms if terms.ndim == 3 else terms.T[..., None])
    _accumulate(sums, np.ascontiguousarray(share), -1 if backwards else 1)
    return sums if terms.ndim == 3 else sums[..., 0].T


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


@kernel
def _accumulate(sums: np.ndarray, share: np.ndarray, direction: int) -> None:
    for s in range(len(sums)):
        for step in range(1, len(share)):
            t = step if direction > 0 else len(share) - 1 - step
            for column in range(sums.shape[2]):
                sums[s, t, column] += share[t, s] * sums[s, t - direction, column]
